// DOM helpers. Text from an input reaches the page as text nodes alone, never as markup.

/** @typedef {Node | string | null | false} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * As fill(), where a child may have the focus, which then goes to the chosen tab and is not lost.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refill(parent, ...children) {
  const tab = /** @type {HTMLElement} */ (document.querySelector("#tabs [aria-selected=true]"));
  if (parent.contains(document.activeElement)) tab.focus();
  fill(parent, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  fill(element, ...children);
  return element;
}

/** @param {string} label @param {() => void} action @param {Record<string, string>} attributes */
export function button(label, action, attributes = {}) {
  const element = make("button", attributes, label);
  element.onclick = action;
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  return make("span", { class: "swatch", style: `background: ${colour}` });
}

/** @param {[Child, Child][]} pairs */
export function definitions(pairs) {
  const items = pairs.flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, value)]);
  return make("dl", {}, ...items);
}

/**
 * Puts the text in the last line of the page, which a screen reader follows.
 * @param {string} text
 */
export function announce(text) {
  byId("status").textContent = text;
}

/** @param {MouseEvent | null} event @param {string[]} lines None hides it */
export function showTooltip(event, lines = []) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !event || !lines.length;
  if (!event || !lines.length) return;
  fill(tooltip, ...lines.filter(Boolean).map((line) => make("div", {}, line)));
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const fitsBelow = event.clientY + height + 20 < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 8))}px`;
  tooltip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - height - 8}px`;
}

/**
 * An action that returns false leaves its key to others.
 * @param {HTMLElement} element
 * @param {Record<string, (event: KeyboardEvent) => unknown>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const isTyping = /** @type {Element} */ (event.target).matches("input, select");
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (isTyping && event.key !== "Escape") return;
    if (event.key in actions && actions[event.key](event) !== false) event.preventDefault();
  });
}
