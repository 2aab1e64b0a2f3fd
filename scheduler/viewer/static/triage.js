// What went wrong in a run, by the rules' causes and in a judge's sentences, and across runs.

import { CAUSES } from "./constants.js";
import { h, share } from "./dom.js";
import * as format from "./format.js";
import { pageUrl } from "./route.js";
import { table } from "./table.js";

const SENTENCES_SHOWN = 5;

export const causeAt = ({ cause, step }) => format.words(cause) + (step ? ` at step ${step}` : "");

export const byAModel = ({ model, sentence }) => [
  h("span.muted", `A model (${model}) wrote: `),
  h("q", sentence),
];

/** The episodes of which a cause has a share. */
const judged = ({ scored, failed }) => scored + failed;

/** `show` lists the episodes that fit a filter. */
export function causesCard(report, { name, progress }, show) {
  const causes = Object.entries(report.causes);
  const wrong = causes.reduce((sum, [, episodes]) => sum + episodes, 0);
  const soFar = progress.finished ? "" : " so far, and the run is still going";
  const all = format.count(judged(report), "episode");
  const item = ([cause, episodes]) =>
    group({
      title: format.words(cause),
      about: CAUSES[cause],
      tone: cause === "farm_fault" ? "fault" : "bad",
      episodes,
      of: judged(report),
      onclick: () => show({ cause }),
      examples: report.examples[cause].map(({ episode, step }) =>
        example(pageUrl(["runs", name, episode], { cause, step }), episode, step),
      ),
    });
  return (
    judged(report) > 0 &&
    card(
      "What went wrong",
      wrong ? `${format.number(wrong)} of ${all}${soFar}` : `no failures in ${all}${soFar}`,
      wrong > 0 && h("ul.groups", causes.map(item)),
    )
  );
}

export function sentencesCard({ groups, episodes: all }, run, show) {
  const models = [...new Set(groups.flatMap((it) => it.models))].join(", ");
  const item = ({ sentence, episodes, examples }) =>
    group({
      title: sentence,
      episodes,
      of: all,
      onclick: () => show({ sentence }),
      examples: examples.map((id) => example(pageUrl(["runs", run, id], { sentence }), id)),
    });
  const [first, rest] = [groups.slice(0, SENTENCES_SHOWN), groups.slice(SENTENCES_SHOWN)];
  return (
    all > 0 &&
    card(
      "In a model's words",
      `${models} read ${format.count(all, "episode")}, and may be wrong`,
      h("ul.groups.sentences", first.map(item)),
      rest.length > 0 &&
        h("details", h("summary.muted.small", "More"), h("ul.groups.sentences", rest.map(item))),
    )
  );
}

const card = (title, note, ...content) =>
  h(
    "section.card.triage",
    { "aria-label": title },
    h("h3", title, h("span", " · ", note)),
    content,
  );

const example = (href, episode, step) =>
  h("a", { href, "data-key": href }, episode, step && `, step ${step}`);

function group({ title, about, tone = "", episodes, of, onclick, examples }) {
  return h(
    "li",
    h(
      "div",
      h("button.link", { onclick, "data-key": title, title: "List these episodes" }, title),
      about && h("span.muted", ` ${about}`),
    ),
    h("span.track", h(`span.fill.${tone}`, { style: { width: share(episodes / of) } })),
    h(
      "span.number",
      h("b", format.number(episodes)),
      h("span.muted", ` (${format.percent(episodes / of)})`),
    ),
    h("div.examples", examples),
  );
}

/** Each cause in each run, as a share, since the runs may differ in their samples. */
export function causeChanges(runs) {
  const totals = new Map();
  for (const [cause, episodes] of runs.flatMap(({ summary }) => Object.entries(summary.causes)))
    totals.set(cause, (totals.get(cause) ?? 0) + episodes);
  const shareIn = ({ summary }, cause) =>
    judged(summary) ? (summary.causes[cause] ?? 0) / judged(summary) : null;
  const cell = (cause) => (run, index) => {
    const [own, base, episodes] = [
      shareIn(run, cause),
      shareIn(runs[0], cause),
      run.summary.causes[cause],
    ];
    const href = pageUrl(["runs", run.name], { cause });
    const hasChanged = index > 0 && own !== null && base !== null && own !== base;
    return h(
      "td.number",
      episodes ? h("a", { href, "data-key": href }, format.number(episodes)) : own !== null && "0",
      h("span.muted", own === null ? "–" : ` (${format.percent(own)})`),
      hasChanged && h(`p.small.legend.${own > base ? "bad" : "good"}`, format.points(own - base)),
    );
  };
  const row = ([cause]) =>
    h("tr", h("td.lead", { title: CAUSES[cause] }, format.words(cause)), runs.map(cell(cause)));
  const note = `Episodes, and the change from ${runs[0].name} in points. It is not tested for chance.`;
  return (
    totals.size > 0 &&
    h(
      "section.section",
      { "aria-label": "What went wrong" },
      h("div.heading", h("h2", "What went wrong"), h("span.muted", note)),
      table(
        ["Cause", ...runs.map(({ name }) => `>${name}`)],
        h("tbody", [...totals].sort(([, a], [, b]) => b - a).map(row)),
      ),
    )
  );
}
