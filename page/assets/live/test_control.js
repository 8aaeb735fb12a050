// Controls a live test: selection, role binding, prompts, skip and restart.

import { renderBadge, renderCard, renderEmptyState, renderProperties, renderShortName } from "../components.js";
import { createElement } from "../dom.js";
import { getHashParameter, state } from "../state.js";
import { renderInteropMatrix, renderTestList, renderTestSteps } from "../views/tests.js";
import { live, sendCommands } from "./api.js";

/** @import { Prompt, TestStatus } from "../types.js" */

export function renderLiveTestsTab() {
  const { tests, selected } = live.session.status;
  const test = tests.find(({ id }) => id === (getHashParameter("test") || selected)) ?? tests[0];
  if (!test) return renderEmptyState("No test cases", "This session has no test case to run.");
  const result = state.view.report.tests.find(({ id }) => id === test.id);
  const stateBadge = test.state === "finished" ? renderBadge(test.verdict) : renderBadge("none", test.state);
  const properties = renderProperties([
    ["Setup", test.setup],
    ["References", test.references.join(", ")],
  ]);
  const isStarted = test.state !== "idle";
  const steps =
    result &&
    (isStarted || result.verdict !== "none") &&
    renderCard(
      isStarted ? "Steps" : "Result from the capture so far, without prompts",
      !isStarted && renderBadge(result.verdict),
      renderTestSteps(result),
    );
  const aside = [createElement("code", {}, test.id), createElement("span", { id: "test-state" }, stateBadge)];
  return renderTestList(tests, test.id, [
    renderCard(test.title, aside, properties, !live.session.finished && renderTestControls(test)),
    steps,
    renderInteropMatrix(),
  ]);
}

/** @param {TestStatus} test */
function renderTestControls(test) {
  const boundRoles = live.session.status.roles;
  const isRunning = test.state === "running";
  const inputs = test.roles.map((role) => {
    const attributes = {
      name: role,
      value: boundRoles[role],
      list: "addresses",
      placeholder: "the first matching node",
    };
    return createElement(
      "label",
      {},
      role,
      createElement("input", { ...attributes, autocomplete: "off", spellcheck: "false" }),
    );
  });
  const addressOptions = state.view.report.nodes.map(({ address, name }) =>
    createElement("option", { value: address }, name),
  );
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (!(event.target instanceof HTMLFormElement)) return;
    const bindings = [...new FormData(event.target)].map(([role, address]) =>
      address === "" ? { command: "unbind", role } : { command: "bind", role, address },
    );
    sendCommands(...bindings, isRunning ? { command: "restart" } : { command: "start", test: test.id });
  };
  const buttons = [
    createElement(
      isRunning ? "button" : "button.primary",
      { type: "submit" },
      isRunning ? "Restart" : test.state === "idle" ? "Start" : "Run again",
    ),
    createElement(
      "button",
      { type: "button", onclick: () => sendCommands({ command: "skip", test: test.id }) },
      "Skip",
    ),
    isRunning &&
      createElement("button", { type: "button", onclick: () => sendCommands({ command: "abort" }) }, "Abort"),
  ];
  return createElement(
    "form.controls",
    { onsubmit, "data-key": test.id },
    createElement("div.roles", {}, inputs),
    createElement("datalist", { id: "addresses" }, addressOptions),
    createElement("div.toolbar", {}, buttons),
  );
}

/** Renders the open prompt of each site. They are visible on every tab. */
export function renderPromptBanners() {
  return live.session.status.running?.map(({ prompt, site }) => prompt && renderPromptBanner(prompt, site));
}

/**
 * @param {Prompt} prompt
 * @param {string | undefined} site
 */
function renderPromptBanner(prompt, site) {
  /**
   * @param {string} selector
   * @param {string} text
   * @param {boolean} yes
   */
  const renderAnswerButton = (selector, text, yes) =>
    createElement(selector, { onclick: () => sendCommands({ command: "answer", prompt: prompt.id, yes }) }, text);
  const answerButtons =
    prompt.kind === "verify"
      ? [renderAnswerButton("button.primary", "Yes", true), renderAnswerButton("button", "No", false)]
      : renderAnswerButton("button.primary", "Done", true);
  const actorLabel = prompt.actor && [" · actor: ", prompt.actor, " ", renderShortName(prompt.roles[prompt.actor])];
  const text = createElement(
    "span.text",
    {},
    createElement(
      "span.muted",
      {},
      `${prompt.test}, step ${prompt.step}`,
      site && state.view.report.capture.sites && ` · site: ${site}`,
      actorLabel,
    ),
    createElement("b", {}, prompt.text),
  );
  return createElement("div.notice.prompt", { "data-key": `prompt-${prompt.id}` }, text, answerButtons);
}
