// Charts on one time axis, which zoom together and have the events marked.
"use strict";

const GRID_EVENT = { name: "in the grid", colour: "#e08214" };
const NETWORK_EVENT = { name: "in the network", colour: "#7b52c7" };
const ATTACK = { name: "attack", colour: RED };
const EVENT_KINDS = new Map([
  ["fault", ["Line fault", GRID_EVENT]],
  ["short_circuit", ["Short circuit", GRID_EVENT]],
  ["storm", ["Storm", GRID_EVENT]],
  ["open", ["Line opened", GRID_EVENT]],
  ["trip", ["Device tripped", GRID_EVENT]],
  ["set", ["Set-point step", GRID_EVENT]],
  ["disconnect", ["Node offline", NETWORK_EVENT]],
  ["power_loss", ["Node unpowered", NETWORK_EVENT]],
  ["cut", ["Link cut", NETWORK_EVENT]],
  ["partition", ["Network split", NETWORK_EVENT]],
  ["degrade", ["Link degraded", NETWORK_EVENT]],
  ["crash", ["Agent crashed", NETWORK_EVENT]],
  ["route", ["Route changed", NETWORK_EVENT]],
  ["priority", ["Priority changed", NETWORK_EVENT]],
  ["tx_power", ["Radio power", NETWORK_EVENT]],
  ["flood", ["Flood attack", ATTACK]],
  ["jam", ["Jamming", ATTACK]],
  ["compromise", ["Node taken over", ATTACK]],
  ["inject", ["Rogue master", ATTACK]],
]);
// With more separate spans than this, shading would hide the curves.
const MOST_SHADES = 40;

function eventKind(kind) {
  const [label, family] = EVENT_KINDS.get(kind) ?? [inWords(kind), NETWORK_EVENT];
  return { label, family };
}

/** The events that were kept one by one, then the spans that cover the later ones. */
function allEvents({ events, later_events }) {
  return [...events, ...later_events];
}

/** The spans of time that the events of each family cover together. */
function joinedSpans(events) {
  const joined = [];
  for (const [family, members] of groupBy(events, (event) => event.family)) {
    let open = null;
    for (const { from_s, until_s } of members.sort((a, b) => a.from_s - b.from_s)) {
      if (open && from_s <= open.until_s) open.until_s = Math.max(open.until_s, until_s);
      else joined.push((open = { family, from_s, until_s }));
    }
  }
  return joined;
}

/** A trace of dashed, level lines over a range. */
function limitLines(limits, range, name) {
  const [x, y] = [limits.flatMap(() => [...range, null]), limits.flatMap((limit) => [limit, limit, null])];
  return { name, x, y, mode: "lines", line: { color: RED, width: 1, dash: "dash" }, hoverinfo: "skip" };
}

class Timeline {
  constructor(card, runs) {
    this.card = card;
    this.plots = [];
    const end_s = Math.max(...runs.map((run) => run.end_s));
    this.unit = timeUnit(end_s);
    this.clock = new Clock(runs);
    this.range = [0, this.scaled(end_s) || 1];
    const eventsOf = (run) =>
      allEvents(run.charts).map((event) => ({
        ...event,
        ...eventKind(event.kind),
        until_s: event.until_s ?? run.end_s,
        run: run.name,
      }));
    const alike = groupBy(runs.flatMap(eventsOf), ({ kind, target, from_s, until_s }) => JSON.stringify([kind, target, from_s, until_s]));
    this.events = [...alike.values()].map((copies) => {
      const names = new Set(copies.map((copy) => copy.run));
      return { ...copies[0], target: copies[0].target + (names.size < runs.length ? ` (in ${[...names].join(", ")})` : "") };
    });
  }

  scaled(seconds) {
    return seconds / this.unit.seconds;
  }

  /** A trace of a value that holds from each step until the next, and the last until `end_s`. */
  steps({ time_s, value }, end_s, { name, color, dash, width = 1.5, factor = 1 }) {
    const y = [...value, value.at(-1)].map((it) => (it == null ? null : it * factor));
    const x = [...time_s, end_s].map((it) => this.scaled(it));
    // A value holds up to the gap that follows it.
    for (let index = y.length - 1; index > 0; index--) {
      if (y[index] == null && y[index - 1] != null) {
        x.splice(index, 0, x[index]);
        y.splice(index, 0, y[index - 1]);
      }
    }
    return { name, x, y, mode: "lines", line: { shape: "hv", width, color, dash, simplify: false } };
  }

