// The state of the user interface. All of it lives in the URL's fragment, so a link shows the same
// view.
import { ENUM } from "./enums.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {ReturnType<typeof firstState>} State */

// Browsers refuse to rewrite the address many times a second.
const SAVE_DELAY = 150;
// A change to one of these is a step for the Back button.
const STEPS = ["tab", "range", "lanes", "cpu", "pick", "zoom"];

/** @param {Data} data */
function firstState(data) {
  const { style, measures } = data.header;
  const named = measures.findIndex((measure) => measure.name === style.measure);
  const clock = measures.findIndex((measure) => measure.isCounted);
  const first =
    data.header.inputs.length > 1 && clock >= 0 ? clock : data.findMeasure(ENUM.MEASURE_EVENT);
  const measure = named >= 0 ? named : Math.max(0, first);
  return {
    tab: measures.length || !data.events.count ? "flame" : "events",
    timeline: !style.opensAtFlame,
    view: [data.start, data.end],
    range: /** @type {number[]} */ ([]),
    lanes: /** @type {number[]} */ ([]),
    cpu: -1,
    input: -1,
    pick: "", // "span:ROW", "wait:ROW" or "event:ROW"
    measure,
    compare: "", // "all", "pin" or "input:N"
    pin: /** @type {number[]} */ ([]), // from, to, CPU, input, lanes...
    zoom: /** @type {number[]} */ ([]),
    search: "",
    invert: style.isReversed,
    icicle: style.isIcicle,
    threads: true,
    function: -1,
    line: -1,
    spans: -1,
    filter: "",
    theme: "",
  };
}

/** @param {unknown} value */
function encode(value) {
  if (Array.isArray(value)) return value.join("_");
  return typeof value === "boolean" ? `${Number(value)}` : `${value}`;
}

/** @param {string} text @param {unknown} like */
function decode(text, like) {
  if (Array.isArray(like)) return text.split("_").filter(Boolean).map(Number).filter(isFinite);
  if (typeof like === "number") return /^-?\d+$/.test(text) ? Number(text) : like;
  return typeof like === "boolean" ? text === "1" : text;
}

/**
 * A link may have been edited, or made for another page.
 * @param {State} state @param {State} first @param {Data} data
 */
function repair(state, first, data) {
  const { header } = data;
  /** @param {number[]} pair */
  const isInterval = (pair) => pair.length === 2 && pair[0] < pair[1];
  const [kind, row] = state.pick.split(":");
  const table = [data.slices, data.waits, data.events][["span", "wait", "event"].indexOf(kind)];
  if (!table || !(row in table.time && /^\d+$/.test(row))) state.pick = "";
  state.view = state.view.map((time) => Math.max(data.start, Math.min(time, data.end)));
  if (!isInterval(state.view)) state.view = first.view;
  if (!isInterval(state.range)) state.range = [];
  if (!(state.measure in header.measures)) state.measure = first.measure;
  if (!(state.input in header.inputs)) state.input = -1;
  if (!(state.function in data.functions.name)) state.function = -1;
  if (!(state.line in data.frames.line)) state.line = -1;
  if (state.pin.length < 4) state.pin = [];
  if (state.compare === "pin" && !state.pin.length) state.compare = "";
  state.lanes = [...new Set(state.lanes)].filter((lane) => lane in header.lanes);
  return state;
}

export class Store {
  /** @param {Data} data @param {() => void} onChange */
  constructor(data, onChange) {
    this.data = data;
    this.onChange = onChange;
    this.first = firstState(data);
    this.state = this.load();
    this.timer = 0;
    this.isStep = false;
    addEventListener("hashchange", () => {
      clearTimeout(this.timer);
      this.state = this.load();
      onChange();
    });
  }

  load() {
    const saved = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.first).map(([key, value]) => {
      const text = saved.get(key);
      return [key, text === null ? value : decode(text, value)];
    });
    return repair(Object.fromEntries(entries), this.first, this.data);
  }

  save() {
    const first = new Map(Object.entries(this.first));
    const changed = Object.entries(this.state)
      .filter(([key, value]) => encode(value) !== encode(first.get(key)))
      .map(([key, value]) => [key, encode(value)]);
    const address = `#${new URLSearchParams(changed)}`;
    if (this.isStep && address !== (location.hash || "#")) history.pushState(null, "", address);
    else history.replaceState(null, "", address);
    this.isStep = false;
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    this.state = { ...this.state, ...changes };
    this.isStep = this.isStep || STEPS.some((key) => key in changes);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save(), SAVE_DELAY);
    this.onChange();
  }
}

/**
 * Gives a function that calls `compute` again only when its arguments have changed.
 * @template {unknown[]} Arguments, Result @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
export function memoize(compute) {
  /** @type {{values: Arguments, result: Result} | null} */
  let last = null;
  return (...values) => {
    const known = last;
    if (known && values.every((value, i) => value === known.values[i])) return known.result;
    last = { values, result: compute(...values) };
    return last.result;
  };
}
