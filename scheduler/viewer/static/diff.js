// A patch in git's format, a file at a time.

import { h } from "./dom.js";

const OPEN_LINES = 400;
const TONES = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/** Every line of a file's content starts with a sign or a space, so none can pass for a header. */
export function changedFiles(patch) {
  const parts = `\n${patch}`.replace(/\n$/, "").split("\ndiff --git ").slice(1);
  return parts.map((part) => {
    const [names, ...rest] = part.split("\n");
    const body = rest.findIndex((line) => /^(@@|Binary files)/.test(line));
    // It is `a/PATH b/PATH`, and PATH may hold spaces.
    const path = names.match(/^a\/(.*) b\/\1$/s)?.[1] ?? names;
    const change = rest[0]?.match(/^(new|deleted) file/)?.[1];
    return { path, change, lines: body < 0 ? [] : rest.slice(body) };
  });
}

export function fileDiff({ path, change, lines }) {
  const signed = (sign) => lines.filter((line) => line[0] === sign).length;
  return h(
    "details.diff",
    { open: lines.length <= OPEN_LINES && "" },
    h(
      "summary",
      h("code", path),
      change && h("span.muted", change),
      h("span.legend.good", `+${signed("+")}`),
      h("span.legend.bad", `−${signed("-")}`),
    ),
    h(
      "pre",
      lines.map((line) => h(`span.${TONES[line[0]] ?? ""}`, line)),
    ),
  );
}
