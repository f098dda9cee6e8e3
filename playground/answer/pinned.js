// The time that an answer covers, whatever `now` and `latest` have come to mean since.

import { Problem } from "../client.js";
import { intervalOf, isQuery } from "../request/keys.js";

/** @import { Answer } from "../state/types.js" */
/** @import { Request, Stretch } from "../types.js" */

/**
 * Its interval as the server read it. A job's plan is of a later moment, and does not tell.
 * @param {Answer} answer
 * @returns {Stretch | undefined}
 */
export function stretchOf({ plan, jobId }) {
  if (jobId || plan instanceof Problem || !plan.start || !plan.end) return undefined;
  return { start: plan.start, end: plan.end };
}

/**
 * Its request, made to ask for the same buckets again.
 * @param {Answer} answer
 * @returns {Request}
 */
export function pinnedRequest(answer) {
  const { request, meta } = answer;
  const stretch = stretchOf(answer);
  if (!stretch || !isQuery(request)) return request;
  const interval = { start: stretch.start, until: stretch.end, snap: intervalOf(request).snap };
  return { ...request, interval, granularity: meta.granularity ?? undefined, maxPoints: undefined };
}
