// Calls to the server. Paths are relative, so the page works under a proxy's prefix.

import { byId } from "./dom.js";
import { compact, parse } from "./json.js";

const KEY = "metricgate.key";

/** The server's problem document. */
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

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** @param {string} reason */
export function askForKey(reason) {
  byId("key-reason").textContent = reason;
  byId("key").hidden = false;
  byId("key-dialog", HTMLDialogElement).showModal();
}

/** Keeps the key for this tab only. @param {string} key */
export function setKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

/**
 * @param {string} path
 * @param {RequestInit & { headers?: Record<string, string> }} [options]
 */
export async function send(path, options = {}) {
  const headers = { "Content-Type": "application/json", ...options.headers };
  if (hasKey()) Object.assign(headers, { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` });
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Problem({ title: "The server did not answer", detail: `Is it still running at ${location.host}?` });
  });
  if (response.ok) return response;
  if (response.status === 401) askForKey(hasKey() ? "The server refused that key." : "This server needs a key.");
  const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
  throw new Problem(isProblem ? await response.json() : { title: `HTTP ${response.status} ${response.statusText}` });
}

/** @param {Response} response */
export async function read(response) {
  return parse(await response.text());
}

/**
 * @param {"query" | "explain" | "jobs"} route
 * @param {string | object} request
 * @param {AbortSignal} [signal]
 */
export async function post(route, request, signal) {
  const body = typeof request === "string" ? request : compact(request);
  return read(await send(`v1/${route}`, { method: "POST", body, signal }));
}
