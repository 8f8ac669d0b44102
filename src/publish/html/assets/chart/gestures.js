// What the mouse, fingers and keys do to a chart.

/** @import { Chart } from "./chart.js" */

/** A shorter drag is a click. */
const DRAG_PIXELS = 6;

/** @param {Chart} chart @returns {void} */
function listenToPointers(chart) {
  const { canvas } = chart;
  /** Where each pointer went down, or for a finger where it last was. @type {Map<number, number>} */
  const pressed = new Map();
  const xOf = (/** @type {MouseEvent} */ event) => event.clientX - canvas.getBoundingClientRect().left;
  const pointOf = (/** @type {MouseEvent} */ event) => ({
    x: xOf(event),
    y: event.clientY - canvas.getBoundingClientRect().top,
  });

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    pressed.set(event.pointerId, xOf(event));
    canvas.setPointerCapture(event.pointerId);
    chart.choose(chart.frame.rowMeant(pointOf(event)));
  });
  canvas.addEventListener("pointermove", (event) => {
    const [x, from] = [xOf(event), pressed.get(event.pointerId)];
    if (event.pointerType !== "touch" || from === undefined) return chart.hover(pointOf(event), from);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    pressed.set(event.pointerId, x);
    if (other === undefined) chart.choose(chart.frame.rowMeant(pointOf(event)));
    else
      chart.zoom(Math.max(20, Math.abs(from - other)) / Math.max(20, Math.abs(x - other)), chart.frame.rowUnder(other));
  });
  canvas.addEventListener("pointerup", (event) => {
    const [x, from] = [xOf(event), pressed.get(event.pointerId)];
    pressed.delete(event.pointerId);
    if (event.pointerType === "touch" || from === undefined || Math.abs(x - from) < DRAG_PIXELS) return;
    chart.showRows(chart.frame.rowUnder(Math.min(x, from)), chart.frame.rowUnder(Math.max(x, from)) + 1);
    chart.hover(pointOf(event));
  });
  canvas.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => chart.hover(undefined));
  canvas.addEventListener("dblclick", () => chart.run("all"));
  // A plain wheel is left to scroll the page. A touchpad's pinch comes as a wheel with Ctrl.
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      chart.zoom(Math.exp(Math.max(-0.4, Math.min(0.4, event.deltaY / 100))), chart.frame.rowUnder(xOf(event)));
    },
    { passive: false },
  );
}

/** @param {Chart} chart @returns {void} */
function listenToKeys(chart) {
  chart.canvas.addEventListener("keydown", (event) => {
    const { first, end } = chart.frame;
    const stride = event.shiftKey ? 10 : 1;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => chart.choose(chart.row - stride),
      ArrowRight: () => chart.choose(chart.row + stride),
      PageUp: () => chart.choose(chart.row - (end - first)),
      PageDown: () => chart.choose(chart.row + (end - first)),
      Home: () => chart.choose(0),
      End: () => chart.choose(Infinity),
      "+": () => chart.run("in"),
      "=": () => chart.run("in"),
      "-": () => chart.run("out"),
      0: () => chart.run("all"),
      Escape: () => chart.run("latest"),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

/** @param {Chart} chart @returns {void} */
export function listenToGestures(chart) {
  listenToPointers(chart);
  listenToKeys(chart);
}
