// The table of events.
import { make } from "./dom.js";
import { compileFilter } from "./event_filter.js";
import { counted, formatTime } from "./format.js";
import { rowsWhere } from "./rows.js";
import { pickedItem, pickingInList, scopeOf, selector } from "./selection.js";
import { remembering } from "./state.js";
import { Table } from "./table.js";
import { fieldsText } from "./values.js";

export class EventView {
  /** @param {import("./main.js").Context} context */
  constructor(context) {
    const { data, store } = context;
    const hint = "Filter (/): word  -word  field=value  field>10  field~part  cpu=0";
    const pick = (/** @type {number} */ row) =>
      store.set(pickingInList(data, store.state, `event:${row}`));
    this.context = context;
    this.table = new Table("events", "Events", pick, -1);
    this.field = make("input", { id: "filter", placeholder: hint, "aria-label": hint });
    this.field.oninput = () => store.set({ filter: this.field.value });
    this.count = make("span", { id: "event-count", role: "status" });
    const bar = make("div", { class: "bar" }, this.field, this.count);
    this.element = make("div", {}, make("div", { class: "pane" }, bar, this.table.element));
    this.select = selector(data);
    this.list = remembering(this.listAnew.bind(this));
  }

  /** @param {import("./selection.js").Selection} selection @param {string} filter */
  listAnew(selection, filter) {
    const { data } = this.context;
    const { events } = data;
    const passes = compileFilter(data, filter);
    const rows = rowsWhere(events.count, (row) => selection.has(events, row) && passes(row));
    this.count.textContent = counted(rows.length, "event");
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

  update() {
    const { data, store } = this.context;
    const item = pickedItem(data, store.state.pick);
    this.field.value = store.state.filter;
    this.list(this.select(scopeOf(data, store.state)), store.state.filter);
    this.table.mark(item && item.kind === "event" ? item.row : -1);
  }
}
