// Saves an answer or a job's result as a file. A plain link could not carry the key.

import { pinnedRequest } from "../answer/pinned.js";
import { Problem } from "../client.js";
import { h } from "../dom.js";
import { update } from "../state/store.js";
import { showToast } from "./toast.js";

/** @import { Answer, Download } from "../state/types.js" */

/** The warnings for which the server refuses a format that cannot carry them. */
const INCOMPLETE = ["partial_coverage", "truncated"];
/** The browser must have begun to save a file before its URL goes. */
const URL_LIFE_MILLIS = 60_000;

/**
 * The rows on the screen, whatever the form and the clock say by now.
 * @param {Answer} answer
 * @returns {Download}
 */
export function downloadOf(answer) {
  const { client, jobId, topic } = answer;
  return { client, jobId, request: pinnedRequest(answer), name: topic?.topic ?? "answer" };
}

/**
 * @param {Download} download
 * @param {string} format
 * @param {boolean} [mayLackData] The user has been told, and agrees.
 */
export async function save(download, format, mayLackData = false) {
  const fileName = `${download.name}.${format}`;
  showToast(`Fetching ${fileName}…`);
  try {
    const response = await fetchFile(download, format, mayLackData);
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MILLIS);
    showToast(`Downloaded ${fileName}`);
  } catch (error) {
    if (download.client.isClosed) return;
    const problem = Problem.of(error);
    const mayChoose = INCOMPLETE.includes(problem.code ?? "") && !mayLackData;
    if (mayChoose) update({ dialog: { kind: "incomplete", download, format, problem }, toast: undefined });
    else showToast(`${fileName} was not downloaded. ${problem.title}: ${problem.message}`);
  }
}

/** @param {Download} download @param {string} format @param {boolean} mayLackData */
function fetchFile({ client, request, jobId }, format, mayLackData) {
  if (!jobId) {
    const body = mayLackData ? { ...request, strict: false } : request;
    return client.send(`v1/query?format=${format}`, { body });
  }
  const strictness = mayLackData ? "&strict=false" : "";
  return client.send(`v1/jobs/${encodeURIComponent(jobId)}/result?format=${format}${strictness}`);
}
