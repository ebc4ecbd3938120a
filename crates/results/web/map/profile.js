// The voltage profile: each bus's voltage against its distance from the source, at the map's moment.
"use strict";

// With more lines than this, one bus stands for all that share a cell of the chart.
const MOST_PROFILE_LINES = 3000;
const PROFILE_CELLS = [160, 60];

/** A function that gives the points that are drawn as one the same key. The lowest and the highest stay apart. */
function profileKeys(lines) {
  if (lines.length <= MOST_PROFILE_LINES) return ([, pu, bus]) => `${bus} ${pu}`;
  const { left, bottom, top, width, height } = boundsOf(lines.map(([, to]) => to));
  const row = (pu) => (pu <= bottom ? -1 : pu >= top ? PROFILE_CELLS[1] + 1 : Math.round((PROFILE_CELLS[1] * (pu - bottom)) / height));
  return ([x, pu]) => Math.round((PROFILE_CELLS[0] * (x - left)) / (width || 1)) * (PROFILE_CELLS[1] + 3) + row(pu);
}

/**
 * Lines between `[distance, pu, bus]` points, as walks out and back with null between them. plotly.js
 * makes an element for each unbroken stretch, and thousands of those are slow.
 */
function profileWalks(lines) {
  const [keyOf, stops] = [profileKeys(lines), new Map()];
  const stopAt = (point) => {
    const key = keyOf(point);
    return stops.get(key) ?? stops.set(key, { point, next: new Set() }).get(key);
  };
  // The lines' own ends come first, so that a cell is drawn at a bus of this curve.
  for (const [, to] of lines) stopAt(to).isOwn = true;
  for (const [from, to] of lines.map((ends) => ends.map(stopAt))) {
    if (from === to) continue;
    from.next.add(to);
    to.next.add(from);
  }
  const walks = [];
  for (const start of stops.values()) {
    if (start.isWalked) continue;
    for (const way = [start]; way.length; ) {
      const stop = Object.assign(way.at(-1), { isWalked: true });
      walks.push(stop);
      const [next] = stop.next;
      if (next && stop.next.delete(next) && next.next.delete(stop)) way.push(next);
      else way.pop();
    }
    walks.push(null);
  }
  return walks;
}

function addProfileChart(parent, view, feeder) {
  const { model, grid, chosen } = view;
  const [{ buses }, ways] = [model, view.supply()];
  const isDrawn = (bus) => buses.feeder[bus] === feeder && grid.voltages[bus] > 0 && !Number.isNaN(ways.distance[bus]);
  const members = [...buses.name.keys()].filter(isDrawn);
  const open = new Set(grid.open);
  const upstream = (bus) => (ways.parent[bus] >= 0 && isDrawn(ways.parent[bus]) && !open.has(ways.branch[bus]) ? ways.parent[bus] : bus);
  // A folder of format 1 has only the worst phase.
  const phases = grid.spreads.length ? ["lowest phase", "highest phase", "one phase, or all alike"] : [null, null, "worst phase"];
  const lines = phases.map(() => []);
  for (const bus of members) {
    const [range, above] = [phaseRange(grid, bus), phaseRange(grid, upstream(bus))];
    for (const kind of range[0] < range[1] ? [0, 1] : [2]) {
      const pu = range[kind % 2];
      // Which phase a lateral is on is not stored, so its line leaves from the nearer value.
      const start = above[kind] ?? above[Number(Math.abs(above[1] - pu) < Math.abs(above[0] - pu))];
      lines[kind].push([[ways.distance[upstream(bus)], start, upstream(bus)], [ways.distance[bus], pu, bus]]);
    }
  }
  const trace = (name, points, look) => {
    const [x, y, own] = [0, 1, 2].map((part) => points.map((it) => it?.[part] ?? null));
    return { name, x, y, text: own.map((bus) => buses.name[bus] ?? ""), buses: own, hovertemplate: "%{text}: %{y:.4f} pu<extra></extra>", ...look };
  };
  const isFew = members.length <= MOST_LABELS;
  const traces = phases.flatMap((name, kind) => {
    const walks = profileWalks(lines[kind]);
    const points = walks.map((stop) => stop?.point);
    const marker = isFew && { size: walks.map((stop) => (stop?.isOwn ? 7 : 0)), symbol: CURVE_SYMBOLS[kind], opacity: 1, line: { width: 0 } };
    const look = { mode: isFew ? "lines+markers" : "lines", line: { color: colour(kind), width: isFew ? 1.5 : 1, simplify: false }, ...(marker && { marker }) };
    return points.length ? [trace(name, points, look)] : [];
  });
  if (chosen?.bus != null && isDrawn(chosen.bus)) {
    const look = { mode: "markers", marker: { symbol: "circle-open", size: 16, color: INK, line: { width: 2.5 } } };
    traces.push(trace(`bus ${buses.name[chosen.bus]}`, [[ways.distance[chosen.bus], grid.voltages[chosen.bus] / STEPS_PER_PU, chosen.bus]], look));
  }
  const farthest = members.reduce((most, bus) => Math.max(most, ways.distance[bus]), 0) || 1;
  const notes = [
    model.buses.feeder[0] !== model.buses.feeder.at(-1) && members.length && `The feeder of bus ${buses.name[ways.wayFrom(members[0]).at(-1)]}.`,
    !members.length && "No bus of this feeder is known to have supply.",
    ways.isInKilometres && ways.linesWithoutLength > 0 && `${counted(ways.linesWithoutLength, "line")} with no length in known units ${ways.linesWithoutLength > 1 ? "count" : "counts"} as 0 km.`,
    grid.islanded.length > 0 && "An island's distances run through the open switch.",
    lines.some(({ length }) => length > MOST_PROFILE_LINES) && "Of buses that nearly coincide here, one is drawn.",
  ];
  const headings = grid.spreads.length ? ["Lowest phase (pu)", "Highest phase (pu)"] : ["Worst phase (pu)"];
  const table = () => [["Bus", ways.distanceTitle, ...headings], ...members.map((bus) => [buses.name[bus], Number(ways.distance[bus].toFixed(6)), ...phaseRange(grid, bus).slice(0, headings.length)])];
  const plot = addChart(parent, {
    title: `Voltage profile at ${model.times[view.moment]}`,
    note: "Click a point to choose its bus.",
    caption: notes.filter(Boolean).join(" "),
    traces: [...traces, limitLines(model.limits, [0, farthest], "limits")],
    x: { title: ways.distanceTitle },
    y: { title: "Voltage (pu)" },
    height: 300,
    table,
  });
  plot.drawn.then(() => plot.on("plotly_click", ({ points: [{ curveNumber, pointNumber }] }) => view.show({ chosen: { bus: traces[curveNumber].buses[pointNumber] }, reveal: true })));
}

/** Of several feeders it shows that of the chosen bus, or else of the worst. */
function addProfile(parent, view) {
  const profile = new Redrawn(add(parent, "div.card"));
  const draw = () => {
    const bus = view.chosen?.bus ?? view.model.worstBuses(view.grid, 1)[0] ?? 0;
    profile.redraw((card) => addProfileChart(card, view, view.model.buses.feeder[bus]));
  };
  let resting = null;
  view.listeners.push(() => {
    clearTimeout(resting);
    // Later ones wait until the slider rests.
    if (profile.parent.childElementCount) resting = setTimeout(draw, REST_MS);
    else draw();
  });
}
