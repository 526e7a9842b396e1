// Places and paints the boxes of a flame graph.
import { fillBox, writeLabel } from "./canvas.js";
import { INK_ON_COLOUR, MATCH_COLOUR, blend, changeColour } from "./colours.js";
import { ENUM } from "./enums.js";
import { formatAmount, formatChange, formatShare } from "./format.js";

/** @typedef {import("./branches.js").Tree} Tree */
/** @typedef {import("./branches.js").Branch} Branch */
/** @typedef {{branch: Branch, x: number, width: number}} Box */

const NARROWEST_BOX = 0.5;

/**
 * The boxes of each depth, from left to right. Those under `focus` take the whole width.
 * @param {Tree} tree @param {Branch} focus @param {number} width @returns {Box[][]}
 */
export function layOut(tree, focus, width) {
  const { leastWidth, leastPercent } = tree.data.header.style;
  const least = Math.max(NARROWEST_BOX, leastWidth, (leastPercent * width) / 100);
  const scale = width / tree.breadth(focus);
  /** @type {Box[][]} */
  const rows = [];
  if (!isFinite(scale)) return rows;
  for (let branch = focus.parent; branch; branch = branch.parent) {
    rows.push([{ branch, x: 0, width }]);
  }
  rows.reverse();
  for (let row = [{ branch: focus, x: 0, width }]; row.length;) {
    rows.push(row);
    row = [];
    for (const box of rows[rows.length - 1]) {
      let x = box.x;
      for (const branch of tree.childrenOf(box.branch)) {
        const size = tree.breadth(branch) * scale;
        if (size >= least) row.push({ branch, x, width: size });
        x += size;
      }
    }
  }
  return rows;
}

/** @param {Tree} tree @param {Branch} branch */
function changeOf({ root }, branch) {
  return branch.now / (root.now || 1) - branch.before / (root.before || 1);
}

/** @param {Tree} tree @param {Branch} branch @param {Uint8Array | null} matches */
export function colourOf(tree, branch, matches) {
  const { functions, frames } = tree.data;
  const id = frames.function[branch.frame];
  if (matches && matches[id] && branch.parent) return MATCH_COLOUR;
  if (tree.before) return changeColour(changeOf(tree, branch) / tree.breadth(branch));
  if (tree.now.kind === ENUM.MEASURE_WALL && functions.kind[id] !== ENUM.THREAD_ROOT) {
    const waiting = branch.waiting / branch.now;
    return blend(functions.runningColour[id], functions.waitingColour[id], waiting);
  }
  return blend(
    tree.now.kind === ENUM.MEASURE_OFF_CPU ? functions.offCpuColour[id] : functions.colour[id]
  );
}

/** @param {Tree} tree @param {Branch} branch */
export function describeBranch(tree, branch) {
  const { root, now, before, data } = tree;
  /** @param {number} part @param {number} whole */
  const amount = (part, whole, unit = now.unit) =>
    `${formatAmount(part, unit)}, ${formatShare(part, whole)}`;
  const change = `${formatChange(changeOf(tree, branch))} points`;
  return [
    tree.nameOf(branch),
    amount(branch.now, root.now),
    before ? `against ${amount(branch.before, root.before, before.unit)}: ${change}` : "",
    branch.waiting ? `${formatShare(branch.waiting, branch.now)} of it waiting` : "",
    data.libraryOf(branch.frame),
  ].filter(Boolean);
}

/**
 * @param {import("./canvas.js").Pen} pen @param {Tree} tree @param {Box[]} row
 * @param {number} y @param {number} height @param {Uint8Array | null} matches
 */
export function paintRow(pen, tree, row, y, height, matches) {
  for (const { branch, x, width } of row) {
    const gap = width > 3 ? 1 : 0;
    fillBox(pen, colourOf(tree, branch, matches), x, y, width - gap, height - 1);
    if (width < 20 || height < 11) continue;
    writeLabel(pen, INK_ON_COLOUR, tree.nameOf(branch), x + 3, y + (height - 1) / 2, width - 6);
  }
}
