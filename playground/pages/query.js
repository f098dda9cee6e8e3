// The query page: the form, the results and the JSON. On a narrow screen the form folds into one line.

import { runNow } from "../actions/commands.js";
import { editsApplied } from "../actions/unapplied.js";
import { byId, setText } from "../dom.js";
import { drawEditor } from "../form/editor.js";
import { drawForm } from "../form/form.js";
import { drawSharing } from "../form/share.js";
import { conditionsOf } from "../request/conditions.js";
import { groupsOf, intervalOf, metricsOf } from "../request/keys.js";
import { rangeOf } from "../request/ranges.js";
import { drawProblem } from "../results/problem.js";
import { drawResults } from "../results/results.js";
import { isAnswerTo } from "../state/derived.js";
import { state, update, whenChanged } from "../state/store.js";
import { counted, joined } from "../text.js";

/** @import { State } from "../state/types.js" */
/** @import { Request } from "../types.js" */

/** @param {State} state */
export function drawQuery(state) {
  drawForm(state);
  drawEditor(state);
  drawSharing(state);
  drawResults(state);
  drawProblem(state);
  setText(byId("summary"), summaryOf(state.request));
  redrawFold(state.isFormOpen);
}

/** @param {Request} request */
function summaryOf(request) {
  const range = rangeOf(intervalOf(request));
  const groups = groupsOf(request).join(", ");
  const filters = conditionsOf(request.where).length;
  return joined(
    request.topic,
    metricsOf(request).join(", "),
    range && `last ${range}`,
    groups && `by ${groups}`,
    filters > 0 && counted(filters, "filter"),
  );
}

const redrawFold = whenChanged((/** @type {boolean} */ isOpen) => {
  byId("open-form").ariaExpanded = String(isOpen);
  setText(byId("fold-verb"), isOpen ? "Close" : "Edit");
  if (!isOpen) window.scrollTo(0, 0);
});

byId("open-form").onclick = () => update({ isFormOpen: !state.isFormOpen });
byId("close-form").onclick = async () => {
  await editsApplied();
  update({ isFormOpen: false });
  byId("open-form").focus();
  if (!isAnswerTo(state.session.answer, state.place)) runNow();
};
