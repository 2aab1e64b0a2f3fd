// The only place where elements are made. A string always becomes text, and never markup.

// Control codes and direction marks could make a command read as another.
const INVISIBLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  const named = (mark) => `‹${mark.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}›`;
  return String(text).replace(INVISIBLE, named);
}

/** `h("a.quiet", {href}, "text", node, [more])`. Null, false and "" are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (isGiven(value)) element.setAttribute(key, value);
  }
  element.classList.add(...classes.filter(Boolean));
  return fill(element, rest);
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => isGiven(child) && child !== "");
  element.replaceChildren(...shown.map((it) => (it instanceof Node ? it : visible(it))));
  return element;
}

const drawnFrom = new WeakMap();

/** Draw again only if `data` has changed, so that polling spares selections, scrolls and focus. */
export function redraw(element, data, draw) {
  const signature = JSON.stringify([data]);
  if (drawnFrom.get(element) === signature) return false;
  drawnFrom.set(element, signature);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, draw());
  if (focused) {
    element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
  return true;
}

export const share = (fraction) => `${(100 * fraction).toFixed(3)}%`;

export const badge = (tone, text, title) => h(`span.badge.${tone}`, { title }, text);

export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));

/** It may scroll, so the keyboard must be able to reach it. */
export const pre = (text, tone = "") =>
  h(`pre.${tone}`, { tabindex: 0 }, text.replaceAll("\r\n", "\n").trimEnd());

/** Names and values. Those without a value are left out. */
export function facts(entries) {
  const given = entries.filter(([, value]) => isGiven(value) && value !== "");
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const tile = (title, value, note) =>
  h("div", h("h3", title), h("b", value), h("span.muted.small", note));

/** A command to copy. A page that is not on HTTPS or loopback has no clipboard. */
export function commandLine(text, purpose) {
  const copy = () => navigator.clipboard.writeText(text).then(() => fill(button, "Copied"));
  const button = navigator.clipboard && h("button", { onclick: copy }, "Copy");
  return h("div.command-line", purpose && h("span.muted", purpose), h("code", text), button);
}

const NEWS_MS = 10_000;

/** Say something for a moment, over whichever page is open. */
export function announce(text) {
  const news = h("span", text);
  fill(document.getElementById("news"), news);
  setTimeout(() => news.remove(), NEWS_MS);
}
