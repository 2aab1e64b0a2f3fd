// What a finished job made: its summary, and the command that fetches its output.

import { fetchJson } from "./api.js";
import { commandLine, h, tile } from "./dom.js";
import * as format from "./format.js";
import { interval } from "./report.js";
import { pageUrl } from "./route.js";
import { table } from "./table.js";

/** Null unless it is done. A job of a user's own may have no summary, and no output. */
export async function readResult({ name, state }, signal) {
  if (state !== "done") return null;
  const files = await fetchJson(`jobs/${name}/files`, { signal });
  const query = { path: "summary.json" };
  const has = (file) => files.includes(file);
  const summary = has(query.path) ? await fetchJson(`jobs/${name}/file`, { query, signal }) : null;
  return { summary, hasOutput: has("output") };
}

export function resultView({ name, kind }, { summary, hasOutput }) {
  return h(
    "section.section",
    { "aria-label": "Result" },
    h("h2", "Result"),
    summary && described(kind, summary),
    summary?.tasks_left_out > 0 && h("p.notice.part", `${format.leftOut(summary.tasks_left_out)}.`),
    hasOutput && commandLine(`deskfarm download ${name}`, "To download its output"),
    !summary && !hasOutput && h("p.muted", "It left no summary and no output."),
  );
}

/** A program of a user's own may give its job one of these kinds, and any summary. */
function described(kind, summary) {
  const [key, describe] = Object.hasOwn(KINDS, kind) ? KINDS[kind] : [];
  return key && Object.hasOwn(summary, key)
    ? describe(summary)
    : h("pre.card", JSON.stringify(summary, null, 2));
}

const tiles = (...each) => h("div.card.tiles", each);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const runLink = (run, text) => h("a.row", { href: pageUrl(["runs", run]), "data-key": run }, text);

/** Each row is its name, and then its figures. */
function figures(headings, rows) {
  const cell = (it) => h("td.number", typeof it === "number" ? format.number(it) : it);
  const row = ([name, ...cells]) =>
    h("tr", h(typeof name === "string" ? "td.lead.labelled" : "td.lead", name), cells.map(cell));
  const [first, ...rest] = headings;
  return (
    rows.length > 0 && table([first, ...rest.map((it) => `>${it}`)], h("tbody", rows.map(row)))
  );
}

function label({ cli, gui, unsolved, incomplete, kept, winners }) {
  const rules = ["success_rate", "steps", "simplicity"];
  return [
    tiles(
      tile("CLI preferred", format.number(cli), "tasks"),
      tile("GUI preferred", format.number(gui), "tasks"),
      tile("Unsolved", format.number(unsolved), "no mode succeeded, so no label"),
      incomplete > 0 && tile("Incomplete", format.number(incomplete), "run the job again to retry"),
      kept > 0 && tile("Kept", format.number(kept), "already had a label"),
    ),
    figures(
      ["Winner", ...rules.map((rule) => `By ${format.words(rule)}`)],
      Object.entries(winners).map(([mode, wins]) => [
        mode,
        ...rules.map((rule) => wins[rule] ?? 0),
      ]),
    ),
  ];
}

function dataset({ kinds, left_out }) {
  const total = (key) => format.number(sum(Object.values(kinds).map((it) => it[key])));
  return [
    tiles(
      tile("Rows", total("rows"), `${total("cli_rows")} use the CLI`),
      tile("Trajectories", total("trajectories"), `of ${total("available")} successes`),
      tile("Left out", format.number(sum(Object.values(left_out))), "trajectories"),
    ),
    figures(
      ["Kind", "Successes", "In the mix", "Rows", "Rows that use the CLI"],
      Object.entries(kinds).map(([kind, it]) => [
        kind,
        it.available,
        it.trajectories,
        it.rows,
        it.cli_rows,
      ]),
    ),
    figures(["Left out because", "Trajectories"], Object.entries(left_out)),
  ];
}

function synthesize({ wanted, accepted, rejections }) {
  const byReason = Object.entries(Object.groupBy(rejections, ({ reason }) => reason));
  return [
    tiles(
      tile(
        "Accepted",
        format.number(sum(Object.values(accepted))),
        `of ${format.number(wanted)} wanted`,
      ),
      tile("Rejected", format.number(rejections.length), "rejections.jsonl lists each"),
    ),
    figures(["Application", "Accepted"], Object.entries(accepted)),
    figures(
      ["Rejected for", "Tasks"],
      byReason.map(([reason, all]) => [reason, all.length]),
    ),
  ];
}

function sft({ examples, steps, first_loss, last_loss, validation, best_step }) {
  const loss = (value) => format.number(value, 4);
  return tiles(
    tile("Loss", loss(last_loss), `from ${loss(first_loss)}`),
    best_step !== null &&
      tile("Best validation loss", loss(validation[best_step]), `at step ${best_step}`),
    tile("Steps", format.number(steps), `on ${format.count(examples, "example")}`),
  );
}

const SCORES = ["Success", "95% interval", "Partial", "Scored"];

const scores = (it) => [
  format.range(it.success_range, format.percent),
  interval(it.success_interval, format.percent),
  format.range(it.partial_range, (value) => format.number(value, 3)),
  `${format.number(it.scored)} of ${format.number(it.episodes)}`,
];

function train({ steps, model, weights, evaluations, best_step }) {
  const title = (step) => `Step ${step}${step === best_step ? " (best)" : ""}`;
  const row = ({ step, run, summary }) => [runLink(run, title(step)), ...scores(summary)];
  const quoted = /^[\w@%+=:,./-]+$/.test(model) ? model : `'${model.replaceAll("'", "'\\''")}'`;
  return [
    figures(["Evaluation", ...SCORES], evaluations.filter((it) => it.summary).map(row)),
    commandLine(
      `deskfarm run policy=vllm policy.model=${quoted} policy.weights=${weights}`,
      `To run the weights after step ${steps}`,
    ),
  ];
}

function evolve({ name, winner, table: tested }) {
  if (!tested) return h("p.muted", "That was a dry run.");
  const row = ({ label: title, run, summary }) => [runLink(run, title), ...scores(summary)];
  return [
    figures(["On the test tasks", ...SCORES], tested.rungs.map(row)),
    h(
      "p",
      tested.gain
        ? ["Winner minus seed: ", format.margin(tested.gain), "."]
        : "No child beat the seed on validation.",
    ),
    commandLine(`agent.interface=job:${name}@${winner}`, "To use the winner"),
  ];
}

/** For each kind, a key that its summary has, and what draws that. */
const KINDS = {
  label: ["winners", label],
  dataset: ["kinds", dataset],
  synthesize: ["rejections", synthesize],
  sft: ["last_loss", sft],
  train: ["evaluations", train],
  evolve: ["table", evolve],
};
