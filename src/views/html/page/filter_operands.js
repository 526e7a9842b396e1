// The values that a filter expression works on, and where an event has them. An event from a CTF
// trace has an operand list, whose format is in src/formats/ctf/operands.h. Any other has only its
// fields.
import { ENUM } from "./enums.js";
import { unsignedAt, valueOf } from "./field_values.js";

/**
 * An integer has 64 bits and a sign, and is a bigint only where a number would not be exact. A
 * string or a pattern has one character for each byte. null is the result of an invalid operation.
 * @typedef {number | bigint | {real: number} | string | {pattern: string} | null} Operand
 * @typedef {(row: number) => Operand | undefined} OperandReader undefined if the event has none
 * @typedef {import("./data.js").Data} Data
 */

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

/** @param {string} text */
function unescapeBytes(text) {
  return text.replace(/%(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
}

/** @param {string} tag "i" or "f" @param {bigint} number @returns {Operand} */
function numberOperand(tag, number) {
  if (tag === "i") return wrapInteger(number);
  bits.setBigUint64(0, number);
  return { real: bits.getFloat64(0) };
}

/**
 * One of an event's operand values.
 * @param {Data} data @param {number} row @param {number} index @param {string} tag "i", "f" or "s"
 * @returns {Operand}
 */
function ownOperand({ bytes, events }, row, index, tag) {
  let start = events.operandValues[row];
  for (let left = index; left;) if (bytes[start++] < 128) left--;
  if (tag === "s") {
    let text = "";
    while (bytes[start]) text += String.fromCharCode(bytes[start++] & 127);
    return unescapeBytes(text);
  }
  const number = unsignedAt(bytes, start);
  return tag === "i" && typeof number === "number" ? number : numberOperand(tag, BigInt(number));
}

/** @param {Data} data @param {string} item Of an operand list @returns {OperandReader} */
function itemReader(data, item) {
  const [tag, rest] = [item.slice(0, 1), item.slice(1)];
  const index = parseInt(rest, 16);
  const type = tag.toLowerCase();
  if (tag === "@") return (row) => fieldOperand(data, row, index);
  if (tag !== type) return (row) => ownOperand(data, row, index, type);
  if (!tag || tag === "[") return () => null;
  const constant = tag === "s" ? unescapeBytes(rest) : numberOperand(tag, BigInt(`0x${rest}`));
  return () => constant;
}

/**
 * @param {Data} data @param {string} list @param {string} name @param {number} index
 * @returns {OperandReader} For the events that have this operand list
 */
function findInList(data, list, name, index) {
  const found = list.indexOf(` ${name}=`);
  if (found < 0) return () => undefined;
  const end = list.indexOf(" ", found + 1);
  const entry = list.slice(found + name.length + 2, end < 0 ? list.length : end);
  return itemReader(data, entry.split(",")[index + 1] || "");
}

/**
 * @param {Data} data @param {string} name With "$" before a context's @param {number} index Or -1
 * @returns {OperandReader}
 */
export function operandReader(data, name, index) {
  const { events } = data;
  const byClass = data.classes.map(({ fields }) => fields.findIndex((each) => each.name === name));
  /** @type {Map<number, OperandReader>} */
  const byList = new Map();
  return (row) => {
    const id = events.operandList[row];
    if (!id) {
      const field = byClass[events.class[row]];
      return field < 0 ? undefined : index < 0 ? fieldOperand(data, row, field) : null;
    }
    let read = byList.get(id);
    if (!read) byList.set(id, (read = findInList(data, data.strings[id], name, index)));
    return read(row);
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
