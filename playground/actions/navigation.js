// Moves from place to place. Each move is a step of the history, so Back undoes it.

import { parseObject, pretty } from "../json.js";
import { addStep, readStep, replaceStep } from "../state/history.js";
import { state, update } from "../state/store.js";
import { recallOrRun, runSoon } from "./run.js";

/** @import { Place } from "../state/types.js" */
/** @import { Job } from "../types.js" */

/** How long the request must rest before it runs by itself. */
const CLICK_PAUSE_MILLIS = 120;
const TYPING_PAUSE_MILLIS = 700;
/** Keys that follow each other this closely are one step. */
const BURST_MILLIS = 1000;
const MAX_UNDOABLE = 200;

let lastKeyAt = -Infinity;

/** Puts a place into the state, and tells whether it asks for another answer. @param {Place} place */
function enter(place) {
  const isNew = place.text !== state.place.text || place.jobId !== state.place.jobId;
  if (place.text !== state.place.text) {
    const request = parseObject(place.text);
    update({ request: request ?? state.request, isReadable: request !== undefined });
  }
  update({ place, isFormOpen: state.isFormOpen && place.page === state.place.page });
  return isNew;
}

/** Keeps the present text for Undo, if `text` is about to replace it. @param {string} text */
function remember(text) {
  lastKeyAt = -Infinity;
  const present = state.place.text;
  if (text === present || present === "") return;
  update({ undoable: [...state.undoable, present].slice(-MAX_UNDOABLE), redoable: [] });
}

/**
 * The place of a request that the user has made.
 * @param {string} text
 * @returns {Place}
 */
function placeOf(text) {
  return { page: "query", text, tab: state.place.tab };
}

/** @param {Place} place */
function go(place, pauseMillis = CLICK_PAUSE_MILLIS) {
  addStep(place);
  if (enter(place)) runSoon(pauseMillis);
}

/** Changes the present step, and adds none. @param {Partial<Place>} changes */
export function amend(changes) {
  const place = { ...state.place, ...changes };
  replaceStep(place);
  enter(place);
}

/** Follows the browser to a step: at the start, and after Back, Forward or a link. */
export function followHistory() {
  const step = readStep();
  const place = step.text === "" && !history.state ? { ...step, text: state.place.text } : step;
  remember(place.text);
  if (enter(place)) recallOrRun();
}

/** @param {Place["page"]} page @param {string} [catalogTopic] */
export function openPage(page, catalogTopic) {
  const { place } = state;
  if (page !== place.page || catalogTopic !== place.catalogTopic) go({ ...place, page, catalogTopic });
}

/** @param {string} text */
export function openRequest(text) {
  const { place } = state;
  // The page is drawn even so, to put back a field whose new text means the same.
  if (text === place.text && place.page === "query") return update({});
  remember(text);
  go(placeOf(text));
}

/** @param {Job} job */
export function openJobResult({ jobId, request }) {
  const text = pretty(request ?? {});
  remember(text);
  go({ ...placeOf(text), jobId }, 0);
}

/** @param {string} text @param {boolean} isKey Whether one key made the change, and not a paste or a cut. */
export function typeRequest(text, isKey) {
  const continuesBurst = isKey && performance.now() - lastKeyAt < BURST_MILLIS;
  if (continuesBurst) {
    amend(placeOf(text));
    runSoon(TYPING_PAUSE_MILLIS);
  } else {
    remember(text);
    go(placeOf(text), TYPING_PAUSE_MILLIS);
  }
  if (isKey) lastKeyAt = performance.now();
}

export function undo() {
  const { undoable, redoable, place } = state;
  restore(undoable.at(-1), undoable.slice(0, -1), [...redoable, place.text]);
}

export function redo() {
  const { undoable, redoable, place } = state;
  restore(redoable.at(-1), [...undoable, place.text], redoable.slice(0, -1));
}

/** @param {string | undefined} text @param {string[]} undoable @param {string[]} redoable */
function restore(text, undoable, redoable) {
  if (text === undefined) return;
  lastKeyAt = -Infinity;
  update({ undoable, redoable });
  go(placeOf(text));
}
