// The rows, a page at a time. A heading sorts by changing the request's `orders`.

import { edit } from "../actions/editing.js";
import { isNumeric } from "../answer/series.js";
import { badge, button, byId, fill, h, label } from "../dom.js";
import { columnsOf, groupsOf, IS_OTHER, listOf, metricsOf } from "../request/keys.js";
import { whenChanged } from "../state/store.js";
import { changeText, columnFormat, counted, timeText, valueText } from "../text.js";
import { offsetOf } from "../time.js";

/** @import { Answer, State } from "../state/types.js" */
/** @import { Column, Row } from "../types.js" */

const PAGE_ROWS = 100;

const host = byId("table");

/** @param {State} state */
export function drawTable({ session, request }) {
  redrawRows(session.answer);
  // An earlier answer may have columns that the request has lost.
  for (const sorter of host.querySelectorAll("th button")) {
    sorter.toggleAttribute("disabled", !columnsOf(request).includes(sorter.getAttribute("name") ?? ""));
  }
}

const redrawRows = whenChanged(drawRows);

/** @param {Answer | undefined} answer */
function drawRows(answer) {
  if (!answer) return fill(host);
  const { rows, totals, request } = answer;
  const columns = answer.columns.filter(({ name }) => !(name === IS_OTHER && request.top));
  const cellMakers = columns.map((column) => cellMaker(column, answer));

  const body = h("tbody");
  const more = button("", addPage, { class: "more" });
  function addPage() {
    for (const row of rows.slice(body.rows.length, body.rows.length + PAGE_ROWS)) {
      const cells = cellMakers.map((cellOf) => cellOf(row));
      body.append(h("tr", {}, cells));
    }
    more.textContent = `Show more (${counted(rows.length - body.rows.length, "row")} left)`;
    more.hidden = body.rows.length === rows.length;
  }
  addPage();

  const headings = columns.map((column) => heading(column, answer));
  const totalCells = columns.map(({ name }, index) => {
    return totals && Object.hasOwn(totals, name) ? cellMakers[index](totals) : h("td", {}, index === 0 && "Overall");
  });
  const foot = totals && h("tfoot", {}, h("tr", {}, totalCells));
  const table = h("table", {}, h("thead", {}, h("tr", {}, headings)), body, foot);
  const empty = rows.length === 0 && h("p", { class: "empty" }, "No stored row matches this request.");
  fill(host, h("div", { class: "scroll", tabIndex: 0, role: "region", "aria-label": "Rows" }, table, more, empty));
}

/**
 * A dimension's numbers are names, such as 404, and not amounts.
 * @param {Column} column
 * @param {Answer} answer
 */
function isAmount({ name, type }, { request }) {
  return isNumeric(type) && !groupsOf(request).includes(name) && !request.dimension;
}

/** @param {Column} column @param {Answer} answer @returns {(row: Row) => HTMLElement} */
function cellMaker(column, answer) {
  const { name, type } = column;
  if (isAmount(column, answer)) return amountMaker(column, answer);
  const isGroup = groupsOf(answer.request).includes(name);
  const partial = new Set(answer.meta.partialBuckets);
  return (row) => {
    const value = row[name];
    if (isGroup && row[IS_OTHER]) return h("td", { class: "other" }, "Other");
    if (value === null) return h("td", { class: "muted" }, "null");
    if (type === "time") return timeCell(String(value), partial.has(String(value)));
    return h("td", { title: valueText(value) }, valueText(value));
  };
}

/** @param {Column} column @param {Answer} answer @returns {(row: Row) => HTMLElement} */
function amountMaker({ name, type }, { request, rows, totals }) {
  const isChange = request.compare && metricsOf(request).some((metric) => name === `${metric}_change`);
  const values = [...rows.map((row) => row[name]), totals?.[name] ?? null];
  const format = isChange ? changeText : columnFormat(values, type);
  return (row) => {
    const value = row[name];
    return h("td", { class: value === null ? "numeric muted" : "numeric", title: String(value) }, format(value));
  };
}

/** @param {string} time @param {boolean} isPartial */
function timeCell(time, isPartial) {
  const offset = h("span", { class: "muted" }, offsetOf(time));
  return h("td", { class: "time" }, timeText(time), " ", offset, isPartial && badge("partial", "warn"));
}

/**
 * Each click moves on: descending, ascending, unsorted.
 * @param {Column} column
 * @param {Answer} answer
 */
function heading(column, answer) {
  const { name } = column;
  const { topic, request } = answer;
  const metric = topic?.metrics.find((metric) => metric.name === name);
  const field = metric ?? topic?.dimensions.find((dimension) => dimension.name === name) ?? column;
  const text = [...label(field), metric?.unit && h("span", { class: "alias" }, ` ${metric.unit}`)];

  const [order] = listOf(request.orders);
  const direction = /^desc/i.test(order?.sort) ? "descending" : "ascending";
  const sort = order?.name === name ? direction : undefined;
  const orders = sort === "ascending" ? undefined : [{ name, sort: sort ? "asc" : "desc" }];
  const sorter = button(text, () => edit({ orders }), { name, "data-focus": name });
  return h("th", { scope: "col", class: isAmount(column, answer) ? "numeric" : "", "aria-sort": sort }, sorter);
}
