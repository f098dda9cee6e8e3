// The form. Each field shows its own keys of the request, and changes only those.

import { edit, switchTopic } from "../actions/editing.js";
import { byId } from "../dom.js";
import { canEdit, findTopic, requestTopic } from "../state/derived.js";
import { joined } from "../text.js";
import { drawColumns } from "./columns.js";
import { choiceOf, numberOf, showChoice, showText } from "./fields.js";
import { drawFilters } from "./filters.js";
import { drawInterval } from "./interval.js";

/** @import { State } from "../state/types.js" */
/** @import { Request } from "../types.js" */
/** @import { Choice } from "./fields.js" */

/** The keys that are set from a fixed list. @type {Record<string, Choice[]>} */
const CHOICES = {
  compare: [
    [null, "nothing"],
    ["1d", "a day before"],
    ["1w", "a week before"],
    ["1M", "a month before"],
    ["1y", "a year before"],
  ],
  window: [[null, "none"], [{ rolling: 3 }, "3 buckets"], [{ rolling: 7 }, "7 buckets"], ["cumulative"]],
  fill: [[null, "left out"], ["null"], ["zero"], ["previous"]],
};

const topicList = byId("topic", HTMLSelectElement);
const limit = byId("limit", HTMLInputElement);
const totals = byId("totals", HTMLInputElement);

/** @param {State} state */
export function drawForm(state) {
  byId("form", HTMLFieldSetElement).disabled = !canEdit(state);
  drawTopic(state);
  drawInterval(state);
  drawColumns(state.request, requestTopic(state));
  drawFilters(state);
  drawAnalysis(state.request);
}

/** @param {State} state */
function drawTopic({ session, request }) {
  /** @type {Choice[]} */
  const choices = session.topics.map(({ topic, alias }) => [topic, joined(topic, alias)]);
  showChoice(topicList, choices, findTopic(session, request.topic)?.topic ?? request.topic ?? "");
}

/** @param {Request} request */
function drawAnalysis(request) {
  for (const [key, choices] of Object.entries(CHOICES)) {
    const list = byId(key, HTMLSelectElement);
    showChoice(list, choices, request[key]);
    list.disabled = key !== "compare" && !request.granularity && !request[key];
  }
  showText(limit, request.limit);
  totals.checked = Boolean(request.totals);
}

topicList.onchange = () => switchTopic(choiceOf(topicList));
limit.onchange = () => edit({ limit: numberOf(limit) });
totals.onchange = () => edit({ totals: totals.checked || undefined });
for (const key of Object.keys(CHOICES)) {
  const list = byId(key, HTMLSelectElement);
  list.onchange = () => edit({ [key]: choiceOf(list) });
}
