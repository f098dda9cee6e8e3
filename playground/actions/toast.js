// A line that shows for a few seconds.

import { update } from "../state/store.js";

const TOAST_MILLIS = 6000;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/** @param {string} toast */
export function showToast(toast) {
  update({ toast });
  clearTimeout(timer);
  timer = setTimeout(() => update({ toast: undefined }), TOAST_MILLIS);
}
