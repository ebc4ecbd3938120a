// The report of several runs, each set against the first.
"use strict";

const MOST_LEADS = 8;
const MOST_BAR_CHARTS = 6;

const { asked, differences } = readData("comparison");
const laterRuns = runs.map((_, run) => run).slice(1);

/** The grid's truth about the supply at the end, as a row of figures. */
function darkRow() {
  const values = runs.map(darkAtEnd);
  const energy = report.figures.rows.find((row) => row.key === "grid.not_served_kwh");
  if (!energy || values.some((value) => value == null)) return null;
  // Where the energy is not judged the runs are not comparable, and neither is this.
  const verdictOf = (value, run) => (value === values[0] ? "same" : energy.verdicts[run] === "changed" ? "changed" : value > values[0] ? "worse" : "better");
  const sizes = values.map((value) => Math.abs(value - values[0]) / (Math.max(value, values[0]) || 1));
  return { key: "", label: "Load without supply at the end", unit: "kW", values, verdicts: values.map(verdictOf), sizes };
}

/** A change that the page warns of is not led with, since it would be read without the warning. */
function isFairChange({ verdicts, values }, run) {
  return verdicts[run] !== "same" && values[0] != null && values[run] != null && (VERDICT_LOOKS.has(verdicts[run]) || !report.warnings.length);
}

/** The run in which a figure changes most, and for the worse if it does in any. */
function furthestRun(row) {
  const isWorse = (run) => row.verdicts[run] === "worse";
  return laterRuns.filter((run) => isFairChange(row, run)).sort((a, b) => isWorse(b) - isWorse(a) || row.sizes[b] - row.sizes[a] || distance(row, b) - distance(row, a))[0];
}

function distance({ values }, run) {
  return Math.abs(values[run] - values[0]) || 0;
}

/** The figures that were asked for, the applications' own results, and then those that change most. */
function leadRows() {
  const titled = (row) => {
    const [part] = row.key.split(".");
    const hasFloods = part === "messages" && runs.some((run) => run.without_floods);
    const whose = { agents: row.section, flows: row.section.replace("Messages of", "flow"), without_floods: "without floods" }[part] ?? (hasFloods && "with floods");
    return { ...row, label: whose ? `${row.label}, ${whose}` : row.label, name: row.label };
  };
  const rows = report.figures.rows.map(titled);
  const within = (...parts) => rows.filter((row) => parts.includes(row.key.split(".")[0]) && !row.key.startsWith("grid.feeders."));
  const isKey = (row) => row.role === "key";
  const isTelling = (row) => (row.is_defined ? row.worse !== "neither" : row.values.some((value) => typeof value === "number"));
  const size = (row) => row.sizes[furthestRun(row)];
  const changed = (rows) => rows.filter((row) => row && furthestRun(row) != null).sort((a, b) => size(b) - size(a));
  const own = within("agents").filter(isKey);
  const isLevel = (row) => row.values[0] != null && row.verdicts.every((verdict) => verdict === "same");
  const leads = [
    ...asked.map((key) => rows.find((row) => row.key === key)),
    ...[...changed(own), ...own.filter(isLevel).slice(0, 2)].slice(0, 4),
    ...changed([darkRow(), ...within("grid").filter(isKey)]),
    ...changed(within("messages", "without_floods").filter(isKey)),
    ...changed(within("agents").filter(isTelling)),
  ];
  // However many of the grid's figures change, the messages' first stays, since it tells why.
  const cause = leads.find((row) => /^(messages|without_floods)\./.test(row.key));
  return [...new Set(leads)].filter((row, index) => index < Math.max(asked.length, MOST_LEADS - 1) || row === cause);
}

function changeTile(row) {
  const [run, { label, unit, values, verdicts }] = [furthestRun(row), row];
  if (run == null) {
    const isLevel = verdicts.every((verdict) => verdict === "same");
    return { label, value: isLevel ? formatQuantity(values[0], unit) : NONE, note: isLevel ? "in every run" : "not judged; see the table" };
  }
  const [first, other] = [values[0], values[run]];
  const areNumbers = typeof first === "number" && typeof other === "number";
  return {
    label,
    value: areNumbers ? formatDifference(other - first, "") : typeof other === "number" ? formatNumber(other) : other,
    unit: areNumbers ? unitOfDifference(unit) : typeof other === "number" ? unit : "",
    note: `${formatQuantity(first, unit)} → ${formatQuantity(other, unit)}${runs.length > 2 ? ` in ${runs[run].name}` : ""}`,
    isBad: verdicts[run] === "worse",
    mark: verdictMark(verdicts[run]) || element("span.mark.note", "not judged"),
  };
}

