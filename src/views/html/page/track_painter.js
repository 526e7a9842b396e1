// Paints one track of the timeline: thread states, slices, events or a counter. The work grows with
// the rows in view, and the calls to the canvas only with its width.
import { fillBox, writeLabel } from "./canvas.js";
import { INK_ON_COLOUR, RUNNABLE, RUNNING, blend } from "./colours.js";
import { laneColour, spanColour, stateColour } from "./colours.js";
import { ENUM } from "./enums.js";
import { fieldsText } from "./field_values.js";
import { formatCount } from "./format.js";
import { countBefore, rowsNear } from "./rows.js";
import { BAND, Shares, sharesInView } from "./state_band.js";
import { EVENT_HEIGHT, PADDING, SLICE_HEIGHT, STATE_HEIGHT, hasStates } from "./tracks.js";

/** @typedef {import("./tracks.js").Track} Track */
/** @typedef {import("./rows.js").Rows} Rows */

/**
 * @typedef {object} Scene
 * @property {import("./data.js").Data} data
 * @property {import("./canvas.js").Pen} pen
 * @property {ReturnType<typeof import("./colours.js").themeColours>} theme
 * @property {number} from The time at x = 0
 * @property {number} to
 * @property {number} width
 * @property {number} scale Pixels for a nanosecond
 */

// In a longer view, the samples' marks would only be noise.
const SAMPLES_SHOWN_WITHIN = 100e6;

/**
 * Calls `paint` for each row that is wide enough to see, and for one in each pixel of the rest.
 * @param {Scene} scene @param {{time: Float64Array, length?: Float64Array}} table
 * @param {Rows} all @param {(row: number, x: number, width: number) => void} paint
 */
export function eachVisible({ from, to, scale, width }, { time, length }, all, paint) {
  const rows = rowsNear(time, all, from, to);
  for (let i = 0; i < rows.length; i++) {
    const left = (time[rows[i]] - from) * scale;
    const right = left + (length ? length[rows[i]] * scale : 0);
    if (right < 0 || left > width) continue;
    const x = Math.max(0, left);
    paint(rows[i], x, Math.min(right, width) - x);
    if (right - left >= 1) continue;
    // Only the last row that starts in this pixel can reach beyond it.
    const last = countBefore(time, rows, from + (Math.floor(left) + 1) / scale) - 1;
    i = Math.max(i, length ? last - 1 : last);
  }
}

/**
 * A clock's sample stands for the time before it. Any other gets a pixel.
 * @param {Scene} scene @param {Shares} shares @param {Rows} rows
 * @param {(thread: number) => number} stateOf
 */
function addSamples({ data, from, to, scale }, shares, rows, stateOf) {
  const { time, period, measure, thread } = data.samples;
  const isClock = data.header.measures.map(({ unit }) => unit === "ns");
  const near = rowsNear(time, rows, from, to);
  for (let i = 0; i < near.length; i++) {
    const row = near[i];
    const length = isClock[measure[row]] ? period[row] : 1 / scale;
    shares.add(stateOf(thread[row]), time[row] - length, length);
  }
}

/** @param {Scene} scene @param {Track} track @param {(thread: number) => number} stateOf */
function sharesOfRunning(scene, track, stateOf) {
  const { runs } = scene.data;
  const shares = new Shares(scene);
  const near = rowsNear(runs.time, track.runs, scene.from, scene.to);
  for (let i = 0; i < near.length; i++) {
    shares.add(stateOf(runs.thread[near[i]]), runs.time[near[i]], runs.length[near[i]]);
  }
  if (!track.runs.length) addSamples(scene, shares, track.samples, stateOf);
  return shares;
}

/** @param {Scene} scene @param {Track} track */
function sharesOfStates(scene, track) {
  const { waits } = scene.data;
  const shares = sharesOfRunning(scene, track, () => 0);
  const near = rowsNear(waits.time, track.waits, scene.from, scene.to);
  for (let i = 0; i < near.length; i++) {
    const row = near[i];
    const blocked = waits.blocked[row];
    shares.add(2 + waits.reason[row], waits.time[row], blocked, waits.blockedWeight[row]);
    shares.add(1, waits.time[row] + blocked, waits.runnable[row], waits.runnableWeight[row]);
  }
  return shares;
}

