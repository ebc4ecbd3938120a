// Means over seeds, for every experiment. A mean over only some of the runs is never shown as the mean.
"use strict";

const MOST_GAPS = 12;
const ESTIMATE_COLUMNS = ["Mean", "95 % low", "95 % high", "Runs with the figure", "Mean of only those", "Its 95 % low", "Its 95 % high"];

/** The scenario's file, and what was set in it. */
function describeScenario({ scenario, set }) {
  return scenario ? `${scenario}${set.length ? ` with ${set.join(", ")}` : ""}` : "";
}

function scenarioName({ scenario }) {
  return scenario?.replace(/\.toml$/, "");
}

function addRunWarnings(warnings) {
  if (warnings.length) addWarning([`${counted(warnings.length, "warning")}:`, ...warnings].join("\n"));
}

function halfInterval(estimate) {
  return estimate?.interval ? estimate.interval[1] - estimate.mean : NaN;
}

function errorBars(estimates, color) {
  return { array: estimates.map(halfInterval), thickness: 1.2, width: 4, color };
}

/** Such as "14.3 % ± 2". */
function formatEstimate(estimate, unit, format = formatQuantity) {
  const half = halfInterval(estimate);
  return format(estimate.mean, unit) + (half > 1e-9 * Math.abs(estimate.mean) ? ` ± ${formatNumber(half, 2)}` : "");
}

/** A figure at one point, with how many runs gave it unless all did. */
function formatMean({ means, gaps, unit }, point) {
  const gap = gaps[point];
  if (!gap) return formatEstimate(means[point], unit);
  return gap.partial ? `${formatQuantity(gap.partial.mean, unit)} in ${gap.runs}` : `given by ${gap.runs}`;
}

/** In a word or two, what a point has in place of its mean. */
function shortGap({ partial, runs, never }, seeds) {
  if (partial) return `${partial.runs} of ${seeds}`;
  return never === seeds ? "never" : (runs.match(/; \d+ (failed|not run)$/)?.[1] ?? "no value");
}

function meansCaption(seeds) {
  return seeds > 1 ? `Means of ${seeds} seeds, with 95 % confidence intervals.` : "One seed.";
}

function partialCaption({ gaps }) {
  return gaps.some((gap) => gap?.partial) ? " An open mark is the mean of only those runs that gave the figure." : "";
}

/** The headings of `estimateCells`, with the figure's name and unit. */
function estimateHeadings(title, unit) {
  return [withUnit(`${title}, mean`, unit), ...ESTIMATE_COLUMNS.slice(1)];
}

function estimateCells(whole, partial) {
  const cells = (estimate) => [estimate?.mean, ...(estimate?.interval ?? [null, null])];
  return [...cells(whole), (whole ?? partial)?.runs ?? 0, ...cells(partial)];
}

/** A curve through the means at `points`, and open circles where only some runs gave the figure. */
function meanTraces(figure, points, { places, label, seeds, name, look: { color, width, dash, symbol, growth } }) {
  const trace = (points, estimateOf) => ({
    name,
    legendgroup: color,
    x: points.map((point) => places[point]),
    y: points.map((point) => estimateOf(point)?.mean ?? null),
    error_y: errorBars(points.map(estimateOf), color),
    text: points.map((point) => `${label(point)}: ${formatMean(figure, point)}`),
    hoverinfo: "text",
  });
  const size = (points.length > 40 ? 3 : 7) + growth * 0.7;
  const whole = { ...trace(points, (point) => figure.means[point]), mode: "lines+markers", line: { color, width, dash }, marker: { color, symbol, size } };
  const partial = points.filter((point) => figure.gaps[point]?.partial);
  if (!partial.length) return [whole];
  // The count is drawn too, so that a saved chart keeps it.
  const textposition = partial.map((point) => (places[point] === Math.max(...places) ? "middle left" : "middle right"));
  const counts = { customdata: partial.map((point) => shortGap(figure.gaps[point], seeds)), texttemplate: "%{customdata}", textposition, cliponaxis: false };
  const marker = { symbol: "circle-open", size: 9, color };
  return [whole, { ...trace(partial, (point) => figure.gaps[point].partial), mode: "markers+text", marker, showlegend: false, ...counts }];
}

/** A word along the top for each point that has no number, so that a curve does not just end. */
function gapWords(figure, points, { places, axis, seeds, color }) {
  const empty = points.filter((point) => figure.gaps[point] && !figure.gaps[point].partial);
  return empty.map((point) => ({
    // On a logarithmic axis plotly.js places an annotation by its exponent.
    x: axis.type === "log" ? Math.log10(places[point]) : places[point],
    y: 1,
    yref: "paper",
    yanchor: "top",
    text: shortGap(figure.gaps[point], seeds),
    textangle: -90,
    showarrow: false,
    font: { color, size: 11 },
  }));
}

/** The figure's axis. One that is constant but for rounding gets a range that does not magnify that. */
function figureAxis({ label, unit, means, gaps }) {
  const estimates = means.map((mean, point) => mean ?? gaps[point].partial).filter(Boolean);
  const ends = estimates.flatMap(({ mean, interval }) => interval ?? [mean]);
  const [low, high, title] = [Math.min(...ends), Math.max(...ends), withUnit(label, unit)];
  if (!ends.length) return { title, range: [0, 1], showticklabels: false };
  if (high - low <= 1e-6 * Math.abs(high)) return { title, range: [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)] };
  if (spansDecades(ends) && isGeometric(estimates.map((it) => it.mean))) return { title, ...LOG_AXIS };
  // The words of `gapWords` need room above the curves.
  return estimates.length < means.length ? { title, autorangeoptions: { include: high + 0.4 * (high - low) } } : { title };
}

/** For each point at which some run lacks the figure: how many gave it, and why the others did not. */
function addGaps(parent, { gaps }, label, rest) {
  const points = gaps.flatMap((gap, point) => (gap ? [point] : []));
  parent.append(...points.slice(0, MOST_GAPS).map((point) => element("p.note.gap", `${label(point) || "In all"}: given by ${gaps[point].runs}.`)));
  if (points.length > MOST_GAPS) add(parent, "p.note", `And ${counted(points.length - MOST_GAPS, "more point")}; ${rest} has them all.`);
}
