// Lays out, colours and paints the boxes of the flame graph.
import { fillBox, writeLabel } from "./canvas.js";
import { INK_ON_COLOUR, MATCH_COLOUR, blend, changeColour } from "./colours.js";
import { ENUM } from "./enums.js";
import { formatAmount, formatChange, formatShare } from "./format.js";

/** @typedef {import("./call_tree.js").Tree} Tree */
/** @typedef {import("./call_tree.js").CallNode} CallNode */
/** @typedef {{node: CallNode, x: number, width: number}} Box */

const NARROWEST_BOX = 0.5;

/**
 * The boxes of each depth, from left to right. Those under `focus` take the whole width.
 * @param {Tree} tree @param {CallNode} focus @param {number} width @returns {Box[][]}
 */
export function layOut(tree, focus, width) {
  const { leastWidth, leastPercent } = tree.data.header.style;
  const least = Math.max(NARROWEST_BOX, leastWidth, (leastPercent * width) / 100);
  const scale = width / tree.relativeWidth(focus);
  /** @type {Box[][]} */
  const rows = [];
  if (!isFinite(scale)) return rows;
  for (let node = focus.parent; node; node = node.parent) {
    rows.push([{ node, x: 0, width }]);
  }
  rows.reverse();
  for (let row = [{ node: focus, x: 0, width }]; row.length;) {
    rows.push(row);
    row = [];
    for (const box of rows[rows.length - 1]) {
      let x = box.x;
      for (const node of tree.childrenOf(box.node)) {
        const size = tree.relativeWidth(node) * scale;
        if (size >= least) row.push({ node, x, width: size });
        x += size;
      }
    }
  }
  return rows;
}

/** @param {Tree} tree @param {CallNode} node */
function changeOf({ root }, node) {
  return node.now / (root.now || 1) - node.before / (root.before || 1);
}

/** @param {Tree} tree @param {CallNode} node @param {Uint8Array | null} matches */
export function colourOf(tree, node, matches) {
  const { functions, frames } = tree.data;
  const id = frames.function[node.frame];
  if (matches && matches[id] && node.parent) return MATCH_COLOUR;
  if (tree.before) return changeColour(changeOf(tree, node) / tree.relativeWidth(node));
  if (tree.now.kind === ENUM.MEASURE_WALL && functions.kind[id] !== ENUM.THREAD_ROOT) {
    const waiting = node.waiting / node.now;
    return blend(functions.runningColour[id], functions.waitingColour[id], waiting);
  }
  return blend(
    tree.now.kind === ENUM.MEASURE_OFF_CPU ? functions.offCpuColour[id] : functions.colour[id]
  );
}

/** @param {Tree} tree @param {CallNode} node */
export function describeNode(tree, node) {
  const { root, now, before, data } = tree;
  /** @param {number} part @param {number} whole */
  const amount = (part, whole, unit = now.unit) =>
    `${formatAmount(part, unit)}, ${formatShare(part, whole)}`;
  const change = `${formatChange(changeOf(tree, node))} points`;
  return [
    tree.nameOf(node),
    amount(node.now, root.now),
    before ? `against ${amount(node.before, root.before, before.unit)}: ${change}` : "",
    node.waiting ? `${formatShare(node.waiting, node.now)} of it waiting` : "",
    data.libraryOf(node.frame),
  ].filter(Boolean);
}

/**
 * @param {import("./canvas.js").Pen} pen @param {Tree} tree @param {Box[]} row
 * @param {number} y @param {number} height @param {Uint8Array | null} matches
 */
export function paintRow(pen, tree, row, y, height, matches) {
  for (const { node, x, width } of row) {
    const gap = width > 3 ? 1 : 0;
    fillBox(pen, colourOf(tree, node, matches), x, y, width - gap, height - 1);
    if (width < 20 || height < 11) continue;
    writeLabel(pen, INK_ON_COLOUR, tree.nameOf(node), x + 3, y + (height - 1) / 2, width - 6);
  }
}
