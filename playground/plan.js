// The plan: which table serves which stretch, why the others do not, and the SQL.

import { Problem } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { stretchText, timeline } from "./timeline.js";

/** @import { Plan, Route, Step } from "./types.js" */

/** @type {Record<string, string>} */
const STEPS = {
  rows: "The rows",
  ranking: "Finding the top series",
  previous: "The earlier period",
  totals: "The totals",
};

/** @param {Plan | Problem} plan @param {string} note What is known of the run itself. */
export function showPlan(plan, note) {
  const steps =
    plan instanceof Problem
      ? h("p", { class: "notice error" }, `${plan.title}: ${plan.message}`)
      : plan.steps.flatMap(stepOf);
  fill(byId("plan"), steps, h("p", { class: "muted" }, note, " The bars are not to scale."));
}

/** @param {Step} step */
function stepOf({ step, note, routes, statements }) {
  const alike = Map.groupBy(routes, ({ stretches, gaps, passedOver }) => JSON.stringify([stretches, gaps, passedOver]));
  const timelines = [...alike.values()].flatMap((routes) => {
    const metrics = [...new Set(routes.map(({ metric }) => metric))].join(", ");
    return [h("h3", {}, STEPS[step] ?? step, " ", h("span", { class: "muted" }, metrics)), routeOf(routes[0])];
  });
  const statement = (/** @type {Step["statements"][0]} */ it) =>
    h(
      "details",
      {},
      h("summary", {}, `SQL for ${it.table} `, h("span", { class: "muted" }, stretchText(it))),
      it.sql
        ? h("pre", { class: "sql" }, it.sql)
        : h("p", { class: "muted" }, "It has no SQL, or this key lacks the debug permission."),
    );
  return [...timelines, h("div", {}, statements.map(statement), note && h("p", { class: "muted" }, note))];
}

/** @param {Route} route */
function routeOf({ stretches, gaps, passedOver }) {
  const served = Array.from(
    Map.groupBy(stretches, ({ table }) => table),
    ([table, stretches]) => ({
      name: [h("b", {}, table), h("span", { class: "badge" }, stretches[0].source)],
      stretches,
    }),
  );
  const missing = gaps.length ? [{ name: h("b", {}, "no table"), stretches: gaps, isGap: true }] : [];
  return timeline([
    ...served,
    ...missing,
    ...passedOver.map(({ table, reason }) => ({ name: table, stretches: [], note: reason })),
  ]);
}
