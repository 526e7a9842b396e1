// The Waits tab: every off-CPU wait in the selection, longest first, with its reason and waker.
import { callerIn, stackOfWait } from "./causes.js";
import { make } from "./dom.js";
import { rowsWhere } from "./rows.js";
import { pickedItem, pickingInList, scopeOf, selector } from "./selection.js";
import { intervalColumns } from "./span_view.js";
import { memoize } from "./state.js";
import { Table } from "./table.js";
import { matchFunctions } from "./weights.js";

/** @typedef {import("./data.js").Data} Data */

/**
 * Marks the stacks that have a matching frame. A wait's reason is one of its frames.
 * @param {Data} data @param {string} search
 */
function matchStacks(data, search) {
  const matches = matchFunctions(data, search);
  const marks = new Uint8Array(data.stacks.count).fill(matches ? 0 : 1);
  for (let stack = 1; matches && stack < marks.length; stack++) {
    marks[stack] = marks[data.stacks.caller[stack]] | matches[data.functionOf[stack]];
  }
  return marks;
}

export class WaitView {
  /** @param {import("./main.js").Context} context */
  constructor(context) {
    const { data, store } = context;
    this.context = context;
    this.table = new Table("waits", "Waits", (row) =>
      store.set(pickingInList(data, store.state, `wait:${row}`))
    );
    this.element = make("div", {}, make("div", { class: "pane" }, this.table.element));
    this.select = selector(data);
    this.list = memoize(this.rebuildList.bind(this));
  }

  /** @param {import("./selection.js").Selection} selection @param {string} search */
  rebuildList(selection, search) {
    const { data } = this.context;
    const { waits } = data;
    const marks = matchStacks(data, search);
    const rows = rowsWhere(
      waits.count,
      (row) => marks[waits.stack[row]] && selection.has(waits, row, waits.length[row])
    );
    const where = (/** @type {number} */ row) => {
      const stack = stackOfWait(data, row);
      return data.stackName(callerIn(data, stack) || stack);
    };
    const waker = (/** @type {number} */ row) =>
      waits.waker[row] < 0 ? "" : data.threadName(waits.waker[row]);
    this.table.show(
      [
        ...intervalColumns(data, waits, rows, waits.isOpen),
        { title: "Reason", width: 90, text: (row) => data.reasonOf(row) },
        { title: "Woken by", width: 150, text: waker },
        { title: "Caller", isCode: true, text: where },
      ],
      rows
    );
  }

  update() {
    const { data, store } = this.context;
    const item = pickedItem(data, store.state.pick);
    this.list(this.select(scopeOf(data, store.state, "wait")), store.state.search);
    this.table.mark(item && item.kind === "wait" ? item.row : -1);
  }
}
