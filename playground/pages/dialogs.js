// What lies over the page: the dialog that is open, and the toast.

import { save } from "../actions/downloads.js";
import { useKey } from "../actions/session.js";
import { byId, setText } from "../dom.js";
import { state, update, whenChanged } from "../state/store.js";
import { messageText } from "../text.js";

/** @import { Dialog, State } from "../state/types.js" */

const keyField = byId("key-text", HTMLInputElement);
const copyField = byId("copy-text", HTMLTextAreaElement);
const elements = document.querySelectorAll("dialog");

/** @param {State} state */
export function drawDialogs({ dialog, toast }) {
  redrawDialog(dialog);
  setText(byId("toast"), toast ?? "");
}

const redrawDialog = whenChanged(drawDialog);

/** @param {Dialog | undefined} dialog */
function drawDialog(dialog) {
  keyField.value = "";
  copyField.value = dialog?.kind === "copy" ? dialog.text : "";
  setText(byId("key-reason"), dialog?.kind === "key" ? dialog.reason : "");
  setText(byId("incomplete-reason"), dialog?.kind === "incomplete" ? messageText(dialog.problem.message) : "");
  for (const element of elements) {
    if (element.id === `${dialog?.kind}-dialog`) element.showModal();
    else element.close();
  }
  if (dialog?.kind === "copy") copyField.select();
}

function dismiss() {
  update({ dialog: undefined });
}

/** @param {string} [otherFormat] With none, the user takes the file as it is. */
function saveIncomplete(otherFormat) {
  const { dialog } = state;
  if (dialog?.kind !== "incomplete") return;
  dismiss();
  save(dialog.download, otherFormat ?? dialog.format, true);
}

for (const element of elements) {
  element.oncancel = dismiss;
  element.querySelector(".dismiss")?.addEventListener("click", dismiss);
}
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  useKey(keyField.value.trim());
};
byId("save-xlsx").onclick = () => saveIncomplete("xlsx");
byId("save-anyway").onclick = () => saveIncomplete();
