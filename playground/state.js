// The request being written. The form and the editor both change it here, and both follow it.

import { isObject, parse, pretty } from "./json.js";

/** @typedef {"form" | "editor" | "page" | "link" | "job"} Author */

export const draft = {
  /** What is sent: the server, not the page, says what is wrong with it. */
  text: "",
  /** The last text that was a JSON object. @type {Record<string, any>} */
  request: {},
  isReadable: true,
};

/** @type {((author: Author) => void)[]} */
const listeners = [];

/** @param {(author: Author) => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/** @param {string} text @param {Author} author */
export function setText(text, author) {
  const request = readable(text);
  Object.assign(draft, { text, request: request ?? draft.request, isReadable: Boolean(request) });
  listeners.forEach((listener) => listener(author));
}

/** Sets some keys and keeps the rest, even those that the form has no field for. @param {object} keys */
export function patch(keys) {
  setText(pretty({ ...draft.request, ...keys }), "form");
}

/** @param {string} text */
function readable(text) {
  try {
    const value = parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** @param {unknown} value @returns {any[]} */
export function listOf(value) {
  return [value ?? []].flat().filter((item) => item !== null);
}

/** @param {Record<string, any>} request @returns {string[]} */
export function metricsOf(request) {
  return [...listOf(request.metric), ...listOf(request.metrics)];
}
