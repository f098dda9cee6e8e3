// Numbers, times and values as people read them.

/** @import { Cell } from "./types.js" */

const plain = new Intl.NumberFormat("en", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
});
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });

/** @param {Cell | undefined} value */
export const numberText = (value) =>
  typeof value === "number" || typeof value === "bigint" ? plain.format(value) : valueText(value);

/** The same decimals for a whole column, so that its digits line up. @param {Cell[]} values @param {string} type */
export function columnFormat(values, type) {
  const sizes = values
    .filter((value) => typeof value === "number" && value !== 0)
    .map((value) => Math.abs(Number(value)));
  const typical = sizes.sort((a, b) => a - b)[sizes.length >> 1] ?? 1;
  const decimals = type === "integer" ? 0 : Math.min(12, Math.max(2, 2 - Math.floor(Math.log10(typical))));
  const { format } = new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  // A value must not look like 0 where it is not.
  return (/** @type {number} */ value) =>
    value && Math.abs(Number(value)) < 10 ** -decimals ? value.toExponential(1) : format(value);
}

/** @param {number} value */
export const shortText = (value) => (Math.abs(value) < 10_000 ? plain : short).format(value);

/** @param {Cell | undefined} value */
export const changeText = (value) => (typeof value === "number" ? percent.format(value) : valueText(value));

/** @param {Cell | undefined} value */
export const valueText = (value) => (value === "" ? "(empty)" : String(value ?? "null"));

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The clock reading of an RFC 3339 time, in its own zone and never the browser's. @param {string} time */
export const timeText = (time) => time.slice(0, 19).replace("T", " ").replace(/:00$/, "");

/** @param {string} time */
export const secondsOf = (time) => Date.parse(time) / 1000;

/** In seconds east of UTC. @param {string} time */
export const offsetOf = (time) => secondsOf(`${time.slice(0, 19)}Z`) - secondsOf(time);

/** Roughly how long a granularity such as `5m` is. @param {string} granularity */
export function lengthOf(granularity) {
  const days = { s: 1 / 86_400, m: 1 / 1440, h: 1 / 24, d: 1, w: 7, M: 30.5, q: 91.5, y: 365 };
  return Math.round(parseInt(granularity) * Reflect.get(days, granularity.slice(-1)) * 86_400);
}
