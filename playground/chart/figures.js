// A metric's caption and its single numbers, which every kind of chart has.

import { badge, h, label } from "../dom.js";
import { isNumber } from "../json.js";
import { changeText, numberText } from "../text.js";

/** @import { Metric, Row } from "../types.js" */

/** From this size up, a change stands out. */
const LARGE_CHANGE = 0.1;

/** @param {Metric} metric @param {Row} [totals] */
export function caption(metric, totals) {
  const total = totals && h("span", { class: "total" }, "overall ", figure(totals, metric));
  return h("figcaption", { title: metric.description }, label(metric), badge(metric.unit), total);
}

/** @param {Row} row @param {Metric} metric */
export function figure(row, metric) {
  return h("b", { class: "figure" }, numberText(row[metric.name], metric.type), " ", changeOf(row, metric));
}

/**
 * It has no colour, as only the reader knows whether a rise is good.
 * @param {Row} row
 * @param {Metric} metric
 */
export function changeOf(row, { name }) {
  const change = row[`${name}_change`];
  if (!isNumber(change)) return undefined;
  const isLarge = Math.abs(Number(change)) >= LARGE_CHANGE;
  return h("small", { class: isLarge ? "change large" : "change" }, changeText(change));
}

/** @param {number} drawn @param {number} all */
export function leftOutNote(drawn, all) {
  const text = `The ${drawn} largest of ${numberText(all, "integer")} series are drawn. The table has them all.`;
  return drawn < all && h("p", { class: "muted" }, text);
}
