// The selection: the time range, threads and CPU that the flame graph and the tables cover. Also
// the pick, which is the one span, wait or event that the user has clicked.
import { ENUM } from "./enums.js";
import { memoize } from "./state.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./state.js").State} State */
/** @typedef {import("./data_reader.js").RowHeaders} RowHeaders */
/**
 * @typedef {{range: number[], lanes: number[], cpu: number, input: number, isOneItem?: boolean}}
 *   Scope
 */

export const EVERYTHING = { range: [], lanes: [], cpu: -1, input: -1 };

export class Selection {
  /** @param {Data} data @param {Scope} scope */
  constructor(data, { range, lanes, cpu, input, isOneItem }) {
    this.data = data;
    this.isOneItem = isOneItem;
    this.isTimed = range.length > 0;
    this.from = this.isTimed ? range[0] : -Infinity;
    this.to = this.isTimed ? range[1] : Infinity;
    this.cpu = cpu;
    const wanted = new Set(lanes);
    this.threads = Uint8Array.from(data.header.threads, (thread) =>
      Number((!wanted.size || wanted.has(thread.lane)) && (input < 0 || input === thread.input))
    );
  }

  /** @param {RowHeaders} table @param {number} row @param {number} length */
  has(table, row, length = 0) {
    const time = table.time[row];
    return (
      time < this.to &&
      (length ? time + length > this.from : time >= this.from) &&
      this.threads[table.thread[row]] === 1 &&
      (this.cpu < 0 || this.cpu === this.data.cpuOf(table, row))
    );
  }
}

/**
 * The span, wait or event that is picked.
 * @param {Data} data @param {string} pick
 */
export function pickedItem(data, pick) {
  if (!pick) return null;
  const [kind, text] = pick.split(":");
  const row = Number(text);
  const table = kind === "span" ? data.slices : kind === "wait" ? data.waits : data.events;
  const from = table.time[row];
  const to = from + ("length" in table ? table.length[row] : 0);
  return { kind, row, from, to, lane: data.laneOf[table.thread[row]] };
}

/**
 * A picked span or wait stands in for the range and lanes, but not in the list of its kind.
 * @param {Data} data @param {State} state @param {string} listed @returns {Scope}
 */
export function scopeOf(data, state, listed = "") {
  const item = pickedItem(data, state.pick);
  if (!item || item.kind === "event" || item.kind === listed) {
    return { range: state.range, lanes: state.lanes, cpu: state.cpu, input: state.input };
  }
  const range = [item.from, Math.max(item.to, item.from + 1)];
  return { range, lanes: [item.lane], cpu: -1, input: state.input, isOneItem: true };
}

/** @param {Scope} scope */
export function pinned({ range, lanes, cpu, input }) {
  return [...(range.length ? range : [0, 0]), cpu, input, ...lanes];
}

/**
 * What the selection is compared with.
 * @param {Data} data @param {State} state @returns {Scope | null}
 */
export function baselineOf(data, state) {
  const [from, to, cpu, input, ...lanes] = state.pin;
  const other = Number(state.compare.slice("input:".length) || NaN);
  if (state.compare === "all") return { ...EVERYTHING, input: state.input };
  if (state.compare === "pin" && state.pin.length) {
    return { range: from < to ? [from, to] : [], lanes, cpu, input };
  }
  return other in data.header.inputs ? { ...EVERYTHING, input: other } : null;
}

/**
 * Gives a function that returns the same selection for as long as the scope is the same.
 * @param {Data} data
 */
export function selector(data) {
  const select = memoize((/** @type {string} */ key) => new Selection(data, JSON.parse(key)));
  return (/** @type {Scope} */ scope) => select(JSON.stringify(scope));
}

/**
 * A span or a wait is best explained by the wall clock, so picking one shows that.
 * @param {Data} data @param {State} state @param {string} pick @returns {Partial<State>}
 */
export function picking(data, state, pick) {
  const wall = data.findMeasure(ENUM.MEASURE_WALL);
  const isInterval = (/** @type {string} */ text) => /^(span|wait)/.test(text);
  const keepsMeasure = wall < 0 || !isInterval(pick) || isInterval(state.pick);
  return keepsMeasure ? { pick } : { pick, measure: wall, zoom: [] };
}

/**
 * As picking(), and the timeline moves to the item.
 * @param {Data} data @param {State} state @param {string} pick @returns {Partial<State>}
 */
export function revealing(data, state, pick) {
  const { from, to } = /** @type {{from: number, to: number}} */ (pickedItem(data, pick));
  const margin = to > from ? Math.max((to - from) * 0.6, 20) : (state.view[1] - state.view[0]) / 2;
  const isInView = to === from && from >= state.view[0] && from < state.view[1];
  const view = [Math.max(data.start, from - margin), Math.min(data.end, to + margin)];
  return { ...picking(data, state, pick), view: isInView ? state.view : view.map(Math.round) };
}

/**
 * As revealing(), from a list, which must keep its rows. So the time and thread of a picked
 * item of another kind become the selection.
 * @param {Data} data
 * @param {State} state
 * @param {string} pick
 * @returns {Partial<State>}
 */
export function pickingInList(data, state, pick) {
  const { range, lanes, cpu } = scopeOf(data, state, pick.split(":")[0]);
  return { range, lanes, cpu, ...revealing(data, state, pick) };
}
