// Finds the span, wait, event or sample at a point of the timeline, and writes its tooltip.
import { callerIn, stackOfWait } from "./causes.js";
import { fieldsText } from "./field_values.js";
import { formatCount, formatLength, formatTime } from "./format.js";
import { NO_ROWS, countBefore, rowsNear } from "./rows.js";
import { pickedItem } from "./selection.js";
import { PADDING, SLICE_HEIGHT, STATE_HEIGHT, hasStates } from "./tracks.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./tracks.js").Track} Track */
/** @typedef {{pick: string, lines: string[]}} Found */

/**
 * The row that covers a time, or else the nearest within `reach` of it; or -1.
 * @param {{time: Float64Array, length?: Float64Array}} table @param {Uint32Array} rows
 * @param {number} at @param {number} reach
 */
function rowAt({ time, length }, rows, at, reach) {
  let best = -1;
  for (const row of rowsNear(time, rows, at, at)) {
    const distance = Math.max(time[row] - at, at - time[row] - (length ? length[row] : 0));
    if (distance <= reach) [best, reach] = [row, distance];
  }
  return best;
}

/** @param {Data} data @param {string} pick @returns {string[]} */
export function describePick(data, pick) {
  const item = pickedItem(data, pick);
  if (!item) return [];
  const { kind, row } = item;
  const { slices, waits, events } = data;
  const isOpen = kind === "span" ? slices.isUnfinished[row] : waits.isOpen[row];
  const length = (isOpen ? "≥ " : "") + formatLength(item.to - item.from);
  const when = `${data.laneName(item.lane)}, at ${formatTime(item.from)}`;
  if (kind === "event") {
    return [data.classes[events.class[row]].name, fieldsText(data, events, row), when];
  }
  if (kind === "span") {
    return [`${data.stackName(slices.stack[row])}, ${length}`, fieldsText(data, slices, row), when];
  }
  const code = callerIn(data, stackOfWait(data, row));
  return [
    `wait: ${data.reasonOf(row)}, ${length}`,
    code ? `in ${data.stackName(code)}` : "",
    waits.waker[row] < 0 ? "" : `woken by ${data.threadName(waits.waker[row])}`,
    waits.runnable[row] ? `${formatLength(waits.runnable[row])} of it for a CPU` : "",
    when,
  ];
}

/** @param {Data} data @param {string} kind @param {number} row @returns {Found} */
function found(data, kind, row) {
  const pick = row < 0 ? "" : `${kind}:${row}`;
  return { pick, lines: describePick(data, pick) };
}

/**
 * @param {Data} data @param {Track} track @param {number} at @param {number} reach
 * @returns {Found}
 */
function findState(data, track, at, reach) {
  const { runs, samples } = data;
  const run = rowAt(runs, track.runs, at, 0);
  const wait = rowAt(data.waits, track.waits, at, run < 0 ? reach : 0);
  if (wait >= 0) return found(data, "wait", wait);
  const lines = [];
  if (run >= 0) {
    const where = runs.cpu[run] < 0 ? "" : ` on CPU ${runs.cpu[run]}`;
    lines.push(
      `${data.threadName(runs.thread[run])} ran ${formatLength(runs.length[run])}${where}`
    );
  }
  const next = track.samples[countBefore(samples.time, track.samples, at - reach)];
  if (samples.time[next] - at <= Math.max(reach, run < 0 ? samples.period[next] : 0)) {
    const stack = samples.stack[next];
    lines.push(`A sample of ${data.threadName(samples.thread[next])}`);
    lines.push(`in ${data.stackName(callerIn(data, stack) || stack)}`);
  }
  return { pick: "", lines };
}

/**
 * @param {Data} data @param {Track} track @param {number} y From the track's top
 * @param {number} at @param {number} reach @returns {Found}
 */
export function findAt(data, track, y, at, reach) {
  if (track.kind === "counter") {
    const last = countBefore(data.events.time, track.events, at) - 1;
    return {
      pick: "",
      lines: last < 0 ? [] : [`${track.label}: ${formatCount(track.values[last])}`],
    };
  }
  const below = y - PADDING - (hasStates(track) ? STATE_HEIGHT : 0);
  if (below < 0 && hasStates(track)) return findState(data, track, at, reach);
  const rows = track.slices[Math.max(0, Math.floor(below / SLICE_HEIGHT))];
  if (rows) return found(data, "span", rowAt(data.slices, rows, at, reach));
  return found(data, "event", rowAt(data.events, track.events, at, reach));
}

/**
 * The track's next or previous outermost span, or else its wait or event; or "".
 * @param {Data} data @param {Track} track
 * @param {{kind: string, row: number, from: number}} start @param {boolean} isForward
 */
export function neighbour(data, track, start, isForward) {
  const choices = [
    { kind: "span", table: data.slices, rows: track.slices[0] || NO_ROWS },
    { kind: "wait", table: data.waits, rows: track.waits },
    { kind: "event", table: data.events, rows: track.events },
  ];
  const choice = choices.find(({ rows }) => rows.length);
  if (!choice) return "";
  const { kind, table, rows } = choice;
  const own = kind === start.kind ? rows.indexOf(start.row) : -1;
  const later =
    own < 0
      ? countBefore(table.time, rows, start.from + (isForward ? 0.5 : 0))
      : own + Number(isForward);
  const place = isForward ? later : later - 1;
  return place in rows ? `${kind}:${rows[place]}` : "";
}
