// Messages on the time axis: their delays, and how many were lost and sent.
"use strict";

// Counts in more intervals than this look like noise.
const MOST_COUNTS = 150;
const FEWEST_COUNTS = 6;

/** A flow has one colour in every chart. */
function flowColour(run, flow) {
  return colour(run.flows.map(([name]) => name).sort().indexOf(flow));
}

/** A course's count of `what` in every interval up to the end, with the empty ones too. */
function everyInterval({ run, course }, what) {
  const { interval_s } = run.charts;
  const counts = new Array(Math.max(1, Math.ceil(run.end_s / interval_s - 1e-6))).fill(0);
  course.time_s.forEach((from_s, index) => (counts[Math.min(counts.length - 1, Math.round(from_s / interval_s))] += course[what][index]));
  return counts;
}

function sumOf(counts, from, until) {
  return counts.slice(Math.max(0, from), until).reduce((sum, count) => sum + count, 0);
}

/** The sums of each whole bin of `size` intervals. */
function binned(counts, size) {
  return Array.from({ length: Math.floor(counts.length / size) }, (_, bin) => sumOf(counts, bin * size, (bin + 1) * size));
}

/**
 * How many intervals make a bin. Periodic traffic is level only in bins that are whole multiples
 * of its period, so this takes the first size at which neighbouring bins are about most often equal.
 */
function binSize(sent) {
  const least = Math.ceil(sent.length / MOST_COUNTS);
  const evenness = (size) => {
    const bins = binned(sent, size);
    const pairs = bins.slice(1).map((count, bin) => [count, bins[bin]]).filter(([a, b]) => a || b);
    return pairs.filter(([a, b]) => a === b).length / (pairs.length + 1);
  };
  const scores = Array.from({ length: Math.max(0, Math.floor(sent.length / FEWEST_COUNTS) - least + 1) }, (_, more) => evenness(least + more));
  const best = Math.max(...scores);
  return best < 0.5 ? least : least + scores.findIndex((score) => score >= best - 0.02);
}

class Traffic {
  /** There is a lane for each flow of a single run, or else for each run. */
  constructor(timeline, runs, isComparison) {
    this.timeline = timeline;
    const flows = isComparison ? [] : Object.entries(runs[0].charts.flows);
    const flowLane = ([name, course], index) => {
      const [run] = runs;
      return { run, course, name, color: run.has_figures ? flowColour(run, name) : colour(index), isFlood: run.floods.includes(name) };
    };
    const runLane = (run) => {
      const course = run.charts.messages_without_floods ?? run.charts.messages;
      // A folder of format 1 has only the course with its floods.
      const name = run.name + (run.without_floods && course === run.charts.messages ? ", with floods" : "");
      return { run, course, name: isComparison ? name : "", ...overlaid(run.index, runs.at(-1).index + 1) };
    };
    this.note = flows.length <= 1 && runs.some((run) => run.charts.messages_without_floods) ? " Floods are left out." : "";
    this.lanes = (flows.length > 1 ? flows.map(flowLane) : runs.map(runLane)).filter((lane) => lane.course.sent.length);
  }

  addCharts() {
    if (!this.lanes.length) return;
    this.addDelays();
    if (this.lanes.some((lane) => lane.course.lost.some(Boolean))) this.addCounts("lost");
    this.addCounts("sent");
  }

  addDelays() {
    const size = this.lanes.some((lane) => lane.course.sent.length > 150) ? 3.5 : 6;
    const dots = ({ run, course, name, color, symbol, growth = 0 }, figure) => ({
      name,
      x: course.time_s.map((from_s) => this.timeline.scaled((from_s + Math.min(from_s + run.charts.interval_s, run.end_s)) / 2)),
      y: course[figure],
      mode: "markers",
      marker: { color, symbol, size: size + growth },
    });
    const [first] = this.lanes;
    const showsMean = !first.name && first.course.mean_delay_ms.some((mean, index) => mean !== first.course.max_delay_ms[index]);
    const traces = showsMean
      ? [dots({ ...first, name: "longest" }, "max_delay_ms"), dots({ ...first, name: "mean", color: colour(1) }, "mean_delay_ms")]
      : this.lanes.map((lane) => dots(lane, "max_delay_ms"));
    const delays = traces.flatMap((trace) => trace.y).filter((delay) => delay != null);
    if (!delays.some((delay) => delay > 0)) return;
    const intervals = [...new Set(this.lanes.map((lane) => formatTime(lane.run.charts.interval_s)))].join(" or ");
    const caption = `Each dot is the longest${showsMean ? " or the mean" : ""} delay of the messages sent within ${intervals}.${this.note}`;
    const y = { title: "Delay (ms)", ...(spansDecades(delays) ? LOG_AXIS : { rangemode: "tozero" }) };
    this.timeline.add({ title: "Message delay", caption, traces, y, height: 220 });
  }

  /** The rate at which messages were `sent` or `lost`. Each lane has the bins that suit its traffic. */
  addCounts(what) {
    const unit = timeUnit(Math.max(1, ...this.lanes.map((lane) => lane.run.end_s / 50)));
    const hasRealLosses = this.lanes.some((lane) => !lane.isFlood && lane.course.lost.some(Boolean));
    const widths = new Set();
    const traces = this.lanes.map((lane) => {
      const { run } = lane;
      const [counts, size] = [everyInterval(lane, what), binSize(everyInterval(lane, "sent"))];
      const width = size * run.charts.interval_s;
      const whole = Math.floor(run.end_s / run.charts.interval_s + 1e-6);
      const sums = binned(counts.slice(0, whole), size);
      // A short last bin would look like a fall, so it shows a whole width that ends within it.
      const last = (until) => sumOf(counts, until - size, until);
      if (sums.length * size < counts.length) sums.push(Math.max(last(whole), last(counts.length)));
      widths.add(formatTime(width));
      const value = sums.map((sum) => (sum * unit.seconds) / Math.min(width, run.end_s || width));
      const trace = this.timeline.steps({ time_s: value.map((_, index) => index * width), value }, run.end_s, lane);
      // A flood's own losses would flatten those that it causes.
      return { ...trace, visible: what === "lost" && lane.isFlood && hasRealLosses ? "legendonly" : true };
    });
    const caption = `${what === "lost" ? "By when they were sent, as" : "As"} means over ${[...widths].join(" or ")}.${this.note}`;
    const y = { title: `${capitalised(what)} per ${unit.name.replace("days", "day")}`, rangemode: "tozero" };
    this.timeline.add({ title: `Messages ${what}`, caption, traces, y, height: 170 });
  }
}
