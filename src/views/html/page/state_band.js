// The coloured band of a track, in which each pixel's height is divided among the thread states
// that fall in its time.
import { STATE_HEIGHT } from "./tracks.js";

/** @typedef {import("./track_painter.js").Scene} Scene */
/** @typedef {import("./tracks.js").Track} Track */

export const BAND = STATE_HEIGHT - 1;
// A track with more rows than this is added up once, in as many parts.
const PARTS = 32768;

/** @type {WeakMap<Track, Shares>} */
const summaries = new WeakMap();

/** Each state's share of each pixel's time, so that short intervals add up and none is lost. */
export class Shares {
  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    /** @type {Float32Array[]} */
    this.byState = [];
  }

  /** @param {number} state @param {number} start @param {number} length @param {number} weight */
  add(state, start, length, weight = length) {
    const { from, scale, width } = this.scene;
    const left = Math.max(0, (start - from) * scale);
    const right = Math.min(width, (start + length - from) * scale);
    if (left >= right) return;
    const shares = this.byState[state] || (this.byState[state] = new Float32Array(width));
    const density = right - left < 1 ? weight / length : Math.min(1, weight / length);
    for (let x = Math.floor(left); x < right; x++) {
      shares[x] += (Math.min(x + 1, right) - Math.max(x, left)) * density;
    }
  }

  /** @param {number} y @param {(state: number) => string} colourOf */
  paint(y, colourOf) {
    const { pen, width } = this.scene;
    const filled = new Float32Array(width);
    const tops = new Uint8Array(width);
    this.byState.forEach((shares, state) => {
      pen.fillStyle = colourOf(state);
      let run = { x: 0, bottom: 0, top: 0 };
      for (let x = 0; x <= width; x++) {
        const bottom = x < width && shares[x] ? tops[x] : 0;
        if (x < width && shares[x]) {
          filled[x] += shares[x];
          tops[x] = Math.min(BAND, Math.max(Math.round(filled[x] * BAND), 1));
        }
        const top = x < width && shares[x] ? tops[x] : 0;
        if (bottom === run.bottom && top === run.top) continue;
        if (run.top > run.bottom) {
          pen.fillRect(run.x, y + BAND - run.top, x - run.x, run.top - run.bottom);
        }
        run = { x, bottom, top };
      }
    });
  }
}

/**
 * The shares in view. For a long view of many rows they come from the track's summary.
 * @param {Scene} scene
 * @param {Track} track
 * @param {(scene: Scene) => Shares} addUp
 */
export function sharesInView(scene, track, addUp) {
  const { start, end } = scene.data;
  const part = (end - start) / PARTS;
  const rows = track.runs.length + track.waits.length + track.samples.length;
  if (rows < PARTS || part * scene.scale > 0.5) return addUp(scene);
  const summary =
    summaries.get(track) ||
    addUp({ ...scene, from: start, to: end, width: PARTS, scale: 1 / part });
  const shares = new Shares(scene);
  summaries.set(track, summary);
  summary.byState.forEach((parts, state) => {
    for (let i = 0; i < PARTS; i++)
      if (parts[i]) shares.add(state, start + i * part, part, parts[i] * part);
  });
  return shares;
}
