// A run's episodes. The scheduler filters, sorts and pages them: the browser holds one page.

import { fetchJson } from "./api.js";
import { OUTCOME_NAMES } from "./constants.js";
import { badge, empty, fill, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { pickForComparison } from "./pin.js";
import { AT_REST, later } from "./polling.js";
import { pageUrl, parseCount, setQuery } from "./route.js";
import { ROW_KEYS, table } from "./table.js";
import { byAModel, causeAt } from "./triage.js";

const PAGE_ROWS = 50;
const FILTERS = ["q", "outcome", "domain", "cause", "sentence", "stop", "checkpoint", "task"];
const TYPING_MS = 200;
const COLUMNS = [
  ["Task", "task"],
  ["Domain", "domain"],
  ["Outcome"],
  ["Cause"],
  [">Score", "score"],
  [">Steps", "steps"],
  [">Slips", "slips"],
  [">CLI steps", "cli_steps"],
  [">Time", "seconds"],
  [">Cost", "cost"],
  [">Attempts", "attempts"],
  ["Ending"],
];

/** The part of a URL's query that chooses and orders episodes. */
export const selection = (query) =>
  Object.fromEntries([...FILTERS, "sort"].map((name) => [name, query[name]]));

/** `query.at` names an episode to return to, on whichever page it now is. */
export async function episodeTable(run, query, signal) {
  const around = query.at && `browse/${run}/episodes/${encodeURIComponent(query.at)}/neighbours`;
  const { position } = around ? await fetchJson(around, { query: selection(query), signal }) : {};
  const page = position ? 1 + Math.floor(position / PAGE_ROWS) : parseCount(query.page, 1) || 1;
  let state = { ...selection(query), page };
  let pages = 1;
  let latestRequest = 0;
  let typing;
  const [controls, rows, pager] = [h("span.filters"), h("div"), h("div.pager")];
  const searching = h("p.muted.small", { role: "status" });
  const search = h("input", {
    type: "search",
    placeholder: "Rows, replies, commands, output",
    "aria-label": "Search episodes",
    value: state.q,
    maxlength: 1000,
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(() => change({ q: search.value }, { push: false }), TYPING_MS);
      state = { ...state, q: search.value };
      setQuery({ q: search.value });
    },
  });

  signal.addEventListener("abort", () => clearTimeout(typing));

  /** A search reads trajectories a few at a time, so it is asked again until it has read all. */
  async function refresh() {
    const request = ++latestRequest;
    const range = { offset: (state.page - 1) * PAGE_ROWS, limit: PAGE_ROWS };
    const reply = await fetchJson(`browse/${run}/episodes`, {
      query: { ...selection(state), ...range },
      signal,
    });
    if (request !== latestRequest) return;
    pages = Math.ceil(reply.total / PAGE_ROWS) || 1;
    const { unsearched, matches, explanations } = reply;
    if (state.page > pages && !unsearched) return change({ page: pages }, { push: false });
    const shown = [reply.rows, matches, explanations, state, unsearched > 0];
    redraw(rows, shown, () => (reply.rows.length ? sheet(reply) : !unsearched && nothing()));
    redraw(pager, [reply.total, state.page], () => paging(range.offset, reply));
    redraw(controls, [reply.choices, state], () => filters(reply.choices));
    fill(searching, unsearched > 0 && `Searching: ${format.count(unsearched, "episode")} to go…`);
    if (unsearched) refreshOrSayWhy();
  }

  const refreshOrSayWhy = () =>
    refresh().catch((error) => {
      if (signal.aborted) return;
      fill(searching);
      redraw(rows, error.message, () => empty("No answer", error.message));
      later(signal, AT_REST, refreshOrSayWhy);
    });

  async function change(changes, { push = true } = {}) {
    state = { ...state, page: 1, ...changes };
    setQuery({ ...state, at: null, page: state.page > 1 ? state.page : null }, { push });
    await refreshOrSayWhy();
  }

  function only(filter) {
    search.value = "";
    return change({ ...Object.fromEntries(FILTERS.map((name) => [name, null])), ...filter });
  }

  const turn = (by) =>
    state.page + by >= 1 && state.page + by <= pages && change({ page: state.page + by });
  const isFiltered = () => FILTERS.some((name) => state[name]);

  function filters(choices) {
    const select = (name, label, values, write = String) =>
      h(
        state[name] ? "select.chosen" : "select",
        {
          "aria-label": label,
          "data-key": name,
          onchange: (e) => change({ [name]: e.target.value }),
        },
        h("option", { value: "" }, `Any ${label.toLowerCase()}`),
        [...new Set([...values, state[name]])]
          .filter(Boolean)
          .map((value) => h("option", { value, selected: value === state[name] }, write(value))),
      );
    return [
      select("outcome", "Outcome", Object.keys(OUTCOME_NAMES), format.outcomeName),
      select("cause", "Cause", choices.cause, format.words),
      state.sentence && select("sentence", "Sentence of a model's", []),
      select("domain", "Domain", choices.domain),
      select("stop", "Stop reason", choices.stop, format.words),
      state.checkpoint && select("checkpoint", "First failed checkpoint", []),
      state.task && select("task", "Task", []),
      isFiltered() && h("button.quiet", { onclick: () => only({}) }, "Clear"),
    ];
  }

  function heading([title, key]) {
    if (!key) return title;
    const order = { [key]: "ascending", [`-${key}`]: "descending" }[state.sort ?? "task"];
    const onclick = () => change({ sort: order === "ascending" ? `-${key}` : key });
    return h(
      title.startsWith(">") ? "th.number" : "th",
      { "aria-sort": order },
      h("button", { onclick, "data-key": key }, title.replace(">", "")),
    );
  }

  const sheet = ({ rows: shown, matches, explanations }) =>
    table(
      COLUMNS.map(heading),
      h(
        "tbody",
        shown.map((it) => row(run, it, selection(state), matches[it.id], explanations[it.id])),
      ),
    );

  const nothing = () =>
    isFiltered()
      ? empty("No episode matches", "Clear a filter to see more.")
      : empty("No episode has ended yet", "Each appears here when it does.");

  function paging(offset, { total, rows: { length } }) {
    const button = (text, page, disabled) =>
      h("button", { disabled, "data-key": text, onclick: () => change({ page }) }, text);
    const [from, to, all] = [offset + 1, offset + length, total].map((it) => format.number(it));
    const [isFirst, isLast] = [state.page === 1, state.page === pages];
    return [
      total > 0 && h("span.muted", `${from}–${to} of ${all}`),
      pages > 1 && [
        button("First", 1, isFirst),
        button("Previous", state.page - 1, isFirst),
        button("Next", state.page + 1, isLast),
        button("Last", pages, isLast),
      ],
    ];
  }

  const node = h(
    "section.episodes",
    { "aria-label": "Episodes" },
    h("div.heading", h("h2", "Episodes"), search, controls, h("div.end", pager)),
    searching,
    rows,
  );
  const pickRow = () => {
    const { episode } = document.activeElement.dataset;
    if (episode) pickForComparison(run, episode);
  };
  const keys = [
    ...ROW_KEYS,
    [["ArrowLeft", "["], "Previous page", () => turn(-1)],
    [["ArrowRight", "]"], "Next page", () => turn(1)],
    [["/"], "Search", () => search.focus()],
    [["c"], "Pin the row, or compare it with the pinned one", pickRow],
  ];
  const show = (filter) => only(filter).then(() => node.scrollIntoView({ behavior: "smooth" }));
  // A link that names a filter is meant to show the episodes that fit it.
  const shown = () => {
    const returnedTo = rows.querySelector(`[data-episode="${CSS.escape(query.at ?? "")}"]`);
    if (returnedTo) returnedTo.focus();
    else if (query.cause || query.sentence) node.scrollIntoView();
  };
  return { node, keys, refresh, show, shown };
}

