// Every run, newest first, with those of a sweep or a job together.

import { fetchJson, poll } from "./api.js";
import { empty, h, redraw, share, table } from "./dom.js";
import * as format from "./format.js";
import { pageUrl } from "./route.js";
import { listHeading, matches, searchBox } from "./search.js";
import { ROW_KEYS } from "./shortcuts.js";

const HEADINGS = [
  "Run",
  "Settings",
  "State",
  "Episodes",
  ">Success",
  ">Failed",
  ">Cost",
  "Owner",
  "Created",
];

export async function runsPage({ query, signal }) {
  let [runs, jobs] = [[], []];
  const list = h("div");
  const draw = () =>
    redraw(list, [runs, jobs, search.value], () => listing(runs, jobs, search.value));
  const search = searchBox("Search runs", "Name, sweep, owner or model", query.q, draw);
  const load = async () => {
    const found = await Promise.all([fetchJson("runs", { signal }), fetchJson("jobs", { signal })]);
    [runs, jobs] = [found[0].reverse(), found[1].map((job) => job.name)];
    draw();
  };
  await poll(signal, load, () => (runs.some((run) => !run.progress.finished) ? 2 : 5));
  return {
    node: h("div.page", listHeading("Runs", search), list),
    keys: [...ROW_KEYS, [["/"], "Search", () => search.focus()]],
  };
}

function listing(runs, jobs, text) {
  if (!runs.length)
    return empty("There are no runs yet", h("code", "deskfarm run"), " starts one.");
  const fits = ({ name, owner, spec }) =>
    matches([name, owner, spec.sweep, spec.policy.model, spec.policy.weights], text);
  const groups = new Map();
  for (const run of runs.filter(fits)) {
    const key = run.spec.sweep ? `sweep ${run.spec.sweep}` : run.name;
    groups.set(key, [run, ...(groups.get(key) ?? [])]);
  }
  if (!groups.size) return empty("No run matches", "Try fewer letters.");
  const group = (members) => {
    const { sweep } = members[0].spec;
    if (jobs.includes(sweep)) return jobRows(sweep, members, text);
    return sweep && members.length > 1 ? sweepRows(sweep, members) : plain(members);
  };
  return table(HEADINGS, [...groups.values()].map(group));
}

export const runTable = (runs) => table(HEADINGS, plain(runs));

const plain = (runs) =>
  h(
    "tbody",
    runs.map((run) => row(run, [])),
  );

function titled(name, href, note, invitation, rows) {
  const title = h(
    "td",
    { colspan: HEADINGS.length },
    h("a.row", { href, "data-key": href }, name),
    h("span.muted", ` · ${note} · `),
    h("span.link", invitation),
  );
  return h("tbody.sweep", h("tr.title", title), rows);
}

function sweepRows(sweep, runs) {
  const href = pageUrl(["compare", ...runs.map((run) => run.name)]);
  const settings = format.differences(runs);
  const rows = runs.map((run, index) => row(run, settings[index]));
  return titled(sweep, href, `a sweep of ${runs.length} runs`, "compare them", rows);
}

/** A job may have hundreds, so those that have finished show only in a search. */
function jobRows(job, runs, text) {
  const rows = runs.filter((run) => text || !run.progress.finished).map((run) => row(run, []));
  const href = pageUrl(["jobs", job], { tab: "runs" });
  return titled(job, href, `${format.count(runs.length, "run")} of a job`, "see all", rows);
}

function row({ name, owner, created, spec, progress, left_out, has_branches }, settings) {
  const { succeeded, ungraded = 0, failed, total } = progress;
  const scored = progress.scored - ungraded;
  const success =
    ungraded < total ? { low: succeeded / total, high: 1 - (scored - succeeded) / total } : null;
  const who = `${format.agentName(spec)} · ${format.policyName(spec)}`;
  return h(
    "tr",
    h("td", h("a.row", { href: pageUrl(["runs", name]), "data-key": name }, name)),
    h("td.muted", settings.length ? settings : who),
    h("td", format.runState(progress)),
    h(
      "td.tight",
      progressBar(progress),
      h("span.muted", `${format.number(scored)} of ${format.number(total)} scored`),
      left_out && h("span.muted", `, ${format.leftOut(left_out.length)}`),
    ),
    h("td.number", has_branches ? "branches" : format.range(success, format.percent)),
    h(`td.number.${failed ? "fault" : "muted"}`, format.number(failed)),
    h("td.number.muted", progress.cost ? format.dollars(progress.cost) : "–"),
    h("td.muted", owner),
    h("td.muted.tight", format.moment(created)),
  );
}

export function progressBar({ total, scored, succeeded, ungraded = 0, failed, running }) {
  const parts = [
    ["good", succeeded, "succeeded"],
    ["bad", scored - ungraded - succeeded, "scored below 1"],
    ["neutral", ungraded, "with no grader"],
    ["fault", failed, "failed"],
    ["live", running, "running"],
  ].filter(([, amount]) => amount);
  const label = parts.map(([, amount, what]) => `${format.number(amount)} ${what}`).join(", ");
  return h(
    "span.stack",
    { role: "img", title: label, "aria-label": label },
    parts.map(([tone, amount]) => h(`span.${tone}`, { style: { width: share(amount / total) } })),
  );
}
