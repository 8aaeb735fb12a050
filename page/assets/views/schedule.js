// The schedule as a grid of slot by channel offset: cell owners, frame counts and unscheduled transmissions.

import { renderBadge, renderCard, renderEmptyState, renderShortName, renderTable } from "../components.js";
import { createElement, createSvgElement } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { getNodeLabel } from "../state.js";

/** @import { NetworkView } from "../state.js" */
/**
 * @typedef {{slot: number, channel: number, kind: keyof typeof CELL_KINDS, frames: number, from?: string,
 *   to?: string}} CellUsage The usage of one cell by one owner.
 */

const CELL_KINDS = {
  unscheduled: "outside any known cell",
  negotiated: "negotiated",
  autonomous: "autonomous",
  announced: "announced in EBs",
};
const TX_OPTION = 1;
const CHANNEL_OFFSET_COUNT = 16;
const UNKNOWN_CHANNEL = -1;
const GRID = {
  left: 58,
  top: 42,
  width: 1120,
  row: 28,
  emptyRow: 15,
  minColumn: 22,
  maxColumn: 76,
  maxUsageCount: 2000,
};

/** @param {NetworkView} networkView */
export function renderScheduleTab(networkView) {
  const { slotframe_length: length, tsch } = networkView.network;
  const usages = listCellUsages(networkView);
  if (usages.length === 0) {
    const explanation = tsch
      ? "No EB announced a cell, and no 6P transaction added one."
      : "This network does not use TSCH.";
    return renderEmptyState("No schedule", explanation);
  }
  const legendEntries = Object.entries(CELL_KINDS).map(([kind, text]) => renderLegendEntry(kind, text));
  const legend = createElement(
    "span.legend",
    {},
    legendEntries.reverse(),
    renderLegendEntry("negotiated.unused", "unused"),
  );
  const diagram = createElement("div.diagram", {}, renderGrid(usages.slice(0, GRID.maxUsageCount), length ?? 0));
  const note =
    "A cell shows its sender, or its receiver after →. The bar shows its frame count. " +
    "Shaded bands are ranges of empty slots.";
  const rows = renderTable("cells", usages, [
    ["Slot", (usage) => usage.slot, "number"],
    ["Channel offset", (usage) => (usage.channel === UNKNOWN_CHANNEL ? "unknown" : usage.channel), "number"],
    ["Kind", ({ kind }) => (kind === "unscheduled" ? renderBadge("warn", CELL_KINDS.unscheduled) : CELL_KINDS[kind])],
    ["Sender", (usage) => renderShortName(usage.from) ?? "any"],
    ["Receiver", (usage) => usage.kind !== "unscheduled" && (renderShortName(usage.to) ?? "any")],
    ["Captured frames", (usage) => formatNumber(usage.frames), "number"],
  ]);
  const title = length ? `Slotframe of ${formatCount(length, "slot")}` : "Slotframe";
  return [renderCard(title, legend, diagram, createElement("p.note", {}, note)), renderCard("Cells", "", rows)];
}

/**
 * @param {string} kind
 * @param {string} text
 */
function renderLegendEntry(kind, text) {
  const box = createSvgElement("rect", { x: 1, y: 1, width: 18, height: 12, rx: kind === "autonomous" ? 6 : 2 });
  const sample = createSvgElement(
    `g.cell.${kind}`,
    {},
    box,
    kind === "unscheduled" && createSvgElement("text.middle", { x: 10, y: 11 }, "!"),
  );
  return createElement("span", {}, createSvgElement("svg", { width: 20, height: 14 }, sample), text);
}

/**
 * Both peers list a negotiated cell, so their entries are merged into one usage.
 * @param {NetworkView} networkView
 * @returns {CellUsage[]}
 */
function listCellUsages({ network, nodes }) {
  /** @type {CellUsage[]} */
  const allUsages = [
    ...network.stray.map(({ node, slot, channel = UNKNOWN_CHANNEL, frames }) => {
      return { slot, channel, frames, from: node, kind: /** @type {const} */ ("unscheduled") };
    }),
    ...network.cells.map(({ slot, channel, frames, origin }) => ({ slot, channel, frames, kind: origin })),
    ...nodes.flatMap(({ address, cells }) =>
      cells.map(({ slot, channel, frames, origin, options, peer }) => {
        const [from, to] = options & TX_OPTION ? [address, peer] : [peer, address];
        return { slot, channel, frames, from, to, kind: origin };
      }),
    ),
  ];
  const usagesByKey = Map.groupBy(allUsages, ({ slot, channel, kind, from, to }) =>
    [slot, channel, kind, from, to].join(),
  );
  const usages = [...usagesByKey.values()].map((duplicates) => ({
    ...duplicates[0],
    frames: Math.max(...duplicates.map(({ frames }) => frames)),
  }));
  return usages.sort(
    (a, b) =>
      Number(b.kind === "unscheduled") - Number(a.kind === "unscheduled") || a.slot - b.slot || a.channel - b.channel,
  );
}

