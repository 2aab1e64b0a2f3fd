// Runs compared task by task with the first of them.

import { fetchJson } from "./api.js";
import { badge, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { AT_REST, poll } from "./polling.js";
import { estimate, interval } from "./report.js";
import { openPage, pageUrl } from "./route.js";
import { ROW_KEYS, table } from "./table.js";
import { causeChanges } from "./triage.js";

const CHANGES_SHOWN = 100;
const RANGES = "A range counts each such episode as 0, and as 1.";

export async function comparePage({ parts: [baseline, ...other], signal }) {
  const node = h("div.page");
  const load = async () => {
    const path = `browse/${baseline}/comparison`;
    const { value } = await fetchJson(path, { query: { other }, signal });
    redraw(node, value, () => comparison(value));
  };
  await poll(signal, load, () => AT_REST);
  return { node, keys: ROW_KEYS, crumbs: [["Comparison"]] };
}

function comparison(compared) {
  const { tasks, runs, could_change } = compared;
  const hasGaps = runs.some(({ summary }) => summary.scored < summary.episodes);
  const names = runs.map(({ name }) => name);
  const reach = Math.max(
    0.05,
    ...runs.flatMap(({ difference: it }) =>
      [it?.success, ...Object.values(it?.success_interval ?? {})].map((value) =>
        Math.abs(value ?? 0),
      ),
    ),
  );
  const headings = [
    "Run",
    "Settings",
    ">Success",
    "",
    ">Minus the baseline",
    "95% interval",
    "",
    ">Partial",
    ">Steps",
    ">Slips",
    ">CLI share",
  ];
  return [
    h(
      "div.section",
      h("div.heading", h("h1", verdict(compared)), h("div.end", baselines(names))),
      compared.lead && h("p.lead-line", lead(compared)),
      could_change &&
        h("p.notice.fault", "The episodes with no score could change this verdict. ", RANGES),
    ),
    table(
      headings,
      h(
        "tbody",
        runs.map((run) => runRow(run, reach, standing(run, compared))),
      ),
    ),
    h(
      "p.muted.small",
      `On the ${format.count(tasks, "task")} that all ${runs.length} runs have. `,
      `The baseline is ${names[0]}, and a difference is in points of success, `,
      "over the tasks that both scored.",
    ),
    runs.map(
      ({ name, left_out }) =>
        left_out > 0 &&
        h(
          "p.notice.part",
          `${name} has ${format.count(left_out, "task")} that another run lacks, left out here.`,
        ),
    ),
    runs.map(({ name, branches }) => branches && h("p.notice.part", `In ${name}: ${branches}`)),
    hasGaps &&
      !could_change &&
      h("p.notice", "The episodes with no score could not change this verdict. ", RANGES),
    runs.some(({ summary }) => summary.unfinished) &&
      h("p.notice", "Some episodes have not ended, so these figures will change."),
    runs.map(
      ({ name, stopped }) => stopped && h("p.notice.bad", `${name} was stopped: ${stopped}.`),
    ),
    runs.map(
      ({ name, tasks_left_out }) =>
        tasks_left_out > 0 && h("p.notice.part", `In ${name}: ${format.leftOut(tasks_left_out)}.`),
    ),
    deviations(runs),
    runs.some(({ is_model }) => !is_model) &&
      h("p.notice", "A run with no model checks the tasks and the farm. It is no model's score."),
    causeChanges(runs),
    runs.slice(1).map((run) => changes(run, names)),
  ];
}

function deviations(runs) {
  const having = (deviation) => runs.filter((run) => run.deviations.includes(deviation));
  return [...new Set(runs.flatMap((run) => run.deviations))].map((deviation) => {
    const names = having(deviation).map(({ name }) => name);
    const where = names.length === runs.length ? "each run" : names.join(", ");
    return h("p.notice.part", `In ${where}: ${deviation}`);
  });
}

function baselines(names) {
  const onchange = ({ target: { value } }) =>
    openPage(pageUrl(["compare", value, ...names.filter((name) => name !== value)]));
  return h(
    "label.muted",
    "Baseline ",
    h(
      "select",
      { onchange, "data-key": "baseline" },
      names.map((name) => h("option", name)),
    ),
  );
}

function verdict({ runs, unbeaten, best, lead, could_change }) {
  if (unbeaten.length > 1) return `Nothing separates ${unbeaten.join(" and ")}`;
  if (!unbeaten.length && runs.some(({ summary }) => summary.scored))
    return "No winner: each run trails another";
  if (!best) return "Too little has been scored to compare";
  return `${could_change ? "Ahead so far" : "Best"}: ${best}`;
}

/** The best run minus the next, which need not be the baseline. */
function lead({ lead: it }) {
  const tasks = `On the ${format.count(it.tasks, "task")} that both scored, it `;
  if (it.success) return [tasks, `leads the next (${it.against}) by `, format.margin(it), "."];
  const signed = (value) => `${value < 0 ? "−" : "+"}${format.number(Math.abs(value), 3)}`;
  const span = it.partial_interval;
  const bounds = span && ` [${signed(span.low)}, ${signed(span.high)}]`;
  const level = `succeeds as often as ${it.against}, and leads in partial score by `;
  return [tasks, level, h("strong", signed(it.partial), bounds), "."];
}

function standing({ name }, { best, unbeaten, could_change }) {
  if (name === best) return could_change ? badge("part", "Ahead so far") : badge("good", "Best");
  return unbeaten.length > 1 && unbeaten.includes(name) && badge("", "Level at the top");
}

function runRow({ name, settings, summary, difference }, reach, mark) {
  const number = (text) => h("td.number", text);
  const unscored = ["failed", "cancelled", "unfinished"].filter((state) => summary[state]);
  const tone = difference?.is_real ? (difference.success > 0 ? "good" : "bad") : "";
  const paired = difference?.tasks > 0 && { low: difference.success, high: difference.success };
  const plot =
    difference && estimate(paired, difference.success_interval, (it) => 0.5 + it / reach / 2);
  const { low, high } = difference?.success_range ?? {};
  plot?.prepend(h("span.zero"));
  return h(
    "tr",
    h("td.lead", h("a.row", { href: pageUrl(["runs", name]), "data-key": name }, name), " ", mark),
    h("td.bare", format.settings(settings).map(format.chip)),
    h("td.number.main", [
      format.range(summary.success_range, format.percent),
      unscored.map((state) => h("p.muted.small", `${format.number(summary[state])} ${state}`)),
    ]),
    h("td.plot.drawing", estimate(summary.success_range, summary.success_interval)),
    h(difference ? "td.number" : "td.number.bare", [
      difference ? format.points(difference.success) : h("span.muted", "the baseline"),
      low < high && h("p.muted.small", `all tasks: ${format.range({ low, high }, format.points)}`),
    ]),
    h(
      `td.plot.tight.${tone}`,
      plot,
      difference && h("p.muted.small", interval(difference.success_interval, format.points)),
    ),
    h(
      "td",
      difference &&
        badge(
          tone,
          { good: "better", bad: "worse" }[tone] ??
            (difference.could_change ? "could change" : "unclear"),
          `p = ${format.number(difference.p_value, 3)}`,
        ),
    ),
    number(format.range(summary.partial_range, (it) => format.number(it, 3))),
    number(format.number(summary.mean_steps, 1)),
    number(format.percent(summary.slip_rate)),
    number(format.percent(summary.cli_share)),
  );
}

const inHundredths = (score) => format.number(score, 2);

function changes({ name, difference }, names) {
  const list = (change, title) => {
    const all = difference[change];
    const row = ({ task_id: task, before_range: before, after_range: after }) => {
      const href = pageUrl(["task", difference.against, name], {
        task,
        change,
        from: names.join(),
      });
      return h(
        "tr",
        h("td.name.lead", h("a.row", { href, "data-key": href }, task)),
        [before, after].map((score) => h("td.number", format.range(score, inHundredths))),
      );
    };
    const more = all.length > CHANGES_SHOWN ? `, the ${CHANGES_SHOWN} that changed most` : "";
    return (
      all.length > 0 &&
      h(
        "div.changes",
        table(
          [`${title}: ${format.number(all.length)}${more}`, `>${difference.against}`, `>${name}`],
          h("tbody", all.slice(0, CHANGES_SHOWN).map(row)),
        ),
      )
    );
  };
  const lists = [list("regressed", "Regressed"), list("improved", "Improved")].filter(Boolean);
  const note = lists.length ? "Open one to see it side by side." : "None changed its score.";
  return h(
    "section.section",
    h(
      "div.heading",
      h("h2", `${name} against ${difference.against}`),
      h("span.muted", `${format.count(difference.tasks, "task")} paired. ${note}`),
    ),
    lists.length > 0 && h("div.charts", lists),
  );
}
