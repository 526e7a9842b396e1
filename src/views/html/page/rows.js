// Search, grouping and percentiles for lists of row numbers, which are in time order.

/** @typedef {Uint32Array} Rows */

export const NO_ROWS = new Uint32Array(0);

/**
 * How many of the rows start before `time`.
 * @param {Float64Array} times @param {Rows} rows @param {number} time
 */
export function countBefore(times, rows, time) {
  let low = 0;
  for (let high = rows.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (times[rows[middle]] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Those that may touch an interval, of rows that do not overlap.
 * @param {Float64Array} times @param {Rows} rows @param {number} from @param {number} to
 */
export function rowsNear(times, rows, from, to) {
  const first = Math.max(0, countBefore(times, rows, from) - 1);
  return rows.subarray(first, countBefore(times, rows, to) + 1);
}

/** @param {number} count @param {(row: number) => unknown} isWanted */
export function rowsWhere(count, isWanted) {
  const rows = new Uint32Array(count);
  let found = 0;
  for (let row = 0; row < count; row++) if (isWanted(row)) rows[found++] = row;
  return rows.subarray(0, found);
}

/**
 * @param {number} count @param {(row: number) => number} keyOf Negative leaves it out
 * @returns {Map<number, Rows>}
 */
export function groupRows(count, keyOf) {
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  const last = { key: -1, group: /** @type {number[]} */ ([]) };
  for (let row = 0; row < count; row++) {
    const key = keyOf(row);
    if (key < 0) continue;
    if (key !== last.key) {
      last.key = key;
      last.group = groups.get(key) || [];
      if (!last.group.length) groups.set(key, last.group);
    }
    last.group.push(row);
  }
  return new Map([...groups].map(([key, group]) => [key, new Uint32Array(group)]));
}

/** @param {number} start @param {number} length @param {number} from @param {number} to */
export function overlap(start, length, from, to) {
  return Math.max(0, Math.min(start + length, to) - Math.max(start, from));
}

/**
 * Count, sum and percentiles by nearest rank, as `sonde trace analyze` has them.
 * @param {Float64Array} lengths @param {Rows} rows At least one
 */
export function summarize(lengths, rows) {
  const sorted = new Float64Array(rows.length).map((_, i) => lengths[rows[i]]).sort();
  /** @param {number} percent */
  const at = (percent) => sorted[Math.ceil((percent * sorted.length) / 100) - 1];
  const total = sorted.reduce((sum, length) => sum + length, 0);
  return { count: rows.length, total, median: at(50), p99: at(99), longest: at(100) };
}
