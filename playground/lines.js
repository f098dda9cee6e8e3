// One metric over time, drawn by uPlot.

import { fill, h } from "./dom.js";
import { lengthOf, numberText, offsetOf, secondsOf, shortText, timeText } from "./text.js";
import uPlot from "./vendor/uPlot.esm.js";

/** @import { Answer, Stretch } from "./types.js" */
/** @typedef {{ name: string, colour: string, values: (number | null)[], isPrevious: boolean }} Line */
/**
 * @typedef {object} Drawing
 * @property {{ name: string, at: number }[]} buckets
 * @property {Line[]} lines
 * @property {Answer["meta"]} meta
 * @property {Partial<Stretch>} asked
 * @property {Partial<Stretch>[]} uncovered
 * @property {number} height
 * @property {(start: string, end: string) => void} zoom
 */

const css = (/** @type {string} */ name) => getComputedStyle(document.documentElement).getPropertyValue(name);
/** For each least distance between ticks: the label, and what it says when the year or the day turns. */
const TICKS = [
  [365 * 86_400, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * 86_400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86_400, "{MMM} {D}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{MMM} {D}, {YYYY}", null, "\n{MMM} {D}", null, null, null, 1],
  [0.001, "{HH}:{mm}:{ss}", "\n{MMM} {D}, {YYYY}", null, "\n{MMM} {D}", null, null, null, 1],
];

/** @param {HTMLElement} host @param {Drawing} drawing */
export function drawLines(host, drawing) {
  const { buckets, lines, height } = drawing;
  const reading = clockOf(buckets);
  const tip = h("div", { class: "tip", hidden: true });
  const axis = { stroke: css("--muted"), font: `11px ${css("--sans")}`, ticks: { show: false } };
  const grid = { stroke: css("--grid"), width: 1 };
  /** @type {uPlot.Options} */
  const options = {
    width: host.clientWidth,
    height,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    // uPlot reads a Date in the browser's zone, so it gets one that shows the query's clock there.
    tzDate: (at) => new Date(reading(at)),
    cursor: { y: false, sync: { key: "answer" }, drag: { setScale: false, dist: 8 } },
    scales: { x: { range: () => extentOf(drawing) }, y: { range: (_, min, max) => heightOf(min, max) } },
    axes: [
      { ...axis, grid, values: TICKS, size: 36, space: 70 },
      { ...axis, grid, values: (_, ticks) => ticks.map(shortText), size: 56, space: 34 },
    ],
    series: [{}, ...lines.map(styleOf)],
    hooks: {
      draw: [(plot) => shadeUncovered(plot, drawing), (plot) => markPartial(plot, drawing)],
      setCursor: [(plot) => showTip(plot, tip, drawing)],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          const [start, end] = [left, left + width].map((x) => timeText(reading(plot.posToVal(x, "x"))));
          if (width > 0 && plot.over.matches(":hover")) drawing.zoom(start, end);
        },
      ],
    },
  };
  const plot = new uPlot(options, [buckets.map(({ at }) => at), ...lines.map(({ values }) => values)], host);
  plot.over.append(tip);
  return plot;
}

/** The answer's own offsets give the clock reading at an instant. @param {Drawing["buckets"]} buckets */
function clockOf(buckets) {
  const offsets = buckets.filter(({ name }) => name).map(({ name, at }) => ({ at, offset: offsetOf(name) }));
  const changes = offsets.filter(({ offset }, place) => offset !== offsets[place - 1]?.offset);
  return (/** @type {number} */ at) => {
    const { offset } = changes.findLast((change) => change.at <= at) ?? changes[0];
    return new Date((at + offset) * 1000).toISOString().slice(0, 19);
  };
}

/** All the time that was asked for, with or without rows. @param {Drawing} drawing @returns {[number, number]} */
function extentOf({ buckets, meta, asked: { start, end } }) {
  const step = lengthOf(meta.granularity ?? "1s");
  const first = Math.min(buckets[0].at, start ? secondsOf(start) : Infinity);
  const last = Math.max(buckets[buckets.length - 1].at, end ? secondsOf(end) - step : -Infinity);
  return first < last ? [first, last] : [first - step, last + step];
}

/** From zero, unless that would flatten the lines. @param {number | null} min @param {number | null} max */
function heightOf(min, max) {
  if (min === null || max === null) return /** @type {uPlot.Range.MinMax} */ ([0, 1]);
  return uPlot.rangeNum(min >= 0 && min < max / 2 ? 0 : min, max, 0.1, true);
}

