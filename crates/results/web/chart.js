// Charts in one style, drawn by plotly.js.
"use strict";

const INK = "#1b2733";
const SOFT = "#5b6875";
const RULE = "#e6eaee";
const RED = "#c0362c";
const FONT = "Helvetica, Arial, sans-serif";
// The first six stay apart with the usual colour-vision deficiencies.
const COLOURS = ["#1f6fb2", "#e08214", "#1d9a78", "#b5568f", "#56b4e9", "#5b6875", "#8c6d31", "#7b52c7", "#a6a620", "#d9534f"];

const CURVE_DASHES = ["solid", "solid", "9px,5px", "3px,4px", "12px,4px,3px,4px", "5px,9px"];
const CURVE_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x"];
// The legend's first row has this much room from the start.
const LEGEND_ROW = 30;

/** No two indices share a colour: past the palette, hues step by the golden angle. */
function colour(index) {
  if (index < COLOURS.length) return COLOURS[index];
  return `hsl(${((index * 137.508) % 360).toFixed(1)}, 65%, ${[28, 44, 60][index % 3]}%)`;
}

/**
 * How to draw one of `count` curves that may coincide. Each is narrower than those beneath it, and
 * from the third on it has gaps, so that none hides another and they stay apart in grey.
 */
function overlaid(index, count) {
  const beneath = count > 1 ? 1 - index / (count - 1) : 0;
  return {
    color: colour(index),
    width: 1.5 + beneath * Math.min(3.5, 1 + count / 1.5),
    dash: CURVE_DASHES[index < 2 ? index : 2 + ((index - 2) % (CURVE_DASHES.length - 2))],
    symbol: CURVE_SYMBOLS[index % CURVE_SYMBOLS.length],
    growth: beneath * Math.min(6, 2 * count),
  };
}

