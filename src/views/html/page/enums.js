// The enumerators of Sonde's C code that the page uses. Their values come with the page's data,
// from page_enums.c, so none is known while the modules load.

export const ENUM = {
  MEASURE_EVENT: NaN,
  MEASURE_WALL: NaN,
  MEASURE_OFF_CPU: NaN,
  MEASURE_SPANS: NaN,
  MEASURE_CALLS: NaN,
  MODULE_UNKNOWN: NaN,
  MODULE_NATIVE: NaN,
  MODULE_KERNEL: NaN,
  THREAD_ROOT: NaN,
  TRACE_KIND_POINT: NaN,
  TRACE_KIND_COUNTER: NaN,
  SLICE_CALL: NaN,
  VALUE_SIGNED: NaN,
  VALUE_HEX: NaN,
  VALUE_FLOAT: NaN,
  VALUE_TEXT: NaN,
  REASON_SLEEP: NaN,
  REASON_LOCK: NaN,
  REASON_DISK: NaN,
  REASON_NETWORK: NaN,
  REASON_PIPE: NaN,
  REASON_PAGE_FAULT: NaN,
  REASON_PREEMPTED: NaN,
  REASON_POLL: NaN,
  REASON_CHILD: NaN,
  REASON_STOPPED: NaN,
  ORIGIN_USER: NaN,
};

/** @param {Record<string, number>} values By the enumerator's name */
export function defineEnums(values) {
  for (const name of Object.keys(ENUM)) {
    if (!(name in values)) throw new Error(`page_enums.c does not list ${name}`);
    Object.assign(ENUM, { [name]: values[name] });
  }
  Object.freeze(ENUM);
}
