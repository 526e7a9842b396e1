// The filter box's searches, which go by the text that the table shows: a word anywhere in an
// event, and NAME=VALUE or NAME~PART for one field.
import { ENUM } from "./enums.js";
import { valueOf, valueText } from "./field_values.js";
import { columnReader } from "./filter_operands.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./field_values.js").Value} Value */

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

/** @param {string} text @returns {number | bigint} NaN if it is none */
export function asNumber(text) {
  if (!/^(-?\d+|0x[\da-f]+)$/i.test(text)) return text ? Number(text) : NaN;
  return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}

/**
 * For each field or column with that name, whether the table shows it as text.
 * @param {Data} data @param {string} name
 */
export function shownAsText(data, name) {
  const fields = data.classes.flatMap((each) => each.fields).filter((each) => each.name === name);
  const found = fields.map(({ kind }) => kind >= ENUM.VALUE_TEXT);
  return columnReader(data, name) ? [...found, name === "event" || name === "thread"] : found;
}

/**
 * An event without the field is compared by the table's column of that name, if there is one.
 * @param {Data} data @param {string} name @param {string} operator @param {string} wanted
 * @returns {(row: number) => boolean}
 */
export function searchField(data, name, operator, wanted) {
  const { events } = data;
  const number = operator === "~" ? wanted : asNumber(wanted);
  const places = data.classes.map(({ fields }) => fields.findIndex((field) => field.name === name));
  const column = columnReader(data, name);
  const compare = COMPARISONS[operator];
  return (row) => {
    const place = places[events.class[row]];
    const value = place < 0 ? column && column(row) : valueOf(data, events, row, place);
    if (value === undefined) return false;
    if (operator === "~" && place >= 0)
      return compare(valueText(value, data.classes[events.class[row]].fields[place].kind), wanted);
    return compare(value, typeof value === "string" ? wanted : number);
  };
}

/** @param {Data} data @param {string} word @returns {(row: number) => boolean} */
export function searchWord(data, word) {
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
