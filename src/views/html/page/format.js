// Formats counts, durations, timestamps and percentages.

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

/** @param {number} value */
export function formatCount(value) {
  return WHOLE.format(value);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds @returns {[number, string]} */
function unitFor(nanoseconds) {
  if (nanoseconds >= 999.5e6) return [1e9, "s"];
  if (nanoseconds >= 999.5e3) return [1e6, "ms"];
  return nanoseconds >= 999.5 ? [1e3, "µs"] : [1, "ns"];
}

/** @param {number} nanoseconds */
export function formatLength(nanoseconds) {
  const [size, unit] = unitFor(nanoseconds);
  const value = nanoseconds / size;
  return `${size === 1 || value >= 100 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}

/**
 * A point in time, with enough digits to tell `step` apart.
 * @param {number} nanoseconds @param {number} step
 */
export function formatTime(nanoseconds, step = 1000) {
  const digits = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(step))));
  return `${(nanoseconds / 1e9).toFixed(digits)} s`;
}

/** @param {number} value @param {string} unit */
export function formatAmount(value, unit) {
  return unit === "ns" ? formatLength(value) : `${formatCount(value)} ${unit}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/** @param {number} change Of a share, from -1 to 1 */
export function formatChange(change) {
  return `${change < 0 ? "−" : "+"}${Math.abs(100 * change).toFixed(2)}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
