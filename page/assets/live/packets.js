// The Packets tab: a live packet list with a filter expression.

import { renderBadge, renderCard, renderEmptyState, renderFrameButton, renderTable } from "../components.js";
import { createElement } from "../dom.js";
import { formatPacketTime, renderHop } from "../frames.js";
import { getHashParameter, setHashParameters, state } from "../state.js";
import { buildApiLink, getErrorMessage, requestJson, throttleTask } from "./api.js";

/** @import { Packet } from "../types.js" */

const PACKETS_PER_PAGE = 100;
const PACKET_REFRESH_INTERVAL_MS = 250;

const packetList = {
  /** @type {string | undefined} The filter that `packets` match. */
  filter: undefined,
  /** @type {Packet[]} Newest first. */
  packets: [],
  /** The highest frame number that has been searched. */
  newest: 0,
  /** @type {number | undefined} Frames below this number have not been searched. */
  before: undefined,
  isFollowing: true,
  errorMessage: "",
};

/** Clears the list at its next refresh, for example when a new epoch renumbers the frames. */
export function resetPacketList() {
  packetList.filter = undefined;
}

export const refreshPacketList = throttleTask(async () => {
  const filter = getHashParameter("filter");
  if (packetList.filter !== filter) {
    Object.assign(packetList, {
      filter,
      packets: [],
      newest: 0,
      before: undefined,
      isFollowing: true,
      errorMessage: "",
    });
  }
  if (getHashParameter("tab") === "packets" && packetList.isFollowing && !packetList.errorMessage)
    await searchPackets({ after: String(packetList.newest) });
}, PACKET_REFRESH_INTERVAL_MS);

/** @param {{after: string} | {before: string}} range */
async function searchPackets(range) {
  const { filter = "" } = packetList;
  try {
    /** @type {{packets: Packet[], newest: number | null, resume_before: number | null}} */
    const result = await requestJson("packets", { ...range, filter, limit: String(PACKETS_PER_PAGE) });
    if (filter !== packetList.filter || ("after" in range && !packetList.isFollowing)) return;
    // The current packets are kept only if there is no unsearched range between them and `result`.
    const isContiguous = "after" in range && result.resume_before === null;
    const packets = [...result.packets.reverse(), ...(isContiguous ? packetList.packets : [])];
    packetList.packets = packets.slice(0, PACKETS_PER_PAGE);
    if (!isContiguous) packetList.before = result.resume_before ?? undefined;
    if (packets.length > PACKETS_PER_PAGE) packetList.before = packets[PACKETS_PER_PAGE - 1].number;
    packetList.newest = Math.max(packetList.newest, result.newest ?? 0);
  } catch (error) {
    // A TypeError indicates a lost connection, not an invalid filter.
    if (!(error instanceof TypeError) && filter === packetList.filter) packetList.errorMessage = getErrorMessage(error);
  }
  state.redraw();
}

export function renderPacketsTab() {
  const rows = renderTable("packets", packetList.packets, [
    ["Frame", (packet) => renderFrameButton(packet.number), "number"],
    ["Time (s)", formatPacketTime, "number"],
    ["ASN", (packet) => packet.tsch?.asn, "number"],
    ["Channel", (packet) => packet.radio?.channel, "number"],
    ["Hop", renderHop, "nowrap"],
    ["Summary", (packet) => [packet.errors && renderBadge("warn", "malformed"), " ", packet.summary], "wide"],
  ]);
  const searchedRange = packetList.before === undefined ? "so far" : `from frame ${packetList.before} onward`;
  const emptyState =
    !packetList.errorMessage &&
    renderEmptyState("No packets", `No packet ${packetList.filter ? "matches" : "was captured"} ${searchedRange}.`);
  const loadOlderPackets = () => {
    packetList.isFollowing = false;
    searchPackets({ before: String(packetList.before) });
  };
  return renderCard(
    "Packets",
    createElement("a", { href: buildApiLink("capture") }, "Download the capture for Wireshark"),
    renderFilterForm(),
    packetList.errorMessage && createElement("p.callout.fail", { role: "alert" }, packetList.errorMessage),
    packetList.packets.length > 0 ? rows : emptyState,
    packetList.before !== undefined && createElement("button.more", { onclick: loadOlderPackets }, "Older packets"),
  );
}

function renderFilterForm() {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (event.target instanceof HTMLFormElement)
      setHashParameters({ filter: String(new FormData(event.target).get("filter")).trim() });
  };
  const toggleFollowing = () => {
    packetList.isFollowing = !packetList.isFollowing;
    if (packetList.isFollowing) resetPacketList();
    refreshPacketList();
    state.redraw();
  };
  const placeholder = 'Filter, such as: kind == "dio" and rpl.rank > 256';
  return createElement(
    "form.toolbar.controls",
    { onsubmit },
    createElement("input.wide", {
      name: "filter",
      value: getHashParameter("filter"),
      placeholder,
      "aria-label": "Filter",
      spellcheck: "false",
    }),
    createElement("button.primary", { type: "submit" }, "Apply"),
    createElement("button", { type: "button", onclick: toggleFollowing }, packetList.isFollowing ? "Pause" : "Follow"),
  );
}
