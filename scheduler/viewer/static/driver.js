// Sends what a person does to a leased desktop, one step at a time and in order.
//
// A driver outlasts its page, so that what was entered still runs while the user looks elsewhere.

import { connection, fetchJson, send } from "./api.js";
import { GIVEN_BACK } from "./constants.js";
import { announce, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { pageUrl } from "./route.js";

const WAIT = { wait: 10 };
const COMMAND_SECONDS = 60;
const RESULTS_KEPT = 200;
const SAVED = "deskfarm.desktops";

export const bash = (command) => ({
  name: "bash",
  kind: "cli",
  command,
  time_limit: COMMAND_SECONDS,
});
const gui = (lines) => bash(["python3 <<'EOF'", "import pyautogui", ...lines, "EOF"].join("\n"));

/** Work is an action, or a list of pyautogui's lines, which grows until its turn comes. */
export function wordsFor(work) {
  if (Array.isArray(work)) return work.join("\n");
  return work.name === "bash" ? work.command : "Grade and end";
}

/** How a desktop ended: a tone, a few words, and perhaps a note. */
export function ending(result) {
  if (!result) return ["fault", "Lost", "The desktop has gone."];
  const { status, score, error } = result;
  if (error?.endsWith(GIVEN_BACK)) return ["", "Given back", "It was not graded."];
  if (status !== "scored")
    return [status === "failed" ? "fault" : "", format.outcomeName(status), error];
  if (score === null) return ["", format.outcomeName("ungraded")];
  return [score === 1 ? "good" : "part", `Score ${format.number(score, 2)}`];
}

class Driver {
  state = { phase: "starting" };
  /** Why `state` may no longer be true. */
  error = null;
  results = [];
  /** Whether steps were taken before this tab first looked, so that `results` lacks them. */
  hasEarlierSteps = false;
  running = null;
  waiting = [];
  /** The work that was never sent, and why. */
  dropped = [];
  draft = "";
  /** Set by the page that shows it. */
  onchange = null;
  #isSending = false;
  #isLooking = false;

  constructor(run, episode) {
    Object.assign(this, { run, episode, path: `desktops/${run}/${episode}` });
  }

  get isBusy() {
    return this.#isSending;
  }

  get isOver() {
    return Boolean(this.state.result);
  }

  async refresh(query) {
    await this.#ask(this.path, { query });
  }

  /** The page does this itself while it is seen. Each look also keeps the desktop. */
  async keep() {
    const isWatched = this.onchange && !document.hidden;
    if (isWatched || this.isOver || this.#isSending || this.#isLooking || !connection.token) return;
    this.#isLooking = true;
    await this.refresh().catch(() => {});
    if (this.isOver && !this.onchange)
      announce(`Your desktop has ended: ${ending(this.state.result)[1]}.`);
    this.#isLooking = false;
  }

  add(work) {
    const last = this.waiting.at(-1);
    if (Array.isArray(work) && Array.isArray(last)) last.push(...work);
    else this.waiting.push(work);
    if (!this.#isSending) this.#drain();
    this.#changed();
  }

  dismissDropped() {
    this.dropped = [];
    this.#changed();
  }

  async giveBack() {
    await send(this.path, { method: "DELETE" });
    await this.refresh(WAIT);
  }

  async #drain() {
    this.#isSending = true;
    let why = "the episode had ended";
    try {
      while ((await this.#waitUntilReady()) && this.waiting.length) await this.#sendNext();
    } catch (error) {
      why = error.status === 401 ? "you were signed out" : error.message;
    }
    // What was meant to follow a step that was refused could do harm without it.
    if (this.waiting.length) this.dropped.push({ work: this.waiting, why });
    Object.assign(this, { running: null, waiting: [] });
    this.#isSending = false;
    this.#changed();
  }

  async #sendNext() {
    const work = (this.running = this.waiting.shift());
    const id = crypto.getRandomValues(new Uint32Array(2)).join("");
    const actions = [Array.isArray(work) ? gui(work) : work];
    const body = { id, step: this.state.sight.step + 1, actions };
    this.#changed();
    try {
      await this.#askUntilAnswered(`${this.path}/steps`, { body, query: WAIT });
    } catch (error) {
      if (error.wasSentBefore) this.dropped.push({ work: [work], mayHaveRun: true });
      else this.waiting.unshift(work);
      throw error;
    }
  }

  async #waitUntilReady() {
    while (["starting", "busy"].includes(this.state.phase))
      await this.#askUntilAnswered(this.path, { query: WAIT });
    this.running = null;
    return this.state.phase === "ready";
  }

  /** A step runs once, however often its id is sent, so an outage loses nothing. */
  async #askUntilAnswered(path, options) {
    for (let wasSentBefore = false; ; wasSentBefore = true) {
      try {
        return await this.#ask(path, options);
      } catch (error) {
        if (error.status >= 400 && error.status < 500)
          throw Object.assign(error, { wasSentBefore });
        await new Promise((resolve) => setTimeout(resolve, 1000));
      }
    }
  }

  async #ask(path, options) {
    try {
      this.#take(await fetchJson(path, options));
      this.error = null;
    } catch (error) {
      if (error.status !== 400) this.error = error;
      throw error;
    } finally {
      this.#changed();
    }
  }

  /** A slow reply must not take the page back. */
  #take(state) {
    const [before, step] = [this.state.sight?.step ?? -1, state.sight?.step];
    if (state.phase !== "ended" && (step < before || this.state.phase === "ended")) return;
    if (before < 0 && step > 1) this.hasEarlierSteps = true;
    if (step > before)
      this.results = [...this.results, ...state.sight.results].slice(-RESULTS_KEPT);
    this.state = { ...state, sight: step >= before ? state.sight : this.state.sight };
  }

  #changed() {
    this.onchange?.();
    drawBadges();
  }

  /** Work that a reload cuts off is not sent afterwards, since the step before it may be lost. */
  toJSON() {
    const cut = { work: this.waiting, why: "the page was reloaded or closed first" };
    const dropped = [...this.dropped, ...(this.waiting.length ? [cut] : [])];
    const { run, episode, draft } = this;
    return { run, episode, draft, dropped };
  }
}

