// The event table's filter. Every term must hold: `word`, `-word`, or `field=value` with one of
// = != < <= > >= and ~ for "contains". `event`, `thread`, `tid` and `cpu` work as fields too.
import { FIRST_TEXT_KIND, valueOf, valueText } from "./values.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./values.js").Value} Value */
/** @typedef {(row: number) => boolean} Test */

/** @type {Record<string, (a: Value, b: Value) => boolean>} */
const COMPARISONS = {
  // A number and a bigint can be equal, and still not the same.
  "=": (a, b) => a <= b && a >= b,
  "!=": (a, b) => !(a <= b && a >= b),
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "~": (a, b) => `${a}`.toLowerCase().includes(`${b}`.toLowerCase()),
};

/** @param {string} text */
function asNumber(text) {
  if (!/^(-?\d+|0x[\da-f]+)$/i.test(text)) return text ? Number(text) : NaN;
  return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}

/**
 * @param {Data} data @param {string} name @param {string} operator @param {string} wanted
 * @returns {Test}
 */
function compareField(data, name, operator, wanted) {
  const { events } = data;
  const number = operator === "~" ? wanted : asNumber(wanted);
  const places = data.classes.map(({ fields }) => fields.findIndex((field) => field.name === name));
  /** @type {Map<string, (row: number) => Value>} */
  const builtIns = new Map();
  builtIns.set("event", (row) => data.classes[events.class[row]].name);
  builtIns.set("thread", (row) => data.header.lanes[data.laneOf[events.thread[row]]].name);
  builtIns.set("tid", (row) => data.header.lanes[data.laneOf[events.thread[row]]].tid);
  builtIns.set("cpu", (row) => events.cpu[row]);
  const builtIn = builtIns.get(name);
  const compare = COMPARISONS[operator];
  return (row) => {
    const place = places[events.class[row]];
    if (place < 0 && !builtIn) return false;
    const value = place < 0 && builtIn ? builtIn(row) : valueOf(data, events, row, place);
    return compare(value, typeof value === "string" ? wanted : number);
  };
}

/** @param {Data} data @param {string} word @returns {Test} */
function findWord(data, word) {
  const { events, classes } = data;
  const wanted = word.toLowerCase();
  const has = (/** @type {string} */ text) => text.toLowerCase().includes(wanted);
  const inClass = classes.map(({ name }) => has(name));
  const inThread = data.header.threads.map((_, thread) => has(data.threadName(thread)));
  const mayBeNumber = /^[-\d]/.test(word);
  return (row) =>
    inClass[events.class[row]] ||
    inThread[events.thread[row]] ||
    classes[events.class[row]].fields.some(({ kind }, place) => {
      if (kind >= FIRST_TEXT_KIND) return has(`${valueOf(data, events, row, place)}`);
      return mayBeNumber && valueText(valueOf(data, events, row, place), kind) === wanted;
    });
}

/** @param {Data} data @param {string} text @returns {Test} */
export function compileFilter(data, text) {
  const tests = (text.match(/(?:[^\s"]|"[^"]*"?)+/g) || []).map((term) => {
    const unquote = (/** @type {string} */ part) => part.replace(/"/g, "");
    const comparison = /^(\w+)(!=|<=|>=|==?|[<>~])(.*)$/.exec(term);
    if (comparison) {
      const [, name, operator, wanted] = comparison;
      return compareField(data, name, operator === "==" ? "=" : operator, unquote(wanted));
    }
    if (!/^-\D/.test(term)) return findWord(data, unquote(term));
    const found = findWord(data, unquote(term.slice(1)));
    return (/** @type {number} */ row) => !found(row);
  });
  return (row) => tests.every((test) => test(row));
}
