// The plan: which table serves which stretch and why, why the others do not, and the SQL.

import { Problem } from "../client.js";
import { badge, byId, fill, h } from "../dom.js";
import { messageText, stretchText } from "../text.js";
import { problemNotice } from "./problem.js";
import { timeline } from "./timeline.js";

/** @import { Answer } from "../state/types.js" */
/** @import { Operator, Route, Statement, Step } from "../types.js" */

/** @type {Record<string, string>} */
const STEP_NAMES = {
  rows: "The rows",
  ranking: "Finding the top series",
  previous: "The earlier period",
  totals: "The totals",
};

/** @param {Answer | undefined} answer */
export function drawPlan(answer) {
  const host = byId("plan");
  if (!answer) return fill(host);
  const { plan, jobId, cache } = answer;
  if (plan instanceof Problem) return fill(host, problemNotice(plan));
  const tree = plan.plan && h("details", {}, h("summary", {}, "Operators"), operatorList([plan.plan]));
  const note = jobId
    ? "This is the plan as of now, which may differ from the job's."
    : `Cache: ${cache ?? "not used"}.`;
  fill(host, plan.steps.flatMap(stepOf), tree, h("p", { class: "muted" }, note, " The bars are not to scale."));
}

/** Metrics that take the same route are shown together. @param {Step} step */
function stepOf({ step, note, routes, statements }) {
  const alike = Map.groupBy(routes, (it) => JSON.stringify([it.reason, it.stretches, it.gaps, it.passedOver]));
  const sections = [...alike.values()].flatMap((routes) => {
    const metrics = new Set(routes.map(({ metric }) => metric));
    const heading = h("h3", {}, STEP_NAMES[step] ?? step, " ", h("span", { class: "muted" }, [...metrics].join(", ")));
    const [route] = routes;
    return [heading, route.reason && h("p", { class: "reason" }, messageText(route.reason)), routeOf(route)];
  });
  return [...sections, h("div", {}, statements.map(statementOf), note && h("p", { class: "muted" }, note))];
}

/** @param {Route} route */
function routeOf({ stretches, gaps, passedOver }) {
  const byTable = Map.groupBy(stretches, ({ table }) => table);
  const served = Array.from(byTable, ([table, stretches]) => {
    return { name: [h("b", {}, table), badge(stretches[0].source)], stretches };
  });
  const missing = gaps.length ? [{ name: h("b", {}, "no table"), stretches: gaps, isGap: true }] : [];
  const losers = passedOver.map(({ table, reason }) => ({ name: table, stretches: [], note: messageText(reason) }));
  return timeline([...served, ...missing, ...losers]);
}

/** @param {Statement} statement */
function statementOf(statement) {
  const { table, sql, cached } = statement;
  const stretch = h("span", { class: "muted" }, stretchText(statement));
  const summary = h("summary", {}, `SQL for ${table} `, stretch, cached && badge("cached"));
  const absence = h("p", { class: "muted" }, "Its SQL waits for another step, or this key lacks the debug permission.");
  return h("details", {}, summary, sql ? h("pre", { class: "code" }, sql) : absence);
}

/** @param {Operator[]} operators @returns {HTMLElement} */
function operatorList(operators) {
  const items = operators.map(({ operator, detail, sql, inputs }) => {
    const line = [h("b", {}, operator), " ", h("span", { class: "muted" }, messageText(detail))];
    const node = sql ? h("details", {}, h("summary", {}, line), h("pre", { class: "code" }, sql)) : line;
    return h("li", {}, node, inputs.length > 0 && operatorList(inputs));
  });
  return h("ul", { class: "operators" }, items);
}
