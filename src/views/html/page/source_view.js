// The Source tab: the hottest source lines, and the code around the picked line.
import { fill, make } from "./dom.js";
import { formatShare } from "./format.js";
import { rowsWhere } from "./rows.js";
import { memoize } from "./state.js";
import { Table, weightColumns } from "./table.js";
import { matchFunctions, sumBy } from "./weights.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./weights.js").Weights} Weights */

/**
 * For each frame, the first one on the same line; or -1 if its source is not at hand.
 * @param {Data} data
 */
function findLines(data) {
  /** @type {Map<string, number>} */
  const firsts = new Map();
  const lineOf = data.frames.line.map((line, frame) => {
    const key = `${data.frames.file[frame]}:${line}`;
    if (data.sourceOf(frame) === undefined) return -1;
    if (!firsts.has(key)) firsts.set(key, frame);
    return /** @type {number} */ (firsts.get(key));
  });
  return { firsts, lineOf };
}

/**
 * A line's self weight includes what it calls that has no source here, such as the kernel.
 * @param {Data} data @param {Weights} weights @param {Int32Array} lineOf
 */
function weighLines(data, weights, lineOf) {
  const { stacks, frames } = data;
  const { total } = sumBy(data, weights, frames.count, (stack) => lineOf[stacks.frame[stack]]);
  const self = new Float64Array(frames.count);
  const owners = new Int32Array(stacks.count).fill(-1);
  for (let stack = 1; stack < stacks.count; stack++) {
    const line = lineOf[stacks.frame[stack]];
    owners[stack] = line < 0 ? owners[stacks.caller[stack]] : line;
    if (owners[stack] >= 0) self[owners[stack]] += weights.self[stack];
  }
  return { self, total, sum: weights.sum };
}

/**
 * Warnings on files that have changed since they were built or recorded; hidden if there are none.
 * @param {Data} data
 */
function listWarnings(data) {
  const { sources, sourceWarnings } = data.header;
  const paths = Object.keys(sourceWarnings).filter((path) => path in sources);
  const list = make("ul", { id: "source-warnings" });
  for (const path of paths) list.append(make("li", {}, sourceWarnings[path]));
  list.hidden = !paths.length;
  return list;
}

export class SourceView {
  /** @param {import("./main.js").Context} context */
  constructor(context) {
    this.context = context;
    this.lines = findLines(context.data);
    this.table = new Table("lines", "Hot lines", (line) => context.store.set({ line }));
    this.listing = make("div", { id: "listing", tabindex: 0 });
    const panes = [[this.table.element], [listWarnings(context.data), this.listing]];
    const elements = panes.map((parts) => make("div", { class: "pane" }, ...parts));
    this.element = make("div", {}, ...elements);
    this.list = memoize(this.rebuildList.bind(this));
    this.showFile = memoize(this.rebuildFile.bind(this));
  }

  /** @param {Weights} weights @param {string} search */
  rebuildList(weights, search) {
    const { data } = this.context;
    const { frames } = data;
    const sums = weighLines(data, weights, this.lines.lineOf);
    const matches = matchFunctions(data, search);
    const why = data.header.style.hidesSource
      ? "This page was made with --no-source."
      : "No source was at hand. It takes debug data (-g), and readable files where it was built.";
    this.table.show(
      [
        ...weightColumns("Self", sums.self, weights),
        weightColumns("Total", sums.total, weights)[0],
        { title: "Line", width: 130, text: (frame) => data.lineOf(frame) },
        { title: "Source", isCode: true, text: (frame) => `${data.sourceOf(frame)}`.trim() },
      ],
      rowsWhere(frames.count, (id) => sums.total[id] && (!matches || matches[frames.function[id]])),
      this.lines.firsts.size ? undefined : why
    );
    return sums;
  }

  /** @param {ReturnType<typeof weighLines>} sums @param {number} picked */
  rebuildFile(sums, picked) {
    const { frames, strings, header } = this.context.data;
    const file = frames.file[picked];
    const lines = header.sources[strings[file]] || {};
    const elements = Object.entries(lines).map(([number, text]) => {
      const frame = this.lines.firsts.get(`${file}:${number}`);
      const total = frame === undefined ? 0 : sums.total[frame];
      const heat = { class: "heated", style: `--share: ${formatShare(total, sums.sum)}` };
      const classes = [frame === picked && "chosen", !(Number(number) - 1 in lines) && "after-gap"];
      return make(
        "p",
        { class: classes.filter(Boolean).join(" ") },
        make("span", heat, total ? formatShare(total, sums.sum) : ""),
        make("span", { class: "faint" }, number),
        text
      );
    });
    fill(this.listing, picked >= 0 && make("h2", {}, strings[file]));
    for (const element of elements) this.listing.append(element);
    const chosen = this.listing.querySelector(".chosen");
    if (chosen) chosen.scrollIntoView({ block: "center" });
  }

  update() {
    const { state } = this.context.store;
    const sums = this.list(this.context.weigh(state).now, state.search);
    const picked = state.line < 0 && this.table.rows.length ? this.table.rows[0] : state.line;
    this.showFile(sums, picked);
    this.table.mark(picked);
  }
}
