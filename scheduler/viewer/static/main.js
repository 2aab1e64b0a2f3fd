// Signs in, and shows the page that the URL names.
//
// A page is `async ({parts, query, signal, user}) => ({node, crumbs, keys, shown})`. The one before
// stays until it is ready, and `signal` aborts when it is left.

import { ask, token, watch } from "./api.js";
import { asksPage } from "./asks.js";
import { comparePage } from "./compare.js";
import { empty, fill, h, redraw } from "./dom.js";
import { episodePage } from "./episode.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { bind, showHelp } from "./keys.js";
import { livePage } from "./live.js";
import { pairPage, pinned, taskPage } from "./pair.js";
import { go, here } from "./route.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { signIn, takeTokenFromUrl } from "./signin.js";
import { variantPage } from "./variant.js";

const NAME = "/[A-Za-z0-9][\\w.-]*";
const PAGES = [
  ["", runsPage],
  ["/asks", asksPage],
  [`/runs${NAME}`, runPage],
  [`/runs${NAME}${NAME}`, episodePage],
  [`/live${NAME}${NAME}`, livePage],
  [`/compare(${NAME}){2,}`, comparePage],
  [`/pair(${NAME}){4}`, pairPage],
  [`/task(${NAME}){2}`, taskPage],
  ["/jobs", jobsPage],
  [`/jobs${NAME}`, jobPage],
  [`/jobs${NAME}${NAME}`, variantPage],
];
const THEME = "deskfarm.theme";

const [main, crumbs, tools] = ["page", "crumbs", "tools"].map((id) => document.getElementById(id));
let visit = new AbortController();
let session = new AbortController();
let user = null;

async function navigate() {
  if (takeTokenFromUrl()) user = null;
  visit.abort();
  const { signal } = (visit = new AbortController());
  const { parts, query } = here();
  const path = parts.map((part) => `/${part}`).join("");
  const [, page = lost] = PAGES.find(([pattern]) => RegExp(`^${pattern}$`).test(path)) ?? [];
  bind();
  document.body.classList.add("loading");
  let shown;
  try {
    user ??= await enter(signal);
    shown = await page({ parts: parts.slice(1), query, signal, user });
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) leave();
    if (error.status === undefined) reportError(error);
    shown = error.status === 401 ? signIn(navigate) : failure(error);
  }
  if (!signal.aborted) show(shown);
}

function show({ node, crumbs: trail = [], keys = [], shown }) {
  document.body.classList.remove("loading");
  document.title = [...trail.map(([text]) => text).reverse(), "deskfarm"].join(" · ");
  fill(
    crumbs,
    trail.map(([text, href]) => h(href ? "a" : "span", { href }, text)),
  );
  fill(main, node);
  scrollTo(0, 0);
  const up = trail.findLast(([, href]) => href)?.[1] ?? "#/";
  const everywhere = [
    [["u"], "Up one level", () => go(up)],
    [["r"], "All runs", () => go("#/")],
    [["J"], "All jobs", () => go("#/jobs")],
    [["a"], "Actions that wait for approval", () => go("#/asks")],
    [["t"], "Light or dark", switchTheme],
    [["?"], "This help", showHelp],
  ];
  bind(["On this page", keys], ["Everywhere", everywhere]);
  shown?.();
}

async function enter(signal) {
  const me = await ask("me", { signal });
  session.abort();
  session = new AbortController();
  const waiting = h("span");
  const button = (text, onclick) => h("button.quiet", { onclick }, text);
  fill(
    tools,
    waiting,
    pinned,
    button("Theme", switchTheme),
    button("Keys", showHelp),
    button(`Sign out ${me.name}`, signOut),
  );
  const look = async () => {
    const { length } = await ask("asks", { signal: session.signal });
    const link = () => h("a.badge.part", { href: "#/asks" }, `${length} to approve`);
    redraw(waiting, length, () => length > 0 && link());
  };
  await watch(session.signal, look, () => 3);
  return me;
}

function leave() {
  user = null;
  session.abort();
  fill(tools);
}

function signOut() {
  token.clear();
  sessionStorage.clear();
  leave();
  navigate();
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.theme = (root.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, root.theme === system ? "" : root.theme);
}

function lost() {
  return { node: empty("There is no such page", h("a", { href: "#/" }, "See all runs")) };
}

function failure(error) {
  const node = empty(
    error.status === 404 ? "Not found" : "This page cannot be shown",
    error.message,
  );
  node.append(h("button", { onclick: navigate }, "Try again"));
  return { node };
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
addEventListener("hashchange", navigate);
addEventListener("refused", () => {
  leave();
  navigate();
});
navigate();
