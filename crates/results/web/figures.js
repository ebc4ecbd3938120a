// The runs of a report, and their figures as tables.
"use strict";

const report = readData("report");
const runs = report.runs.map((run, index) => {
  const charts = readData(`charts-${index}`);
  const end_s = run.has_figures ? run.simulated_s : (charts?.reached_s ?? 0);
  // `real` are the messages that matter, which an attacker's floods would drown.
  return { ...run, charts, real: run.without_floods ?? run.messages, end_s, measured_s: Math.max(0, end_s - run.warm_up_s) };
});

/** Says what is missing from a run, or keeps it from being taken at face value. */
function addWarnings(run, subject) {
  const reached = `${formatTime(run.end_s)} of ${formatTime(run.duration_s)}`;
  if (run.status === "failed") {
    addWarning(`${subject} failed after ${reached}, and its figures cover only that part.\n${run.error}`);
  } else if (!run.has_figures) {
    const shown = run.charts ? `The charts show its first ${reached}.` : "Its tables hold what it had simulated.";
    addWarning(`${subject} is still under way, or was stopped before it could sum up. ${shown}`);
  } else if (run.status !== "complete") {
    addWarning(`${subject} was interrupted after ${reached}, and its figures cover only that part.`);
  }
  if (run.has_figures && !run.charts) addWarning(`${subject} kept no data for charts, so only its figures are shown.`);
  if (run.warnings.length) addWarning([`${subject} gave ${counted(run.warnings.length, "warning")}:`, ...run.warnings].join("\n"));
}

/** The load without supply when the run ended, as the grid has it. */
function darkAtEnd(run) {
  return run.has_figures ? run.charts?.grid.not_served_kw?.value.at(-1) : null;
}

function describeRun(run) {
  const engine = (part) => {
    const name = run.timing?.engines?.[part]?.name;
    return name && (name === "none" ? `no ${part}` : `${name} ${part} engine`);
  };
  const start = run.start ? ` from ${run.start.replace("T", " ")}` : "";
  const warmUp = run.warm_up_s > 0 && `the figures leave out the first ${formatTime(run.warm_up_s)}`;
  return [`${formatTime(run.end_s)} simulated${start}`, warmUp, `seed ${run.seed}`, engine("grid"), engine("network")].filter(Boolean).join(" · ");
}

/** How a figure differs from the first run's, such as "+1.2 kWh (+3 %)". */
function formatChange({ values, verdicts, unit }, index) {
  const [first, value] = [values[0], values[index]];
  if (verdicts[index] === "same") return value == null ? null : "same";
  if (typeof first !== "number" || typeof value !== "number") return null;
  const signed = (number, digits) => (number > 0 ? "+" : "−") + formatNumber(Math.abs(number), digits);
  const share = first === 0 ? "" : ` (${signed((100 * (value - first)) / Math.abs(first), 2)} %)`;
  return `${signed(value - first, 3)} ${unit}`.trim() + share;
}

/** A table for the grid, one for the messages and one for each agent or group. */
function addFigureTables(parent, makeHeadings) {
  const cells = (row) => [
    Object.assign(element("span", row.label), { title: row.key }),
    ...row.values.map((value, index) => [formatQuantity(value, row.unit), index > 0 && element("small", formatChange(row, index), verdictMark(row.verdicts[index]))]),
  ];
  for (const [title, rows] of groupBy(report.figures.rows, (row) => row.section)) {
    addTable(parent, { title, headings: makeHeadings?.(), rows: rows.map(cells) });
  }
  if (report.figures.is_cut_short) parent.after(element("p.note", "summary.json has more figures than these."));
}

/** A part of the page whose figures are replaced by others, and their files with them. */
class Redrawn {
  constructor(parent) {
    Object.assign(this, { parent, files: [] });
  }

  /** `draw` adds the new figures to the element that it is given. */
  redraw(draw) {
    for (const plot of this.parent.querySelectorAll(".plot")) plot.drawn.then(() => Plotly.purge(plot));
    this.files.forEach((name) => figureFiles.delete(name));
    // The page must not jump while the part is empty.
    this.parent.style.minHeight = `${this.parent.offsetHeight}px`;
    this.parent.replaceChildren();
    const others = new Set(figureFiles.keys());
    draw(this.parent);
    this.parent.style.minHeight = "";
    this.files = [...figureFiles.keys()].filter((name) => !others.has(name));
  }
}

/** A list to choose from, if there is a choice, above the figures that `draw` makes of the chosen one. */
function addChooser(parent, { name, choices, first = 0, draw }) {
  const chooser = Object.assign(element("select", choices.map((choice) => element("option", choice))), { ariaLabel: name, selectedIndex: first });
  if (choices.length > 1) add(parent, "p.chooser", element("label", `${name} `, chooser));
  const shown = new Redrawn(add(parent, "div.chosen"));
  chooser.onchange = () => shown.redraw((figures) => draw(figures, chooser.selectedIndex));
  chooser.onchange();
}
