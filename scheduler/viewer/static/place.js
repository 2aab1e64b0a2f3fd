// Where the user was: how far each page was scrolled, and which page is open in some tab.

const SCROLLED = "deskfarm.scrolled";
const OPEN_PAGE = "deskfarm.page";
const PLACES_KEPT = 50;

const scrollers = () => [document.documentElement, ...document.querySelectorAll(".sheet")];
const places = () => new Map(JSON.parse(sessionStorage.getItem(SCROLLED)));

/** The fragment of the page that is on the screen. The address bar runs ahead of it. */
let shown = null;

export function noteShown(hash) {
  localStorage.setItem(OPEN_PAGE, (shown = hash));
}

/** What is on the screen is no page, such as an error, and so has no place to keep. */
export function noteInterruption(hash) {
  noteShown(hash);
  shown = null;
}

export function savePlace() {
  if (shown === null) return;
  const others = [...places()].filter(([hash]) => hash !== shown).slice(-PLACES_KEPT);
  const own = [shown, scrollers().map((it) => [it.scrollLeft, it.scrollTop])];
  sessionStorage.setItem(SCROLLED, JSON.stringify([...others, own]));
}

export function restorePlace() {
  const offsets = places().get(shown) ?? [];
  scrollers().forEach((it, index) => offsets[index] && it.scrollTo(...offsets[index]));
}

/** The page that a tab has open, for the link of a viewer that was started again. */
export const openPageElsewhere = () => localStorage.getItem(OPEN_PAGE);

// The browser would restore it at once, when the page is still empty.
history.scrollRestoration = "manual";
addEventListener("pagehide", () => {
  savePlace();
  localStorage.removeItem(OPEN_PAGE);
});
