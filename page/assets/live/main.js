// The entry point of the live page, which updates it from the manager's event stream.

import { createElement } from "../dom.js";
import { REPORT_TABS, mountPage } from "../shell.js";
import { setView, state } from "../state.js";
import { buildApiLink, fetchPacket, live, requestJson, throttleTask } from "./api.js";
import { refreshPacketList, renderPacketsTab, resetPacketList } from "./packets.js";
import { renderConnectionStatus, renderSessionTab } from "./session.js";
import { renderLiveTestsTab, renderPromptBanners } from "./test_control.js";

const VIEW_REFRESH_INTERVAL_MS = 700;
const RECONNECT_DELAY_MS = 1000;

const LIVE_TABS = [
  ...REPORT_TABS.map((tab) => (tab.id === "tests" ? { ...tab, render: renderLiveTestsTab } : tab)),
  { id: "packets", title: "Packets", render: renderPacketsTab },
  { id: "session", title: "Session", render: renderSessionTab },
];

function renderNotices() {
  const clearCommandError = () => {
    live.commandError = "";
    state.redraw();
  };
  return createElement(
    "div",
    { "aria-live": "polite" },
    !live.isConnected &&
      createElement(
        "div.notice.fail",
        {},
        "The manager does not respond. The page shows the last received data and tries to reconnect.",
      ),
    renderPromptBanners(),
    live.commandError &&
      createElement(
        "div.notice.fail",
        {},
        createElement("span.text", {}, live.commandError),
        createElement("button", { onclick: clearCommandError }, "Dismiss"),
      ),
  );
}

const refreshView = throttleTask(async () => {
  const isFirstView = !state.view;
  setView(await requestJson("view"));
  if (isFirstView) mountPage(LIVE_TABS, { renderTools: renderConnectionStatus, renderNotices });
  else state.redraw();
}, VIEW_REFRESH_INTERVAL_MS);

/** @param {import("../types.js").Session} session */
function handleSessionEvent(session) {
  const previousSession = live.session;
  // `agents` changes every second and does not affect any verdict, so the comparison excludes it.
  const serializeWithoutAgents = (/** @type {typeof session} */ value) => JSON.stringify({ ...value, agents: [] });
  const hasChanged =
    !state.view || !live.isConnected || serializeWithoutAgents(previousSession) !== serializeWithoutAgents(session);
  if (!live.isConnected || previousSession?.epoch !== session.epoch) {
    state.packets.clear();
    resetPacketList();
  }
  Object.assign(live, { session, isConnected: true });
  state.redraw();
  if (hasChanged) refreshView();
  refreshPacketList();
}

function connectEventStream() {
  const stream = new EventSource(buildApiLink("events"));
  stream.addEventListener("session", ({ data }) => handleSessionEvent(JSON.parse(data)));
  stream.addEventListener("finding", refreshView);
  // EventSource stops retrying after an HTTP error status, which a proxy returns while the manager restarts.
  stream.onerror = () => {
    stream.close();
    live.isConnected = false;
    state.redraw();
    setTimeout(connectEventStream, RECONNECT_DELAY_MS);
  };
}

state.fetchPacket = fetchPacket;
addEventListener("hashchange", refreshPacketList);
connectEventStream();
