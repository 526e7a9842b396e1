// The page's header: the title, the counts of lost samples and truncated stacks, and warnings. Also
// the timeline's legend.
import { RUNNABLE, RUNNING, stateColour } from "./colours.js";
import { button, byId, fill, make, swatch } from "./dom.js";
import { ENUM } from "./enums.js";
import { counted, formatCount, formatLength } from "./format.js";

/** @typedef {import("./data.js").Data} Data */

/**
 * @param {Data} data
 * @param {"samples" | "clockSamples" | "notSampled" | "waits" | "events" | "lost" |
 *   "judgedStacks" | "cutStacks"} key
 */
function sumOf(data, key) {
  return data.header.inputs.reduce((sum, input) => sum + input[key], 0);
}

/** @param {Data} data */
function describeContent(data) {
  const metadata = new Map(data.header.inputs.length > 1 ? [] : data.header.inputs[0].metadata);
  const amounts = /** @type {const} */ (["samples", "waits", "events"])
    .filter((key) => sumOf(data, key))
    .map((key) => counted(sumOf(data, key), key.slice(0, -1)));
  const length = data.hasTimes && formatLength(data.end - data.start);
  const parts = [length, amounts.join(", "), metadata.get("hostname"), metadata.get("captured on")];
  return parts.filter(Boolean).join(" · ");
}

/** @param {import("./main.js").Context} context */
export function showBanner({ data, store }) {
  const { title, style, inputs, reductions } = data.header;
  const [lost, judged, cut] = /** @type {const} */ (["lost", "judgedStacks", "cutStacks"]).map(
    (key) => sumOf(data, key)
  );
  /** @param {string} text @param {unknown} isBad */
  const chip = (text, isBad) =>
    button(text, () => store.set({ tab: "about" }), { class: isBad ? "chip bad" : "chip good" });
  const warnings = [
    ...inputs.flatMap(({ name, notes }) =>
      notes.filter((note) => note.isLoss).map(({ text }) => (inputs[1] ? `${name}: ${text}` : text))
    ),
    ...reductions.map((text) => `Reduced detail: ${text}`),
  ];
  const share = judged ? ` (${(Math.ceil((1000 * cut) / judged) / 10).toFixed(1)}%)` : "";
  const notSampled = sumOf(data, "notSampled");
  const unseen = (100 * notSampled) / (notSampled + sumOf(data, "clockSamples"));
  byId("title").textContent = title;
  byId("subtitle").textContent = style.subtitle || describeContent(data);
  fill(
    byId("health"),
    notSampled > 0 && chip(`${unseen.toFixed(1)}% not sampled`, true),
    (lost > 0 || judged > 0) && chip(`${formatCount(lost)} lost`, lost),
    cut > 0
      ? chip(`${counted(cut, "cut stack")}${share}`, true)
      : judged > 0 && chip("all stacks whole", false),
    reductions.length > 0 && chip("reduced detail", true)
  );
  fill(byId("warnings"), ...warnings.map((text) => make("li", {}, text)));
  byId("warnings").hidden = !warnings.length;
}

/** @param {Data} data */
export function showLegend({ waits, samples, runs, header }) {
  const reasons = [...new Set(waits.reason)].sort((a, b) => a - b);
  const states = [
    ...(samples.count || runs.count ? [RUNNING] : []),
    ...(waits.count ? [RUNNABLE] : []),
    ...reasons.filter((reason) => reason !== ENUM.REASON_PREEMPTED).map((id) => header.reasons[id]),
  ];
  fill(
    byId("legend"),
    ...states.map((state) => make("span", {}, swatch(stateColour(header, state)), state))
  );
}
