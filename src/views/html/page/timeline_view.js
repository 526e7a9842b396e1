// The timeline's interaction: zooming, panning and selecting, by mouse and by keyboard.
import { pointIn, preparePen, scrollToShow } from "./canvas.js";
import { themeColours } from "./colours.js";
import { announce, byId, onKeys, showTooltip } from "./dom.js";
import { formatLength } from "./format.js";
import { describePick, findAt, neighbour } from "./hit_testing.js";
import { pickedItem, picking, revealing, scopeOf } from "./selection.js";
import { memoize } from "./state.js";
import { GUTTER, OVERVIEW_HEIGHT, RULER_HEIGHT } from "./timeline_painter.js";
import { findActivity, paintLanes, paintOverview } from "./timeline_painter.js";
import { findTracks, stackTracks } from "./tracks.js";

/** @typedef {import("./tracks.js").Track} Track */

const SHORTEST_VIEW = 100;
const SHORTEST_DRAG = 4;
const REACH = 3;
const LOWEST = 40;

export class TimelineView {
  /** @param {import("./main.js").Context} context */
  constructor({ data, store }) {
    this.data = data;
    this.store = store;
    this.tracks = findTracks(data);
    this.cursor = 0;
    /** The range that is being dragged out. @type {number[] | null} */
    this.dragged = null;
    this.chosenHeight = 0;
    this.steppedTo = "";
    this.overview = /** @type {HTMLCanvasElement} */ (byId("overview"));
    this.scroller = byId("lanes");
    this.spacer = /** @type {HTMLElement} */ (this.scroller.firstElementChild);
    this.canvas = /** @type {HTMLCanvasElement} */ (this.spacer.firstElementChild);
    this.activity = memoize(findActivity);
    /** @type {(key: string) => void} */
    this.paintIfChanged = memoize(() => this.paint());
    this.followPick = memoize((/** @type {string} */ pick) => {
      const item = pickedItem(data, pick);
      const place = item ? this.tracks.findIndex((track) => track.lane === item.lane) : -1;
      if (place >= 0 && pick !== this.steppedTo) this.showTrack(place);
    });
    this.listenToMouse();
    this.listenToKeys();
    this.listenToDivider();
    new ResizeObserver(() => this.update()).observe(byId("timeline"));
    addEventListener("resize", () => this.update());
  }

  get width() {
    const whole = this.scroller.clientWidth || byId("timeline").clientWidth - 12;
    return Math.max(1, whole - GUTTER);
  }

  /** @param {number} x @param {number[]} view */
  timeAt(x, [from, to] = this.store.state.view) {
    return Math.round(from + Math.max(0, Math.min(1, (x - GUTTER) / this.width)) * (to - from));
  }

  /** @param {number} from @param {number} length */
  setView(from, length) {
    const { start, end } = this.data;
    length = Math.round(Math.min(end - start, Math.max(SHORTEST_VIEW, length)));
    from = Math.round(Math.max(start, Math.min(from, end - length)));
    this.store.set({ view: [from, from + length], timeline: true });
  }

  /** @param {number} factor @param {number} [fixed] The time that stays in its place */
  zoom(factor, fixed) {
    const [from, to] = this.store.state.view;
    const { range } = scopeOf(this.data, this.store.state);
    const middle = range.length ? (range[0] + range[1]) / 2 : NaN;
    if (fixed === undefined) fixed = middle > from && middle < to ? middle : (from + to) / 2;
    this.setView(fixed - (fixed - from) * factor, (to - from) * factor);
  }

  /** @param {number} share Of the width */
  pan(share) {
    const [from, to] = this.store.state.view;
    this.setView(from + (to - from) * share, to - from);
  }

  fitSelection() {
    const [from, to] = scopeOf(this.data, this.store.state).range;
    if (to > from) this.setView(from - (to - from) * 0.05, (to - from) * 1.1);
  }

  /** @param {Track} track @param {boolean} isAdded */
  selectTrack({ kind, lane, cpu }, isAdded) {
    const { state } = this.store;
    if (kind === "cpu") this.store.set({ pick: "", cpu: cpu === state.cpu ? -1 : cpu });
    if (kind !== "thread") return;
    const others = state.lanes.filter((each) => each !== lane);
    const isRemoved = state.lanes.includes(lane) && (isAdded || !others.length);
    this.store.set({ pick: "", lanes: [...(isAdded ? others : []), ...(isRemoved ? [] : [lane])] });
  }

