// The report of a sweep, or of several: the answer first, then the other figures that vary.
"use strict";

const MOST_LEADS = 4;
// The rest are drawn on a click.
const MOST_CHARTS = 12;

const sweep = readData("sweep");
const charts = new SweepCharts(sweep);

/** Gives each figure a title that no other has. */
function giveTitles(figures) {
  const whose = ({ key, label, has_floods }) => {
    const flow = key.match(/^flows\.(.*?)\.(?:(?:delay_ms|lost_by_cause)\.)?[^.]*$/)?.[1];
    const floods = key.startsWith("without_floods.") ? ", without floods" : has_floods ? ", with floods" : "";
    return label + (flow ? `, flow ${flow}` : floods);
  };
  const ways = [whose, ({ key, label }) => `${label}, ${key.split(".").slice(key.startsWith("agents.") ? 1 : 0, -1).join(".")}`, ({ key }) => key];
  let unnamed = figures;
  for (const way of ways) {
    unnamed.forEach((figure) => (figure.title = way(figure)));
    unnamed = [...groupBy(figures, (figure) => figure.title).values()].filter((alike) => alike.length > 1).flat();
  }
}

/** The point at which a figure is furthest from its reference. A change beyond chance comes first, and "never" is furthest. */
function furthestPoint({ changes, gaps }) {
  const nevers = (point) => gaps[point]?.never ?? 0;
  const distance = (point) => Math.abs(changes[point].difference?.mean ?? nevers(point) - nevers(sweep.references[point]));
  const weights = [(point) => !changes[point].may_be_chance, (point) => !changes[point].difference, distance];
  const changed = changes.flatMap((change, point) => (change && change.verdict !== "same" ? [point] : []));
  return changed.sort((a, b) => weights.reduce((order, weight) => order || weight(b) - weight(a), 0))[0];
}

function isOwn({ key }) {
  return key.startsWith("agents.");
}

function isMoved(figure) {
  return figure.changes[furthestPoint(figure)]?.may_be_chance === false;
}

function describePoint(point) {
  return sweep.keys.length > 1 ? charts.label(point) : `${sweep.keys[0].name} = ${charts.label(point)}`;
}

function changeMark({ verdict, may_be_chance }) {
  return may_be_chance ? element("span.mark.note", "may be chance") : verdictMark(verdict) || element("span.mark.note", "not judged");
}

function figureTile(figure) {
  const [point, { title: label, unit, means, gaps }] = [furthestPoint(figure), figure];
  const { seeds } = sweep.summary;
  if (point == null) {
    const shown = Math.max(0, means.findIndex(Boolean));
    const isLevel = !gaps.some(Boolean) && means.length > 1 && !sweep.is_comparison;
    const value = means[shown] ? formatQuantity(means[shown].mean, unit) : shortGap(gaps[shown], seeds);
    return { label, value, note: isLevel ? "at every point" : [charts.label(shown), formatMean(figure, shown)].filter(Boolean).join(": ") };
  }
  const [change, from] = [figure.changes[point], sweep.references[point]];
  const at = (it) => (means[it] ? formatQuantity(means[it].mean, unit) : `never in ${gaps[it].never} of ${seeds}`);
  const by = change.difference ? `, a change of ${formatEstimate(change.difference, unit, formatDifference)}` : "";
  const isBad = change.verdict === "worse" && !change.may_be_chance;
  return { label, value: at(point), note: `at ${charts.label(point)}, from ${at(from)} at ${charts.label(from)}${by}`, isBad, mark: changeMark(change) };
}

/** What the keys do to a figure, and whether that leaves points out. */
function answer(figure) {
  if (sweep.points.length === 1) return `${figure.title} is ${formatMean(figure, 0)}.`;
  const lacking = figure.gaps.filter(Boolean).length;
  const isTold = lacking === 1 && isMoved(figure) && figure.gaps[furthestPoint(figure)];
  return describeChange(figure) + (lacking && !isTold ? ` At ${counted(lacking, "point")} not every run gives it.` : "");
}

function describeChange(figure) {
  const point = furthestPoint(figure);
  const { title, unit, means, gaps } = figure;
  if (point == null && gaps.some(Boolean)) return `${title} shows no change among the points that can be compared.`;
  if (point == null && sweep.is_comparison) return `${title} is the same in each sweep, at the points that they share.`;
  if (point == null) return `${title} is ${formatEstimate(means[0], unit)} at every point.`;
  const [{ difference, may_be_chance }, from] = [figure.changes[point], sweep.references[point]];
  if (may_be_chance) return `${title} changes by no more than chance could explain with ${counted(sweep.summary.seeds, "seed")}.`;
  const never = (it) => `never in ${gaps[it]?.never ?? 0} of ${counted(sweep.summary.seeds, "run")}`;
  if (!difference) return `${title}: ${never(point)} at ${describePoint(point)}, against ${gaps[from]?.never ?? 0} at ${charts.label(from)}.`;
  const [first, last] = [from, point].map((it) => formatQuantity(means[it].mean, unit));
  return `${title} ${difference.mean > 0 ? "rises" : "falls"} from ${first} at ${describePoint(from)} to ${last} at ${charts.label(point)}.`;
}

