// Dragging moves the map. A double click, a pinch or Ctrl with the wheel zooms. A click or tap chooses.
"use strict";

// A press that moves no further than this is a click.
const CLICK_PIXELS = 6;

function followPointer(view) {
  const { frame, svg } = view;
  const tip = Object.assign(add(frame, "div.tip"), { hidden: true });
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = svg.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const thingAt = (event) => view.drawing.thingAt(placeOf(event), event.pointerType === "touch" ? 28 : 14);
  const pressed = new Map();
  let travelled = 0;

  const showTip = (event) => {
    const [thing, [x, y]] = [thingAt(event), placeOf(event)];
    tip.hidden = !thing;
    svg.style.cursor = thing ? "pointer" : "";
    if (!thing) return;
    tip.textContent = view.describe(thing);
    Object.assign(tip.style, { left: `${Math.max(0, Math.min(x + 10, frame.clientWidth - tip.offsetWidth))}px`, top: `${y + 16}px` });
  };
  const grip = () => {
    const { centre, width, height } = boundsOf([...pressed.values()]);
    return { centre, span: Math.hypot(width, height) };
  };
  svg.onpointerdown = (event) => {
    if (event.button !== 0) return;
    travelled = pressed.size ? Infinity : 0;
    pressed.set(event.pointerId, placeOf(event));
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => {
    if (!pressed.has(event.pointerId)) return showTip(event);
    const before = grip();
    pressed.set(event.pointerId, placeOf(event));
    const after = grip();
    const shift = after.centre.map((value, axis) => value - before.centre[axis]);
    travelled += Math.hypot(...shift);
    if (travelled <= CLICK_PIXELS) return;
    tip.hidden = true;
    view.move(before.span && after.span ? after.span / before.span : 1, before.centre, shift);
  };
  svg.onpointerup = (event) => {
    const isClick = pressed.delete(event.pointerId) && travelled <= CLICK_PIXELS && isWithin(placeOf(event), view.camera);
    if (isClick) view.show({ chosen: thingAt(event) });
  };
  svg.onpointercancel = (event) => pressed.delete(event.pointerId);
  svg.onpointerleave = () => (tip.hidden = true);
  svg.ondblclick = (event) => view.move(2, placeOf(event));
  svg.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.move(event.deltaY < 0 ? 1.25 : 0.8, placeOf(event));
  };
  // Two fingers belong to the map, even where one scrolls the page.
  svg.addEventListener("touchstart", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
}
