// The form. Each field changes its own keys of the request, and is set in place, so the focus never moves.

import { button, byId, fill, h, label } from "./dom.js";
import { showFilters } from "./filters.js";
import { compact, isObject, parse } from "./json.js";
import { draft, listOf, metricsOf, patch } from "./state.js";
import { lastOf } from "./topics.js";

/** @import { Topic } from "./types.js" */

const RANGES = ["1h", "6h", "24h", "7d", "30d"];
const MOST_WITHOUT_SEARCH = 12;
/** The keys that a list sets: each choice's value and text. @type {Record<string, [unknown, string?][]>} */
const LISTS = {
  granularity: [["auto"], [null, "none"], ["1m"], ["5m"], ["15m"], ["1h"], ["6h"], ["1d"], ["1w"], ["1M"]],
  compare: [
    [null, "nothing"],
    ["1d", "a day before"],
    ["1w", "a week before"],
    ["1M", "a month before"],
    ["1y", "a year before"],
  ],
  window: [[null, "none"], [{ rolling: 3 }, "3 buckets"], [{ rolling: 7 }, "7 buckets"], ["cumulative"]],
  fill: [[null, "left out"], ["null"], ["zero"], ["previous"]],
};

const input = (/** @type {string} */ id) => byId(id, HTMLInputElement);
const select = (/** @type {string} */ id) => byId(id, HTMLSelectElement);
const interval = () => (isObject(draft.request.interval) ? draft.request.interval : {});
const endKey = () => (interval().until ? "until" : "end");

/** @type {Topic | undefined} */
let topic;

/** @param {Topic | undefined} current The request's topic, where the server knows it. */
export function showForm(current) {
  if (current !== topic) drawChoices((topic = current));
  const { request } = draft;
  const [metrics, groups] = [metricsOf(request), listOf(request.groups)];
  byId("form", HTMLFieldSetElement).disabled = !draft.isReadable;
  select("topic").value = topic?.topic ?? "";
  byId("end-name").textContent = endKey() === "until" ? "Until" : "To";
  const { timezone, limit, top, totals } = request;
  const texts = { start: interval().start, end: interval()[endKey()], timezone, limit, "top-n": top?.n };
  for (const [id, value] of Object.entries(texts)) input(id).value = String(value ?? "");
  for (const [id, value] of Object.entries({ snap: interval().snap, totals, "top-other": top?.other })) {
    input(id).checked = Boolean(value);
  }
  for (const [key, choices] of Object.entries(LISTS)) offer(select(key), choices, request[key]);
  offer(
    select("top-by"),
    metrics.map((name) => [name]),
    top?.by ?? metrics[0],
  );
  for (const box of boxes("metrics")) box.checked = metrics.includes(box.value);
  for (const box of boxes("groups")) box.checked = groups.includes(box.value);
  for (const range of byId("ranges").children) {
    const { start, ...rest } = lastOf(range.textContent ?? "", topic);
    range.ariaPressed = String(interval().start === start && Object.values(rest).includes(interval()[endKey()]));
  }
  byId("top").hidden = !groups.length && !top;
  input("top-other").disabled = select("top-by").disabled = !top;
  showFilters(topic);
}

/** @param {Topic | undefined} topic */
function drawChoices(topic) {
  const box = (/** @type {string} */ value) => h("input", { type: "checkbox", value });
  const metrics = topic?.metrics ?? [];
  fill(
    byId("metrics"),
    metrics.map((it) => h("label", { class: "check", title: it.description }, box(it.name), label(it))),
  );
  const dimensions = topic?.dimensions ?? [];
  fill(
    byId("groups"),
    dimensions.map((it) => h("label", { class: "chip", title: it.description }, box(it.name), label(it))),
  );
  Object.assign(input("find-metric"), { hidden: metrics.length <= MOST_WITHOUT_SEARCH, value: "" });
  input("timezone").placeholder = topic?.timezone ?? "";
}

/**
 * A value that was typed into the JSON joins the choices.
 * @param {HTMLSelectElement} list @param {[unknown, string?][]} choices @param {unknown} value
 */
function offer(list, choices, value) {
  const texts = new Map(choices.map(([choice, text]) => [compact(choice), text ?? String(choice)]));
  if (!texts.has(compact(value))) texts.set(compact(value), typeof value === "string" ? value : compact(value));
  const options = [...texts].map(([json, text]) => new Option(text, json));
  if (options.length !== list.length || options.some((it, place) => it.value !== list.options[place].value))
    fill(list, options);
  list.value = compact(value);
}

/** @param {string} id */
function boxes(id) {
  return byId(id).querySelectorAll("input");
}

/** `names`, after a click on one of their boxes. @param {string[]} names @param {Event} event */
function toggled(names, event) {
  const { value, checked } = /** @type {HTMLInputElement} */ (event.target);
  return checked ? [...names, value] : names.filter((name) => name !== value);
}

/** The orders that are left once a column has gone. @param {string} name */
function ordersWithout(name) {
  const orders = listOf(draft.request.orders).filter((order) => order.name !== name);
  return orders.length ? orders : undefined;
}

function setTop() {
  const [n, by] = [input("top-n").valueAsNumber, parse(select("top-by").value)];
  patch({ top: Number.isNaN(n) ? undefined : { n, by, other: input("top-other").checked || undefined } });
}

/** @param {object} keys */
const setInterval = (keys) => patch({ interval: { ...interval(), ...keys } });

fill(
  byId("ranges"),
  RANGES.map((range) => button(range, () => patch({ interval: lastOf(range, topic) }))),
);
fill(
  byId("zones"),
  ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => new Option(zone)),
);
input("start").onchange = () => setInterval({ start: input("start").value });
input("end").onchange = () => setInterval({ [endKey()]: input("end").value || "now" });
input("snap").onchange = () => setInterval({ snap: input("snap").checked || undefined });
input("timezone").onchange = () => patch({ timezone: input("timezone").value.trim() || undefined });
input("limit").onchange = () => patch({ limit: input("limit").value ? input("limit").valueAsNumber : undefined });
input("totals").onchange = () => patch({ totals: input("totals").checked || undefined });
byId("top").onchange = setTop;

for (const key of Object.keys(LISTS)) {
  select(key).onchange = () => {
    const value = parse(select(key).value) ?? undefined;
    const needBuckets = { window: undefined, fill: undefined, orders: ordersWithout("timeBucket") };
    patch({ [key]: value, ...(key === "granularity" && !value ? needBuckets : {}) });
  };
}

byId("metrics").onchange = (event) => {
  const metrics = toggled(metricsOf(draft.request), event);
  const { top } = draft.request;
  patch({ metric: undefined, metrics, top: top && !metrics.includes(top.by) ? { ...top, by: metrics[0] } : top });
};

byId("groups").onchange = (event) => {
  const groups = toggled(listOf(draft.request.groups), event);
  const orders = ordersWithout(/** @type {HTMLInputElement} */ (event.target).value);
  patch(groups.length ? { groups, orders } : { groups: undefined, top: undefined, orders });
};

input("find-metric").oninput = () => {
  const text = input("find-metric").value.trim().toLowerCase();
  for (const choice of byId("metrics").querySelectorAll("label")) {
    choice.hidden = !`${choice.textContent} ${choice.title}`.toLowerCase().includes(text);
  }
};
