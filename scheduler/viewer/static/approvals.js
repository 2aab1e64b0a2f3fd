// Approval requests: commands that a rule holds. No shortcut approves one, so that nothing is
// approved in passing.

import { fetchJson } from "./api.js";
import { badge, empty, h, redraw } from "./dom.js";
import { count, moment } from "./format.js";
import { guardedButton, updateGuards } from "./guarded-button.js";
import { poll } from "./polling.js";
import { pageUrl } from "./route.js";
import { mayDecide } from "./session.js";

const DRAFT = "deskfarm.note.";

/** A card keeps its place once resolved, so that no other slides under a pointer about to click. */
export function approvalList({ linked, user }) {
  const cards = new Map();
  const counts = h("span", { role: "status" });
  const clear = h("button.quiet", { onclick: clearResolved }, "Clear decided");
  const node = h("div.approvals", { hidden: "" }, h("div.approval-counts", counts, clear));

  function drawCounts() {
    const waiting = [...cards.values()].filter((it) => !it.isResolved()).length;
    const words = `${waiting} waiting, ${cards.size - waiting} settled`;
    redraw(counts, words, () => (waiting ? h("strong", words) : words));
    clear.disabled = waiting === cards.size;
    node.hidden = !cards.size;
  }

  function clearResolved() {
    for (const [id, it] of [...cards].filter(([, it]) => it.isResolved())) {
      it.node.remove();
      cards.delete(id);
      cleared.add(id);
    }
    drawCounts();
    updateGuards();
  }

  // An answer that was on its way during a decision still lists what was decided.
  const cleared = new Set();
  const update = (requests) => {
    const isListed = (id) => requests.some((request) => request.id === id);
    for (const id of cleared) if (!isListed(id)) cleared.delete(id);
    for (const request of requests.filter(({ id }) => !cards.has(id) && !cleared.has(id))) {
      cards.set(request.id, card(request, { linked, user }, drawCounts));
      node.append(cards.get(request.id).node);
    }
    for (const [id, it] of cards) it.update(isListed(id));
    drawCounts();
  };
  return { node, update };
}

/** A card's size never changes, or the cards under it would move. */
function card(request, { linked, user }, onchange) {
  const isTheirs = mayDecide(user, request.owner);
  let state = { isListed: true, isSending: false, decision: null, error: null };
  const isResolved = () =>
    Boolean(state.decision) || state.error?.status === 404 || !(state.isListed || state.isSending);

  const note = h("input", {
    placeholder: request.action.safety_check
      ? "Note: the episode stops if you reject"
      : "Note: the model reads it if you reject",
    "aria-label": "Note",
    maxlength: 2000,
    value: sessionStorage.getItem(DRAFT + request.id),
    oninput: () => sessionStorage.setItem(DRAFT + request.id, note.value),
  });
  const decide = (approve) => async () => {
    if (state.isSending || isResolved()) return;
    change({ isSending: true, error: null });
    try {
      const body = { approve, note: note.value };
      const decision = await fetchJson(`asks/${request.id}`, { body });
      sessionStorage.removeItem(DRAFT + request.id);
      change({ isSending: false, decision });
    } catch (error) {
      change({ isSending: false, error });
    }
  };
  const buttons = [
    guardedButton("button", "Reject", decide(false)),
    guardedButton("button.primary", "Approve", decide(true)),
  ];
  const status = h("div.status");
  const whose = h("p.muted", `Only ${request.owner} or an admin may decide.`);

  function words() {
    if (state.decision) return verdict(state.decision);
    if (isResolved())
      return h(
        "p.muted",
        "It waits no longer: it was decided elsewhere, timed out or was cancelled.",
      );
    if (state.error)
      return h("p.wrong", { role: "alert" }, `Your last press failed (${state.error.message}).`);
    const deadline = moment(request.expires, "medium");
    return h("p.muted", "It is rejected if nobody decides by ", deadline, ".");
  }

  function change(changes) {
    state = { ...state, ...changes };
    redraw(status, [isResolved(), state.decision, state.error?.message], words);
    node.classList.toggle("resolved", isResolved());
    for (const button of [...buttons, whose]) button.hidden = isResolved();
    // A note that was not sent stays, with the focus: keys meant for it must not act as shortcuts.
    const isInUse = note.value || note === document.activeElement;
    note.hidden = Boolean(state.decision) || (isResolved() && !isInUse);
    onchange();
  }

  const { command, kind } = request.action;
  const episode = pageUrl(["runs", request.run, request.episode]);
  const node = h(
    "section.approval",
    { "aria-label": "Held action" },
    h(
      "header",
      h(
        "strong",
        linked
          ? h("a", { href: episode }, `${request.run} / ${request.episode}`)
          : "Held for approval",
      ),
      badge(kind, kind),
      h("span.muted", `step ${request.step}, ${count(command.trim().split("\n").length, "line")}`),
    ),
    request.reason && h("p", request.reason),
    h("pre.command", command),
    h("div.decision", status, isTheirs ? h("fieldset", note, buttons) : whose),
  );
  return { node, isResolved, update: (isListed) => change({ isListed }) };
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

export async function approvalsPage({ signal, user }) {
  const list = approvalList({ linked: true, user });
  const nothing = empty(
    "Nothing waits for approval",
    "A command that a rule with ",
    h("code", "decision: ask"),
    " holds appears here.",
  );
  const load = async () => {
    list.update(await fetchJson("browse/approvals", { signal }));
    nothing.hidden = !list.node.hidden;
  };
  await poll(signal, load, () => 1);
  const node = h("div.page.narrow", h("h1", "Approvals"), list.node, nothing);
  return { node, crumbs: [["Approvals"]] };
}
