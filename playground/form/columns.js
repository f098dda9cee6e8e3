// The form's fields for the answer's columns: the metrics, the groups, and how many series to keep.

import { edit } from "../actions/editing.js";
import { byId, fill, h, label } from "../dom.js";
import { groupsOf, metricsOf, unlessEmpty } from "../request/keys.js";
import { state, whenChanged } from "../state/store.js";
import { choiceOf, numberOf, showChoice, showText } from "./fields.js";

/** @import { Dimension, Request, Topic } from "../types.js" */
/** @import { Choice } from "./fields.js" */

const MAX_METRICS_WITHOUT_SEARCH = 12;

const metrics = byId("metrics");
const groups = byId("groups");
const search = byId("find-metric", HTMLInputElement);
const topCount = byId("top-n", HTMLInputElement);
const topMetric = byId("top-by", HTMLSelectElement);
const topOther = byId("top-other", HTMLInputElement);

/** @param {Request} request @param {Topic | undefined} topic */
export function drawColumns(request, topic) {
  redrawBoxes(topic);
  tick(metrics, metricsOf(request));
  tick(groups, groupsOf(request));
  drawTop(request);
}

const redrawBoxes = whenChanged(drawBoxes);

/** @param {Topic | undefined} topic */
function drawBoxes(topic) {
  const metricBoxes = topic?.metrics.map((metric) => box(metric, "check")) ?? [];
  const groupBoxes = topic?.dimensions.map((dimension) => box(dimension, "chip")) ?? [];
  fill(metrics, metricBoxes);
  fill(groups, groupBoxes);
  search.hidden = metricBoxes.length <= MAX_METRICS_WITHOUT_SEARCH;
  search.value = "";
}

/** @param {Dimension} field @param {string} look */
function box(field, look) {
  const input = h("input", { type: "checkbox", value: field.name });
  return h("label", { class: look, title: field.description }, input, label(field));
}

/** @param {HTMLElement} boxes @param {string[]} names */
function tick(boxes, names) {
  for (const input of boxes.querySelectorAll("input")) input.checked = names.includes(input.value);
}

/** @param {Request} request */
function drawTop(request) {
  const { top } = request;
  /** @type {Choice[]} */
  const choices = metricsOf(request).map((name) => [name]);
  byId("top").hidden = groupsOf(request).length === 0 && !top;
  showText(topCount, top?.n);
  showChoice(topMetric, choices, top?.by ?? metricsOf(request)[0]);
  topOther.checked = Boolean(top?.other);
  topOther.disabled = topMetric.disabled = !top;
}

/**
 * `names`, after a click on one of their boxes.
 * @param {string[]} names
 * @param {Event} event
 */
function toggled(names, event) {
  const { value, checked } = /** @type {HTMLInputElement} */ (event.target);
  return checked ? [...names, value] : names.filter((name) => name !== value);
}

metrics.onchange = (event) => edit({ metric: undefined, metrics: toggled(metricsOf(state.request), event) });
groups.onchange = (event) => edit({ groups: unlessEmpty(toggled(groupsOf(state.request), event)) });
byId("top").onchange = () => {
  const n = numberOf(topCount);
  edit({ top: n === undefined ? undefined : { n, by: choiceOf(topMetric), other: topOther.checked || undefined } });
};
search.oninput = () => {
  const text = search.value.trim().toLowerCase();
  for (const choice of metrics.querySelectorAll("label")) {
    choice.hidden = !`${choice.textContent} ${choice.title}`.toLowerCase().includes(text);
  }
};
