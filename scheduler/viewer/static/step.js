// One step in full: the model's words, each action with its output, and what it all took.

import { verdict } from "./approvals.js";
import { badge, h, pre } from "./dom.js";
import * as format from "./format.js";
import { image, isCut, replyText, SIDE_CALLS } from "./prompt.js";

/** The second import is the one that an OSWorld script's actions are given. */
const WRAPPED =
  /^(python3? (?:- )?<<'?(\w+)'?\n(?:import pyautogui\n)?(?:import platform, .*?= False; )?)([^]*?)(\n\2\s*)$/;

/** `gui`, `cli`, `mixed`, or `control` for a step that ran no command. */
export function kindOf({ actions }) {
  const kinds = new Set(actions.map((action) => action.kind));
  kinds.delete("control");
  return kinds.size > 1 ? "mixed" : ([...kinds][0] ?? "control");
}

/** As `ActionRecord.failed_cli` has it, exit 1 with nothing on stderr is no failure. */
const hasFailed = ({ refusal, timed_out, exit_code, stderr }) =>
  Boolean(refusal || timed_out || (exit_code && (exit_code !== 1 || stderr.trim())));

export const hasProblem = ({ actions, slip }) =>
  Boolean(slip) || !actions.length || actions.some(hasFailed);

/** What stands out in a step's line. */
export function problemBadge(step) {
  if (step.calls.some(isCut)) return badge("bad", "cut short", "The server cut a reply short");
  if (step.slip) return badge("bad", "slip", "The reply could not be run");
  return hasProblem(step) && badge("bad", "!", "Something went wrong");
}

export const secondsOf = (parts) => parts.reduce((sum, part) => sum + part.seconds, 0);

export function summaryOf({ text, actions }) {
  const command = actions[0]?.command ?? "";
  return text || (command.match(WRAPPED)?.[3] ?? command) || actions[0]?.name || "No valid action";
}

export function stepDetail({ calls, actions, slip, replayed }) {
  const total = (key) => calls.reduce((sum, call) => sum + call.usage[key], 0);
  const timings = [
    replayed && "replayed from the record, at no cost",
    secondsOf(calls) >= 0.001 && `model ${format.duration(secondsOf(calls))}`,
    actions.length && `actions ${format.duration(secondsOf(actions))}`,
    total("input_tokens") &&
      `${format.number(total("input_tokens"))} tokens in, ${format.number(total("output_tokens"))} out`,
    !replayed && total("cost") && format.dollars(total("cost")),
  ];
  const replies = calls.filter((call) => call.purpose === "act" && !call.fault);
  return [
    sideCalls(calls, "summary"),
    replies.map(
      ({ reasoning }) =>
        reasoning && h("details", h("summary", "Reasoning"), h("p.prose", reasoning)),
    ),
    (slip || !actions.length) && replies.map((call) => pre(replyText(call) || "(an empty reply)")),
    calls.some(isCut) && h("p.wrong", "The server cut a reply short, at its limit of tokens."),
    slip && [h("p.muted.small", "A slip. The model was told:"), pre(slip, "stderr")],
    actions.map(actionDetail),
    sideCalls(calls, "tool"),
    h("p.muted.small", timings.filter(Boolean).join(" · ")),
  ];
}

/** What the model said to a tool, or in a summary. */
const sideCalls = (calls, purpose) =>
  calls
    .filter((call) => call.purpose === purpose)
    .map(({ text }) => h("details", h("summary", `Model: ${SIDE_CALLS[purpose]}`), pre(text)));

function toolUse([tool, { calls, errors }]) {
  const failed = errors ? `, ${format.count(errors, "error")}` : "";
  return [badge(errors ? "bad" : "", `${tool} ×${format.number(calls)}${failed}`), " "];
}

export function actionDetail(it) {
  const decided = [
    it.safety_check && pre(it.safety_check, "stderr"),
    it.decision && verdict(it.decision),
    it.refusal && pre(it.refusal, "stderr"),
  ];
  if (it.name === "wait") {
    return [pre(it.command || `wait ${format.duration(it.time_limit)}`, "command"), decided];
  }
  if (!["bash", "python"].includes(it.name)) {
    return [
      pre(`${it.name}: ${it.command}`, "command"),
      decided,
      it.output && pre(it.output, "output"),
    ];
  }
  // The lines that wrap every GUI action are dimmed, so that the eye finds the ones that differ.
  const [, head, , body, tail] = it.command.match(WRAPPED) ?? [];
  return [
    h(
      "pre.command",
      head ? [h("span.muted", head), body, h("span.muted", tail.trimEnd())] : it.command.trimEnd(),
    ),
    decided,
    it.output.trim() && pre(it.output, "output"),
    it.stderr.trim() && pre(it.stderr, "stderr"),
    it.timed_out && h("p", badge("bad", `stopped after ${format.duration(it.time_limit)}`)),
    Boolean(it.exit_code) && h("p", badge(hasFailed(it) ? "bad" : "", `exit ${it.exit_code}`)),
    it.notice && h("p.muted", it.notice),
    Object.keys(it.tools).length > 0 && h("p.tools", Object.entries(it.tools).map(toolUse)),
    it.images.length > 0 && h("p.attached", it.images.map(image)),
  ];
}
