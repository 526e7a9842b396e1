// The toolbar above the tabs' content, and the chips that show the selection.
import { button, byId, fill, make, refill } from "./dom.js";
import { ENUM } from "./enums.js";
import { formatLength, formatTime } from "./format.js";
import { describePick } from "./hit_testing.js";
import { pinned, scopeOf } from "./selection.js";

/** @typedef {import("./main.js").Context} Context */
/** @typedef {import("./state.js").State} State */

const TOGGLES = /** @type {const} */ (["invert", "icicle", "threads"]);

/** @param {import("./data_reader.js").Measure} measure */
function titleOf({ kind, name }) {
  const titles = {
    [ENUM.MEASURE_WALL]: "wall clock",
    [ENUM.MEASURE_OFF_CPU]: "time off the CPU",
    [ENUM.MEASURE_SPANS]: "time in spans",
    [ENUM.MEASURE_CALLS]: "time in calls",
  };
  return titles[kind] || name;
}

/** @param {string} id */
function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} id @param {[string | number, string][]} options
 * @param {(value: string) => void} onChange
 */
function fillMenu(id, options, onChange) {
  fill(byId(id), ...options.map(([value, title]) => make("option", { value }, title)));
  control(id).onchange = () => onChange(control(id).value);
}

/** @param {Context} context */
export function prepareToolbar({ data, store }) {
  const { measures, inputs } = data.header;
  /** @type {[number, string][]} */
  const named = inputs.length > 1 ? inputs.map((input, i) => [i, input.name]) : [];
  fillMenu(
    "measure",
    measures.map((measure, i) => [i, titleOf(measure)]),
    (value) => store.set({ measure: Number(value) })
  );
  /** @param {number} input */
  const showing = (input) =>
    measures.length ? { input, measure: data.measureFor(input, store.state.measure) } : { input };
  fillMenu("input", [[-1, "all inputs"], ...named], (value) => store.set(showing(Number(value))));
  /** @type {[string, string][]} */
  const baselines = [
    ["", "nothing"],
    ["all", "the whole"],
    ["pin", "the pinned selection"],
  ];
  named.forEach(([i, name]) => baselines.push([`input:${i}`, name]));
  fillMenu("compare", baselines, (compare) => {
    // An input is compared with another, and not with itself or with all.
    const other = named.find(([i]) => compare.startsWith("input") && compare !== `input:${i}`);
    const { input } = store.state;
    store.set({
      compare,
      ...showing(other && (input < 0 || compare === `input:${input}`) ? other[0] : input),
    });
  });
  byId("pin").onclick = () =>
    store.set({ pin: pinned(scopeOf(data, store.state)), compare: "pin" });
  for (const id of TOGGLES) {
    const zoom = id === "icicle" ? {} : { zoom: [] };
    byId(id).onclick = () => store.set({ [id]: !store.state[id], ...zoom });
  }
  byId("search").oninput = () => store.set({ search: control("search").value });
}

/** @param {Context} context */
function showSelection({ data, store }) {
  const { range, lanes, cpu, pick, zoom, tab } = store.state;
  /** @param {string} text @param {Partial<State>} cleared */
  const chip = (text, cleared) =>
    button(`✕ ${text}`, () => store.set(cleared), { class: "chip", title: `Clear ${text}` });
  const length = range[1] - range[0];
  const threads = lanes.length === 1 ? data.laneName(lanes[0]) : `${lanes.length} threads`;
  // A picked span or wait takes their place.
  const holds = !scopeOf(data, store.state, tab.slice(0, -1)).isOneItem;
  refill(
    byId("selection"),
    holds &&
      length > 0 &&
      chip(`${formatLength(length)} from ${formatTime(range[0], length / 10)}`, { range: [] }),
    holds && lanes.length > 0 && chip(threads, { lanes: [] }),
    holds && cpu >= 0 && chip(data.cpuName(cpu), { cpu: -1 }),
    pick && chip(describePick(data, pick)[0], { pick: "" }),
    tab === "flame" && zoom.length > 0 && chip("zoom", { zoom: [] })
  );
}

/** @param {Context} context @param {string} tab */
export function updateToolbar(context, tab) {
  const { state } = context.store;
  const isWeighed = ["flame", "functions", "source"].includes(tab);
  const isCompared = isWeighed && tab !== "source";
  const shown = {
    measure: isWeighed,
    input: context.data.header.inputs.length > 1,
    compare: isCompared,
  };
  for (const id of /** @type {const} */ (["measure", "input", "compare"])) {
    control(id).value = `${state[id]}`;
    /** @type {HTMLElement} */ (byId(id).parentElement).hidden = !shown[id];
  }
  for (const id of TOGGLES) byId(id).setAttribute("aria-pressed", `${state[id]}`);
  byId("compare").children[2].toggleAttribute("disabled", !state.pin.length);
  control("search").value = state.search;
  byId("search").hidden = tab === "events";
  byId("pin").hidden = !isCompared;
  byId("changes").hidden = tab !== "flame" || !state.compare;
  byId("flame-choices").hidden = byId("matched").hidden = tab !== "flame";
  byId("choices").hidden = tab === "about" || (tab === "events" && !shown.input);
  showSelection(context);
}
