// Keeps places in the browser's history and its address bar.

import { compact, parseObject, pretty } from "../json.js";

/** @import { Place } from "./types.js" */

/** Browsers refuse a page that writes its history at the speed of a held key. */
const MIN_MILLIS_BETWEEN_WRITES = 200;

/** @type {Place | undefined} */
let unwritten;
let isResting = false;

/** The place of the present step. A step that this page did not make came from a link. @returns {Place} */
export function readStep() {
  unwritten = undefined;
  if (history.state?.place) return history.state.place;
  const link = new URLSearchParams(location.hash.slice(1));
  const text = link.get("q") ?? "";
  const request = parseObject(text);
  const page = link.get("page");
  return {
    page: page === "catalog" || page === "jobs" ? page : "query",
    text: request ? pretty(request) : text,
    tab: "table",
    catalogTopic: link.get("topic") ?? undefined,
    isHeld: text !== "",
  };
}

/** @param {Place} place */
export function addStep(place) {
  writeStep();
  history.pushState({ place }, "", linkTo(place));
}

/** @param {Place} place */
export function replaceStep(place) {
  unwritten = place;
  if (!isResting) writeAndRest();
}

function writeAndRest() {
  isResting = unwritten !== undefined;
  if (isResting) setTimeout(writeAndRest, MIN_MILLIS_BETWEEN_WRITES);
  writeStep();
}

function writeStep() {
  if (unwritten) history.replaceState({ place: unwritten }, "", linkTo(unwritten));
  unwritten = undefined;
}

/** All of it is after the `#`, so that the request reaches no server's log. @param {Place} place */
export function linkTo({ page, text, catalogTopic }) {
  const link = new URLSearchParams();
  if (page !== "query") link.set("page", page);
  if (page === "catalog" && catalogTopic) link.set("topic", catalogTopic);
  const request = parseObject(text);
  if (text) link.set("q", request ? compact(request) : text);
  return new URL(`#${link}`, location.href).href;
}
