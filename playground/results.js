// Runs the request, and shows what comes back.

import { post, Problem, read, send } from "./api.js";
import { showCharts } from "./charts.js";
import { byId, fill, h } from "./dom.js";
import { showPlan } from "./plan.js";
import { showProblem } from "./problem.js";
import { draft, setText } from "./state.js";
import { showTable } from "./table.js";
import { counted, timeText } from "./text.js";
import { describe } from "./topics.js";

/** @import { Answer, Plan, Topic } from "./types.js" */

/** Leaving a request cancels its statements on the engine. @type {AbortController | undefined} */
let running;

/** Marks what is shown as no longer the answer to the request. */
export function stop() {
  running?.abort();
  running = undefined;
  byId("run").textContent = "Run";
  byId("status").textContent = "";
  byId("answer").classList.add("stale");
}

export function run() {
  return present((signal) => send("v1/query", { method: "POST", body: draft.text, signal }), false);
}

/** @param {string} text @param {(signal: AbortSignal) => Promise<Response>} fetchResult */
export function showJobResult(text, fetchResult) {
  setText(text, "job");
  return present(fetchResult, true);
}

/** @param {(signal: AbortSignal) => Promise<Response>} fetchAnswer @param {boolean} isJob */
async function present(fetchAnswer, isJob) {
  stop();
  const { signal } = (running = new AbortController());
  const [{ text, request }, began] = [draft, performance.now()];
  const slow = setTimeout(() => signal.aborted || (byId("run").textContent = "Stop"), 400);
  byId("status").textContent = "Running…";
  byId("waiting").hidden = true;
  try {
    const response = await fetchAnswer(signal);
    const millis = Math.round(performance.now() - began);
    /** @type {Answer} */
    const answer = await read(response);
    /** @type {[Topic | undefined, Plan | Problem]} */
    const [topic, plan] = await Promise.all([describe(request.topic), post("explain", text, signal).catch(Problem.of)]);
    if (signal.aborted) return;
    const cache = cacheOf(response.headers);
    showProblem();
    byId("answer").hidden = false;
    const warning = (/** @type {Answer["meta"]["warnings"][0]} */ { code, message }) =>
      h("p", {}, h("code", {}, code), " ", message.replace(/\d{4}-\d\d-\d\dT[\d:]+[+-]\d\d:\d\d/g, timeText));
    fill(byId("warnings"), answer.meta.warnings.map(warning));
    showCharts(answer, topic, plan instanceof Problem || isJob ? {} : plan);
    showTable(answer, request, topic);
    showPlan(
      plan,
      isJob ? "This is the plan as of now, which may differ from the job's." : `Cache: ${cache ?? "not used"}.`,
    );
    const tables = new Set(answer.meta.tables.map(({ table }) => table));
    byId("tables").textContent = tables.size ? `from ${[...tables].join(", ")}` : "";
    const { granularity } = answer.meta;
    const facts = [
      counted(answer.rows.length, "row"),
      granularity && `${granularity} buckets`,
      `${millis} ms`,
      cache && `cache ${cache}`,
    ];
    byId("status").textContent = facts.filter(Boolean).join(" · ");
    byId("answer").classList.remove("stale");
  } catch (error) {
    if (signal.aborted) return;
    byId("answer").hidden = true;
    byId("status").textContent = "";
    showProblem(Problem.of(error));
  } finally {
    clearTimeout(slow);
    if (!signal.aborted) [running, byId("run").textContent] = [undefined, "Run"];
  }
}

/** Such as "hit, 3 s old". @param {Headers} headers */
function cacheOf(headers) {
  const [outcome, age] = [headers.get("X-Cache"), Number(headers.get("Age"))];
  return outcome && outcome.toLowerCase() + (age ? `, ${age} s old` : "");
}
