// Plays one attempt. Frame N shows step N on the screen that came before it, and the last frame
// shows how it all ended.

import { imageUrl } from "./api.js";
import { approvalList } from "./approvals.js";
import { badge, fill, h, redraw } from "./dom.js";
import * as format from "./format.js";
import { causeBadge, diagnosisOf } from "./headline.js";
import { ending } from "./outcome.js";
import { screen } from "./screenshot.js";
import { hasProblem, kindOf, problemBadge, secondsOf, stepDetail, summaryOf } from "./step.js";

const NOT_BEGUN = { id: null, steps: [], first_screenshot: null, setup_log: "" };

export class Player {
  frame = 0;
  /** It may lie ahead of `frame`, since a running attempt's steps arrive late. */
  #wanted;
  #approvals;
  #timeline = h("div.timeline");
  #caption = h("span.caption");
  #list = h("ol.steps", { "aria-label": "Steps", tabindex: 0 });
  #items = [];

  /** `onmove` is called whenever the user may have changed the frame. */
  constructor(view, { attempt, step, user, onmove }) {
    this.#approvals = approvalList({ linked: false, user });
    this.screen = screen(view.screen);
    this.chosen = attempt;
    this.onmove = onmove;
    this.transport = h("div.transport", this.#timeline, this.#caption);
    this.node = h(
      "div.player",
      h("div.stage", this.screen.node, this.transport),
      h("div.sidebar", this.#approvals.node, this.#list),
    );
    this.#wanted = step ? step - 1 : isLive(view) ? Infinity : 0;
    this.update(view);
  }

  get attempt() {
    const { attempts, result } = this.view;
    const withId = (id) => attempts.find((attempt) => attempt.id === id);
    return withId(this.chosen) ?? withId(result?.attempt) ?? attempts.at(-1) ?? NOT_BEGUN;
  }

  get last() {
    return this.attempt.steps.length;
  }

  get isAtEnd() {
    return this.frame === this.last;
  }

  /** The step to name in a link: none while it follows a running episode. */
  get step() {
    return this.#wanted === Infinity && isLive(this.view) ? null : this.frame + 1;
  }

  update(view) {
    this.view = view;
    const { id, steps, running } = this.attempt;
    redraw(this.#list, [id, steps.length, running, view.outcome], () => this.#stepItems());
    redraw(this.#timeline, [id, steps.length], () => this.#ticks());
    const room = this.#list.clientHeight;
    this.#approvals.update(view.ask ? [{ ...view.ask, owner: view.owner }] : []);
    this.#draw();
    if (this.#list.clientHeight !== room) this.reveal();
  }

  choose(attempt) {
    this.chosen = attempt;
    this.#wanted = 0;
    this.update(this.view);
    this.onmove();
  }

  /** On the last frame of a running episode, it moves on with each new step. */
  jump(frame) {
    this.show(frame >= this.last ? Infinity : frame);
    this.onmove();
  }

  move(by) {
    this.jump(this.frame + by);
  }

  /** Show this frame, or the nearest that there is. */
  show(frame) {
    this.#wanted = Math.max(frame, 0);
    this.#draw();
  }

  #draw() {
    const { id, steps, first_screenshot, running } = this.attempt;
    const frame = Math.min(this.#wanted, this.last);
    const hasMoved = !this.#items[frame].classList.contains("current");
    this.frame = frame;
    const shots = [first_screenshot, ...steps.map((step) => step.screenshot)];
    const latest = shots.slice(0, frame + 1).findLast(Boolean);
    const isSeen = shots[frame] && this.view.sees_screen;
    const placeholder = isLive(this.view) ? "Waiting for the desktop…" : "There is no screenshot.";
    this.screen.show(latest, shots[frame] ? (this.view.marks[id]?.[frame] ?? []) : [], placeholder);
    shots
      .slice(frame + 1, frame + 3)
      .filter(Boolean)
      .forEach(imageUrl);

    const seen = isSeen ? `on the screen ${afterStep(frame)}` : "for which the model saw no screen";
    let caption = `Step ${frame + 1} of ${this.last}, ${seen}`;
    if (frame === this.last)
      caption = running
        ? "The screen now"
        : shots[frame]
          ? `The screen at the end, ${afterStep(frame)}`
          : "The last screen taken";
    fill(this.#caption, latest && caption);
    [...this.#timeline.children].forEach((tick, index) =>
      tick.classList.toggle("current", index === frame),
    );
    this.#items.forEach((item, index) => {
      const isCurrent = index === frame;
      item.classList.toggle("current", isCurrent);
      const draw = () =>
        index < this.last ? stepDetail(steps[index]) : ending(this.view, this.attempt);
      // Whoever follows a running episode wants to see what it has just done.
      const isOpen = isCurrent || (running && frame === this.last && index === frame - 1);
      const status = index === this.last && [this.view.waiting, this.view.ask?.id];
      redraw(item.lastChild, [isOpen, status], () => isOpen && draw());
    });
    if (hasMoved) this.reveal();
  }

  /** Scroll the list, and never the page. */
  reveal() {
    const [item, list] = [this.#items[this.frame], this.#list];
    // A list that is short, or runs off the screen, has the step at its very top.
    const isRoomy = list.clientHeight > 300 && list.getBoundingClientRect().bottom <= innerHeight;
    const lowest = item.offsetTop + item.offsetHeight - list.clientHeight + 40;
    const nearest = Math.min(Math.max(list.scrollTop, lowest), item.offsetTop - 40);
    list.scrollTop = isRoomy ? nearest : item.offsetTop;
  }

  #stepItems() {
    const item = (index, number, text, ...end) => {
      const onclick = () => getSelection().isCollapsed && this.jump(index);
      return h(
        "li",
        h("div.line", { onclick }, h("span.index", number), h("span.step-text", text), end),
        h("div.detail"),
      );
    };
    const diagnosis = diagnosisOf(this.view, this.attempt);
    const steps = this.attempt.steps.map((step, index) =>
      item(
        index,
        index + 1,
        summaryOf(step),
        diagnosis?.step === index + 1 && causeBadge(diagnosis),
        problemBadge(step),
        kindOf(step) !== "control" && badge(kindOf(step), kindOf(step)),
      ),
    );
    const isOver = this.attempt.id ? !this.attempt.running : !isLive(this.view);
    this.#items = [...steps, item(this.last, isOver ? "■" : "…", isOver ? "The end" : "Now")];
    return this.#items;
  }

  /** Each step's width is its share of the time. */
  #ticks() {
    const tick = (index, tone, title, seconds) =>
      h(`button.${tone}`, {
        title,
        tabindex: -1,
        style: { flexGrow: seconds },
        onclick: (event) => {
          event.target.blur();
          this.jump(index);
        },
      });
    const ticks = this.attempt.steps.map((step, index) => {
      const seconds = secondsOf([...step.calls, ...step.actions]);
      const title = `Step ${index + 1}, ${format.duration(seconds)}`;
      return tick(index, hasProblem(step) ? "bad" : kindOf(step), title, 1 + 1000 * seconds);
    });
    return [ticks, tick(this.last, "finish", "The end", 0)];
  }
}

export const isLive = ({ outcome }) => outcome === "running" || outcome === "queued";

/** A screen has the number that `--step` takes for it. */
export const afterStep = (step) => (step ? `after step ${step}` : "after set-up");
