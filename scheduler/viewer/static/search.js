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

export const matches = (fields, text) =>
  fields.join("\n").toLowerCase().includes(text.toLowerCase());
