// The key below the map, to whatever is in view.
"use strict";

const KEY_ROW = 20;

/** Each band as the map draws it, with the voltages between them. */
function drawVoltageScale({ model: { bands }, bandsInView, frame }, top) {
  const mostDegree = (side) => Math.max(1, ...bandsInView.filter((band) => band.side === side).map(({ degree }) => degree));
  const scale = bands.scale(mostDegree);
  const step = Math.min(42, frame.width / scale.length);
  const parts = scale.flatMap(({ band: { colour, degree, side }, from }, index) => {
    const [x, y] = [index * step, top + 27];
    // Within the limits, the middle is tick enough.
    const hasTick = index > 0 && (degree > 0 || bands.within.indexOf(scale[index].band) % 2 === 0);
    const isLimit = degree === 0 ? scale[index - 1].band.degree > 0 : degree === 1 && side > 0;
    return [
      path("band", [segment([[x, y], [x + step, y]])], { stroke: colour, "stroke-width": 5 + 1.5 * degree }),
      degree > 0 && path("band", [triangle([x + step / 2, y], side, 6 + 1.2 * degree)], { fill: colour, stroke: "white" }),
      hasTick && path("tick", [segment([[x, y - 7], [x, y + 9]])], { stroke: INK, "stroke-width": isLimit ? 1.5 : 0.5 }),
      hasTick && label(formatNumber(from), [x, y + 22], { "text-anchor": "middle", "font-size": step < 36 ? 10 : 11, "font-weight": isLimit ? "bold" : "normal" }),
    ];
  });
  const title = "Voltage of the worst phase (pu), limits in bold";
  return { parts: [label(title, [0, top + 12]), ...parts], width: Math.max(step * scale.length, textWidth(title)), height: 56 };
}

/** Its `parts`, and the height at which it ends. The keys flow beside the scale, or below it. */
function drawLegend(drawing, mapHeight) {
  const top = mapHeight + 8;
  const scale = drawing.busAt.length ? drawVoltageScale(drawing, top) : { parts: [], width: -24, height: 0 };
  const isBeside = drawing.frame.width - scale.width > 300;
  const left = isBeside ? scale.width + 24 : 0;
  let [x, y] = [left, top + 8 + (isBeside ? 0 : scale.height)];
  const keys = Object.entries(LOOKS).filter(([key]) => drawing.used.has(key));
  const parts = keys.flatMap(([kind, { name, key }]) => {
    const look = drawing.used.get(kind);
    const width = 30 + textWidth(name);
    if (x > left && x + width > drawing.frame.width) [x, y] = [left, y + KEY_ROW];
    const weight = look["stroke-width"] > 10 ? { "stroke-width": 9, "stroke-linecap": "butt" } : { "stroke-width": Math.max(1, look["stroke-width"] ?? 1) };
    const entry = [path("key", [key([x + 11, y])], { ...look, ...weight }), label(name, [x + 26, y + 4])];
    x += width + 12;
    return entry;
  });
  return { parts: [...scale.parts, ...parts], bottom: Math.ceil(Math.max(top + scale.height, y + 12)) };
}
