// Decodes the data that Sonde embeds in the page: base64, then zlib, then a JSON header and tables
// of LEB128 numbers. See src/views/html/page_data.h.
import { defineEnums } from "./enums.js";

/**
 * @typedef {object} Input
 * @property {string} name
 * @property {number} group The same for inputs that were recorded together
 * @property {boolean} hasTimes
 * @property {number} start
 * @property {number} end
 * @property {number} decimals
 * @property {number} samples
 * @property {number} waits
 * @property {number} events
 * @property {number} lost
 * @property {number} clockSamples Of the first event
 * @property {number} notSampled CPU time that no sample covers, in such samples
 * @property {number} judgedStacks
 * @property {number} cutStacks
 * @property {[string, string][]} metadata
 * @property {{text: string, isLoss: boolean}[]} notes
 *
 * @typedef {{name: string, unit: string, kind: number, isCounted: boolean}} Measure
 * @typedef {{name: string, kind: number, fields: {name: string, kind: number}[]}} EventClass
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string} version
 * @property {boolean} lacksWaits Some waits were filtered out, pooled or lost
 * @property {boolean} lacksSlices The short slices were dropped
 * @property {Record<"subtitle" | "unit" | "measure" | "weight", string> &
 *   Record<"width" | "rowHeight" | "leastWidth" | "leastPercent", number> &
 *   Record<"isIcicle" | "isReversed" | "showsLines" | "hidesSource" | "opensAtFlame", boolean>
 * } style
 * @property {Input[]} inputs
 * @property {{group: number, host: string}[]} machines The host is "" unless there are several
 * @property {{name: string, pid: number, tid: number, machine: number, process: number}[]} lanes
 * @property {{input: number, lane: number}[]} threads
 * @property {Measure[]} measures
 * @property {EventClass[]} classes
 * @property {Record<string, number>} enums For enums.js
 * @property {string} notSampledName The frame that stands for CPU time that no sample covers
 * @property {string} runQueueName The frame that stands for waiting for a CPU
 * @property {string[]} reasons The name of each wait reason
 * @property {string[]} reductions
 * @property {Record<string, Record<string, string>>} sources By path, then by line
 * @property {Record<string, string>} sourceWarnings By path, for files that have changed since
 * @property {string[]} strings
 *
 * @typedef {ReturnType<typeof readTables>} Tables
 * @typedef {ReturnType<Reader["rowHeaders"]>} RowHeaders
 */

class Reader {
  /** @param {Uint8Array} bytes @param {number} place @param {EventClass[]} classes */
  constructor(bytes, place, classes) {
    this.bytes = bytes;
    this.place = place;
    this.fieldCounts = classes.map((each) => each.fields.length);
    this.count = 0;
  }

  /** @template {Float64Array | Int32Array | Uint8Array} T @param {T} column */
  fill(column) {
    const bytes = this.bytes;
    let place = this.place;
    for (let i = 0; i < column.length; i++) {
      let byte = bytes[place++];
      let value = byte & 127;
      // Small numbers stay in integer arithmetic, which is several times as fast.
      for (let shift = 7; byte > 127 && shift < 28; shift += 7)
        value |= ((byte = bytes[place++]) & 127) << shift;
      let large = 0;
      for (let scale = 2 ** 28; byte > 127; scale *= 128)
        large += ((byte = bytes[place++]) & 127) * scale;
      column[i] = value + large;
    }
    this.place = place;
    return column;
  }

  beginTable() {
    return (this.count = this.fill(new Float64Array(1))[0]);
  }

  amounts() {
    return this.fill(new Float64Array(this.count));
  }

  ids() {
    return this.fill(new Int32Array(this.count));
  }

  idsOrNone() {
    const column = this.ids();
    for (let i = 0; i < column.length; i++) column[i]--;
    return column;
  }

  bytesColumn() {
    return this.fill(new Uint8Array(this.count));
  }

  /** @param {Float64Array} lengths */
  weights(lengths) {
    return this.amounts().map((weight, i) => (weight ? weight - 1 : lengths[i]));
  }

