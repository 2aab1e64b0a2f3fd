// A run's report as tiles and charts. Every figure comes from the scheduler.

import { h, share, tile } from "./dom.js";
import * as format from "./format.js";
import { pageUrl } from "./route.js";
import { causesCard, sentencesCard } from "./triage.js";

const BARS_SHOWN = 8;

/** `show` lists the episodes that fit a filter. */
export function reportView(report, { run, sentences, show }) {
  const { branches } = report;
  const hasWhole = report.episodes > 0 || !branches;
  const judged = sentencesCard(sentences, run.name, show);
  return [
    hasWhole && figures(report, run, show, judged),
    branches && [
      branchesNotice(branches.points),
      figures(branches, run, show, !hasWhole && judged),
    ],
  ];
}

function branchesNotice([first, ...others]) {
  return h(
    "p.notice.part",
    "Branches from ",
    branchLink(first),
    others.length > 0 && " and elsewhere",
    ". Their scores, below, are not those of whole episodes.",
  );
}

/** The screen after a step is the one on which the player draws the next. */
export const branchLink = ({ run, episode, attempt, step }) =>
  h(
    "a",
    { href: pageUrl(["runs", run, episode], { attempt, step: step + 1 }) },
    `${episode} of ${run} after step ${step}`,
  );

function figures(report, run, show, judged) {
  const charts = [domains, stops, checkpoints, purposes, tools, passAt, failures];
  return [
    notice(report, show),
    report.scored > 0 && tiles(report, run),
    causesCard(report, run, show),
    judged,
    h(
      "div.charts",
      charts.map((chart) => chart(report, show)),
    ),
  ];
}

export function interval(range, write) {
  return range ? `${write(range.low)} to ${write(range.high)}` : "";
}

/** A dot, or a bar for a range, on its interval. `place` maps a value to a share of the width. */
export function estimate(score, range, place = (it) => it) {
  const style = ({ low, high }) => ({
    left: share(place(low)),
    width: share(place(high) - place(low)),
  });
  return h(
    "span.range",
    range && h("span.band", { style: style(range) }),
    score && h("span.dot", { style: style(score) }),
  );
}

function notice(report, show) {
  const { failed, cancelled, unfinished, ungraded, flagged } = report;
  const link = (amount, outcome) =>
    amount > 0 &&
    h("button.link", { onclick: () => show({ outcome }) }, `${format.number(amount)} ${outcome}`);
  const missing = [
    link(ungraded, "ungraded"),
    link(failed, "failed"),
    link(cancelled, "cancelled"),
    unfinished > 0 && `${format.number(unfinished)} not ended`,
  ].filter(Boolean);
  if (!missing.length && !flagged) return null;
  return h(
    failed ? "p.notice.fault" : "p.notice",
    missing.length > 0 && [
      "No score: ",
      missing.map((it, index) => [index > 0 && ", ", it]),
      ". A range counts each such episode as 0, and as 1. ",
    ],
    flagged > 0 &&
      `${format.count(flagged, "episode")} scored 0 for leaving nothing that could be graded.`,
  );
}

function tiles(report, { spec }) {
  const score = (value) => format.number(value, 3);
  const ranged = (range, write) => range && `95%: ${interval(range, write)}`;
  return h(
    "div.card.tiles",
    tile(
      "Success",
      format.range(report.success_range, format.percent),
      ranged(report.success_interval, format.percent),
    ),
    tile(
      "Partial score",
      format.range(report.partial_range, score),
      ranged(report.partial_interval, score),
    ),
    tile(
      "Scored",
      format.number(report.scored),
      `of ${format.number(report.episodes)}, on ${format.count(report.tasks, "task")}`,
    ),
    tile(
      "Steps",
      format.number(report.mean_steps, 1),
      `${format.number(report.mean_switches, 1)} GUI/CLI switches`,
    ),
    tile("Slips", format.percent(report.slip_rate), `${format.count(report.slips, "step")} lost`),
    tile(
      "CLI share",
      format.percent(report.cli_share),
      report.cli_error_rate !== null && `${format.percent(report.cli_error_rate)} of those erred`,
    ),
    spec.policy.model
      ? [
          tile(
            "Tokens",
            format.compact(report.input_tokens + report.output_tokens),
            `${format.compact(report.output_tokens)} of them out`,
          ),
          report.cost > 0 &&
            tile(
              "Cost",
              format.dollars(report.cost),
              `${format.dollars(report.cost_per_task)} a task`,
            ),
        ]
      : spec.policy.kind !== "client" &&
          h(
            "p.muted.small",
            `policy=${spec.policy.kind} checks the tasks and the farm. This is no model's score.`,
          ),
  );
}

