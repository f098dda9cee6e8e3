// Signs in and out. Each key gets a session of its own, and all that the last one showed is gone.

import { Client, Problem } from "../client.js";
import { pretty } from "../json.js";
import { firstQuery } from "../request/edits.js";
import { loadKey, saveKey } from "../state/storage.js";
import { newSession, state, update, updateSession } from "../state/store.js";
import { watchJobs } from "./jobs.js";
import { amend } from "./navigation.js";
import { runSoon, stop } from "./run.js";
import { describeTopic } from "./topics.js";

const NO_TOPICS = { title: "No topics", detail: "The server has no views, or none that this key may use." };

export function askForKey(reason = "This server needs a key.") {
  update({ dialog: { kind: "key", reason } });
}

/** @param {string | null} key With none, signs out. */
export function useKey(key) {
  saveKey(key);
  // The job is the last key's, and its request may be a costly one.
  if (state.place.jobId) amend({ jobId: undefined, isHeld: true });
  connect();
}

/** Opens a session with the saved key, and tells whether it could. */
export async function connect() {
  const client = beginSession();
  try {
    const [caller, topics] = await Promise.all([
      client.read("v1/caller"),
      client.read("v1/query", { body: { type: "getTopics" } }),
    ]);
    const problem = topics.rows.length ? undefined : new Problem(NO_TOPICS);
    updateSession(client, { caller, topics: topics.rows, problem });
    if (state.place.text === "") await writeFirstQuery();
  } catch (error) {
    updateSession(client, { status: "failed", problem: Problem.of(error) });
    return false;
  }
  if (client.isClosed) return false;
  updateSession(client, { status: "open" });
  runSoon(0);
  watchJobs();
  return true;
}

function beginSession() {
  stop();
  state.session.client.close();
  /** @type {Client} */
  const client = new Client(loadKey(), {
    onRefusal: () => refuse(client.hasKey),
    onBusy: (isBusy) => updateSession(client, { isBusy }),
  });
  update({ session: newSession(client), dialog: undefined, toast: undefined });
  return client;
}

/** A key that has been revoked, or has expired, loses what it showed too. @param {boolean} hadKey */
function refuse(hadKey) {
  saveKey(null);
  updateSession(beginSession(), { status: "refused" });
  askForKey(hadKey ? "The server refused that key." : undefined);
}

async function writeFirstQuery() {
  const topic = await describeTopic(state.session.topics.at(0)?.topic);
  if (topic && state.place.text === "") amend({ text: pretty(firstQuery(topic)) });
}
