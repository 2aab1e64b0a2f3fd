// One variant of an `evolve` job: its place in the lineage, its diff, its notebook and its tools.

import { ApiError, fetchJson, fetchText } from "./api.js";
import { changedFiles, fileDiff } from "./diff.js";
import { badge, facts, h, pre, redraw } from "./dom.js";
import { isInProgress, lineageGraph, score, variantState, variantUrl } from "./lineage.js";
import { AT_REST, poll, sameAsFirst } from "./polling.js";
import { openPage, pageUrl, setQuery } from "./route.js";
import { Tabs } from "./tabs.js";

const TABS = { diff: "Diff", notebook: "Notebook", tools: "Tools" };
const NOTEBOOK = "notebook.jsonl";

export async function variantPage({ parts: [job, id], query, signal }) {
  let lineage, variant, files;
  const tabs = new Tabs(TABS, query.tab, () => {
    setQuery({ tab: tabs.chosen });
    draw();
  });
  const [head, graph] = [h("div"), lineageGraph(job, id)];
  const named = (other) => lineage.variants.find((it) => it.id === other);
  const link = (other) => variantUrl(job, other, { tab: tabs.chosen });

  function draw() {
    redraw(head, [variant, lineage.winner, tabs.chosen], () => heading(variant, lineage, link));
    graph.update(lineage, { tab: tabs.chosen });
    const unbuilt = () =>
      h("p.muted", `It has no repository${isInProgress(variant) ? " yet" : ""}.`);
    const panel = (draw) => [
      [variant.commit ?? variant.status, variant.tools],
      files ? draw : unbuilt,
    ];
    const parent = named(variant.parents[0]);
    const panels = {
      diff: panel(() => diff(files.changed, parent)),
      notebook: panel(() => notebook(files.notes, id, link)),
      tools: panel(() => tools(variant, parent)),
    };
    const counts = files && { diff: files.changed.length, notebook: files.notes.length };
    tabs.draw(panels, { ...counts, tools: variant.tools.length });
  }

  const checkSame = sameAsFirst();
  const load = async () => {
    lineage = await fetchJson(`jobs/${job}/lineage`, { signal });
    checkSame(lineage.created);
    const found = named(id);
    if (!found) throw new ApiError(404, `the job ${job} has no variant ${id}`);
    if (found.commit !== variant?.commit) files = found.commit && (await read(job, id, signal));
    variant = found;
    draw();
  };
  await poll(signal, load, () => (lineage.variants.some(isInProgress) ? 2 : AT_REST));

  const visit = (other) => other && openPage(link(other));
  const beside = (by) => () => visit(lineage.variants[lineage.variants.indexOf(variant) + by]?.id);
  return {
    node: h("div.page", head, graph.node, tabs.row, tabs.panel),
    keys: [
      [["]"], "Next variant", beside(1)],
      [["["], "Previous variant", beside(-1)],
      [["p"], "Its first parent", () => visit(variant.parents[0])],
      ...tabs.keys,
    ],
    crumbs: [["Jobs", "#/jobs"], [job, pageUrl(["jobs", job])], [id]],
    shown: graph.reveal,
  };
}

async function read(job, id, signal) {
  const file = (name) =>
    fetchText(`jobs/${job}/file`, { query: { path: `variants/${id}/${name}` }, signal });
  const [patch, notes] = await Promise.all(["diff.patch", NOTEBOOK].map(file));
  return {
    changed: changedFiles(patch).filter(({ path }) => path !== NOTEBOOK),
    notes: notes
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  };
}

const joined = (nodes, between) => nodes.map((node, index) => [index > 0 && between, node]);

function heading(variant, { winner }, link) {
  const { id, operator, parents, scores, commit, runs, summary, error } = variant;
  const to = (href, words) => h("a", { href, "data-key": href }, words);
  const from = joined(
    parents.map((parent) => to(link(parent), parent)),
    " and ",
  );
  const each = Object.values(scores).map(score);
  const played = Object.entries(runs).map(([purpose, run]) => to(pageUrl(["runs", run]), purpose));
  return h(
    "div.section",
    h("div.heading", h("h1", id), variantState(variant, winner)),
    facts([
      ["Origin", [operator, parents.length > 0 && " of ", from]],
      ["Score", each.length > 0 && score(variant.score)],
      ["The mean of", each.length > 1 && each.join(", ")],
      ["Commit", commit && h("code", { title: commit }, commit.slice(0, 10))],
      ["Runs", played.length > 0 && joined(played, ", ")],
    ]),
    summary && h("p.prose", summary),
    error && pre(error, "stderr"),
  );
}

function diff(changed, parent) {
  if (!changed.length) return h("p.muted", "Its code is that of its first parent.");
  return [parent && h("p.muted", `From ${parent.id}.`), changed.map(fileDiff)];
}

function notebook(notes, id, link) {
  const item = ({ variant, note }) =>
    h(
      variant === id ? "li.own" : "li",
      variant === id ? h("strong", variant) : h("a", { href: link(variant) }, variant),
      h("span.prose", note),
    );
  return notes.length ? h("ol.notes", notes.map(item)) : h("p.muted", "Its notebook is empty.");
}

function tools({ tools: own }, parent) {
  if (!own.length) return h("p.muted", "No check has listed its tools.");
  const before = parent?.tools ?? own;
  const item = (name) =>
    h(
      "li",
      h("code", name),
      !before.includes(name) && badge("good", "new"),
      !own.includes(name) && badge("bad", "removed"),
    );
  return h("ul.tools", [...new Set([...own, ...before])].sort().map(item));
}
