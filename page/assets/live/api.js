// The client of the manager's JSON API, and the last session state that it received.

import { state } from "../state.js";

/** @import { Packet, Session } from "../types.js" */

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";

export const live = {
  /** @type {Session} Set before the first render. */
  session: /** @type {never} */ (undefined),
  isConnected: true,
  /** The error of the last command, or empty if it was accepted. */
  commandError: "",
};

/**
 * Returns a URL with the token in its query, for requests that cannot set a header.
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export function buildApiLink(path, query = {}) {
  return `api/${path}?${new URLSearchParams({ ...query, token: TOKEN })}`;
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @param {object} [body] If present, the method is POST.
 */
export async function requestJson(path, query = {}, body = undefined) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const responseBody = await response.json();
  if (!response.ok) throw new Error(responseBody.error);
  return responseBody;
}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Sends `commands` in order, and stops at the first error.
 * @param {...object} commands
 */
export async function sendCommands(...commands) {
  live.commandError = "";
  try {
    for (const command of commands) await requestJson("commands", {}, command);
  } catch (error) {
    live.commandError = getErrorMessage(error);
  }
  state.redraw();
}

/** @type {Set<number>} */
const pendingFrames = new Set();

/** @param {number} frame */
export async function fetchPacket(frame) {
  if (pendingFrames.has(frame)) return;
  pendingFrames.add(frame);
  /** @type {Packet | null} */
  const packet = await requestJson(`packets/${frame}`).catch(() => null);
  pendingFrames.delete(frame);
  state.packets.set(frame, packet);
  state.redraw();
}

/**
 * Returns a function that requests a run of `task`. Runs never overlap, and are at least `intervalMs` apart.
 * @param {() => Promise<void>} task
 * @param {number} intervalMs
 */
export function throttleTask(task, intervalMs) {
  let [isRunning, isRequested] = [false, false];
  return async () => {
    isRequested = true;
    if (isRunning) return;
    isRunning = true;
    while (isRequested) {
      isRequested = false;
      // The event stream handler reports a lost connection, and requests another run after reconnecting.
      await task().catch(console.warn);
      await new Promise((resolve) => setTimeout(resolve, intervalMs));
    }
    isRunning = false;
  };
}