  /** @param {MouseEvent} event */
  locate(event) {
    const { x, y } = pointIn(event, this.canvas);
    const top = y + this.scroller.scrollTop;
    const track = this.tracks.find((each) => top < each.top + each.height);
    if (!track || x < GUTTER) return { track, isLabel: true, pick: "", lines: [] };
    const [from, to] = this.store.state.view;
    const reach = (REACH * (to - from)) / this.width;
    return {
      track,
      isLabel: false,
      ...findAt(this.data, track, top - track.top, this.timeAt(x), reach),
    };
  }

  /** @param {MouseEvent} event */
  click(event) {
    const { track, isLabel, pick } = this.locate(event);
    if (track) this.cursor = this.tracks.indexOf(track);
    if (track && isLabel) this.selectTrack(track, event.shiftKey || event.ctrlKey || event.metaKey);
    else if (pick) this.store.set(picking(this.data, this.store.state, pick));
    else this.store.set({ pick: "", range: [] });
  }

  /**
   * A drag selects time. On the overview it is the whole time that lies under the mouse.
   * @param {PointerEvent} first @param {HTMLCanvasElement} canvas
   */
  drag(first, canvas) {
    const start = pointIn(first, canvas);
    const isWhole = canvas === this.overview && start.y < OVERVIEW_HEIGHT;
    const view = isWhole ? [this.data.start, this.data.end] : this.store.state.view;
    if (first.button) return;
    canvas.setPointerCapture(first.pointerId);
    canvas.onpointermove = (event) => {
      const { x } = pointIn(event, canvas);
      if (start.x < GUTTER || (!this.dragged && Math.abs(x - start.x) < SHORTEST_DRAG)) return;
      this.dragged = [start.x, x].map((each) => this.timeAt(each, view)).sort((a, b) => a - b);
      showTooltip(event, [formatLength(this.dragged[1] - this.dragged[0])]);
      this.paint();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const range = this.dragged;
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = this.dragged = null;
      showTooltip(null);
      if (event.type === "pointercancel") return this.paint();
      if (range && range[0] < range[1]) this.store.set({ range, pick: "" });
      else if (canvas === this.canvas) this.click(event);
      else this.store.set({ range: [], pick: "" });
      if (range && isWhole && this.store.state.timeline) this.fitSelection();
    };
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    const isZoom = event.ctrlKey || event.metaKey || (event.target === this.overview && !sideways);
    if (!isZoom && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const steps = Math.max(-100, Math.min(100, event.deltaY * (event.deltaMode ? 30 : 1)));
    if (isZoom) this.zoom(1.005 ** steps, this.timeAt(pointIn(event, this.overview).x));
    else this.pan(sideways / this.width);
  }

  listenToMouse() {
    for (const canvas of [this.canvas, this.overview]) {
      canvas.onpointerdown = (event) => this.drag(event, canvas);
      canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    }
    this.canvas.ondblclick = () => this.fitSelection();
    this.canvas.onmouseleave = () => showTooltip(null);
    this.canvas.onmousemove = (event) => {
      if (this.dragged) return;
      const { track, isLabel, pick, lines } = this.locate(event);
      this.canvas.style.cursor = pick || (track && isLabel) ? "pointer" : "crosshair";
      showTooltip(event, lines);
    };
    this.scroller.onscroll = this.scroller.onfocus = this.scroller.onblur = () => this.paint();
    byId("fold").onclick = () => this.store.set({ timeline: !this.store.state.timeline });
    byId("zoom-in").onclick = () => this.zoom(0.5);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("zoom-selection").onclick = () => this.fitSelection();
    byId("zoom-all").onclick = () => this.zoom(Number.MAX_SAFE_INTEGER);
  }

  /** @param {number} place */
  showTrack(place) {
    this.cursor = Math.max(0, Math.min(place, this.tracks.length - 1));
    const { top, height } = this.tracks[this.cursor];
    scrollToShow(this.scroller, top, height);
  }

  /** @param {number} step */
  moveCursor(step) {
    this.showTrack(this.cursor + step);
    announce(`${this.tracks[this.cursor].label} ${this.tracks[this.cursor].idLabel}`);
    this.paint();
  }

  /** @param {boolean} isForward */
  pickNeighbour(isForward) {
    const { data, store } = this;
    const item = pickedItem(data, store.state.pick);
    const from = item || { kind: "", row: -1, from: store.state.view[isForward ? 0 : 1] - 1 };
    const pick = (this.steppedTo = neighbour(data, this.tracks[this.cursor], from, isForward));
    announce(describePick(data, pick).filter(Boolean).join(" · ") || "There is no further one.");
    if (pick) store.set(revealing(data, store.state, pick));
  }

  listenToKeys() {
    if (!this.tracks.length) return;
    onKeys(this.scroller, {
      ArrowUp: () => this.moveCursor(-1),
      ArrowDown: () => this.moveCursor(1),
      ArrowLeft: () => this.pan(-0.2),
      ArrowRight: () => this.pan(0.2),
      Enter: (event) => {
        this.selectTrack(this.tracks[this.cursor], event.shiftKey);
        announce(`Selected: ${byId("selection").innerText.replace(/✕/g, "") || "all"}`);
      },
    });
    onKeys(document.body, {
      w: () => this.zoom(0.5),
      s: () => this.zoom(2),
      a: () => this.pan(-0.2),
      d: () => this.pan(0.2),
      z: () => this.fitSelection(),
      0: () => this.zoom(Number.MAX_SAFE_INTEGER),
      r: () => this.store.set({ range: this.store.state.view, pick: "" }),
      n: () => this.pickNeighbour(true),
      p: () => this.pickNeighbour(false),
    });
  }

  listenToDivider() {
    const divider = byId("divider");
    const resize = (/** @type {number} */ change) => {
      this.chosenHeight = Math.max(LOWEST, this.scroller.clientHeight + change);
      this.update();
    };
    divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
    divider.onpointermove = (event) =>
      divider.hasPointerCapture(event.pointerId) && resize(pointIn(event, divider).y);
    onKeys(divider, { ArrowUp: () => resize(-30), ArrowDown: () => resize(30) });
  }

  update() {
    const { state } = this.store;
    const height = stackTracks(this.tracks, state.lanes);
    const shown = Math.min(
      this.chosenHeight || Math.min(height, innerHeight * 0.4),
      innerHeight - 300
    );
    byId("timeline").hidden = !this.tracks.length;
    byId("fold").setAttribute("aria-expanded", `${state.timeline}`);
    byId("divider").hidden = this.scroller.hidden = !state.timeline || !this.tracks.length;
    byId("zoom-selection").toggleAttribute("disabled", !scopeOf(this.data, state).range.length);
    this.scroller.style.height = `${Math.round(Math.max(Math.min(LOWEST, height), shown))}px`;
    this.spacer.style.height = `${height}px`;
    byId("divider").setAttribute("aria-valuenow", `${Math.round((100 * shown) / innerHeight)}`);
    this.followPick(state.pick);
    const { view, range, lanes, cpu, pick, timeline } = state;
    const { theme } = document.documentElement.dataset;
    this.paintIfChanged(
      JSON.stringify([view, range, lanes, cpu, pick, timeline, theme, shown, this.width])
    );
  }

  paint() {
    const { data, width, scroller } = this;
    const { state } = this.store;
    if (!this.tracks.length) return;
    const [from, to] = state.view;
    const scope = scopeOf(data, state);
    const range = this.dragged || scope.range;
    const scene = { data, theme: themeColours(), from, to, width, scale: width / (to - from) };
    const height = OVERVIEW_HEIGHT + (state.timeline ? RULER_HEIGHT : 0);
    let pen = preparePen(this.overview, GUTTER + width, height);
    paintOverview({ ...scene, pen }, this.activity(data, width), range, state.timeline);
    if (!state.timeline) return;
    const marks = {
      range,
      item: pickedItem(data, state.pick),
      cursor: scroller.matches(":focus-visible") ? this.tracks[this.cursor] : null,
      isSelected: (/** @type {Track} */ track) =>
        scope.lanes.includes(track.lane) || (track.kind === "cpu" && track.cpu === scope.cpu),
    };
    pen = preparePen(this.canvas, GUTTER + width, scroller.clientHeight);
    paintLanes({ ...scene, pen }, this.tracks, marks, scroller.scrollTop, scroller.clientHeight);
  }
}
