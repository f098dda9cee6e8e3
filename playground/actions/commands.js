// What the buttons above the answer do.

import { isAnswerTo } from "../state/derived.js";
import { savePreferences } from "../state/storage.js";
import { state, update } from "../state/store.js";
import { amend } from "./navigation.js";
import { run, runSoon } from "./run.js";
import { askForKey, connect } from "./session.js";
import { editsApplied } from "./unapplied.js";

/** @import { Preferences } from "../state/types.js" */

export async function runNow() {
  await editsApplied();
  amend({ jobId: undefined, isHeld: false });
  const { status } = state.session;
  if (status === "refused") askForKey();
  else if (status === "open" || (status === "failed" && (await connect()))) run();
}

/** @param {Partial<Preferences>} changes */
export function setPreferences(changes) {
  update({ preferences: { ...state.preferences, ...changes } });
  savePreferences(state.preferences);
  const { session, place } = state;
  if (changes.runsOnChange && !session.run && !isAnswerTo(session.answer, place)) runSoon(0);
}
