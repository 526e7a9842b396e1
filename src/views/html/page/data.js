// The page's model: the decoded tables of samples, waits, slices and events, with the indexes that
// every view needs. A slice is a span or a call. A lane is one thread across all inputs.
import { ENUM } from "./enums.js";
import { NO_ROWS, groupRows } from "./rows.js";

/** @typedef {import("./data_reader.js").Header} Header */
/** @typedef {import("./data_reader.js").Tables} Tables */

const CPUS_OF_A_MACHINE = 65536;

export class Data {
  /** @param {{header: Header, bytes: Uint8Array, tables: Tables}} decoded */
  constructor({ header, bytes, tables }) {
    this.header = header;
    this.bytes = bytes;
    this.strings = header.strings;
    this.classes = header.classes;
    this.functions = tables.functions;
    this.frames = tables.frames;
    this.stacks = tables.stacks;
    this.samples = tables.samples;
    this.sums = tables.sums;
    this.waits = tables.waits;
    this.runs = tables.runs;
    this.slices = tables.slices;
    this.events = tables.events;

    const timed = header.inputs.filter((input) => input.hasTimes);
    this.start = Math.min(...timed.map((input) => input.start), timed.length ? Infinity : 0);
    this.end = Math.max(...timed.map((input) => input.end), this.start) + 1;
    this.hasTimes = this.samples.count + this.waits.count + this.events.count > 0;
    this.hasTimes = this.hasTimes || this.slices.count > 0;
    this.laneOf = Int32Array.from(header.threads, (thread) => thread.lane);
    this.machineOf = this.laneOf.map((lane) => header.lanes[lane].machine);
    this.functionOf = this.stacks.frame.map((frame) => this.frames.function[frame]);

    // Stacks are in preorder: a stack's callees lie between it and its end.
    this.endOf = this.stacks.frame.map((_, stack) => stack + 1);
    for (let stack = this.stacks.count - 1; stack > 0; stack--) {
      const caller = this.stacks.caller[stack];
      this.endOf[caller] = Math.max(this.endOf[caller], this.endOf[stack]);
    }
    this.ambiguousFunctions = this.findAmbiguousFunctions();
    const { waits, laneOf } = this;
    this.waitsByLane = groupRows(waits.count, (row) => laneOf[waits.thread[row]]);
  }

  /** @param {number} lane */
  waitsOf(lane) {
    return this.waitsByLane.get(lane) || NO_ROWS;
  }

  /**
   * Whether a row of the samples is CPU time that no sample covers. Nobody knows when it was spent.
   * @param {number} row
   */
  isNotSampled(row) {
    const { cpu, stack } = this.samples;
    return cpu[row] < 0 && this.stackName(stack[row]) === this.header.notSampledName;
  }

  /** @param {number} kind */
  findMeasure(kind) {
    return this.header.measures.findIndex((measure) => measure.kind === kind);
  }

  /**
   * The measure itself if that input has it, or else the input's own first one.
   * @param {number} input
   * @param {number} measure
   */
  measureFor(input, measure) {
    const { threads, measures } = this.header;
    if (input < 0 || measures[measure].kind !== ENUM.MEASURE_EVENT) return measure;
    let first = -1;
    for (const table of [this.samples, this.sums]) {
      for (let row = 0; row < table.count; row++) {
        if (threads[table.thread[row]].input !== input) continue;
        if (table.measure[row] === measure) return measure;
        if (first < 0) first = table.measure[row];
      }
    }
    return first < 0 ? measure : first;
  }

  /** @param {number} id */
  functionName(id) {
    return this.strings[this.functions.name[id]];
  }

  /**
   * Under a thread's root, a name needs its library only if another function there shares it.
   * @param {number} id
   */
  nameUnderThread(id) {
    const { name, nameInLibrary } = this.functions;
    return this.strings[this.ambiguousFunctions.has(id) ? name[id] : nameInLibrary[id]];
  }

  findAmbiguousFunctions() {
    const { name, nameInLibrary } = this.functions;
    const contested = new Set(nameInLibrary.filter((short, id) => short !== name[id]));
    /** @type {Set<number>} */
    const met = new Set();
    for (let root = 1; contested.size && root < this.stacks.count; root = this.endOf[root]) {
      const firsts = new Map();
      for (let stack = root; stack < this.endOf[root]; stack++) {
        const id = this.functionOf[stack];
        if (!contested.has(nameInLibrary[id])) continue;
        const first = firsts.get(nameInLibrary[id]);
        if (first === undefined) firsts.set(nameInLibrary[id], id);
        else if (first !== id) met.add(first).add(id);
      }
    }
    return met;
  }

  /** @param {number} stack */
  stackName(stack) {
    return this.functionName(this.functionOf[stack]);
  }

  /** @param {number} stack */
  kindOf(stack) {
    return this.functions.kind[this.functionOf[stack]];
  }

  /**
   * "split.c:31", or ""
   * @param {number} frame
   */
  lineOf(frame) {
    const { fileLabel, line } = this.frames;
    return line[frame] ? `${this.strings[fileLabel[frame]]}:${line[frame]}` : "";
  }

  /** @param {number} frame */
  libraryOf(frame) {
    return this.strings[this.frames.library[frame]];
  }

  /** @param {number} frame @returns {string | undefined} */
  sourceOf(frame) {
    const lines = this.header.sources[this.strings[this.frames.file[frame]]];
    return lines ? lines[this.frames.line[frame]] : undefined;
  }

  /** @param {number} lane */
  laneName(lane) {
    const { name, tid } = this.header.lanes[lane];
    return tid > 0 && !name.startsWith(`[tid ${tid}]`) ? `${name} ${tid}` : name;
  }

  /**
   * A row's CPU, as a number that no other machine's has; or -1.
   * @param {import("./data_reader.js").RowHeaders} table @param {number} row
   */
  cpuOf({ cpu, thread }, row) {
    return cpu[row] < 0 ? -1 : this.machineOf[thread[row]] * CPUS_OF_A_MACHINE + cpu[row];
  }

  /** @param {number} cpu from cpuOf() */
  cpuName(cpu) {
    const { host } = this.header.machines[Math.floor(cpu / CPUS_OF_A_MACHINE)] || { host: "" };
    return `CPU ${cpu % CPUS_OF_A_MACHINE}${host ? `@${host}` : ""}`;
  }

  /** @param {number} thread */
  threadName(thread) {
    return this.laneName(this.laneOf[thread]);
  }

  /** @param {number} wait */
  reasonOf(wait) {
    return this.header.reasons[this.waits.reason[wait]];
  }
}
