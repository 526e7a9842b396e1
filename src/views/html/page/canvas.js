// Canvas helpers for the timeline and the flame graph: scaling for the screen, boxes and labels.

/** @typedef {CanvasRenderingContext2D} Pen */

export const FONT = '11px system-ui, "Segoe UI", Roboto, "DejaVu Sans", sans-serif';
const NARROWEST_LABEL = 22;

/**
 * Gives the canvas this size in CSS pixels, and clears it.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function preparePen(canvas, width, height) {
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = FONT;
  pen.textBaseline = "middle";
  return pen;
}

/** @param {Pen} pen @param {string} colour @param {[number, number, number, number]} box */
export function fillBox(pen, colour, ...box) {
  pen.fillStyle = colour;
  pen.fillRect(...box);
}

/**
 * Writes as much of the text as fits. `y` is its middle.
 * @param {Pen} pen @param {string} colour @param {string} text
 * @param {number} x @param {number} y @param {number} room
 */
export function writeLabel(pen, colour, text, x, y, room) {
  if (room < NARROWEST_LABEL) return;
  let shown = text.slice(0, Math.ceil(room / 2));
  for (let width; shown.length > 2 && (width = pen.measureText(shown).width) > room;) {
    shown = `${shown.slice(0, Math.max(1, Math.floor((shown.length * room) / width) - 1))}…`;
  }
  pen.fillStyle = colour;
  pen.fillText(shown, x, y + 0.5);
}

/** @param {MouseEvent} event @param {HTMLElement} element */
export function pointIn(event, element) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/**
 * Scrolls no further than it takes to show the pixels from `top` on.
 * @param {HTMLElement} scroller @param {number} top @param {number} height
 */
export function scrollToShow(scroller, top, height) {
  const lowest = top + height - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), top);
}
