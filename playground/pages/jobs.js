// The caller's jobs: all of them on their own page, and those that are followed above the answer.

import { loadOlderJobs } from "../actions/jobs.js";
import { byId, fill, h } from "../dom.js";
import { problemNotice } from "../results/problem.js";
import { whenChanged } from "../state/store.js";
import { jobCard } from "./job-card.js";

/** @import { Client, Problem } from "../client.js" */
/** @import { State } from "../state/types.js" */
/** @import { Job } from "../types.js" */

/** More would push the answer out of view. */
const MAX_CARDS_ABOVE_ANSWER = 3;

const drawAll = cardList(byId("all-jobs"), false);
const drawFollowed = cardList(byId("followed-jobs"), true);

/** @param {State} state */
export function drawJobs({ session, place }) {
  const { client, jobs, followedJobs, jobsProblem, status } = session;
  const followed = jobs.filter(({ jobId }) => followedJobs.has(jobId));
  drawFollowed(client, place.page === "query" ? followed.slice(0, MAX_CARDS_ABOVE_ANSWER) : [], jobsProblem);
  drawAll(client, place.page === "jobs" ? jobs : [], jobsProblem);
  redrawNote(jobsProblem ?? session.problem, jobs.length === 0, status === "refused");
  byId("older-jobs").hidden = !session.hasOlderJobs;
}

const redrawNote = whenChanged(drawNote);

/** @param {Problem | undefined} problem @param {boolean} isEmpty @param {boolean} isRefused */
function drawNote(problem, isEmpty, isRefused) {
  const text = isRefused ? "Sign in to see your jobs." : "No jobs yet. Run as job starts one, which outlives this tab.";
  fill(byId("jobs-note"), problem ? problemNotice(problem) : isEmpty && h("p", { class: "empty" }, text));
}

/**
 * Keeps each job's card from one poll to the next, so that no click or open fold is lost.
 * @param {HTMLElement} host
 * @param {boolean} canDismiss
 */
function cardList(host, canDismiss) {
  /** @type {Map<string, ReturnType<typeof jobCard>>} */
  let cards = new Map();
  const arrange = whenChanged((/** @type {string} */ _ids) => {
    const elements = Array.from(cards.values(), ({ element }) => element);
    fill(host, elements);
  });
  /** @param {Client} client @param {Job[]} jobs @param {Problem | undefined} problem */
  return (client, jobs, problem) => {
    cards = new Map(jobs.map((job) => [job.jobId, cards.get(job.jobId) ?? jobCard(client, job, canDismiss)]));
    for (const job of jobs) cards.get(job.jobId)?.draw(job, problem);
    arrange([...cards.keys()].join());
  };
}

byId("older-jobs").onclick = loadOlderJobs;
