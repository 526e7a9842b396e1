// The About tab: each input's metadata and notes, any reduced detail, and the keyboard shortcuts.
import { definitions, make } from "./dom.js";

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 7", "Flame graph, Functions, Source, Spans, Waits, Events, About"],
  ["/", "Search, or filter the events"],
  ["w, s", "Zoom the timeline in and out; Ctrl and the wheel do too"],
  ["a, d", "Move it left and right; Shift and the wheel do too"],
  ["r", "Select the time that is in view; or drag over it"],
  ["z, 0", "Fit the selection; fit all"],
  ["↑, ↓, Enter", "In the timeline: choose a lane and select it. Shift adds it to the others"],
  ["n, p", "Pick that lane's next or previous span; else its wait, or its event"],
  ["Arrows, Enter", "In the flame graph: move, and zoom. In a table: move, and pick"],
  ["i", "Invert the flame graph"],
  ["Escape", "Undo the search, the zoom, the pick, and then the selection"],
  ["t", "Light or dark"],
];

/** @param {string[]} sentences */
function bullets(sentences) {
  return make("ul", {}, ...sentences.map((text) => make("li", {}, text)));
}

export class AboutView {
  /** @param {import("./main.js").Context} context */
  constructor({ data }) {
    const { inputs, reductions, version } = data.header;
    const advice = "For full detail, choose a part with --time or --tid, or raise --limit.";
    this.element = make(
      "div",
      { id: "about", tabindex: 0 },
      ...inputs.flatMap(({ name, metadata, notes }) => [
        make("h2", {}, name),
        definitions(metadata),
        bullets(notes.map((note) => note.text)),
      ]),
      reductions.length > 0 && make("h2", {}, "Reduced detail"),
      reductions.length > 0 && bullets([...reductions, advice]),
      make("h2", {}, "Keys"),
      definitions(KEYS),
      make("h2", {}, "This page"),
      make("p", {}, `Sonde ${version} made it. It holds all its data, and uses no network.`),
      make("p", {}, "Its address holds what you have selected: send the part from # on with it.")
    );
  }

  update() {
    this.element.scrollTop = 0;
  }
}
