// Picking two episodes to see side by side: the first is pinned until the second is chosen.

import { fill, h } from "./dom.js";
import { openPage, pageUrl } from "./route.js";

export const pinBadge = h("span");
let pinned = null;

export function pickForComparison(run, episode) {
  const other = pinned;
  pinned = other ? null : [run, episode];
  const unpin = { onclick: () => pickForComparison(run, episode), title: `Unpin ${episode}` };
  const words = [h("span", `Pinned ${episode}`), ": compare another with it ✕"];
  fill(pinBadge, pinned && h("button.badge.live.pin", unpin, words));
  if (other && other.join() !== [run, episode].join())
    openPage(pageUrl(["pair", ...other, run, episode]));
}
