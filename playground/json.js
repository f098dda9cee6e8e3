// JSON whose integers are exact to 64 bits, laid out as a person would write it.

/** @param {string} text @returns {any} */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exactly = (_, value, context) => (typeof value === "number" ? (number(context?.source ?? "") ?? value) : value);
  return JSON.parse(text, exactly);
}

/** The number that `text` spells, if any. @param {string} text */
export function number(text) {
  if (/^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text))) return BigInt(text);
  return text.trim() && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

/** On one line. @param {unknown} value @returns {string} */
export function compact(value) {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(compact).join(", ")}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  return `{ ${entries(value)
    .map(([key, item]) => key + compact(item))
    .join(", ")} }`;
}

/** What is short stays on one line. @param {unknown} value @returns {string} */
export function pretty(value, indent = "", taken = 0) {
  const WIDTH = 38;
  const line = compact(value);
  if (typeof value !== "object" || !value || indent.length + taken + line.length <= WIDTH) return line;
  const inner = `${indent}  `;
  const items = Array.isArray(value)
    ? value.map((item) => pretty(item, inner))
    : entries(value).map(([key, item]) => key + pretty(item, inner, key.length));
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** @param {unknown} value @returns {value is Record<string, any>} */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {object} object @returns {[string, unknown][]} */
function entries(object) {
  const present = Object.entries(object).filter(([, value]) => value !== undefined);
  return present.map(([key, value]) => [`${JSON.stringify(key)}: `, value]);
}

/** Whether `pointer` is `outer`, or names something in it. @param {string} pointer @param {string} outer */
export function isWithin(pointer, outer) {
  return `${pointer}/`.startsWith(`${outer}/`);
}
