// A binding is `[keys, what it does, function]`. The help is made from the bindings in force.

import { fill, h } from "./dom.js";

const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };

const help = h("dialog.help", { "aria-label": "Keys", onclick: () => help.close() });
let groups = [];

export function bind(...titledBindings) {
  help.close();
  groups = titledBindings.filter(([, bindings]) => bindings.length);
}

export function showHelp() {
  const line = ([keys, what]) =>
    h(
      "div",
      h(
        "dt",
        keys.map((key) => h("kbd", SYMBOLS[key] ?? key)),
      ),
      h("dd", what),
    );
  fill(
    help,
    groups.map(([title, bindings]) => [h("h3", title), h("dl", bindings.map(line))]),
  );
  document.body.append(help);
  help.showModal();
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

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (help.open) return key === "?" && help.close();
  if (target.closest("input, select")) return key === "Escape" && target.blur();
  if (key === " " && target.closest("button, summary")) return;
  const act = groups.flatMap(([, bindings]) => bindings).find(([keys]) => keys.includes(key))?.[2];
  if (act) {
    event.preventDefault();
    act();
  }
});
