// Where the user was: how far each page was scrolled, and which page is open in some tab.

const SCROLLED = "deskfarm.scrolled";
const OPEN_PAGE = "deskfarm.page";
const PLACES_KEPT = 50;

const scrollers = () => [document.documentElement, ...document.querySelectorAll(".sheet")];
const places = () => new Map(JSON.parse(sessionStorage.getItem(SCROLLED)));

/** The fragment of this tab's page. The address bar runs ahead of it. */
let page = null;
/** False while an error or the sign-in form stands in for that page. */
let isShown = false;

export function notePage(hash, { shown }) {
  [page, isShown] = [hash, shown];
  localStorage.setItem(OPEN_PAGE, page);
}

export function savePlace() {
  if (!isShown) return;
  const others = [...places()].filter(([hash]) => hash !== page).slice(-PLACES_KEPT);
  const own = [page, scrollers().map((it) => [it.scrollLeft, it.scrollTop])];
  sessionStorage.setItem(SCROLLED, JSON.stringify([...others, own]));
}

export function restorePlace() {
  const offsets = places().get(page) ?? [];
  scrollers().forEach((it, index) => offsets[index] && it.scrollTo(...offsets[index]));
}

/** For the link of a viewer that was started again: this tab's page, or else another tab's. */
export const pageLeftOpen = () => page ?? localStorage.getItem(OPEN_PAGE);

// The browser would restore it at once, when the page is still empty.
history.scrollRestoration = "manual";
addEventListener("pagehide", () => {
  savePlace();
  localStorage.removeItem(OPEN_PAGE);
});
// When the tab that was used last is closed, another takes its place.
addEventListener("storage", ({ key, newValue }) => {
  if (key === OPEN_PAGE && !newValue && page) localStorage.setItem(OPEN_PAGE, page);
});
