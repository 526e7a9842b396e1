// The Flame graph tab: scrolling, zooming, searching and keyboard navigation.
import { Tree, pathTo } from "./call_tree.js";
import { pointIn, preparePen, scrollToShow } from "./canvas.js";
import { themeColours } from "./colours.js";
import { announce, byId, make, onKeys, showTooltip } from "./dom.js";
import { describeNode, layOut, paintRow } from "./flame_layout.js";
import { formatShare } from "./format.js";
import { memoize } from "./state.js";
import { matchFunctions, sumBy } from "./weights.js";

/** @typedef {import("./main.js").Context} Context */
/** @typedef {import("./flame_layout.js").Box} Box */
/** @typedef {import("./weights.js").Compared} Compared */

const USUAL_ROW_HEIGHT = 17;

/** @param {Tree} tree @param {Uint8Array | null} matches */
function describeMatches({ data, now }, matches) {
  if (!matches) return "";
  const { total } = sumBy(data, now, 1, (stack) => matches[data.functionOf[stack]] - 1);
  return `Matched: ${formatShare(total[0], now.sum)}`;
}

export class FlameView {
  /** @param {Context} context */
  constructor(context) {
    const { data } = context;
    this.context = context;
    this.rowHeight = data.header.style.rowHeight || USUAL_ROW_HEIGHT;
    this.canvas = make("canvas");
    this.spacer = make("div", {}, this.canvas);
    const label = "Flame graph. The arrows move, Enter zooms, and Escape zooms out.";
    const attributes = { id: "flame", class: "scroller", tabindex: 0, role: "application" };
    this.scroller = make("div", { ...attributes, "aria-label": label }, this.spacer);
    this.emptyMessage = make("p", { class: "empty" });
    this.element = make("div", {}, this.scroller, this.emptyMessage);
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Uint8Array | null} */
    this.matches = null;
    /** @type {Box | null} */
    this.cursor = null;
    /** @type {(weights: Compared, isInverted: boolean, showsThreads: boolean) => Tree} */
    this.grow = memoize((...choices) => new Tree(data, ...choices));
    this.match = memoize(matchFunctions);
    this.describeMatches = memoize(describeMatches);
    this.arrange = memoize(this.rebuildLayout.bind(this));
    this.listen();
  }

  get tree() {
    const { state } = this.context.store;
    return this.grow(this.context.weigh(state), state.invert, state.threads);
  }

  listen() {
    const { canvas, scroller } = this;
    const { store } = this.context;
    scroller.onscroll = scroller.onblur = scroller.onfocus = () => this.paint();
    new ResizeObserver(() => scroller.clientWidth && this.update()).observe(scroller);
    canvas.onclick = (event) => this.zoomTo(this.boxAt(event));
    canvas.onmouseleave = () => showTooltip(null);
    canvas.onmousemove = (event) => {
      const box = this.boxAt(event);
      canvas.style.cursor = box ? "pointer" : "";
      showTooltip(event, box ? describeNode(this.tree, box.node) : []);
    };
    onKeys(scroller, {
      ArrowLeft: () => this.move(0, -1),
      ArrowRight: () => this.move(0, 1),
      ArrowUp: () => this.move(store.state.icicle ? -1 : 1, 0),
      ArrowDown: () => this.move(store.state.icicle ? 1 : -1, 0),
      Enter: () => this.zoomTo(this.cursor),
    });
  }

  /** @param {Box | null | undefined} box */
  zoomTo(box) {
    if (box) this.context.store.set({ zoom: pathTo(box.node) });
  }

  /** @param {number} depthStep @param {number} sideStep */
  move(depthStep, sideStep) {
    const from = this.cursor;
    if (!from) return;
    const row = this.rows[from.node.depth + depthStep] || [];
    const callees = row.filter((box) => box.node.parent === from.node);
    let to = row[row.indexOf(from) + sideStep];
    if (depthStep > 0) to = callees.sort((a, b) => b.width - a.width)[0];
    if (depthStep < 0) to = row.filter((box) => box.node === from.node.parent)[0];
    this.cursor = to || from;
    scrollToShow(this.scroller, this.topOf(this.cursor.node.depth), this.rowHeight);
    announce(describeNode(this.tree, this.cursor.node).join(" · "));
    this.paint();
  }

  get height() {
    return Math.max(this.scroller.clientHeight, this.rows.length * this.rowHeight);
  }

  /** @param {number} depth */
  topOf(depth) {
    const { icicle } = this.context.store.state;
    return icicle ? depth * this.rowHeight : this.height - (depth + 1) * this.rowHeight;
  }

  /** @param {number} y From the top of the canvas */
  depthAt(y) {
    const top = y + this.scroller.scrollTop;
    return Math.floor((this.context.store.state.icicle ? top : this.height - top) / this.rowHeight);
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const { x, y } = pointIn(event, this.canvas);
    return (this.rows[this.depthAt(y)] || []).find((box) => box.x <= x && x < box.x + box.width);
  }

  /**
   * @param {Tree} tree @param {import("./call_tree.js").CallNode} focus @param {number} width
   * @param {number} viewHeight @param {boolean} isIcicle
   */
  rebuildLayout(tree, focus, width, viewHeight, isIcicle) {
    this.rows = layOut(tree, focus, width);
    this.cursor = this.rows.length ? this.rows[focus.depth][0] : null;
    this.spacer.style.height = `${this.height}px`;
    const lack = tree.data.sums.count ? " Those that have no times are in no range." : "";
    this.emptyMessage.textContent = this.rows.length
      ? ""
      : `There are no samples in the selection.${lack}`;
    // The root stays in view unless the zoomed frame is far from it.
    const hidden = Math.max(0, focus.depth - Math.floor(viewHeight / this.rowHeight / 3));
    const top = this.topOf(hidden);
    this.scroller.scrollTop = isIcicle ? top : top + this.rowHeight - viewHeight;
  }

  get width() {
    return this.context.data.header.style.width || this.scroller.clientWidth;
  }

  update() {
    const { tree } = this;
    const { state } = this.context.store;
    this.matches = this.match(tree.data, state.search);
    byId("matched").textContent = this.describeMatches(tree, this.matches);
    this.arrange(
      tree,
      tree.follow(state.zoom),
      this.width,
      this.scroller.clientHeight,
      state.icicle
    );
    this.paint();
  }

  paint() {
    const { rows, rowHeight, scroller, cursor, tree } = this;
    const pen = preparePen(this.canvas, this.width, scroller.clientHeight);
    const zoomed = tree.follow(this.context.store.state.zoom).depth;
    const [first, last] = [0, scroller.clientHeight]
      .map((y) => this.depthAt(y))
      .sort((a, b) => a - b);
    const scrolled = scroller.scrollTop;
    for (let depth = Math.max(0, first); depth <= last && depth < rows.length; depth++) {
      pen.globalAlpha = depth < zoomed ? 0.6 : 1;
      paintRow(pen, tree, rows[depth], this.topOf(depth) - scrolled, rowHeight, this.matches);
    }
    pen.globalAlpha = 1;
    if (!cursor || !scroller.matches(":focus-visible")) return;
    pen.strokeStyle = themeColours().ink;
    pen.lineWidth = 2;
    pen.strokeRect(cursor.x, this.topOf(cursor.node.depth) - scrolled, cursor.width, rowHeight - 1);
  }
}
