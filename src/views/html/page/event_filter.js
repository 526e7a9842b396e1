// The event table's filter. Every term must hold: `word`, `-word`, or `field=value` with one of
// = != < <= > >= and ~ for "contains". `event`, `thread`, `tid` and `cpu` work as fields too.
import { ENUM } from "./enums.js";
import { valueOf, valueText } from "./values.js";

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
    if (operator === "~" && place >= 0)
      return compare(valueText(value, data.classes[events.class[row]].fields[place].kind), wanted);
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
      if (kind >= ENUM.VALUE_TEXT) return has(`${valueOf(data, events, row, place)}`);
      return mayBeNumber && valueText(valueOf(data, events, row, place), kind) === wanted;
    });
}

/** @param {Data} data @param {string} term @returns {Test} */
function compileTerm(data, term) {
  const unquote = (/** @type {string} */ part) => part.replace(/"/g, "");
  if (/^-\D/.test(term)) {
    const test = compileTerm(data, term.slice(1));
    return (row) => !test(row);
  }
  const comparison = /^(\w+)\s*(!=|<=|>=|==?|[<>~])\s*(.*)$/.exec(term);
  if (!comparison) return findWord(data, unquote(term));
  const [, name, operator, wanted] = comparison;
  // One that is still being typed holds for all.
  return wanted
    ? compareField(data, name, operator === "==" ? "=" : operator, unquote(wanted))
    : () => true;
}

/** @param {Data} data @param {string} text @returns {Test} */
export function compileFilter(data, text) {
  const terms = text.match(/-?\w+\s*(?:!=|[<>=]=?|~)\s*(?:"[^"]*"?|\S*)|(?:[^\s"]|"[^"]*"?)+/g);
  const tests = (terms || []).map((term) => compileTerm(data, term));
  return (row) => tests.every((test) => test(row));
}
