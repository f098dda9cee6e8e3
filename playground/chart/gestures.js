// Reads and zooms a line chart with a mouse, a finger or the keyboard.

import { h } from "../dom.js";
import { drawTip } from "./tip.js";

/** @import uPlot from "../vendor/uPlot.esm.js" */
/** @import { Drawing } from "./lines.js" */
/**
 * What the panels of one answer share.
 * @typedef {object} Panels
 * @property {uPlot[]} plots
 * @property {(from: number, to: number) => void} zoom Takes two moments, in seconds.
 */
/**
 * Moves the cursor, and selects from `anchor` to it. Both are in pixels.
 * @typedef {(left: number, anchor?: number) => void} Point
 */

/** A shorter drag is a click. */
const MIN_DRAG_PIXELS = 8;
/** Where uPlot keeps a cursor that is not shown. */
const AWAY = -10;

/** @param {HTMLElement} frame @param {uPlot} plot @param {Drawing} drawing @param {Panels} panels */
export function attachGestures(frame, plot, drawing, { plots, zoom }) {
  const tip = h("div", { class: "tip", role: "status", hidden: true });
  plot.over.append(tip);

  /** @type {Point} */
  function point(left, anchor = left) {
    for (const panel of plots) {
      const height = panel.over.clientHeight;
      panel.setCursor({ left, top: left < 0 ? AWAY : 0 });
      panel.setSelect({ left: Math.min(left, anchor), width: Math.abs(left - anchor), top: 0, height }, false);
    }
    drawTip(tip, plot, drawing, left);
  }

  followPointer(plot, point, zoom);
  followKeys(frame, plot, drawing, point, zoom);
}

/** @param {uPlot} plot @param {Point} point @param {Panels["zoom"]} zoom */
function followPointer(plot, point, zoom) {
  const { over } = plot;
  /** Where the drag began. @type {number | undefined} */
  let anchor;
  const leftOf = (/** @type {PointerEvent} */ event) => {
    const { left, width } = over.getBoundingClientRect();
    return Math.max(0, Math.min(event.clientX - left, width));
  };

  over.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    // With this, the drag goes on outside the plot.
    over.setPointerCapture(event.pointerId);
    anchor = leftOf(event);
    point(anchor);
  };
  over.onpointermove = (event) => point(leftOf(event), anchor);
  over.onpointerup = (event) => {
    if (anchor === undefined) return;
    const from = Math.min(anchor, leftOf(event));
    const to = Math.max(anchor, leftOf(event));
    anchor = undefined;
    point(leftOf(event));
    if (to - from >= MIN_DRAG_PIXELS) zoom(plot.posToVal(from, "x"), plot.posToVal(to, "x"));
  };
  over.onpointercancel = () => {
    anchor = undefined;
    point(AWAY);
  };
  // A finger leaves as it lifts, and the values that it tapped must stay to be read.
  over.onpointerleave = (event) => {
    if (event.pointerType !== "touch") point(AWAY);
  };
}

/**
 * @param {HTMLElement} frame
 * @param {uPlot} plot
 * @param {Drawing} drawing
 * @param {Point} point
 * @param {Panels["zoom"]} zoom
 */
function followKeys(frame, plot, { buckets }, point, zoom) {
  const times = buckets.filter(({ name }) => name).map(({ at }) => at);
  const last = times.length - 1;
  const pageStep = Math.ceil(times.length / 10);
  const leftOf = (/** @type {number} */ index) => Math.max(0, plot.valToPos(times[index], "x"));
  /** The bucket at the cursor, and the one at which the selection began. */
  let index = 0;
  let anchor = 0;

  frame.onfocus = () => {
    if (frame.matches(":focus-visible")) requestAnimationFrame(() => point(leftOf(index)));
  };
  frame.onblur = () => point(AWAY);
  frame.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -pageStep,
      PageDown: pageStep,
      Home: -last,
      End: last,
      Escape: 0,
    };
    const step = steps[/** @type {keyof typeof steps} */ (event.key)];
    if (step !== undefined) {
      index = Math.max(0, Math.min(index + step, last));
      if (!event.shiftKey) anchor = index;
      point(leftOf(index), leftOf(anchor));
      event.preventDefault();
    } else if (event.key === "Enter" && anchor !== index) {
      zoom(times[Math.min(anchor, index)], times[Math.max(anchor, index)]);
    }
  };
}
