// One job: when it was asked for and what it asks, how far it has come, and what can be done with it.

import { cancelJob, dismissJob, isLive } from "../actions/jobs.js";
import { openJobResult } from "../actions/navigation.js";
import { button, fill, h, setText } from "../dom.js";
import { compact, pretty } from "../json.js";
import { downloadButtons } from "../results/downloads.js";
import { whenChanged } from "../state/store.js";
import { counted, joined, localTimeText, messageText } from "../text.js";

/** @import { Client, Problem } from "../client.js" */
/** @import { Job, Stage } from "../types.js" */

const MAX_ROWS_SHOWN = 200_000;

/** @param {Client} client @param {Job} first The job as it was first seen. @param {boolean} canDismiss */
export function jobCard(client, first, canDismiss) {
  const { jobId, createdAt, request } = first;
  const name = h("b", { title: jobId }, `Job ${jobId.slice(0, 8)}`);
  const time = h("time", { class: "muted", dateTime: createdAt }, localTimeText(createdAt));
  const status = h("span", { role: "status" });
  const actions = h("div", { class: "actions" });
  const progress = h("div", { class: "stack" });
  const heading = h("div", { class: "toolbar" }, name, status, time, actions);
  const element = h("div", { class: "card job stack" }, heading, request && requestFold(request), progress);

  let latest = first;
  const redrawActions = whenChanged((/** @type {boolean} */ _isLive) => {
    fill(actions, actionsOf(client, latest, canDismiss));
  });
  const draw = whenChanged((/** @type {Job} */ job, /** @type {Problem | undefined} */ problem) => {
    latest = job;
    const rows = job.status === "COMPLETED" && counted(job.rows, "row");
    setText(status, joined(job.topic, job.status.toLowerCase(), rows, isLive(job) && problem?.title));
    fill(progress, (isLive(job) || job.progress.stages.length > 0) && barsOf(job), notesOf(job));
    redrawActions(isLive(job));
  });
  return { element, draw };
}

/** @param {object} request */
function requestFold(request) {
  const summary = h("summary", {}, h("code", {}, compact(request)));
  return h("details", { class: "request" }, summary, h("pre", { class: "code" }, pretty(request)));
}

/** @param {Client} client @param {Job} job @param {boolean} canDismiss */
function actionsOf(client, job, canDismiss) {
  const { jobId, request } = job;
  if (isLive(job)) return [button("Cancel job", () => cancelJob(jobId), { class: "quiet" })];
  const dismissKeys = { class: "quiet", "aria-label": "Dismiss this job" };
  const dismiss = canDismiss && button("×", () => dismissJob(jobId), dismissKeys);
  if (job.status !== "COMPLETED" || !request) return [dismiss];
  const show = job.rows <= MAX_ROWS_SHOWN && button("Show", () => openJobResult(job), { class: "quiet" });
  return [show, ...downloadButtons({ client, jobId, request, name: job.topic ?? jobId }), dismiss];
}

/** @param {Job} job */
function notesOf({ error, warnings, progress }) {
  const notes = [...warnings.map(({ message }) => messageText(message)), ...progress.notes];
  const failure = error && h("p", { class: "notice error" }, error.detail);
  return [failure, ...notes.map((note) => h("p", { class: "notice" }, note))];
}

/** @param {Job} job */
function barsOf({ progress, status }) {
  const fraction = progress.fraction ?? (status === "RUNNING" ? null : 0);
  const note = progress.rowsRead ? `${counted(progress.rowsRead, "row")} read` : "";
  return h("div", { class: "stages" }, bar("Overall", fraction, note), progress.stages.flatMap(stageBar));
}

/** @param {Stage} stage */
function stageBar({ name, state, fraction, mapPercent, reducePercent }) {
  const map = mapPercent !== null && `map ${mapPercent}%`;
  const reduce = reducePercent !== null && `reduce ${reducePercent}%`;
  const value = fraction ?? (state === "RUNNING" ? null : Number(state === "COMPLETED"));
  return bar(name, value, joined(state.toLowerCase(), map, reduce));
}

/**
 * A bar with no value shows that the engine gives none.
 * @param {string} name
 * @param {number | null} value
 * @param {string} note
 */
function bar(name, value, note) {
  return [h("span", {}, name), h("progress", { value, "aria-label": name }), h("span", { class: "muted" }, note)];
}
