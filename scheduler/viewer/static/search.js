// What the lists of runs and of jobs share: their heading, and its search box.

import { h } from "./dom.js";
import { setQuery } from "./route.js";

const LISTS = { Runs: "#/", Jobs: "#/jobs" };

export function listHeading(current, search) {
  const title = ([name, href]) => (name === current ? h("h1", name) : h("a.other", { href }, name));
  return h("div.heading", Object.entries(LISTS).map(title), h("div.end", search));
}

export function searchBox(label, placeholder, value, onchange) {
  const oninput = ({ target }) => {
    setQuery({ q: target.value });
    onchange();
  };
  return h("input", { type: "search", placeholder, "aria-label": label, value, oninput });
}

const plain = (text) => text.toLowerCase().replaceAll("_", " ");

/**
 * Whether each word of `text` is in what a row shows, or in `fields`. A word with `=` is looked for
 * in `settings` instead, and may be cut short, unless it ends in a number.
 */
export function matches(text, row, fields, settings) {
  const shown = plain([...[...row.cells].map((cell) => cell.textContent), ...fields].join("\n"));
  const sets = (word) => (setting) =>
    /=[\d.]+$/.test(word) ? setting === word : setting.startsWith(word);
  const isFound = (word) =>
    word.includes("=") ? settings.map(plain).some(sets(word)) : shown.includes(word);
  return text.trim().split(/\s+/).map(plain).every(isFound);
}
