// Shows the page that the URL names, to the user who is signed in.
//
// A page is `async ({parts, query, signal, user}) => ({node, crumbs, keys, shown})`. The previous
// page stays until the new one is ready, and `signal` aborts when the user leaves the page.

import { approvalsPage } from "./approvals.js";
import { comparePage } from "./compare.js";
import { empty, fill, h } from "./dom.js";
import { episodePage } from "./episode.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { leasedDesktopPage } from "./leased-desktop.js";
import { notePage, restorePlace, savePlace } from "./place.js";
import { AT_REST, later } from "./polling.js";
import { currentRoute, openPage } from "./route.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import * as session from "./session.js";
import { bind, showHelp } from "./shortcuts.js";
import { sideBySidePage, taskPage } from "./side-by-side.js";
import { signInPage } from "./signin.js";
import { showTrail, showUser, switchTheme } from "./top-bar.js";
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

const main = document.getElementById("page");
let navigation = new AbortController();
let isGoingUp = false;
let shownError = null;

async function navigate() {
  savePlace();
  session.takeLinkFromAddressBar();
  // An entry of the history has a state once it has been shown.
  const isReturning = isGoingUp || history.state !== null;
  isGoingUp = false;
  navigation.abort();
  const { signal } = (navigation = new AbortController());
  const { parts, query } = currentRoute();
  const path = parts.map((part) => `/${part}`).join("");
  const [, page = notFound] = PAGES.find(([pattern]) => RegExp(`^${pattern}$`).test(path)) ?? [];
  if (!shownError) bind();
  document.body.classList.toggle("loading", !shownError);
  try {
    const user = await session.currentUser(signal);
    showUser(user, signOut);
    const built = await page({ parts: parts.slice(1), query, signal, user });
    if (signal.aborted) return;
    show(built);
    notePage(location.hash, { shown: true });
    if (isReturning) restorePlace();
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
}

function show({ node, crumbs = [], keys = [], shown }) {
  shownError = null;
  history.replaceState({}, "");
  document.body.classList.remove("loading");
  showTrail(crumbs, () => (isGoingUp = true));
  fill(main, node);
  scrollTo(0, 0);
  const goUp = () => {
    isGoingUp = true;
    openPage(crumbs.findLast(([, href]) => href)?.[1] ?? "#/");
  };
  const everywhere = [
    [["u"], "Up one level", goUp],
    [["r"], "All runs", () => openPage("#/")],
    [["J"], "All jobs", () => openPage("#/jobs")],
    [["a"], "Actions that wait for approval", () => openPage("#/asks")],
    [["t"], "Light or dark", switchTheme],
    [["?"], "This help", showHelp],
  ];
  bind(["On this page", keys], ["Everywhere", everywhere]);
  shown?.();
}

/** The page keeps being tried, since what it lacks may yet come. */
function showFailure(error) {
  navigation.abort(); // What the page had begun.
  navigation = new AbortController();
  notePage(location.hash, { shown: false });
  if (error instanceof session.NotSignedIn) {
    showUser(null);
    return show(signInPage(error, navigate));
  }
  if (error.status === 401) session.forgetUser();
  if (error.status === undefined) reportError(error);
  else later(navigation.signal, error.status === 401 ? 0.2 : AT_REST, navigate);
  if (error.message === shownError || error.status === 401) return;
  const title = error.status === 404 ? "Not found" : "This page cannot be shown";
  const node = empty(title, error.message);
  node.append(h("p", error.status !== undefined && "It will appear here if that changes."));
  show({ node });
  shownError = error.message;
}

function notFound() {
  return { node: empty("There is no such page", h("a", { href: "#/" }, "See all runs")) };
}

function signOut() {
  savePlace();
  session.signOut();
  navigate();
}

session.onSessionChange(navigate);
addEventListener("hashchange", navigate);
addEventListener("outdated", navigate);
addEventListener("unauthorized", () => {
  session.forgetUser();
  navigate();
});
showUser(null);
navigate();
