// Keeps a page true. No page ever stops asking, since anything may be resumed, deleted or replaced.

import { fill } from "./dom.js";

/** Seconds between two looks at what has ended. */
export const AT_REST = 3;

class Replaced extends Error {}

/** Gives a check for a run's or a job's time of creation, which a new one of its name fails. */
export function sameAsFirst() {
  let first;
  return (created) => {
    if ((first ??= created) !== created) throw new Replaced("it was deleted, and made again");
  };
}

const errors = new Map();

function showError(source, error) {
  if (error) errors.set(source, error.message);
  else errors.delete(source);
  const [first] = errors.values();
  const banner = document.getElementById("stale");
  const text = first ? `Not up to date: ${first}. Trying again.` : "";
  if (banner.textContent !== text) fill(banner, text).hidden = !first;
}

/** Call `act` after `seconds`, or else once the tab is seen again, unless `signal` aborts. */
export function later(signal, seconds, act) {
  const whenSeen = () => {
    if (signal.aborted) return;
    if (!document.hidden) return act();
    document.addEventListener("visibilitychange", whenSeen, { once: true, signal });
  };
  setTimeout(whenSeen, 1000 * seconds);
}

/**
 * Call `load` now, and again after each `pause()` seconds until `signal` aborts. Only the first
 * call may throw. A hidden tab sends nothing, and a slow scheduler is polled less often.
 *
 * If the page's subject is gone or replaced, or its token refused, the page is built anew.
 */
export async function poll(signal, load, pause) {
  const again = async () => {
    const started = performance.now();
    try {
      await load();
      showError(load, null);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) dispatchEvent(new Event("unauthorized"));
      else if (error.status === 404 || error instanceof Replaced)
        dispatchEvent(new Event("outdated"));
      else showError(load, error);
    }
    const took = Math.min((performance.now() - started) / 1000, 10);
    later(signal, Math.max(pause(), 3 * took), again);
  };
  signal.addEventListener("abort", () => showError(load, null));
  await load();
  later(signal, pause(), again);
}
