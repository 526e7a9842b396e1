// The colours of thread states, spans and differences, and the theme's. Those of functions come
// with the data, from src/views/flame/palette.c.
import { ENUM } from "./enums.js";

export const MATCH_COLOUR = "#e879e0";
export const INK_ON_COLOUR = "#14161b";
export const RUNNING = "running";
export const RUNNABLE = "waiting for a CPU";

export const RUNNING_COLOUR = "#4cb673";
const RUNNABLE_COLOUR = "#f2c744";
const OTHER_REASON_COLOUR = "#a3a9b5";

/**
 * Long idle waits fill most lanes. A second colour keeps them from outshining a dark page.
 * @type {[keyof typeof ENUM, string, string?][]}
 */
const REASON_COLOURS = [
  ["REASON_PREEMPTED", RUNNABLE_COLOUR],
  ["REASON_LOCK", "#f2695f"],
  ["REASON_DISK", "#f29a4a"],
  ["REASON_NETWORK", "#58a6f0"],
  ["REASON_PIPE", "#a9c4e2", "#5f7c9e"],
  ["REASON_PAGE_FAULT", "#d58ae0"],
  ["REASON_POLL", "#a7d3d0", "#5a8784"],
  ["REASON_CHILD", "#c3b8e6"],
  ["REASON_STOPPED", "#b89c86"],
  ["REASON_SLEEP", "#c9ced8", "#737b8a"],
];

/**
 * @param {import("./data_reader.js").Header} header
 * @param {string} state RUNNING, RUNNABLE, or the name of a wait reason
 */
export function stateColour({ reasons }, state) {
  if (state === RUNNING) return RUNNING_COLOUR;
  if (state === RUNNABLE) return RUNNABLE_COLOUR;
  const found = REASON_COLOURS.find(([reason]) => reasons[ENUM[reason]] === state);
  if (!found) return OTHER_REASON_COLOUR;
  const [, light, dark = light] = found;
  return document.documentElement.dataset.theme === "dark" ? dark : light;
}

/** @param {string} name */
function hash(name) {
  let sum = 7;
  for (let i = 0; i < name.length; i++) sum = Math.imul(sum ^ name.charCodeAt(i), 0x9e3779b1);
  return sum >>> 8;
}

/**
 * Blues and violets, which no busy state has.
 * @param {string} name
 */
export function spanColour(name) {
  return `hsl(${185 + (hash(name) % 115)}, 72%, 77%)`;
}

/** @param {number} lane */
export function laneColour(lane) {
  return `hsl(${(lane * 137.5 + 200) % 360}, 52%, 66%)`;
}

/** @param {number} from @param {number} to @param {number} mix From 0 to 1 */
export function blend(from, to = from, mix = 0) {
  const channel = (/** @type {number} */ shift) =>
    Math.round(((from >> shift) & 255) * (1 - mix) + ((to >> shift) & 255) * mix);
  return `rgb(${channel(16)}, ${channel(8)}, ${channel(0)})`;
}

/** @param {number} change From -1, blue, through grey to 1, red */
export function changeColour(change) {
  return blend(0xe8e6e2, change > 0 ? 0xf0524a : 0x4f8fe8, Math.abs(change));
}

export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const get = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  const [paper, panel, ink, faint, rule, accent, chosen] = [
    "paper",
    "panel",
    "ink",
    "faint",
    "rule",
    "accent",
    "chosen",
  ].map(get);
  return { paper, panel, ink, faint, rule, accent, chosen };
}
