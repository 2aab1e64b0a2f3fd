// Buttons whose press cannot be taken back. One that has just appeared or moved ignores a press,
// which was aimed at whatever was there before.

import { h } from "./dom.js";

const STEADY_MS = 500;
const LOOK_MS = 100;

const places = new WeakMap();

export function steadyButton(name, text, act) {
  const button = h(
    `${name}.steady`,
    {
      "aria-disabled": "true",
      // A double click's second click, like a key that is held down, is no second decision.
      onclick: ({ detail }) => isSteady(button) && detail < 2 && act(),
      onkeydown: (event) => event.repeat && event.key !== "Tab" && event.preventDefault(),
    },
    text,
  );
  return button;
}

/** What a user's own scrolling leaves as it is. */
function layoutOf(button) {
  const layout = [document.documentElement.scrollHeight];
  for (let it = button; it; it = it.offsetParent) layout.push(it.offsetLeft, it.offsetTop);
  return layout.join();
}

function isSteady(button) {
  const { x, y } = button.getBoundingClientRect();
  const [now, layout, last] = [performance.now(), layoutOf(button), places.get(button)];
  const hasMoved = !last || ((x !== last.x || y !== last.y) && layout !== last.layout);
  const since = hasMoved ? now : last.since;
  places.set(button, { x, y, layout, since });
  const isReady = now - since >= STEADY_MS;
  button.ariaDisabled = String(!isReady);
  return isReady;
}

/** Dim those that have moved, and light those that have come to rest. */
export const checkSteadiness = () => document.querySelectorAll("button.steady").forEach(isSteady);

setInterval(checkSteadiness, LOOK_MS);
