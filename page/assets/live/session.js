// The Session tab, with agent health and downloads, and the connection status.

import { renderBadge, renderCard, renderEmptyState, renderProperties, renderTable } from "../components.js";
import { createElement } from "../dom.js";
import { formatDuration, formatNumber } from "../format.js";
import { buildApiLink, live } from "./api.js";

/** @type {Record<import("../types.js").Agent["state"], import("../types.js").Verdict>} */
const AGENT_STATE_VERDICTS = { waiting: "inconclusive", live: "pass", silent: "warn", closed: "none" };

export function renderSessionTab() {
  const { agents } = live.session;
  const rows = renderTable("agents", agents, [
    ["Agent", (agent) => createElement("b", {}, agent.name)],
    ["Site", (agent) => agent.site],
    ["State", (agent) => renderBadge(AGENT_STATE_VERDICTS[agent.state], agent.state)],
    ["Frames", (agent) => formatNumber(agent.frames), "number"],
    ["Lost", (agent) => formatNumber(agent.dropped), "number"],
    ["Channel", (agent) => agent.channel, "number"],
    [
      "Last frame",
      ({ last_frame_age_ms: ageMs }) =>
        ageMs === null ? "never" : ageMs < 1000 ? "now" : `${formatDuration(ageMs * 1e3)} ago`,
      "number",
    ],
    ["Details", (agent) => agent.detail],
  ]);
  const reportLinks = [
    ["html", "HTML"],
    ["json", "JSON"],
    ["junit", "JUnit"],
    ["text", "Text"],
  ].map(([format, text]) =>
    createElement("a.button", { href: buildApiLink("report", { format }), download: "" }, text),
  );
  const downloads = renderProperties([
    ["Report", createElement("span.toolbar", {}, reportLinks)],
    [
      "Capture",
      createElement("span.toolbar", {}, createElement("a.button", { href: buildApiLink("capture") }, "pcapng")),
    ],
  ]);
  return [
    renderCard(
      "Agents",
      "",
      agents.length > 0 ? rows : renderEmptyState("No agent yet", "An agent is listed here when it starts."),
    ),
    renderCard("Downloads", "Current state of the session", createElement("div.downloads", {}, downloads)),
  ];
}

export function renderConnectionStatus() {
  const { session, isConnected: connected } = live;
  const silentCount = session.agents.filter((agent) => agent.state === "silent").length;
  const [verdict, text] = !connected
    ? ["fail", "Offline"]
    : session.finished
      ? ["none", "Finished"]
      : silentCount > 0
        ? ["warn", `${silentCount} silent`]
        : ["pass", "Live"];
  return createElement(
    `span.connection-status.${verdict}`,
    {},
    createElement("b", {}, text),
    createElement("span", { id: "frames" }, `${formatNumber(session.frames)} frames`),
  );
}
