// A screenshot, with the pointer's marks drawn on it.

import { imageUrl } from "./api.js";
import { fill, h, share, svg } from "./dom.js";

export function screen({ width, height }) {
  const frame = h("div.screen", { style: { aspectRatio: `${width} / ${height}` } });
  frame.style.setProperty("--ratio", width / height);
  let wanted;
  let shown;

  /** The last picture stays until this one is decoded, so marks never lie on the wrong one. */
  async function show(digest, marks, placeholder) {
    const mine = (wanted = JSON.stringify([digest, marks, placeholder]));
    frame.ariaBusy = String(shown !== mine);
    if (shown === mine) return;
    let [content, hasFailed] = [h("p", placeholder), false];
    try {
      if (digest) {
        const image = h("img", { src: await imageUrl(digest), alt: "The desktop" });
        await image.decode();
        const link = { href: image.src, target: "_blank", title: "Open at full size" };
        content = [h("a", link, image), overlay(marks)];
      }
    } catch (error) {
      content = h("p", `The screenshot cannot be shown: ${error.message}`);
      hasFailed = true;
    }
    if (mine !== wanted) return;
    shown = hasFailed ? null : mine; // The next poll then tries again.
    fill(frame, content).ariaBusy = "false";
  }
  return { node: frame, show };
}

function overlay(marks) {
  const drags = marks
    .filter((mark) => mark.to)
    .flatMap(({ at, to }) => {
      const [x1, y1, x2, y2] = [...at, ...to].map(share);
      return ["line.halo", "line"].map((name) => svg(name, { x1, y1, x2, y2 }));
    });
  const spots = marks.map((mark, index) => {
    // Among several, a plain click has only its number, so that labels hide little.
    const label = (text) =>
      marks.length > 1 ? `${index + 1} ${text}`.replace(/^(\d+) click$/, "$1") : text;
    if (!mark.to) return spot(mark.what, mark.at, label(describe(mark)));
    return [spot("from", mark.at), spot("drag", mark.to, label("drag"))];
  });
  return h(marks.length > 2 ? "div.marks.many" : "div.marks", svg("svg", drags), spots);
}

function spot(what, [x, y], label) {
  // A control's own label is most often on its right.
  const side = `${x > 0.15 ? "left" : "right"}.${y > 0.95 ? "above" : y < 0.05 ? "below" : ""}`;
  return h(
    `div.mark.${what}`,
    { style: { left: share(x), top: share(y) } },
    label && h(`span.${side}`, label),
  );
}

function describe({ what, button, count, sideways }) {
  if (what === "scroll") {
    const [less, more] = sideways ? ["←", "→"] : ["↓", "↑"];
    return `scroll ${count < 0 ? less : more} ${Math.abs(count)}`;
  }
  const times = count > 1 && ({ 2: "double", 3: "triple" }[count] ?? `${count} ×`);
  return [times, button !== "left" && button, what].filter(Boolean).join(" ");
}
