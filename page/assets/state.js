// The state of the page. Each view is a function of it, and is rendered again when it changes.

/** @import { Finding, NodeReport, Packet, Rule, View } from "./types.js" */

const MIN_SUFFIX_LENGTH = "a0:01".length;

export const state = {
  /** @type {View} Set by `setView` before the first render. */
  view: /** @type {never} */ (undefined),
  /** @type {Map<number, Packet | null>} Decoded frames by number; null if the frame is unavailable. */
  packets: new Map(),
  /** @type {Map<string, NodeReport>} */
  nodesByAddress: new Map(),
  /** @type {Map<string, string>} The shortest unique suffix of each address. */
  addressSuffixes: new Map(),
  /** @type {Map<string, number>} By widget key: the open flag, the selected frame or the visible row count. */
  widgetStates: new Map(),
  /** @type {number | undefined} The frame in the dialog. */
  dialogFrame: undefined,
  /** @type {((frame: number) => void) | undefined} Loads a frame into `packets`. Set only on the live page. */
  fetchPacket: undefined,
  redraw: () => {},
};

/** @param {View} view */
export function setView(view) {
  state.view = view;
  for (const packet of view.packets) state.packets.set(packet.number, packet);
  state.nodesByAddress = new Map(view.report.nodes.map((node) => [node.address, node]));
  state.addressSuffixes = computeUniqueSuffixes([...state.nodesByAddress.keys()]);
}

/** @param {string[]} addresses */
function computeUniqueSuffixes(addresses) {
  const suffixes = new Map(addresses.filter((address) => !address.includes(":")).map((short) => [short, short]));
  let ambiguous = addresses.filter((address) => address.includes(":"));
  for (let length = MIN_SUFFIX_LENGTH; ambiguous.length > 0; length += ":00".length) {
    const groups = Map.groupBy(ambiguous, (address) => address.slice(-length));
    for (const [suffix, group] of groups) if (group.length === 1) suffixes.set(group[0], suffix);
    ambiguous = ambiguous.filter((address) => !suffixes.has(address));
  }
  return suffixes;
}

/**
 * Returns the node's name, or the unique suffix of `address`.
 * @param {string} address
 */
export function getNodeLabel(address) {
  if (address === "0xffff") return "broadcast";
  return state.nodesByAddress.get(address)?.name ?? state.addressSuffixes.get(address) ?? address;
}

/**
 * Reads a parameter from the URL hash, which a reload or a shared link preserves.
 * @param {string} name
 */
export function getHashParameter(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
}

/**
 * Returns the current URL hash with `changes` applied. An empty value removes the parameter.
 * @param {Record<string, string>} changes
 */
export function buildHashLink(changes) {
  const parameters = { ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes };
  return `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""))}`;
}

/** @param {Record<string, string>} changes */
export function setHashParameters(changes) {
  location.hash = buildHashLink(changes);
}

/**
 * @param {string} key
 * @param {number} value
 */
export function setWidgetState(key, value) {
  state.widgetStates.set(key, value);
  state.redraw();
}

/** @param {Finding} finding */
export function isUnwaivedViolation(finding) {
  return !finding.waived && (finding.verdict === "fail" || finding.verdict === "warn");
}

/** @returns {{rule: Rule, finding: Finding}[]} */
export function listFindings() {
  return state.view.report.rules.flatMap((rule) => rule.findings.map((finding) => ({ rule, finding })));
}

/** Returns each network that has nodes, with its nodes and tree layout, by descending node count. */
export function listNetworks() {
  const { report, trees } = state.view;
  const networkViews = report.networks.map((network, index) => {
    const nodes = report.nodes.filter((node) => node.site === network.site && node.pan === network.pan);
    return { id: String(index), network, nodes, tree: trees[index] };
  });
  return networkViews.filter(({ nodes }) => nodes.length > 0).sort((a, b) => b.nodes.length - a.nodes.length);
}

/** @typedef {ReturnType<typeof listNetworks>[number]} NetworkView */

/** @returns {NetworkView | undefined} */
export function getSelectedNetwork() {
  const networkViews = listNetworks();
  return networkViews.find(({ id }) => id === getHashParameter("network")) ?? networkViews[0];
}

/**
 * The time of the first frame at `site`. The clocks of different sites are unrelated.
 * @param {string | number | undefined} site The name or the number of the site.
 */
export function getStartTime(site) {
  const { sites = [], start_us } = state.view.report.capture;
  return (typeof site === "string" ? sites.find(({ name }) => name === site) : sites[site ?? 0])?.start_us ?? start_us;
}
