// Every job, newest first.

import { fetchJson } from "./api.js";
import { empty, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { AT_REST, poll } from "./polling.js";
import { pageUrl } from "./route.js";
import { listHeading, matches, searchBox } from "./search.js";
import { ROW_KEYS, table } from "./table.js";

const HEADINGS = ["Job", "Kind", "Model", "State", "Detail", "Owner", "Created"];

export const isActive = ({ state }) => state === "pending" || state === "running";

export const modelOf = ({ settings }) => settings.policy?.model ?? settings.model;

export async function jobsPage({ query, signal }) {
  let jobs = [];
  const list = h("div");
  const draw = () => redraw(list, [jobs, search.value], () => listing(jobs, search.value));
  const search = searchBox("Search jobs", "Any words, or key=value", query.q, draw);
  const load = async () => {
    // The time to its next heartbeat is never the same twice.
    const found = await fetchJson("jobs", { signal });
    jobs = found.reverse().map((job) => ({ ...job, lapses_in: null }));
    draw();
  };
  await poll(signal, load, () => (jobs.some(isActive) ? 2 : AT_REST));
  return {
    node: h("div.page", listHeading("Jobs", search), list),
    keys: [...ROW_KEYS, [["/"], "Search", () => search.focus()]],
    crumbs: [["Jobs"]],
  };
}

function listing(jobs, text) {
  if (!jobs.length) {
    const commands = [h("code", "deskfarm train"), " and ", h("code", "deskfarm evolve")];
    return empty("There are no jobs yet", "Commands such as ", commands, " start one.");
  }
  const fitting = jobs
    .map(row)
    .filter((it, index) =>
      matches(text, it, [], format.settingLines(jobs[index].settings).split("\n")),
    );
  if (!fitting.length) return empty("No job matches", "Try fewer letters.");
  return table(HEADINGS, h("tbody", fitting));
}

function row(job) {
  const { name, kind, state, detail, owner, created } = job;
  return h(
    "tr",
    h("td.lead", h("a.row", { href: pageUrl(["jobs", name]), "data-key": name }, name)),
    h("td", kind),
    h("td.muted", modelOf(job) ?? "–"),
    h("td.main", format.jobState(state)),
    h("td.ending", { title: detail }, detail),
    h("td.muted", owner),
    h("td.muted.tight", format.moment(created)),
  );
}