/** @param {Scene} scene @param {Track} track @param {number} y */
function paintThreadStates(scene, track, y) {
  const { data, pen } = scene;
  const { waits } = data;
  const states = [RUNNING, RUNNABLE, ...data.header.reasons];
  const shares = sharesInView(scene, track, (view) => sharesOfStates(view, track));
  shares.paint(y, (state) => stateColour(data.header, states[state]));
  eachVisible(scene, waits, track.waits, (row, x, width) =>
    writeLabel(pen, INK_ON_COLOUR, data.reasonOf(row), x + 3, y + BAND / 2, width - 6)
  );
  if (scene.to - scene.from > SAMPLES_SHOWN_WITHIN) return;
  eachVisible(scene, data.samples, track.samples, (_, x) =>
    fillBox(pen, INK_ON_COLOUR, Math.round(x) - 1, y + BAND - 3, 1, 3)
  );
}

/** @param {Scene} scene @param {Track} track @param {number} y */
function paintCpuStates(scene, track, y) {
  const { data, pen } = scene;
  // A busy machine has thousands of threads, and an eye tells few colours apart.
  const colours = 24;
  const colourOf = (/** @type {number} */ thread) => data.laneOf[thread] % colours;
  sharesInView(scene, track, (view) => sharesOfRunning(view, track, colourOf)).paint(y, laneColour);
  eachVisible(scene, data.runs, track.runs, (row, x, width) => {
    const name = width > 30 ? data.threadName(data.runs.thread[row]) : "";
    writeLabel(pen, INK_ON_COLOUR, name, x + 3, y + BAND / 2, width - 6);
  });
}

/** @param {Scene} scene @param {Rows} rows @param {number} y */
function paintSlices(scene, rows, y) {
  const { data, pen } = scene;
  const { slices } = data;
  let last = { id: -1, colour: "" };
  eachVisible(scene, slices, rows, (row, x, width) => {
    const id = data.functionOf[slices.stack[row]];
    const name = data.functionName(id);
    const isCall = slices.kind[row] >= ENUM.SLICE_CALL;
    if (id !== last.id) {
      last = { id, colour: isCall ? blend(data.functions.colour[id]) : spanColour(name) };
    }
    fillBox(pen, last.colour, x, y, Math.max(1, width - (width > 4 ? 1 : 0)), SLICE_HEIGHT - 1);
    if (width < 28) return;
    const text = isCall || width < 140 ? name : `${name}  ${fieldsText(data, slices, row)}`;
    writeLabel(pen, INK_ON_COLOUR, text, x + 3, y + (SLICE_HEIGHT - 1) / 2, width - 6);
  });
}

/**
 * Each pixel shows the highest value in it, so that no peak is lost.
 * @param {Scene} scene @param {Track} track @param {number} y
 */
function paintCounter({ data, pen, theme, from, to, scale, width }, { events, values, height }, y) {
  const { time } = data.events;
  const peaks = new Float64Array(width).fill(NaN);
  let next = countBefore(time, events, from);
  for (let x = 0; x < width; x++) {
    if (next) peaks[x] = values[next - 1];
    for (
      ;
      next < events.length && time[events[next]] < Math.min(to, from + (x + 1) / scale);
      next++
    ) {
      if (!(peaks[x] > values[next])) peaks[x] = values[next];
    }
  }
  const known = peaks.filter(isFinite);
  const [low, high] = [Math.min(0, ...known), Math.max(0, ...known)];
  const yOf = (/** @type {number} */ value) =>
    y + Math.round(((height - 2 * PADDING) * (high - value)) / (high - low || 1));
  pen.globalAlpha = 0.5;
  pen.fillStyle = theme.accent;
  peaks.forEach((value, x) => pen.fillRect(x, yOf(value), 1, yOf(0) - yOf(value)));
  pen.globalAlpha = 1;
  writeLabel(pen, theme.ink, `up to ${formatCount(high)}`, 3, y + 5, 200);
}

/** @param {Scene} scene @param {Track} track @param {number} y Of its top */
export function paintTrack(scene, track, y) {
  const { data, pen, theme } = scene;
  y += PADDING;
  if (track.kind === "counter") return paintCounter(scene, track, y);
  if (hasStates(track)) {
    (track.kind === "cpu" ? paintCpuStates : paintThreadStates)(scene, track, y);
    y += STATE_HEIGHT;
  }
  for (const rows of track.slices) {
    if (y > -SLICE_HEIGHT && y < pen.canvas.height) paintSlices(scene, rows, y);
    y += SLICE_HEIGHT;
  }
  eachVisible(scene, data.events, track.events, (_, x) =>
    fillBox(pen, theme.faint, Math.floor(x), y + 1, 1, EVENT_HEIGHT - 2)
  );
}