/** A row leads to the step that it was chosen for, if any. */
function row(run, it, selected, match, explanation) {
  const isByCause = selected.cause || selected.sentence;
  const step = match?.step ?? (isByCause ? it.cause_step : null);
  const href = pageUrl(["runs", run, it.id], { ...selected, step });
  const stop = it.stop && h("span", format.words(it.stop));
  const ending = [it.checkpoint && `missed ${it.checkpoint}`, it.detail]
    .filter(Boolean)
    .join(" · ");
  const number = (text) => h("td.number", text);
  const figures = h(
    "tr",
    h(
      "td.name.lead",
      h(
        "a.row",
        { href, "data-key": it.id, "data-episode": it.id, onclick: () => setQuery({ at: it.id }) },
        it.task,
      ),
      h("span.muted", ` #${it.sample}`),
      it.branch_step !== null && [" ", badge("part", `branch after step ${it.branch_step}`)],
    ),
    h("td.muted", it.domain),
    h("td.tight.bare", format.outcome(it.outcome), it.flagged && badge("part", "ungradable")),
    h("td.tight", it.cause && causeAt({ cause: it.cause, step: it.cause_step })),
    h("td.number.main", format.number(it.score, 2)),
    number(it.steps),
    number(it.slips),
    number(it.cli_steps),
    number(it.seconds ? format.duration(it.seconds) : "–"),
    number(it.cost ? format.dollars(it.cost) : "–"),
    h(it.attempts > 1 ? "td.number.fault" : "td.number.muted", it.attempts),
    h("td.ending", stop, stop && ending && " · ", ending),
  );
  const notes = [match && snippet(match), explanation && h("p.small", byAModel(explanation))];
  return [
    figures,
    notes.some(Boolean) && h("tr.note", h("td", { colspan: COLUMNS.length }, notes)),
  ];
}

function snippet({ step, part, before, found, after, steps }) {
  const others = steps > 1 ? ` and ${format.number(steps - 1)} more` : "";
  const place = h("span.muted", `In the ${part} of step ${step}${others}: `);
  return h("p.small.snippet", place, h("code", before, h("mark", found), after));
}
