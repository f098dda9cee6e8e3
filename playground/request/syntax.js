// Splits the text of a request into tokens, and finds where it stops being JSON. Browsers do not agree on how to say.

import { NUMBER } from "../json.js";

/**
 * @typedef {object} Token
 * @property {string} text
 * @property {number} offset
 * @property {"key" | "string" | "word" | "space" | "sign"} kind
 */

/** @typedef {{ offset: number, message: string }} Fault The offset is that of a token, or the text's length. */

const TOKEN = /(?<string>"(?:[^"\\\n]|\\.)*")(?=(?<colon>\s*:)?)|(?<word>[\w.+-]+)|(?<space>[ \t\r]+|\n)|[^]/gu;

/**
 * No token but a line break itself holds one.
 * @param {string} text
 * @returns {Token[]}
 */
export function tokensOf(text) {
  return Array.from(text.matchAll(TOKEN), (match) => ({ text: match[0], offset: match.index, kind: kindOf(match) }));
}

/** @param {RegExpExecArray} match @returns {Token["kind"]} */
function kindOf({ groups = {} }) {
  if (groups.string) return groups.colon ? "key" : "string";
  if (groups.word) return "word";
  return groups.space ? "space" : "sign";
}

/** The JSON Pointer of the value that each token belongs to. @param {Token[]} tokens */
export function pointersOf(tokens) {
  /** In an object, the step is unknown until its key has come. @type {(string | number | undefined)[]} */
  const path = [];
  return tokens.map(({ text, kind }) => {
    const last = path.length - 1;
    const step = path[last];
    if (text === "}" || text === "]") path.pop();
    else if (last >= 0 && kind === "key") path[last] = text.slice(1, -1);
    else if (last >= 0 && text === ",") path[last] = typeof step === "number" ? step + 1 : undefined;
    const pointer = path.map((step) => (step === undefined ? "" : `/${step}`)).join("");
    if (text === "{") path.push(undefined);
    if (text === "[") path.push(0);
    return pointer;
  });
}

/** @typedef {"a value" | "a key in double quotes" | "a colon" | "a comma" | "nothing more"} Expected */

/**
 * The first token that cannot stand where it does.
 * @param {string} text
 * @returns {Fault | undefined}
 */
export function findFault(text) {
  /** What closes each bracket that is open. @type {string[]} */
  const closers = [];
  /** @type {Expected} */
  let expected = "a value";
  let previous = "";
  for (const token of tokensOf(text)) {
    if (token.kind === "space") continue;
    /** @type {boolean} */
    const mayClose = expected === "a comma" || previous === "{" || previous === "[";
    /** @type {Expected | undefined} */
    const next = mayClose && token.text === closers.at(-1) ? close(closers) : advance(expected, token, closers);
    if (!next) return { offset: token.offset, message: messageOf(expected, closers) };
    expected = next;
    previous = token.text;
  }
  return expected === "nothing more" ? undefined : { offset: text.length, message: messageOf(expected, closers) };
}

/**
 * What is expected after `token`, if that fits.
 * @param {Expected} expected
 * @param {Token} token
 * @param {string[]} closers
 * @returns {Expected | undefined}
 */
function advance(expected, { text }, closers) {
  if (expected === "a key in double quotes") return isString(text) ? "a colon" : undefined;
  if (expected === "a colon") return text === ":" ? "a value" : undefined;
  if (expected === "a comma") return text === "," ? firstOfItem(closers) : undefined;
  if (expected === "nothing more") return undefined;
  if (text === "{" || text === "[") {
    closers.push(text === "{" ? "}" : "]");
    return firstOfItem(closers);
  }
  const isScalar = isString(text) || NUMBER.test(text) || ["true", "false", "null"].includes(text);
  return isScalar ? afterValue(closers) : undefined;
}

/** @param {string[]} closers */
function close(closers) {
  closers.pop();
  return afterValue(closers);
}

/** @param {string[]} closers @returns {Expected} */
function firstOfItem(closers) {
  return closers.at(-1) === "}" ? "a key in double quotes" : "a value";
}

/** @param {string[]} closers @returns {Expected} */
function afterValue(closers) {
  return closers.length ? "a comma" : "nothing more";
}

/** With valid escapes only. @param {string} text */
function isString(text) {
  try {
    return typeof JSON.parse(text) === "string";
  } catch {
    return false;
  }
}

/** @param {Expected} expected @param {string[]} closers */
function messageOf(expected, closers) {
  return expected === "a comma" ? `expected a comma or ${closers.at(-1)}` : `expected ${expected}`;
}
