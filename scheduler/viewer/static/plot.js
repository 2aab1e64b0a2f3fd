// A chart of values by step. All is placed in shares of the frame, so it needs no measuring.

import { fill, h, share, svg } from "./dom.js";
import { number, range } from "./format.js";

const DOTS_SHOWN = 60;

/** Round values, about `count` gaps apart, from at or under `low` to at or over `high`. */
function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low || 1) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((times) => times * power >= rough * 0.999);
  const first = Math.floor(low / gap + 1e-9);
  const last = Math.max(Math.ceil(high / gap - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * gap);
}

const extent = (values) => [Math.min, Math.max].map((f) => values.reduce((a, b) => f(a, b)));

const scale = (low, high) => (value) => (value - low) / (high - low);

/**
 * `line` and `dots` are points `{step, value}` in order of step. One with a `high` is a range.
 * A dot may also have a `tone`, and an `href` with a `label`. `write` gives a value in words, and
 * `note` is the heading's end.
 */
export function plot({ title, write, line, dots = line.length > DOTS_SHOWN ? [] : line, note }) {
  const points = [...line, ...dots];
  const [low, high] = extent(points.flatMap(({ value, high = value }) => [value, high]));
  // A flat curve has no range of its own, so it is set against 0.
  const isFlat = high - low <= 1e-4 * Math.abs(high);
  const levels = isFlat ? ticks(Math.min(low, 0), Math.max(high, 0), 3) : ticks(low, high, 3);
  const [from, last] = extent(points.map(({ step }) => step));
  const to = Math.max(last, from + 1);
  const [x, y] = [scale(from, to), scale(levels[0], levels.at(-1))];
  const place = ({ step, value }) => ({ left: share(x(step)), bottom: share(y(value)) });
  const steps = ticks(from, to, 6, 1).filter((step) => step >= from && step <= to);

  const reading = h("span.reading");
  const cursor = h("span.cursor", { hidden: "" });
  const readable = note ? dots : line;
  const say = ({ step, value, high = value, label }) => [
    h("b", range({ low: value, high }, write)),
    ` at ${label ?? `step ${step}`}`,
  ];
  const rest = () => {
    cursor.hidden = true;
    fill(reading, note ?? say(line.at(-1)));
  };
  const follow = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const off = ({ step }) => Math.abs(x(step) - (clientX - left) / width);
    const nearest = readable.reduce((a, b) => (off(b) < off(a) ? b : a));
    cursor.hidden = false;
    cursor.style.left = place(nearest).left;
    fill(reading, say(nearest));
  };
  rest();

  const dot = ({ tone = "", href, label, ...point }) =>
    h(`${href ? "a" : "span"}.point.${tone}`, {
      style: place(point),
      href,
      "data-key": href,
      "aria-label": href && `${label}: ${write(point.value)}`,
    });
  const corner = (step, value) => `${x(step)},${1 - y(value)}`;
  const path = line.map(({ step, value }) => corner(step, value)).join(" ");
  const back = line.toReversed().map(({ step, value, high = value }) => corner(step, high));
  return h(
    "section.card.curve",
    { "aria-label": title },
    h("h3", title, reading),
    h(
      "div.frame",
      { onpointermove: follow, onpointerleave: rest },
      levels.map((it) => h("span.level", { style: { bottom: share(y(it)) } }, h("i", write(it)))),
      steps.map((it) => h("i.tick", { style: { left: share(x(it)) } }, number(it))),
      svg(
        "svg",
        { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
        line.some(({ value, high }) => high > value) &&
          svg("polygon", { points: `${path} ${back.join(" ")}` }),
        svg("polyline", { points: path }),
      ),
      cursor,
      dots.map(dot),
    ),
  );
}
