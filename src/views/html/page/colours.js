// Colours on canvases. The flame graph's come with the data, from src/views/flame/palette.c.

export const MATCH_COLOUR = "#e879e0";
export const INK_ON_COLOUR = "#14161b";
export const RUNNING = "running";
export const RUNNABLE = "waiting for a CPU";

/** @type {Record<string, string>} */
const STATE_COLOURS = {
  [RUNNING]: "#4cb673",
  [RUNNABLE]: "#f2c744",
  lock: "#f2695f",
  disk: "#f29a4a",
  network: "#58a6f0",
  pipe: "#a9c4e2",
  "page fault": "#d58ae0",
  poll: "#a7d3d0",
  child: "#c3b8e6",
  stopped: "#b89c86",
  sleep: "#c9ced8",
};

// Long idle waits fill most lanes, and must not outshine the rest on a dark page.
/** @type {Record<string, string>} */
const DARK_STATE_COLOURS = { pipe: "#5f7c9e", poll: "#5a8784", sleep: "#737b8a" };

/** @param {string} state One of the two above, or the reason for a wait */
export function stateColour(state) {
  const isDark = document.documentElement.dataset.theme === "dark";
  if (state === "preempted") return STATE_COLOURS[RUNNABLE];
  return (isDark && DARK_STATE_COLOURS[state]) || STATE_COLOURS[state] || "#a3a9b5";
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
