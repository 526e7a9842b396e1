// The Events tab: the table of traced events, and the filter box above it.
import { fill, make } from "./dom.js";
import { compileFilter } from "./event_filter.js";
import { fieldsText } from "./field_values.js";
import { counted, formatTime } from "./format.js";
import { rowsWhere } from "./rows.js";
import { pickedItem, pickingInList, scopeOf, selector } from "./selection.js";
import { memoize } from "./state.js";
import { Table } from "./table.js";

const HINT =
  "Words to search for, -word to leave out, or an expression as in trace view --filter: " +
  'size > 64 && path == "/a*" && cpu == 1';
// Characters of the filter that a message quotes on each side of its place.
const CONTEXT = 24;

export class EventView {
  /** @param {import("./main.js").Context} context */
  constructor(context) {
    const { data, store } = context;
    const pick = (/** @type {number} */ row) =>
      store.set(pickingInList(data, store.state, `event:${row}`));
    this.context = context;
    this.table = new Table("events", "Events", pick, -1);
    this.field = make("input", {
      id: "filter",
      placeholder: "Filter (/)",
      spellcheck: "false",
      "aria-label": "Filter",
      "aria-describedby": "filter-message",
    });
    this.message = make("p", { id: "filter-message", role: "status" });
    this.field.oninput = () => store.set({ filter: this.field.value });
    this.count = make("span", { id: "event-count", role: "status" });
    const bar = make("div", { class: "bar" }, this.field, this.count);
    this.element = make(
      "div",
      {},
      make("div", { class: "pane" }, bar, this.message, this.table.element)
    );
    this.select = selector(data);
    this.list = memoize(this.rebuildList.bind(this));
  }

  /** @param {import("./selection.js").Selection} selection @param {string} filter */
  rebuildList(selection, filter) {
    const { data } = this.context;
    const { events } = data;
    const { passes, fault, remark } = compileFilter(data, filter);
    const rows = rowsWhere(events.count, (row) => selection.has(events, row) && passes(row));
    this.count.textContent =
      counted(rows.length, "event") + (fault ? ", ignoring what is wrong" : "");
    this.field.setAttribute("aria-invalid", `${Boolean(fault)}`);
    this.showMessage(filter, fault || remark());
    this.table.show(
      [
        {
          title: "Time",
          width: 120,
          value: (row) => events.time[row],
          text: (row) => formatTime(events.time[row], 1),
        },
        { title: "Thread", width: 140, text: (row) => data.threadName(events.thread[row]) },
        {
          title: "CPU",
          width: 46,
          text: (row) => (events.cpu[row] < 0 ? "" : `${events.cpu[row]}`),
        },
        { title: "Event", width: 230, text: (row) => data.classes[events.class[row]].name },
        { title: "Fields", isCode: true, text: (row) => fieldsText(data, events, row) },
      ],
      rows,
      filter ? "No event in the selection passes the filter." : undefined
    );
  }

  /** @param {string} filter @param {import("./filter_parser.js").Message | null} message */
  showMessage(filter, message) {
    this.message.className = message ? "warning" : "";
    if (!message) return fill(this.message, HINT);
    const { text, start, end } = message;
    const place = make(
      "code",
      {},
      start > CONTEXT && "…",
      filter.slice(Math.max(0, start - CONTEXT), start),
      make("mark", {}, filter.slice(start, end) || " "),
      filter.slice(end, end + CONTEXT),
      end + CONTEXT < filter.length && "…"
    );
    fill(this.message, place, ` Column ${[...filter.slice(0, start)].length + 1}: ${text}`);
  }

  update() {
    const { data, store } = this.context;
    const item = pickedItem(data, store.state.pick);
    this.field.value = store.state.filter;
    this.list(this.select(scopeOf(data, store.state)), store.state.filter);
    this.table.mark(item && item.kind === "event" ? item.row : -1);
  }
}
