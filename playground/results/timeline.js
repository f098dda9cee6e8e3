// Stretches of time as bars, a row for each table.

import { h } from "../dom.js";
import { joined, stretchText } from "../text.js";
import { DAY, edgesOf } from "../time.js";

/** @import { Child } from "../dom.js" */
/** @import { OpenStretch } from "../types.js" */
/** @typedef {{ name: Child | Child[], stretches: OpenStretch[], note?: string, isGap?: boolean }} Track */

/** Any longer stretch is drawn as wide as this one. */
const MAX_SECONDS = 120 * DAY;
/** The power of a stretch's length that gives its width. */
const FLATTENING = 0.35;

/** @param {Track[]} tracks */
export function timeline(tracks) {
  const percentOf = scaleOf(tracks.flatMap(({ stretches }) => stretches.flatMap(edgesOf)));
  const bar = (/** @type {OpenStretch} */ stretch) => {
    const [left, right] = edgesOf(stretch).map(percentOf);
    return h("i", { title: stretchText(stretch), style: { left: `${left}%`, width: `${right - left}%` } });
  };
  const cells = tracks.flatMap(({ name, stretches, note, isGap }) => {
    const bars = stretches.length > 0 && h("div", { class: isGap ? "track uncovered" : "track" }, stretches.map(bar));
    const text = joined(...stretches.map(stretchText), note);
    return [h("div", { class: bars ? "" : "muted" }, name), h("div", {}, bars, h("p", {}, text))];
  });
  return h("div", { class: "timeline" }, cells);
}

/** Years and minutes must both be seen, so it keeps the order of time and not its scale. @param {number[]} moments */
function scaleOf(moments) {
  const edges = [...new Set(moments)].sort((a, b) => a - b);
  const positions = [0];
  for (let index = 1; index < edges.length; index++) {
    const end = edges[index] === Infinity ? Date.now() / 1000 : edges[index];
    const seconds = Math.min(Math.abs(end - edges[index - 1]), MAX_SECONDS);
    positions.push(positions[index - 1] + seconds ** FLATTENING);
  }
  const width = positions[positions.length - 1];
  return (/** @type {number} */ moment) => (100 * positions[edges.indexOf(moment)]) / width;
}
