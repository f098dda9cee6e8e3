// A panel for each metric: lines over time, bars for groups, or the one number.

import { byId, fill, h, label } from "./dom.js";
import { drawLines } from "./lines.js";
import { bucketsOf, nameOf, rolesOf, seriesOf } from "./series.js";
import { patch } from "./state.js";
import { changeText, numberText } from "./text.js";

/** @import uPlot from "./vendor/uPlot.esm.js" */
/** @import { Answer, Field, Row, Stretch, Topic } from "./types.js" */

const COLOURS = 10;
const MOST_LINES = 20;
const MOST_BARS = 15;

/** @type {uPlot[]} */
let plots = [];
let redraw = () => {};

new ResizeObserver(() => {
  for (const plot of plots)
    plot.setSize({ width: plot.root.parentElement?.clientWidth || plot.width, height: plot.height });
}).observe(byId("charts"));
matchMedia("(prefers-color-scheme: dark)").onchange = () => redraw();

/** @param {Answer} [answer] @param {Topic} [topic] @param {Partial<Stretch>} [asked] The interval. */
export function showCharts(answer, topic, asked = {}) {
  plots.forEach((plot) => plot.destroy());
  [plots, redraw] = [[], () => showCharts(answer, topic, asked)];
  const host = fill(byId("charts"));
  if (!answer?.rows.length || !topic) return;
  const { groups, metrics } = rolesOf(answer, topic);
  if (!metrics.length) return;
  if (answer.columns[0].name === "timeBucket") return overTime(answer, asked, groups, metrics);
  const panel = (/** @type {Field} */ metric) =>
    h(
      "figure",
      { class: groups.length ? "card" : "card single" },
      caption(metric, groups.length ? answer.totals : undefined),
      groups.length ? bars(answer.rows, groups, metric) : figure(answer.rows[0], metric),
    );
  fill(host, metrics.map(panel));
}

/** @param {Field} metric @param {Row | undefined} totals */
function caption(metric, totals) {
  const unit = metric.unit && h("span", { class: "badge" }, metric.unit);
  const total = totals && h("span", { class: "total" }, "overall ", figure(totals, metric));
  return h("figcaption", { title: metric.description }, label(metric), unit, total);
}

/** @param {Row} row @param {Field} metric */
function figure(row, { name }) {
  const change = row[`${name}_change`];
  return h(
    "b",
    { class: "figure" },
    numberText(row[name]),
    typeof change === "number" && h("small", {}, ` ${changeText(change)}`),
  );
}

/** @param {Row[]} rows @param {string[]} groups @param {Field} metric */
function bars(rows, groups, metric) {
  const size = (/** @type {Row} */ row) => Math.abs(Number(row[metric.name]));
  const shown = rows
    .toSorted((a, b) => Number(a.isOther ?? 0) - Number(b.isOther ?? 0) || size(b) - size(a))
    .slice(0, MOST_BARS);
  const largest = Math.max(...shown.map(size)) || 1;
  const bar = (/** @type {Row} */ row) => {
    const colour = row.isOther ? "--other" : Number(row[metric.name]) < 0 ? "--series-3" : "--series-0";
    const style = { width: `${(100 * size(row)) / largest}%`, background: `var(${colour})` };
    return [h("span", { title: nameOf(row, groups) }, nameOf(row, groups)), h("i", { style }), figure(row, metric)];
  };
  return h("div", {}, h("div", { class: "bars" }, shown.flatMap(bar)), leftOut(shown.length, rows.length));
}

/** @param {number} shown @param {number} all */
function leftOut(shown, all) {
  const text = `The ${shown} largest of ${numberText(all)} series are drawn. The table has them all.`;
  return shown < all && h("p", { class: "muted" }, text);
}

/** @param {Answer} answer @param {Partial<Stretch>} asked @param {string[]} groups @param {Field[]} metrics */
function overTime(answer, asked, groups, metrics) {
  const { meta, columns } = answer;
  const [buckets, all] = [bucketsOf(answer), seriesOf(answer.rows, groups, metrics[0].name)];
  // Colours follow the names, so that they stay as the numbers change.
  const drawn = all
    .slice(0, MOST_LINES)
    .sort((a, b) => Number(a.isOther) - Number(b.isOther) || (a.name < b.name ? -1 : 1));
  const series = drawn.map(({ name, rows, isOther }, place) => {
    const byTime = new Map(rows.map((row) => [row.timeBucket, row]));
    return {
      name,
      rows: buckets.map(({ name }) => byTime.get(name)),
      colour: isOther ? "--other" : `--series-${place % COLOURS}`,
    };
  });
  const compares = columns.some(({ name }) => name === `${metrics[0].name}_previous`);
  const hosts = metrics.map((metric) =>
    h("div", { role: "img", "aria-label": `${metric.name} over time. The table has the values.` }),
  );
  const key = (/** @type {string} */ kind, /** @type {string} */ text) =>
    h("span", { class: "muted" }, h("i", { class: `swatch ${kind}` }), text);
  const legend = h(
    "div",
    { class: "legend" },
    groups.length > 0 && series.map((one, place) => toggle(one, place, series.length)),
    compares && key("dashed", "previous"),
    meta.partialBuckets.length > 0 && key("ring", "partial bucket"),
    meta.warnings.some(({ code }) => code === "partial_coverage") && key("uncovered", "no table holds it"),
    h("span", { class: "muted hint" }, "drag to zoom"),
  );
  const panels = metrics.map((metric, place) => h("figure", {}, caption(metric, answer.totals), hosts[place]));
  fill(byId("charts"), h("div", { class: "card" }, panels, legend, leftOut(series.length, all.length)));

  plots = metrics.map((metric, place) => {
    const lines = (compares ? [false, true] : [false]).flatMap((isPrevious) => {
      const column = isPrevious ? `${metric.name}_previous` : metric.name;
      const value = (/** @type {Row | undefined} */ row) => (!row || row[column] === null ? null : Number(row[column]));
      return series.map(({ name, colour, rows }) => ({
        name: name || metric.name,
        colour,
        isPrevious,
        values: rows.map(value),
      }));
    });
    const zoom = (/** @type {string} */ start, /** @type {string} */ end) =>
      patch({ interval: { start, end, snap: true } });
    const uncovered = meta.warnings.filter((it) => it.code === "partial_coverage" && it.metrics?.includes(metric.name));
    return drawLines(hosts[place], {
      buckets,
      lines,
      meta,
      asked,
      uncovered,
      zoom,
      height: metrics.length > 1 ? 180 : 300,
    });
  });
}

/** Shows or hides a series in every panel. @param {{ name: string, colour: string }} series @param {number} place @param {number} count */
function toggle({ name, colour }, place, count) {
  const swatch = h("i", { class: "swatch", style: { color: `var(${colour})` } });
  const button = h("button", { type: "button", class: "quiet", title: name, "aria-pressed": true }, swatch, name);
  button.onclick = () => {
    const show = button.ariaPressed === "false";
    button.ariaPressed = String(show);
    for (const plot of plots) {
      for (let line = place + 1; line < plot.series.length; line += count) plot.setSeries(line, { show });
    }
  };
  return button;
}
