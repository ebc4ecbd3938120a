// A chart as an SVG file for a paper. It has the same size whatever the window's.
"use strict";

const SAVED_WIDTH = 680;
const SAVED_HEIGHT = 340;
const SAVED_MARGIN = 12;

/** The name and colour of each kind of shaded span that is in view. */
function shadings({ shapes = [], xaxis: { range } }) {
  const inView = shapes.filter(({ name, x0, x1 }) => name && Math.max(x0, x1) >= Math.min(...range) && Math.min(x0, x1) <= Math.max(...range));
  return new Map(inView.map(({ name, fillcolor }) => [name, fillcolor]));
}

/** The chart drawn anew out of sight, with its present ranges and without its hidden curves. */
async function redrawnSvg(plot, height) {
  const data = structuredClone(plot.data).map((trace) => ({ ...trace, visible: (trace.visible ?? true) === true }));
  const layout = structuredClone(plot.layout);
  const showlegend = data.some(isInLegend);
  Object.assign(layout, { showlegend, autosize: true, width: undefined, height: undefined });
  layout.font.size = 14;
  layout.margin = { l: 64, r: 24, t: showlegend ? LEGEND_ROW + 4 : 12, b: 52 };
  for (const axis of [layout.xaxis, layout.yaxis]) {
    Object.assign(axis, { automargin: true, showline: true, linecolor: SOFT, ticks: "outside", tickcolor: SOFT, ticklen: 4 });
  }
  const copy = add(document.body, "div.unseen");
  Object.assign(copy.style, { width: `${SAVED_WIDTH - 8}px`, height: `${height + (showlegend ? LEGEND_ROW - 8 : 0)}px` });
  try {
    await Plotly.newPlot(copy, data, layout, { staticPlot: true });
    await fitLegend(copy, height);
    return Plotly.Snapshot.toSVG(copy);
  } finally {
    Plotly.purge(copy);
    copy.remove();
  }
}

/** The lines of a text within the figure's width. A word that is too long for one is broken. */
function wrapped(text, font, x) {
  const ruler = Object.assign(element("canvas").getContext("2d"), { font });
  const fits = (line) => ruler.measureText(line).width <= SAVED_WIDTH - SAVED_MARGIN - x;
  const lines = [""];
  // XML has no way to write control characters.
  const words = text.replace(/[\0-\x1f]/g, " ").match(/\S+\s*/g) ?? [];
  for (const piece of words.flatMap((word) => (fits(word) ? [word] : [...word]))) {
    if (fits(lines.at(-1) + piece.trimEnd())) lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  return lines.map((line) => line.trimEnd()).filter(Boolean);
}

/** The chart with its title above, and the key to its shading and its caption below, as SVG text. */
async function chartSvg(plot, { title, caption = "", height }) {
  await plot.drawn;
  const svg = new DOMParser().parseFromString(await redrawnSvg(plot, height), "image/svg+xml").documentElement;
  const make = (tag, attributes, ...children) => {
    const made = svg.ownerDocument.createElementNS(svg.namespaceURI, tag);
    Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
    made.append(...children);
    return made;
  };
  let y = 6;
  const paragraph = (text, size, weight, fill, x = SAVED_MARGIN) =>
    wrapped(text, `${weight} ${size}px ${FONT}`, x).map((line) => {
      y += size + 4;
      return make("text", { x, y, fill, "font-family": FONT, "font-size": size, "font-weight": weight }, line);
    });
  const above = paragraph(title, 16, "bold", INK);
  const chart = make("g", { transform: `translate(8,${y + 6})` }, ...svg.childNodes);
  y += Number(svg.getAttribute("height")) + 4;
  const key = ([name, fill]) => [
    make("rect", { x: SAVED_MARGIN, y: y + 5, width: 18, height: 13, fill, "fill-opacity": 0.1, stroke: fill, "stroke-opacity": 0.6 }),
    ...paragraph(`Shaded: ${name}`, 13, "normal", INK, SAVED_MARGIN + 26),
  ];
  const below = [...[...shadings(plot.layout)].flatMap(key), ...paragraph(caption, 12, "normal", SOFT)];
  const size = { width: SAVED_WIDTH, height: y + 8 };
  const whole = make("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` }, make("rect", { ...size, fill: "white" }), chart, ...above, ...below);
  return new XMLSerializer().serializeToString(whole);
}
