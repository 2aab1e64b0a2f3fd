// Figures and outcomes in words. What is unknown is a dash, and never a zero.

import { OUTCOME_NAMES } from "./constants.js";
import { badge, h } from "./dom.js";

const known =
  (write) =>
  (value, ...rest) =>
    value === null || value === undefined ? "–" : write(value, ...rest);

export const number = known((value, digits = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: digits, minimumFractionDigits: digits }),
);
export const percent = known((value) => `${number(100 * value, 1)}%`);
export const points = known(
  (value) => `${value < 0 ? "−" : "+"}${number(Math.abs(100 * value), 1)}`,
);

/** A score, which is one number only when every episode has one. */
export const range = known(({ low, high }, write) => {
  if (high - low < 1e-9) return write(high);
  return `${write(low).replace(/%$/, "")}${write === points ? " to " : "–"}${write(high)}`;
});
export const compact = known((value) => value.toLocaleString("en", { notation: "compact" }));
export const significant = known((value) => {
  const size = Math.abs(value);
  const notation = size >= 1e4 ? "compact" : size && size < 1e-3 ? "scientific" : "standard";
  return (value || 0)
    .toLocaleString("en", { maximumSignificantDigits: 4, notation })
    .replace("E", "e");
});
export const dollars = known(
  (value) => `$${number(value, !value || value >= 1 ? 2 : value < 0.01 ? 4 : 3)}`,
);
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const leftOut = (tasks) => `${count(tasks, "broken task")} left out`;
export const words = (name) => name.replaceAll("_", " ");

export const duration = known((seconds) => {
  const whole = Math.round(seconds);
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
});

export function moment(iso, timeStyle = "short") {
  const style = { dateStyle: "medium", timeStyle, hourCycle: "h23" };
  return h("time", { datetime: iso, title: iso }, new Date(iso).toLocaleString(undefined, style));
}

/** A difference in success with its interval, and whether it is real, as `deskfarm compare` says. */
export function margin({ success, success_interval: span, is_real, could_change }) {
  const doubt = could_change ? "which is unproven" : "which could be chance";
  const bounds = span && ` [${points(span.low)}, ${points(span.high)}]`;
  return [
    h("strong", `${points(success)} points`, bounds),
    `, ${is_real ? "more than chance" : doubt}`,
  ];
}

const OUTCOMES = {
  succeeded: ["good"],
  partial: ["part"],
  zero: ["bad"],
  ungraded: ["", "Its task has no grader, so it has no score."],
  failed: ["fault", "A fault of the farm. It has no score, so its run's is a range."],
  cancelled: [""],
  running: ["live"],
  queued: [""],
};

export const outcomeName = (name) =>
  ({ ...OUTCOME_NAMES, running: "Running", queued: "Queued" })[name];
export const outcome = (name) => badge(OUTCOMES[name][0], outcomeName(name), OUTCOMES[name][1]);

export function runState({ finished, paused, stopped, cancelled }) {
  if (!finished) return paused ? badge("part", "Paused", paused) : outcome("running");
  if (stopped) return badge("bad", "Stopped", stopped);
  return cancelled ? outcome("cancelled") : badge("", "Finished");
}

const JOB_STATES = {
  pending: ["part", "Pending"],
  running: ["live", "Running"],
  done: ["good", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["", "Cancelled"],
  interrupted: ["part", "Interrupted", "Running it again resumes it."],
};

export const jobState = (state) => badge(...JOB_STATES[state]);
export const jobTone = (state) => JOB_STATES[state][0];

export function policyName({ policy: { kind, model, weights } }) {
  if (kind === "client") return "a client's own loop";
  return weights ? `${model} with ${weights}` : (model ?? `${kind} (no model)`);
}

export function agentName({ agent: { kind, mode } }) {
  return kind === "deskfarm" ? mode : `${kind} ${mode}`;
}

/** A nested setting as `[["agent.mode", "gui"], ...]`. */
export function settings(spec, prefix = "") {
  return Object.entries(spec).flatMap(([key, value]) =>
    value?.constructor === Object
      ? settings(value, `${prefix}${key}.`)
      : [[prefix + key, typeof value === "string" ? value : JSON.stringify(value)]],
  );
}

export const settingLines = (spec) =>
  settings(spec)
    .map((entry) => entry.join("="))
    .join("\n");

export const chip = (entry) => h("code.chip", { title: entry.join("=") }, entry.join("="));

const INCIDENTAL = ["name", "policy.url", "policy.credential"];

/** For each run, the settings in which the runs are not all alike. */
export function differences(runs) {
  const all = runs.map(({ spec }) => new Map(settings(spec)));
  const differs = ([key, value]) =>
    !INCIDENTAL.includes(key) && all.some((other) => other.get(key) !== value);
  return all.map((own) => [...own].filter(differs).map(chip));
}
