// A row of tabs over a panel. The first is the default, and the digits open them.

import { h, redraw } from "./dom.js";

export class Tabs {
  /** `titles` has each tab's title by its name, and `onopen` is told when one is chosen. */
  constructor(titles, initial, onopen) {
    this.titles = titles;
    this.first = Object.keys(titles)[0];
    this.current = Object.hasOwn(titles, initial) ? initial : this.first;
    this.onopen = onopen;
    this.row = h("div.tabs", { role: "tablist" });
    this.panel = h("div.panel", { role: "tabpanel", "aria-label": "Details" });
    this.keys = Object.entries(titles).map(([name, title], index) => [
      [`${index + 1}`],
      title,
      () => this.open(name),
    ]);
  }

  /** For the URL, which leaves the default out. */
  get chosen() {
    return this.current === this.first ? null : this.current;
  }

  open(name) {
    this.current = name;
    this.onopen();
    const { top } = this.row.getBoundingClientRect();
    if (top > innerHeight - 200) scrollBy({ top: top - innerHeight / 2, behavior: "smooth" });
  }

  /** `panels` has `[data, draw]` for each tab, as `redraw` takes them. */
  draw(panels, counts = {}) {
    const button = ([name, title]) =>
      h(
        "button",
        {
          role: "tab",
          "aria-selected": String(name === this.current),
          "data-key": name,
          onclick: () => this.open(name),
        },
        title,
        name in counts && h("span.muted", ` ${counts[name]}`),
      );
    redraw(this.row, [this.current, counts], () => Object.entries(this.titles).map(button));
    const [data, draw] = panels[this.current];
    return redraw(this.panel, [this.current, data], draw);
  }
}