/** How the first figure changes, and which parts of the summary are alike in all runs. */
function answer(leads) {
  const row = leads.find((row) => furthestRun(row) != null);
  const run = row && furthestRun(row);
  const at = (run) => `${formatQuantity(row.values[run], row.unit)} in ${runs[run].name}`;
  const isLevel = (part) => {
    const rows = report.figures.rows.filter((row) => row.key.startsWith(`${part}.`) && (part !== "grid" || row.role === "key"));
    return rows.length && rows.every((row) => row.verdicts.every((verdict) => verdict === "same"));
  };
  const same = [isLevel("grid") && "losses, voltages and supply", isLevel("agents") && "the agents' figures"].filter(Boolean).join(", and ");
  const sentences = [row && `${row.label}: ${at(run)}, against ${at(0)}.`, same && `${capitalised(same)} are the same in ${runs.length > 2 ? "all" : "both"} runs.`];
  return sentences.filter(Boolean).join(" ");
}

/** A row for each run, so that any number of them fit. */
function addLeadTable(parent, leads, named) {
  const cell = (row, run) => {
    const verdict = row.verdicts[run];
    return element(`span.cell.${VERDICT_LOOKS.has(verdict) ? verdict : "plain"}`, formatQuantity(row.values[run], row.unit), verdictMark(verdict));
  };
  const rows = runs.map((run, index) => [named(run, index), ...leads.map((row) => cell(row, index))]);
  addTable(add(parent, "div.leads"), { title: `Each run against ${runs[0].name}`, headings: ["Run", ...leads.map((row) => row.label)], rows });
}

function addRunBars(parent, { label, name = label, unit, values, verdicts }) {
  const wordOf = (run) => (VERDICT_LOOKS.has(verdicts[run]) ? verdicts[run] : "");
  const bar = (value, run) => ({
    place: run,
    value: typeof value === "number" ? value : null,
    words: [formatQuantity(value, unit), wordOf(run)].filter(Boolean).join(", "),
    color: colour(run),
  });
  const traces = barTraces(values.map(bar), { unit });
  const table = () => [["Run", withUnit(label, unit), `Against ${runs[0].name}`], ...runs.map((run, index) => [run.name, values[index], wordOf(index)])];
  const axes = { x: barAxis(traces, withUnit(name, unit)), y: { labels: runs.map((run) => run.name) } };
  const caption = [`Judged against ${runs[0].name}.`, ...report.warnings.slice(0, 3).map((warning) => `Take care: ${warning}.`)].join(" ");
  addChart(parent, { title: `${label}, by run`, caption, traces, ...axes, height: 66 + 28 * runs.length, table });
}

function addAnswer(named) {
  const leads = leadRows();
  if (answer(leads)) add(main, "p.verdict", answer(leads));
  addTiles(leads.slice(0, MOST_LEADS).map(changeTile)).classList.add("wide");
  const drawn = leads.filter((row) => (runs.length > 2 || asked.includes(row.key)) && row.values.some((value) => typeof value === "number"));
  if (!drawn.length && (runs.length === 2 || !leads.length)) return;
  const section = addSection("Main figures");
  if (runs.length > 2) addLeadTable(section, leads, named);
  const columns = add(section, "div.columns");
  drawn.slice(0, Math.max(MOST_BAR_CHARTS, Math.min(asked.length, 24))).forEach((row) => addRunBars(add(columns, "div.card"), row));
}

/** What a run's scenario has that the first run's does not. */
function describeDifferences({ keys, in_all }) {
  return in_all > 0 && element("small", `Differs in ${keys.join(", ")}${in_all > keys.length ? ` and ${counted(in_all - keys.length, "more key")}` : ""}`);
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
    const title = `${runs.length > 4 ? counted(laterRuns.length, "run") : laterRuns.map((run) => runs[run].name).join(", ")} against ${runs[0].name}`;
    addHeader("gridloom comparison", title, `Changes are from the first run, ${runs[0].name}.`);
  }
  runs.forEach((run) => addWarnings(run, `The run ${run.name}`));
  report.warnings.forEach((warning) => addWarning(`Take care: ${warning}.`));
  addAnswer(named);
  const rows = runs.map((run, index) => [named(run, index), [describeRun(run), describeDifferences(differences[index])]]);
  addTable(add(main, "div.wrapping"), { title: "Runs", rows });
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
    addFigureTables(add(addSection("All figures", "A change with no word beside it is not judged."), runs.length > 2 ? "div.compared" : "div.compared.flowing"), () => ["", ...runs.map(named)]);
  }
}

addComparison();
