// Paints the timeline around its tracks: overview, ruler, labels, wake-up arrows and selection.
import { FONT, fillBox, writeLabel } from "./canvas.js";
import { RUNNING_COLOUR } from "./colours.js";
import { formatLength, formatTime } from "./format.js";
import { countBefore } from "./rows.js";
import { eachVisible, paintTrack } from "./track_painter.js";
import { PADDING, SLICE_HEIGHT, STATE_HEIGHT, hasStates } from "./tracks.js";

/** @typedef {import("./track_painter.js").Scene} Scene */
/** @typedef {import("./tracks.js").Track} Track */
/** @typedef {import("./data.js").Data} Data */

/**
 * @typedef {object} Marks
 * @property {number[]} range
 * @property {(track: Track) => boolean} isSelected
 * @property {Track | null} cursor
 * @property {ReturnType<typeof import("./selection.js").pickedItem>} item
 */

export const GUTTER = 168;
export const OVERVIEW_HEIGHT = 26;
export const RULER_HEIGHT = 18;
const TICK_SPACING = 110;
// More arrows than this hide what they are drawn over.
const MOST_ARROWS = 60;

/** @param {Scene} scene */
function ticks({ from, to, scale }) {
  const least = Math.max(1, TICK_SPACING / scale);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
  const first = Math.ceil(from / step);
  const length = Math.floor(to / step) - first + 1;
  return { step, times: Array.from({ length }, (_, i) => (first + i) * step) };
}

/** @param {Scene} scene @param {number[]} range @param {number} y @param {number} height */
function paintRange({ pen, theme, from, scale, width }, range, y, height) {
  if (!range.length) return;
  const [left, right] = range.map((time) =>
    Math.round(Math.max(-1, Math.min(width + 1, (time - from) * scale)))
  );
  pen.globalAlpha = 0.5;
  fillBox(pen, theme.paper, 0, y, Math.max(0, left), height);
  fillBox(pen, theme.paper, right, y, Math.max(0, width - right), height);
  pen.globalAlpha = 1;
  fillBox(pen, theme.accent, left, y, 1, height);
  fillBox(pen, theme.accent, right, y, 1, height);
}

/**
 * How much happens in each of `width` equal parts of the whole time, from 0 to 1.
 * @param {Data} data @param {number} width
 */
export function findActivity(data, width) {
  const table = [data.samples, data.events, data.runs].find((each) => each.count) || data.slices;
  // Narrower parts would show only the beat of the sampling.
  const parts = Math.max(1, Math.min(width, Math.ceil(table.count / 4)));
  const counts = new Float32Array(parts);
  const scale = parts / (data.end - data.start);
  for (let row = 0; row < table.count; row++) {
    const isSample = table === data.samples;
    if (isSample && data.isNotSampled(row)) continue;
    const part = Math.floor((table.time[row] - data.start) * scale);
    counts[part] += isSample ? data.samples.number[row] : 1;
  }
  const most = Math.max(1, ...counts);
  return new Float32Array(width).map((_, x) => counts[Math.floor((x * parts) / width)] / most);
}

/**
 * The whole time, and under it the ruler of the part in view.
 * @param {Scene} scene @param {Float32Array} activity @param {number[]} range
 * @param {boolean} hasRuler
 */
export function paintOverview(scene, activity, range, hasRuler) {
  const { data, pen, theme, width } = scene;
  const whole = { ...scene, from: data.start, scale: width / (data.end - data.start) };
  const middle = OVERVIEW_HEIGHT / 2;
  writeLabel(pen, theme.faint, `All ${formatLength(data.end - data.start)}`, 12, middle, GUTTER);
  pen.translate(GUTTER, 0);
  pen.fillStyle = RUNNING_COLOUR;
  activity.forEach((share, x) =>
    pen.fillRect(x, OVERVIEW_HEIGHT - 3, 1, -Math.ceil(share * (OVERVIEW_HEIGHT - 6)))
  );
  paintRange(whole, range, 0, OVERVIEW_HEIGHT);
  fillBox(pen, theme.rule, -GUTTER, OVERVIEW_HEIGHT - 1, GUTTER + width, 1);
  if (!hasRuler) return;
  const inView = scene.to - scene.from;
  const left = (scene.from - data.start) * whole.scale;
  fillBox(pen, theme.accent, left, OVERVIEW_HEIGHT - 3, Math.max(2, inView * whole.scale), 3);
  const y = OVERVIEW_HEIGHT + RULER_HEIGHT / 2;
  writeLabel(pen, theme.faint, `In view ${formatLength(inView)}`, 12 - GUTTER, y, GUTTER);
  const { step, times } = ticks(scene);
  for (const time of times) {
    const x = Math.round((time - scene.from) * scene.scale);
    fillBox(pen, theme.rule, x, OVERVIEW_HEIGHT, 1, RULER_HEIGHT);
    if (x < width - 60)
      writeLabel(pen, theme.faint, formatTime(time, step), x + 4, y, width - x - 4);
  }
}