  rowHeaders() {
    const count = this.beginTable();
    const time = this.amounts();
    for (let i = 1; i < count; i++) time[i] += time[i - 1];
    return { count, time, thread: this.ids(), cpu: this.idsOrNone() };
  }

  // Each row gets the id of its operand list, and the offset of its first operand value.
  operands() {
    const operandList = this.ids();
    const operandValues = this.ids();
    for (let i = 0; i < this.count; i++) {
      const size = operandValues[i];
      operandValues[i] = this.place;
      this.place += size;
    }
    return { operandList, operandValues };
  }

  // Fields stay encoded until they are needed. Each row gets the offset of its first field.
  fields() {
    const { bytes, fieldCounts } = this;
    const classes = this.ids();
    const places = new Uint32Array(this.count);
    let place = this.place;
    for (let i = 0; i < places.length; i++) {
      places[i] = place;
      for (let left = fieldCounts[classes[i]]; left;) if (bytes[place++] < 128) left--;
    }
    this.place = place;
    return { class: classes, fields: places };
  }
}

/** @param {Reader} read */
function readSamples(read) {
  return {
    ...read.rowHeaders(),
    stack: read.ids(),
    measure: read.ids(),
    number: read.amounts(),
    period: read.amounts(),
    wall: read.amounts(),
  };
}

/** @param {Reader} read */
function readWaits(read) {
  const lengths = { ...read.rowHeaders(), blocked: read.amounts(), runnable: read.amounts() };
  return {
    ...lengths,
    length: lengths.blocked.map((blocked, i) => blocked + lengths.runnable[i]),
    blockedWeight: read.weights(lengths.blocked),
    runnableWeight: read.weights(lengths.runnable),
    isOpen: read.bytesColumn(),
    stack: read.ids(),
    queueStack: read.ids(),
    waker: read.idsOrNone(),
    wakerStack: read.ids(),
    reason: read.bytesColumn(),
  };
}

/** @param {Reader} read */
function readTables(read) {
  return {
    functions: {
      count: read.beginTable(),
      name: read.ids(),
      nameInLibrary: read.ids(),
      kind: read.bytesColumn(),
      colour: read.ids(),
      offCpuColour: read.ids(),
      runningColour: read.ids(),
      waitingColour: read.ids(),
    },
    frames: {
      count: read.beginTable(),
      function: read.ids(),
      library: read.ids(),
      file: read.ids(),
      fileLabel: read.ids(),
      line: read.ids(),
      origin: read.ids(),
    },
    stacks: {
      count: read.beginTable(),
      caller: read.ids().map((distance, id) => id - distance),
      frame: read.ids(),
    },
    samples: readSamples(read),
    sums: readSamples(read),
    waits: readWaits(read),
    runs: { ...read.rowHeaders(), length: read.amounts() },
    slices: {
      ...read.rowHeaders(),
      length: read.amounts(),
      stack: read.ids(),
      depth: read.ids(),
      kind: read.bytesColumn(),
      isUnfinished: read.bytesColumn(),
      ...read.fields(),
    },
    events: { ...read.rowHeaders(), ...read.operands(), ...read.fields() },
  };
}

/** @param {string} base64 */
function decodeBase64(base64) {
  const { fromBase64 } = /** @type {any} */ (Uint8Array);
  if (fromBase64) return fromBase64(base64);
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
}

/** @param {string} base64 */
async function inflate(base64) {
  const packed = decodeBase64(base64);
  const inflater = new /** @type {any} */ (window).DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  writer
    .write(packed)
    .then(() => writer.close())
    .catch(() => null);
  return new Uint8Array(await new Response(inflater.readable).arrayBuffer());
}

/** @param {string} base64 */
export async function readPageData(base64) {
  const bytes = await inflate(base64);
  const headerSize = bytes.indexOf(10);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerSize)));
  defineEnums(header.enums);
  return { header, bytes, tables: readTables(new Reader(bytes, headerSize + 1, header.classes)) };
}
