// The call tree behind the flame graph, top-down or inverted. A node's children are computed when
// it is first drawn, so a zoom costs what it draws, however many stacks there are.
import { ENUM } from "./enums.js";

/** @typedef {import("./data.js").Data} Data */

/**
 * The stacks that are drawn as one box.
 * @typedef {object} CallNode
 * @property {number} key
 * @property {number} frame Of one of the stacks
 * @property {CallNode | null} parent
 * @property {number} depth
 * @property {number[]} stacks Inverted, pairs: a whole stack, and the part of it that is left
 * @property {number} now
 * @property {number} before
 * @property {number} waiting
 * @property {CallNode[] | null} children
 */

/** @param {number} key @param {number} frame @param {CallNode | null} parent @returns {CallNode} */
function newNode(key, frame, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return { key, frame, parent, depth, stacks: [], now: 0, before: 0, waiting: 0, children: null };
}

export class Tree {
  /**
   * @param {Data} data @param {import("./weights.js").Compared} weights
   * @param {boolean} isInverted @param {boolean} showsThreads
   */
  constructor(data, { now, before }, isInverted, showsThreads) {
    this.data = data;
    this.now = now;
    this.before = before;
    this.isInverted = isInverted;
    this.showsThreads = showsThreads;
    this.root = newNode(0, 0, null);
    this.root.now = now.sum;
    this.root.before = before ? before.sum : 0;
    this.root.waiting = now.waiting ? now.waiting[0] : 0;
    if (isInverted) {
      for (let stack = 1; stack < data.stacks.count; stack++) {
        if (now.self[stack] > 0 || (before && before.self[stack] > 0))
          this.root.stacks.push(stack, stack);
      }
      return;
    }
    this.root.stacks.push(0);
    for (let stack = 1; stack < data.stacks.count; stack = data.endOf[stack]) {
      if (this.hides(stack)) this.root.stacks.push(stack);
    }
  }

  /** @param {number} stack */
  hides(stack) {
    return !stack || (!this.showsThreads && this.data.kindOf(stack) === ENUM.THREAD_ROOT);
  }

  /**
   * In a comparison both sides weigh the same, so what has vanished is still seen.
   * @param {CallNode} node
   */
  relativeWidth(node) {
    const share = node.now / (this.root.now || 1);
    return this.before ? share + node.before / (this.root.before || 1) : share;
  }

  /** @param {CallNode} node */
  nameOf({ frame }) {
    const id = this.data.frames.function[frame];
    const name = this.showsThreads ? this.data.nameUnderThread(id) : this.data.functionName(id);
    const line = this.data.header.style.showsLines && this.data.lineOf(frame);
    if (!line) return name;
    // The line takes the place of a qualifier that names the same file.
    const [, bare, file] = /^(.*) \((.*?)(?::\d+)?\)$/.exec(name) || [];
    return `${file && line.startsWith(`${file}:`) ? bare : name} (${line})`;
  }

  /** @param {Map<number, CallNode>} found @param {CallNode} parent @param {number} stack */
  childFor(found, parent, stack) {
    const frame = this.data.stacks.frame[stack];
    const key = this.data.header.style.showsLines ? frame : this.data.functionOf[stack];
    let child = found.get(key);
    if (!child) found.set(key, (child = newNode(key, frame, parent)));
    return child;
  }

  /** @param {CallNode} node @param {Map<number, CallNode>} found */
  findCallees(node, found) {
    const { now, before } = this;
    const { endOf } = this.data;
    for (const caller of node.stacks) {
      for (let stack = caller + 1; stack < endOf[caller]; stack = endOf[stack]) {
        const earlier = before ? before.total[stack] : 0;
        if (!(now.total[stack] > 0 || earlier > 0) || this.hides(stack)) continue;
        const child = this.childFor(found, node, stack);
        child.stacks.push(stack);
        child.now += now.total[stack];
        child.before += earlier;
        child.waiting += now.waiting ? now.waiting[stack] : 0;
      }
    }
  }

  /** @param {CallNode} node @param {Map<number, CallNode>} found */
  findCallers(node, found) {
    const { now, before } = this;
    for (let i = 0; i < node.stacks.length; i += 2) {
      const whole = node.stacks[i];
      const left = node.stacks[i + 1];
      if (this.hides(left)) continue;
      const child = this.childFor(found, node, left);
      child.stacks.push(whole, this.data.stacks.caller[left]);
      child.now += now.self[whole];
      child.before += before ? before.self[whole] : 0;
      child.waiting += now.selfWaiting ? now.selfWaiting[whole] : 0;
    }
  }

  /**
   * In the order of their names.
   * @param {CallNode} node
   */
  childrenOf(node) {
    if (node.children) return node.children;
    /** @type {Map<number, CallNode>} */
    const found = new Map();
    if (this.isInverted) this.findCallers(node, found);
    else this.findCallees(node, found);
    node.stacks = [];
    node.children = [...found.values()];
    return node.children.sort((a, b) => (this.nameOf(a) < this.nameOf(b) ? -1 : 1));
  }

  /**
   * Goes as far along the keys as this tree does.
   * @param {number[]} path
   */
  follow(path) {
    let node = this.root;
    for (const key of path) {
      const child = this.childrenOf(node).find((each) => each.key === key);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/** @param {CallNode} node */
export function pathTo(node) {
  const path = [];
  for (let step = node; step.parent; step = step.parent) path.push(step.key);
  return path.reverse();
}
