// What the server offers, and a first query for each topic.

import { post } from "./api.js";
import { lengthOf, secondsOf } from "./text.js";

/** @import { Topic, TopicRow } from "./types.js" */

const DAY = 86_400;

/** @type {TopicRow[]} */
export let topics = [];
/** @type {Map<string, Promise<Topic>>} */
const described = new Map();

export async function loadTopics() {
  described.clear();
  topics = (await post("query", { type: "getTopics" })).rows;
}

/** The topic of that name or alias, with its dimensions and metrics. @param {unknown} name */
export function describe(name) {
  const row = topics.find(({ topic }) => topic === name) ?? topics.find(({ alias }) => alias && alias === name);
  if (!row) return undefined;
  if (!described.has(row.topic)) {
    const ask = async (/** @type {string} */ type) => (await post("query", { type, topic: row.topic })).rows;
    const topic = Promise.all([ask("getDimensions"), ask("getMetrics")]);
    topic.catch(() => described.delete(row.topic));
    described.set(
      row.topic,
      topic.then(([dimensions, metrics]) => ({ ...row, dimensions, metrics })),
    );
  }
  return described.get(row.topic);
}

/**
 * The newest stretch of that length: up to now where the topic is live, else up to where its rows end.
 * @param {string} length @param {TopicRow | undefined} topic
 */
export function lastOf(length, topic) {
  const isLive = !topic?.end || secondsOf(topic.end) > Date.now() / 1000;
  return isLive
    ? { start: `now-${length}`, end: "now", snap: true }
    : { start: `latest-${length}`, until: "latest", snap: true };
}

/** @param {Topic} topic @param {string} [metric] */
export function firstQuery(topic, metric = topic.metrics[0]?.name) {
  const granule = lengthOf(topic.granularity);
  const interval = lastOf(granule > DAY ? "2y" : granule > DAY / 24 ? "30d" : "24h", topic);
  return { type: "query", topic: topic.topic, interval, granularity: "auto", metrics: [metric] };
}
