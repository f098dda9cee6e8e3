// The catalog: each topic's metrics, dimensions and tables.

import { post, Problem } from "./api.js";
import { button, byId, fill, h, label } from "./dom.js";
import { timeline } from "./timeline.js";
import { describe, topics } from "./topics.js";

/** @import { Child } from "./dom.js" */
/** @import { Field, Table, Topic } from "./types.js" */
/** @typedef {(topic: string, metric: string) => void} Chart Opens a first query for a metric. */

let shown = "";

/** @param {string | undefined} name @param {Chart} chart */
export function showCatalog(name, chart) {
  const entry = (/** @type {(typeof topics)[0]} */ { topic, alias }) =>
    h("button", { type: "button", name: topic, onclick: () => showTopic(topic, chart) }, label({ name: topic, alias }));
  fill(byId("topics"), topics.map(entry));
  if (name) showTopic(name, chart);
}

/** @param {string} name @param {Chart} chart */
async function showTopic(name, chart) {
  shown = name;
  for (const entry of byId("topics").querySelectorAll("button")) entry.ariaPressed = String(entry.name === name);
  const page = await Promise.all([describe(name), post("explain", { type: "getMetrics", topic: name })]).then(
    ([topic, { tables }]) => topic && pageOf(topic, tables, chart),
    (error) => h("p", { class: "notice error", role: "alert" }, Problem.of(error).message),
  );
  if (shown === name) fill(byId("topic-page"), page);
}

/** @param {Topic} topic @param {Table[]} tables @param {Chart} chart */
function pageOf(topic, tables, chart) {
  const metric = (/** @type {Field} */ { name, alias, description, unit, rule }) => [
    button(name, () => chart(topic.topic, name), { class: "quiet", title: "Chart this metric" }),
    alias,
    description,
    unit,
    ruleOf(rule ?? ""),
  ];
  const dimension = (/** @type {Field} */ { name, alias, description, type }) => [name, alias, description, type];
  const holding = (/** @type {Table} */ { table, source, granularity, dimensions, holds }) => ({
    name: [h("b", {}, table), h("span", { class: "badge" }, granularity), h("span", { class: "badge" }, source)],
    stretches: holds ? [holds] : [],
    note: holds ? dimensions.join(", ") : "holds nothing",
  });
  const card = (/** @type {string} */ title, /** @type {Child} */ content, aside = "") =>
    h("section", { class: "card" }, h("h3", {}, title, " ", h("span", { class: "muted" }, aside)), content);
  return [
    h(
      "div",
      {},
      h("h2", {}, label({ name: topic.topic, alias: topic.alias })),
      h("p", { class: "muted" }, topic.description),
    ),
    card("What each table holds", timeline(tables.map(holding)), `in ${topic.timezone}, not to scale`),
    card("Metrics", tableOf(["Name", "Alias", "Description", "Unit", "Rule"], topic.metrics.map(metric))),
    card("Dimensions", tableOf(["Name", "Alias", "Description", "Type"], topic.dimensions.map(dimension))),
  ];
}

/** A whole template is folded. @param {string} rule */
function ruleOf(rule) {
  if (!rule.trim().includes("\n")) return h("code", {}, rule);
  return h("details", {}, h("summary", {}, "SQL template"), h("pre", { class: "sql" }, rule.trim()));
}

/** @param {string[]} headings @param {Child[][]} rows */
function tableOf(headings, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((cells) =>
      h(
        "tr",
        {},
        cells.map((cell) => h("td", {}, cell)),
      ),
    ),
  );
  return h("div", { class: "scroll" }, h("table", {}, head, body));
}
