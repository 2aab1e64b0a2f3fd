// A job's curves. Those that a researcher watches come first, and the rest are folded away.

import { h, redraw } from "./dom.js";
import * as format from "./format.js";
import { plot } from "./plot.js";
import { setQuery } from "./route.js";

const LEADING = {
  reward: "Reward",
  success_rate: "Success",
  steps: "Steps",
  cli_share: "CLI share",
  error_rate: "Error rate",
  kl: "KL",
  loss: "Loss",
  validation_loss: "Validation loss",
  eval_success_rate: "Success in evaluation",
};
const SHARES = /(_rate|_share)$/;
/** A curve with this ending is the upper end of another's range. */
const HIGH = "_high";

/** If none is a leading one, all are shown, unless the page has charts that matter more. */
export function curveCharts(query, { isSecondary }) {
  const [first, rest, summary] = [h("div.curves"), h("div.curves"), h("summary")];
  const ontoggle = () => setQuery({ more: more.open ? "1" : null });
  const more = h("details.settings", { open: query.more && "", ontoggle }, summary, rest);
  const update = (curves) => {
    const isUpperEnd = (name) => name.endsWith(HIGH) && name.slice(0, -HIGH.length) in curves;
    const names = Object.keys(curves).filter((name) => !isUpperEnd(name));
    const known = Object.keys(LEADING).filter((name) => names.includes(name));
    const shown = known.length || isSecondary ? known : names;
    const folded = names.filter((name) => !shown.includes(name)).sort();
    const draw = (chosen) => chosen.map((name) => chart(name, curves[name], curves[name + HIGH]));
    redraw(first, curves, () => draw(shown));
    redraw(rest, curves, () => draw(folded));
    redraw(summary, folded.length, () => format.count(folded.length, "more curve"));
    more.hidden = !folded.length;
  };
  return { nodes: [first, more], update };
}

function chart(name, values, highs = {}) {
  const point = ([step, value]) => ({ step: Number(step), value, high: highs[step] });
  const line = Object.entries(values).map(point);
  const inPercent = (value) => `${format.significant(100 * value)}%`;
  return plot({
    title: Object.hasOwn(LEADING, name) ? LEADING[name] : format.words(name),
    write: name === "cost" ? format.dollars : SHARES.test(name) ? inPercent : format.significant,
    line,
  });
}
