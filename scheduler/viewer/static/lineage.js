// The variants of an `evolve` job: who came from whom, and what each scored on validation.

import { badge, h, redraw, svg } from "./dom.js";
import * as format from "./format.js";
import { plot } from "./plot.js";
import { pageUrl } from "./route.js";
import { table } from "./table.js";

const BOX = { width: 72, height: 36 };
const GAP = { x: 34, y: 14 };

const STATUSES = {
  building: ["live", "Building"],
  checking: ["live", "Checking"],
  evaluating: ["live", "Evaluating"],
  evaluated: ["", "Evaluated"],
  unchanged: ["part", "Unchanged", "Its Builder changed nothing."],
  broken: ["bad", "Broken", "The fault of its own code. It has no score."],
  failed: ["fault", "Failed", "A fault of the farm. It has no score."],
};

const appearance = ({ id, status }, winner) =>
  id === winner ? ["good", "Winner"] : STATUSES[status];

export const variantState = (variant, winner) => badge(...appearance(variant, winner));

export const isInProgress = ({ status }) => STATUSES[status][0] === "live";

export const score = (value) => format.number(value, 3);

export const variantUrl = (job, id, query) => pageUrl(["jobs", job, id], query);

/** A column for each generation, and each variant in the free row nearest to its first parent's. */
function arrange(variants) {
  const [places, taken] = [new Map(), new Set()];
  for (const { id, parents } of variants) {
    const above = parents.map((parent) => places.get(parent)).filter(Boolean);
    const column = Math.max(-1, ...above.map((place) => place.column)) + 1;
    const wanted = above[0]?.row ?? 0;
    let row = wanted;
    for (let tries = 1; row < 0 || taken.has(`${column} ${row}`); tries++)
      row = wanted + (tries % 2 ? -1 : 1) * Math.ceil(tries / 2);
    taken.add(`${column} ${row}`);
    const [x, y] = [column * (BOX.width + GAP.x), row * (BOX.height + GAP.y)];
    places.set(id, { column, row, x, y });
  }
  return places;
}

/** An edge that skips a generation runs between the rows, and so never behind a stranger. */
function route(from, to) {
  const bend = (x, start, end) =>
    `C${x + GAP.x / 2},${start} ${x + GAP.x / 2},${end} ${x + GAP.x},${end}`;
  const [x, start, end] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
  if (to.column === from.column + 1) return `M${x},${start} ${bend(x, start, end)}`;
  const lane = start + ((end < start ? -1 : 1) * (BOX.height + GAP.y)) / 2;
  return `M${x},${start} ${bend(x, start, lane)} H${to.x - GAP.x} ${bend(to.x - GAP.x, lane, end)}`;
}

/** It and its ancestors. A parent always has a lower step than its child. */
function ancestry(variants, id) {
  const found = new Set([id]);
  for (const variant of variants.toReversed())
    if (found.has(variant.id)) variant.parents.forEach((parent) => found.add(parent));
  return found;
}

/** The line that leads to `current`, or else to the winner, stands out. */
export function lineageGraph(job, current) {
  const canvas = h("div.canvas");
  const legend = h("span", " · validation scores. A dashed edge is from a second parent");
  const node = h(
    "section.card.lineage",
    { "aria-label": "Lineage" },
    h("h3", "Lineage", legend),
    canvas,
  );
  const update = (lineage, query) => {
    node.hidden = !lineage.variants.length;
    redraw(canvas, [lineage, query], () => !node.hidden && drawing(job, lineage, current, query));
  };
  const reveal = () => {
    const last = [...canvas.querySelectorAll("a.chosen")].at(-1);
    if (last) canvas.scrollLeft = last.offsetLeft - canvas.clientWidth / 2;
  };
  return { node, update, reveal };
}

function drawing(job, { variants, winner }, current, query) {
  const places = arrange(variants);
  const line = ancestry(variants, current ?? winner);
  const edges = ({ id, parents }) =>
    parents.map(
      (parent, index) =>
        places.has(parent) &&
        svg(`path.${index ? "second" : ""}.${line.has(id) ? "chosen" : ""}`, {
          d: route(places.get(parent), places.get(id)),
          "data-edge": `${parent} ${id}`,
        }),
    );
  const box = (variant) => {
    const { id } = variant;
    const [tone, state] = appearance(variant, winner);
    const { x, y } = places.get(id);
    return h(
      `a.${tone}.${line.has(id) ? "chosen" : ""}`,
      {
        href: variantUrl(job, id, query),
        "data-key": id,
        "aria-current": id === current && "page",
        title: [state, variant.summary].filter(Boolean).join(": "),
        style: {
          left: `${x}px`,
          top: `${y}px`,
          width: `${BOX.width}px`,
          height: `${BOX.height}px`,
        },
      },
      h("strong", id),
      h("span", variant.score === null ? variant.status : score(variant.score)),
    );
  };
  const far = (axis) => Math.max(...[...places.values()].map((place) => place[axis]));
  const size = { width: far("x") + BOX.width, height: far("y") + BOX.height + GAP.y };
  const inOrder = variants.toSorted((a, b) => line.has(a.id) - line.has(b.id));
  return h("div", svg("svg", size, inOrder.map(edges)), variants.map(box));
}

export function scoreChart(job, { variants, winner }) {
  const scored = variants.filter((variant) => variant.score !== null);
  const dots = scored.map(({ id, step, score: value }) => ({
    step,
    value,
    label: id,
    href: variantUrl(job, id),
    tone: id === winner ? "good" : "",
  }));
  let best = -Infinity;
  const line = dots.flatMap(({ step, value }, index) => [
    ...(index ? [{ step, value: best }] : []),
    { step, value: (best = Math.max(best, value)) },
  ]);
  const note = "on validation; the line is the best so far";
  return dots.length > 0 && plot({ title: "Score by step", write: score, line, dots, note });
}

export function variantTable(job, { variants, winner }) {
  const row = (variant) => {
    const { id, operator, parents, scores, tools, error, summary } = variant;
    return h(
      "tr",
      h("td.lead", h("a.row", { href: variantUrl(job, id), "data-key": id }, id)),
      h("td.muted.tight", parents.length ? `${operator} of ${parents.join(" and ")}` : operator),
      h("td.bare", variantState(variant, winner)),
      h("td.number.main", score(variant.score)),
      h("td.number.muted", Object.keys(scores).length || "–"),
      h("td.number.muted", tools.length || "–"),
      h("td.ending.wide", { title: error ?? summary }, error ?? summary),
    );
  };
  const headings = ["Variant", "Origin", "State", ">Score", ">Times scored", ">Tools", "Change"];
  return variants.length
    ? table(headings, h("tbody", variants.map(row)))
    : h("p.muted", "It has no variant yet.");
}
