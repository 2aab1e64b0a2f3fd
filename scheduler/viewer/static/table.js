// Tables. A row with an `a.row` leads there from any of its parts, and the keys move among them.

import { h } from "./dom.js";

/**
 * A heading that starts with `>` is set to the right, as its column's `td.number` are. Each cell
 * gets its heading as a label, which a narrow screen shows in place of the columns.
 */
export function table(headings, ...bodies) {
  const heading = (it) => {
    if (it instanceof Node) return it;
    return h(it ? (it.startsWith(">") ? "th.number" : "th") : "td", it.replace(/^>/, ""));
  };
  const head = h("tr", headings.map(heading));
  const node = h("table", h("thead", head), bodies);
  for (const cell of node.querySelectorAll("tbody td:not([colspan])"))
    cell.dataset.label = head.cells[cell.cellIndex].textContent;
  const hasLinks = node.querySelector("a, button");
  return h(
    "div.sheet",
    { tabindex: hasLinks ? null : 0, onclick: follow, onauxclick: follow },
    node,
  );
}

/** The link covers its row, but a part with a tooltip or a drawing lies over the link. */
function follow(event) {
  const row = event.target.closest("tr");
  const link = (row?.matches(".note") ? row.previousSibling : row)?.querySelector("a.row");
  const isSelecting = !getSelection().isCollapsed && row?.contains(getSelection().anchorNode);
  if (!link || event.target.closest("a, button") || event.button > 1 || isSelecting) return;
  if (event.button || event.ctrlKey || event.metaKey) open(link.href);
  else link.click();
}

function moveRow(by) {
  const rows = [...document.querySelectorAll("a.row")];
  const at = rows.findIndex((row) => row.closest("tr").contains(document.activeElement));
  const row = rows[at < 0 ? 0 : Math.min(Math.max(at + by, 0), rows.length - 1)];
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

export const ROW_KEYS = [
  [["j"], "Next row", () => moveRow(1)],
  [["k"], "Previous row", () => moveRow(-1)],
  [["Enter"], "Open the row"],
];
