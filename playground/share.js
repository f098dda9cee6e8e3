// Takes the request elsewhere: a command, a link or a file.

import { hasKey, Problem, send } from "./api.js";
import { button, byId, h, toast } from "./dom.js";
import { compact } from "./json.js";
import { showProblem } from "./problem.js";
import { draft } from "./state.js";

const FORMATS = ["csv", "xlsx", "json", "ndjson"];

/** After the `#`, so that the request reaches no server's log. */
export function link() {
  return new URL(
    `#${new URLSearchParams({ q: draft.isReadable ? compact(draft.request) : draft.text })}`,
    location.href,
  ).href;
}

export function linkedText() {
  return new URLSearchParams(location.hash.slice(1)).get("q");
}

function curl() {
  const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = hasKey() ? ['-H "Authorization: Bearer $METRICGATE_KEY"'] : [];
  const url = new URL("v1/query", location.href).href;
  return [
    `curl ${quoted(url)}`,
    ...key,
    "-H 'Content-Type: application/json'",
    `--data-raw ${quoted(draft.text)}`,
  ].join(" \\\n  ");
}

/** @param {string} text @param {string} done */
async function copy(text, done) {
  try {
    await navigator.clipboard.writeText(text);
    toast(done);
  } catch {
    // Only a page on HTTPS or loopback has a clipboard.
    byId("copy-text", HTMLTextAreaElement).value = text;
    byId("copy-dialog", HTMLDialogElement).showModal();
    byId("copy-text", HTMLTextAreaElement).select();
  }
}

/**
 * A button for each format. A plain link could not carry the key.
 * @param {(format: string) => Promise<Response>} fetchAs @param {() => string} name
 */
export function downloadButtons(fetchAs, name) {
  const save = async (/** @type {string} */ format) => {
    toast(`Fetching the ${format.toUpperCase()} file…`);
    const href = URL.createObjectURL(await (await fetchAs(format)).blob());
    h("a", { href, download: `${name()}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    toast(`Downloaded ${name()}.${format}`);
  };
  const onclick = (/** @type {string} */ format) => () => save(format).catch((error) => showProblem(Problem.of(error)));
  return FORMATS.map((format) => button(format.toUpperCase(), onclick(format), { class: "quiet" }));
}

byId("copy-curl").onclick = () => copy(curl(), "Copied the command");
byId("copy-link").onclick = () => copy(link(), "Copied the link");
byId("downloads").append(
  ...downloadButtons(
    (format) => send(`v1/query?format=${format}`, { method: "POST", body: draft.text }),
    () => String(draft.request.topic ?? "topics"),
  ),
);
