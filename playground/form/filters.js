// The form's filters: `where` as rows that must all hold. A row stays in place while its condition changes.

import { editFilters } from "../actions/editing.js";
import { button, byId, fill, h, setText } from "../dom.js";
import { compact, isSame } from "../json.js";
import { isConjunction, isFinished, takesList, TESTS, valueOf } from "../request/conditions.js";
import { formConditions, requestTopic } from "../state/derived.js";
import { state, whenChanged } from "../state/store.js";
import { valueText } from "../text.js";
import { choiceOf, showChoice, showText } from "./fields.js";
import { searchField } from "./search.js";

/** @import { Condition } from "../request/conditions.js" */
/** @import { State } from "../state/types.js" */
/** @import { Cell, Topic } from "../types.js" */
/** @import { Choice } from "./fields.js" */

/** @type {ReturnType<typeof filterRow>[]} */
const rows = [];

/** @param {State} state */
export function drawFilters(state) {
  const conditions = formConditions(state);
  for (const { element } of rows.splice(conditions.length)) element.remove();
  while (rows.length < conditions.length) {
    const row = filterRow(rows.length);
    rows.push(row);
    byId("filters").append(row.element);
  }
  const finished = conditions.filter(isFinished);
  for (const [index, condition] of conditions.entries()) {
    const { element, draw } = rows[index];
    draw(condition, requestTopic(state));
    // It tells which errors are this row's.
    const pointer = isConjunction(state.request.where) ? `/where/filters/${finished.indexOf(condition)}` : "/where";
    if (isFinished(condition)) element.dataset.pointer = pointer;
    else delete element.dataset.pointer;
  }
}

/** @param {number} index */
function filterRow(index) {
  const current = () => formConditions(state)[index];
  /** @param {Partial<Condition>} changes */
  const change = (changes) => {
    editFilters(formConditions(state).with(index, { ...current(), ...changes, written: undefined }));
  };

  const dimension = h("select", { "aria-label": "Dimension" });
  const test = h("select", { "aria-label": "Test" });
  const nested = h("code");
  const remove = button("×", () => removeRow(index), { class: "quiet", "aria-label": "Remove this filter" });
  const single = h("input", { class: "single" });
  const chips = h("span", { class: "picked" });
  const search = searchField(() => current().name, addValue);
  const list = h("div", { class: "values" }, chips, search.element);
  const element = h("div", { class: "filter" }, dimension, test, nested, remove, single, list);

  dimension.onchange = () => change({ name: choiceOf(dimension), values: [] });
  test.onchange = () => {
    const keepsValues = takesList(choiceOf(test)) === takesList(current().test);
    const values = keepsValues ? current().values : [];
    change({ test: choiceOf(test), values: choiceOf(test) === "regex" ? values.map(String) : values });
  };
  single.onchange = () => {
    const { name, test } = current();
    const value = test === "regex" ? single.value : valueOf(single.value, typeOf(name));
    change({ values: single.value ? [value] : [] });
  };

  /** @param {Cell} value */
  function removeValue(value) {
    change({ values: current().values.filter((other) => !isSame(other, value)) });
    search.input.focus();
  }

  /**
   * The row may have changed while the value was looked up.
   * @param {string} name
   * @param {Cell} value
   */
  function addValue(name, value) {
    if (current()?.name !== name) return;
    const typed = typeof value === "string" ? valueOf(value, typeOf(name)) : value;
    change({ values: [...current().values.filter((other) => !isSame(other, typed)), typed] });
  }

  const redrawChips = whenChanged((/** @type {string} */ _values) => {
    const picked = current().values.map((value) => chip(value, removeValue));
    fill(chips, picked);
  });

  /** @param {Condition} condition @param {Topic | undefined} topic */
  function draw(condition, topic) {
    const isNested = condition.test === "nested";
    dimension.hidden = test.hidden = isNested;
    nested.hidden = !isNested;
    list.hidden = !takesList(condition.test);
    single.hidden = isNested || takesList(condition.test);

    /** @type {Choice[]} */
    const names = topic?.dimensions.map(({ name }) => [name]) ?? [];
    showChoice(dimension, names, condition.name);
    showChoice(test, Object.entries(TESTS), condition.test);
    setText(nested, isNested ? compact(condition.written) : "");
    single.ariaLabel = single.placeholder = condition.test === "regex" ? "A regular expression" : "A value";
    showText(single, condition.values[0]);
    search.input.ariaLabel = `Values of ${condition.name}`;
    redrawChips(compact(condition.values));
  }

  return { element, draw };
}

/** @param {Cell} value @param {(value: Cell) => void} remove */
function chip(value, remove) {
  const keys = { class: "chip chosen", title: valueText(value), "aria-label": `Remove ${valueText(value)}` };
  return button([h("span", {}, valueText(value)), "×"], () => remove(value), keys);
}

/** @param {string} dimension */
function typeOf(dimension) {
  return requestTopic(state)?.dimensions.find(({ name }) => name === dimension)?.type;
}

/** @param {number} index */
function removeRow(index) {
  byId("add-filter").focus();
  editFilters(formConditions(state).toSpliced(index, 1));
}

byId("add-filter").onclick = () => {
  const conditions = formConditions(state);
  const names = requestTopic(state)?.dimensions.map(({ name }) => name) ?? [];
  const unused = names.find((name) => conditions.every((condition) => condition.name !== name));
  editFilters([...conditions, { name: unused ?? names[0] ?? "", test: "is", values: [] }]);
  // By then the new row has been drawn.
  queueMicrotask(() => rows.at(-1)?.element.querySelector("select")?.focus());
};
