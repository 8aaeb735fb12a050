// A sequence diagram. It is a CSS grid, not SVG, so that long texts wrap.

import { renderFrameButton, renderShortName, renderVerdictIcon } from "../components.js";
import { createElement } from "../dom.js";

/** @import { Content, Verdict } from "../types.js" */
/**
 * @typedef {{text: string, frames: number[], from?: string, to?: string, verdict?: Verdict, detail?: Content,
 *   startsTransaction?: boolean}} SequenceEntry An arrow if `from` and `to` differ, otherwise an annotation.
 *   `startsTransaction` adds space above it.
 */

const MAX_FRAME_BUTTONS = 6;

/**
 * @param {[role: string, address: string][]} roles
 * @param {SequenceEntry[]} entries
 */
export function renderSequenceDiagram(roles, entries) {
  const endpoints = entries.flatMap(({ from, to }) => [from, to]).filter((endpoint) => endpoint !== undefined);
  const actors = [...new Set([...roles.map(([, address]) => address), ...endpoints])];
  const lifelines = actors.map((address, index) => {
    const names = roles.filter(([, boundAddress]) => boundAddress === address).map(([role]) => role);
    const column = `grid-column: ${index + 2}`;
    return [
      createElement("div.lifeline", { style: `${column}; grid-row: 2 / span ${entries.length + 1}` }),
      createElement(
        "div.actor",
        { style: `${column}; grid-row: 1` },
        renderShortName(address),
        createElement("span.muted", {}, names.join(", ")),
      ),
    ];
  });
  const rows = entries.map((entry, index) => renderSequenceRow(entry, actors, index + 2));
  // Each lifeline is the left edge of a column. The outer columns are margins, which no arrow crosses.
  const columns = actors.length > 1 ? `60px repeat(${actors.length - 1}, minmax(160px, 1fr)) 60px` : "1fr 1fr";
  return createElement("div.sequence", { style: `grid-template-columns: ${columns}` }, lifelines, rows);
}

/**
 * @param {SequenceEntry} entry
 * @param {string[]} actors
 * @param {number} row
 */
function renderSequenceRow({ text, frames, from, to, verdict, detail, startsTransaction }, actors, row) {
  const [source, target] = [from, to].map((endpoint) => actors.indexOf(endpoint ?? ""));
  const isArrow = source >= 0 && target >= 0 && source !== target;
  const [left, right] = [Math.min(source, target), Math.max(source, target)];
  const column = isArrow ? `${left + 2} / ${right + 2}` : "1 / -1";
  const shape = isArrow ? `arrow.${source < target ? "rightwards" : "leftwards"}` : "annotation";
  const senderLabel =
    from &&
    createElement(
      isArrow ? "span.visually-hidden" : "span",
      {},
      renderShortName(from),
      to && [" to ", renderShortName(to)],
      ": ",
    );
  const line = createElement(
    "div",
    {},
    verdict && renderVerdictIcon(verdict),
    senderLabel,
    text,
    " ",
    frames.slice(0, MAX_FRAME_BUTTONS).map(renderFrameButton),
  );
  const style = `grid-column: ${column}; grid-row: ${row}`;
  return createElement(
    `div.${shape}.${verdict ?? ""}.${startsTransaction ? "transaction-start" : ""}`,
    { style },
    line,
    detail && createElement("div.detail", {}, detail),
  );
}
