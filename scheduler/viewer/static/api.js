// Requests to the scheduler. URLs are relative, so the viewer works under any prefix.

import { fill } from "./dom.js";

const TOKEN = "deskfarm.token";
const IMAGES_KEPT = 200;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem(TOKEN),
  set: (value) => localStorage.setItem(TOKEN, value),
  clear: () => localStorage.removeItem(TOKEN),
};

export async function send(path, { query = {}, body, signal } = {}) {
  const pairs = Object.entries(query).flatMap(([key, it]) => [it].flat().map((one) => [key, one]));
  const given = new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""));
  const bearer = token.get() ?? "";
  if (!/^[ -~]+$/.test(bearer)) throw new ApiError(401, "That is not a token.");
  const reply = await fetch(`v1/${path}${given.size ? "?" : ""}${given}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" },
    signal: AbortSignal.any([AbortSignal.timeout(300_000), signal].filter(Boolean)),
  }).catch(() => {
    throw new ApiError(0, "the scheduler cannot be reached");
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, detail ?? `the scheduler answered ${reply.status}`);
}

export const fetchJson = async (path, options) => (await send(path, options)).json();

export const fetchText = async (path, options) => (await send(path, options)).text();

export const fetchRecord = (digest) => fetchJson(`blobs/${digest}`);

const imageUrls = new Map();

/** A URL for an image in the store. An `img` cannot send the token itself. */
export function imageUrl(digest) {
  let url = imageUrls.get(digest);
  imageUrls.delete(digest);
  if (!url) {
    url = send(`blobs/${digest}`).then(async (reply) => URL.createObjectURL(await reply.blob()));
    url.catch(() => imageUrls.delete(digest));
  }
  imageUrls.set(digest, url);
  if (imageUrls.size > IMAGES_KEPT) {
    const [[oldest, oldestUrl]] = imageUrls;
    imageUrls.delete(oldest);
    oldestUrl.then(URL.revokeObjectURL, () => {});
  }
  return url;
}

const pollErrors = new Map();

function showPollError(source, error) {
  if (error) pollErrors.set(source, error.message);
  else pollErrors.delete(source);
  const [first] = pollErrors.values();
  const banner = document.getElementById("stale");
  fill(banner, first && `Not up to date: ${first}. Trying again.`).hidden = !first;
  if (error?.status === 401) dispatchEvent(new Event("unauthorized"));
}

/**
 * Call `load` now, and again after each `pause()` seconds until `signal` aborts. Only the first
 * call may throw. A hidden tab sends nothing, and a slow scheduler is polled less often.
 */
export async function poll(signal, load, pause) {
  let timer;
  const later = (took) => {
    if (!signal.aborted && pause()) timer = setTimeout(again, Math.max(1000 * pause(), 3 * took));
  };
  const again = async () => {
    const started = performance.now();
    try {
      if (!document.hidden) await load();
      showPollError(load, null);
    } catch (error) {
      if (!signal.aborted) showPollError(load, error);
    }
    later(Math.min(performance.now() - started, 10_000));
  };
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    showPollError(load, null);
  });
  await load();
  later(0);
}
