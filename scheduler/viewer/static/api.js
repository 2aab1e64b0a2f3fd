// Requests to the scheduler. URLs are relative, so the viewer works under any prefix.

const IMAGES_KEPT = 200;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const connection = {
  /** Each tab holds its own, so that it acts as the user whom it names. */
  token: null,
  /** Whether a command on the user's machine serves the page, and not a shared scheduler. */
  isLocal: false,
};

export async function send(path, options = {}) {
  const { query = {}, body, method = body ? "POST" : "GET", signal } = options;
  const pairs = Object.entries(query).flatMap(([key, it]) => [it].flat().map((one) => [key, one]));
  const given = new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""));
  // A header cannot hold every text, and the scheduler refuses an empty token as well.
  const [token] = (options.token ?? connection.token ?? "").match(/^[ -~]+$/) ?? [""];
  const reply = await fetch(`v1/${path}${given.size ? "?" : ""}${given}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    signal: AbortSignal.any([AbortSignal.timeout(300_000), signal].filter(Boolean)),
  }).catch(() => {
    const stopped = "the command that served this page has stopped, so run `deskfarm view` again";
    throw new ApiError(0, connection.isLocal ? stopped : "the scheduler cannot be reached");
  });
  connection.isLocal = reply.headers.has("Deskfarm-Local");
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({}));
  // A bare 404 is a proxy's, which has dropped the route while no scheduler is ready.
  if (reply.status === 404 && !detail) throw new ApiError(0, "the scheduler cannot be reached");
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
