// Buttons whose press cannot be taken back. A button that has just appeared or moved ignores a
// press, which was aimed at whatever was there before.

import { h } from "./dom.js";

const ARMING_MS = 500;
const CHECK_MS = 100;

const places = new WeakMap();

export function guardedButton(name, text, act) {
  const button = h(
    `${name}.guarded`,
    {
      "aria-disabled": "true",
      // A double click's second click, like a key that is held down, is no second decision.
      onclick: ({ detail }) => isArmed(button) && detail < 2 && act(),
      onkeydown: (event) => event.repeat && event.key !== "Tab" && event.preventDefault(),
    },
    text,
  );
  return button;
}

/** The button's place in the page, which the user's own scrolling does not change. */
function layoutOf(button) {
  const layout = [document.documentElement.scrollHeight];
  for (let it = button; it; it = it.offsetParent) layout.push(it.offsetLeft, it.offsetTop);
  return layout.join();
}

function isArmed(button) {
  const { x, y } = button.getBoundingClientRect();
  const [now, layout, last] = [performance.now(), layoutOf(button), places.get(button)];
  const hasMoved = !last || ((x !== last.x || y !== last.y) && layout !== last.layout);
  const since = hasMoved ? now : last.since;
  places.set(button, { x, y, layout, since });
  const isReady = now - since >= ARMING_MS;
  button.ariaDisabled = String(!isReady);
  return isReady;
}

/** Dim the buttons that have moved, and arm those that have come to rest. */
export const updateGuards = () => document.querySelectorAll("button.guarded").forEach(isArmed);

setInterval(updateGuards, CHECK_MS);
