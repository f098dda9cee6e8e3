// Starts the page, and ties its parts together.

import { askForKey, hasKey, Problem, setKey } from "./api.js";
import { showCatalog } from "./catalog.js";
import { byId, fill } from "./dom.js";
import { showForm } from "./form.js";
import { resumeJobs } from "./jobs.js";
import { pretty } from "./json.js";
import { showProblem } from "./problem.js";
import { run, stop } from "./results.js";
import { link, linkedText } from "./share.js";
import { draft, onChange, setText } from "./state.js";
import { describe, firstQuery, loadTopics, topics } from "./topics.js";

const MANUAL = "metricgate.manual";
/** How long the request must rest before it runs by itself. From any other author, it waits for Run. @type {Record<string, number>} */
const PAUSE_MILLIS = { form: 120, editor: 700, page: 0 };

const auto = byId("auto", HTMLInputElement);
const topicList = byId("topic", HTMLSelectElement);
const report = (/** @type {unknown} */ error) => showProblem(Problem.of(error));
/** @type {ReturnType<typeof setTimeout> | undefined} */
let pause;

/** Shows one of several parts, each of which has a button `show-…`. @param {string[]} parts @param {string} shown */
function show(parts, shown) {
  for (const part of parts) {
    byId(part).hidden = part !== shown;
    byId(`show-${part}`).ariaPressed = String(part === shown);
  }
}

function runNow() {
  clearTimeout(pause);
  history.replaceState({ hasRun: true }, "", link());
  run();
}

/** @param {string} name @param {string} [metric] */
async function begin(name, metric) {
  const topic = await describe(name);
  show(["query", "catalog"], "query");
  if (topic) setText(pretty(firstQuery(topic, metric)), "page");
}

async function start() {
  await loadTopics();
  byId("key").hidden = !hasKey();
  fill(
    topicList,
    topics.map(({ topic, alias }) => new Option(alias ? `${topic} · ${alias}` : topic, topic)),
  );
  resumeJobs();
  if (linkedText() !== null) followLink();
  else if (topics.length) await begin(topics[0].topic);
  else throw new Problem({ title: "No topics", detail: "The server has no views, or none that this key may use." });
}

/** Another site can send the browser to any link, so one runs by itself only if it has run here before. */
function followLink() {
  const author = history.state?.hasRun ? "page" : "link";
  setText(linkedText() ?? draft.text, author);
  if (draft.isReadable) setText(pretty(draft.request), author);
}

onChange((author) => {
  clearTimeout(pause);
  stop();
  const runsItself = auto.checked && author in PAUSE_MILLIS;
  if (runsItself) pause = setTimeout(runNow, PAUSE_MILLIS[author]);
  byId("waiting").hidden = runsItself || !byId("answer").hidden;
  const { topic } = draft.request;
  Promise.resolve(describe(topic)).then((described) => topic === draft.request.topic && showForm(described), report);
});

for (const part of ["table", "plan"]) byId(`show-${part}`).onclick = () => show(["table", "plan"], part);
byId("show-query").onclick = () => show(["query", "catalog"], "query");
byId("show-catalog").onclick = () => {
  show(["query", "catalog"], "catalog");
  showCatalog(topicList.value || topics[0]?.topic, begin);
};
topicList.onchange = () => begin(topicList.value).catch(report);
byId("run").onclick = () => (byId("run").textContent === "Stop" ? stop() : runNow());
auto.checked = !localStorage.getItem(MANUAL);
auto.onchange = () => localStorage.setItem(MANUAL, auto.checked ? "" : "true");
byId("key").onclick = () => askForKey("Use another key, or none.");
byId("key-form").onsubmit = () => {
  const field = byId("key-text", HTMLInputElement);
  setKey(field.value.trim());
  field.value = "";
  start().catch(report);
};
window.onhashchange = followLink;
window.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  // A field that is being typed in has not told the request yet.
  if (event.target instanceof HTMLInputElement && event.target.type !== "checkbox")
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
  event.preventDefault();
  runNow();
};

start().catch(report);
