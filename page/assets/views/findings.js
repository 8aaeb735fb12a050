// The findings: violations by single nodes, network-wide violations, then inconclusive and waived findings.

import {
  paginateItems,
  renderBadge,
  renderCard,
  renderCollapsible,
  renderEmptyState,
  renderFullName,
  renderProperties,
  renderSegmentedControl,
} from "../components.js";
import { createElement } from "../dom.js";
import { formatCount } from "../format.js";
import { renderFrame } from "../frames.js";
import {
  buildHashLink,
  getHashParameter,
  getNodeLabel,
  isUnwaivedViolation,
  listFindings,
  setWidgetState,
  state,
} from "../state.js";

/** @import { Content, Finding, Rule } from "../types.js" */
/** @typedef {{rule: Rule, finding: Finding}} RuleFinding */

const GROUPS_PER_PAGE = 25;
const FINDINGS_PER_PAGE = 10;
/** @type {Record<string, string>} The layer that the rules with an id prefix check, if its name differs. */
const LAYER_BY_RULE_PREFIX = {
  security: "mac",
  retry: "mac",
  slot: "tsch",
  hopping: "radio",
  rpi: "ipv6",
  route: "ipv6",
  forward: "ipv6",
  lorh: "lowpan",
};

export function renderFindingSections() {
  const node = getHashParameter("node");
  const ruleFindings = listFindings().filter(({ finding }) => !node || finding.node === node);
  ruleFindings.sort((a, b) => Number(b.finding.verdict === "fail") - Number(a.finding.verdict === "fail"));
  const violations = ruleFindings.filter(({ finding }) => isUnwaivedViolation(finding));
  const networkViolations = violations.filter(({ rule }) => rule.habit);
  const waived = ruleFindings.filter(({ finding }) => finding.waived);
  const inconclusive = ruleFindings.filter(({ finding }) => !finding.waived && !isUnwaivedViolation(finding));
  return [
    node &&
      createElement(
        "p.toolbar",
        {},
        "Only",
        renderFullName(node),
        createElement("a", { href: buildHashLink({ node: "" }) }, "Show all nodes"),
      ),
    renderNodeViolations(violations.filter(({ rule }) => !rule.habit)),
    networkViolations.length > 0 &&
      renderCard(
        "Network-wide violations",
        "Most nodes violate these rules",
        renderFindingsByRule("network-wide", networkViolations),
      ),
    renderCollapsedSection("Inconclusive findings", "Sniffer loss could explain these findings", inconclusive),
    renderCollapsedSection("Waived findings", "Accepted findings, which do not change the verdict", waived),
  ];
}

/** @param {RuleFinding[]} ruleFindings */
function renderNodeViolations(ruleFindings) {
  const title = "Violations by single nodes";
  if (ruleFindings.length === 0) {
    const exercisedCount = state.view.report.rules.filter((rule) => rule.checked > 0).length;
    return renderCard(title, "", renderEmptyState("None found", `${formatCount(exercisedCount, "rule")} exercised.`));
  }
  const isGroupedByClause = getHashParameter("by") === "clause";
  const groups = Map.groupBy(ruleFindings, ({ rule, finding }) =>
    isGroupedByClause ? rule.clause : `${finding.site} ${finding.node}`,
  );
  const { visibleItems, moreButton } = paginateItems("node violations", [...groups], GROUPS_PER_PAGE);
  const groupElements = visibleItems.map(([key, group]) => {
    const [{ rule, finding }] = group;
    const heading = createElement("h3.group", {}, isGroupedByClause ? rule.clause : renderFindingSubject(finding));
    const page = paginateItems(key, group, FINDINGS_PER_PAGE);
    const lines = page.visibleItems.map((ruleFinding) =>
      renderFindingRow(
        ruleFinding,
        isGroupedByClause ? renderFindingSubject(ruleFinding.finding) : ruleFinding.rule.clause,
      ),
    );
    return createElement("div", { "data-key": key }, heading, lines, page.moreButton);
  });
  const groupingControl = renderSegmentedControl("by", [
    ["", "By node"],
    ["clause", "By clause"],
  ]);
  return renderCard(title, groupingControl, groupElements, moreButton);
}

/**
 * Renders one row per rule, for any number of nodes.
 * @param {string} section
 * @param {RuleFinding[]} ruleFindings
 */
