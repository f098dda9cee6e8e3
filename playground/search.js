// A text field that offers a dimension's values as you type.

import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { valueText } from "./text.js";

/** @import { Cell } from "./types.js" */

let count = 0;

/**
 * @param {string} name The field's name for a screen reader.
 * @param {(text: string, signal: AbortSignal) => Promise<Cell[]>} find
 * @param {(value: Cell) => void} pick Takes an offered value, or the text as it was typed.
 */
export function searchField(name, find, pick) {
  const id = `search-${count++}`;
  const list = h("ul", { id, role: "listbox", "aria-label": name, hidden: true });
  const input = h("input", { role: "combobox", "aria-label": name, "aria-controls": id, "aria-expanded": false });
  Object.assign(input, { placeholder: "Search values", autocomplete: "off" });
  /** @type {Cell[]} */
  let offered = [];
  let active = -1;
  let search = new AbortController();

  /** @param {string} [note] */
  function show(note) {
    const option = (/** @type {Cell} */ value, /** @type {number} */ place) => {
      const keys = { id: `${id}-${place}`, role: "option", "aria-selected": place === active };
      return h("li", { ...keys, onclick: () => choose(value) }, valueText(value));
    };
    fill(list, offered.map(option), note && h("li", { class: "muted", role: "none" }, note)).hidden = false;
    input.ariaExpanded = "true";
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `${id}-${active}`);
    (list.children[active] ?? list).scrollIntoView({ block: "nearest" });
  }

  function close() {
    search.abort();
    [offered, active, list.hidden, input.ariaExpanded] = [[], -1, true, "false"];
  }

  /** @param {Cell} value */
  function choose(value) {
    input.value = "";
    close();
    pick(value);
  }

  async function open() {
    search.abort();
    const { signal } = (search = new AbortController());
    active = -1;
    await new Promise((resolve) => setTimeout(resolve, input.value ? 150 : 0));
    try {
      offered = await find(input.value.trim(), signal);
      if (!signal.aborted) show(offered.length ? undefined : "No match. Enter uses the text as it is.");
    } catch (error) {
      if (signal.aborted) return;
      offered = [];
      show(Problem.of(error).message);
    }
  }

  Object.assign(input, { oninput: open, onclick: open, onblur: close });
  // Keeps the focus in the field, so that the list is still there for the click.
  list.onmousedown = (event) => event.preventDefault();
  input.onkeydown = (event) => {
    // An input method uses these keys to choose a character.
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && list.hidden) open();
    else if (step) {
      active = Math.max(-1, Math.min(offered.length - 1, active + step));
      show();
    } else if (event.key === "Enter" && (active >= 0 || input.value.trim())) {
      choose(active >= 0 ? offered[active] : input.value.trim());
    } else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  };
  return h("div", { class: "search" }, input, list);
}