const drivers = new Map();

export function driverOf(run, episode) {
  const key = `${run}/${episode}`;
  if (!drivers.has(key)) drivers.set(key, new Driver(run, episode));
  return drivers.get(key);
}

const isOfInterest = ({ dropped, state, error }) =>
  ![403, 404].includes(error?.status) && (dropped.length > 0 || state.phase !== "ended");

/** A way back to each desktop, from every other page. */
export const liveBadges = h("span");

export function drawBadges() {
  const away = [...drivers.values()].filter((it) => !it.onchange && isOfInterest(it));
  const badges = away.map(({ run, episode, waiting, running, dropped, error }) => {
    const href = pageUrl(["live", run, episode]);
    const left = waiting.length + Boolean(running);
    if (dropped.length) return ["bad", href, "Your desktop: input was not run"];
    if (error) return ["bad", href, "Your desktop: disconnected"];
    return ["live", href, left ? `Your desktop: ${left} to run` : "Back to your desktop"];
  });
  redraw(liveBadges, badges, () =>
    badges.map(([tone, href, text]) =>
      h(`a.badge.${tone}`, { href, title: href.split("/").at(-1) }, text),
    ),
  );
}

for (const { run, episode, ...kept } of JSON.parse(sessionStorage.getItem(SAVED)) ?? [])
  Object.assign(driverOf(run, episode), kept);

setInterval(() => [...drivers.values()].filter(isOfInterest).forEach((it) => it.keep()), 1000);
addEventListener("beforeunload", (event) => {
  if ([...drivers.values()].some(({ waiting }) => waiting.length)) event.preventDefault();
});
addEventListener("pagehide", () =>
  sessionStorage.setItem(SAVED, JSON.stringify([...drivers.values()].filter(isOfInterest))),
);
