// Decodes the fields of events and spans. They stay in LEB128 until they are needed.
import { ENUM } from "./enums.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {{class: Int32Array, fields: Uint32Array}} HasFields */
/** @typedef {number | bigint | string} Value */

const EXACT_BYTES = 7;
const bits = new DataView(new ArrayBuffer(8));

/**
 * The LEB128 number at `start`, as a bigint if it may be too large for a number.
 * @param {Uint8Array} bytes @param {number} start
 */
export function unsignedAt(bytes, start) {
  let end = start;
  let value = 0;
  for (let scale = 1; scale === 1 || bytes[end - 1] > 127; scale *= 128) {
    value += (bytes[end++] & 127) * scale;
  }
  if (end - start <= EXACT_BYTES) return value;
  let long = BigInt(0);
  while (end > start) long = (long << BigInt(7)) | BigInt(bytes[--end] & 127);
  return long;
}

/** @param {bigint} value @param {number} kind */
function longNumber(value, kind) {
  const one = BigInt(1);
  if (kind === ENUM.VALUE_SIGNED) return (value >> one) ^ -(value & one);
  if (kind !== ENUM.VALUE_FLOAT) return value;
  bits.setBigUint64(0, value);
  return bits.getFloat64(0);
}

/**
 * @param {Data} data @param {HasFields} table @param {number} row @param {number} field
 * @returns {Value}
 */
export function valueOf(data, table, row, field) {
  const bytes = data.bytes;
  const kind = data.classes[table.class[row]].fields[field].kind;
  let start = table.fields[row];
  for (let left = field; left;) if (bytes[start++] < 128) left--;
  const value = unsignedAt(bytes, start);
  if (kind >= ENUM.VALUE_TEXT) return data.strings[Number(value)];
  if (kind === ENUM.VALUE_FLOAT || typeof value === "bigint")
    return longNumber(BigInt(value), kind);
  if (kind !== ENUM.VALUE_SIGNED) return value;
  return value % 2 ? -(value + 1) / 2 : value / 2;
}

/** @param {Value} value @param {number} kind */
export function valueText(value, kind) {
  return kind === ENUM.VALUE_HEX ? `0x${value.toString(16)}` : `${value}`;
}

/** @param {Data} data @param {HasFields} table @param {number} row @returns {[string, string][]} */
export function fieldsOf(data, table, row) {
  return data.classes[table.class[row]].fields.map(({ name, kind }, field) => [
    name,
    valueText(valueOf(data, table, row, field), kind),
  ]);
}

/** @param {Data} data @param {HasFields} table @param {number} row */
export function fieldsText(data, table, row) {
  return fieldsOf(data, table, row)
    .map(([name, value]) => `${name}=${value}`)
    .join("  ");
}