/** @param {Scene} scene @param {Track} track @param {Marks} marks */
function paintLabel({ pen, theme, width }, track, { isSelected, cursor }) {
  const { top, height, label, idLabel } = track;
  const y = top + PADDING + STATE_HEIGHT / 2;
  const isHeading = track.kind === "heading";
  const room = isHeading ? GUTTER + width : GUTTER;
  if (isSelected(track) || isHeading) {
    fillBox(pen, isHeading ? theme.panel : theme.chosen, 0, top, room, height);
  }
  if (track === cursor) fillBox(pen, theme.accent, 2, top, 4, height);
  fillBox(pen, theme.rule, 0, top + height - 1, GUTTER + width, 1);
  const idWidth = pen.measureText(idLabel).width;
  pen.font = isHeading ? `600 ${FONT}` : FONT;
  writeLabel(pen, theme.ink, label, 12, y, room - idWidth - 24);
  pen.font = FONT;
  writeLabel(pen, theme.faint, idLabel, GUTTER - idWidth - 8, y, GUTTER);
  if (!track.hiddenDepths) return;
  writeLabel(pen, theme.faint, `${track.hiddenDepths} more deep`, 12, y + SLICE_HEIGHT, GUTTER);
}

/** @param {Scene} scene @param {number} wait @param {Track} waker @param {Track} waiter */
function paintArrow({ data, pen, theme, from, scale }, wait, waker, waiter) {
  const { time, blocked, length } = data.waits;
  const [x1, x2] = [blocked, length].map((part) => (time[wait] + part[wait] - from) * scale);
  const [y1, y2] = [waker, waiter].map((track) => track.top + PADDING + STATE_HEIGHT / 2);
  const angle = Math.atan2(y2 - y1, x2 - x1);
  pen.strokeStyle = pen.fillStyle = theme.ink;
  pen.beginPath();
  pen.moveTo(x1, y1);
  pen.lineTo(x2, y2);
  pen.stroke();
  pen.beginPath();
  pen.arc(x1, y1, 2, 0, 2 * Math.PI);
  pen.moveTo(x2, y2);
  for (const turn of [-0.45, 0.45]) {
    pen.lineTo(x2 - 7 * Math.cos(angle + turn), y2 - 7 * Math.sin(angle + turn));
  }
  pen.fill();
}

/**
 * The wake-ups that end the longest waits in view. Those of what is picked stand out.
 * @param {Scene} scene @param {Track[]} tracks @param {Track[]} visible @param {Marks} marks
 */
function paintArrows(scene, tracks, visible, { item }) {
  const { data, pen } = scene;
  const { waits } = data;
  const byLane = new Map(tracks.map((track) => [track.lane, track]));
  /** @type {{wait: number, waker: Track, waiter: Track, isPicked: boolean}[]} */
  const arrows = [];
  for (const waiter of visible) {
    eachVisible(scene, waits, waiter.waits, (wait, _, width) => {
      const waker = byLane.get(data.laneOf[waits.waker[wait]]);
      const end = waits.time[wait] + waits.length[wait];
      const isPicked = !!item && item.lane === waiter.lane && end > item.from && end <= item.to;
      if (!waker || end > scene.to || (width < 30 && !isPicked)) return;
      arrows.push({ wait, waker, waiter, isPicked });
    });
  }
  arrows.sort((a, b) => +b.isPicked - +a.isPicked || waits.length[b.wait] - waits.length[a.wait]);
  for (const { wait, waker, waiter, isPicked } of arrows.slice(0, MOST_ARROWS)) {
    pen.globalAlpha = isPicked ? 1 : item ? 0.18 : 0.45;
    pen.lineWidth = isPicked ? 1.6 : 1;
    paintArrow(scene, wait, waker, waiter);
  }
  pen.globalAlpha = 1;
}

/** @param {Scene} scene @param {Track[]} visible @param {Marks} marks */
function outlinePick({ data, pen, theme, from, scale, width }, visible, { item }) {
  const track = item && visible.find((each) => each.lane === item.lane);
  if (!item || !track) return;
  const place = track.slices.findIndex(
    (rows) => rows[countBefore(data.slices.time, rows, item.from)] === item.row
  );
  const below = (hasStates(track) ? STATE_HEIGHT : 0) + place * SLICE_HEIGHT;
  const y = track.top + PADDING + (item.kind === "span" && place >= 0 ? below : 0);
  const height = item.kind === "event" ? track.height - 2 * PADDING : STATE_HEIGHT - 1;
  const left = Math.max(-4, (item.from - from) * scale);
  pen.strokeStyle = theme.ink;
  pen.lineWidth = 2;
  pen.strokeRect(
    left,
    y,
    Math.max(-4, Math.min(width + 4, (item.to - from) * scale)) - left,
    height
  );
}

/**
 * @param {Scene} scene @param {Track[]} tracks @param {Marks} marks
 * @param {number} scrolled @param {number} height
 */
export function paintLanes(scene, tracks, marks, scrolled, height) {
  const { pen, theme, width } = scene;
  const visible = tracks.filter(
    (each) => each.top + each.height > scrolled && each.top < scrolled + height
  );
  pen.save();
  pen.translate(GUTTER, 0);
  pen.beginPath();
  pen.rect(0, 0, width, height);
  pen.clip();
  for (const time of ticks(scene).times) {
    fillBox(pen, theme.rule, Math.round((time - scene.from) * scene.scale), 0, 1, height);
  }
  for (const track of visible) paintTrack(scene, track, track.top - scrolled);
  paintRange(scene, marks.range, 0, height);
  pen.translate(0, -scrolled);
  outlinePick(scene, visible, marks);
  paintArrows(scene, tracks, visible, marks);
  pen.restore();
  pen.translate(0, -scrolled);
  for (const track of visible) paintLabel(scene, track, marks);
}
