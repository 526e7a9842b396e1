// The side panel on the picked span, wait or event: its fields, its stack and its waker.
import {
  accountFor,
  callerIn,
  chainOfWaits,
  hottestCode,
  isOwnCode,
  spanAround,
  stackOfWait,
} from "./causes.js";
import { stateColour } from "./colours.js";
import { announce, button, byId, definitions, make, refill, swatch } from "./dom.js";
import { ENUM } from "./enums.js";
import { fieldsOf, fieldsText } from "./field_values.js";
import { counted, formatAmount, formatCount, formatLength, formatShare } from "./format.js";
import { formatTime } from "./format.js";
import { describePick } from "./hit_testing.js";
import { rowsWhere, summarize } from "./rows.js";
import { pickedItem, revealing } from "./selection.js";

/** @typedef {import("./main.js").Context} Context */
/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./causes.js").Interval} Interval */

const VISIBLE_FRAMES = 6;
const MOST_FRAMES = 200;

/** @param {Data} data @param {number} stack */
function frameItem(data, stack) {
  const name = data.stackName(stack);
  const line = data.lineOf(data.stacks.frame[stack]);
  const attributes = { title: `${name} ${line}`, class: isOwnCode(data, stack) ? "" : "faint" };
  return make("li", attributes, name, " ", make("span", { class: "faint" }, line));
}

/**
 * Innermost first. What lies far inside the program's own code, or far out, is folded away.
 * @param {Data} data @param {number} innermost @param {string} id
 */
function stackList(data, innermost, id) {
  const stacks = [];
  for (let stack = innermost; data.kindOf(stack) !== ENUM.THREAD_ROOT;) {
    stacks.push(stack);
    stack = data.stacks.caller[stack];
  }
  /** @param {number[]} part @param {string} where */
  const folded = (part, where) =>
    part.length > 0 &&
    make(
      "details",
      {},
      make("summary", {}, `${counted(part.length, "frame")} ${where}`),
      ...part.slice(0, MOST_FRAMES).map((stack) => frameItem(data, stack))
    );
  const first = Math.max(0, stacks.indexOf(callerIn(data, innermost)) - 1);
  return make(
    "ol",
    { id },
    folded(stacks.slice(0, first), "further in"),
    ...stacks.slice(first, first + VISIBLE_FRAMES).map((stack) => frameItem(data, stack)),
    folded(stacks.slice(first + VISIBLE_FRAMES), "further out")
  );
}

/** @param {Data} data @param {[string, number][]} times @returns {Child[]} */
function shares(data, times) {
  const parts = times.map(([state, time]) =>
    make("span", { style: `flex: ${time}; background: ${stateColour(data.header, state)}` })
  );
  return [
    make("div", { class: "shares" }, ...parts),
    definitions(
      times.map(([state, time]) => [
        make("span", {}, swatch(stateColour(data.header, state)), state),
        formatLength(time),
      ])
    ),
  ];
}

/**
 * @param {Data} data @param {Interval} interval @param {string} lead @param {string} id
 * @returns {Child[]}
 */
function describeHottest(data, interval, lead, id) {
  const hottest = hottestCode(data, interval);
  if (!hottest) return [];
  const { stack, part, weights } = hottest;
  const amount = `${formatShare(part, weights.sum)} of ${formatAmount(weights.sum, weights.unit)}`;
  return [
    make("p", {}, `${lead} `, make("b", {}, data.stackName(stack)), ` (${amount}):`),
    stackList(data, stack, id),
  ];
}

/** @param {Context} context @param {number} first @returns {Child[]} */
function describeWaker({ data, store }, first) {
  const { waits } = data;
  if (waits.waker[first] < 0) return [];
  const chain = chainOfWaits(data, first);
  const wait = chain[chain.length - 1];
  const lane = data.laneOf[waits.waker[wait]];
  const interval = { lane, from: waits.time[first], to: waits.time[wait] + waits.blocked[wait] };
  const name = data.laneName(lane);
  if (data.header.lanes[lane].tid <= 0) return [make("h3", { id: "waker" }, `Woken by ${name}`)];
  const between = chain.slice(0, -1).map((each) => data.threadName(waits.waker[each]));
  const span = spanAround(data, interval);
  const range = [interval.from, interval.to];
  const show = () => store.set({ pick: "", lanes: [lane], cpu: -1, range, zoom: [] });
  const isLock = data.waits.reason[first] === ENUM.REASON_LOCK;
  return [
    make("h3", { id: "waker" }, `${isLock ? "Released" : "Woken"} by ${name}`),
    between.length > 0 && make("p", {}, `By way of ${between.join(", ")}, waiting too.`),
    span >= 0 &&
      make(
        "p",
        {},
        "In ",
        button(
          `${data.stackName(data.slices.stack[span])} ${fieldsText(data, data.slices, span)}`,
          () => store.set(revealing(data, store.state, `span:${span}`))
        )
      ),
    ...describeHottest(data, interval, "Meanwhile it ran", "waker-work"),
    waits.wakerStack[wait] > 0 && make("p", {}, "It ended the wait in:"),
    waits.wakerStack[wait] > 0 && stackList(data, waits.wakerStack[wait], "waker-stack"),
    make("p", {}, button(`Select ${name} in that time`, show, { id: "show-waker" })),
  ];
}

