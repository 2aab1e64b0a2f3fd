// What lies over a page: menus and dialogs. Esc, or a click outside, closes either.

import { h } from "./dom.js";

const openMenus = () => [...document.querySelectorAll("details.menu[open]")];

export function menu(title, onopen, ...items) {
  const ontoggle = () => node.open && onopen();
  const list = h("div", { onclick: () => (node.open = false) }, items);
  const node = h("details.menu", { ontoggle }, h("summary", title), list);
  return node;
}

export function showDialog(label, ...content) {
  const close = h("button.quiet.close", { onclick: () => node.close() }, "Close");
  const onclick = ({ target }) => target === node && node.close();
  const options = { "aria-label": label, onclick, onclose: () => node.remove() };
  const node = h("dialog", options, h("div", h("div.heading", h("h2", label), close), content));
  document.body.append(node);
  node.showModal();
}

export const openDialog = () => document.querySelector("dialog[open]");

addEventListener("keydown", ({ key }) => {
  for (const node of key === "Escape" ? openMenus() : []) {
    node.open = false;
    node.firstChild.focus();
  }
});
addEventListener("pointerdown", ({ target }) => {
  for (const node of openMenus()) node.open = node.contains(target);
});
