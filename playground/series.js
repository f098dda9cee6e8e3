// An answer's rows, arranged for drawing.

import { compact } from "./json.js";
import { lengthOf, secondsOf, valueText } from "./text.js";

/** @import { Answer, Row, Topic } from "./types.js" */
/** @typedef {{ name: string, rows: Row[], isOther: boolean }} Series */

/** The columns that name a series, and those that can be drawn. @param {Answer} answer @param {Topic} topic */
export function rolesOf({ columns }, topic) {
  const groups = columns.map(({ name }) => name).filter((name) => topic.dimensions.some((it) => it.name === name));
  const numbers = columns.filter(({ type }) => type === "integer" || type === "float");
  return { groups, metrics: numbers.flatMap(({ name }) => topic.metrics.filter((it) => it.name === name)) };
}

/** @param {Row} row @param {string[]} groups */
export function nameOf(row, groups) {
  return row.isOther ? "Other" : groups.map((group) => valueText(row[group])).join(" · ");
}

/** The series, largest in `metric` first. @param {Row[]} rows @param {string[]} groups @param {string} metric */
export function seriesOf(rows, groups, metric) {
  const grouped = Map.groupBy(rows, (row) => compact([row.isOther, ...groups.map((group) => row[group])]));
  const series = Array.from(grouped.values(), (rows) => {
    const size = rows.reduce((sum, row) => sum + Math.abs(Number(row[metric])), 0);
    return { name: nameOf(rows[0], groups), rows, isOther: Boolean(rows[0].isOther), size };
  });
  return series.sort((a, b) => Number(a.isOther) - Number(b.isOther) || b.size - a.size);
}

/**
 * The buckets in order, with a nameless one wherever some are missing, so that no line crosses a gap.
 * @param {Answer} answer
 */
export function bucketsOf({ rows, meta }) {
  const step = lengthOf(meta.granularity ?? "1s");
  const names = [...new Set(rows.map((row) => String(row.timeBucket)))];
  const buckets = names.map((name) => ({ name, at: secondsOf(name) })).sort((a, b) => a.at - b.at);
  return buckets.flatMap((bucket, place) =>
    buckets[place + 1]?.at - bucket.at > 1.5 * step ? [bucket, { name: "", at: bucket.at + step }] : [bucket],
  );
}
