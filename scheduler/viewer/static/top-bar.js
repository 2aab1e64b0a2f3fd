// The bar over every page: where the user is, what waits for them, and who they are.

import { fetchJson } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { liveBadges } from "./driver.js";
import { pinBadge } from "./pin.js";
import { AT_REST, poll } from "./polling.js";
import { mayDecide } from "./session.js";
import { showHelp } from "./shortcuts.js";

const THEME = "deskfarm.theme";

const [crumbs, badges, tools] = ["crumbs", "badges", "tools"].map((id) =>
  document.getElementById(id),
);
let shownUser;
let session = new AbortController();

export function showTrail(trail, onreturn) {
  document.title = [...trail.map(([text]) => text).reverse(), "deskfarm"].join(" · ");
  const crumb = ([text, href]) =>
    href ? h("a", { href, onclick: onreturn }, text) : h("span", text);
  fill(crumbs, trail.map(crumb));
}

export function showUser(user, signOut) {
  if (user === shownUser) return;
  shownUser = user;
  session.abort();
  session = new AbortController();
  const button = (name, text, onclick) => h(`button.quiet.${name}`, { onclick }, text);
  fill(
    tools,
    button("theme", "Theme", switchTheme),
    user && [button("keys", "Keys", showHelp), button("user", `Sign out ${user.name}`, signOut)],
  );
  fill(badges, user && [approvalsBadge(user, session.signal), liveBadges, pinBadge]);
}

/** It counts only what this user may decide. */
function approvalsBadge(user, signal) {
  const node = h("span");
  let isFirst = true;
  const load = async () => {
    const request = fetchJson("browse/approvals", { signal });
    const held = await (isFirst ? request.catch(() => []) : request);
    isFirst = false;
    const { length } = held.filter(({ owner }) => mayDecide(user, owner));
    const link = () => h("a.badge.part", { href: "#/asks" }, `${length} to approve`);
    redraw(node, length, () => length > 0 && link());
  };
  poll(signal, load, () => AT_REST);
  return node;
}

export function switchTheme() {
  const root = document.documentElement.dataset;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.theme = (root.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, root.theme === system ? "" : root.theme);
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
