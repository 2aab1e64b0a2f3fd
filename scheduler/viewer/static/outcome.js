// Why an episode ended as it did: its grade, its attempts, and the logs that they left.

import { badge, facts, h, pre, share } from "./dom.js";
import * as format from "./format.js";
import { table } from "./table.js";

const STOPS = {
  done: "The agent said that it was done.",
  gave_up: "The agent gave up.",
  answered: "The agent answered.",
  max_steps: "The agent ran out of steps.",
  max_seconds: "The agent ran out of time.",
  unparseable: "Too many of the model's replies in a row held no valid action.",
  context_full: "The prompt no longer fitted the model.",
  desktop_broken: "The agent broke its desktop.",
  interface_broken: "The setup.sh of its interface repository failed, so the agent never began.",
  safety_check: "The model's API raised a safety check, and nobody approved it.",
};
const TIMINGS = ["desktop", "setup", "model", "actions", "grade"];

const labelled = (title, text, tone) => text && [h("h3", title), pre(text, tone)];

/** The result, if it describes this attempt. */
const resultOf = ({ result }, attempt) => (result?.attempt === attempt.id ? result : null);

/** The last frame's text. */
export function ending(view, attempt) {
  if (attempt.running || (!attempt.id && view.outcome === "running")) {
    return h("p.muted", view.ask ? "Waiting for a decision." : (view.waiting ?? "Running…"));
  }
  if (!attempt.id && view.outcome === "queued") return h("p.muted", "It waits for a slot.");
  const result = resultOf(view, attempt);
  const checkpoints = Object.entries(attempt.grade?.checkpoints ?? {});
  return [
    result?.stop_reason && h("p", STOPS[result.stop_reason] ?? format.words(result.stop_reason)),
    result?.flag && h("p", "What it left could not be graded, so it scores 0."),
    result?.stop_detail && pre(result.stop_detail, "stderr"),
    labelled("Answer", result?.answer),
    labelled("Error", attempt.error ?? result?.error, "stderr"),
    labelled("The desktop's exit", attempt.desktop_exit, "stderr"),
    !attempt.id && !result && h("p.muted", "It left no attempt."),
    attempt.grade && h("p", h("strong", `Score ${format.number(attempt.grade.score, 2)}`)),
    checkpoints.length > 0 && checklist(checkpoints),
  ];
}

export function checklist(checkpoints) {
  return h(
    "ul.checkpoints",
    { "aria-label": "Checkpoints" },
    checkpoints.map(([name, passed]) =>
      h(
        "li",
        h(
          passed ? "b.good" : "b.bad",
          { role: "img", "aria-label": passed ? "passed" : "failed" },
          passed ? "✓" : "✕",
        ),
        name,
      ),
    ),
  );
}

export function outcomePanel(view, attempt) {
  // Its grade and its times are unknown, which is not to say that it had none.
  if (attempt.error?.startsWith("damaged:")) return h("div", ending(view, attempt));
  const { usage, slips, step_count } = resultOf(view, attempt) ?? {};
  const tokens =
    usage?.input_tokens > 0 &&
    `${format.number(usage.input_tokens)} in (${format.number(usage.cached_tokens)} cached), ${format.number(usage.output_tokens)} out`;
  return h(
    "div.columns",
    h("div", h("h3", "Ending"), ending(view, attempt)),
    h(
      "div",
      h("h3", "The grader's output"),
      log(attempt.grade?.output, attempt.grade ? "It printed nothing." : "It has not been graded."),
    ),
    attempt.id &&
      h(
        "div",
        h("h3", `Time: ${format.duration(attempt.seconds)}`),
        timings(attempt),
        facts([
          ["Started", format.moment(attempt.started, "medium")],
          ["Worker", attempt.worker],
          ["Slips", slips > 0 && `${slips} of ${format.count(step_count, "step")}`],
          ["Tokens", tokens],
          ["Cost", usage?.cost > 0 && format.dollars(usage.cost)],
        ]),
      ),
  );
}

/** A failed set-up's error names the command that failed, and the log has what came before. */
export function setupPanel({ setup_log: printed, error }) {
  const failure = error?.startsWith("setup:") && error;
  return [
    (printed.trim() || !failure) && log(printed, "Set-up printed nothing."),
    labelled("Error", failure, "stderr"),
  ];
}

const log = (text, otherwise) => (text?.trim() ? pre(text) : h("p.muted", otherwise));

function timings({ phases: spent, seconds }) {
  return h(
    "div.bars",
    TIMINGS.filter((name) => name in spent).map((name) =>
      h(
        "div",
        h("span", name),
        h("span.track", h("span.fill", { style: { width: share(spent[name] / seconds) } })),
        h("span.number", format.duration(spent[name])),
      ),
    ),
  );
}

export function attemptsPanel({ attempts, result }, current, choose) {
  const rows = attempts.map((attempt, index) => {
    const state = attempt.running
      ? format.outcome("running")
      : badge(attempt.error ? "fault" : "", attempt.error ? "Error" : "Graded");
    return h(
      attempt.id === current.id ? "tr.current" : "tr",
      h(
        "td.tight.lead",
        h("button.link", { onclick: () => choose(attempt.id) }, `Attempt ${index + 1}`),
      ),
      h("td.main", state),
      h("td.tight", format.moment(attempt.started, "medium")),
      h("td.number", format.duration(attempt.seconds)),
      h("td.number", attempt.steps.length),
      h("td.muted", attempt.worker),
      h(
        "td.prose",
        attempt.error,
        attempt.desktop_exit && h("p.muted", `The desktop's exit: ${attempt.desktop_exit}`),
      ),
    );
  });
  const lost = (result?.attempts ?? 0) - attempts.length;
  return [
    rows.length
      ? table(
          ["Attempt", "State", "Started", ">Time", ">Steps", "Worker", "Error"],
          h("tbody", rows),
        )
      : h("p.muted", "There is none."),
    lost > 0 &&
      h(
        "p.muted",
        result.attempt && !attempts.length
          ? "Its trajectory was discarded, as training does with most rollouts that it has used."
          : `${format.count(lost, "attempt")} left no record, as when a worker is lost.`,
      ),
  ];
}
