// The values that a filter expression works on, and where an event has them. An event from a CTF
// trace has an operand list, whose format is in src/formats/ctf/operands.h. Any other has only its
// fields.
import { ENUM } from "./enums.js";
import { valueOf } from "./field_values.js";

/**
 * An integer has 64 bits and a sign, and is a bigint only where a number would not be exact. A
 * string or a pattern has one character for each byte. null is the result of an invalid operation.
 * @typedef {number | bigint | {real: number} | string | {pattern: string} | null} Operand
 * @typedef {(row: number) => Operand | undefined} OperandReader undefined if the event has none
 * @typedef {import("./data.js").Data} Data
 */

const CACHED_LISTS = 4096;
const encoder = new TextEncoder();
const bits = new DataView(new ArrayBuffer(8));

/** @param {bigint} value */
export function wrapInteger(value) {
  const wrapped = BigInt.asIntN(64, value);
  return Number.isSafeInteger(Number(wrapped)) ? Number(wrapped) : wrapped;
}

/** @param {string} text */
export function utf8Bytes(text) {
  if (!/[^ -~]/.test(text)) return text;
  return Array.from(encoder.encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/** @param {Data} data @param {number} row @param {number} field @returns {Operand} */
function fieldOperand(data, row, field) {
  const value = valueOf(data, data.events, row, field);
  if (typeof value === "string") return utf8Bytes(value);
  if (typeof value === "bigint") return wrapInteger(value);
  const { kind } = data.classes[data.events.class[row]].fields[field];
  return kind === ENUM.VALUE_FLOAT ? { real: value } : value;
}

/** @param {string} item Of an operand list @returns {Operand} */
function decodeItem(item) {
  const rest = item.slice(1);
  if (item[0] === "s")
    return rest.replace(/%(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  if (item[0] === "i") return wrapInteger(BigInt(`0x${rest}`));
  if (item[0] !== "f") return null;
  bits.setBigUint64(0, BigInt(`0x${rest}`));
  return { real: bits.getFloat64(0) };
}

/**
 * What an operand list says of a name: the index of a field, or else -1 and the value.
 * @param {string} list @param {string} name @param {number} index
 * @returns {{field: number, value?: Operand}}
 */
function findInList(list, name, index) {
  const found = list.indexOf(` ${name}=`);
  if (found < 0) return { field: -1 };
  const end = list.indexOf(" ", found + 1);
  const entry = list.slice(found + name.length + 2, end < 0 ? list.length : end);
  if (index >= 0) return { field: -1, value: decodeItem(entry.split(",")[index + 1] || "") };
  if (entry[0] === "@") return { field: parseInt(entry.slice(1), 16) };
  return { field: -1, value: decodeItem(entry) };
}

/**
 * @param {Data} data @param {string} name With "$" before a context's @param {number} index Or -1
 * @returns {OperandReader}
 */
export function operandReader(data, name, index) {
  const { events } = data;
  const byClass = data.classes.map(({ fields }) => fields.findIndex((each) => each.name === name));
  // Most traces have few lists, but one may have another for every event.
  const ids = new Int32Array(CACHED_LISTS);
  const entries = Array.from(ids, () => findInList("", name, index));
  return (row) => {
    const id = events.operands[row];
    if (!id) {
      const field = byClass[events.class[row]];
      return field < 0 ? undefined : index < 0 ? fieldOperand(data, row, field) : null;
    }
    const slot = id % CACHED_LISTS;
    if (ids[slot] !== id) entries[slot] = findInList(data.strings[id], name, index);
    ids[slot] = id;
    const { field, value } = entries[slot];
    return field < 0 ? value : fieldOperand(data, row, field);
  };
}

/** @param {Data} data @param {string} name */
export function anyEventHas(data, name) {
  const read = operandReader(data, name, -1);
  for (let row = 0; row < data.events.count; row++) if (read(row) !== undefined) return true;
  return false;
}

/**
 * The reader of a column of the table, which a filter may name as it does a field.
 * @param {Data} data @param {string} name
 * @returns {((row: number) => string | number | undefined) | undefined}
 */
export function columnReader({ events, classes, header, laneOf }, name) {
  const lane = (/** @type {number} */ row) => header.lanes[laneOf[events.thread[row]]];
  const ifKnown = (/** @type {number} */ id) => (id < 0 ? undefined : id);
  if (name === "event") return (row) => classes[events.class[row]].name;
  if (name === "thread") return (row) => lane(row).name;
  if (name === "tid") return (row) => ifKnown(lane(row).tid);
  return name === "cpu" ? (row) => ifKnown(events.cpu[row]) : undefined;
}
