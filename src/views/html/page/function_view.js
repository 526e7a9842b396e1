// The Functions tab: self and total weights, and the picked function's callers and callees.
import { make } from "./dom.js";
import { ENUM } from "./enums.js";
import { formatChange } from "./format.js";
import { rowsWhere } from "./rows.js";
import { memoize } from "./state.js";
import { Table, weightColumns } from "./table.js";
import { matchFunctions, sumBy } from "./weights.js";

/** @typedef {import("./weights.js").Compared} Compared */
/** @typedef {import("./table.js").Column} Column */

export class FunctionView {
  /** @param {import("./main.js").Context} context */
  constructor(context) {
    const { data, store } = context;
    const pick = (/** @type {number} */ id) => store.set({ function: id });
    this.context = context;
    this.functions = new Table("functions", "Functions", pick);
    this.callers = new Table("callers", "Callers", pick);
    this.callees = new Table("callees", "Callees", pick);
    this.element = make(
      "div",
      {},
      make("div", { class: "pane wide" }, this.functions.element),
      make("div", { class: "pane" }, this.callers.element, this.callees.element)
    );
    this.someFrame = new Int32Array(data.functions.count);
    data.frames.function.forEach((id, frame) => (this.someFrame[id] = frame));
    this.list = memoize(this.rebuildList.bind(this));
    this.relate = memoize(this.rebuildRelatives.bind(this));
  }

  /** @param {string} title @returns {Column} */
  nameColumn(title) {
    return { title, isCode: true, text: (id) => this.context.data.functionName(id) };
  }

  /** @param {Compared} weights @param {string} search */
  rebuildList({ now, before }, search) {
    const { data } = this.context;
    const { count, kind } = data.functions;
    const functionOf = (/** @type {number} */ stack) => data.functionOf[stack];
    const sums = sumBy(data, now, count, functionOf);
    const earlier = before && sumBy(data, before, count, functionOf);
    const matches = matchFunctions(data, search);
    const columns = [
      ...weightColumns("Self", sums.self, now),
      ...weightColumns("Total", sums.total, now),
    ];
    for (const part of /** @type {const} */ (["self", "total"])) {
      if (!before || !earlier) break;
      const value = (/** @type {number} */ id) =>
        sums[part][id] / (now.sum || 1) - earlier[part][id] / (before.sum || 1);
      const title = part === "self" ? "Self ±" : "Total ±";
      columns.push({ title, width: 76, value, text: (id) => formatChange(value(id)) });
    }
    columns.push({
      title: "Function",
      isCode: true,
      text: (id) => data.strings[data.functions.nameInLibrary[id]],
    });
    columns.push({
      title: "Library",
      width: 120,
      text: (id) => data.libraryOf(this.someFrame[id]),
    });
    const isListed = (/** @type {number} */ id) =>
      (sums.total[id] > 0 || (earlier && earlier.total[id] > 0)) &&
      kind[id] !== ENUM.THREAD_ROOT &&
      (!matches || matches[id]);
    this.functions.show(columns, rowsWhere(count, isListed));
    return this.functions.rows.length ? this.functions.rows[0] : -1;
  }

  /** @param {Compared} weights @param {number} picked */
  rebuildRelatives({ now }, picked) {
    const { data } = this.context;
    const { functionOf, stacks, functions } = data;
    const name = picked < 0 ? "" : data.functionName(picked);
    /** @param {Table} table @param {string} title @param {(stack: number) => number} keyOf */
    const show = (table, title, keyOf) => {
      const { total } = sumBy(data, now, functions.count, keyOf);
      const rows = rowsWhere(functions.count, (id) => id && total[id] > 0);
      table.show([...weightColumns("Total", total, now), this.nameColumn(title)], rows, "None.");
    };
    show(this.callers, `Callers of ${name}`, (stack) =>
      functionOf[stack] === picked ? functionOf[stacks.caller[stack]] : -1
    );
    show(this.callees, `Called by ${name}`, (stack) =>
      functionOf[stacks.caller[stack]] === picked ? functionOf[stack] : -1
    );
  }

  update() {
    const { state } = this.context.store;
    const weights = this.context.weigh(state);
    const hottest = this.list(weights, state.search);
    const picked = state.function < 0 ? hottest : state.function;
    this.relate(weights, picked);
    this.functions.mark(picked);
  }
}
