// Redraws the flame graph from the data in the file, and makes it interactive.
// Names reach the page through textContent alone, so none can become markup.
"use strict";
(() => {
  /**
   * @typedef {object} Frame
   * @property {number} look an index into the looks: name, colour, any words for its amount, and
   *   the full name if that is longer
   * @property {number} depth
   * @property {number} total
   * @property {Frame | null} parent
   * @property {Frame[]} children
   */

  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const MARGIN = 10;
  const NARROWEST_FRAME = 0.3;
  const LABEL_PADDING = 6;
  const SHORTEST_LABEL = 3;

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

  /**
   * @type {{rowHeight: number, characterWidth: number, fixedWidth: number, icicle: number,
   *   reversed: number, reversible: number, decimals: number, unit: string, nodes: number[],
   *   looks: [string, string, string, string?][]}}
   */
  const data = JSON.parse(byId("profile").textContent || "");

  /**
   * @param {Frame | null} parent
   * @param {number} look
   * @param {number} total
   * @returns {Frame}
   */
  function addFrame(parent, look, total) {
    const frame = { look, total, parent, depth: parent ? parent.depth + 1 : 0, children: [] };
    if (parent) parent.children.push(frame);
    return frame;
  }

  /** @returns {Frame} */
  function readTree() {
    /** @type {Frame[]} */
    const path = [];
    for (let i = 0; i < data.nodes.length; i += 3) {
      const depth = data.nodes[i + 1];
      path[depth] = addFrame(depth ? path[depth - 1] : null, data.nodes[i], data.nodes[i + 2]);
    }
    return path[0];
  }

  /**
   * Stacks can be too deep for recursion.
   * @param {Frame} top
   * @param {(frame: Frame) => boolean} visit returns whether to go on to the children
   */
  function walk(top, visit) {
    const waiting = [top];
    for (let frame = waiting.pop(); frame; frame = waiting.pop()) {
      if (visit(frame)) frame.children.forEach((child) => waiting.push(child));
    }
  }

  /** @param {Frame} frame */
  const nameOf = (frame) => data.looks[frame.look][0];

  /** @param {Frame} frame */
  const orderOf = (frame) => `${nameOf(frame)}\0${data.looks[frame.look][3] || ""}`;

  /** @param {Frame} frame */
  const selfOf = (frame) => frame.children.reduce((rest, child) => rest - child.total, frame.total);

  /**
   * The same stacks, each read from its other end.
   * @param {Frame} tree
   * @returns {Frame}
   */
  function reverse(tree) {
    const top = addFrame(null, tree.look, tree.total);
    walk(tree, (end) => {
      const weight = selfOf(end);
      let at = top;
      for (let step = end; weight > 0 && step.parent; step = step.parent) {
        const { look } = step;
        at = at.children.find((child) => child.look === look) || addFrame(at, look, 0);
        at.total += weight;
      }
      return true;
    });
    walk(top, (frame) => {
      frame.children.sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1));
      return true;
    });
    return top;
  }

  const storedTree = readTree();
  /** @type {Frame | null} */
  let otherTree = null;
  let root = storedTree;
  let focus = root;
  let isIcicle = Boolean(data.icicle);
  /** @type {boolean[]} */
  let matches = [];
  /** @type {WeakMap<Element, Frame>} */
  const drawn = new WeakMap();

  /**
   * @param {Element} parent
   * @param {string} namespace
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   * @returns {Element}
   */
  function add(parent, namespace, tag, attributes, text = "") {
    const element = document.createElementNS(namespace, tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, `${value}`));
    element.textContent = text;
    return parent.appendChild(element);
  }

  // The frames move into a pane that scrolls, so that the header and the details stay in view.
  const picture = byId("flame");
  const frames = byId("frames");
  const overlay = add(picture, SVG, "foreignObject", { width: "100%", height: "100%" });
  const page = add(overlay, HTML, "div", { id: "page" });
  const controls = add(page, HTML, "div", { id: "controls" });
  // Here the notes wrap with the window.
  const drawnNotes = document.getElementById("notes");
  if (drawnNotes) {
    const list = add(page, HTML, "ul", { id: "notes" });
    Array.from(drawnNotes.children, (note) => add(list, HTML, "li", {}, note.textContent || ""));
    drawnNotes.remove();
  }
  const pane = add(page, HTML, "div", { id: "pane", tabindex: 0 });
  const details = add(page, HTML, "div", { id: "details" });
  const canvas = add(pane, SVG, "svg", { width: "100%" });
  const resetButton = add(controls, HTML, "button", { id: "reset" }, "Reset zoom");
  const reverseButton = add(controls, HTML, "button", { id: "reverse" }, "Invert stacks");
  const icicleButton = add(controls, HTML, "button", { id: "icicle" }, "Icicle");
  const hint = "Search (regular expression)";
  const searchBox = /** @type {HTMLInputElement} */ (
    add(controls, HTML, "input", { id: "search", placeholder: hint, "aria-label": hint })
  );
  const matched = add(controls, HTML, "span", { id: "matched", role: "status" });

  /** @param {number} weight */
  const shareOf = (weight) => `${((100 * weight) / (root.total || 1)).toFixed(2)}%`;

  /** @param {Frame} frame */
  const amountOf = (frame) =>
    data.looks[frame.look][2] ||
    ` (${frame.total / 10 ** data.decimals} ${data.unit}, ${shareOf(frame.total)})`;

  /**
   * @param {string} name
   * @param {number} width in pixels
   * @returns {string}
   */
  function fit(name, width) {
    const room = Math.floor((width - LABEL_PADDING) / data.characterWidth);
    if (room < SHORTEST_LABEL) return "";
    // Characters of East Asian scripts, and emoji, take two cells.
    let used = 0;
    const kept = Array.from(name).filter((letter) => (used += letter > "\u2e7f" ? 2 : 1) < room);
    return used <= room ? name : `${kept.join("")}\u2026`;
  }

  /** @returns {{frame: Frame, x: number, width: number}[]} */
  function layOut() {
    const fullWidth = pane.clientWidth - 2 * MARGIN;
    const scale = fullWidth / focus.total;
    const boxes = focus.total ? [{ frame: focus, x: MARGIN, width: fullWidth }] : [];
    for (const parent of boxes) {
      let { x } = parent;
      for (const frame of parent.frame.children) {
        const width = frame.total * scale;
        if (width >= NARROWEST_FRAME) boxes.push({ frame, x, width });
        x += width;
      }
    }
    for (let frame = focus.parent; frame; frame = frame.parent) {
      boxes.push({ frame, x: MARGIN, width: fullWidth });
    }
    return boxes;
  }

  /** @returns {number} how far down the zoomed frame is */
  function draw() {
    const boxes = layOut();
    const rows = boxes.reduce((most, { frame }) => Math.max(most, frame.depth + 1), 0);
    /** @param {Frame} frame */
    const topOf = (frame) => data.rowHeight * (isIcicle ? frame.depth : rows - 1 - frame.depth);

    frames.textContent = "";
    for (const { frame, x, width } of boxes) {
      const y = topOf(frame);
      const group = add(frames, SVG, "g", {});
      const fill = data.looks[frame.look][1];
      const label = fit(nameOf(frame), width);
      group.classList.toggle("ancestor", frame.depth < focus.depth);
      group.classList.toggle("match", frame !== root && Boolean(matches[frame.look]));
      add(group, SVG, "title", {}, nameOf(frame) + amountOf(frame));
      add(group, SVG, "rect", { x, y, width, height: data.rowHeight - 1, fill });
      const place = { x: x + LABEL_PADDING / 2, y: y + data.rowHeight / 2, dy: 3.5 };
      if (label) add(group, SVG, "text", place, label);
      drawn.set(group, frame);
    }
    canvas.setAttribute("height", `${rows * data.rowHeight}`);
    resetButton.toggleAttribute("disabled", focus === root);
    reverseButton.setAttribute("aria-pressed", `${(root === storedTree) === !!data.reversed}`);
    icicleButton.setAttribute("aria-pressed", `${isIcicle}`);
    return topOf(focus);
  }

  /** @param {Frame} frame */
  function zoom(frame) {
    focus = frame;
    const y = draw();
    const context = 4 * data.rowHeight;
    pane.scrollTop = isIcicle ? y - context : y + context - pane.clientHeight;
  }

  /** @returns {string} what to say about it */
  function search() {
    matches = [];
    if (!searchBox.value) return "";
    try {
      const pattern = new RegExp(searchBox.value);
      matches = data.looks.map(([name]) => pattern.test(name));
    } catch (error) {
      return "That is not a whole regular expression";
    }
    // A stack counts once, however many of its frames match.
    let weight = 0;
    walk(root, (frame) => {
      const isMatch = frame !== root && matches[frame.look];
      if (isMatch) weight += frame.total;
      return !isMatch;
    });
    return `Matched: ${shareOf(weight)}`;
  }

  function applySearch() {
    matched.textContent = search();
    draw();
  }

  /** @param {Event} event */
  const frameUnder = (event) =>
    drawn.get(/** @type {Element} */ (event.target).closest("g") || frames);

  frames.addEventListener("click", (event) => zoom(frameUnder(event) || focus));
  frames.addEventListener("mouseover", (event) => {
    const frame = frameUnder(event);
    if (!frame) return;
    const self = data.reversible ? `, self ${shareOf(selfOf(frame))}` : "";
    const figures = amountOf(frame) + self;
    const room = pane.clientWidth - 2 * MARGIN - figures.length * data.characterWidth;
    details.textContent = fit(nameOf(frame), room) + figures;
  });
  frames.addEventListener("mouseout", () => (details.textContent = ""));
  resetButton.addEventListener("click", () => zoom(root));
  reverseButton.toggleAttribute("disabled", !data.reversible);
  reverseButton.addEventListener("click", () => {
    otherTree = otherTree || reverse(storedTree);
    root = root === storedTree ? otherTree : storedTree;
    zoom(root);
  });
  icicleButton.addEventListener("click", () => {
    isIcicle = !isIcicle;
    zoom(focus);
  });
  searchBox.addEventListener("input", applySearch);
  window.addEventListener("keydown", (event) => {
    const asksToFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (asksToFind || (event.key === "/" && event.target !== searchBox)) {
      event.preventDefault();
      searchBox.focus();
    } else if (event.key === "Escape") {
      searchBox.value = "";
      applySearch();
      zoom(root);
    }
  });
  window.addEventListener("resize", () => zoom(focus));

  if (!data.fixedWidth) picture.setAttribute("width", "100%");
  picture.setAttribute("height", "100%");
  canvas.appendChild(frames);
  zoom(root);
})();
