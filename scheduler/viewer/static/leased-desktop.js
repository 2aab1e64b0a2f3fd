// A leased desktop, driven by a person: mouse and keyboard on its screen, and a shell beside it.

import { fetchJson, imageUrl, poll, send } from "./api.js";
import { badge, empty, fill, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { captureInput } from "./input.js";
import { checklist } from "./outcome.js";
import { pageUrl } from "./route.js";
import { actionDetail } from "./step.js";

const WAIT = { wait: 10 };
const COMMAND_SECONDS = 60;
const LOG_KEPT = 200;
const HINT = "Click the screen to give it the keyboard and the wheel. Shift+Esc takes them back.";
const STATUSES = {
  starting: ["", "Setting up"],
  ready: ["good", "Live"],
  busy: ["live", "Working"],
};

const bash = (command) => ({ name: "bash", kind: "cli", command, time_limit: COMMAND_SECONDS });
const gui = (lines) => bash(["python3 <<'EOF'", "import pyautogui", ...lines, "EOF"].join("\n"));

/** Sends what a person does, one step at a time and in order. */
class StepQueue {
  state = { phase: "starting" };
  /** Actions, and lists of pyautogui's lines, which grow until their turn comes. */
  #queue = [];
  #isSending = false;

  constructor(path, signal, { onchange, onerror }) {
    Object.assign(this, { path, signal, onchange, onerror });
  }

  get isBusy() {
    return this.#isSending;
  }

  async refresh(query) {
    this.#setState(await fetchJson(this.path, { query, signal: this.signal }));
  }

  add(work) {
    const last = this.#queue.at(-1);
    if (Array.isArray(work) && Array.isArray(last)) last.push(...work);
    else this.#queue.push(work);
    if (!this.#isSending) this.#drain();
  }

  async #drain() {
    this.#isSending = true;
    this.onchange();
    try {
      while ((await this.#waitUntilReady()) && this.#queue.length) {
        const work = this.#queue.shift();
        const actions = [Array.isArray(work) ? gui(work) : work];
        const body = { step: this.state.sight.step + 1, actions };
        const options = { body, query: WAIT, signal: this.signal };
        this.#setState(await fetchJson(`${this.path}/steps`, options));
      }
    } catch (error) {
      this.onerror(error);
    }
    // What was meant to follow a step that failed could do harm without it.
    this.#queue = [];
    this.#isSending = false;
    this.onchange();
  }

  async #waitUntilReady() {
    while (["starting", "busy"].includes(this.state.phase)) await this.refresh(WAIT);
    return this.state.phase === "ready";
  }

  /** A slow reply must not take the page back. */
  #setState(state) {
    const isStale = (state.sight?.step ?? Infinity) < (this.state.sight?.step ?? 0);
    if (isStale || this.state.phase === "ended") return;
    this.state = state;
    this.onchange();
  }
}

export async function leasedDesktopPage({ parts: [run, id], signal }) {
  const episode = pageUrl(["runs", run, id]);
  const [head, stage, log] = [h("div"), h("div.stage"), h("ol.steps.transcript")];
  const problem = h("p.wrong", { role: "alert" });
  const image = h("img", { alt: "The desktop", draggable: "false" });
  const steps = new StepQueue(`desktops/${run}/${id}`, signal, {
    onchange: draw,
    onerror: (error) => signal.aborted || fill(problem, error.message),
  });
  let flush = () => {};
  let drawnStep;

  function perform(action) {
    flush();
    fill(problem);
    steps.add(action);
  }

  const line = h("input", {
    "aria-label": "Shell command",
    placeholder: "A shell command, then Enter",
    spellcheck: "false",
    onkeydown: ({ key }) => {
      if (key !== "Enter" || !line.value.trim()) return;
      perform(bash(line.value));
      line.value = "";
    },
  });
  const done = { name: "terminate", kind: "control", command: "success" };
  const grade = h("button.primary", { onclick: () => perform(done) }, "Grade and end");

  function draw() {
    const { state } = steps;
    const phase = steps.isBusy && state.phase === "ready" ? "busy" : state.phase;
    const { sight: observation, waiting, result } = state;
    const shown = [phase, waiting, result, observation?.instruction];
    redraw(head, shown, () => heading(id, state, phase));
    line.disabled = grade.disabled = !observation || phase === "ended";
    if (!observation) return fill(stage, empty(phase === "ended" ? "It has ended" : "Setting up…"));
    if (drawnStep === undefined) fill(stage, display(observation), h("p.muted.small", HINT));
    if (observation.step === drawnStep) return;
    drawnStep = observation.step;
    if (observation.screenshot)
      imageUrl(observation.screenshot).then((url) => show(url, observation.step), reportError);
    log.append(...observation.results.map((it) => h("li.detail", actionDetail(it))));
    while (log.childElementCount > LOG_KEPT) log.firstChild.remove();
    log.scrollTop = log.scrollHeight;
  }

  function display(observation) {
    const style = { aspectRatio: `${observation.width} / ${observation.height}` };
    const about = { style, tabindex: 0, role: "application", "aria-label": "Live desktop" };
    const frame = h("div.screen.interactive", about, image);
    frame.style.setProperty("--ratio", observation.width / observation.height);
    flush = captureInput(frame, observation, (lines) => steps.add(lines));
    return frame;
  }

  function show(url, step) {
    if (step === drawnStep) image.src = url;
  }

  // The screen also changes by itself, as when a page loads.
  let previewUrl;
  async function load() {
    if (steps.isBusy) return;
    await steps.refresh();
    if (steps.state.phase !== "ready") return;
    const step = drawnStep;
    const png = await (await send(`${steps.path}/screen`, { signal })).blob();
    if (!png.size) return;
    URL.revokeObjectURL(previewUrl);
    show((previewUrl = URL.createObjectURL(png)), step);
  }
  await poll(signal, load, () => steps.state.phase !== "ended" && 1);

  const node = h(
    "div.page.wide",
    h("div.headline", head, h("div.end.heading", h("a", { href: episode }, "Its record"), grade)),
    h("div.player.live-desktop", stage, h("div.sidebar", log, problem, line)),
  );
  return { node, crumbs: [[run, pageUrl(["runs", run])], [id, episode], ["Live"]] };
}

function heading(id, { sight: observation, waiting, result }, phase) {
  const checkpoints = Object.entries(result?.checkpoints ?? {});
  const ending =
    result?.status === "scored"
      ? badge(result.score === 1 ? "good" : "part", `Score ${format.number(result.score, 2)}`)
      : format.outcome(result?.status ?? "failed");
  return [
    h(
      "div.heading",
      h("h1", id),
      phase === "ended" ? ending : badge(...STATUSES[phase]),
      h("span.muted", waiting ?? result?.error),
    ),
    observation && h("p.instruction", observation.instruction),
    checkpoints.length > 0 && checklist(checkpoints),
  ];
}
