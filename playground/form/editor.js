// The JSON editor: a plain text area, over a coloured and numbered copy of its text.

import { redo, typeRequest, undo } from "../actions/navigation.js";
import { byId, fill, h, setText } from "../dom.js";
import { isWithin } from "../json.js";
import { findFault, pointersOf, tokensOf } from "../request/syntax.js";
import { currentProblem } from "../state/derived.js";
import { whenChanged } from "../state/store.js";

/** @import { Token } from "../request/syntax.js" */
/** @import { State } from "../state/types.js" */

/** In longer text only faults are marked, to keep typing quick. */
const MAX_COLOURED_LENGTH = 50_000;
const KEY_INPUTS = [
  "insertText",
  "insertLineBreak",
  "insertCompositionText",
  "deleteContentBackward",
  "deleteContentForward",
];

const input = byId("json", HTMLTextAreaElement);
const colours = byId("json-colours");
const faultButton = byId("syntax-fault");

/** @param {State} state */
export function drawEditor(state) {
  showText(state.place.text);
  repaint(state.place.text, currentProblem(state)?.pointer);
}

/** Leaves the caret where the text has changed, as Undo does in any editor. @param {string} text */
function showText(text) {
  const before = input.value;
  if (before === text) return;
  input.value = text;
  if (document.activeElement !== input) return;
  let unchanged = 0;
  while (unchanged < text.length && text.at(-1 - unchanged) === before.at(-1 - unchanged)) unchanged++;
  input.setSelectionRange(text.length - unchanged, text.length - unchanged);
}

const repaint = whenChanged(paint);

/** @param {string} text @param {string | undefined} pointer What the server found fault with. */
function paint(text, pointer) {
  const fault = text.trim() ? findFault(text) : undefined;
  const tokens = tokensOf(text);
  const pointers = pointer ? pointersOf(tokens) : [];
  const lines = [h("div")];
  for (const [index, token] of tokens.entries()) {
    const isBlamed = pointer && token.kind !== "space" && isWithin(pointers[index], pointer);
    const line = lines[lines.length - 1];
    if (token.text === "\n") lines.push(h("div"));
    else if (isBlamed || token.offset === fault?.offset) line.append(h("mark", {}, token.text));
    else line.append(text.length > MAX_COLOURED_LENGTH ? token.text : coloured(token));
  }
  if (fault?.offset === text.length) lines[lines.length - 1].append(h("mark", {}, " "));
  fill(colours, lines);

  faultButton.hidden = !fault;
  if (!fault) return;
  const lineNumber = text.slice(0, fault.offset).split("\n").length;
  setText(faultButton, `Line ${lineNumber}: ${fault.message}`);
}

/** @param {Token} token */
function coloured({ text, kind }) {
  return kind === "space" || kind === "sign" ? text : h("span", { class: kind }, text);
}

function revealFault() {
  if (!faultButton.hidden) colours.querySelector("mark")?.scrollIntoView({ block: "center" });
}

export function goToFault() {
  const offset = findFault(input.value)?.offset ?? 0;
  input.focus({ preventScroll: true });
  input.setSelectionRange(offset, offset);
  revealFault();
}

faultButton.onclick = goToFault;
input.oninput = (event) => {
  const { inputType, data, isComposing } = /** @type {InputEvent} */ (event);
  const isKey = KEY_INPUTS.includes(inputType) && (isComposing || (data ?? "").length <= 2);
  typeRequest(input.value, isKey);
  // While keys are typed, the view must stay with the caret.
  if (!isKey) requestAnimationFrame(revealFault);
};

// The browser's own Undo knows nothing of the changes that the form has made.
input.onkeydown = (event) => {
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
  if (key !== "z" && key !== "y") return;
  event.preventDefault();
  if (key === "y" || event.shiftKey) redo();
  else undo();
};
input.onbeforeinput = (event) => {
  const action = { historyUndo: undo, historyRedo: redo }[event.inputType];
  if (!action) return;
  event.preventDefault();
  action();
};
