// Every run, newest first, with those of a sweep or a job together.

import { fetchJson } from "./api.js";
import { empty, h, redraw, share } from "./dom.js";
import * as format from "./format.js";
import { AT_REST, poll } from "./polling.js";
import { pageUrl } from "./route.js";
import { listHeading, matches, searchBox } from "./search.js";
import { ROW_KEYS, table } from "./table.js";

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
    redraw(list, [runs, jobs, search.value], () => listing(runs, jobs, search.value.trim()));
  const search = searchBox("Search runs", "Any words, or key=value", query.q, draw);
  const load = async () => {
    const found = await Promise.all([fetchJson("runs", { signal }), fetchJson("jobs", { signal })]);
    [runs, jobs] = [found[0].reverse(), found[1].map((job) => job.name)];
    draw();
  };
  await poll(signal, load, () => (runs.some((run) => !run.progress.finished) ? 2 : AT_REST));
  return {
    node: h("div.page", listHeading("Runs", search), list),
    keys: [...ROW_KEYS, [["/"], "Search", () => search.focus()]],
  };
}

function listing(runs, jobs, text) {
  if (!runs.length)
    return empty("There are no runs yet", h("code", "deskfarm run"), " starts one.");
  const groups = Map.groupBy(runs, ({ name, spec }) => (spec.sweep ? `sweep ${spec.sweep}` : name));
  const group = (newestFirst) => {
    const members = newestFirst.toReversed();
    const { sweep } = members[0].spec;
    if (jobs.includes(sweep)) return jobRows(sweep, members, text);
    if (sweep && members.length > 1) return sweepRows(sweep, members, text);
    const only = row(members[0], []);
    return fits(text, only, members[0]) && h("tbody", only);
  };
  const bodies = [...groups.values()].map(group).filter(Boolean);
  return bodies.length ? table(HEADINGS, bodies) : empty("No run matches", "Try fewer words.");
}

function fits(text, shown, { spec }) {
  if (!text) return true;
  const { sweep, agent, policy, desktop } = spec;
  // As they are typed after `deskfarm run`.
  const choices = {
    agent: [agent.mode, agent.kind],
    policy: [policy.kind],
    desktop: [desktop.backend],
  };
  const typed = Object.entries(choices).flatMap(([key, all]) => all.map((it) => `${key}=${it}`));
  const settings = [...format.settingLines(spec).split("\n"), ...typed];
  return matches(text, shown, [sweep, policy.model, policy.weights], settings);
}

export const runTable = (runs) =>
  table(
    HEADINGS,
    h(
      "tbody",
      runs.map((run) => row(run, [])),
    ),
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

/** A search keeps a sweep whole, and marks the runs that it found. */
function sweepRows(sweep, runs, text) {
  const href = pageUrl(["compare", ...runs.map((run) => run.name)]);
  const settings = format.differences(runs);
  const rows = runs.map((run, index) => row(run, settings[index]));
  const found = rows.filter((it, index) => fits(text, it, runs[index]));
  const isSome = found.length < rows.length;
  for (const it of isSome ? found : []) it.classList.add("found");
  const note = `a sweep of ${runs.length} runs${isSome ? `, ${found.length} found` : ""}`;
  return found.length > 0 && titled(sweep, href, note, "compare them", rows);
}

/** A job may have hundreds, so those that have finished show only in a search. */
function jobRows(job, runs, text) {
  const listed = runs.filter((run) => text || !run.progress.finished);
  const rows = listed.map((run) => row(run, [])).filter((it, at) => fits(text, it, listed[at]));
  const href = pageUrl(["jobs", job], { tab: "runs" });
  const note = `${format.count(runs.length, "run")} of a job`;
  return (!text || rows.length > 0) && titled(job, href, note, "see all", rows);
}

function row({ name, owner, created, spec, progress, left_out, has_branches }, settings) {
  const { succeeded, ungraded = 0, failed, total } = progress;
  const scored = progress.scored - ungraded;
  const success =
    ungraded < total ? { low: succeeded / total, high: 1 - (scored - succeeded) / total } : null;
  const who = `${format.agentName(spec)} · ${format.policyName(spec)}`;
  return h(
    "tr",
    h("td.lead", h("a.row", { href: pageUrl(["runs", name]), "data-key": name }, name)),
    h("td.muted.bare", settings.length ? settings : who),
    h("td.bare", format.runState(progress)),
    h(
      "td.tight.bare",
      progressBar(progress),
      h("span.muted", `${format.number(scored)} of ${format.number(total)} scored`),
      left_out && h("span.muted", `, ${format.leftOut(left_out.length)}`),
    ),
    h("td.number.main", has_branches ? "branches" : format.range(success, format.percent)),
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
    { role: "img", title: label, "aria-label": label || "None has ended" },
    parts.map(([tone, amount]) => h(`span.${tone}`, { style: { width: share(amount / total) } })),
  );
}
