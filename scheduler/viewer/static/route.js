// All that decides what is shown is in the URL's fragment, so that any view is a link.

import { notePage, savePlace } from "./place.js";

export function pageUrl(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const search = new URLSearchParams(given).toString().replaceAll("%2C", ",");
  return `#/${parts.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

export function currentRoute() {
  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)/);
  return {
    // No name has a character that needs escaping, so none is unescaped.
    parts: path.split("/").filter(Boolean),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

/** Note a page's state in the URL, without loading the page again. */
export function setQuery(changes, { push = false } = {}) {
  const { parts, query } = currentRoute();
  const next = pageUrl(parts, { ...query, ...changes });
  if (next === location.hash) return;
  if (push) savePlace();
  history[push ? "pushState" : "replaceState"]({}, "", next);
  notePage(next, { shown: true });
}

export function openPage(target) {
  if (target) location.hash = target;
}

/** A whole number from a URL that anyone may have typed. */
export const parseCount = (text, otherwise) =>
  /^\d{1,9}$/.test(text ?? "") ? Number(text) : otherwise;
