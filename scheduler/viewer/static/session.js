// Who is signed in. All tabs share one token, which is replaced only by one that works.

import { ApiError, connection, fetchJson } from "./api.js";
import { announce } from "./dom.js";
import { pageLeftOpen } from "./place.js";

const TOKEN = "deskfarm.token";

let user = null;
let lastName = null;
/** A token that has yet to be tried, and whether it came from the address bar or was `typed`. */
let offered = null;
let hasSignedOut = false;

/** Why nobody is signed in: `new`, `signedOut`, `lapsed`, `oldLink` or `refused`. */
export class NotSignedIn extends ApiError {
  constructor(reason, elsewhere) {
    super(401, "nobody is signed in");
    Object.assign(this, { reason, elsewhere });
  }
}

const fieldsOf = (hash) => (hash.startsWith("#token=") ? new URLSearchParams(hash.slice(1)) : null);

/** `#token=T&to=/runs/R`: no server is sent a fragment, and it leaves the address bar at once. */
export function takeLinkFromAddressBar() {
  const fields = fieldsOf(location.hash);
  if (!fields) return;
  offered = { token: fields.get("token") };
  const isRenewal = offered.token !== localStorage.getItem(TOKEN);
  const resumed = !fields.has("to") && isRenewal && pageLeftOpen();
  // A state marks a page that has been shown, whose place is then restored.
  history.replaceState(resumed ? {} : null, "", resumed || `#${fields.get("to") ?? "/"}`);
}

/** A token, or a whole link. The page stays the one that was asked for. */
export function offer(text) {
  const link = URL.canParse(text) ? new URL(text) : null;
  const token = link && fieldsOf(link.hash)?.get("token");
  const isElsewhere = token && /^https?:$/.test(link.protocol) && link.origin !== location.origin;
  offered = { token: token ?? text, isTyped: true, elsewhere: isElsewhere ? link : null };
}

/** The same object for as long as the session lasts. Throws `NotSignedIn`. */
export async function currentUser(signal) {
  const tried = offered;
  const isTaken = tried && (await adopt(tried.token, signal));
  offered = null;
  if (isTaken) localStorage.setItem(TOKEN, tried.token);
  const stored = localStorage.getItem(TOKEN);
  if (!user && !(await adopt(stored ?? "", signal))) {
    if (tried) throw new NotSignedIn(tried.isTyped ? "refused" : "oldLink", tried.elsewhere);
    throw new NotSignedIn(stored ? "lapsed" : hasSignedOut ? "signedOut" : "new");
  }
  if (tried && !isTaken) announce(`That link no longer works. You are still ${user.name}.`);
  else if (!tried && lastName && lastName !== user.name)
    announce(`Another tab signed in as ${user.name}, so this one is ${user.name} too.`);
  lastName = user.name;
  return user;
}

async function adopt(token, signal) {
  try {
    user = await fetchJson("me", { token, signal });
  } catch (error) {
    if (error.status === 401) return false;
    throw error;
  }
  connection.token = token;
  return true;
}

export function forgetUser() {
  user = connection.token = null;
}

export function signOut() {
  localStorage.removeItem(TOKEN);
  sessionStorage.clear();
  hasSignedOut = true;
  forgetUser();
}

/** Call `act` when another tab has signed in or out. */
export function onSessionChange(act) {
  addEventListener("storage", ({ key }) => {
    const stored = localStorage.getItem(TOKEN);
    if (![TOKEN, null].includes(key) || stored === connection.token) return;
    if (stored) forgetUser();
    else signOut();
    act();
  });
}

export const mayDecide = ({ name, admin }, owner) => admin || name === owner;
