// A binding is `[keys, what it does, function]`. The help is made from the bindings in force.

import { h } from "./dom.js";
import { openDialog, showDialog } from "./overlay.js";

const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };

let groups = [];
/** A button that was clicked has the focus by chance, so Space is not meant for it. */
let hasClickedLast = false;

export function bind(...titledBindings) {
  openDialog()?.close();
  groups = titledBindings.filter(([, bindings]) => bindings.length);
}

export function showHelp() {
  const kbd = (key) => h("kbd", SYMBOLS[key] ?? key);
  const line = ([keys, what]) => h("div", h("dt", keys.map(kbd)), h("dd", what));
  const group = ([title, bindings]) => [h("h3", title), h("dl.help", bindings.map(line))];
  showDialog("Keys", groups.map(group));
}

addEventListener("pointerdown", () => (hasClickedLast = true));
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Tab") hasClickedLast = false;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (openDialog()) return key === "?" && openDialog().close();
  if (target.closest("input, select")) return key === "Escape" && target.blur();
  const isForTheButton = key === " " && target.closest("button, summary");
  if (isForTheButton && !hasClickedLast) return;
  const act = groups.flatMap(([, bindings]) => bindings).find(([keys]) => keys.includes(key))?.[2];
  if (!act) return;
  event.preventDefault();
  if (isForTheButton) target.blur(); // Or the key's release would press it.
  act();
});
