// Going back to a step of an episode: to open its desktop, or to branch from it.
//
// A state is named by the step that it comes after, here, under the screen, and in `--step`.

import { fetchJson } from "./api.js";
import { commandLine, fill, h } from "./dom.js";
import { showDialog } from "./overlay.js";
import { afterStep } from "./player.js";
import { openPage, pageUrl } from "./route.js";

const isStop = ({ name, refusal }) => ["terminate", "answer"].includes(name) && !refusal;

/** Nothing can follow such a step, as `check_step` in `core/branching.py` has it. */
function hasEndedByItsLastStep({ result }, { id, steps }) {
  const isCutShort = ["max_seconds", "desktop_broken", "unparseable"].includes(result?.stop_reason);
  return (
    steps.length > 0 && (steps.at(-1).actions.some(isStop) || (isCutShort && result.attempt === id))
  );
}

export const canGoBack = ({ id, running, first_screenshot, steps }) =>
  Boolean(id) && !running && Boolean(first_screenshot || steps.length);

/** The commands start from the attempt that was scored, or else from the last that took a step. */
function isChosenByCommands({ result, attempts }, attempt) {
  if (result?.status === "scored") return result.attempt === attempt.id;
  return attempt === (attempts.findLast(({ steps }) => steps.length) ?? attempts.at(-1));
}

export function showGoingBack(run, episode, { view, attempt, frame, last }) {
  const latest = hasEndedByItsLastStep(view, attempt) ? last - 1 : last;
  const shown = frame < last ? `the screen shown, to take step ${frame + 1} again` : "the end";
  const states = [
    frame > latest ? [latest, `step ${last} ended the episode`] : [frame, shown],
    ...(frame < latest ? [[frame + 1, "to go on from it"]] : []),
  ];
  const ways = h("div.section");
  const choose = (step) =>
    fill(ways, waysBack({ run, episode, attempt: attempt.id, step }, view, attempt));
  const choice = ([step, purpose], index) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: "state",
        checked: !index && "",
        onchange: () => choose(step),
      }),
      h("span", h("strong", afterStep(step).replace(/^a/, "A")), `: ${purpose}`),
    );
  choose(states[0][0]);
  showDialog(
    "Branch or open the desktop",
    h("fieldset.states", { "aria-label": "State" }, states.map(choice)),
    ways,
  );
}

function waysBack(point, view, attempt) {
  const { run, episode, step } = point;
  const problem = h("p.wrong", { role: "alert" });
  const open = h("button.primary", { onclick: lease }, "Open the desktop");
  async function lease() {
    open.disabled = true;
    try {
      const leased = await fetchJson("browse/desktops", { body: point });
      openPage(pageUrl(["live", leased.run, leased.episode]));
    } catch (error) {
      fill(problem, error.message);
      open.disabled = false;
    }
  }
  const opening = [
    h("h3", "Try it yourself"),
    h("div.heading", open, h("span.muted", "It replays the steps on a new desktop.")),
    problem,
  ];
  if (!isChosenByCommands(view, attempt))
    return [opening, h("p.muted", "A branch starts only from the attempt that counts.")];
  const policy = view.is_a_clients ? " policy=openai policy.url=URL policy.model=MODEL" : "";
  return [
    opening,
    commandLine(`deskfarm open ${episode} --run ${run} --step ${step}`),
    h("h3", "Let a model play on"),
    commandLine(`deskfarm branch ${run} ${episode} --step ${step}${policy}`),
    h(
      "p.muted",
      "Add any keys of a run, such as ",
      h("code", "samples=8 policy.temperature=1"),
      ".",
    ),
  ];
}
