// What stands over a player: which episode it is, how it came out, and what it was told.

import { badge, fill, h } from "./dom.js";
import * as format from "./format.js";
import { branchLink } from "./report.js";
import { byAModel, causeAt } from "./triage.js";

/** With `onattempts` or `oncause`, those parts are buttons. */
export function headline(view, attempt, { onattempts, oncause }) {
  const { task_id, sample, domain, outcome, result, attempts, branch, explanation } = view;
  const passed = Object.values(result?.checkpoints ?? {});
  const about = [
    outcome === "partial" && `score ${format.number(result.score, 2)}`,
    passed.length &&
      `${passed.filter(Boolean).length} of ${format.count(passed.length, "checkpoint")}`,
    result?.stop_reason && format.words(result.stop_reason),
    domain,
  ];
  const which = `attempt ${attempts.findIndex(({ id }) => id === attempt.id) + 1} of ${attempts.length}`;
  const diagnosis = diagnosisOf(view, attempt);
  const leading = (text, onclick) =>
    onclick ? h("button.link", { onclick }, text) : h("span.muted", text);
  return [
    h(
      "div.heading",
      h("h1", task_id, h("span.muted", ` #${sample}`)),
      format.outcome(outcome),
      diagnosis && leading(causeAt(diagnosis), diagnosis.step && (() => oncause(diagnosis.step))),
      h("span.muted", about.filter(Boolean).join(" · ")),
      attempts.length > 1 && leading(which, onattempts),
    ),
    explanation && h("p.small", byAModel(explanation)),
    branch && h("p.notice.part", "A branch from ", branchLink(branch), ", not a whole episode."),
  ];
}

/** The agent's cause, if it is of this attempt. */
export const diagnosisOf = ({ result }, attempt) =>
  result?.status === "scored" && result.attempt === attempt.id ? result.diagnosis : null;

export const causeBadge = ({ cause }) =>
  badge("part", format.words(cause), "The trouble began at this step");

/** A long one shows its first lines, and a button for the rest. */
export function instruction(text) {
  const words = h("p.instruction.clamped", text);
  const onclick = () => {
    const isClamped = words.classList.toggle("clamped");
    fill(more, isClamped ? "Show all" : "Show less").ariaExpanded = String(!isClamped);
  };
  const more = h(
    "button.link.small",
    { onclick, hidden: "", "aria-expanded": "false" },
    "Show all",
  );
  const offerMore = () =>
    (more.hidden = words.classList.contains("clamped") && words.scrollHeight <= words.clientHeight);
  new ResizeObserver(offerMore).observe(words);
  return h("div", words, more);
}
