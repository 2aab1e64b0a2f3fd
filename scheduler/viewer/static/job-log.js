// A job's log. It opens at its last lines, and follows new ones unless it was scrolled back.

import { fetchJson } from "./api.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";

const LINES_AT_ONCE = 200;

export async function jobLog(job, signal) {
  const length = await fetchJson(`jobs/${job}/log/length`, { signal });
  let start = Math.max(0, length - LINES_AT_ONCE);
  let end = start;
  let isFollowing = true;
  const lines = h("ol");
  const earlier = h("button.link", { onclick: goBack, hidden: !start && "" }, "Earlier lines");
  const nothing = h("p.muted", "It has said nothing yet.");
  const onscroll = () => (isFollowing = node.scrollHeight - node.scrollTop < node.clientHeight + 8);
  const node = h("div.log", { role: "log", tabindex: 0, onscroll }, earlier, nothing, lines);

  async function read(from, until = Infinity) {
    const found = [];
    while (from + found.length < until) {
      const query = { start: from + found.length };
      const page = await fetchJson(`jobs/${job}/log`, { query, signal });
      if (!page.length) break;
      found.push(...page);
    }
    const item = ({ at, text }) => h("li", moment(at, "medium"), h("span", text));
    return found.slice(0, until - from).map(item);
  }

  async function goBack() {
    earlier.disabled = true;
    const from = Math.max(0, start - LINES_AT_ONCE);
    try {
      lines.prepend(...(await read(from, start)));
      start = from;
      fill(earlier, "Earlier lines").hidden = !start;
    } catch (error) {
      fill(earlier, `Earlier lines cannot be shown: ${error.message}. Try again`);
    }
    earlier.disabled = false;
  }

  const reveal = () => isFollowing && (node.scrollTop = node.scrollHeight);

  async function refresh() {
    const items = await read(end);
    end += items.length;
    for (const item of items) lines.append(item);
    nothing.hidden = end > 0;
    reveal();
  }

  return { node, refresh, reveal };
}
