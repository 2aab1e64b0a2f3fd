// Two episodes side by side.

import { ApiError, fetchJson } from "./api.js";
import { h, redraw } from "./dom.js";
import { headline, instruction } from "./headline.js";
import { isLive, Player } from "./player.js";
import { AT_REST, poll, sameAsFirst } from "./polling.js";
import { currentRoute, pageUrl, parseCount, setQuery } from "./route.js";
import { controls } from "./transport.js";

/** Leads to the two episodes that show best how a task changed from one run to another. */
export async function taskPage({ parts: runs, query: { task, change, from }, signal }) {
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
  location.replace(pageUrl(["pair", ...sides.flat()], { from }));
  return { node: null };
}

/** Moves two players together. A side's frame counts on past its end, so the two keep in step. */
class Pair {
  constructor(players, steps) {
    this.players = players;
    const wanted = players.map(({ view }, side) => steps[side] ?? (isLive(view) ? Infinity : 1));
    this.#show(wanted.map((step) => step - 1));
  }

  get isAtEnd() {
    return this.players.every((player) => player.isAtEnd);
  }

  /** A side that follows a running episode is wherever that has got to. */
  get #current() {
    return this.frames.map((frame, side) => (frame < Infinity ? frame : this.players[side].frame));
  }

  move(by) {
    const isOver = by > 0 ? this.isAtEnd : this.players.every((player) => player.frame === 0);
    if (!isOver) this.#go(this.#current.map((frame) => Math.max(frame + by, 0)));
  }

  jump(frame) {
    const hasEnded = !this.players.some(({ view }) => isLive(view));
    if (frame < Infinity || !hasEnded) return this.#go([frame, frame]);
    this.move(Math.max(...this.#current.map((at, side) => this.players[side].last - at)));
  }

  /** One side has moved by itself. */
  part(side) {
    this.#go(this.frames.with(side, this.players[side].frame));
  }

  #go(frames) {
    this.#show(frames);
    const [a, b] = frames.map((frame) => (frame < Infinity ? frame + 1 : null));
    setQuery({ a, b });
  }

  #show(frames) {
    this.frames = frames;
    this.players.forEach((player, side) => player.show(frames[side]));
  }
}

export async function sideBySidePage({ parts, query, signal, user }) {
  const episodes = [parts.slice(0, 2), parts.slice(2)];
  const told = h("div");
  const players = [];

  function drawInstructions() {
    const texts = [...new Set(players.map(({ view }) => view.instruction))];
    redraw(told, texts, () => h("div.instructions", texts.map(instruction)));
  }

  async function column([run, id], side) {
    const [head, checkSame] = [h("div"), sameAsFirst()];
    const load = async () => {
      const view = await fetchJson(`browse/${run}/episodes/${id}`, { signal });
      checkSame(view.created);
      if (players[side]) players[side].update(view);
      else players[side] = new Player(view, { user, onmove: () => pair.part(side) });
      const { attempt } = players[side];
      const oncause = (step) => pair.jump(step - 1);
      redraw(head, [view.outcome, attempt.id, view.explanation], () =>
        headline(view, attempt, { oncause }),
      );
      drawInstructions();
    };
    await poll(signal, load, () => (isLive(players[side].view) ? 1 : AT_REST));
    const link = h("a", { href: pageUrl(["runs", run, id]) }, run);
    return h(
      "section",
      { "aria-label": `${run} ${id}` },
      h("div.side", link, head),
      players[side].node,
    );
  }

  const columns = await Promise.all(episodes.map(column));
  const pair = new Pair(
    players,
    [query.a, query.b].map((step) => parseCount(step) || null),
  );
  const both = controls(pair, signal);
  const swap = () => {
    const { a, b, from } = currentRoute().query;
    location.replace(pageUrl(["pair", ...episodes.toReversed().flat()], { a: b, b: a, from }));
  };
  const keys = [
    ...both.keys,
    [["."], "Next step, on the right only", () => players[1].move(1)],
    [[","], "Previous step, on the right only", () => players[1].move(-1)],
    [["s"], "Swap sides", swap],
  ];
  const bar = h("div.end", both.node, h("button", { onclick: swap }, "Swap"));
  return {
    node: h("div.page.wide.pair", h("div.headline", told, bar), h("div.side-by-side", columns)),
    keys,
    crumbs: [above(episodes, query.from), ["Side by side"]],
    shown: () => players.forEach((player) => player.reveal()),
  };
}

/** The comparison that it was opened from, or else that of its two runs, or else its one run. */
function above([[left], [right]], from) {
  const runs = from ? from.split(",") : [...new Set([left, right])];
  return runs.length > 1
    ? ["Comparison", pageUrl(["compare", ...runs])]
    : [left, pageUrl(["runs", left])];
}
