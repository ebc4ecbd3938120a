// The section "SCADA": what a master saw of each point, beside what was true.
"use strict";

/** How far, as a share of the true value's range, a point was seen wrongly, summed over time. */
function misreading({ seen, truth, unit }, end_s) {
  const times = [...new Set([...seen.time_s, ...truth.time_s, end_s])].sort((a, b) => a - b);
  // An outage is no part of a voltage's range.
  const known = truth.value.filter((value) => value != null && (value !== 0 || unit !== "pu"));
  // A value that hardly moves would otherwise lead by its rounding alone.
  const size = Math.max(Math.max(...known) - Math.min(...known), 0.02 * Math.max(...known.map(Math.abs))) || 1;
  let [sum, seenAt, truthAt] = [0, 0, 0];
  times.slice(0, -1).forEach((time_s, index) => {
    while (seen.time_s[seenAt + 1] <= time_s) seenAt++;
    while (truth.time_s[truthAt + 1] <= time_s) truthAt++;
    const [told, real] = [seen.value[seenAt], truth.value[truthAt]];
    if (told != null && real != null) sum += (Math.abs(told - real) / size) * (times[index + 1] - time_s);
  });
  return sum;
}

function addScada(run) {
  const { points, in_all, period_s } = run.charts.telemetry;
  const sample = points.length < in_all ? ` These are the first ${points.length} of ${counted(in_all, "point")}.` : "";
  const section = addSection("SCADA", `The points that were seen most wrongly come first.${sample}`);
  const ranked = points.map((point) => ({ ...point, error: misreading(point, run.end_s) })).sort((a, b) => b.error - a.error);
  const hasSeveral = points.some(({ scada }) => scada !== points[0].scada);
  const draw = (parent, index) => {
    const [{ name, unit, seen, truth }, timeline] = [ranked[index], new Timeline(add(parent, "div.card"), [run])];
    const traces = [timeline.steps(truth, run.end_s, { name: "true", color: "#a9cbe8", width: 5 }), timeline.steps(seen, run.end_s, { name: "as the master had it", color: colour(1) })];
    const caption = `Both are sampled every ${formatTime(period_s)}, which adds up to that much lag. There is a gap where the master had no good value.`;
    timeline.add({ title: `Seen and true ${name}`, caption, traces, y: { title: withUnit(MEASURES.get(unit) ?? name.split(":")[0], unit) }, height: 250 });
  };
  addChooser(section, { name: "Point", choices: ranked.map(({ scada, name }) => (hasSeveral ? `${scada}: ${name}` : name)), draw });
}
