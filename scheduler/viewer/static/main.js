// Signs in, and shows the page that the URL names.
//
// A page is `async ({parts, query, signal, user}) => ({node, crumbs, keys, shown})`. The previous
// page stays until the new one is ready, and `signal` aborts when the user leaves the page.

import { fetchJson, poll, token } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { comparePage } from "./compare.js";
import { empty, fill, h, redraw } from "./dom.js";
import { episodePage } from "./episode.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { leasedDesktopPage } from "./leased-desktop.js";
import { currentRoute, openPage } from "./route.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { bind, showHelp } from "./shortcuts.js";
import { pickedBadge, sideBySidePage, taskPage } from "./side-by-side.js";
import { signIn, takeTokenFromUrl } from "./signin.js";
import { variantPage } from "./variant.js";

const NAME = "/[A-Za-z0-9][\\w.-]*";
const PAGES = [
  ["", runsPage],
  ["/asks", approvalsPage],
  [`/runs${NAME}`, runPage],
  [`/runs${NAME}${NAME}`, episodePage],
  [`/live${NAME}${NAME}`, leasedDesktopPage],
  [`/compare(${NAME}){2,}`, comparePage],
  [`/pair(${NAME}){4}`, sideBySidePage],
  [`/task(${NAME}){2}`, taskPage],
  ["/jobs", jobsPage],
  [`/jobs${NAME}`, jobPage],
  [`/jobs${NAME}${NAME}`, variantPage],
];
const THEME = "deskfarm.theme";

const [main, crumbs, tools] = ["page", "crumbs", "tools"].map((id) => document.getElementById(id));
let navigation = new AbortController();
let session = new AbortController();
let user = null;

async function navigate() {
  if (takeTokenFromUrl()) user = null;
  navigation.abort();
  const { signal } = (navigation = new AbortController());
  const { parts, query } = currentRoute();
  const path = parts.map((part) => `/${part}`).join("");
  const [, page = notFound] = PAGES.find(([pattern]) => RegExp(`^${pattern}$`).test(path)) ?? [];
  bind();
  document.body.classList.add("loading");
  let shown;
  try {
    user ??= await startSession(signal);
    shown = await page({ parts: parts.slice(1), query, signal, user });
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) endSession();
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
    [["u"], "Up one level", () => openPage(up)],
    [["r"], "All runs", () => openPage("#/")],
    [["J"], "All jobs", () => openPage("#/jobs")],
    [["a"], "Actions that wait for approval", () => openPage("#/asks")],
    [["t"], "Light or dark", switchTheme],
    [["?"], "This help", showHelp],
  ];
  bind(["On this page", keys], ["Everywhere", everywhere]);
  shown?.();
}

async function startSession(signal) {
  const me = await fetchJson("me", { signal });
  session.abort();
  session = new AbortController();
  const waiting = h("span");
  const button = (text, onclick) => h("button.quiet", { onclick }, text);
  fill(
    tools,
    waiting,
    pickedBadge,
    button("Theme", switchTheme),
    button("Keys", showHelp),
    button(`Sign out ${me.name}`, signOut),
  );
  const load = async () => {
    const { length } = await fetchJson("asks", { signal: session.signal });
    const link = () => h("a.badge.part", { href: "#/asks" }, `${length} to approve`);
    redraw(waiting, length, () => length > 0 && link());
  };
  await poll(session.signal, load, () => 3);
  return me;
}

function endSession() {
  user = null;
  session.abort();
  fill(tools);
}

function signOut() {
  token.clear();
  sessionStorage.clear();
  endSession();
  navigate();
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.theme = (root.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, root.theme === system ? "" : root.theme);
}

function notFound() {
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
addEventListener("unauthorized", () => {
  endSession();
  navigate();
});
navigate();
