// JSON whose numbers keep all their digits, laid out as a person would write it.

/** A number that has more digits than a float holds, or that JavaScript would write with an exponent. */
const LONG_NUMBER = /[\d.]{16}|\.0{6}/;
const LINE_WIDTH = 33;

/** The whole of a number, as JSON spells it. */
export const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** An integer or a decimal that a float would change. `Number()` of it is good enough to draw. */
export class ExactNumber {
  /** @param {string} digits */
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }
}

/** @param {string} text @returns {any} */
export function parse(text) {
  // A reviver is slow, and most answers need none.
  return LONG_NUMBER.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

/** @param {string} _key @param {unknown} value @param {{ source?: string }} [context] */
function keepDigits(_key, value, context) {
  const digits = context?.source ?? "";
  const isChanged = typeof value === "number" && LONG_NUMBER.test(digits) && String(value) !== digits;
  return isChanged ? new ExactNumber(digits) : value;
}

/** The object that `text` spells, if it spells one. @param {string} text */
export function parseObject(text) {
  try {
    const value = parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/**
 * On one line.
 * @param {unknown} value
 * @returns {string}
 */
export function compact(value) {
  if (value instanceof ExactNumber) return value.digits;
  if (Array.isArray(value)) return `[${value.map(compact).join(", ")}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  const members = membersOf(value).map(([key, item]) => key + compact(item));
  return members.length ? `{ ${members.join(", ")} }` : "{}";
}

/**
 * What is short stays on one line.
 * @param {unknown} value
 * @returns {string}
 */
export function pretty(value, indent = "", keyWidth = 0) {
  const line = compact(value);
  const isNested = Array.isArray(value) || isObject(value);
  if (!isNested || indent.length + keyWidth + line.length <= LINE_WIDTH) return line;
  const inner = `${indent}  `;
  const items = Array.isArray(value)
    ? value.map((item) => pretty(item, inner))
    : membersOf(value).map(([key, item]) => key + pretty(item, inner, key.length));
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** @param {object} object @returns {[string, unknown][]} */
function membersOf(object) {
  const present = Object.entries(object).filter(([, value]) => value !== undefined);
  return present.map(([key, value]) => [`${JSON.stringify(key)}: `, value]);
}

/** @param {unknown} value @returns {value is Record<string, any>} */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** @param {unknown} value @returns {value is number | ExactNumber} */
export function isNumber(value) {
  return typeof value === "number" || value instanceof ExactNumber;
}

/** @param {unknown} a @param {unknown} b */
export function isSame(a, b) {
  return compact(a) === compact(b);
}

/**
 * Whether the JSON Pointer `pointer` is `outer`, or names something in it.
 * @param {string} pointer
 * @param {string} outer
 */
export function isWithin(pointer, outer) {
  return `${pointer}/`.startsWith(`${outer}/`);
}