/** Those that were asked for and the applications' own, then those that the keys move most. */
function leadFigures() {
  const asked = sweep.figures.filter((figure) => figure.is_asked);
  const others = sweep.figures.filter((figure) => !figure.is_asked && figure.is_key);
  const leads = [...others.filter(isOwn).slice(0, 3), ...others.filter((figure) => isMoved(figure) || sweep.points.length === 1)];
  const more = [...new Set(leads)].slice(0, Math.max(1, MOST_LEADS - asked.length));
  return asked.length || more.length ? [...asked, ...more] : sweep.figures.slice(0, 1);
}

function addSweepHeader() {
  const { keys, points, seeds, status, failed_runs } = sweep.summary;
  const names = sweep.is_comparison && [...new Set(sweep.points.map((point) => point.at(-1)))];
  const over = (names ? keys.slice(0, -1) : keys).join(" and ") || "seeds";
  const subject = names ? names.join(", ") : (scenarioName(sweep.summary) ?? "A sweep");
  const chance = seeds > 1 ? "" : "; a small change may be chance";
  const size = `${counted(points, "point")}, and ${counted(seeds, "seed")} for each${chance}`;
  addHeader(names ? "gridloom comparison of sweeps" : "gridloom sweep", `${subject} over ${over}`, [describeScenario(sweep.summary), size].filter(Boolean).join(" · "));
  if (status === "interrupted") addWarning("The sweep is unfinished. The same command resumes it.");
  if (failed_runs) addWarning(`${counted(failed_runs, "run")} failed. Their points have only partial means, which may look better than the truth.`);
  if (sweep.points.length < points) addWarning(`This page is of the first ${counted(sweep.points.length, "point")} alone. means.csv has all ${formatNumber(points)}.`);
  if (names && sweep.references.every((point) => point == null)) addWarning("The sweeps have no point in common, so no change is given.");
}

/** Every figure that is not drawn yet, by name. */
function addUndrawn(figures) {
  const { left_out, left_out_in_all, constants, constants_in_all } = sweep;
  if (!figures.length && !left_out.length && !constants.length) return;
  const section = addSection("Not drawn");
  const columns = add(section, "div.columns");
  const named = ({ title, key }) => [title, element("small", key)];
  const row = (figure) => {
    const point = furthestPoint(figure);
    const change = figure.changes[point];
    const draw = button("Draw", () => {
      draw.disabled = true;
      charts.add(columns, figure, { isLead: true }).scrollIntoView({ block: "center" });
    });
    const size = change?.difference ? formatDifference(change.difference.mean, figure.unit) : NONE;
    return [named(figure), change ? [size, changeMark(change), element("small", `at ${charts.label(point)}`)] : NONE, draw];
  };
  if (figures.length) addTable(add(section, "div.wrapping"), { title: "More figures that vary", headings: ["Figure", "Greatest change", ""], rows: figures.map(row) });
  const more = (shown, inAll) => (inAll > shown.length ? `, and ${formatNumber(inAll - shown.length)} more that means.csv has` : "");
  if (left_out.length) {
    const summary = element("summary", `${counted(left_out_in_all, "figure")} that this page has no room for; gridloom report --figure NAME draws any`);
    add(section, "details.card", summary, element("p.note", `${left_out.join(", ")}${more(left_out, left_out_in_all)}.`));
  }
  if (!constants.length) return;
  const list = add(section, "details.card.wrapping", element("summary", `${counted(constants_in_all, "figure")} that every complete run gives alike`));
  const rows = constants.map((it) => [named({ ...it, title: it.label }), formatQuantity(it.value, it.unit)]);
  addTable(list, { title: `${counted(constants.length, "figure")}${more(constants, constants_in_all)}`, rows });
}

function addSweep() {
  addSweepHeader();
  giveTitles(sweep.figures);
  const leads = leadFigures();
  const isTold = (figure, index) => index === 0 || figure.is_asked || (index === 1 && isMoved(figure) && (isOwn(figure) || !isMoved(leads[0])));
  const first = leads.slice(0, 3).filter(isTold);
  add(main, "p.verdict", first.map(answer).join(" ") || (sweep.constants.length ? "No figure differs between the runs." : "No run was completed."));
  addTiles(leads.slice(0, 8).map(figureTile)).classList.add("wide");
  addRunWarnings(sweep.summary.warnings);

  const draw = (title, note, figures, isLead) => {
    const columns = figures.length && add(addSection(title, note), "div.columns");
    figures.forEach((figure) => charts.add(columns, figure, { isLead }));
  };
  const drawnLeads = leads.filter((figure) => figure.is_asked || figure.varies).slice(0, MOST_CHARTS);
  const others = sweep.figures.filter((figure) => !drawnLeads.includes(figure) && (figure.is_asked || figure.varies));
  // A flow's figures mostly repeat those of all messages.
  const next = others.filter((figure) => !figure.key.startsWith("flows.")).slice(0, MOST_CHARTS - drawnLeads.length);
  draw("Main figures", "", drawnLeads, true);
  draw("Other figures that vary", sweep.points.length > 1 && "Those that the keys move most come first.", next, false);
  addUndrawn(others.filter((figure) => !next.includes(figure)));
  const { failures, failed_runs } = sweep.summary;
  const title = failures.length < failed_runs ? `The first ${failures.length}; runs.csv has them all` : counted(failed_runs, "run");
  if (failed_runs) addTable(add(addSection("Failed runs"), "div.wrapping"), { title, rows: failures.map(({ run, error }) => [run, error]) });
}

addSweep();