/** @param {Data} data @param {number} row */
function describeRank({ slices, functionOf, header }, row) {
  const id = functionOf[slices.stack[row]];
  const alike = rowsWhere(slices.count, (other) => functionOf[slices.stack[other]] === id);
  const longer = alike.filter((other) => slices.length[other] > slices.length[row]).length;
  const rank = longer ? `Number ${formatCount(longer + 1)} by length` : "The longest";
  if (header.lacksSlices) return `${rank}.`;
  const median = formatLength(summarize(slices.length, alike).median);
  return alike.length > 1 && `${rank} of ${formatCount(alike.length)}. The median is ${median}.`;
}

/** @param {Data} data @param {Interval} interval @returns {[string, string][]} */
function whereAndWhen(data, { lane, from }) {
  return [
    ["thread", data.laneName(lane)],
    ["at", formatTime(from, 1)],
  ];
}

/** @param {Interval} interval @param {number} isOpen */
function lengthFigure({ from, to }, isOpen) {
  return make("p", { class: "figure" }, (isOpen ? "at least " : "") + formatLength(to - from));
}

/** @param {Context} context @param {Interval & {row: number}} item @returns {Child[]} */
function describeSpan(context, item) {
  const { data } = context;
  const { slices } = data;
  const { times, longest } = accountFor(data, item);
  const isMostlyWaiting = longest.time > (item.to - item.from) / 10;
  const heading = () =>
    longest.blocked > longest.time / 2
      ? `Longest wait: ${data.reasonOf(longest.wait)}, ${formatLength(longest.blocked)}`
      : `Longest wait: for a CPU, ${formatLength(longest.time - longest.blocked)}`;
  return [
    make("h2", {}, data.stackName(slices.stack[item.row])),
    lengthFigure(item, slices.isUnfinished[item.row]),
    make("p", { class: "faint" }, describeRank(data, item.row)),
    definitions([...fieldsOf(data, slices, item.row), ...whereAndWhen(data, item)]),
    ...(data.waitsOf(item.lane).length ? shares(data, times) : []),
    ...(isMostlyWaiting
      ? [
          make("h3", { id: "longest-wait" }, heading()),
          stackList(data, stackOfWait(data, longest.wait), "wait-stack"),
          ...describeWaker(context, longest.wait),
        ]
      : describeHottest(data, item, "It ran", "own-work")),
  ];
}

/** @param {Context} context @param {Interval & {row: number}} item @returns {Child[]} */
function describeWait(context, item) {
  const { data } = context;
  const { waits } = data;
  const weight = waits.blockedWeight[item.row] + waits.runnableWeight[item.row];
  return [
    make("h2", {}, `Wait: ${data.reasonOf(item.row)}`),
    lengthFigure(item, waits.isOpen[item.row]),
    weight > waits.length[item.row] &&
      make("p", {}, `With others that were not kept, it stands for ${formatLength(weight)}.`),
    definitions(whereAndWhen(data, item)),
    ...shares(data, accountFor(data, item).times),
    stackList(data, stackOfWait(data, item.row), "wait-stack"),
    ...describeWaker(context, item.row),
  ];
}

/** @param {Context} context @param {Interval & {row: number}} item @returns {Child[]} */
function describeEvent({ data }, item) {
  return [
    make("h2", {}, data.classes[data.events.class[item.row]].name),
    definitions([...fieldsOf(data, data.events, item.row), ...whereAndWhen(data, item)]),
  ];
}

/** @param {Context} context @param {string} pick */
export function showDetails(context, pick) {
  const item = pickedItem(context.data, pick);
  const panel = byId("details");
  if (!item) refill(panel);
  panel.hidden = !item;
  if (!item) return;
  const describe = { span: describeSpan, wait: describeWait }[item.kind] || describeEvent;
  const attributes = { class: "close", "aria-label": "Close" };
  const close = button("✕", () => context.store.set({ pick: "" }), attributes);
  refill(panel, close, ...describe(context, item));
  announce(describePick(context.data, pick).filter(Boolean).join(" · "));
}
