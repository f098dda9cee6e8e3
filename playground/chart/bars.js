// One metric with no time axis: a bar for each series, or the one number.

import { seriesOf } from "../answer/series.js";
import { h } from "../dom.js";
import { groupsOf } from "../request/keys.js";
import { caption, figure, leftOutNote } from "./figures.js";

/** @import { Series } from "../answer/series.js" */
/** @import { Answer } from "../state/types.js" */
/** @import { Metric } from "../types.js" */

const MAX_BARS = 15;

/** @param {Answer} answer @param {Metric} metric */
export function barPanel(answer, metric) {
  if (groupsOf(answer.request).length === 0) {
    return h("figure", { class: "card single" }, caption(metric), figure(answer.rows[0], metric));
  }
  const all = seriesOf(answer, metric.name);
  const drawn = all.filter(({ isOther }, index) => isOther || index < MAX_BARS);
  const largest = Math.max(...drawn.map(({ rows }) => Math.abs(Number(rows[0][metric.name])))) || 1;
  const cells = drawn.flatMap((series) => barCells(series, metric, largest));
  const bars = h("div", { class: "bars" }, cells);
  return h("figure", { class: "card" }, caption(metric, answer.totals), bars, leftOutNote(drawn.length, all.length));
}

/** @param {Series} series @param {Metric} metric @param {number} largest */
function barCells({ name, rows: [row], isOther }, metric, largest) {
  const value = Number(row[metric.name]);
  const look = isOther ? "other" : value < 0 ? "negative" : "";
  const bar = h("i", { class: look, style: { width: `${(100 * Math.abs(value)) / largest}%` } });
  return [h("span", { title: name }, name), bar, figure(row, metric)];
}
