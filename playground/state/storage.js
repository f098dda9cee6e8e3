// What outlives a reload apart from the history: the key, for this tab only, and the preferences.

import { parseObject } from "../json.js";

/** @import { Preferences } from "./types.js" */

const KEY = "metricgate.key";
const PREFERENCES = "metricgate.preferences";

export function loadKey() {
  return sessionStorage.getItem(KEY);
}

/** @param {string | null} key */
export function saveKey(key) {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
}

/** @returns {Preferences} */
export function loadPreferences() {
  const saved = parseObject(localStorage.getItem(PREFERENCES) ?? "");
  return { runsOnChange: true, showsLeaderboards: true, ...saved };
}

/** @param {Preferences} preferences */
export function savePreferences(preferences) {
  localStorage.setItem(PREFERENCES, JSON.stringify(preferences));
}