/**
 * Splits the range from 0 to `length` into one band per used offset and one per run of unused offsets.
 * @param {number[]} offsets The used offsets.
 * @param {number} length
 */
function splitIntoBands(offsets, length) {
  const bands = [];
  let nextOffset = 0;
  for (const offset of [...new Set(offsets)].sort((a, b) => a - b)) {
    if (offset > nextOffset) bands.push({ first: nextOffset, count: offset - nextOffset, used: false });
    bands.push({ first: offset, count: 1, used: true });
    nextOffset = offset + 1;
  }
  return nextOffset < length ? [...bands, { first: nextOffset, count: length - nextOffset, used: false }] : bands;
}

/**
 * Computes the start and the size of each band, in pixels.
 * @param {ReturnType<typeof splitIntoBands>} bands
 * @param {number} origin
 * @param {(band: ReturnType<typeof splitIntoBands>[number]) => number} getSize
 */
function layOutAxis(bands, origin, getSize) {
  let end = origin;
  const positionedBands = bands.map((band) => {
    const [start, size] = [end, getSize(band)];
    end += size;
    return { ...band, start, size };
  });
  return { positionedBands, end, bandsByOffset: new Map(positionedBands.map((band) => [band.first, band])) };
}

/**
 * @param {CellUsage[]} usages
 * @param {number} length
 */
function layOutSlotAxis(usages, length) {
  const bands = splitIntoBands(
    usages.map(({ slot }) => slot),
    length,
  );
  const usedCount = bands.filter((band) => band.used).length;
  const emptyCount = bands.reduce((sum, band) => sum + (band.used ? 0 : band.count), 0);
  const availableWidth = GRID.width - GRID.left;
  const columnWidth = Math.min(
    Math.max((availableWidth - Math.min(emptyCount * 3, availableWidth / 4)) / usedCount, GRID.minColumn),
    GRID.maxColumn,
  );
  const emptySlotWidth = Math.min(
    Math.max(availableWidth - usedCount * columnWidth, availableWidth / 10) / Math.max(emptyCount, 1),
    columnWidth,
  );
  return layOutAxis(bands, GRID.left, (band) => (band.used ? columnWidth : band.count * emptySlotWidth));
}

/**
 * @param {CellUsage[]} usages
 * @param {number} length
 */
