// A sortable, virtualized table that works by keyboard. Only the visible rows have elements, so it
// may have millions.
import { announce, button, fill, make, onKeys } from "./dom.js";
import { formatAmount, formatCount, formatShare } from "./format.js";
import { NO_ROWS } from "./rows.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: number) => string} text
 * @property {(row: number) => number} [value] It sorts by this, and is set to the right
 * @property {(row: number) => number} [share] From 0 to 1, drawn as a bar
 * @property {number} [width] In pixels; without one it takes what is left
 * @property {boolean} [isCode]
 * @property {boolean} [risesFirst]
 */

const ROW_HEIGHT = 22;
// Browsers cannot scroll much further.
const TALLEST = 8e6;

/** @param {Column} column */
function cellAttributes({ value, width, isCode }) {
  const classes = [value && "number", !width && "grows", isCode && "code"].filter(Boolean);
  return { class: classes.join(" "), style: width ? `width: ${width}px` : "" };
}

export class Table {
  /**
   * @param {string} id @param {string} label @param {(row: number) => void} onPick
   * @param {number} sortedBy The column's place, or -1 for the order that the rows come in
   */
  constructor(id, label, onPick, sortedBy = 0) {
    /** @type {Column[]} */
    this.columns = [];
    this.rows = NO_ROWS;
    this.sortedBy = sortedBy;
    this.isRising = false;
    this.picked = -1;
    this.cursor = 0;
    this.firstDrawn = 0;
    this.onPick = onPick;
    this.head = make("div", { class: "row head", role: "row" });
    this.body = make("div", { role: "rowgroup" });
    this.emptyMessage = make("p", { class: "empty" });
    this.spacer = make("div", {}, make("div", { class: "window" }, this.head, this.body));
    const attributes = { id, class: "table", role: "grid", tabindex: 0, "aria-label": label };
    this.element = make("div", attributes, this.spacer, this.emptyMessage);
    this.element.onscroll = () => this.drawIfMoved();
    new ResizeObserver(() => this.drawIfMoved()).observe(this.element);
    onKeys(this.element, {
      ArrowDown: () => this.moveTo(this.cursor + 1),
      ArrowUp: () => this.moveTo(this.cursor - 1),
      PageDown: () => this.moveTo(this.cursor + this.visibleRows()),
      PageUp: () => this.moveTo(this.cursor - this.visibleRows()),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
      Enter: (event) => event.target === this.element && this.pickAt(this.cursor),
    });
  }

  /** @param {Column[]} columns @param {Uint32Array} rows @param {string} ifEmpty */
  show(columns, rows, ifEmpty = "Nothing is in the selection.") {
    this.columns = columns;
    this.rows = rows;
    this.emptyMessage.textContent = rows.length ? "" : ifEmpty;
    this.element.setAttribute("aria-rowcount", `${rows.length + 1}`);
    this.spacer.style.height = `${Math.min(TALLEST, (rows.length + 1) * ROW_HEIGHT)}px`;
    this.sort();
  }

  /** @param {number} row */
  mark(row) {
    this.picked = row;
    this.draw();
  }

  sort() {
    const { rows, columns } = this;
    const value = this.sortedBy in columns && columns[this.sortedBy].value;
    if (value) {
      const sign = this.isRising ? 1 : -1;
      const keys = new Float64Array(rows.length).map((_, i) => sign * value(rows[i]));
      const order = Array.from(rows.keys()).sort((a, b) => keys[a] - keys[b]);
      this.rows = rows.map((_, i) => rows[order[i]]);
    }
    const hadFocus = this.head.contains(document.activeElement);
    fill(this.head, ...columns.map((column, place) => this.heading(column, place)));
    if (hadFocus) /** @type {HTMLElement} */ (this.head.children[this.sortedBy]).focus();
    this.element.scrollTop = this.cursor = 0;
    this.draw();
  }

  /** @param {Column} column @param {number} place */
  heading(column, place) {
    const sortByIt = () => {
      this.isRising = place === this.sortedBy ? !this.isRising : Boolean(column.risesFirst);
      this.sortedBy = place;
      this.sort();
    };
    const attributes = { ...cellAttributes({ ...column, isCode: false }), role: "columnheader" };
    const element = button(column.title, sortByIt, attributes);
    element.disabled = !column.value;
    if (place === this.sortedBy) {
      element.setAttribute("aria-sort", this.isRising ? "ascending" : "descending");
    }
    return element;
  }

  visibleRows() {
    return Math.max(1, Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1);
  }

  pixelsPerRow() {
    const { scrollHeight, clientHeight } = this.element;
    return Math.max(1, scrollHeight - clientHeight) / this.hiddenRows();
  }

  hiddenRows() {
    return Math.max(1, this.rows.length - this.visibleRows());
  }

  firstVisible() {
    return Math.min(this.hiddenRows(), Math.round(this.element.scrollTop / this.pixelsPerRow()));
  }

  /** @param {number} place */
  moveTo(place) {
    if (!this.rows.length) return;
    this.cursor = Math.max(0, Math.min(place, this.rows.length - 1));
    const first = Math.max(this.firstVisible(), this.cursor - this.visibleRows() + 1);
    this.element.scrollTop = Math.min(first, this.cursor) * this.pixelsPerRow();
    announce(this.columns.map((column) => column.text(this.rows[this.cursor])).join(", "));
    this.draw();
  }

  /** @param {number} place */
  pickAt(place) {
    this.cursor = place;
    if (place < this.rows.length) this.onPick(this.rows[place]);
  }

  /** @param {number} place */
  rowElement(place) {
    const row = this.rows[place];
    const cells = this.columns.map((column) => {
      const text = column.text(row);
      const cell = make("span", { ...cellAttributes(column), role: "gridcell" }, text);
      if (!column.value) cell.title = text;
      if (!column.share) return cell;
      cell.classList.add("heated");
      cell.style.setProperty("--share", `${100 * column.share(row)}%`);
      return cell;
    });
    const attributes = {
      class: place === this.cursor ? "row cursor" : "row",
      role: "row",
      "aria-rowindex": place + 2,
      "aria-selected": `${row === this.picked}`,
    };
    const element = make("div", attributes, ...cells);
    element.onclick = () => this.pickAt(place);
    return element;
  }

  visibleRange() {
    const first = this.firstVisible();
    return { first, count: Math.max(0, Math.min(this.rows.length - first, this.visibleRows())) };
  }

  draw() {
    const { first, count } = this.visibleRange();
    this.firstDrawn = first;
    fill(this.body, ...Array.from({ length: count }, (_, i) => this.rowElement(first + i)));
  }

  // A row that is replaced loses a click under way, and any text that is selected in it.
  drawIfMoved() {
    const { first, count } = this.visibleRange();
    if (first !== this.firstDrawn || count !== this.body.childElementCount) this.draw();
  }
}

/**
 * Two columns for some part of the weights: as a share of all, and as it is.
 * @param {string} title @param {Float64Array} amounts
 * @param {{sum: number, unit: string}} weights @returns {Column[]}
 */
export function weightColumns(title, amounts, { sum, unit }) {
  const value = (/** @type {number} */ row) => amounts[row];
  return [
    {
      title,
      width: 76,
      value,
      text: (row) => formatShare(amounts[row], sum),
      share: (row) => amounts[row] / sum,
    },
    {
      title: unit === "ns" ? "time" : unit,
      width: 84,
      value,
      text: (row) => (unit === "ns" ? formatAmount(amounts[row], unit) : formatCount(amounts[row])),
    },
  ];
}