function renderFindingsByRule(section, ruleFindings) {
  return [...Map.groupBy(ruleFindings, ({ rule }) => rule)].map(([rule, group]) => {
    const [first] = group;
    if (group.length === 1)
      return renderFindingRow(first, [renderFindingSubject(first.finding, true), " · ", rule.clause]);
    const key = `${section} ${rule.id}`;
    const example = createElement(
      "span",
      {},
      createElement("span.muted", {}, "For example, ", renderFindingSubject(first.finding, true), ": "),
      first.finding.message,
    );
    const summary = renderFindingSummary(first, `${formatCount(group.length, "node")} · ${rule.clause}`, example);
    const renderMembers = () => {
      const { visibleItems, moreButton } = paginateItems(key, group, GROUPS_PER_PAGE);
      return createElement(
        "div.members",
        {},
        visibleItems.map((ruleFinding) => renderFindingRow(ruleFinding, renderFindingSubject(ruleFinding.finding))),
        moreButton,
      );
    };
    return createElement("div.finding", { "data-key": key }, renderCollapsible(key, summary, renderMembers));
  });
}

/**
 * @param {string} title
 * @param {string} explanation
 * @param {RuleFinding[]} ruleFindings
 */
function renderCollapsedSection(title, explanation, ruleFindings) {
  const summary = [
    createElement("h2", {}, title),
    createElement("span.count", {}, ruleFindings.length),
    createElement("span.aside", {}, explanation),
  ];
  const list = renderCollapsible(title, summary, () => renderFindingsByRule(title, ruleFindings));
  return ruleFindings.length > 0 && createElement("section.card.collapsed", { "data-key": title }, list);
}

/**
 * @param {Finding} finding
 * @param {boolean} [isShort]
 */
function renderFindingSubject({ node, site }, isShort = false) {
  const subject = node ? (isShort ? getNodeLabel(node) : renderFullName(node)) : "whole network";
  return createElement("span", {}, subject, site && ` at ${site}`);
}

/**
 * @param {RuleFinding} ruleFinding
 * @param {Content} aside
 * @param {Content} text
 */
function renderFindingSummary({ rule, finding }, aside, text) {
  const top = createElement(
    "span.top",
    {},
    createElement("code.rule", {}, rule.id),
    createElement("span.aside", {}, aside),
  );
  return [renderBadge(finding.verdict), createElement("span.text", {}, top, text)];
}

/**
 * @param {RuleFinding} ruleFinding
 * @param {Content} aside
 */
function renderFindingRow(ruleFinding, aside) {
  const { rule, finding } = ruleFinding;
  const key = [rule.id, finding.site, finding.node, finding.verdict].join(" ");
  const summary = renderFindingSummary(
    ruleFinding,
    [aside, ` · ${formatCount(finding.count, "frame")}`],
    finding.message,
  );
  return createElement(
    "div.finding",
    { "data-key": key },
    renderCollapsible(key, summary, () => renderEvidence(key, ruleFinding)),
  );
}

/**
 * @param {string} key
 * @param {RuleFinding} ruleFinding
 */
function renderEvidence(key, { rule, finding }) {
  const [firstFrame] = finding.frames;
  const selectedFrame = state.widgetStates.get(`frame ${key}`) ?? firstFrame;
  const chips = finding.frames.map((frame) => {
    const onclick = () => setWidgetState(`frame ${key}`, frame);
    return createElement("button.chip", { onclick, "aria-pressed": String(frame === selectedFrame) }, frame);
  });
  const unlistedCount = finding.count - finding.frames.length;
  // `finding.message` and its related frames apply only to `firstFrame`.
  const relatedFrames =
    selectedFrame === firstFrame ? (finding.related_frames ?? []).filter((frame) => frame !== firstFrame) : [];
  const [rulePrefix] = rule.id.split(".");
  const layer = LAYER_BY_RULE_PREFIX[rulePrefix] ?? rulePrefix;
  /** @type {[string, Content][]} */
  const lines = [
    ["Expected", [rule.summary, " ", createElement("span.muted", {}, `${rule.level.toUpperCase()}, ${rule.clause}`)]],
    ["Observed", `In frame ${firstFrame}: ${finding.message}`],
    ["Waived", finding.waiver_reason],
    [
      "Frames",
      createElement(
        "span.chips",
        {},
        chips,
        unlistedCount > 0 && createElement("span.muted", {}, `and ${unlistedCount} more`),
      ),
    ],
    ["Wireshark", createElement("code.selectable", {}, finding.wireshark_filter)],
  ];
  const frames = [
    renderFrame(
      selectedFrame,
      finding.verdict === "inconclusive" ? "Inconclusive frame" : "Violating frame",
      layer,
      finding.message,
    ),
    relatedFrames.map((frame) => renderFrame(frame, "Related frame", layer, finding.message)),
  ];
  return createElement(
    `div.evidence.${finding.verdict}`,
    {},
    renderProperties(lines),
    createElement("div.frames", {}, frames),
  );
}
