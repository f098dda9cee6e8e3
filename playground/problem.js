// Shows an error above the results, at the field that its pointer names, and in the JSON.

import { byId, fill, h } from "./dom.js";
import { paint } from "./editor.js";
import { isWithin } from "./json.js";

/** @import { Problem } from "./api.js" */

/** With no problem, clears the last one. @param {Problem} [problem] */
export function showProblem(problem) {
  document.getElementById("fault")?.remove();
  for (const control of document.querySelectorAll("[aria-invalid]")) {
    ["aria-invalid", "aria-describedby"].forEach((name) => control.removeAttribute(name));
  }
  paint(problem?.pointer);
  const heading = problem && h("p", {}, h("b", {}, problem.title), " ", problem.code && h("code", {}, problem.code));
  fill(byId("problem"), problem && h("div", { class: "notice error" }, heading, h("p", {}, problem.message)));
  const field = problem?.pointer ? fieldOf(problem.pointer) : undefined;
  if (!field) return;
  const fault = h("p", { id: "fault" }, problem?.message);
  if (field.matches("label, .editor")) field.after(fault);
  else field.append(fault);
  for (const control of field.querySelectorAll("input:not([type=checkbox]), select, textarea")) {
    control.ariaInvalid = "true";
    control.setAttribute("aria-describedby", "fault");
  }
}

/** The field whose own pointer comes nearest. The editor's is the whole request. @param {string} pointer */
function fieldOf(pointer) {
  const fields = [...document.querySelectorAll("[data-pointer]")].flatMap((field) =>
    (field.getAttribute("data-pointer") ?? "").split(" ").map((own) => ({ field, own })),
  );
  return fields
    .filter(({ own }) => isWithin(pointer, own))
    .sort((a, b) => a.own.length - b.own.length)
    .at(-1)?.field;
}
