// A leased desktop, driven by a person: mouse and keyboard on its screen, and a shell beside it.

import { connection, imageUrl, send } from "./api.js";
import { badge, empty, fill, h, pre, redraw } from "./dom.js";
import { bash, drawBadges, driverOf, ending, wordsFor } from "./driver.js";
import { instruction } from "./headline.js";
import { captureInput } from "./input.js";
import { checklist } from "./outcome.js";
import { AT_REST, poll } from "./polling.js";
import { pageUrl } from "./route.js";
import { actionDetail } from "./step.js";

const HINT = "Click the screen to give it the keyboard and the wheel. Shift+Esc takes them back.";
const STATUSES = {
  starting: ["", "Setting up"],
  ready: ["good", "Live"],
  busy: ["live", "Working"],
};

export async function leasedDesktopPage({ parts: [run, id], signal }) {
  const [driver, episode] = [driverOf(run, id), pageUrl(["runs", run, id])];
  const [head, stage, pending] = [h("div"), h("div.stage"), h("div.pending", { role: "status" })];
  const log = h("ol.steps.transcript", { tabindex: 0, "aria-label": "What you did" });
  const problem = h("p.wrong", { role: "alert" });
  const image = h("img", { alt: "The desktop", draggable: "false" });
  let flush = () => {};
  let drawnStep;

  function perform(action) {
    flush();
    driver.add(action);
  }

  const line = h("input", {
    "aria-label": "Shell command",
    placeholder: "A shell command, then Enter",
    spellcheck: "false",
    value: driver.draft,
    oninput: () => (driver.draft = line.value),
    onkeydown: ({ key }) => {
      if (key !== "Enter" || !line.value.trim()) return;
      perform(bash(line.value));
      line.value = driver.draft = "";
    },
  });
  const done = { name: "terminate", kind: "control", command: "success" };
  const grade = h("button.primary", { onclick: () => perform(done) }, "Grade and end");
  const onclick = () => driver.giveBack().catch((error) => fill(problem, error.message));
  const giveBack = h("button", { onclick }, "Give back");

  function draw() {
    const { state, isBusy, running, waiting, dropped } = driver;
    const phase = isBusy && state.phase === "ready" ? "busy" : state.phase;
    const error = driver.isOver ? null : driver.error;
    const { sight: observation } = state;
    const shown = [phase, state.waiting, state.result, observation?.instruction, error?.message];
    redraw(head, shown, () => heading(id, state, phase, error));
    redraw(pending, [running, waiting, dropped], () => unfinished(driver));
    giveBack.disabled = phase === "ended" || Boolean(error);
    line.disabled = !observation || phase === "ended";
    grade.disabled = line.disabled || Boolean(error);
    stage.classList.toggle("inert", giveBack.disabled);
    if (!observation) return fill(stage, empty(phase === "ended" ? "It has ended" : "Setting up…"));
    if (drawnStep === undefined) fill(stage, display(observation), h("p.muted.small", HINT));
    if (observation.step === drawnStep) return;
    drawnStep = observation.step;
    // The next look at the screen makes up for a picture that does not come.
    if (observation.screenshot)
      imageUrl(observation.screenshot).then(
        (url) => show(url, observation.step),
        () => {},
      );
    fill(
      log,
      driver.hasEarlierSteps &&
        h(
          "li.detail",
          h("p.muted", "The earlier steps are in ", h("a", { href: episode }, "the record"), "."),
        ),
      driver.results.map((it) => h("li.detail", actionDetail(it))),
    );
    log.scrollTop = log.scrollHeight;
  }

  function display(observation) {
    const style = { aspectRatio: `${observation.width} / ${observation.height}` };
    const about = { style, tabindex: 0, role: "application", "aria-label": "Live desktop" };
    const frame = h("div.screen.interactive", about, image);
    frame.style.setProperty("--ratio", observation.width / observation.height);
    flush = captureInput(frame, observation, (lines) => driver.add(lines));
    return frame;
  }

  function show(url, step) {
    if (step === drawnStep) image.src = url;
  }

  // The screen also changes by itself, as when a page loads.
  let previewUrl;
  async function load() {
    if (driver.isBusy) return draw();
    await driver.refresh();
    if (driver.state.phase !== "ready") return;
    const step = drawnStep;
    const png = await (await send(`${driver.path}/screen`, { signal })).blob();
    if (!png.size) return;
    URL.revokeObjectURL(previewUrl);
    show((previewUrl = URL.createObjectURL(png)), step);
  }
  driver.onchange = draw;
  signal.addEventListener("abort", () => {
    flush();
    driver.onchange = null;
    if (driver.state.phase === "ended") driver.dismissDropped(); // The user has seen it here.
    drawBadges();
  });
  await poll(signal, load, () => (driver.isOver ? AT_REST : 1));

  const record = h("a", { href: episode }, "Its record");
  const node = h(
    "div.page.wide",
    h("div.headline", head, h("div.end.heading", record, giveBack, grade)),
    h("div.player.live-desktop", stage, h("div.sidebar", log, pending, problem, line)),
  );
  const shown = () => {
    drawBadges();
    log.scrollTop = log.scrollHeight;
  };
  return { node, shown, crumbs: [[run, pageUrl(["runs", run])], [id, episode], ["Desktop"]] };
}

/** What was entered and has no result: under way, in line, or never run. */
function unfinished(driver) {
  const item = (label, work) =>
    h("div", h("span.muted.small", label), pre(wordsFor(work), "command"));
  const notRun = ({ work, why, mayHaveRun }) => [
    h(
      "p.wrong.small",
      mayHaveRun ? "No answer came, so this may have run:" : `Not run, as ${why}:`,
    ),
    work.map((it) => pre(wordsFor(it), "command")),
  ];
  return [
    driver.dropped.length > 0 && [
      driver.dropped.map(notRun),
      h("button.link.small", { onclick: () => driver.dismissDropped() }, "Dismiss"),
    ],
    // Mouse and keys are over too soon to be worth a line.
    driver.running?.name && item("Running", driver.running),
    driver.waiting.filter((work) => work.name).map((work) => item("Next", work)),
  ];
}

function status({ waiting, result }, phase, error) {
  if (!error) return phase === "ended" ? ending(result) : [...STATUSES[phase], waiting];
  const ifStopped = "If its command has stopped, the desktop was given back.";
  return ["bad", "Disconnected", connection.isLocal ? ifStopped : error.message];
}

function heading(id, state, phase, error) {
  const checkpoints = Object.entries(state.result?.checkpoints ?? {});
  const [tone, words, note] = status(state, phase, error);
  return [
    h("div.heading", h("h1", id), badge(tone, words), h("span.muted", note)),
    state.sight && instruction(state.sight.instruction),
    checkpoints.length > 0 && checklist(checkpoints),
  ];
}
