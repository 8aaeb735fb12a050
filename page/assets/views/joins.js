// Each node's join on a timeline.

import { paginateItems, renderCard, renderEmptyState, renderShortName, renderTable } from "../components.js";
import { createElement, createSvgElement } from "../dom.js";
import { formatDuration, truncateText } from "../format.js";
import { getNodeLabel, getStartTime } from "../state.js";

/** @import { Content, NodeReport, Stage } from "../types.js" */
/** @import { NetworkView } from "../state.js" */

/** @type {[field: Stage, letter: string, name: string][]} */
const STAGES = [
  ["synchronised_us", "S", "Synchronised"],
  ["secured_us", "K", "Keys"],
  ["parent_us", "P", "Parent"],
  ["route_us", "R", "Route"],
  ["cell_us", "C", "Cell"],
  ["data_us", "D", "Data"],
];
const TIMELINE = { left: 120, top: 28, width: 900, right: 100, row: 28, radius: 8 };
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const MAX_TICKS = 10;

/** @param {NetworkView} networkView */
export function renderJoinsTab({ nodes }) {
  /** @param {NodeReport} node */
  const getStartTime = (node) => listReachedStages(node)[0]?.time ?? Number.MAX_SAFE_INTEGER;
  const sortedNodes = nodes.toSorted(
    (a, b) => Number(b.root ?? false) - Number(a.root ?? false) || getStartTime(a) - getStartTime(b),
  );
  const reachedStages = STAGES.filter(([field]) => nodes.some(({ join }) => join[field] !== undefined));
  if (reachedStages.length === 0) return renderEmptyState("No joins captured", "No captured frame shows a join stage.");
  const legendEntries = reachedStages.map(([field, letter, name]) =>
    createElement(
      "span",
      {},
      createSvgElement("svg", { width: 18, height: 18 }, renderStageMarker(field, letter, 9, 9)),
      name,
    ),
  );
  const { visibleItems, moreButton } = paginateItems("timeline", sortedNodes);
  /** @type {[string, (node: NodeReport) => Content, string][]} */
  const timeColumns = reachedStages.map(([field, , name]) => {
    return [name, (node) => listReachedStages(node).find((stage) => stage.field === field)?.text, "number"];
  });
  const rows = renderTable("joins", sortedNodes, [
    ["Node", (node) => renderShortName(node.address)],
    ...timeColumns,
    ["Diagnosis", (node) => node.join.diagnosis],
  ]);
  const note =
    "The time at which each stage was first captured, from the start of the capture. " +
    "Markers with the same time are side by side.";
  return [
    renderCard(
      "Joins",
      createElement("span.legend", {}, legendEntries),
      createElement("div.diagram", {}, renderTimeline(visibleItems)),
      moreButton,
      createElement("p.note", {}, note),
    ),
    renderCard("Times", "", rows),
  ];
}

/** @param {NodeReport} node */
function listReachedStages({ join, site }) {
  const reachedStages = STAGES.flatMap(([field, letter, name]) => {
    const timestamp = join[field];
    const time = Math.max((timestamp ?? 0) - getStartTime(site), 0);
    return timestamp === undefined ? [] : [{ field, letter, name, time, text: formatDuration(time) }];
  });
  return reachedStages.sort((a, b) => a.time - b.time);
}

/** @param {NodeReport[]} nodes */
function renderTimeline(nodes) {
  const timeRange = Math.max(...nodes.flatMap(listReachedStages).map(({ time }) => time), 1e6);
  const seconds =
    TICK_SECONDS.find((candidate) => candidate * 1e6 * MAX_TICKS >= timeRange) ??
    Math.ceil(timeRange / 3600e6 / MAX_TICKS) * 3600;
  const step = seconds * 1e6;
  /** @param {number} time */
  const timeToX = (time) => TIMELINE.left + (time / timeRange) * TIMELINE.width;
  const [width, height] = [TIMELINE.left + TIMELINE.width + TIMELINE.right, TIMELINE.top + nodes.length * TIMELINE.row];
  const ticks = Array.from({ length: Math.floor(timeRange / step) + 1 }, (_, index) => [
    createSvgElement("path.grid-line", { d: `M${timeToX(index * step)} ${TIMELINE.top - 6}V${height}` }),
    createSvgElement("text.tick.middle", { x: timeToX(index * step), y: 14 }, formatDuration(index * step)),
  ]);
  const rows = nodes.map((node, index) =>
    renderTimelineRow(node, TIMELINE.top + (index + 0.5) * TIMELINE.row, timeToX),
  );
  return createSvgElement(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Joins" },
    ticks,
    rows,
  );
}

/**
 * @param {NodeReport} node
 * @param {number} y
 * @param {(time: number) => number} timeToX
 */
function renderTimelineRow(node, y, timeToX) {
  let end = -Infinity;
  const markers = listReachedStages(node).map((stage) => {
    end = Math.max(timeToX(stage.time), end + 2 * TIMELINE.radius + 1);
    return { ...stage, x: end };
  });
  const statusLabel = node.root ? "root" : node.join.diagnosis && "stopped";
  return createSvgElement(
    "g",
    {},
    createSvgElement(
      "text.name.end",
      { x: TIMELINE.left - 20, y: y + 4 },
      createSvgElement("title", {}, node.address),
      truncateText(getNodeLabel(node.address), 13),
    ),
    markers.length > 1 && createSvgElement("path.span", { d: `M${markers[0].x} ${y}H${end}` }),
    markers.map(({ field, letter, name, text, x }) =>
      createSvgElement(
        "g",
        {},
        createSvgElement("title", {}, `${name} at ${text}`),
        renderStageMarker(field, letter, x, y),
      ),
    ),
    statusLabel &&
      createSvgElement(
        "text.detail",
        { x: Math.max(end + 14, TIMELINE.left), y: y + 4 },
        createSvgElement("title", {}, node.join.diagnosis),
        statusLabel,
      ),
  );
}

/**
 * @param {Stage} field
 * @param {string} letter
 * @param {number} x
 * @param {number} y
 */
function renderStageMarker(field, letter, x, y) {
  return createSvgElement(
    `g.stage.${field}`,
    {},
    createSvgElement("circle", { cx: x, cy: y, r: TIMELINE.radius }),
    createSvgElement("text.middle", { x, y: y + 3.5 }, letter),
  );
}