  shades() {
    const spans = joinedSpans(this.events);
    const marks = ({ family, from_s, until_s }) => {
      const place = { yref: "paper", y0: 0, y1: 1, x0: this.scaled(from_s), layer: "below" };
      const name = [...new Set(this.events.filter((event) => event.family === family).map((event) => event.label))].join(", ");
      return [
        { ...place, name, type: "rect", x1: this.scaled(until_s), fillcolor: family.colour, opacity: 0.055, line: { width: 0 } },
        { ...place, type: "line", x1: place.x0, opacity: 0.6, line: { color: family.colour, width: 1 } },
      ];
    };
    return spans.length > MOST_SHADES ? [] : spans.flatMap(marks);
  }

  /** Like `addChart`. `limits` are values to draw as dashed lines, called `limitsName`. */
  add({ traces, limits = [], limitsName, ...chart }) {
    const hovertemplate = "%{y:,.6~g} at %{customdata}";
    const hoverable = traces.map((trace) => ({
      hovertemplate: trace.name ? hovertemplate : `${hovertemplate}<extra></extra>`,
      customdata: trace.hovertemplate ? undefined : this.clock.moments(trace.x.map((x) => x * this.unit.seconds)),
      ...trace,
    }));
    const since = this.clock.start ? ` since ${this.clock.start.text}` : "";
    const plot = addChart(this.card, {
      height: 200,
      ...chart,
      traces: limits.length ? [...hoverable, limitLines(limits, this.range, limitsName)] : hoverable,
      x: { title: `Time (${this.unit.name})${since}`, range: [...this.range] },
      y: { ...chart.y, automargin: false },
      zoomsWith: this.plots,
      layout: { shapes: this.shades(), margin: { l: innerWidth < 600 && !chart.y.labels ? 58 : 104, r: 14, t: 8, b: 40 } },
    });
    this.plots.push(plot);
    plot.drawn.then(() => plot.on("plotly_relayout", () => this.follow(plot)));
    return plot;
  }

  follow(leader) {
    const [from, until] = leader.layout.xaxis.range;
    const lags = ({ layout }) => layout.xaxis.range[0] !== from || layout.xaxis.range[1] !== until;
    for (const plot of this.plots) {
      if (lags(plot)) Plotly.relayout(plot, { "xaxis.range": [from, until] });
    }
  }

  /** A trace of bars in one lane, each `{from_s, until_s, text}`. */
  bars(spans, lane, color) {
    const describe = ({ text, from_s, until_s }) => `${text}, ${this.clock.moments([...new Set([from_s, until_s])]).join(" to ")}`;
    return {
      x: spans.flatMap((span) => [this.scaled(span.from_s), this.scaled(span.until_s), null]),
      y: spans.flatMap(() => [lane, lane, null]),
      text: spans.map(describe).flatMap((text) => [text, text, ""]),
      mode: "lines+markers",
      line: { color, width: 8 },
      marker: { symbol: "line-ns", size: 9, line: { color, width: 2 } },
      hovertemplate: "%{text}<extra></extra>",
    };
  }

  /** A lane for each kind of event. */
  addEvents(charts) {
    const lanes = [...groupBy(this.events, (event) => event.label)];
    if (!lanes.length) return;
    const traces = lanes.map(([, events], lane) => {
      const together = ([first, ...more]) => ({ ...first, text: `${first.label}: ${first.target}${more.length ? ` and ${more.length} more` : ""}` });
      const spans = [...groupBy(events, (event) => `${event.from_s} ${event.until_s}`).values()];
      return this.bars(spans.map(together), lane, events[0].family.colour);
    });
    const targets = [...new Set(this.events.map((event) => `${event.label}: ${event.target}`))];
    const thinned = charts.filter((it) => it.events_in_all > it.events.length);
    const count = charts.length === 1 ? `${counted(charts[0].events_in_all, "event")}. ` : "";
    const later = thinned.every((it) => it.later_events.length) ? "are drawn together, perhaps without short gaps between them" : "are only in the events table";
    const note = [
      targets.length <= 4 && !thinned.length ? `${targets.join(". ")}.` : `${count}Point at the end of a bar to see what it struck.`,
      thinned.length ? `Those after the first ${formatNumber(thinned[0].events.length)} ${later}.` : "",
    ];
    const y = { labels: lanes.map(([label]) => label) };
    this.add({ title: "Faults, attacks and other events", note: note.join(" "), traces, y, height: 56 + 22 * lanes.length });
  }
}
