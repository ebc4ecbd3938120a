// The report of several runs, each set against the first.
"use strict";

const MOST_TILES = 7;

/** The grid's truth about the supply at the end, as a row of figures. */
function darkRow() {
  const values = runs.map(darkAtEnd);
  const energy = report.figures.rows.find((row) => row.key === "grid.not_served_kwh");
  if (!energy || values.some((value) => value == null) || values[0] === values[1]) return null;
  // Where the energy is not judged the runs are not comparable, and neither is this.
  const verdict = energy.verdicts[1] !== "changed" ? (values[1] > values[0] ? "worse" : "better") : "changed";
  return { label: "Load without supply at the end", unit: "kW", values, verdicts: ["same", verdict] };
}

function changeTile({ label, unit, values: [first, second], verdicts: [, verdict] }) {
  const areNumbers = typeof first === "number" && typeof second === "number";
  return {
    label,
    value: areNumbers ? (second > first ? "+" : "−") + formatNumber(Math.abs(second - first), 3) : typeof second === "number" ? formatNumber(second) : second,
    unit: typeof second === "number" ? unit : "",
    note: `${formatQuantity(first, unit)} → ${formatQuantity(second, unit)}`,
    isBad: verdict === "worse",
    mark: verdictMark(verdict) || element("span.mark.note", "not judged"),
  };
}

/** For two runs: the key figures that differ, then the agents' other figures that say something of harm. */
function addChanges() {
  const within = (part) => report.figures.rows.filter((row) => row.key.startsWith(`${part}.`));
  const isKey = (row) => row.role === "key";
  const isSame = (row) => row.verdicts[1] === "same";
  const grid = within("grid").filter((row) => isKey(row) && !row.key.startsWith("grid.feeders."));
  const agents = within("agents").map((row) => ({ ...row, label: `${row.label}, ${row.section}` }));
  const messages = [...within("messages"), ...within("without_floods").map((row) => ({ ...row, label: `${row.label}, without floods` }))];
  const same = [grid.length && grid.every(isSame) && "losses, voltages and supply", agents.length && agents.every(isSame) && "the agents' figures"];
  if (same.some(Boolean)) add(main, "p.verdict", `${capitalised(same.filter(Boolean).join(", and "))} are the same in both runs.`);
  const isTelling = (row) => !isKey(row) && (row.is_defined ? row.worse !== "neither" : typeof row.values[1] === "number");
  const rows = [darkRow(), ...agents.filter(isKey), ...grid, ...messages.filter(isKey), ...agents.filter(isTelling)];
  // A change that the page warns of gets no tile, which would be read without the warning.
  const isFair = (row) => VERDICT_LOOKS.has(row.verdicts[1]) || !report.warnings.length;
  const changed = rows.filter((row) => row && !isSame(row) && isFair(row) && row.values.every((value) => value != null));
  addTiles(changed.slice(0, MOST_TILES).map(changeTile));
}

function addComparison() {
  const named = (run, index) => {
    const swatch = element("span.swatch");
    swatch.style.background = colour(index);
    return [swatch, run.name];
  };
  if (report.kind === "baseline") {
    addHeader("gridloom comparison", `What the network cost in ${runs[1].name}`, "The run is set against the same scenario on a network that never delays, loses or fails.");
  } else {
    const title = runs.length === 2 ? `${runs[1].name} against ${runs[0].name}` : `${runs.length} runs compared`;
    addHeader("gridloom comparison", title, `Changes are from the first run, ${runs[0].name}.`);
  }
  runs.forEach((run) => addWarnings(run, `The run ${run.name}`));
  report.warnings.forEach((warning) => addWarning(`Take care: ${warning}.`));
  if (runs.length === 2) addChanges();
  addTable(main, { title: "Runs", rows: runs.map((run, index) => [named(run, index), describeRun(run)]) });
  addCourses(runs);

  const curves = runs.flatMap(({ name, charts }, index) =>
    charts?.all_delays_ms.length ? [{ name, ...overlaid(index, runs.length), shares: charts.delay_shares, delays_ms: charts.all_delays_ms }] : [],
  );
  const causes = runs.map((run) => new Map(lossesByCause(run.real)));
  const labels = [...new Set(causes.flatMap((counts) => [...counts.keys()]))];
  if (labels.length || curves.some((curve) => curve.delays_ms.at(-1) > 0)) {
    const columns = add(addSection("Messages"), "div.columns");
    const note = floodNote(runs);
    addDelayDistribution(columns, curves, note);
    const rows = labels.map((label) => [label, ...causes.map((counts) => formatNumber(counts.get(label) ?? 0))]);
    if (rows.length) addTable(columns, { title: "Why messages were lost", note, headings: ["Cause", ...runs.map(named)], rows });
  }
  if (report.figures.rows.length) {
    addFigureTables(add(addSection("All figures", "A change with no word beside it is not judged."), runs.length > 2 ? "div" : "div.flowing"), () => ["", ...runs.map(named)]);
  }
}

addComparison();