/** plotly.js reads tags, entities and templates in its labels; this keeps a text from being any. */
function plain(text) {
  // Saving as SVG decodes entities a second time, which an invisible word joiner prevents.
  const joined = String(text).replace(/&(?=\S*;)/g, "&\u2060");
  return joined.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Names mostly differ at their ends, so a long one loses its middle. */
function tickLabel(label) {
  return plain(label.length > 28 ? `${label.slice(0, 16)}…${label.slice(-11)}` : label);
}

/** A long title of an upright axis takes two lines, since a chart is not as tall as it is wide. */
function uprightTitle(title) {
  const middle = title.length > 26 ? title.indexOf(" ", title.length / 2 - 4) : -1;
  return middle < 0 ? plain(title) : `${plain(title.slice(0, middle))}<br>${plain(title.slice(middle + 1))}`;
}

/** An axis from plotly.js's own options, with a `title` and perhaps `labels` for 0, 1, 2 and so on. */
function axis({ title, labels, ...options }) {
  const named = labels && {
    tickvals: labels.map((_, index) => index),
    ticktext: labels.map(tickLabel),
    range: [labels.length - 0.5, -0.5],
    showgrid: false,
    fixedrange: true,
  };
  const style = { gridcolor: RULE, linecolor: "#b9c2cb", zeroline: false, exponentformat: "none", separatethousands: true };
  return { type: "linear", title: { text: plain(title ?? ""), standoff: 8 }, automargin: true, ...style, ...named, ...options };
}

/** A label with its unit, as an axis or a column has it. */
function withUnit(label, unit) {
  return unit ? `${label} (${unit})` : label;
}

function isInLegend(trace) {
  return Boolean(trace.name) && trace.showlegend !== false && trace.visible !== false;
}

/** Makes a drawn chart as tall as `height` and its whole legend, which plotly.js would scroll. */
function fitLegend(plot, height) {
  const legend = Math.ceil(plot.querySelector(".legend .scrollbox")?.getBBox().height ?? 0) + 10;
  // A legend may take half of a chart at most.
  const needed = Math.max(height + legend - 8, 2 * legend + 20);
  if (legend <= LEGEND_ROW && !plot.isGrown) return;
  plot.isGrown = true;
  if (Math.abs(plot.clientHeight - needed) < 2) return;
  plot.style.height = `${needed}px`;
  return Plotly.relayout(plot, { autosize: true });
}

/** A swipe scrolls the page, since plotly.js sees a touch only after the button that this gives. */
function touchZoomButton(plot) {
  const toggle = button("Zoom", () => toggle.setAttribute("aria-pressed", !isOn()));
  const isOn = () => toggle.getAttribute("aria-pressed") === "true";
  toggle.classList.add("touch-only");
  toggle.setAttribute("aria-pressed", false);
  plot.addEventListener("touchstart", (event) => isOn() || event.stopPropagation(), { capture: true, passive: true });
  plot.drawn.then(() => plot.on("plotly_relayout", () => toggle.setAttribute("aria-pressed", false)));
  return toggle;
}

/**
 * Draws a chart and gives its element. `traces` are plotly.js's; their `name` and `text` may be
 * any text, and so may the titles. A `hovertemplate` must hold no user's text.
 *
 * The `note` is for the page, and the `caption` for the page and the saved figure. A shape of the
 * `layout` that has a `name` gets a key there. `table` gives the rows of the CSV file, which are
 * otherwise the traces' points. Resetting the zoom also resets the charts in `zoomsWith`.
 */
function addChart(parent, { title, note, caption, traces, x, y, height = 230, layout = {}, legendTitle, table, zoomsWith = [] }) {
  const plot = element("div.plot");
  const data = traces.map((trace) => ({ ...trace, showlegend: isInLegend(trace), name: plain(trace.name ?? ""), text: trace.text?.map(plain) }));
  const hasLegend = traces.filter(isInLegend).length > 1;
  const [xaxis, yaxis] = [axis(x), axis(y)];
  yaxis.title.text = uprightTitle(y.title ?? "");
  const zoomedOut = (name, { range }) => (range ? { [`${name}.range`]: [...range] } : { [`${name}.autorange`]: true });
  const home = { ...zoomedOut("xaxis", xaxis), ...zoomedOut("yaxis", yaxis) };
  plot.zoomOut = () => Plotly.relayout(plot, structuredClone(home));
  const resetZoom = () => Promise.all([...new Set([plot, ...zoomsWith])].map((it) => it.zoomOut()));
  plot.style.height = `${height + (hasLegend ? LEGEND_ROW - 8 : 0)}px`;
  const style = {
    font: { family: FONT, size: 12, color: INK },
    margin: { l: 72, r: 14, t: hasLegend ? LEGEND_ROW : 10, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", title: { text: plain(legendTitle ?? ""), side: "top" } },
    showlegend: hasLegend,
    hovermode: "closest",
    hoverlabel: { namelength: 60 },
    colorway: COLOURS,
  };
  // The width of a column is known only once its neighbours are there.
  const config = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false };
  plot.drawn = Promise.resolve().then(async () => {
    await Plotly.newPlot(plot, data, { ...style, xaxis, yaxis, ...layout }, config);
    await fitLegend(plot, height);
    plot.on("plotly_doubleclick", resetZoom);
    plot.on("plotly_relayout", () => fitLegend(plot, height));
  });
  const shown = () => traces.filter((_, index) => (plot.data[index].visible ?? true) === true);
  const toSvg = () => chartSvg(plot, { title, caption, height: y.labels ? height + 20 : Math.max(height, SAVED_HEIGHT) });
  const toRows = table ?? (() => rowsOfTraces(shown(), x, y));
  const notes = [note, caption].filter(Boolean).join(" ");
  addFigure(parent, { title, note: notes, resetZoom, toSvg, toRows, buttons: [touchZoomButton(plot)] }, plot);
  return plot;
}

/** A row for each point. A trace's `fullName` tells it from others that share its entry in the legend. */
function rowsOfTraces(traces, x, y) {
  const [hasNames, hasText] = [traces.some((it) => it.fullName || it.name), traces.some((it) => it.text && it.type !== "bar")];
  const row = (name, cells, text) => [...(hasNames ? [name] : []), ...(y.labels ? cells.reverse() : cells), ...(hasText ? [text] : [])];
  const cell = ({ labels }, value) => labels?.[value] ?? value;
  const rowsOf = (trace) =>
    trace.x.flatMap((value, index) => (value == null ? [] : [row(trace.fullName ?? trace.name, [cell(x, value), cell(y, trace.y[index])], trace.text?.[index])]));
  return [row("Curve", [x.title ?? "Name", y.title ?? "Name"], "Note"), ...traces.flatMap(rowsOf)];
}

/** Horizontal bars from `[label, value]` pairs, the first on top. */
function addBars(parent, { title, note, bars, axisTitle, fill = colour(0) }) {
  const trace = {
    type: "bar",
    orientation: "h",
    x: bars.map(([, value]) => value),
    y: bars.map((_, index) => index),
    text: bars.map(([, value]) => formatNumber(value, 3)),
    width: 0.6,
    textposition: "outside",
    cliponaxis: false,
    marker: { color: fill },
    hoverinfo: "skip",
  };
  const x = { title: axisTitle, range: [0, 1.15 * Math.max(...trace.x) || 1] };
  addChart(parent, { title, note, traces: [trace], x, y: { labels: bars.map(([label]) => label) }, height: 64 + 30 * bars.length });
}

const LOG_AXIS = { type: "log", dtick: 1, tickformat: ",~g" };

/** Whether values need a logarithmic axis, and can all be shown on one. */
function spansDecades(values) {
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  return least > 0 && values.some((value) => value > 100 * least);
}