/** @param {Line} line @returns {uPlot.Series} */
function styleOf({ colour, values, isPrevious }) {
  const stroke = css(colour) + (isPrevious ? "99" : "");
  const has = (/** @type {number} */ place) => typeof values[place] === "number";
  // A value between two gaps has no line to show it.
  const alone = [...values.keys()].filter((place) => has(place) && !has(place - 1) && !has(place + 1));
  const points = {
    show: values.length <= 40 && !isPrevious,
    filter: values.length <= 40 ? null : alone,
    size: 5,
    fill: stroke,
  };
  return {
    stroke,
    width: isPrevious ? 1.25 : 1.75,
    dash: isPrevious ? [5 * uPlot.pxRatio, 4 * uPlot.pxRatio] : [],
    points,
  };
}

/** @param {uPlot} plot @param {Drawing} drawing */
function shadeUncovered({ ctx, bbox, valToPos }, { uncovered }) {
  ctx.save();
  ctx.fillStyle = css("--uncovered");
  ctx.beginPath();
  for (const { start = "", end = "" } of uncovered) {
    const [left, right] = [start, end].map((time) =>
      Math.max(bbox.left, Math.min(valToPos(secondsOf(time), "x", true), bbox.left + bbox.width)),
    );
    ctx.rect(left, bbox.top, right - left, bbox.height);
  }
  ctx.fill();
  ctx.restore();
}

/** Fades the lines that lead to a partial bucket, and rings its values. @param {uPlot} plot @param {Drawing} drawing */
function markPartial({ ctx, bbox, valToPos, series }, { buckets, lines, meta }) {
  const partial = new Set(meta.partialBuckets);
  const places = [...buckets.keys()].filter((place) => partial.has(buckets[place].name));
  // Past either end it is a little further out, to cover the whole width of a steep line.
  const x = (/** @type {number} */ place) => {
    const within = Math.max(0, Math.min(place, buckets.length - 1));
    return valToPos(buckets[within].at, "x", true) + (place - within) * 2 * uPlot.pxRatio;
  };
  ctx.save();
  ctx.fillStyle = `${css("--card")}a6`;
  ctx.beginPath();
  for (const place of places) ctx.rect(x(place - 1), bbox.top, x(place + 1) - x(place - 1), bbox.height);
  ctx.fill();
  Object.assign(ctx, { fillStyle: css("--card"), lineWidth: 1.5 * uPlot.pxRatio });
  ctx.setLineDash([]);
  for (const { values, colour } of lines.filter((line, place) => !line.isPrevious && series[place + 1].show)) {
    for (const place of places.filter((place) => values[place] !== null)) {
      ctx.strokeStyle = css(colour);
      ctx.beginPath();
      ctx.arc(x(place), valToPos(Number(values[place]), "y", true), 3.5 * uPlot.pxRatio, 0, 2 * Math.PI);
      ctx.fill();
      ctx.stroke();
    }
  }
  ctx.restore();
}

/** @param {uPlot} plot @param {HTMLElement} tip @param {Drawing} drawing */
function showTip(plot, tip, { buckets, lines, meta }) {
  const [place, left] = [plot.cursor.idx ?? -1, plot.cursor.left ?? -1];
  const bucket = buckets[place]?.name;
  tip.hidden = !bucket || left < 0 || !plot.over.matches(":hover");
  if (tip.hidden) return;
  const shown = lines.filter((line, at) => plot.series[at + 1].show && line.values[place] !== null);
  shown.sort((a, b) => Number(b.values[place]) - Number(a.values[place]));
  const row = (/** @type {Line} */ { name, colour, values, isPrevious }) =>
    h(
      "div",
      {},
      h("i", { class: isPrevious ? "swatch dashed" : "swatch", style: { color: `var(${colour})` } }),
      h("span", {}, name, isPrevious && " (previous)"),
      h("b", {}, numberText(values[place])),
    );
  const note = meta.partialBuckets.includes(bucket) && " · partial";
  fill(tip, h("p", {}, `${timeText(bucket)} ${bucket.slice(19)}`, note), shown.map(row));
  const fitsRight = left + tip.offsetWidth + 16 < plot.over.clientWidth;
  tip.style.left = `${fitsRight ? left + 16 : Math.max(-40, left - tip.offsetWidth - 16)}px`;
}
