// What follows from the state, and so is not kept in it.

import { compact } from "../json.js";
import { conditionsOf } from "../request/conditions.js";

/** @import { Request } from "../types.js" */
/** @import { Answer, Place, Session, State } from "./types.js" */

/**
 * The topic of that name or alias.
 * @param {Session} session
 * @param {unknown} name
 */
export function findTopic({ topics }, name) {
  return topics.find(({ topic }) => topic === name) ?? topics.find(({ alias }) => alias && alias === name);
}

/**
 * The same with its metrics and dimensions, once they have come.
 * @param {Session} session
 * @param {unknown} name
 */
export function describedTopic(session, name) {
  const row = findTopic(session, name);
  return row && session.described.get(row.topic);
}

/** @param {State} state */
export function requestTopic({ session, request }) {
  return describedTopic(session, request.topic);
}

/**
 * The name of the topic that the catalog is open at.
 * @param {State} state
 * @returns {string | undefined}
 */
export function catalogTopicName({ session, place, request }) {
  const row = findTopic(session, place.catalogTopic) ?? findTopic(session, request.topic) ?? session.topics[0];
  return row?.topic;
}

/** @param {Answer | undefined} answer @param {Place} place */
export function isAnswerTo(answer, place) {
  return answer?.text === place.text && answer.jobId === place.jobId;
}

/**
 * An edit starts from the last readable request, and would overwrite text that is being mended.
 * @param {State} state
 */
export function canEdit({ isReadable, place }) {
  return isReadable || place.text.trim() === "";
}

/** An error is shown only beside the request that caused it. @param {State} state */
export function currentProblem({ session, place }) {
  return session.failure?.text === place.text ? session.failure.problem : session.problem;
}

/** Tells whether a draft of the filters is for this request. @param {Request} request */
export function filterSignature(request) {
  return compact([request.topic, request.where]);
}

/** The rows of the form's filters. @param {State} state */
export function formConditions({ filterDraft, request }) {
  return filterDraft?.signature === filterSignature(request) ? filterDraft.conditions : conditionsOf(request.where);
}
