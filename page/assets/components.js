// Components that several views share.

import { createElement, isContent } from "./dom.js";
import { formatNetworkName, formatNumber } from "./format.js";
import {
  buildHashLink,
  getHashParameter,
  getNodeLabel,
  getSelectedNetwork,
  listNetworks,
  setHashParameters,
  setWidgetState,
  state,
} from "./state.js";

/** @import { Content, Verdict } from "./types.js" */
/** @import { NetworkView } from "./state.js" */

const ROWS_PER_PAGE = 100;

/** A symbol for each verdict, so that colour is never the only indicator. */
export const VERDICT_SYMBOLS = { none: "–", pass: "✓", warn: "!", inconclusive: "?", fail: "✕", error: "✕" };

/** @param {Verdict} verdict */
export function renderVerdictIcon(verdict) {
  return createElement(
    `span.verdict-icon.${verdict}`,
    { role: "img", "aria-label": verdict, title: verdict },
    VERDICT_SYMBOLS[verdict],
  );
}

/**
 * @param {Verdict} verdict
 * @param {string} [text]
 */
export function renderBadge(verdict, text = verdict) {
  return createElement(
    `span.badge.${verdict}`,
    {},
    createElement("span", { "aria-hidden": "true" }, VERDICT_SYMBOLS[verdict]),
    text,
  );
}

/**
 * Renders the node's name, if any, and its full address with the unique suffix in bold.
 * @param {string} address
 */
export function renderFullName(address) {
  const name = state.nodesByAddress.get(address)?.name;
  const suffix = state.addressSuffixes.get(address) ?? address;
  const prefix = createElement("span.muted", {}, address.slice(0, -suffix.length));
  return createElement(
    "span.full-name",
    {},
    name && createElement("b", {}, name, " "),
    createElement("code", {}, prefix, createElement("b", {}, suffix)),
  );
}

/** @param {string | undefined} address */
export function renderShortName(address) {
  return address && createElement("code", { title: address }, getNodeLabel(address));
}

/** @param {number} frame */
export function renderFrameButton(frame) {
  const onclick = () => {
    state.dialogFrame = frame;
    state.redraw();
  };
  return createElement(
    "button.chip",
    { onclick, "aria-label": `Frame ${frame}`, title: `Decode frame ${frame}` },
    frame,
  );
}

/**
 * @param {string} title
 * @param {Content} aside
 * @param {...Content} content
 */
export function renderCard(title, aside, ...content) {
  const header = createElement("header", {}, createElement("h2", {}, title), createElement("div.aside", {}, aside));
  return createElement("section.card", { "data-key": title }, header, ...content);
}

/**
 * @param {string} title
 * @param {string} explanation
 */
export function renderEmptyState(title, explanation) {
  return createElement("div.empty-state", {}, createElement("b", {}, title), createElement("p", {}, explanation));
}

/**
 * Calls `renderContent` only while the element is open.
 * @param {string} key
 * @param {Content} summary
 * @param {() => Content} renderContent
 * @param {boolean} [isInitiallyOpen]
 */
export function renderCollapsible(key, summary, renderContent, isInitiallyOpen = false) {
  const open = Boolean(state.widgetStates.get(key) ?? isInitiallyOpen);
  /** @param {Event} event */
  const onclick = (event) => {
    event.preventDefault();
    setWidgetState(key, Number(!open));
  };
  return createElement(
    "details",
    { open, "data-key": key },
    createElement("summary", { onclick }, summary),
    open && renderContent(),
  );
}

/**
 * Returns the visible prefix of `items`, and a button that extends it by `pageSize`.
 * @template T
 * @param {string} key
 * @param {T[]} items
 * @param {number} [pageSize]
 */
export function paginateItems(key, items, pageSize = ROWS_PER_PAGE) {
  const length = state.widgetStates.get(`length ${key}`) ?? pageSize;
  const onclick = () => setWidgetState(`length ${key}`, length + pageSize);
  const remainingCount = items.length - length;
  const moreButton =
    remainingCount > 0 && createElement("button.more", { onclick }, `Show more (${formatNumber(remainingCount)} left)`);
  return { visibleItems: items.slice(0, length), moreButton };
}

/**
 * Omits a column that is empty in every visible row.
 * @template T
 * @param {string} key
 * @param {T[]} items
 * @param {[heading: string, renderCell: (item: T) => Content, className?: string][]} columns
 * @param {number} [pageSize]
 */
export function renderTable(key, items, columns, pageSize) {
  const { visibleItems, moreButton } = paginateItems(key, items, pageSize);
  const visibleColumns = columns.filter(([, renderCell]) => visibleItems.map(renderCell).some(isContent));
  const headings = visibleColumns.map(([heading, , className = ""]) =>
    createElement(`th.${className}`, { scope: "col" }, heading),
  );
  const rows = visibleItems.map((item) =>
    createElement(
      "tr",
      {},
      visibleColumns.map(([, renderCell, className = ""]) => createElement(`td.${className}`, {}, renderCell(item))),
    ),
  );
  const table = createElement(
    "table",
    {},
    createElement("thead", {}, createElement("tr", {}, headings)),
    createElement("tbody", {}, rows),
  );
  return createElement("div", { "data-key": key }, createElement("div.scroll", {}, table), moreButton);
}

/**
 * Renders name-value pairs, omitting those without a value.
 * @param {[string, Content][]} rows
 */
export function renderProperties(rows) {
  const presentRows = rows.filter(([, value]) => isContent(value));
  return createElement(
    "dl.properties",
    {},
    presentRows.map(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]),
  );
}

/**
 * Renders links that set the hash parameter `name`. The first option is the default, and has the empty value.
 * @param {string} name
 * @param {[value: string, text: string][]} options
 */
export function renderSegmentedControl(name, options) {
  const links = options.map(([value, text]) =>
    createElement(
      "a",
      { href: buildHashLink({ [name]: value }), "aria-current": getHashParameter(name) === value && "true" },
      text,
    ),
  );
  return createElement("span.segmented", {}, links);
}

/**
 * Renders a view of the selected network, and a selector if there are several networks.
 * @param {(networkView: NetworkView) => Content} renderView
 */
export function renderWithNetworkSelector(renderView) {
  const selected = getSelectedNetwork();
  if (!selected) return renderEmptyState("No nodes yet", "No frame of a supported network was captured.");
  const options = listNetworks().map(({ id, network }) =>
    createElement("option", { value: id, selected: id === selected.id }, formatNetworkName(network)),
  );
  /** @param {Event} event */
  const onchange = ({ target }) => target instanceof HTMLSelectElement && setHashParameters({ network: target.value });
  const selector =
    options.length > 1 && createElement("label.toolbar", {}, "Network", createElement("select", { onchange }, options));
  return createElement("div.stack", {}, selector, renderView(selected));
}
