// Builds and updates elements. Text only ever becomes a text node, so no data is read as markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Keys that name a property (`onclick`, `value`) set it; the others (`class`, `aria-label`) are attributes.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} [keys]
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, keys = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(keys)) {
    if (value === undefined || value === null) continue;
    // The content security policy refuses a style attribute, and allows this.
    if (key === "style") Object.assign(element.style, value);
    else if (key in element) Reflect.set(element, key, value);
    else element.setAttribute(key, String(value));
  }
  appendAll(element, children);
  return element;
}

/**
 * Replaces what is in `parent`. The focus passes to the new element that has the old one's `data-focus`.
 * @param {Element} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  const focused = parent.querySelector(":focus")?.getAttribute("data-focus");
  parent.replaceChildren();
  appendAll(parent, children);
  if (!focused) return;
  const successor = parent.querySelector(`[data-focus="${CSS.escape(focused)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/** @param {Element} parent @param {(Child | Child[])[]} children */
function appendAll(parent, children) {
  for (const child of children.flat()) {
    if (child) parent.append(child);
  }
}

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page lacks #${id}`);
  return /** @type {Kind} */ (element);
}

/**
 * Leaves the same text alone, so that a screen reader does not say it again.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {Child | Child[]} content @param {() => unknown} onclick @param {Record<string, unknown>} [keys] */
export function button(content, onclick, keys = {}) {
  return h("button", { type: "button", onclick: () => void onclick(), ...keys }, content);
}

/** A name, with its alias beside it. @param {{ name: string, alias?: string | null }} named */
export function label({ name, alias }) {
  return [h("span", { class: "name" }, name), alias && " ", alias && h("span", { class: "alias" }, alias)];
}

/** @param {string | null | undefined} text */
export function badge(text, kind = "") {
  return text && h("span", { class: `badge ${kind}` }, text);
}
