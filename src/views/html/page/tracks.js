// Groups rows into the timeline's tracks, one for each thread, counter and CPU, and lays the tracks
// out.
import { ENUM } from "./enums.js";
import { valueOf } from "./field_values.js";
import { NO_ROWS, groupRows } from "./rows.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./rows.js").Rows} Rows */
/** @typedef {ReturnType<typeof newTrack>} Track */

export const STATE_HEIGHT = 15;
export const SLICE_HEIGHT = 16;
export const EVENT_HEIGHT = 8;
export const PADDING = 3;
const COUNTER_HEIGHT = 28;
const DEPTHS_AT_FIRST = 5;
const DEPTHS_WHEN_SELECTED = 200;
// A key holds a depth in its low part.
const KEY_STEP = 65536;

/** @param {"thread" | "cpu" | "counter" | "heading"} kind @param {string} label */
function newTrack(kind, label) {
  return {
    kind,
    label,
    idLabel: "",
    lane: -1,
    cpu: -1,
    samples: NO_ROWS,
    runs: NO_ROWS,
    waits: NO_ROWS,
    events: NO_ROWS,
    slicesByDepth: /** @type {Rows[][]} */ ([]), // spans and calls, each by depth
    values: new Float64Array(0),
    // These change with the selection.
    slices: /** @type {Rows[]} */ ([]),
    hiddenDepths: 0,
    top: 0,
    height: 0,
  };
}

/** @param {Track} track */
export function hasStates({ samples, runs, waits }) {
  return samples.length + runs.length + waits.length > 0;
}

/** @param {Data} data @param {number} row */
function isPoint({ events, classes }, row) {
  const { kind, name } = classes[events.class[row]];
  // LTTng's state dump only lists a thread, which may never run.
  return kind === ENUM.TRACE_KIND_POINT && name !== "lttng_statedump_process_state";
}

/** @param {Data} data */
function threadTracks(data) {
  const { laneOf, samples, runs, events, slices } = data;
  const samplesOf = groupRows(samples.count, (row) =>
    data.isNotSampled(row) ? -1 : laneOf[samples.thread[row]]
  );
  const runsOf = groupRows(runs.count, (row) => laneOf[runs.thread[row]]);
  const eventsOf = groupRows(events.count, (row) =>
    isPoint(data, row) ? laneOf[events.thread[row]] : -1
  );
  const slicesOf = groupRows(slices.count, (row) => {
    const nest = laneOf[slices.thread[row]] * 2 + Number(slices.kind[row] >= ENUM.SLICE_CALL);
    return nest * KEY_STEP + slices.depth[row];
  });
  const tracks = data.header.lanes.map(({ name, tid }, lane) => ({
    ...newTrack("thread", name),
    idLabel: data.laneName(lane) === name ? "" : `${tid}`,
    lane,
    samples: samplesOf.get(lane) || NO_ROWS,
    runs: runsOf.get(lane) || NO_ROWS,
    waits: data.waitsOf(lane),
    events: eventsOf.get(lane) || NO_ROWS,
    slicesByDepth: /** @type {Rows[][]} */ ([[], []]),
  }));
  for (const [key, rows] of [...slicesOf].sort((a, b) => a[0] - b[0])) {
    const nest = Math.floor(key / KEY_STEP);
    tracks[nest >> 1].slicesByDepth[nest & 1].push(rows);
  }
  return tracks.filter(
    (each) => hasStates(each) || each.events.length || each.slicesByDepth.flat().length
  );
}

/**
 * The busiest process comes first, and those with no id last.
 * @param {Data} data @param {Track[]} tracks
 */
function sortThreads({ header: { lanes } }, tracks) {
  /** @type {Map<number, number>} */
  const activity = new Map();
  const idOf = (/** @type {lanes[0]} */ { pid, tid }) => (pid > 0 ? pid : tid);
  for (const { lane, samples, runs, events, slicesByDepth } of tracks) {
    const own = [samples, runs, events, ...slicesByDepth.flat()].reduce(
      (sum, rows) => sum + rows.length,
      0
    );
    const { process } = lanes[lane];
    activity.set(process, (activity.get(process) || 0) + own);
  }
  const rank = (/** @type {lanes[0]} */ lane) =>
    lane.tid > 0 ? activity.get(lane.process) || 0 : -1;
  return tracks.sort((one, other) => {
    const [a, b] = [lanes[one.lane], lanes[other.lane]];
    return rank(b) - rank(a) || idOf(a) - idOf(b) || a.process - b.process || a.tid - b.tid;
  });
}

