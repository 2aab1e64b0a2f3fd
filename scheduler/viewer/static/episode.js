// One episode: its player, and tabs for its outcome, prompts, set-up log and attempts.

import { fetchJson } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { selection } from "./episode-table.js";
import * as format from "./format.js";
import { canGoBack, showGoingBack } from "./go-back.js";
import { headline, instruction } from "./headline.js";
import { attemptsPanel, outcomePanel, setupPanel } from "./outcome.js";
import { menu } from "./overlay.js";
import { pickForComparison } from "./pin.js";
import { isLive, Player } from "./player.js";
import { AT_REST, poll, sameAsFirst } from "./polling.js";
import { promptPanel } from "./prompt.js";
import { openPage, pageUrl, parseCount, setQuery } from "./route.js";
import { Tabs } from "./tabs.js";
import { controls } from "./transport.js";

const TABS = { outcome: "Outcome", prompt: "Prompt", setup: "Set-up log", attempts: "Attempts" };

export async function episodePage({ parts: [run, id], query, signal, user }) {
  const selected = selection(query);
  let player;
  const [head, told, tabs] = [h("div"), h("div"), new Tabs(TABS, query.tab, onmove)];
  const goBack = () => {
    transport.stop();
    if (canGoBack(player.attempt)) showGoingBack(run, id, player);
  };
  const back = h("button", { onclick: goBack }, "Branch or open");
  const desktop = h("a", { href: pageUrl(["live", run, id]) }, "Back to the desktop");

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
    const leads = {
      onattempts: () => tabs.open("attempts"),
      oncause: (step) => player.jump(step - 1),
    };
    redraw(head, [state, view.explanation], () => headline(view, attempt, leads));
    redraw(told, view.instruction, () => instruction(view.instruction));
    back.disabled = !canGoBack(attempt);
    desktop.hidden = !(view.is_a_persons && isLive(view) && view.owner === user.name);
    const panels = {
      outcome: [[state, view.waiting], () => outcomePanel(view, attempt)],
      prompt: [
        [attempt.id, frame, frame === player.last],
        () => promptPanel(attempt.steps[frame], frame + 1),
      ],
      setup: [[state, attempt.setup_log], () => setupPanel(attempt)],
      attempts: [state, () => attemptsPanel(view, attempt, (chosen) => player.choose(chosen))],
    };
    tabs.draw(panels, { attempts: view.attempts.length });
  }

  // In a list of one cause, each episode opens at the step where its trouble began.
  const firstStep = ({ result }) =>
    parseCount(query.step, (selected.cause || selected.sentence) && result?.diagnosis?.step);
  const checkSame = sameAsFirst();
  const load = async () => {
    const view = await fetchJson(`browse/${run}/episodes/${id}`, { signal });
    checkSame(view.created);
    if (player) player.update(view);
    else player = new Player(view, { attempt: query.attempt, step: firstStep(view), user, onmove });
    draw();
  };
  await poll(signal, load, () => (isLive(player.view) ? 1 : AT_REST));

  const transport = controls(player, signal);
  player.transport.prepend(transport.node);
  const around = neighbours(run, id, selected, signal);
  const node = h(
    "div.page.wide",
    h(
      "div.headline",
      h("div", head, told),
      h("div.end", desktop, back, compareMenu(run, id, player.view, signal), around.node),
    ),
    player.node,
    tabs.row,
    tabs.panel,
  );
  const pick = () => pickForComparison(run, id);
  const keys = [
    ...transport.keys,
    ...around.keys,
    [["c"], "Pin this episode, or compare it with the pinned one", pick],
    [["b"], "Branch from this step, or open its desktop", goBack],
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
  const look = () => fetchJson(path, { query: selected, signal }).catch(() => ({}));
  const visit = (which) => async () => {
    const { [which]: other, matched_steps: steps } = await look();
    if (other) openPage(pageUrl(["runs", run, other], { ...selected, step: steps[other] }));
  };
  const button = (text, which, found) =>
    h("button", { disabled: !found[which], onclick: visit(which), "data-key": which }, text);
  const draw = (found) =>
    redraw(node, found, () => [
      button("Previous", "before", found),
      button("Next", "after", found),
    ]);
  draw({});
  poll(
    signal,
    () => look().then(draw),
    () => AT_REST,
  );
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
  const onopen = async () => {
    if (!sweep) return;
    const runs = await fetchJson("runs", { signal }).catch(() => []);
    const siblings = runs.filter(({ name, spec }) => spec.sweep === sweep && name !== run);
    fill(
      inSweep,
      siblings.map(({ name }) => link(name, id, `This task in ${name}`)),
    );
  };
  const onclick = () => pickForComparison(run, id);
  return menu(
    "Compare with",
    onopen,
    inSweep,
    others.map((number) => link(run, `${group}.${number}`, `Sample ${format.number(number)}`)),
    h("button", { onclick }, "Pin, or the pinned episode ", h("kbd", "c")),
  );
}
