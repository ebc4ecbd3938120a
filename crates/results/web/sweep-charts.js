// A sweep's figure over its keys: curves over numbers, bars over words, and a heat map over two keys.
"use strict";

const MOST_CURVES = 16;
const MOST_BARS = 60;
const MOST_HEAT_ROWS = 25;
// Pale to dark, so that it keeps its order in grey.
const HEAT_COLOURS = [[0, "#f4f8d8"], [0.3, "#a5dbb7"], [0.6, "#3aa4c2"], [1, "#1b2f75"]];

/** Sorts a sweep's points into columns, by the first key with numbers, and into curves, by the others. */
class SweepCharts {
  constructor({ keys: named, points, summary, is_comparison }) {
    // Two keys of one label are told apart by their names.
    const sharesLabel = (key) => named.some((other) => other !== key && other.label === key.label);
    const keys = named.map((key) => (sharesLabel(key) ? { ...key, label: key.name } : key));
    this.keysCaption = keysCaption(keys.slice(0, is_comparison ? -1 : undefined).filter((key) => key.label !== key.name));
    Object.assign(this, { keys, points, seeds: summary.seeds, isComparison: is_comparison });
    const all = points.map((_, point) => point);
    const valuesOf = (indices, point) => indices.map((key) => points[point][key]).join(", ");
    const count = (...indices) => new Set(all.map((point) => JSON.stringify(indices.map((key) => points[point][key])))).size;
    const varied = keys.map((_, key) => key).filter((key) => count(key) > 1);
    const along = varied.find((key) => keys[key].numbers) ?? varied[0] ?? (keys.length ? 0 : null);
    // In a list of points, a key has only one value for each of the first's.
    const tied = varied.filter((key) => key !== along && count(along, key) === count(along));
    const [onAxis, across] = [along == null ? [] : [along, ...tied], varied.filter((key) => key !== along && !tied.includes(key))];
    // A quantity's values are shown as typed, with their own units.
    const titleOf = ({ label, numbers, unit, bare_unit }) => withUnit(label, numbers && !unit ? bare_unit : "");
    const namesOf = (indices) => indices.map((key) => titleOf(keys[key])).join(", ");
    const grouped = (indices) => {
      const numbers = indices.length && keys[indices[0]].numbers;
      const order = numbers ? all.toSorted((a, b) => numbers[a] - numbers[b]) : all;
      return [...groupBy(order, (point) => valuesOf(indices, point))];
    };
    this.numeric = keys[along]?.numbers && keyAxis(keys[along], { chosen: true });
    if (this.numeric && tied.length) this.numeric.axis.title += `, with ${namesOf(tied)}`;
    [this.columnKeys, this.columns] = [namesOf(onAxis), grouped(onAxis)];
    this.columnOf = [];
    this.columns.forEach(([, members], column) => members.forEach((point) => (this.columnOf[point] = column)));
    const inOrder = ([name, members]) => [name, members.toSorted((a, b) => this.columnOf[a] - this.columnOf[b])];
    [this.curveKeys, this.curves] = [namesOf(across), grouped(across).map(inOrder)];
  }

  /** A point's values, each after the end of its key if there are several. */
  label = (point) => {
    const ends = this.keys.map(({ name }) => name.split(".").at(-1));
    const named = (value, key) => `${ends.indexOf(ends[key]) === ends.lastIndexOf(ends[key]) ? ends[key] : this.keys[key].name} ${value}`;
    return (this.keys.length > 1 ? this.points[point].map(named) : this.points[point]).join(", ");
  };

  /** Adds one chart, or for a figure that the page leads with all that fit. */
  add(parent, figure, { isLead }) {
    const fits = this.curves.length <= MOST_CURVES && (this.numeric || this.points.length <= MOST_BARS);
    const isGrid = this.curves.length > 1 && this.columns.length > 1 && !this.isComparison;
    const hasHeatMap = !fits || (isGrid && (isLead || this.curves.length > 6));
    const chart = { title: figure.title, note: `${figure.key}.`, table: () => this.rows(figure) };
    const cards = [];
    const card = () => (cards[cards.length] = add(parent, "div.card"));
    if (fits && (isLead || !hasHeatMap)) this[this.numeric ? "addCurves" : "addBars"](card(), figure, chart);
    if (hasHeatMap) this.addHeatMap(card(), figure, chart);
    addGaps(cards[0], figure, this.label, "means.csv");
    return cards[0];
  }

  /** The CSV file has each key as a number where it is one, and never as the place on an axis. */
  rows(figure) {
    const columns = this.keys.map((key, index) => (key.numbers ? keyAxis(key, { chosen: false }) : { title: key.name, values: this.points.map((it) => it[index]) }));
    const row = (_, point) => [...columns.map(({ values }) => values[point]), ...estimateCells(figure.means[point], figure.gaps[point]?.partial)];
    return [[...columns.map(({ title }) => title), ...estimateHeadings(figure.title, figure.unit)], ...this.points.map(row)];
  }

