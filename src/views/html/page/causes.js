// Works out what a thread did in an interval, which function to blame, and who kept it waiting.
import { RUNNABLE, RUNNING } from "./colours.js";
import { ENUM } from "./enums.js";
import { overlap, rowsNear } from "./rows.js";
import { EVERYTHING, Selection } from "./selection.js";
import { sumBy, weigh } from "./weights.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {{lane: number, from: number, to: number}} Interval */

const LONGEST_CHAIN = 8;

/** @param {Data} data @param {number} stack */
function originOf(data, stack) {
  return data.frames.origin[data.stacks.frame[stack]];
}

/**
 * Whether a stack's innermost frame is the user's code.
 * @param {Data} data @param {number} stack
 */
export function isOwnCode(data, stack) {
  return originOf(data, stack) === ENUM.ORIGIN_USER;
}

/**
 * The frame to blame, as in analysis/caller.h: the innermost among those of the best origin.
 * It is 0 if no frame has a known origin.
 * @param {Data} data @param {number} stack
 */
export function callerIn(data, stack) {
  let best = 0;
  for (; stack && !isOwnCode(data, best); stack = data.stacks.caller[stack]) {
    if (originOf(data, stack) > originOf(data, best)) best = stack;
  }
  return best;
}

/**
 * Where a wait began, without the frames that name its reason and its waker.
 * @param {Data} data @param {number} wait
 */
export function stackOfWait(data, wait) {
  let stack = data.waits.queueStack[wait];
  for (const label of [data.header.runQueueName, `[${data.reasonOf(wait)}]`]) {
    if (data.stackName(stack) === label) stack = data.stacks.caller[stack];
  }
  return stack;
}

/**
 * How an interval divides among states, longest first, and its longest wait or -1.
 * @param {Data} data @param {Interval} interval
 */
export function accountFor(data, { lane, from, to }) {
  const { waits } = data;
  const rest = data.header.lacksWaits ? "running, or a wait that is not here" : RUNNING;
  const times = new Map([[rest, to - from]]);
  /** @param {string} state @param {number} time */
  const add = (state, time) => {
    times.set(state, (times.get(state) || 0) + time);
    times.set(rest, (times.get(rest) || 0) - time);
  };
  const longest = { wait: -1, time: 0, blocked: 0 };
  for (const wait of rowsNear(waits.time, data.waitsOf(lane), from, to)) {
    const time = overlap(waits.time[wait], waits.length[wait], from, to);
    const blocked = overlap(waits.time[wait], waits.blocked[wait], from, to);
    add(data.reasonOf(wait), blocked);
    add(RUNNABLE, time - blocked);
    if (time > longest.time) Object.assign(longest, { wait, time, blocked });
  }
  return { times: [...times].filter(([, time]) => time > 0).sort((a, b) => b[1] - a[1]), longest };
}

/**
 * The waits by which a wait was ended, itself first. A lock passes from one waiter to the next,
 * so a waker that spent most of that time waiting for the same reason leads on to its own waker.
 * @param {Data} data
 * @param {number} first
 */
export function chainOfWaits(data, first) {
  const { waits } = data;
  const from = waits.time[first];
  const chain = [first];
  for (let wait = first; waits.waker[wait] >= 0 && chain.length < LONGEST_CHAIN;) {
    const to = waits.time[wait] + waits.blocked[wait];
    const { longest } = accountFor(data, { lane: data.laneOf[waits.waker[wait]], from, to });
    wait = longest.wait;
    if (wait < 0 || longest.blocked <= (to - from) / 2 || chain.includes(wait)) break;
    if (waits.reason[wait] !== waits.reason[first] || waits.waker[wait] < 0) break;
    if (data.laneOf[waits.waker[wait]] === data.laneOf[waits.thread[first]]) break;
    chain.push(wait);
  }
  return chain;
}

/**
 * The blamed function of the stack with most samples in an interval, with one of its stacks.
 * @param {Data} data @param {Interval} interval
 */
export function hottestCode(data, { lane, from, to }) {
  const measure = data.findMeasure(ENUM.MEASURE_EVENT);
  if (measure < 0) return null;
  const selection = new Selection(data, { ...EVERYTHING, lanes: [lane], range: [from, to] });
  const weights = weigh(data, selection, measure);
  let stack = 0;
  weights.self.forEach((weight, id) => weight > weights.self[stack] && (stack = id));
  if (!stack) return null;
  stack = callerIn(data, stack) || stack;
  const id = data.functionOf[stack];
  const { total } = sumBy(data, weights, 1, (each) => (data.functionOf[each] === id ? 0 : -1));
  return { stack, part: total[0], weights };
}

/**
 * The outermost span that takes most of an interval, or -1.
 * @param {Data} data @param {Interval} interval
 */
export function spanAround({ slices, laneOf }, { lane, from, to }) {
  for (let row = 0; row < slices.count && slices.time[row] < to; row++) {
    if (laneOf[slices.thread[row]] !== lane || slices.kind[row] >= ENUM.SLICE_CALL) continue;
    if (overlap(slices.time[row], slices.length[row], from, to) > (to - from) / 2) return row;
  }
  return -1;
}
