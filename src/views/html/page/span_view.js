// The Spans tab: latency percentiles for each name of span or call, and the picked name's
// instances.
import { make } from "./dom.js";
import { fieldsText } from "./field_values.js";
import { formatCount, formatLength, formatTime } from "./format.js";
import { NO_ROWS, groupRows, summarize } from "./rows.js";
import { pickedItem, pickingInList, scopeOf, selector } from "./selection.js";
import { memoize } from "./state.js";
import { Table } from "./table.js";
import { matchFunctions } from "./weights.js";

/** @typedef {import("./table.js").Column} Column */
/** @typedef {import("./data.js").Data} Data */

/**
 * The first columns of a list of spans or of waits.
 * @param {Data} data @param {Data["slices"] | Data["waits"]} table @param {Uint32Array} rows
 * @param {Uint8Array} isOpen @returns {Column[]}
 */
export function intervalColumns(data, { time, length, thread }, rows, isOpen) {
  const longest = rows.reduce((most, row) => Math.max(most, length[row]), 1);
  return [
    {
      title: "Length",
      width: 90,
      value: (row) => length[row],
      share: (row) => length[row] / longest,
      text: (row) => (isOpen[row] ? "≥ " : "") + formatLength(length[row]),
    },
    {
      title: "Start",
      width: 96,
      risesFirst: true,
      value: (row) => time[row],
      text: (row) => formatTime(time[row]),
    },
    { title: "Thread", width: 130, text: (row) => data.threadName(thread[row]) },
  ];
}

export class SpanView {
  /** @param {import("./main.js").Context} context */
  constructor(context) {
    const { data, store } = context;
    this.context = context;
    this.names = new Table("span-names", "Spans by name", (id) => store.set({ spans: id }), 2);
    this.spans = new Table("spans", "Spans", (row) =>
      store.set(pickingInList(data, store.state, `span:${row}`))
    );
    const panes = [this.names, this.spans].map(({ element }) => element);
    this.element = make("div", {}, ...panes.map((pane) => make("div", { class: "pane" }, pane)));
    this.select = selector(data);
    this.group = memoize(this.rebuildGroups.bind(this));
    this.list = memoize(this.rebuildList.bind(this));
  }

  /** @param {import("./selection.js").Selection} selection @param {string} search */
  rebuildGroups(selection, search) {
    const { data } = this.context;
    const { slices } = data;
    const { lacksSlices } = data.header;
    const matches = matchFunctions(data, search);
    const groups = groupRows(slices.count, (row) => {
      const id = data.functionOf[slices.stack[row]];
      return selection.has(slices, row, slices.length[row]) && (!matches || matches[id]) ? id : -1;
    });
    /** @type {ReturnType<typeof summarize>[]} */
    const summaries = [];
    groups.forEach((rows, id) => (summaries[id] = summarize(slices.length, rows)));
    /** @param {string} title @param {keyof summaries[0]} key @returns {Column} */
    const column = (title, key, format = formatLength) => {
      const value = (/** @type {number} */ id) => summaries[id][key];
      return { title, width: lacksSlices ? 96 : 72, value, text: (id) => format(value(id)) };
    };
    this.names.show(
      [
        { title: "Name", isCode: true, text: (id) => data.functionName(id) },
        column(lacksSlices ? "Kept" : "Count", "count", formatCount),
        column(lacksSlices ? "Their sum" : "Total", "total"),
        ...(lacksSlices ? [] : [column("Median", "median"), column("99%", "p99")]),
        column("Max", "longest"),
      ],
      Uint32Array.from(groups.keys())
    );
    return groups;
  }

  /** @param {Uint32Array} rows */
  rebuildList(rows) {
    const { data } = this.context;
    const columns = intervalColumns(data, data.slices, rows, data.slices.isUnfinished);
    const text = (/** @type {number} */ row) => fieldsText(data, data.slices, row);
    this.spans.show([...columns, { title: "Fields", isCode: true, text }], rows);
  }

  update() {
    const { data, store } = this.context;
    const { state } = store;
    const groups = this.group(
      this.select({ ...scopeOf(data, state, "span"), cpu: -1 }),
      state.search
    );
    const name = groups.has(state.spans) ? state.spans : this.names.rows[0];
    const item = pickedItem(data, state.pick);
    this.list(groups.get(name) || NO_ROWS);
    this.names.mark(name);
    this.spans.mark(item && item.kind === "span" ? item.row : -1);
  }
}
