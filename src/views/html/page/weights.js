// Adds up the selection's self and total weight for each stack. src/model/timeline/weights.c does
// the same for the exports.
import { ENUM } from "./enums.js";
import { overlap } from "./rows.js";
import { baselineOf, scopeOf, selector } from "./selection.js";
import { memoize } from "./state.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {ReturnType<typeof weigh>} Weights */
/** @typedef {{now: Weights, before: Weights | null}} Compared */

const ANY_WEIGHT = [Infinity, Infinity];

/** @param {Data} data @param {number} measure */
function isCounted(data, measure) {
  const { style, measures } = data.header;
  if (measures[measure].kind !== ENUM.MEASURE_EVENT) return false;
  return style.weight ? style.weight === "samples" : measures[measure].isCounted;
}

/** @param {Data} data @param {number} measure */
function unitOf(data, measure) {
  const { style, measures } = data.header;
  if (style.unit && measures[measure].kind === ENUM.MEASURE_EVENT) return style.unit;
  return isCounted(data, measure) ? "samples" : measures[measure].unit;
}

/**
 * @param {Data} data
 * @param {Data["samples"]} table
 * @param {Selection} selection
 * @param {number} measure
 * @param {Float64Array} self
 */
function addSamples(data, table, selection, measure, self) {
  const { inputs, threads, measures } = data.header;
  const scales = Float64Array.from(threads, (thread) => 10 ** inputs[thread.input].decimals);
  const isWall = measures[measure].kind === ENUM.MEASURE_WALL;
  const amounts = isWall ? table.wall : isCounted(data, measure) ? table.number : table.period;
  for (let row = 0; row < table.count; row++) {
    if ((isWall || table.measure[row] === measure) && selection.has(table, row)) {
      self[table.stack[row]] += amounts[row] / scales[table.thread[row]];
    }
  }
}

/**
 * The part of `weight` that lies in an interval.
 * @param {number} start @param {number} length @param {number} weight
 * @param {{from: number, to: number}} interval
 */
function partWithin(start, length, weight, { from, to }) {
  if (start >= from && start + length <= to) return weight;
  return length ? (weight * overlap(start, length, from, to)) / length : 0;
}

/** @param {Data} data @param {Selection} selection @param {Float64Array} self */
function addWaits({ waits }, selection, self) {
  for (let row = 0; row < waits.count; row++) {
    if (!selection.has(waits, row, waits.length[row])) continue;
    const start = waits.time[row];
    const blocked = waits.blocked[row];
    // A span holds only the waits that are in it, and not those that they stand for.
    const most = selection.isOneItem ? [blocked, waits.runnable[row]] : ANY_WEIGHT;
    const blockedWeight = Math.min(most[0], waits.blockedWeight[row]);
    const runnableWeight = Math.min(most[1], waits.runnableWeight[row]);
    self[waits.stack[row]] += partWithin(start, blocked, blockedWeight, selection);
    self[waits.queueStack[row]] += partWithin(
      start + blocked,
      waits.runnable[row],
      runnableWeight,
      selection
    );
  }
}

/**
 * @param {Data} data @param {Selection} selection @param {boolean} wantsCalls
 * @param {Float64Array} self
 */
function addSlices({ slices, stacks }, selection, wantsCalls, self) {
  for (let row = 0; row < slices.count; row++) {
    if (slices.kind[row] >= ENUM.SLICE_CALL !== wantsCalls) continue;
    // A slice may move between CPUs, so only its thread counts.
    if (!selection.threads[slices.thread[row]]) continue;
    const time = overlap(slices.time[row], slices.length[row], selection.from, selection.to);
    self[slices.stack[row]] += time;
    if (slices.depth[row]) self[stacks.caller[slices.stack[row]]] -= time;
  }
}

/** @param {Data} data @param {Float64Array} self */
function withCallees({ stacks }, self) {
  const total = self.slice();
  for (let stack = stacks.count - 1; stack > 0; stack--) {
    total[stacks.caller[stack]] += total[stack];
  }
  return total;
}

/** @param {Data} data @param {Selection} selection @param {number} measure */
export function weigh(data, selection, measure) {
  const { kind } = data.header.measures[measure];
  const self = new Float64Array(data.stacks.count);
  if (kind === ENUM.MEASURE_WALL || kind === ENUM.MEASURE_OFF_CPU) addWaits(data, selection, self);
  const selfWaiting = kind === ENUM.MEASURE_WALL ? self.slice() : null;
  if (kind >= ENUM.MEASURE_SPANS) addSlices(data, selection, kind === ENUM.MEASURE_CALLS, self);
  else addSamples(data, data.samples, selection, measure, self);
  if (!selection.isTimed) addSamples(data, data.sums, selection, measure, self);
  const total = withCallees(data, self);
  const waiting = selfWaiting && withCallees(data, selfWaiting);
  return { self, total, selfWaiting, waiting, sum: total[0], kind, unit: unitOf(data, measure) };
}

/**
 * Gives a function that weighs what a state selects, and again only when that changes.
 * @param {Data} data @returns {(state: import("./state.js").State) => Compared}
 */
export function weigher(data) {
  const [now, before] = [0, 1].map(() => ({ select: selector(data), weigh: memoize(weigh) }));
  const measureFor = memoize(data.measureFor.bind(data));
  const pair = memoize((/** @type {Weights} */ a, /** @type {Weights | null} */ b) => ({
    now: a,
    before: b,
  }));
  return (state) => {
    const baseline = baselineOf(data, state);
    return pair(
      now.weigh(data, now.select(scopeOf(data, state)), state.measure),
      baseline &&
        before.weigh(data, before.select(baseline), measureFor(baseline.input, state.measure))
    );
  };
}

/**
 * Totals by some property of stacks. A key that recurs in one stack counts once.
 * @param {Data} data @param {Weights} weights @param {number} keyCount
 * @param {(stack: number) => number} keyOf Negative for none
 */
export function sumBy({ stacks, endOf }, weights, keyCount, keyOf) {
  const self = new Float64Array(keyCount);
  const total = new Float64Array(keyCount);
  const countedUntil = new Int32Array(keyCount);
  for (let stack = 1; stack < stacks.count; stack++) {
    if (!weights.total[stack]) {
      stack = endOf[stack] - 1;
      continue;
    }
    const key = keyOf(stack);
    if (key < 0) continue;
    self[key] += weights.self[stack];
    if (stack < countedUntil[key]) continue;
    total[key] += weights.total[stack];
    countedUntil[key] = endOf[stack];
  }
  return { self, total };
}

/**
 * Marks the functions whose names match. Text that is no regular expression is taken as it is.
 * @param {Data} data @param {string} search
 */
export function matchFunctions(data, search) {
  if (!search) return null;
  let matches = (/** @type {string} */ name) => name.includes(search);
  try {
    const pattern = new RegExp(search, search === search.toLowerCase() ? "i" : "");
    matches = (name) => name.includes(search) || pattern.test(name);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  return Uint8Array.from(data.functions.name, (name) => Number(matches(data.strings[name])));
}
