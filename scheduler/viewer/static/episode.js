// One episode: its player, and tabs for its outcome, prompts, set-up log and attempts.

import { fetchJson, poll } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { selection } from "./episode-table.js";
import * as format from "./format.js";
import { attemptsPanel, log, outcomePanel } from "./outcome.js";
import { controls, isLive, Player } from "./player.js";
import { promptPanel } from "./prompt.js";
import { openPage, pageUrl, parseCount, setQuery } from "./route.js";
import { headline, pickForComparison } from "./side-by-side.js";
import { Tabs } from "./tabs.js";

const TABS = { outcome: "Outcome", prompt: "Prompt", setup: "Set-up log", attempts: "Attempts" };

export async function episodePage({ parts: [run, id], query, signal }) {
  const selected = selection(query);
  let player;
  const [head, tabs] = [h("div"), new Tabs(TABS, query.tab, onmove)];

  function onmove() {
    setQuery({ step: player.step, attempt: player.chosen, tab: tabs.chosen });
    draw();
  }

  function draw() {
    const { view, attempt, frame } = player;
    const state = [
      view.outcome,
      view.attempts.length,
      attempt.id,
      attempt.running,
      attempt.steps.length,
    ];
    redraw(head, state, () => headline(view, attempt, () => tabs.open("attempts")));
    const panels = {
      outcome: [[state, view.waiting], () => outcomePanel(view, attempt)],
      prompt: [
        [attempt.id, frame, frame === player.last],
        () => promptPanel(attempt.steps[frame], frame + 1),
      ],
      setup: [
        [attempt.id, attempt.setup_log],
        () =>
          log(
            attempt.setup_log || (attempt.error?.startsWith("setup:") ? attempt.error : ""),
            "Set-up printed nothing.",
          ),
      ],
      attempts: [state, () => attemptsPanel(view, attempt, (chosen) => player.choose(chosen))],
    };
    tabs.draw(panels, { attempts: view.attempts.length });
  }

  const load = async () => {
    const view = await fetchJson(`browse/${run}/episodes/${id}`, { signal });
    if (player) player.update(view);
    else
      player = new Player(view, { attempt: query.attempt, step: parseCount(query.step), onmove });
    draw();
  };
  await poll(signal, load, () => isLive(player.view) && 1);

  const transport = controls([player], signal);
  player.transport.prepend(transport.node);
  const around = neighbours(run, id, selected, signal);
  const node = h(
    "div.page.wide",
    h("div.headline", head, h("div.end", compareMenu(run, id, player.view, signal), around.node)),
    player.node,
    tabs.row,
    tabs.panel,
  );
  const pick = () => pickForComparison(run, id);
  const keys = [
    ...transport.keys,
    ...around.keys,
    [["c"], "Pin this episode, or compare it with the pinned one", pick],
    ...tabs.keys,
  ];
  return {
    node,
    keys,
    crumbs: [[run, pageUrl(["runs", run], { ...selected, at: id })], [id]],
    shown: () => player.reveal(),
  };
}

/** The episodes before and after this one, in the list that it was opened from. */
function neighbours(run, id, selected, signal) {
  const node = h("span.buttons");
  const path = `browse/${run}/episodes/${id}/neighbours`;
  const found = fetchJson(path, { query: selected, signal }).catch(() => ({}));
  const target = (other) => other && pageUrl(["runs", run, other], selected);
  const visit = (which) => async () => openPage(target((await found)[which]));
  const button = (text, which, other) =>
    h("button", { disabled: !other, onclick: visit(which) }, text);
  const draw = ({ before, after }) =>
    fill(node, button("Previous", "before", before), button("Next", "after", after));
  draw({});
  found.then(draw);
  return {
    node,
    keys: [
      [["]"], "Next episode", visit("after")],
      [["["], "Previous episode", visit("before")],
    ],
  };
}

function compareMenu(run, id, { sweep, samples }, signal) {
  const [, group, sample] = id.match(/^(.*)\.(\d+)$/);
  const link = (other, episode, text) =>
    h("a", { href: pageUrl(["pair", run, id, other, episode]) }, text);
  const others = [...Array(Math.min(samples, 8)).keys()].filter(
    (number) => number !== Number(sample),
  );
  const inSweep = h("div");
  const ontoggle = async () => {
    if (!menu.open || !sweep) return;
    const runs = await fetchJson("runs", { signal }).catch(() => []);
    const siblings = runs.filter(({ name, spec }) => spec.sweep === sweep && name !== run);
    fill(
      inSweep,
      siblings.map(({ name }) => link(name, id, `This task in ${name}`)),
    );
  };
  const onclick = () => {
    menu.open = false;
    pickForComparison(run, id);
  };
  const menu = h(
    "details.menu",
    { ontoggle },
    h("summary", "Compare with"),
    h(
      "div",
      inSweep,
      others.map((number) => link(run, `${group}.${number}`, `Sample ${format.number(number)}`)),
      h("button", { onclick }, "Pin, or the pinned episode ", h("kbd", "c")),
    ),
  );
  return menu;
}
