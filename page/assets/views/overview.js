// The Findings tab: the verdict, the findings, and summaries of the network and the capture.

import { renderBadge, renderCard, renderCollapsible, renderProperties, renderVerdictIcon } from "../components.js";
import { createElement } from "../dom.js";
import { formatCount, formatDuration, formatNetworkName, formatNumber, formatPercent } from "../format.js";
import { buildHashLink, getSelectedNetwork, isUnwaivedViolation, listFindings, state } from "../state.js";
import { renderFindingSections } from "./findings.js";
import { renderTreeThumbnail } from "./tree.js";

/** @import { NetworkView } from "../state.js" */

const VERDICT_TITLES = {
  none: "Not exercised",
  pass: "Pass",
  warn: "Pass with warnings",
  inconclusive: "Inconclusive",
  fail: "Fail",
  error: "Error in Slotwise",
};

export function renderFindingsTab() {
  const networkView = getSelectedNetwork();
  const sidebar = createElement("div.stack", {}, networkView && renderNetworkCard(networkView), renderCaptureCard());
  return [
    renderVerdictBanner(),
    createElement(
      "div.columns",
      {},
      createElement("div.stack", {}, renderFindingSections(), renderUnsuccessfulTests()),
      sidebar,
    ),
  ];
}

function renderVerdictBanner() {
  const { verdict, obstacles: inconclusiveReasons = [], capture, nodes, rules } = state.view.report;
  const statistics = [
    [formatNumber(capture.frames), "frames"],
    [formatNumber(nodes.length), "nodes"],
    ...(capture.sites?.map((site) => [formatDuration(site.end_us - site.start_us), `at ${site.name}`]) ?? [
      [formatDuration(capture.end_us - capture.start_us), "captured"],
    ]),
    [formatCoverage(capture.coverage), "coverage"],
    [`${rules.filter((rule) => rule.checked > 0).length} of ${rules.length}`, "rules exercised"],
  ];
  const reasons = [
    summarizeViolations(),
    ...inconclusiveReasons.map((text) => `${text[0].toUpperCase()}${text.slice(1)}.`),
  ];
  if (state.view.shortened)
    reasons.push("Long lists are truncated in this file. The JSON report has the complete lists.");
  return createElement(
    `section.verdict.${verdict}`,
    { "data-key": "verdict" },
    renderVerdictIcon(verdict),
    createElement(
      "div.text",
      {},
      createElement("h1", {}, VERDICT_TITLES[verdict]),
      reasons.map((text) => text && createElement("p", {}, text)),
    ),
    createElement(
      "dl.statistics",
      {},
      statistics.map(([value, name]) =>
        createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, value)),
      ),
    ),
  );
}

/**
 * Rounds down, as the text report does.
 * @param {number | undefined} coverage
 */
function formatCoverage(coverage) {
  return coverage === undefined ? "unknown" : `${Math.floor(Math.round(coverage * 1000) / 10)}%`;
}

function summarizeViolations() {
  const { verdict, tests } = state.view.report;
  const violations = listFindings().filter(({ finding }) => isUnwaivedViolation(finding));
  const nodeViolations = violations.filter(({ rule }) => !rule.habit);
  const violatingNodes = new Set(nodeViolations.map(({ finding }) => `${finding.site} ${finding.node}`));
  const networkWideRules = new Set(violations.filter(({ rule }) => rule.habit).map(({ rule }) => rule));
  const failedTests = tests.filter((test) => test.verdict === "fail");
  const parts = [
    nodeViolations.length > 0 &&
      `${formatCount(nodeViolations.length, "violation")} by ${formatCount(violatingNodes.size, "node")}`,
    networkWideRules.size > 0 && formatCount(networkWideRules.size, "network-wide violation"),
    failedTests.length > 0 && formatCount(failedTests.length, "failed test"),
  ].filter((part) => part !== false);
  if (parts.length > 0) return parts.join(" · ");
  return verdict === "pass" && "The capture has no unwaived violation.";
}

function renderUnsuccessfulTests() {
  const unsuccessfulTests = state.view.report.tests.filter(
    ({ verdict, requested }) => verdict === "fail" || verdict === "error" || (requested && verdict !== "pass"),
  );
  const rows = unsuccessfulTests.map((test) => {
    const text = createElement("span.text", {}, createElement("code.rule", {}, test.id), test.message ?? test.title);
    return createElement(
      "a.row",
      { href: buildHashLink({ tab: "tests", test: test.id }) },
      renderBadge(test.verdict),
      text,
    );
  });
  return rows.length > 0 && renderCard("Tests that did not pass", "", rows);
}

/** @param {NetworkView} networkView */
function renderNetworkCard(networkView) {
  const { network } = networkView;
  const {
    slot_length_us: slotLength,
    slotframe_length: slotCount,
    sniffer_loss: loss,
    clock_uncertainty_us: jitter,
  } = network;
  return renderCard(
    formatNetworkName(network),
    createElement("a", { href: buildHashLink({ tab: "routing" }) }, "Routing"),
    renderTreeThumbnail(networkView),
    renderProperties([
      ["Access", network.tsch ? "TSCH" : "not slotted"],
      ["Slot", slotLength !== undefined && formatDuration(slotLength)],
      ["Slotframe", slotCount !== undefined && formatCount(slotCount, "slot")],
      ["Hopping", network.hopping_sequence.join(" ")],
      ["Restarts", network.restarts > 0 && network.restarts],
      ["Sniffer loss", loss !== undefined && formatPercent(loss)],
      ["Timestamps", jitter !== undefined && `± ${formatNumber(jitter)} µs`],
    ]),
  );
}

function renderCaptureCard() {
  const {
    frames,
    damaged,
    truncated,
    duplicates,
    dropped,
    foreign,
    unread: unverified,
    kinds,
    notes,
    sources,
  } = state.view.report.capture;
  const kindsByCount = Object.entries(kinds).sort(([, a], [, b]) => b - a);
  return renderCard(
    "Capture",
    formatCount(frames, "frame"),
    renderProperties([
      ["Damaged", formatNumber(damaged)],
      ["Truncated", truncated > 0 && formatNumber(truncated)],
      ["Duplicated", duplicates > 0 && formatNumber(duplicates)],
      ["Dropped", dropped > 0 && formatNumber(dropped)],
      ["Foreign", formatNumber(foreign)],
      ["Not decrypted", formatNumber(unverified)],
      ["Sources", sources.join(", ")],
      ["Checked with", `Slotwise ${state.view.report.version}`],
    ]),
    renderCollapsible("kinds", "Frames by kind", () =>
      renderProperties(kindsByCount.map(([kind, count]) => [kind, formatNumber(count)])),
    ),
    notes.length > 0 &&
      renderCollapsible(
        "notes",
        "Notes",
        () =>
          createElement(
            "ul.notes",
            {},
            notes.map((note) => createElement("li", {}, note)),
          ),
        true,
      ),
  );
}