function renderGrid(usages, length) {
  const columns = layOutSlotAxis(usages, length);
  const offsets = splitIntoBands(
    usages.map(({ channel }) => channel),
    CHANNEL_OFFSET_COUNT,
  );
  const rows = layOutAxis(offsets, GRID.top, (band) =>
    band.used ? GRID.row : Math.min(band.count, CHANNEL_OFFSET_COUNT) * GRID.emptyRow,
  );
  const maxFrameCount = Math.max(...usages.map(({ frames }) => frames));
  const cells = [...Map.groupBy(usages, ({ slot, channel }) => `${slot} ${channel}`).values()].map((cellUsages) => {
    const [column, row] = [
      columns.bandsByOffset.get(cellUsages[0].slot),
      rows.bandsByOffset.get(cellUsages[0].channel),
    ];
    const transform = `translate(${column?.start} ${row?.start})`;
    return createSvgElement("g", { transform }, renderCell(cellUsages, column?.size ?? 0, maxFrameCount));
  });
  const [width, height] = [columns.end + 2, rows.end + 2];
  const attributes = { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Schedule grid" };
  const titles = [
    createSvgElement("text.axis-title", { x: GRID.left, y: 12 }, "Slot offset"),
    createSvgElement("text.axis-title.end", { transform: `translate(12 ${GRID.top}) rotate(-90)` }, "Channel offset"),
  ];
  return createSvgElement("svg.grid", attributes, titles, renderGridLines(columns, rows), cells);
}

/**
 * @param {ReturnType<typeof layOutAxis>} columns
 * @param {ReturnType<typeof layOutAxis>} rows
 */
function renderGridLines(columns, rows) {
  /** @param {ReturnType<typeof layOutAxis>} axis */
  const splitIntoOffsets = ({ positionedBands }) =>
    positionedBands.flatMap((band) => {
      const partCount = band.size / band.count >= GRID.emptyRow ? band.count : 1;
      const size = band.size / partCount;
      return Array.from({ length: partCount }, (_, part) => {
        const hasLabel = partCount === band.count && size >= GRID.emptyRow;
        return { offset: band.first + part, start: band.start + part * size, size, hasLabel, used: band.used };
      });
    });
  const [columnParts, rowParts] = [splitIntoOffsets(columns), splitIntoOffsets(rows)];
  const lines = [
    ...[...columnParts.map(({ start }) => start), columns.end].map((x) => `M${x} ${GRID.top}V${rows.end}`),
    ...[...rowParts.map(({ start }) => start), rows.end].map((y) => `M${GRID.left} ${y}H${columns.end}`),
  ];
  const collapsed = columnParts.filter(({ hasLabel }) => !hasLabel);
  return [
    ...collapsed.map(({ start, size }) =>
      createSvgElement("rect.collapsed-slots", { x: start, y: GRID.top, width: size, height: rows.end - GRID.top }),
    ),
    createSvgElement("path.grid-line", { d: lines.join("") }),
    ...columnParts
      .filter(({ hasLabel }) => hasLabel)
      .map(({ offset, start, size, used }) =>
        createSvgElement(`text.tick.middle.${used ? "used" : ""}`, { x: start + size / 2, y: GRID.top - 8 }, offset),
      ),
    ...rowParts
      .filter(({ hasLabel }) => hasLabel)
      .map(({ offset, start, size, used }) =>
        createSvgElement(
          `text.tick.end.${used ? "used" : ""}`,
          { x: GRID.left - 8, y: start + size / 2 + 4 },
          offset === UNKNOWN_CHANNEL ? "?" : offset,
        ),
      ),
  ];
}

/**
 * @param {CellUsage[]} cellUsages The usages of one cell, with unscheduled ones first.
 * @param {number} width
 * @param {number} maxFrameCount 0 if no frame has a known slot. No cell is then marked as unused.
 */
function renderCell(cellUsages, width, maxFrameCount) {
  const [{ kind, slot, channel, from, to }] = cellUsages;
  const frames = cellUsages.reduce((sum, usage) => sum + usage.frames, 0);
  const maxCharacters = Math.floor((width - 4) / 6.6);
  const prefix = kind === "unscheduled" ? "! ".slice(0, maxCharacters > 6 ? 2 : 1) : from || !to ? "" : "→";
  const owner = from ?? to;
  const countLabel = maxCharacters >= "! 2 nodes".length ? `${cellUsages.length} nodes` : `×${cellUsages.length}`;
  const name = cellUsages.length > 1 ? countLabel : owner ? getNodeLabel(owner) : "all";
  const maxNameLength = Math.max(maxCharacters - prefix.length, 2);
  const truncatedName = name.includes(":")
    ? name.slice(-maxNameLength).replace(/^.?:/, "")
    : name.slice(0, Math.max(maxNameLength, 3));
  const lines = cellUsages.map((usage) => {
    const [sender, receiver] = [usage.from, usage.to].map((address) => (address ? getNodeLabel(address) : "any"));
    return `${sender} → ${receiver}, ${CELL_KINDS[usage.kind]}, ${formatCount(usage.frames, "frame")}`;
  });
  const barWidth = Math.max((width - 10) * Math.sqrt(Math.min(frames / maxFrameCount, 1)), 2);
  return createSvgElement(
    `g.cell.${kind}.${frames === 0 && maxFrameCount > 0 ? "unused" : ""}`,
    {},
    createSvgElement(
      "title",
      {},
      [`Cell (${slot}, ${channel === UNKNOWN_CHANNEL ? "?" : channel})`, ...lines].join("\n"),
    ),
    createSvgElement("rect", { x: 1, y: 1, width: width - 2, height: GRID.row - 2, rx: kind === "autonomous" ? 9 : 2 }),
    createSvgElement(
      "text.middle",
      { x: width / 2, y: 16 },
      (maxCharacters > 2 || kind === "unscheduled" ? prefix : "") + truncatedName,
    ),
    frames > 0 && createSvgElement("path.usage-bar", { d: `M${(width - barWidth) / 2} ${GRID.row - 6}h${barWidth}` }),
  );
}
