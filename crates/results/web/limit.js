// The page of a limit: how far a key can go, and what each value that was tried gave.
"use strict";

const limit = readData("limit");
const { probes, holds_at, fails_at, monotonic } = limit.answer;
const scale = keyAxis(limit.key, { chosen: false });
const everyProbe = probes.map((_, probe) => probe);

function answer() {
  const condition = `${limit.condition} holds in at least ${formatShare(limit.share, 1)} % of the seeds`;
  if (holds_at == null) return `${limit.condition} fails already at ${limit.key.name} = ${fails_at}.`;
  if (fails_at == null) return `${condition} at every value tried, as far as ${limit.key.name} = ${holds_at}.`;
  return `${condition} as far as ${limit.key.name} = ${holds_at}, and fails at ${fails_at}.`;
}

function probeTile(label, value, isBad) {
  const probe = probes.find((it) => it.value === value);
  return probe && { label, value, note: `held in ${Math.round(probe.share * limit.seeds)} of ${counted(limit.seeds, "seed")}`, isBad };
}

/** A dashed line across the chart. */
function level(name, value) {
  return { name, x: scale.axis.range, y: [value, value], mode: "lines", line: { color: RED, width: 1.2, dash: "dash" }, hoverinfo: "skip" };
}

/** Shades the bracket, which may be too narrow to see without its edges. */
function bracket() {
  const [x0, x1] = [holds_at, fails_at].map((value) => scale.places[probes.findIndex((probe) => probe.value === value)]);
  const shape = { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: colour(1), opacity: 0.4, line: { color: colour(1), width: 1.5 } };
  return { shapes: x0 == null || x1 == null ? [] : [{ ...shape, name: `the limit, between ${holds_at} and ${fails_at}` }] };
}

function addShares(parent) {
  const marks = (name, holds, marker) => {
    const own = everyProbe.filter((probe) => probes[probe].holds === holds);
    const [x, y] = [own.map((probe) => scale.places[probe]), own.map((probe) => 100 * probes[probe].share)];
    return own.length && { name, x, y, mode: "markers", marker, text: own.map((probe) => probes[probe].value), hovertemplate: "%{text}: %{y:.4~g} %<extra></extra>" };
  };
  const traces = [
    marks("holds", true, { color: colour(0), size: 8 }),
    marks("fails", false, { color: RED, size: 8, symbol: "x" }),
    level(`needed: ${formatShare(limit.share, 1)} %`, 100 * limit.share),
  ];
  const row = (probe, index) => [scale.values[index], tidy(100 * probe.share), probe.holds ? "yes" : "no", probe.failed_runs, probe.runs_without_figure];
  const y = { title: "Seeds in which it held (%)", range: [-5, 105] };
  const table = () => [[scale.title, y.title, "Holds", "Failed runs", "Runs without a figure"], ...probes.map(row)];
  const caption = `${limit.condition}, with ${counted(limit.seeds, "seed")} at each value.${keysCaption([limit.key])}`;
  addChart(parent, { title: "Where the condition holds", caption, traces: traces.filter(Boolean), x: scale.axis, y, height: 280, layout: bracket(), table });
}

function addReading(parent, figure) {
  const [{ places, axis }, { seeds }, { extremes, bound, unit }] = [scale, limit, figure];
  const label = (probe) => probes[probe].value;
  const extreme = (end) => ({
    name: "lowest and highest run",
    legendgroup: "extremes",
    showlegend: end === 0,
    x: places,
    y: extremes.map((ends) => ends?.[end] ?? null),
    mode: "lines",
    line: { color: SOFT, width: 1, dash: "dot" },
    hoverinfo: "y",
  });
  const means = meanTraces(figure, everyProbe, { places, label, seeds, name: seeds > 1 ? "mean" : "result", look: overlaid(0, 1) });
  const traces = [...means, ...(seeds > 1 ? [extreme(0), extreme(1)] : []), level(`bound: ${formatQuantity(bound, unit)}`, bound)];
  const annotations = gapWords(figure, everyProbe, { places, axis, seeds, color: colour(0) });
  const row = (probe) => [scale.values[probe], ...estimateCells(figure.means[probe], figure.gaps[probe]?.partial), ...(extremes[probe] ?? [null, null])];
  const table = () => [[scale.title, ...estimateHeadings(figure.label, unit), "Lowest run", "Highest run"], ...everyProbe.map(row)];
  const caption = `${meansCaption(seeds)}${partialCaption(figure)}${seeds > 1 ? " The condition is judged run by run." : ""}${keysCaption([limit.key])}`;
  const y = { title: withUnit(figure.label, unit) };
  addChart(parent, { title: figure.label, note: `${figure.key}.`, caption, traces, x: axis, y, height: 280, layout: { ...bracket(), annotations }, table });
  addGaps(parent, figure, label, "the table below");
}

function addLimit() {
  const size = `${counted(probes.length, "value")} tried, and ${counted(limit.seeds, "seed")} for each; other seeds may move the limit`;
  const title = `${scenarioName(limit.subject) ?? "The scenario"}: limit of ${limit.key.name}`;
  addHeader("gridloom limit", title, [describeScenario(limit.subject), size].filter(Boolean).join(" · "));
  add(main, "p.verdict", answer());
  if (!monotonic) addWarning("The response is not monotonic: the condition holds again further on, and may also fail between the values tried. Try more steps or seeds.");
  const failed = probes.reduce((sum, probe) => sum + probe.failed_runs, 0);
  if (failed) addWarning(`${counted(failed, "run")} failed, and counted against the condition.`);
  addTiles([probeTile("Holds as far as", holds_at, false), probeTile("Fails at", fails_at, true)].filter(Boolean));
  addRunWarnings(limit.answer.warnings);
  const columns = add(addSection("Charts"), "div.columns");
  addShares(add(columns, "div.card"));
  limit.figures.forEach((figure) => addReading(add(columns, "div.card"), figure));
  const row = (probe, index) => [
    probe.value,
    [`${formatShare(probe.share, 1)} %`, element(probe.holds ? "b.mark.good" : "b.mark.bad", probe.holds ? "holds" : "fails")],
    ...limit.figures.map((figure) => formatMean(figure, index)),
  ];
  const headings = [limit.key.name, "Held in", ...limit.figures.map((figure) => figure.label)];
  addTable(addSection("Values tried"), { title: "From the harmless end on", headings, rows: probes.map(row) });
}

addLimit();
