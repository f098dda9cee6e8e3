// Calls to the server with one key. Paths are relative, so the page works under a proxy's prefix.

import { compact, parse } from "./json.js";

/** How often a call is sent to a server that answers 429. */
const MAX_ATTEMPTS = 60;

/** The server's problem document, or a failure to reach it. */
export class Problem extends Error {
  /** @param {{ title: string, detail?: string, code?: string, pointer?: string }} problem */
  constructor({ title, detail, code, pointer }) {
    super(detail);
    this.title = title;
    this.code = code;
    this.pointer = pointer;
  }

  /** @param {unknown} error */
  static of(error) {
    if (error instanceof Problem) return error;
    return new Problem({ title: "The request failed", detail: error instanceof Error ? error.message : String(error) });
  }
}

/**
 * @typedef {object} Call
 * @property {string} [method] POST if there is a body, or else GET.
 * @property {string | object} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [attempts]
 */

/**
 * @typedef {object} Listener
 * @property {() => void} onRefusal The server wants a key, or another one.
 * @property {(isBusy: boolean) => void} onBusy Whether some call is waiting out a 429.
 */

/** A client keeps its key for life. Closing it ends its calls, so that nothing arrives late for an old key. */
export class Client {
  #closing = new AbortController();
  #waitingCalls = 0;
  #key;
  #listener;

  /** @param {string | null} key @param {Listener} [listener] */
  constructor(key, listener) {
    this.#key = key;
    this.#listener = listener;
    this.hasKey = key !== null;
  }

  close() {
    this.#closing.abort();
  }

  get isClosed() {
    return this.#closing.signal.aborted;
  }

  /**
   * The JSON of a good answer.
   * @param {string} path
   * @param {Call} [call]
   */
  async read(path, call) {
    const response = await this.send(path, call);
    return parse(await response.text());
  }

  /**
   * A good answer. Any other is thrown as a `Problem`.
   * @param {string} path
   * @param {Call} [call]
   */
  async send(path, call = {}) {
    const signal = AbortSignal.any([this.#closing.signal, call.signal].filter((it) => it !== undefined));
    const attempts = call.attempts ?? MAX_ATTEMPTS;
    let response = await this.#fetch(path, call, signal);
    for (let attempt = 1; response.status === 429 && attempt < attempts; attempt++) {
      await this.#waitOut(response);
      response = await this.#fetch(path, call, signal);
    }
    if (response.ok) return response;
    const problem = await problemOf(response);
    if (response.status === 401 && !this.isClosed) this.#listener?.onRefusal();
    throw problem;
  }

  /** @param {string} path @param {Call} call @param {AbortSignal} signal */
  async #fetch(path, call, signal) {
    const headers = new Headers({ "Content-Type": "application/json", ...call.headers });
    if (this.hasKey) headers.set("Authorization", `Bearer ${this.#key}`);
    const body = typeof call.body === "object" ? compact(call.body) : call.body;
    const method = call.method ?? (body === undefined ? "GET" : "POST");
    try {
      return await fetch(path, { method, headers, body, signal, cache: method === "GET" ? "no-store" : "default" });
    } catch {
      throw new Problem({ title: "The server did not answer", detail: `Is it still running at ${location.host}?` });
    }
  }

  /** @param {Response} response */
  async #waitOut(response) {
    const seconds = Number(response.headers.get("Retry-After")) || 1;
    this.#listener?.onBusy(++this.#waitingCalls > 0);
    await sleep(1000 * seconds);
    this.#listener?.onBusy(--this.#waitingCalls > 0);
  }
}

/** @param {Response} response */
async function problemOf(response) {
  const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
  return new Problem(isProblem ? await response.json() : { title: `HTTP ${response.status} ${response.statusText}` });
}

/** @param {number} millis */
export function sleep(millis) {
  return new Promise((resolve) => setTimeout(resolve, millis));
}
