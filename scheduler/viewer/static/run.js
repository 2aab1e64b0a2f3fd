// One run: its state, its report, what is running now, and its episodes.

import { fetchJson } from "./api.js";
import { approvalList } from "./approvals.js";
import { NO_ISOLATION } from "./constants.js";
import { facts, h, redraw } from "./dom.js";
import { episodeTable } from "./episode-table.js";
import * as format from "./format.js";
import { AT_REST, poll, sameAsFirst } from "./polling.js";
import { reportView } from "./report.js";
import { pageUrl } from "./route.js";
import { progressBar } from "./runs.js";

const RUNNING_SHOWN = 12;

export async function runPage({ parts: [name], query, signal, user }) {
  const [head, charts, running, settings] = [h("div"), h("div.report"), h("div.section"), h("div")];
  const approvals = approvalList({ linked: true, user });
  const episodes = await episodeTable(name, query, signal);
  const checkSame = sameAsFirst();
  let run;
  let job;
  let listed;
  let sentences;

  const load = async () => {
    run = await fetchJson(`runs/${name}`, { signal });
    checkSame(run.created);
    const { progress, spec } = run;
    // A job's runs have its name for their sweep.
    job ??=
      Boolean(spec.sweep) && (await fetchJson(`jobs/${spec.sweep}`, { signal }).catch(() => false));
    redraw(head, { ...run, progress: { ...progress, episodes: null } }, () => heading(run, job));
    redraw(
      running,
      [progress.running, inOrder(progress)],
      () => progress.running > 0 && runningEpisodes(run),
    );
    redraw(settings, [run.spec, run.provenance], () => details(run));
    const ofThisRun = { query: { run: name }, signal };
    approvals.update(progress.finished ? [] : await fetchJson("browse/approvals", ofThisRun));
    sentences = await fetchJson(`browse/${name}/sentences`, { signal });
    const { total, scored, failed, cancelled, finished } = progress;
    const state = JSON.stringify([
      total,
      scored,
      failed,
      cancelled,
      finished,
      run.events,
      sentences,
    ]);
    if (state !== listed) await episodes.refresh();
    listed = state;
  };
  let charted;
  const chart = async () => {
    const wanted = listed;
    if (wanted === charted) return;
    const { value, fresh } = await fetchJson(`browse/${name}/figures`, { signal });
    const shown = [value, sentences, run.progress.finished];
    redraw(charts, shown, () => reportView(value, { run, sentences, show: episodes.show }));
    if (fresh) charted = wanted;
  };
  await poll(signal, load, () => (run.progress.finished ? AT_REST : 1.5));
  await poll(signal, chart, () => 1);

  const node = h("div.page", head, approvals.node, charts, running, episodes.node, settings);
  const crumbs = job
    ? [[job.name, pageUrl(["jobs", job.name], { tab: "runs" })], [name]]
    : [[name]];
  return { node, keys: episodes.keys, crumbs, shown: episodes.shown };
}

function heading(run, job) {
  const { name, owner, created, spec, progress, events, provenance, left_out, regraded } = run;
  const { total, scored, failed, cancelled, paused, stopped, finished, slots } = progress;
  const href = job ? pageUrl(["jobs", job.name]) : pageUrl([], { q: spec.sweep });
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
      ["Regrade of", regraded && h("a", { href: pageUrl(["runs", regraded.run]) }, regraded.run)],
      ["Owner", owner],
      ["Created", format.moment(created)],
      ...events
        .slice(-1)
        .map(({ what, by, at }) => [`Last ${what}`, [format.moment(at), ` by ${by}`]]),
    ]),
    paused && h("p.notice.part", `Paused: ${paused}`),
    stopped && h("p.notice.bad", `Stopped: ${stopped}. The same command resumes it.`),
    provenance.deviations.includes(NO_ISOLATION) && h("p.notice.part", NO_ISOLATION),
    !finished && !slots && h("p.notice.part", "No worker is up, so nothing can start."),
    left_out && leftOut(left_out),
  );
}

function leftOut(tasks) {
  return h(
    "details.notice.part",
    h("summary", `${format.leftOut(tasks.length)}: these scores are not those of the whole set.`),
    tasks.map(({ id, reason }) => h("p.small", h("strong", id), ` ${reason}`)),
  );
}

const inOrder = ({ episodes }) =>
  episodes.toSorted((a, b) => a.id.localeCompare(b.id)).slice(0, RUNNING_SHOWN);

function runningEpisodes({ name, progress }) {
  const tile = ({ id, step, waiting }) =>
    h(
      "a.card",
      { href: pageUrl(["runs", name, id]), "data-key": id, title: waiting },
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
