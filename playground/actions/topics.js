// Loads a topic's metrics, dimensions and tables when the page first needs them.

import { Problem } from "../client.js";
import { catalogTopicName, findTopic } from "../state/derived.js";
import { state, updateSession, whenChanged } from "../state/store.js";

/** @import { Client } from "../client.js" */
/** @import { State } from "../state/types.js" */
/** @import { Topic, TopicRow } from "../types.js" */

/**
 * The loads under way. Each session has rows of its own, so none is shared between keys.
 * @type {WeakMap<TopicRow, Promise<Topic | undefined>>}
 */
const loading = new WeakMap();

/** The topic of that name or alias, if the server has it. @param {unknown} name */
export async function describeTopic(name) {
  const row = findTopic(state.session, name);
  return row && (state.session.described.get(row.topic) ?? load(row));
}

/** @param {TopicRow} row */
function load(row) {
  const topic = loading.get(row) ?? fetchTopic(state.session.client, row).finally(() => loading.delete(row));
  loading.set(row, topic);
  return topic;
}

/** @param {Client} client @param {TopicRow} row */
async function fetchTopic(client, row) {
  const ask = (/** @type {string} */ route, /** @type {string} */ type) =>
    client.read(`v1/${route}`, { body: { type, topic: row.topic } });
  try {
    const [dimensions, metrics, plan] = await Promise.all([
      ask("query", "getDimensions"),
      ask("query", "getMetrics"),
      ask("explain", "getMetrics"),
    ]);
    /** @type {Topic} */
    const topic = { ...row, dimensions: dimensions.rows, metrics: metrics.rows, tables: plan.tables };
    updateSession(client, { described: new Map(state.session.described).set(row.topic, topic), problem: undefined });
    return client.isClosed ? undefined : topic;
  } catch (error) {
    updateSession(client, { problem: Problem.of(error) });
    return undefined;
  }
}

const loadForForm = whenChanged((/** @type {TopicRow | undefined} */ row) => describeTopic(row?.topic));
// What the tables hold moves with the clock, so the catalog asks again each time that it is opened.
const loadForCatalog = whenChanged((/** @type {TopicRow | undefined} */ row) => row && load(row));

/** @param {State} state */
export function loadNeededTopics(state) {
  const { session, request, place } = state;
  loadForForm(findTopic(session, request.topic));
  loadForCatalog(place.page === "catalog" ? findTopic(session, catalogTopicName(state)) : undefined);
}
