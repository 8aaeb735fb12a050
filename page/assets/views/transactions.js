// The 6P transactions between each pair of nodes, as sequence diagrams.

import { paginateItems, renderCard, renderEmptyState } from "../components.js";
import { createElement } from "../dom.js";
import { formatCount, formatDuration } from "../format.js";
import { getNodeLabel, getStartTime, isUnwaivedViolation, listFindings } from "../state.js";
import { renderSequenceDiagram } from "./sequence.js";

/** @import { NetworkView } from "../state.js" */

const PAIRS_PER_PAGE = 12;
const TRANSACTIONS_PER_PAGE = 6;

/** @param {NetworkView} networkView */
export function renderTransactionsTab({ network }) {
  if (network.transactions.length === 0)
    return renderEmptyState("No 6P transactions", "No 6P message was captured in this network.");
  const violations = listFindings()
    .filter(({ rule, finding }) => !rule.habit && isUnwaivedViolation(finding))
    .flatMap(({ rule, finding }) => finding.frames.map((frame) => ({ frame, id: rule.id, verdict: finding.verdict })));
  const violationsByFrame = Map.groupBy(violations, ({ frame }) => frame);
  const pairs = Map.groupBy(network.transactions, ({ requester, responder }) => [requester, responder].sort().join());
  const { visibleItems, moreButton } = paginateItems("pairs", [...pairs], PAIRS_PER_PAGE);
  const cards = visibleItems.map(([key, pairTransactions]) => {
    const [{ requester, responder }] = pairTransactions;
    const page = paginateItems(key, pairTransactions, TRANSACTIONS_PER_PAGE);
    const entries = page.visibleItems.flatMap(({ messages }) =>
      messages.map(({ frame, from, text, time_us }, index) => {
        const frameViolations = violationsByFrame.get(frame) ?? [];
        const referenceTime = index === 0 ? getStartTime(network.site) : messages[0].time_us;
        const timeLabel = `${index === 0 ? "at" : "after"} ${formatDuration(time_us - referenceTime)}`;
        const verdict = (frameViolations.find((violation) => violation.verdict === "fail") ?? frameViolations[0])
          ?.verdict;
        const detail = [timeLabel, ...frameViolations.map(({ id }) => `violates ${id}`)].join(" · ");
        const to = from === requester ? responder : requester;
        return { text, frames: [frame], from, to, verdict, detail, startsTransaction: index === 0 };
      }),
    );
    const diagram = renderSequenceDiagram(
      [
        ["", requester],
        ["", responder],
      ],
      entries,
    );
    return renderCard(
      `${getNodeLabel(requester)} and ${getNodeLabel(responder)}`,
      formatCount(pairTransactions.length, "transaction"),
      diagram,
      page.moreButton,
    );
  });
  return [createElement("div.tiles", {}, cards), moreButton];
}
