// The pieces of the map's SVG. A place on the screen is [x, y] in pixels, with y downwards.
"use strict";

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children.flat().filter(Boolean));
  return made;
}

const point = ([x, y]) => `${Math.round(10 * x) / 10} ${Math.round(10 * y) / 10}`;
const segment = ([a, b]) => `M${point(a)}L${point(b)}`;
const dot = (place) => `M${point(place)}h0.01`;
const polygon = ([x, y], corners, size) => `M${corners.map(([u, v]) => point([x + size * u, y + size * v])).join("L")}z`;
const square = (place, half) => polygon(place, [[-1, -1], [1, -1], [1, 1], [-1, 1]], half);
const triangle = (place, side, size) => polygon(place, [[-1, 0.7 * side], [1, 0.7 * side], [0, -1.1 * side]], size);
const circle = ([x, y], r) => `M${point([x - r, y])}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;

/** All pieces of one look share a path, which keeps thousands of them quick. With none there is none. */
function path(name, pieces, look) {
  return pieces.length > 0 && svgElement("path", { "data-name": name, d: pieces.join(""), fill: "none", ...look });
}

/** XML has no way to write control characters. */
function label(text, [x, y], look = {}) {
  return svgElement("text", { x: x.toFixed(1), y: y.toFixed(1), ...look }, text.replace(/[\0-\x1f]/g, " "));
}

const textRuler = element("canvas").getContext("2d");

function textWidth(text, weight = "normal") {
  textRuler.font = `${weight} ${MAP_FONT_SIZE}px ${FONT}`;
  return textRuler.measureText(text).width;
}

function isWithin([x, y], { width, height }) {
  return x >= 0 && x <= width && y >= 0 && y <= height;
}

/** The part of a line that is within a frame, or null (Liang and Barsky's clipping). */
function clipped(a, b, frame) {
  if (isWithin(a, frame) && isWithin(b, frame)) return [a, b];
  let [from, until] = [0, 1];
  for (const [axis, size] of [[0, frame.width], [1, frame.height]]) {
    const run = b[axis] - a[axis];
    if (run === 0 && (a[axis] < 0 || a[axis] > size)) return null;
    if (run === 0) continue;
    const [enters, leaves] = [-a[axis] / run, (size - a[axis]) / run];
    [from, until] = [Math.max(from, Math.min(enters, leaves)), Math.min(until, Math.max(enters, leaves))];
  }
  return from < until ? [from, until].map((share) => [a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])]) : null;
}

/** A frame cut into square cells, each of which keeps the highest value that is put on it. */
class Cells {
  constructor({ width, height }, size) {
    Object.assign(this, { size, columns: Math.floor(width / size) + 1, rows: Math.floor(height / size) + 1 });
    this.values = new Uint8Array(this.columns * this.rows);
  }

  /** Gives the value that the cell had. The place must be within the frame. */
  put(x, y, value) {
    const cell = Math.trunc(y / this.size) * this.columns + Math.trunc(x / this.size);
    const before = this.values[cell];
    if (value > before) this.values[cell] = value;
    return before;
  }

  putLine([[x0, y0], [x1, y1]], value) {
    const steps = Math.ceil(Math.max(Math.abs(x1 - x0), Math.abs(y1 - y0)) / this.size) || 1;
    for (let step = 0; step <= steps; step++) this.put(x0 + ((x1 - x0) * step) / steps, y0 + ((y1 - y0) * step) / steps, value);
  }

  /** How many cells of a box within the frame have a value. */
  countIn({ left, right, top, bottom }) {
    let count = 0;
    for (let y = top; y <= bottom; y += this.size) {
      for (let x = left; x <= right; x += this.size) count += this.put(x, y, 0) > 0;
    }
    return count;
  }

  /** For each value, the pieces of a path that fills its cells. */
  areas() {
    const { size, columns, values } = this;
    const pieces = [];
    for (let cell = 0, end; cell < values.length; cell = end) {
      for (end = cell + 1; end % columns && values[end] === values[cell]; ) end++;
      const length = size * (end - cell);
      if (values[cell]) (pieces[values[cell]] ??= []).push(`M${size * (cell % columns)} ${size * Math.floor(cell / columns)}h${length}v${size}h${-length}z`);
    }
    return pieces;
  }
}