/**
 * A track for each counter of each process.
 * @param {Data} data @param {(thread: number) => boolean} isOnMachine
 */
function counterTracks(data, isOnMachine) {
  const { events, classes, header, laneOf } = data;
  const firstOfName = classes.map(({ name }) => classes.findIndex((each) => each.name === name));
  const laneAt = (/** @type {number} */ row) => header.lanes[laneOf[events.thread[row]]];
  const pidOf = (/** @type {number} */ row) => laneAt(row).pid;
  const processOf = (/** @type {number} */ row) => (pidOf(row) > 0 ? laneAt(row).process + 1 : 0);
  const groups = groupRows(events.count, (row) =>
    classes[events.class[row]].kind === ENUM.TRACE_KIND_COUNTER && isOnMachine(events.thread[row])
      ? processOf(row) * classes.length + firstOfName[events.class[row]]
      : -1
  );
  return [...groups.values()].map((rows) => ({
    ...newTrack("counter", classes[events.class[rows[0]]].name),
    idLabel: pidOf(rows[0]) > 0 ? `${pidOf(rows[0])}` : "",
    events: rows,
    values: Float64Array.from(rows, (row) => Number(valueOf(data, events, row, 0))),
  }));
}

/** @param {Data} data @param {(thread: number) => boolean} isOnMachine */
function cpuTracks(data, isOnMachine) {
  const isIdle = data.laneOf.map((lane) => Number(data.header.lanes[lane].tid === 0));
  const [samplesOf, runsOf, eventsOf] = [data.samples, data.runs, data.events].map((table) =>
    groupRows(table.count, (row) => {
      const thread = table.thread[row];
      const isShown = isOnMachine(thread) && !(table === data.samples && isIdle[thread]);
      return isShown ? data.cpuOf(table, row) : -1;
    })
  );
  const cpus = new Set([...samplesOf.keys(), ...runsOf.keys(), ...eventsOf.keys()]);
  return [...cpus]
    .sort((a, b) => a - b)
    .map((cpu) => ({
      ...newTrack("cpu", data.cpuName(cpu)),
      cpu,
      samples: samplesOf.get(cpu) || NO_ROWS,
      runs: runsOf.get(cpu) || NO_ROWS,
      events: samplesOf.size || runsOf.size ? NO_ROWS : eventsOf.get(cpu) || NO_ROWS,
    }));
}

/** @param {Data} data @returns {Track[]} */
export function findTracks(data) {
  const { inputs, lanes, machines } = data.header;
  const threads = sortThreads(data, threadTracks(data));
  const groups = [...new Set(inputs.filter((input) => input.hasTimes).map((input) => input.group))];
  const shown = groups.flatMap((group) =>
    machines.flatMap((each, machine) => (each.group === group ? [machine] : []))
  );
  return shown.flatMap((machine) => {
    const { group, host } = machines[machine];
    const isOnMachine = (/** @type {number} */ thread) => data.machineOf[thread] === machine;
    const names = inputs.filter((input) => input.group === group).map((input) => input.name);
    const heading = [groups.length > 1 && names.join(", "), host].filter(Boolean).join(": ");
    return [
      ...(shown.length > 1 ? [newTrack("heading", heading)] : []),
      ...threads.filter((track) => lanes[track.lane].machine === machine),
      ...counterTracks(data, isOnMachine),
      ...cpuTracks(data, isOnMachine),
    ];
  });
}

/**
 * Gives each track its place, and returns the height of all. A selected thread shows more depth.
 * @param {Track[]} tracks @param {number[]} selectedLanes
 */
export function stackTracks(tracks, selectedLanes) {
  let top = 0;
  for (const track of tracks) {
    const most = selectedLanes.includes(track.lane) ? DEPTHS_WHEN_SELECTED : DEPTHS_AT_FIRST;
    track.slices = track.slicesByDepth.flatMap((depths) => depths.slice(0, most));
    track.hiddenDepths = track.slicesByDepth.flat().length - track.slices.length;
    const height =
      (hasStates(track) ? STATE_HEIGHT : 0) +
      track.slices.length * SLICE_HEIGHT +
      (track.events.length ? EVENT_HEIGHT : 0);
    track.top = top;
    track.height = Math.max(track.kind === "counter" ? COUNTER_HEIGHT : STATE_HEIGHT, height);
    track.height += 2 * PADDING;
    top += track.height;
  }
  return top;
}
