// Copies the request as a command or as a link. Neither holds the key.

import { showToast } from "../actions/toast.js";
import { editsApplied } from "../actions/unapplied.js";
import { byId } from "../dom.js";
import { linkTo } from "../state/history.js";
import { state, update } from "../state/store.js";

/** @import { State } from "../state/types.js" */

/** @param {State} state */
export function drawSharing({ session }) {
  byId("curl-note").hidden = !session.client.hasKey;
}

/** For a POSIX shell. @param {string} text */
function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {string} body @param {boolean} needsKey */
function curlCommand(body, needsKey) {
  const url = new URL("v1/query", location.href).href;
  const lines = [`curl ${quoted(url)}`];
  if (needsKey) lines.push('-H "Authorization: Bearer $METRICGATE_KEY"');
  lines.push("-H 'Content-Type: application/json'", `--data-raw ${quoted(body)}`);
  return lines.join(" \\\n  ");
}

/** @param {string} text @param {string} done */
async function copy(text, done) {
  try {
    await navigator.clipboard.writeText(text);
    showToast(done);
  } catch {
    // Only a page on HTTPS or loopback has a clipboard.
    update({ dialog: { kind: "copy", text } });
  }
}

byId("copy-curl").onclick = async () => {
  await editsApplied();
  const { hasKey } = state.session.client;
  const done = hasKey ? "Copied the command. It needs your key in METRICGATE_KEY." : "Copied the command";
  copy(curlCommand(state.place.text, hasKey), done);
};
byId("copy-link").onclick = async () => {
  await editsApplied();
  copy(linkTo(state.place), "Copied the link");
};
