// The form's filters: `where` as rows that must all hold. What no row can show is kept as it is.

import { post } from "./api.js";
import { button, byId, fill, h } from "./dom.js";
import { compact, isObject, number } from "./json.js";
import { searchField } from "./search.js";
import { draft, listOf, patch } from "./state.js";
import { valueText } from "./text.js";

/** @import { Cell, Topic } from "./types.js" */
/** @typedef {{ name: string, test: string, values: Cell[], other?: unknown, element?: HTMLElement }} Row */

const TESTS = { is: "is", not: "is not", regex: "matches", gt: ">", ge: "≥", lt: "<", le: "≤" };
const isChoice = (/** @type {Row} */ row) => row.test === "is" || row.test === "not";

/** A row with no value yet is here, and not in the request. @type {Row[]} */
let rows = [];
/** @type {Topic | undefined} */
let topic;
let shown = "";

/** @param {Topic | undefined} current */
export function showFilters(current) {
  const { where } = draft.request;
  if (current === topic && compact(where) === shown) return;
  [topic, shown] = [current, compact(where)];
  const isList = where?.operator === "and" && Array.isArray(where.filters);
  rows = (isList ? where.filters : listOf(where))
    .filter((/** @type {unknown} */ it) => compact(it) !== "{  }")
    .map(rowOf);
  fill(byId("filters"), rows.map(draw));
  point(rows, isList);
}

byId("add-filter").onclick = () => {
  const unused = topic?.dimensions.find(({ name }) => rows.every((row) => row.name !== name));
  const row = { name: (unused ?? topic?.dimensions[0])?.name ?? "", test: "is", values: [] };
  rows.push(row);
  byId("filters").appendChild(draw(row)).querySelector("select")?.focus();
};

/** @param {any} filter @returns {Row} */
function rowOf(filter) {
  const { operator, name, value, values, pattern } = isObject(filter) ? filter : /** @type {any} */ ({});
  const inner = operator === "not" ? rowOf(filter.filter) : undefined;
  if (inner?.test === "is") return { ...inner, test: "not" };
  if (operator === "in" && listOf(values).length) return { name, test: "is", values: [values].flat() };
  if (operator === "regex") return { name, test: "regex", values: [pattern] };
  const test = { eq: "is", ne: "not", gt: "gt", ge: "ge", lt: "lt", le: "le" }[String(operator)];
  return test ? { name, test, values: [value] } : { name: "", test: "", values: [], other: filter };
}

/** @param {Row} row */
function filterOf({ name, test, values, other }) {
  if (!values.length) return other;
  if (test === "regex") return { operator: test, name, pattern: values[0] };
  if (values.length === 1) return { operator: { is: "eq", not: "ne" }[test] ?? test, name, value: values[0] };
  const among = { operator: "in", name, values };
  return test === "is" ? among : { operator: "not", filter: among };
}

function commit() {
  const complete = rows.filter(filterOf);
  const where = complete.length > 1 ? { operator: "and", filters: complete.map(filterOf) } : complete.map(filterOf)[0];
  shown = compact(where);
  point(complete, complete.length > 1);
  patch({ where });
}

/** Tells each row which errors are its own. @param {Row[]} complete @param {boolean} isList */
function point(complete, isList) {
  rows.forEach((row) => row.element?.removeAttribute("data-pointer"));
  complete.forEach((row, place) =>
    row.element?.setAttribute("data-pointer", isList ? `/where/filters/${place}` : "/where"),
  );
}

/** @param {Row} row */
function draw(row) {
  const remove = button(
    "×",
    () => {
      rows = rows.filter((other) => other !== row);
      row.element?.remove();
      byId("add-filter").focus();
      commit();
    },
    { class: "quiet", "aria-label": "Remove this filter" },
  );
  if (row.other) return (row.element = h("div", { class: "filter" }, h("code", {}, compact(row.other)), remove));

  const names = new Set([...(topic?.dimensions ?? []).map(({ name }) => name), row.name]);
  const name = h(
    "select",
    { "aria-label": "Dimension" },
    [...names].map((it) => new Option(it, it, false, it === row.name)),
  );
  const tests = Object.entries(TESTS).map(([test, text]) => new Option(text, test, false, test === row.test));
  const test = h("select", { "aria-label": "Test" }, tests);
  const values = h("div", { class: "values" }, valueFields(row));
  name.onchange = test.onchange = () => {
    const keepsValues = row.name === name.value && isChoice(row) && isChoice({ ...row, test: test.value });
    Object.assign(row, { name: name.value, test: test.value, values: keepsValues ? row.values : [] });
    fill(values, valueFields(row));
    commit();
  };
  return (row.element = h("div", { class: "filter" }, name, test, remove, values));
}

/** @param {Row} row */
function valueFields(row) {
  const type = topic?.dimensions.find(({ name }) => name === row.name)?.type;
  const isNumeric = row.test !== "regex" && (type === "integer" || type === "float");
  const typed = (/** @type {Cell} */ value) =>
    isNumeric && typeof value === "string" ? (number(value) ?? value) : value;
  if (!isChoice(row)) {
    const placeholder = row.test === "regex" ? "A regular expression" : "A value";
    const input = h("input", { "aria-label": placeholder, placeholder, value: String(row.values[0] ?? "") });
    input.onchange = () => {
      row.values = input.value ? [typed(input.value)] : [];
      commit();
    };
    return [input];
  }
  const chips = h("div", { class: "chips" });
  const drawChips = () =>
    fill(
      chips,
      row.values.map((value) =>
        button(
          `${valueText(value)} ×`,
          () => {
            set(row.values.filter((other) => other !== value));
            field.querySelector("input")?.focus();
          },
          { class: "chip chosen", "aria-label": `Remove ${valueText(value)}` },
        ),
      ),
    );
  const set = (/** @type {Cell[]} */ values) => {
    row.values = [...new Set(values)];
    drawChips();
    commit();
  };
  const field = searchField(
    `Values of ${row.name}`,
    async (search, signal) => {
      const { interval, timezone } = draft.request;
      const request = { type: "getDimensionValues", topic: topic?.topic, dimension: row.name, interval, timezone };
      const answer = await post("query", { ...request, search: search || undefined, limit: 50 }, signal);
      return answer.rows
        .map((/** @type {{ value: Cell }} */ it) => it.value)
        .filter((/** @type {Cell} */ it) => !row.values.includes(it));
    },
    (value) => set([...row.values, typed(value)]),
  );
  return [drawChips(), field];
}
