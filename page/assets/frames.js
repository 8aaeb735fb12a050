// Renders a decoded frame, as evidence for a finding or in the dialog.

import { renderCollapsible, renderProperties, renderShortName } from "./components.js";
import { createElement } from "./dom.js";
import { formatPanId } from "./format.js";
import { getStartTime, state } from "./state.js";

/** @import { Packet } from "./types.js" */

/** @param {Packet} packet */
export function formatPacketTime(packet) {
  return ((packet.time_us - getStartTime(packet.radio?.site)) / 1e6).toFixed(3);
}

/** @param {Packet} packet */
export function renderHop({ mac }) {
  return (
    mac &&
    createElement("span.hop", {}, renderShortName(mac.sender) ?? "?", mac.dst && [" → ", renderShortName(mac.dst)])
  );
}

/**
 * @param {number} frame
 * @param {string} caption Precedes the frame number, such as "Violating frame".
 * @param {string} openLayer The layer that is initially expanded in addition to the innermost, or "all".
 * @param {string} [message] The message of a finding. Field values that occur in it are highlighted.
 */
export function renderFrame(frame, caption, openLayer, message = "") {
  const packet = state.packets.get(frame);
  const title = createElement("h3", {}, `${caption} ${frame}`);
  if (!packet)
    return createElement(
      "article.frame",
      {},
      createElement("header", {}, title),
      createElement("p.muted", {}, describeMissingPacket(frame)),
    );
  const { radio, tsch } = packet;
  const timingParts = [`${formatPacketTime(packet)} s`];
  if (tsch?.asn !== undefined) timingParts.push(`ASN ${tsch.asn}`);
  if (radio?.channel !== undefined) timingParts.push(`channel ${radio.channel}`);
  const layers = Object.entries(packet).filter(([, value]) => typeof value === "object");
  const sections = layers.reverse().map(([name, fields], depth) => {
    const renderFields = () =>
      renderProperties(flattenFields(fields, "").map(([path, value]) => [path, highlightIfQuoted(message, value)]));
    const isInitiallyOpen = depth === 0 || openLayer === name || openLayer === "all";
    return renderCollapsible(
      `${caption} ${frame} ${name}`,
      createElement("code", {}, name),
      renderFields,
      isInitiallyOpen,
    );
  });
  const renderBytes = () => createElement("p.bytes", {}, packet.raw.replace(/../g, "$& "));
  return createElement(
    "article.frame",
    {},
    createElement("header", {}, title, createElement("span.muted", {}, timingParts.join(" · "))),
    createElement("p", {}, renderHop(packet), " ", packet.summary),
    sections,
    renderCollapsible(`${caption} ${frame} raw`, createElement("code", {}, "raw"), renderBytes, openLayer === "all"),
  );
}

/**
 * Words and small numbers would match by chance, so they are never highlighted.
 * @param {string} message
 * @param {string} value
 */
function highlightIfQuoted(message, value) {
  const padWithSpaces = (/** @type {string} */ text) => ` ${text.replace(/[,;]/g, "")} `;
  return value.length > 2 && /\d/.test(value) && padWithSpaces(message).includes(padWithSpaces(value))
    ? createElement("mark", {}, value)
    : value;
}

/** @param {number} frame */
function describeMissingPacket(frame) {
  if (!state.fetchPacket)
    return `This file does not contain the frame. Run: slotwise dissect --filter 'number == ${frame}'`;
  if (state.packets.has(frame)) return "The session does not contain this frame.";
  state.fetchPacket(frame);
  return "Loading…";
}

/**
 * Returns the path and text of each field in `value`. The paths are those of filter expressions.
 * @param {unknown} value
 * @param {string} path
 * @returns {[string, string][]}
 */
function flattenFields(value, path) {
  if (typeof value === "number" && path.endsWith("_pan")) return [[path, formatPanId(value)]];
  if (typeof value !== "object" || value === null) return [[path, String(value)]];
  if (!Array.isArray(value)) {
    return Object.entries(value).flatMap(([name, field]) => flattenFields(field, path ? `${path}.${name}` : name));
  }
  if (value.every((item) => typeof item !== "object")) return [[path, value.join(", ") || "empty"]];
  if (value.every((item) => Object.keys(item).join() === "slot,channel")) {
    return [[path, value.map(({ slot, channel }) => `(${slot}, ${channel})`).join(", ")]];
  }
  return value.flatMap((item, index) => flattenFields(item, `${path}[${index}]`));
}