  addCurves(parent, figure, chart) {
    const [{ places, axis }, { seeds, label, curves }] = [this.numeric, this];
    const lookOf = (curve) => {
      const look = overlaid(curve, curves.length);
      return { ...look, width: 1 + look.width / 2 };
    };
    const traces = curves.flatMap(([name, points], curve) => meanTraces(figure, points, { places, label, seeds, name, look: lookOf(curve) }));
    const words = curves.flatMap(([, points], curve) => gapWords(figure, points, { places, axis, seeds, color: colour(curve) }));
    const annotations = [...groupBy(words, (word) => word.x).values()].flatMap((stack) => stack.map((word, index) => ({ ...word, xshift: 12 * (index - (stack.length - 1) / 2) })));
    const caption = meansCaption(seeds) + partialCaption(figure) + this.keysCaption;
    addChart(parent, { ...chart, caption, traces, x: axis, y: figureAxis(figure), height: 280, legendTitle: this.curveKeys, layout: { annotations } });
  }

  addBars(parent, figure, chart) {
    const thickness = 0.76 / this.curves.length;
    const traces = this.curves.flatMap(([name, points], curve) => {
      const bars = points.map((point) => {
        const [gap, estimate] = [figure.gaps[point], figure.means[point] ?? figure.gaps[point].partial];
        const words = [estimate && formatQuantity(estimate.mean, figure.unit), gap && shortGap(gap, this.seeds)].filter(Boolean).join(" in ");
        const place = this.columnOf[point] + thickness * (curve + 0.5) - 0.38;
        return { place, value: estimate?.mean, error: halfInterval(estimate), words, isOpen: Boolean(gap), color: colour(curve) };
      });
      return barTraces(bars, { name, thickness, unit: figure.unit });
    });
    const y = { title: this.columnKeys, labels: this.columns.map(([name]) => name) };
    const height = 70 + Math.max(110, this.columns.length * (14 + 20 * this.curves.length));
    const caption = meansCaption(this.seeds) + partialCaption(figure) + this.keysCaption;
    addChart(parent, { ...chart, caption, traces, x: barAxis(traces, withUnit(figure.label, figure.unit)), y, height, legendTitle: this.curveKeys, layout: { barmode: "overlay" } });
  }

  /** The cells are bars, since plotly.js would save its own heat map as pixels. */
  addHeatMap(parent, figure, chart) {
    const cells = this.curves.flatMap(([, points], row) => points.map((point) => ({ point, row })));
    const hasWords = this.columns.length <= 9 && this.curves.length <= MOST_HEAT_ROWS;
    const trace = (cells, wordsOf, marker) => ({
      type: "bar",
      x: cells.map(({ point }) => this.columnOf[point]),
      y: cells.map(() => 1),
      base: cells.map(({ row }) => row - 0.5),
      width: 1,
      text: hasWords ? cells.map(({ point }) => wordsOf(point)) : undefined,
      textposition: "inside",
      insidetextanchor: "middle",
      textangle: 0,
      hovertext: cells.map(({ point }) => plain(`${this.label(point)}: ${formatMean(figure, point)}`)),
      hoverinfo: "text",
      marker: { ...marker, line: { color: "white", width: hasWords ? 1.5 : 0 } },
    });
    const [whole, lacking] = [true, false].map((isWhole) => cells.filter(({ point }) => Boolean(figure.means[point]) === isWhole));
    const values = whole.map(({ point }) => figure.means[point].mean);
    const [cmin, cmax] = figureAxis(figure).range ?? [Math.min(...values), Math.max(...values)];
    const colorbar = { title: { text: uprightTitle(withUnit(figure.label, figure.unit)), side: "right" }, thickness: 14, outlinewidth: 0, exponentformat: "none", separatethousands: true };
    const number = (point) => formatNumber(figure.means[point].mean, IS_OFFSET.has(figure.unit) ? 5 : 3);
    const traces = [
      whole.length && trace(whole, number, { color: values, cmin, cmax, colorscale: HEAT_COLOURS, showscale: true, colorbar }),
      lacking.length && trace(lacking, (point) => shortGap(figure.gaps[point], this.seeds), { color: "#d5d9dd" }),
    ];
    const side = (title, groups, most) => {
      const tickvals = groups.map((_, index) => index).filter((index) => index % Math.ceil(groups.length / most) === 0);
      return { title, tickvals, ticktext: tickvals.map((index) => tickLabel(groups[index][0])), range: [-0.5, groups.length - 0.5], showgrid: false };
    };
    const grey = lacking.length ? " A cell is grey if some of its runs lack the figure." : "";
    addChart(parent, {
      ...chart,
      title: `${figure.title}, as a heat map`,
      caption: `${this.seeds > 1 ? `Means of ${this.seeds} seeds` : "One seed"}, in a cell of equal size for each point.${grey}${this.keysCaption}`,
      traces: traces.filter(Boolean),
      x: side(this.columnKeys, this.columns, 12),
      y: side(this.curveKeys, this.curves, MOST_HEAT_ROWS),
      height: Math.max(320, 70 + 22 * Math.min(this.curves.length, MOST_HEAT_ROWS)),
      layout: { barmode: "overlay" },
    });
  }
}
