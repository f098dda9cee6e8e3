// Gives each series a colour that it keeps from one answer to the next.

import { MAX_LINES } from "./series.js";

/** @import { Series } from "./series.js" */

/**
 * The known colours, with one for each of `series`. No two series of a chart share one.
 * @param {Map<string, number>} known The least recently drawn first.
 * @param {Series[]} series
 */
export function withColours(known, series) {
  /** @type {Map<string, number>} */
  const drawn = new Map();
  const free = new Set(Array(MAX_LINES).keys());
  const ids = series.filter(({ isOther }) => !isOther).map(({ id }) => id);

  // Where two series have had the same colour, the one that was drawn last keeps it.
  for (const [id, colour] of [...known].reverse()) {
    if (ids.includes(id) && free.delete(colour)) drawn.set(id, colour);
  }
  for (const id of ids.filter((id) => !drawn.has(id))) {
    const colour = Math.min(...free);
    free.delete(colour);
    drawn.set(id, colour);
  }
  const notDrawn = [...known].filter(([id]) => !drawn.has(id));
  return new Map([...notDrawn, ...drawn]);
}

/**
 * The name of its CSS variable.
 * @param {Map<string, number>} colours
 * @param {Series} series
 */
export function colourOf(colours, { id, isOther }) {
  return isOther ? "--other" : `--series-${colours.get(id) ?? 0}`;
}
