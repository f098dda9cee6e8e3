// The JSON editor: a plain text area, over a coloured copy of its text.

import { byId, fill, h } from "./dom.js";
import { isWithin } from "./json.js";
import { draft, onChange, setText } from "./state.js";

const input = byId("json", HTMLTextAreaElement);
const TOKEN = /("(?:[^"\\\n]|\\.)*")(\s*:)?|[[\]{},]|[\w.+-]+|[^]/gu;
const LONGEST_COLOURED = 50_000;

input.oninput = () => setText(input.value, "editor");

onChange((author) => {
  if (author !== "editor") input.value = draft.text;
  paint();
});

/** @param {string} [fault] The pointer of the part to underline. */
export function paint(fault) {
  const spans =
    draft.text.length > LONGEST_COLOURED
      ? [draft.text]
      : Array.from(tokens(draft.text), (token) => {
          if (fault && token.text.trim() && isWithin(token.pointer, fault)) return h("mark", {}, token.text);
          return token.kind ? h("span", { class: token.kind }, token.text) : token.text;
        });
  fill(byId("json-colours"), spans, "\n");
}

/** Each piece of the text, with the JSON Pointer of the value that it belongs to. @param {string} text */
function* tokens(text) {
  /** @type {(string | number | undefined)[]} */
  const path = [];
  for (const [piece, string, colon] of text.matchAll(TOKEN)) {
    const last = path.length - 1;
    const place = path[last];
    if (colon && last >= 0) path[last] = string.slice(1, -1);
    else if (piece === "}" || piece === "]") path.pop();
    else if (piece === "," && last >= 0) path[last] = typeof place === "number" ? place + 1 : undefined;
    const pointer = path.map((step) => (step === undefined ? "" : `/${step}`)).join("");
    yield { text: piece, pointer, kind: colon ? "key" : string ? "string" : /^[\w-]/.test(piece) ? "number" : "" };
    if (piece === "{" || piece === "[") path.push(piece === "[" ? 0 : undefined);
  }
}
