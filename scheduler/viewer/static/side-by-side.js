// Two episodes side by side, and picking the two to compare.

import { ApiError, fetchJson, poll } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { controls, isLive, Player } from "./player.js";
import { branchLink } from "./report.js";
import { openPage, pageUrl, parseCount, setQuery } from "./route.js";

export const pickedBadge = h("span");
let first = null;

export function pickForComparison(run, episode) {
  const other = first;
  first = other ? null : [run, episode];
  fill(
    pickedBadge,
    first &&
      h(
        "button.badge.live",
        { onclick: () => pickForComparison(run, episode), title: "Unpin" },
        `Pinned ${episode}: press c on another ✕`,
      ),
  );
  if (other && other.join() !== [run, episode].join())
    openPage(pageUrl(["pair", ...other, run, episode]));
}

export function headline(
  { task_id, sample, domain, instruction, outcome, result, attempts, branch },
  attempt,
  onAttempts,
) {
  const passed = Object.values(result?.checkpoints ?? {});
  const about = [
    outcome === "partial" && `score ${format.number(result.score, 2)}`,
    passed.length &&
      `${passed.filter(Boolean).length} of ${format.count(passed.length, "checkpoint")}`,
    result?.stop_reason && format.words(result.stop_reason),
    domain,
  ];
  const which = `attempt ${attempts.findIndex(({ id }) => id === attempt.id) + 1} of ${attempts.length}`;
  return [
    h(
      "div.heading",
      h("h1", task_id, h("span.muted", ` #${sample}`)),
      format.outcome(outcome),
      h("span.muted", about.filter(Boolean).join(" · ")),
      attempts.length > 1 &&
        h(
          onAttempts ? "button.link" : "span.muted",
          onAttempts ? { onclick: onAttempts } : {},
          which,
        ),
    ),
    h("p.instruction", instruction),
    branch && h("p.notice.part", "A branch from ", branchLink(branch), ", not a whole episode."),
  ];
}

/** Leads to the two episodes that show best how a task changed from one run to another. */
export async function taskPage({ parts: runs, query: { task, change }, signal }) {
  const sorts = change === "improved" ? ["score", "-score"] : ["-score", "score"];
  const sides = await Promise.all(
    runs.map(async (run, side) => {
      const { rows } = await fetchJson(`browse/${run}/episodes`, {
        query: { task, sort: sorts[side], limit: 1 },
        signal,
      });
      if (!rows.length) throw new ApiError(404, `no episode of ${task} has ended in ${run}`);
      return [run, rows[0].id];
    }),
  );
  location.replace(pageUrl(["pair", ...sides.flat()]));
  return { node: null };
}

export async function sideBySidePage({ parts, query, signal }) {
  const players = [];
  const onmove = () => setQuery({ a: players[0].step, b: players[1].step });
  const sides = await Promise.all(
    [parts.slice(0, 2), parts.slice(2)].map(async ([run, id], side) => {
      const head = h("div");
      const load = async () => {
        const view = await fetchJson(`browse/${run}/episodes/${id}`, { signal });
        if (players[side]) players[side].update(view);
        else players[side] = new Player(view, { step: parseCount(query["ab"[side]]), onmove });
        const { attempt } = players[side];
        redraw(head, [view.outcome, attempt.id], () => headline(view, attempt));
      };
      await poll(signal, load, () => isLive(players[side].view) && 1);
      const link = h("a", { href: pageUrl(["runs", run, id]) }, run);
      return h(
        "section",
        { "aria-label": `${run} ${id}` },
        h("div", link, head),
        players[side].node,
      );
    }),
  );
  const both = controls(players, signal);
  const nudge = (by) => () => players[1].goTo(players[1].frame + by);
  const swap = () => openPage(pageUrl(["pair", ...parts.slice(2), ...parts.slice(0, 2)]));
  const keys = [
    ...both.keys,
    [["."], "Next step, on the right only", nudge(1)],
    [[","], "Previous step, on the right only", nudge(-1)],
    [["s"], "Swap sides", swap],
  ];
  players[0].transport.prepend(both.node);
  const node = h("div.page.wide", h("div.side-by-side", sides));
  const crumbs = [[parts[0], pageUrl(["runs", parts[0]])], ["Side by side"]];
  return { node, keys, crumbs, shown: () => players.forEach((player) => player.reveal()) };
}
