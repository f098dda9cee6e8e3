// An answer's rows, arranged for drawing.

import { compact } from "../json.js";
import { groupsOf, IS_OTHER, isQuery, TIME_BUCKET } from "../request/keys.js";
import { valueText } from "../text.js";
import { lengthOf, secondsOf } from "../time.js";

/** @import { Answer } from "../state/types.js" */
/** @import { Row } from "../types.js" */

/**
 * The rows of one combination of the groups' values.
 * @typedef {object} Series
 * @property {string} id The same in every answer that has this series.
 * @property {string} name
 * @property {Row[]} rows
 * @property {boolean} isOther
 */

/** @typedef {{ name: string, at: number }} Bucket One with no name stands for a run of missing buckets. */

/** As many as there are colours. */
export const MAX_LINES = 20;

/** @param {string} type */
export function isNumeric(type) {
  return type === "integer" || type === "decimal" || type === "float";
}

/** The metrics among its columns that can be drawn. @param {Answer} answer */
export function drawableMetrics({ columns, request, topic }) {
  if (!topic || !isQuery(request)) return [];
  const numeric = columns.filter(({ type }) => isNumeric(type));
  return numeric.flatMap(({ name }) => topic.metrics.filter((metric) => metric.name === name));
}

/** @param {Answer} answer */
export function isOverTime({ columns }) {
  return columns.some(({ name }) => name === TIME_BUCKET);
}

/**
 * The series, largest in `metric` first, and Other last.
 * @param {Answer} answer
 * @param {string} metric
 * @returns {Series[]}
 */
export function seriesOf({ rows, request }, metric) {
  const groups = groupsOf(request);
  const idOf = (/** @type {Row} */ row) => (row[IS_OTHER] ? IS_OTHER : compact(groups.map((it) => [it, row[it]])));
  const series = Array.from(Map.groupBy(rows, idOf), ([id, rows]) => {
    const isOther = id === IS_OTHER;
    const name = isOther ? "Other" : groups.map((group) => valueText(rows[0][group])).join(" · ");
    const size = rows.reduce((sum, row) => sum + Math.abs(Number(row[metric])), 0);
    return { id, name, rows, isOther, size };
  });
  return series.sort((a, b) => Number(a.isOther) - Number(b.isOther) || b.size - a.size);
}

/** The series that get a line, in the order of the legend, and how many there are in all. @param {Answer} answer */
export function linesOf(answer) {
  const [metric] = drawableMetrics(answer);
  const all = metric && isOverTime(answer) ? seriesOf(answer, metric.name) : [];
  const largest = all.filter(({ isOther }) => !isOther).slice(0, MAX_LINES);
  largest.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return { drawn: [...largest, ...all.filter(({ isOther }) => isOther)], count: all.length };
}

/**
 * The buckets in order, with a nameless one wherever some are missing, so that no line crosses a gap.
 * @param {Answer} answer
 * @returns {Bucket[]}
 */
export function bucketsOf({ rows, meta }) {
  const step = lengthOf(meta.granularity ?? "1s");
  const names = new Set(rows.map((row) => String(row[TIME_BUCKET])));
  const buckets = Array.from(names, (name) => ({ name, at: secondsOf(name) }));
  buckets.sort((a, b) => a.at - b.at);
  return buckets.flatMap((bucket, index) => {
    const isBeforeGap = buckets[index + 1]?.at - bucket.at > 1.5 * step;
    return isBeforeGap ? [bucket, { name: "", at: bucket.at + step }] : [bucket];
  });
}
