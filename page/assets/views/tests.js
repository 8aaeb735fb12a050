// Each test case, with its steps as a sequence diagram.

import {
  renderBadge,
  renderCard,
  renderEmptyState,
  renderShortName,
  renderTable,
  renderVerdictIcon,
} from "../components.js";
import { createElement } from "../dom.js";
import { buildHashLink, getHashParameter, state } from "../state.js";
import { renderSequenceDiagram } from "./sequence.js";

/** @import { Content, MatrixEntry, Test, Verdict } from "../types.js" */

/** @type {Verdict[]} */
const VERDICT_ORDER = ["error", "fail", "warn", "pass", "inconclusive", "none"];

export function renderTestsTab() {
  const getSortIndex = (/** @type {Test} */ test) => VERDICT_ORDER.indexOf(test.verdict);
  const tests = state.view.report.tests.toSorted(
    (a, b) => Number(b.requested) - Number(a.requested) || getSortIndex(a) - getSortIndex(b),
  );
  const selected = tests.find(({ id }) => id === getHashParameter("test")) ?? tests[0];
  if (!selected) return renderEmptyState("No test cases", "No test case was run on this capture.");
  const detail = renderCard(
    selected.title,
    [createElement("code", {}, selected.id), renderBadge(selected.verdict)],
    renderTestSteps(selected),
  );
  return renderTestList(tests, selected.id, [detail, renderInteropMatrix()]);
}

/** Renders the result of each test for each pair of devices, if the session has runs. */
export function renderInteropMatrix() {
  const { matrix = [] } = state.view.report;
  const pairs = [...Map.groupBy(matrix, ({ site, nodes }) => [site, ...nodes].join()).values()];
  const testIds = [...new Set(matrix.map(({ test }) => test))];
  /** @type {[string, (entries: MatrixEntry[]) => Content][]} */
  const testColumns = testIds.map((id) => [
    id,
    (entries) => entries.filter(({ test }) => test === id).map(({ verdict }) => renderBadge(verdict)),
  ]);
  const table = renderTable("matrix", pairs, [
    ["Devices", ([{ nodes }]) => nodes.flatMap((node) => [renderShortName(node), " "])],
    ["Site", ([{ site }]) => site],
    ...testColumns,
  ]);
  return matrix.length > 0 && renderCard("Interop matrix", "", table);
}

/**
 * Renders the list of `tests` next to `detail`.
 * @param {{id: string, title: string, verdict: Verdict, state?: string}[]} tests
 * @param {string} selectedId
 * @param {Content} detail
 */
export function renderTestList(tests, selectedId, detail) {
  const links = tests.map(({ id, title, verdict, state: runState }) => {
    const stateLabel = runState && !["idle", "finished"].includes(runState) && ` · ${runState}`;
    const text = createElement("span.text", {}, title, createElement("code.muted", {}, id, stateLabel));
    const attributes = {
      href: buildHashLink({ test: id }),
      "aria-current": id === selectedId && "true",
      "data-key": id,
    };
    return createElement("a.row", attributes, renderVerdictIcon(verdict), text);
  });
  return createElement(
    "div.master-detail",
    {},
    createElement("nav.card", { "aria-label": "Test cases" }, links),
    createElement("div.stack", {}, detail),
  );
}

/** @param {Test} test */
export function renderTestSteps({ message, verdict, exchanges, roles, steps, summaries = [], runs = [] }) {
  const counts = Object.entries(exchanges).map(([name, count]) => `${count} ${name}`);
  const entries = steps.map((step) => ({ ...step, detail: step.message }));
  return [
    message && createElement(`p.callout.${verdict}`, {}, message),
    steps.length > 0
      ? createElement("div.scroll", {}, renderSequenceDiagram(Object.entries(roles), entries))
      : !message && renderEmptyState("Not exercised", "No frame matched the first step of this test."),
    counts.length > 0 && createElement("p.note", {}, `Exchanges: ${counts.join(", ")}. The worst is shown.`),
    summaries.length > 0 &&
      renderTable("summaries", summaries, [
        ["Summary", (summary) => renderBadge(summary.verdict)],
        ["Node", ({ node }) => node && renderShortName(node)],
        ["Site", ({ site }) => site],
        ["Result", (summary) => summary.message],
      ]),
    runs.length > 0 &&
      renderTable("runs", runs, [
        ["Run", (run) => renderBadge(run.verdict)],
        ["State", (run) => run.state],
        ["Site", ({ site }) => site],
        [
          "Roles",
          (run) => Object.entries(run.roles).flatMap(([role, node]) => [`${role}: `, renderShortName(node), " "]),
        ],
        ["Result", (run) => run.message],
      ]),
  ];
}
