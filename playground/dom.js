// Builds elements. Text only ever becomes a text node, so no data is read as markup.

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
    if (key === "style") Object.entries(value).forEach(([name, text]) => element.style.setProperty(name, text));
    else if (key in element) Reflect.set(element, key, value);
    else element.setAttribute(key, String(value));
  }
  return fill(element, ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat()) if (child) parent.append(child);
  return parent;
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
 * @param {string} text
 * @param {() => void} onclick
 * @param {Record<string, unknown>} [keys]
 */
export function button(text, onclick, keys = {}) {
  return h("button", { type: "button", onclick, ...keys }, text);
}

/**
 * A name, with its alias beside it.
 * @param {{ name: string, alias?: string | null }} named
 */
export function label({ name, alias }) {
  return [h("span", { class: "name" }, name), alias ? " " : null, alias ? h("span", { class: "alias" }, alias) : null];
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let toastTimer;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), 4000);
}
