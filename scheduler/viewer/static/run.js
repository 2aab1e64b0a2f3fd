// One run: its state, its figures, what is running now, and its episodes.

import { ask, watch } from "./api.js";
import { askList } from "./asks.js";
import { facts, h, redraw } from "./dom.js";
import { episodeTable } from "./episodes.js";
import { figures } from "./figures.js";
import * as format from "./format.js";
import { address } from "./route.js";
import { progressBar } from "./runs.js";

const RUNNING_SHOWN = 12;

export async function runPage({ parts: [name], query, signal }) {
  const [head, charts, running, settings] = [
    h("div"),
    h("div.figures"),
    h("div.section"),
    h("div"),
  ];
  const held = askList({ linked: true });
  const episodes = await episodeTable(name, query, signal);
  let run;
  let job;
  let listed;

  const look = async () => {
    run = await ask(`runs/${name}`, { signal });
    const { progress, spec } = run;
    // A job's runs have its name for their sweep.
    job ??= Boolean(spec.sweep) && (await ask(`jobs/${spec.sweep}`, { signal }).catch(() => false));
    redraw(head, [run.events, { ...progress, episodes: null }], () => heading(run, job));
    redraw(
      running,
      [progress.running, inOrder(progress)],
      () => progress.running > 0 && underWay(run),
    );
    redraw(settings, [run.spec, run.provenance], () => details(run));
    held.update(progress.finished ? [] : await ask("asks", { query: { run: name }, signal }));
    const counts = [progress.scored, progress.failed, progress.cancelled, progress.finished].join();
    if (counts !== listed) await episodes.refresh();
    listed = counts;
  };
  let charted;
  const chart = async () => {
    const wanted = listed;
    if (wanted === charted) return;
    const { value, fresh } = await ask(`browse/${name}/figures`, { signal });
    redraw(charts, value, () => figures(value, run, episodes.show));
    if (fresh) charted = wanted;
  };
  await watch(signal, look, () => (run.progress.finished ? 10 : 1.5));
  await watch(signal, chart, () => 2);

  const node = h("div.page", head, held.node, charts, running, episodes.node, settings);
  const crumbs = job
    ? [[job.name, address(["jobs", job.name], { tab: "runs" })], [name]]
    : [[name]];
  return { node, keys: episodes.keys, crumbs, shown: episodes.shown };
}

function heading({ name, owner, created, spec, progress, events, provenance }, job) {
  const { total, scored, failed, cancelled, paused, stopped, finished, slots } = progress;
  const href = job ? address(["jobs", job.name]) : address([], { q: spec.sweep });
  const ended = `${format.number(scored + failed + cancelled)} of ${format.count(total, "episode")} ended`;
  return h(
    "div.section",
    h(
      "div.heading",
      h("h1", name),
      format.runState(progress),
      !finished && [progressBar(progress), h("span.muted", ended)],
    ),
    facts([
      ["Policy", format.policyName(spec)],
      ["Agent", format.agentName(spec)],
      ["Interface", spec.agent.interface ?? spec.agent.interface_digest?.slice(0, 12)],
      [job ? "Job" : "Sweep", spec.sweep && h("a", { href }, spec.sweep)],
      ["Owner", owner],
      ["Created", format.moment(created)],
      ...events
        .slice(-1)
        .map(({ what, by, at }) => [`Last ${what}`, [format.moment(at), ` by ${by}`]]),
    ]),
    paused && h("p.notice.part", `Paused: ${paused}`),
    stopped && h("p.notice.bad", `Stopped: ${stopped}. The same command resumes it.`),
    provenance.deviations.filter(isAboutIsolation).map((it) => h("p.notice.part", it)),
    !finished && !slots && h("p.notice.part", "No worker is up, so nothing can start."),
  );
}

const isAboutIsolation = (deviation) => deviation.includes("without network isolation");

const inOrder = ({ episodes }) =>
  episodes.toSorted((a, b) => a.id.localeCompare(b.id)).slice(0, RUNNING_SHOWN);

function underWay({ name, progress }) {
  const tile = ({ id, step, waiting }) =>
    h(
      "a.card",
      { href: address(["runs", name, id]), "data-key": id, title: waiting },
      h("strong", id),
      h("span.muted", waiting ?? (step ? `step ${step}` : "setting up")),
    );
  const more = progress.running - RUNNING_SHOWN;
  return [
    h(
      "div.heading",
      h("h2", "Running"),
      more > 0 && h("span.muted", `and ${format.number(more)} more`),
    ),
    h("div.running", inOrder(progress).map(tile)),
  ];
}

function details({ spec, versions, provenance }) {
  return h(
    "details.settings",
    h("summary", "Settings, versions and deviations"),
    h("pre.card", format.settingLines({ ...spec, versions })),
    provenance.deviations.map((deviation) => h("p.muted.small", deviation)),
  );
}
