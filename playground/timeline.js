// Stretches of time as bars, a row for each table.

import { h } from "./dom.js";
import { secondsOf, timeText } from "./text.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{ start: string | null, end: string | null }} Stretch An open end is null. */

/** @param {Stretch} stretch */
export function stretchText({ start, end }) {
  return `${start ? timeText(start) : "the beginning"} → ${end ? timeText(end) : "now"}`;
}

/**
 * Years and minutes must both be seen, so the bars keep the order of time and not its scale.
 * @param {{ name: Child | Child[], stretches: Stretch[], note?: string, isGap?: boolean }[]} rows
 */
export function timeline(rows) {
  const edgesOf = (/** @type {Stretch} */ { start, end }) => [
    start ? secondsOf(start) : -Infinity,
    end ? secondsOf(end) : Infinity,
  ];
  const edges = [...new Set(rows.flatMap(({ stretches }) => stretches.flatMap(edgesOf)))].sort((a, b) => a - b);
  const widths = edges.slice(1).map((edge, place) => {
    const open = place === 0 ? Infinity : Math.abs(Date.now() / 1000 - edges[place]);
    return Math.min(Number.isFinite(edge - edges[place]) ? edge - edges[place] : open, 1e7) ** 0.35;
  });
  const sum = (/** @type {number} */ count) => widths.slice(0, count).reduce((all, width) => all + width, 0);
  const bar = (/** @type {Stretch} */ stretch) => {
    const [left, right] = edgesOf(stretch).map((edge) => (100 * sum(edges.indexOf(edge))) / sum(widths.length));
    return h("i", { title: stretchText(stretch), style: { left: `${left}%`, width: `${right - left}%` } });
  };
  const cells = rows.flatMap(({ name, stretches, note, isGap }) => {
    const track = stretches.length > 0 && h("div", { class: isGap ? "track uncovered" : "track" }, stretches.map(bar));
    const text = [...stretches.map(stretchText), note].filter(Boolean).join(" · ");
    return [h("div", { class: track ? "" : "muted" }, name), h("div", {}, track, h("p", {}, text))];
  });
  return h("div", { class: "timeline" }, cells);
}
