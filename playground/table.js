// The rows, a page at a time. A heading sorts by changing the request's `orders`.

import { button, byId, fill, h, label } from "./dom.js";
import { listOf, patch } from "./state.js";
import { changeText, columnFormat, counted, timeText, valueText } from "./text.js";

/** @import { Answer, Row, Topic } from "./types.js" */

const PAGE = 100;

/** @param {Answer} answer @param {Record<string, any>} request @param {Topic | undefined} topic */
export function showTable({ columns, rows, totals, meta }, request, topic) {
  const partial = new Set(meta.partialBuckets);
  const isDimension = (/** @type {string} */ name) => topic?.dimensions.some((it) => it.name === name);
  const isNumber = (/** @type {Answer["columns"][0]} */ { name, type }) =>
    ["integer", "float"].includes(type) && !isDimension(name);

  const sample = rows.slice(0, 10 * PAGE);
  const formats = new Map(
    columns.map((column) => [
      column,
      columnFormat(
        sample.map((row) => row[column.name]),
        column.type,
      ),
    ]),
  );

  /** @param {Answer["columns"][0]} column @param {Row} row */
  function cell(column, row) {
    const value = row[column.name];
    if (value === null) return h("td", { class: isNumber(column) ? "numeric muted" : "muted" }, "null");
    if (column.type === "time") {
      const badge = partial.has(String(value)) && h("span", { class: "badge warn" }, "partial");
      return h(
        "td",
        { class: "time" },
        timeText(String(value)),
        " ",
        h("span", { class: "muted" }, String(value).slice(19)),
        badge,
      );
    }
    if (!isNumber(column)) return h("td", {}, valueText(value));
    const isChange = request.compare && column.name.endsWith("_change");
    return h(
      "td",
      { class: "numeric", title: String(value) },
      isChange ? changeText(value) : formats.get(column)?.(/** @type {number} */ (value)),
    );
  }

  /** @param {Answer["columns"][0]} column */
  function heading(column) {
    const { name } = column;
    const field = [...(topic?.dimensions ?? []), ...(topic?.metrics ?? [])].find((it) => it.name === name);
    const text = [...label(field ?? column), field?.unit && h("span", { class: "alias" }, ` ${field.unit}`)];
    const [order] = listOf(request.orders);
    const sort = order?.name !== name ? undefined : /^desc/i.test(order.sort) ? "descending" : "ascending";
    const orders = sort === "ascending" ? undefined : [{ name, sort: sort ? "asc" : "desc" }];
    const sorter = h("button", { type: "button", name, onclick: () => patch({ orders }) }, text);
    return h(
      "th",
      { scope: "col", class: isNumber(column) ? "numeric" : "", "aria-sort": sort },
      request.metrics || request.metric ? sorter : text,
    );
  }

  const body = h("tbody");
  const more = button("", addPage, { class: "more" });
  function addPage() {
    const page = rows.slice(body.rows.length, body.rows.length + PAGE);
    body.append(
      ...page.map((row) =>
        h(
          "tr",
          {},
          columns.map((column) => cell(column, row)),
        ),
      ),
    );
    more.textContent = `Show more (${counted(rows.length - body.rows.length, "row")} left)`;
    more.hidden = body.rows.length === rows.length;
  }
  addPage();

  const total = (/** @type {Answer["columns"][0]} */ column, /** @type {number} */ place) =>
    totals && column.name in totals ? cell(column, totals) : h("td", {}, place === 0 && "Overall");
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, columns.map(heading))),
    body,
    totals && h("tfoot", {}, h("tr", {}, columns.map(total))),
  );
  const focused = byId("table").querySelector("th :focus")?.getAttribute("name");
  const empty = !rows.length && h("p", { class: "empty" }, "No stored row matches this request.");
  fill(
    byId("table"),
    h("div", { class: "scroll", tabIndex: 0, role: "region", "aria-label": "Rows" }, table, more, empty),
  );
  [...table.querySelectorAll("button")].find(({ name }) => name === focused)?.focus();
}
