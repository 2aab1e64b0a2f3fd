// Commands that a rule holds. No shortcut approves one, so that nothing is approved in passing.

import { ask, watch } from "./api.js";
import { badge, empty, fill, h, redraw } from "./dom.js";
import { count, moment } from "./format.js";
import { address } from "./route.js";
import { checkSteadiness, steadyButton } from "./steady.js";

const DRAFT = "deskfarm.note.";

/** A card keeps its place when it is settled: no other may slide under a pointer about to click. */
export function askList({ linked }) {
  const cards = new Map();
  const tally = h("span", { role: "status" });
  const clear = h("button.quiet", { onclick: clearSettled }, "Clear settled");
  const node = h("div.asks", { hidden: "" }, h("div.tally", tally, clear));

  function drawTally() {
    const waiting = [...cards.values()].filter((it) => !it.isSettled()).length;
    const words = `${waiting} waiting, ${cards.size - waiting} settled`;
    redraw(tally, words, () => (waiting ? h("strong", words) : words));
    clear.disabled = waiting === cards.size;
    node.hidden = !cards.size;
  }

  function clearSettled() {
    for (const [id, it] of [...cards].filter(([, it]) => it.isSettled())) {
      it.node.remove();
      cards.delete(id);
      cleared.add(id);
    }
    drawTally();
    checkSteadiness();
  }

  // An answer that was on its way during a decision still lists what was decided.
  const cleared = new Set();
  const update = (asks) => {
    for (const id of cleared) if (!asks.some((held) => held.id === id)) cleared.delete(id);
    for (const held of asks.filter(({ id }) => !cards.has(id) && !cleared.has(id))) {
      cards.set(held.id, card(held, linked, drawTally));
      node.append(cards.get(held.id).node);
    }
    for (const [id, it] of cards) it.update(asks.some((held) => held.id === id));
    drawTally();
  };
  return { node, update };
}

/** Its size never changes, or the cards under it would move. */
function card(held, linked, onchange) {
  let state = { isListed: true, isSending: false, decision: null, error: null };
  const isSettled = () =>
    Boolean(state.decision) || state.error?.status === 404 || !(state.isListed || state.isSending);

  const note = h("input", {
    placeholder: "Note: the model reads it if you reject",
    "aria-label": "Note",
    maxlength: 2000,
    value: sessionStorage.getItem(DRAFT + held.id),
    oninput: () => sessionStorage.setItem(DRAFT + held.id, note.value),
  });
  const decide = (approve) => async () => {
    if (state.isSending || isSettled()) return;
    change({ isSending: true, error: null });
    try {
      const decision = await ask(`asks/${held.id}`, { body: { approve, note: note.value } });
      sessionStorage.removeItem(DRAFT + held.id);
      change({ isSending: false, decision });
    } catch (error) {
      change({ isSending: false, error });
    }
  };
  const buttons = [
    steadyButton("button", "Reject", decide(false)),
    steadyButton("button.primary", "Approve", decide(true)),
  ];
  const standing = h("div.standing");

  function words() {
    if (state.decision) return verdict(state.decision);
    if (isSettled())
      return h("p.muted", "It waits no longer: it was decided elsewhere, or it timed out.");
    if (state.error) return h("p.wrong", { role: "alert" }, state.error.message);
    const deadline = moment(held.expires, "medium");
    return h("p.muted", "It is rejected if nobody decides by ", deadline, ".");
  }

  function change(changes) {
    state = { ...state, ...changes };
    redraw(standing, [isSettled(), state.decision, state.error?.message], words);
    node.classList.toggle("settled", isSettled());
    for (const button of buttons) button.hidden = isSettled();
    // A note that was not sent stays, with the focus: keys meant for it must not act as shortcuts.
    const isInUse = note.value || note === document.activeElement;
    note.hidden = Boolean(state.decision) || (isSettled() && !isInUse);
    onchange();
  }

  const { command, kind } = held.action;
  const episode = address(["runs", held.run, held.episode]);
  const node = h(
    "section.ask",
    { "aria-label": "Held action" },
    h(
      "header",
      h(
        "strong",
        linked ? h("a", { href: episode }, `${held.run} / ${held.episode}`) : "Held for approval",
      ),
      badge(kind, kind),
      h("span.muted", `step ${held.step}, ${count(command.trim().split("\n").length, "line")}`),
    ),
    held.reason && h("p", held.reason),
    h("pre.command", command),
    h("div.decision", standing, h("fieldset", note, buttons)),
  );
  return { node, isSettled, update: (isListed) => change({ isListed }) };
}

/** Who decided on an action, and when. */
export function verdict({ verdict: what, by, at, note }) {
  const tone = ["allowed", "approved"].includes(what) ? "good" : "bad";
  return h(
    "p.verdict",
    badge(tone, what.replace("_", " ")),
    ` by ${by}, `,
    moment(at, "medium"),
    note && h("q", note),
  );
}

export async function asksPage({ signal }) {
  const list = askList({ linked: true });
  const nothing = empty(
    "Nothing waits for approval",
    "A command that a rule with ",
    h("code", "decision: ask"),
    " holds appears here.",
  );
  const look = async () => {
    list.update(await ask("asks", { signal }));
    nothing.hidden = !list.node.hidden;
  };
  await watch(signal, look, () => 1);
  const node = h("div.page.narrow", h("h1", "Approvals"), list.node, nothing);
  return { node, crumbs: [["Approvals"]] };
}
