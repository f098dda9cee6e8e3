// Starts and cancels jobs, and keeps the list of the caller's jobs fresh while any of them runs.

import { Problem, sleep } from "../client.js";
import { state, updateSession } from "../state/store.js";
import { showToast } from "./toast.js";
import { editsApplied } from "./unapplied.js";

/** @import { Client } from "../client.js" */
/** @import { Job } from "../types.js" */

const POLL_MILLIS = 1000;
/** The same request again within this time is a double click, and gets the same job. */
const DOUBLE_CLICK_MILLIS = 1500;
/** A 429 may also mean too many unfinished jobs, which no short wait cures. */
const MAX_SUBMIT_ATTEMPTS = 4;

let watching = new AbortController();
/** @type {{ text: string, idempotencyKey: string, at: number } | undefined} */
let lastSubmission;

/** @param {Job} job */
export function isLive({ status }) {
  return status === "PENDING" || status === "RUNNING";
}

export async function submitJob() {
  await editsApplied();
  const { client } = state.session;
  const { text } = state.place;
  const headers = { "Idempotency-Key": idempotencyKeyFor(text) };
  try {
    /** @type {Job} */
    const job = await client.read("v1/jobs", { body: text, headers, attempts: MAX_SUBMIT_ATTEMPTS });
    updateSession(client, { failure: undefined, followedJobs: new Set(state.session.followedJobs).add(job.jobId) });
    watchJobs();
  } catch (error) {
    updateSession(client, { failure: { text, problem: Problem.of(error) } });
  }
}

/** @param {string} text */
function idempotencyKeyFor(text) {
  const at = performance.now();
  if (lastSubmission?.text !== text || at - lastSubmission.at > DOUBLE_CLICK_MILLIS) {
    // `randomUUID` is missing from a page that is served over plain HTTP.
    lastSubmission = { text, at, idempotencyKey: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  return lastSubmission.idempotencyKey;
}

/** @param {string} jobId */
export async function cancelJob(jobId) {
  const { client } = state.session;
  try {
    await client.send(`v1/jobs/${encodeURIComponent(jobId)}`, { method: "DELETE" });
    watchJobs();
  } catch (error) {
    if (!client.isClosed) showToast(`The job was not cancelled. ${Problem.of(error).message}`);
  }
}

/** Takes its card from above the answer. It stays on the page of jobs. @param {string} jobId */
export function dismissJob(jobId) {
  const followedJobs = new Set(state.session.followedJobs);
  followedJobs.delete(jobId);
  updateSession(state.session.client, { followedJobs });
}

export function loadOlderJobs() {
  const { client, jobPages } = state.session;
  updateSession(client, { jobPages: jobPages + 1 });
  watchJobs();
}

/** Reads the list now, and again until no job is live. A job outlives a restart, so a failed read ends nothing. */
export async function watchJobs() {
  if (state.session.status !== "open") return;
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  const { client } = state.session;
  while (!signal.aborted && !client.isClosed) {
    const list = await fetchJobs(client, signal).catch(Problem.of);
    if (signal.aborted) return;
    if (list instanceof Problem) updateSession(client, { jobsProblem: list });
    else showJobs(client, list.jobs, list.hasOlderJobs);
    if (!isAnyAwaited()) return;
    await sleep(POLL_MILLIS);
  }
}

/** Whether a job is live, or may be while the list cannot be read. */
function isAnyAwaited() {
  const { jobs, jobsProblem, followedJobs } = state.session;
  return jobs.some(isLive) || (jobsProblem !== undefined && followedJobs.size > 0);
}

/** @param {Client} client @param {AbortSignal} signal */
async function fetchJobs(client, signal) {
  /** @type {Job[]} */
  const jobs = [];
  let path = "v1/jobs";
  for (let page = 0; page < state.session.jobPages; page++) {
    const list = await client.read(path, { signal });
    jobs.push(...list.jobs);
    if (!list.nextCursor) return { jobs, hasOlderJobs: false };
    path = `v1/jobs?cursor=${encodeURIComponent(list.nextCursor)}`;
  }
  return { jobs, hasOlderJobs: true };
}

/**
 * A live job is followed, whichever tab or program started it.
 * @param {Client} client
 * @param {Job[]} jobs
 * @param {boolean} hasOlderJobs
 */
function showJobs(client, jobs, hasOlderJobs) {
  const live = jobs.filter(isLive).map(({ jobId }) => jobId);
  const followedJobs = new Set([...state.session.followedJobs, ...live]);
  updateSession(client, { jobs, hasOlderJobs, followedJobs, jobsProblem: undefined });
}