function chart(title, note, bars, most = BARS_SHOWN) {
  const more = bars.length - most;
  return (
    bars.length > 0 &&
    h(
      "section.card",
      h("h3", title, h("span", " · ", note)),
      h("div.bars", bars.slice(0, most)),
      more > 0 && h("details", h("summary.muted.small", "More"), h("div.bars", bars.slice(most))),
    )
  );
}

function bar(label, shape, value, onclick) {
  const cells = [h("span", { title: label }, label), shape, h("span.number", value)];
  return onclick ? h("button", { onclick, "data-key": label }, cells) : h("div", cells);
}

const track = (...parts) =>
  h(
    "span.track",
    parts.map(([tone, part]) => h(`span.fill.${tone}`, { style: { width: share(part) } })),
  );

const aside = (text) => h("span.muted", ` ${text}`);

function domains(report, show) {
  const bars = Object.entries(report.domains).map(([domain, it]) =>
    bar(
      domain || "(none)",
      estimate(it.success_range, it.success_interval),
      [format.range(it.success_range, format.percent), aside(`of ${format.number(it.episodes)}`)],
      domain && (() => show({ domain })),
    ),
  );
  return report.scored > 0 && chart("Success by domain", "with 95% intervals", bars, 12);
}

function stops({ stop_reasons, scored }, show) {
  const entries = Object.entries(stop_reasons).sort(([, a], [, b]) => b.scored - a.scored);
  const bars = entries.map(([stop, it]) =>
    bar(
      format.words(stop),
      track(["good", it.succeeded / scored], ["bad", (it.scored - it.succeeded) / scored]),
      format.number(it.scored),
      () => show({ stop }),
    ),
  );
  return chart(
    "Why episodes stopped",
    [h("span.legend.good", "succeeded"), h("span.legend.bad", "did not")],
    bars,
  );
}

function checkpoints({ first_failed }, show) {
  const bars = first_failed.map(({ task_id, checkpoint, episodes }) =>
    bar(
      `${checkpoint} · ${task_id}`,
      track(["bad", episodes / first_failed[0].episodes]),
      format.number(episodes),
      () => show({ task: task_id, checkpoint }),
    ),
  );
  return chart("First failed checkpoint", "episodes", bars, 5);
}

function purposes(report) {
  const used = Object.entries(report.purposes).filter(([, { gui, cli }]) => gui + cli);
  const bars = used.map(([purpose, { gui, cli }]) =>
    bar(
      purpose,
      track(["gui", gui / (gui + cli)], ["cli", cli / (gui + cli)]),
      format.count(gui + cli, "step"),
    ),
  );
  return chart(
    "Interface by inferred purpose",
    [h("span.legend.gui", "GUI"), h("span.legend.cli", "CLI")],
    bars,
  );
}

function tools(report) {
  const used = Object.entries(report.tools);
  const most = used[0]?.[1].calls;
  const bars = used.map(([tool, { calls, errors }]) =>
    bar(
      tool,
      track(["good", (calls - errors) / most], ["bad", errors / most]),
      format.number(calls),
    ),
  );
  return chart(
    "Calls by tool",
    [h("span.legend.good", "worked"), h("span.legend.bad", "errors")],
    bars,
  );
}

function passAt({ pass_at_range }) {
  const bars = Object.entries(pass_at_range).map(([k, rate]) =>
    bar(
      `pass@${k}`,
      track(["", rate.low], ["open", rate.high - rate.low]),
      format.range(rate, format.percent),
    ),
  );
  return bars.length > 1 && chart("Tasks solved", "in one of k tries", bars);
}

function failures(report, show) {
  const bars = report.failures.map(({ error, episodes }) =>
    bar(error, track(["fault", episodes / report.failed]), format.number(episodes), () =>
      show({ outcome: "failed", q: error.replace(/\s+/g, " ").slice(0, 100) }),
    ),
  );
  return chart("Faults of the farm", "episodes", bars, 5);
}
