// The buttons and keys that move a player, or two together.

import { fill, h } from "./dom.js";

const PLAY_MS = 1100;

/** `played` has `move(by)`, `jump(frame)` and `isAtEnd`. */
export function controls(played, signal) {
  let timer = null;
  const stop = () => {
    clearInterval(timer);
    timer = null;
    fill(play, "Play");
  };
  const toggle = () => {
    if (timer) return stop();
    if (played.isAtEnd) played.jump(0);
    fill(play, "Pause");
    timer = setInterval(() => (played.isAtEnd ? stop() : played.move(1)), PLAY_MS);
  };
  const manually = (act) => () => {
    stop();
    act();
  };
  signal.addEventListener("abort", stop);
  const play = h("button.play", { onclick: toggle }, "Play");
  const [back, on] = [-1, 1].map((by) => manually(() => played.move(by)));
  const node = h(
    "span.buttons",
    h("button", { onclick: back, "aria-label": "Previous step" }, "←"),
    play,
    h("button", { onclick: on, "aria-label": "Next step" }, "→"),
  );
  const keys = [
    [["ArrowRight", "j"], "Next step", on],
    [["ArrowLeft", "k"], "Previous step", back],
    [["Home", "g"], "First step", manually(() => played.jump(0))],
    [["End", "G"], "The end, or follow it live", manually(() => played.jump(Infinity))],
    [[" "], "Play or pause", toggle],
  ];
  return { node, keys, stop };
}
