// The jobs that this tab has started: a card for each, which follows it to its end.

import { post, Problem, read, send } from "./api.js";
import { button, byId, fill, h } from "./dom.js";
import { showProblem } from "./problem.js";
import { showJobResult } from "./results.js";
import { downloadButtons } from "./share.js";
import { draft } from "./state.js";
import { counted } from "./text.js";

/** @import { Job, Stage } from "./types.js" */

const STORE = "metricgate.jobs";
const POLL_MILLIS = 700;
const MOST_ROWS_SHOWN = 200_000;

/** Each job's request by its id, kept so that a reload loses none. @type {Map<string, string>} */
const started = new Map(JSON.parse(sessionStorage.getItem(STORE) ?? "[]"));
const save = () => sessionStorage.setItem(STORE, JSON.stringify([...started]));
const report = (/** @type {unknown} */ error) => showProblem(Problem.of(error));

byId("run-job").onclick = async () => {
  const { text } = draft;
  try {
    const { jobId } = await post("jobs", text);
    showProblem();
    started.set(jobId, text);
    follow(text, jobId);
    save();
  } catch (error) {
    report(error);
  }
};

export function resumeJobs() {
  if (!byId("jobs").hasChildNodes()) started.forEach(follow);
}

/** @param {string} text @param {string} id */
async function follow(text, id) {
  const path = `v1/jobs/${encodeURIComponent(id)}`;
  const [status, details, actions] = [h("span", { role: "status" }), h("div"), h("div")];
  const card = h(
    "div",
    { class: "card job" },
    h("div", { class: "toolbar" }, h("b", { title: id }, `Job ${id.slice(0, 8)}`), status, actions),
    details,
  );
  const dismiss = button(
    "×",
    () => {
      card.remove();
      started.delete(id);
      save();
    },
    { class: "quiet", "aria-label": "Dismiss this job" },
  );
  fill(
    actions,
    button("Cancel job", () => send(path, { method: "DELETE" }).catch(report)),
  );
  byId("jobs").prepend(card);

  for (; ; await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS))) {
    try {
      /** @type {Job} */
      const job = await read(await send(path));
      const isLive = job.status === "PENDING" || job.status === "RUNNING";
      status.textContent = [job.topic, job.status.toLowerCase(), job.status === "COMPLETED" && counted(job.rows, "row")]
        .filter(Boolean)
        .join(" · ");
      const notes = [job.error?.detail, ...job.warnings.map(({ message }) => message), ...job.progress.notes];
      fill(
        details,
        (isLive || job.progress.stages.length > 0) && stages(job),
        notes.map((note) => note && h("p", { class: "notice" }, note)),
      );
      details.hidden = !details.hasChildNodes();
      if (!isLive) return fill(actions, job.status === "COMPLETED" && resultButtons(job, path, text), dismiss);
    } catch (error) {
      // A job outlives a server's restart, so only a refusal ends the watch.
      const { code, title } = Problem.of(error);
      status.textContent = title;
      if (["unknown_job", "unauthenticated", "forbidden"].includes(code ?? "")) return fill(actions, dismiss);
    }
  }
}

/** @param {Job} job */
function stages({ progress, status }) {
  /** A bar with no value shows that the engine gives none. @param {string} name @param {number | null} value @param {string} note */
  const row = (name, value, note) => [
    h("span", {}, name),
    h("progress", { value, "aria-label": name }),
    h("span", { class: "muted" }, note),
  ];
  const stage = (/** @type {Stage} */ { name, state, fraction, mapPercent, reducePercent }) => {
    const parts = [
      state.toLowerCase(),
      mapPercent !== null && `map ${mapPercent}%`,
      reducePercent !== null && `reduce ${reducePercent}%`,
    ];
    return row(
      name,
      fraction ?? (state === "RUNNING" ? null : Number(state === "COMPLETED")),
      parts.filter(Boolean).join(" · "),
    );
  };
  const overall = row(
    "Overall",
    progress.fraction ?? (status === "RUNNING" ? null : 0),
    progress.rowsRead ? `${counted(progress.rowsRead, "row")} read` : "",
  );
  return h("div", { class: "stages" }, overall, progress.stages.flatMap(stage));
}

/** @param {Job} job @param {string} path @param {string} text */
function resultButtons(job, path, text) {
  const fetchAs = (/** @type {string} */ format) => send(`${path}/result?format=${format}`);
  const show = button("Show", () => showJobResult(text, (signal) => send(`${path}/result`, { signal })), {
    class: "quiet",
  });
  return [job.rows <= MOST_ROWS_SHOWN && show, ...downloadButtons(fetchAs, () => job.topic ?? job.jobId)];
}
