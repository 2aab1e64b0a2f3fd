// One job: its state, its curves, and under them its log, its runs and its settings.

import { fetchJson } from "./api.js";
import { curveCharts } from "./curves.js";
import { facts, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { jobLog } from "./job-log.js";
import { readResult, resultView } from "./job-result.js";
import { isActive, modelOf } from "./jobs.js";
import { lineageGraph, scoreChart, variantTable } from "./lineage.js";
import { AT_REST, poll, sameAsFirst } from "./polling.js";
import { setQuery } from "./route.js";
import { runTable } from "./runs.js";
import { ROW_KEYS } from "./table.js";
import { Tabs } from "./tabs.js";

export async function jobPage({ parts: [name], query, signal }) {
  let job = await fetchJson(`jobs/${name}`, { signal });
  const checkSame = sameAsFirst();
  checkSame(job.created);
  const isEvolution = job.kind === "evolve";
  const titles = { log: "Log", runs: "Runs", settings: "Settings" };
  const tabs = new Tabs(
    isEvolution ? { variants: "Variants", ...titles } : titles,
    query.tab,
    () => {
      setQuery({ tab: tabs.chosen });
      drawTabs();
    },
  );
  const [head, made, graph, scores] = [h("div"), h("div"), lineageGraph(name), h("div")];
  const charts = curveCharts(query, { isSecondary: isEvolution });
  const log = await jobLog(name, signal);
  let [lineage, runs] = [{ variants: [] }, []];

  function drawTabs() {
    const panels = {
      variants: [lineage, () => variantTable(name, lineage)],
      log: [null, () => log.node],
      runs: [runs, () => (runs.length ? runTable(runs) : h("p.muted", "It has started no run."))],
      settings: [job.settings, () => h("pre.listed", format.settingLines(job.settings))],
    };
    if (tabs.draw(panels, { variants: lineage.variants.length, runs: runs.length })) log.reveal();
  }

  const load = async () => {
    // Its state first: if it has ended, what is read after that is the whole of it.
    job = await fetchJson(`jobs/${name}`, { signal });
    checkSame(job.created);
    const [curves, result] = await Promise.all([
      fetchJson(`jobs/${name}/curves`, { signal }),
      readResult(job, signal),
      fetchJson(`jobs/${name}/run-infos`, { signal }).then((found) => (runs = found.reverse())),
      isEvolution &&
        fetchJson(`jobs/${name}/lineage`, { signal }).then((found) => (lineage = found)),
      log.refresh(),
    ]);
    redraw(head, { ...job, lapses_in: null }, () => heading(job));
    redraw(made, result, () => result && resultView(job, result));
    graph.update(lineage);
    redraw(scores, lineage, () => scoreChart(name, lineage));
    charts.update(curves);
    drawTabs();
  };
  await poll(signal, load, () => (isActive(job) ? 2 : AT_REST));

  return {
    node: h("div.page", head, made, graph.node, scores, charts.nodes, tabs.row, tabs.panel),
    keys: [...ROW_KEYS, ...tabs.keys],
    crumbs: [["Jobs", "#/jobs"], [name]],
    shown: () => [graph, log].forEach((part) => part.reveal()),
  };
}

function heading(job) {
  const { name, kind, state, detail, owner, created, changed, starts, holder, launch } = job;
  const place = launch ? "the cluster" : holder?.host;
  return h(
    "div.section",
    h("div.heading", h("h1", name), format.jobState(state)),
    facts([
      ["Kind", kind],
      ["Model", modelOf(job)],
      ["Owner", owner],
      ["Created", format.moment(created)],
      ["Host", isActive(job) && place],
      ["Last changed", !isActive(job) && format.moment(changed)],
      ["Started", starts > 1 && `${starts} times`],
    ]),
    detail && h(`p.notice.prose.${format.jobTone(state)}`, detail),
  );
}
