// The page's entry point: loads the data, creates the tabs, and redraws when the state changes.
import { AboutView } from "./about_view.js";
import { showBanner, showLegend } from "./banner.js";
import { Data } from "./data.js";
import { readPageData } from "./data_reader.js";
import { showDetails } from "./details.js";
import { announce, button, byId, fill, onKeys } from "./dom.js";
import { EventView } from "./event_view.js";
import { FlameView } from "./flame_view.js";
import { FunctionView } from "./function_view.js";
import { SourceView } from "./source_view.js";
import { SpanView } from "./span_view.js";
import { Store, memoize } from "./state.js";
import { TimelineView } from "./timeline_view.js";
import { prepareToolbar, updateToolbar } from "./toolbar.js";
import { WaitView } from "./wait_view.js";
import { weigher } from "./weights.js";

/** @typedef {{data: Data, store: Store, weigh: ReturnType<typeof weigher>}} Context */
/** @typedef {{element: HTMLElement, update: () => void}} View */

const darkness = matchMedia("(prefers-color-scheme: dark)");

/** @param {Data} data */
function findTabs({ header, slices, waits, events }) {
  const hasStacks = header.measures.length > 0;
  return [
    { id: "flame", title: "Flame graph", View: FlameView, isUseful: hasStacks },
    { id: "functions", title: "Functions", View: FunctionView, isUseful: hasStacks },
    { id: "source", title: "Source", View: SourceView, isUseful: hasStacks },
    { id: "spans", title: "Spans", View: SpanView, isUseful: slices.count > 0 },
    { id: "waits", title: "Waits", View: WaitView, isUseful: waits.count > 0 },
    { id: "events", title: "Events", View: EventView, isUseful: events.count > 0 },
    { id: "about", title: "About", View: AboutView, isUseful: true },
  ]
    .map((tab, i) => ({ ...tab, key: `${i + 1}` }))
    .filter((tab) => tab.isUseful);
}

class Page {
  /** @param {Data} data */
  constructor(data) {
    this.store = new Store(data, () => this.update());
    this.context = { data, store: this.store, weigh: weigher(data) };
    this.tabs = findTabs(data);
    /** Each is made when it is first shown. @type {Map<string, View>} */
    this.views = new Map();
    this.timeline = new TimelineView(this.context);
    /** @type {(pick: string, theme: string) => void} */
    this.showDetails = memoize((...[pick]) => showDetails(this.context, pick));
    /** @type {(theme: string) => void} */
    this.showLegend = memoize(() => showLegend(data));
    const buttons = this.tabs.map(({ id, title, key }) =>
      button(title, () => this.store.set({ tab: id }), {
        id: `tab-${id}`,
        role: "tab",
        title: `${title} (${key})`,
        "aria-controls": "panels",
      })
    );
    fill(byId("tabs"), ...buttons);
    showBanner(this.context);
    prepareToolbar(this.context);
    this.listen();
    this.update();
  }

  get tab() {
    return this.tabs.find(({ id }) => id === this.store.state.tab) || this.tabs[0];
  }

  /** @param {number} place */
  enterTab(place) {
    if (!(place in this.tabs)) return;
    this.store.set({ tab: this.tabs[place].id });
    const panel = /** @type {View} */ (this.views.get(this.tab.id)).element;
    /** @type {HTMLElement} */ (panel.querySelector("[tabindex]") || panel).focus();
  }

  /** Takes back one choice, the most particular first. */
  escape() {
    const { store } = this;
    const { search, filter, zoom, pick } = store.state;
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    if (focused.matches("input")) focused.blur();
    if (focused.id === "filter" && filter) store.set({ filter: "" });
    else if (search) store.set({ search: "" });
    else if (zoom.length && this.tab.id === "flame") store.set({ zoom: [] });
    else store.set(pick ? { pick: "" } : { range: [], lanes: [], cpu: -1 });
  }

  listen() {
    const isDark = () => document.documentElement.dataset.theme === "dark";
    const switchTheme = () => this.store.set({ theme: isDark() ? "light" : "dark" });
    byId("theme").onclick = switchTheme;
    darkness.onchange = () => this.update();
    const stepTab = (/** @type {number} */ step) => {
      const { id } = this.tabs[this.tabs.indexOf(this.tab) + step] || this.tab;
      this.store.set({ tab: id });
      byId(`tab-${id}`).focus();
    };
    onKeys(byId("tabs"), { ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1) });
    onKeys(document.body, {
      ...Object.fromEntries(this.tabs.map(({ key }, i) => [key, () => this.enterTab(i)])),
      "?": () => this.enterTab(this.tabs.length - 1),
      "/": () => byId(this.tab.id === "events" ? "filter" : "search").focus(),
      i: () => this.tab.id === "flame" && byId("invert").click(),
      t: switchTheme,
      Escape: () => this.escape(),
    });
  }

  update() {
    const { state } = this.store;
    const { id, View } = this.tab;
    const theme = state.theme || (darkness.matches ? "dark" : "light");
    document.documentElement.dataset.theme = theme;
    const view = this.views.get(id) || new View(this.context);
    if (!this.views.has(id)) byId("panels").append(view.element);
    view.element.setAttribute("role", "tabpanel");
    view.element.setAttribute("aria-labelledby", `tab-${id}`);
    this.views.set(id, view);
    this.views.forEach((each) => (each.element.hidden = each !== view));
    this.tabs.forEach((tab) =>
      byId(`tab-${tab.id}`).setAttribute("aria-selected", `${tab.id === id}`)
    );
    updateToolbar(this.context, id);
    this.showLegend(theme);
    this.showDetails(state.pick, theme);
    this.timeline.update();
    view.update();
  }
}

async function start() {
  byId("loading").textContent = "Loading…";
  const data = new Data(await readPageData(`${byId("data").textContent}`));
  byId("data").remove();
  byId("loading").hidden = true;
  byId("layout").hidden = false;
  const mouse = "Drag to select time. Click a thread, a span or a wait. Ctrl and the wheel zoom. ";
  announce(`${data.hasTimes ? mouse : ""}Press ? for the keys.`);
  // For the console, the tests and the benchmark.
  Object.assign(window, { sonde: new Page(data) });
}

start().catch((error) => {
  byId("loading").hidden = false;
  byId("layout").hidden = true;
  byId("loading").textContent =
    "The page's data cannot be read. The file may be cut short, or the browser older than 2023. " +
    `(${error})`;
});
