// The section "Over time": the grid, the agents and the messages, for one run or several.
"use strict";

const DASHES = ["solid", "dash", "dot", "dashdot"];
const MEASURES = new Map([["kW", "Power"], ["kvar", "Reactive power"], ["kWh", "Energy"], ["pu", "Voltage"], ["s", "Time"], ["ms", "Time"]]);
const MOST_DEVICE_LANES = 12;

function addCourses(runs) {
  const charted = runs.map((run, index) => ({ ...run, index })).filter((run) => run.charts);
  if (!charted.some(({ charts }) => charts.voltage_limits_pu || charts.messages.sent.length || charts.series.length)) return;
  const section = addSection("Over time", "Drag across a chart to zoom; all of them follow. Double-click to zoom out.");
  const timeline = new Timeline(add(section, "div.card"), charted);
  const courses = new Courses(timeline, charted, runs.length > 1);
  timeline.addEvents(charted.map((run) => run.charts));
  if (runs.length === 1) addOpenings(timeline, runs[0]);
  courses.addSeries("series", (chart) => chart.isPlan);
  courses.addSeries("recorded", () => true);
  courses.addFrequencies();
  if (runs.length === 1) courses.addUnits();
  courses.addVoltages();
  courses.addPowers();
  new Traffic(timeline, charted, runs.length > 1).addCharts();
  courses.addSeries("series", (chart) => !chart.isPlan);
  if (charted.some((run) => run.charts.more_series)) {
    add(section, "p.note", "There are more series than are drawn here. The series and grid tables have them all.");
  }
}

class Courses {
  constructor(timeline, runs, isComparison) {
    Object.assign(this, { timeline, runs, isComparison });
  }

  /** In a comparison the colour tells the run and the dashes tell the curve; else the colour tells the curve. */
  look(run, curve, name) {
    if (!this.isComparison) return { name, color: colour(curve) };
    const look = overlaid(run.index, this.runs.at(-1).index + 1);
    return name ? { ...look, name: `${run.name}: ${name}`, dash: DASHES[curve % DASHES.length] } : { ...look, name: run.name };
  }

  /** Traces of the grid's quantities, from `[quantity, name]` pairs. */
  gridTraces(curves, factor) {
    const tracesOf = (run) =>
      curves.flatMap(([quantity, name], curve) => {
        const steps = run.charts.grid[quantity];
        if (!steps?.value.some((value) => value != null)) return [];
        if (!this.isComparison) return [this.timeline.steps(steps, run.end_s, { ...this.look(run, curve, name), factor })];
        // The lowest and the highest voltage need no telling apart.
        const trace = this.timeline.steps(steps, run.end_s, { ...this.look(run, 0, ""), factor });
        return [{ ...trace, fullName: curves.length > 1 ? `${run.name}: ${name}` : run.name, legendgroup: `run ${run.index}`, showlegend: curve === 0 }];
      });
    return this.runs.flatMap(tracesOf);
  }

  addVoltages() {
    const traces = this.gridTraces([["v_min_pu", "lowest"], ["v_max_pu", "highest"]]);
    if (!traces.length) return;
    const limits = new Set(this.runs.flatMap((run) => run.charts.voltage_limits_pu ?? []));
    this.timeline.add({
      title: "Voltage",
      caption: "The lowest and the highest phase voltage among all energised buses.",
      traces,
      limits: [...limits],
      limitsName: "limits",
      y: { title: "Voltage (pu)" },
      height: 250,
    });
  }

  addFrequencies() {
    const traces = this.gridTraces([["frequency_min_hz", "lowest"], ["frequency_max_hz", "highest"]]);
    const caption = "The lowest and the highest frequency among the machines and grid-forming inverters.";
    if (traces.length) this.timeline.add({ title: "Frequency", caption, traces, y: { title: "Frequency (Hz)" }, height: 250 });
  }

  /** Of one run: a chart for each quantity of the dynamic units, with a curve for each unit. */
  addUnits() {
    const [{ charts, end_s }] = this.runs;
    const owners = [...new Set(charts.units.map(({ owner }) => owner))];
    const sample = owners.length < charts.units_in_all ? ` The first ${owners.length} of ${counted(charts.units_in_all, "unit")}.` : "";
    const kinds = [
      ["power", "Active power", "What each generator, inverter or store gives, and what a motor draws."],
      ["reactive_power", "Reactive power", "In the same direction as the active power."],
      ["frequency", "Frequency", "A unit that is off has none."],
      ["speed", "Rotor speed", "As a share of the synchronous speed."],
    ];
    for (const [quantity, measure, caption] of kinds) {
      const members = charts.units.filter(({ name }) => name === quantity);
      const look = (owner, index) => ({ ...overlaid(index, quantity === "frequency" ? members.length : 1), color: colour(owners.indexOf(owner)), name: owner });
      const traces = members.map(({ owner, steps }, index) => this.timeline.steps(steps, end_s, look(owner, index)));
      const title = `${measure} of ${members.length === 1 ? members[0].owner : "each dynamic unit"}`;
      if (traces.length) this.timeline.add({ title, caption: caption + sample, traces, y: { title: withUnit(measure, members[0].unit) } });
    }
  }

  addPowers() {
    const charts = [
      { quantity: "not_served_kw", title: "Load without supply", axis: "Power (kW)" },
      { quantity: "curtailed_kw", title: "Generation curtailed", axis: "Power (kW)" },
      { quantity: "loss_kw", title: "Losses", axis: "Losses (kW)" },
      { quantity: "source_kw", title: "Power from the source", axis: "Power (kW)" },
      { quantity: "loading_max", title: "Most loaded line or transformer", axis: "Loading (%)", factor: 100 },
    ];
    for (const { quantity, title, axis, factor } of charts) {
      const traces = this.gridTraces([[quantity, factor ? "loading" : ""]], factor);
      const exceeds = (least) => traces.some((trace) => trace.y.some((value) => Math.abs(value) > least));
      const limits = quantity === "loading_max" && exceeds(80) ? [100] : [];
      if (exceeds(0)) this.timeline.add({ title, traces, limits, limitsName: "rating", y: { title: axis, rangemode: factor ? "tozero" : "normal" }, height: 170 });
    }
  }

  /** Charts of the agents' series, or of the grid's recorded values. Those of one unit share one. */
  addSeries(source, isWanted) {
    const all = this.runs.flatMap((run) => run.charts[source].map((series) => ({ run, ...series })));
    const manyOwners = source === "recorded" || new Set(all.map((series) => series.owner)).size > 3;
    const chartOf = ({ owner, name, unit }) => (manyOwners ? name : JSON.stringify([owner, unit || name]));
    for (const members of groupBy(all, chartOf).values()) {
      const { owner, name, unit } = members[0];
      const labelOf = (series) => (manyOwners ? series.owner : inWords(series.name));
      const curves = [...new Set(members.map(labelOf))];
      const isPlan = !manyOwners && curves.includes("planned") && curves.includes("actual");
      if (!isWanted({ isPlan })) continue;
      const traces = members.map((series) => {
        const look = this.look(series.run, curves.indexOf(labelOf(series)), curves.length > 1 ? labelOf(series) : "");
        // A plan is a broad, pale line, so that it shows beneath a load that follows it.
        const plan = isPlan && !this.isComparison && series.name === "planned" && { width: 5, color: "#a9cbe8" };
        return this.timeline.steps(series.steps, series.run.end_s, { ...look, ...plan });
      });
      const measure = manyOwners || curves.length === 1 ? inWords(name) : (MEASURES.get(unit) ?? "Value");
      const subject = manyOwners ? `${capitalised(measure)}${curves.length === 1 ? ` of ${owner}` : ""}` : `${owner}: ${curves.join(", ")}`;
      const hasMean = source === "recorded" && members.some((series) => meanOfPhases(series.run.charts, series.owner, name));
      this.timeline.add({
        caption: hasMean ? "A bus that is named without a node has the mean of its phases." : undefined,
        title: isPlan ? `Planned and actual ${measure.toLowerCase()} of ${owner}` : source === "recorded" ? `${subject}, as recorded` : subject,
        traces,
        y: { title: (MEASURES.get(unit) ?? capitalised(measure)) + (unit ? ` (${unit})` : "") },
        height: curves.length > 1 ? 210 : 170,
      });
    }
  }
}

/** The spans in which short circuits stood, and those in which each fuse, recloser or relay was open. */
function addOpenings(timeline, { charts: { protection }, end_s }) {
  const [lanes, standing] = [new Map(), new Map()];
  for (const { at_s, device, action } of protection?.steps ?? []) {
    const [what] = action.split(".");
    const isFault = what === "applied" || what === "cleared";
    // The log has every closing only of these devices.
    if (!isFault && !/(^|\/)(fuse|recloser|relay)\./.test(device)) continue;
    if (what === "close" || what === "cleared") {
      if (standing.has(device)) standing.get(device).until_s = at_s;
      standing.delete(device);
    } else if (["applied", "open", "blown", "lockout"].includes(what) && !standing.has(device)) {
      const [lane, text] = isFault ? ["Short circuits", `Short circuit ${device}`] : [device, `${device} open`];
      standing.set(device, { text, from_s: at_s, until_s: protection.is_cut ? protection.steps.at(-1).at_s : end_s });
      lanes.set(lane, [...(lanes.get(lane) ?? []), standing.get(device)]);
    }
  }
  if (!lanes.size) return;
  const shown = [...lanes].slice(0, MOST_DEVICE_LANES);
  const traces = shown.map(([name, spans], lane) => timeline.bars(spans, lane, name === "Short circuits" ? RED : colour(0)));
  const caption = [
    "A bar lasts while a short circuit stands, or a fuse, recloser or relay is open in any phase.",
    lanes.size > shown.length && `The first ${shown.length} of ${lanes.size} rows.`,
    protection.is_cut && `Only up to ${timeline.clock.moment(protection.steps.at(-1).at_s)}; protection.csv has the rest.`,
  ];
  timeline.add({ title: "Short circuits and open devices", caption: caption.filter(Boolean).join(" "), traces, y: { labels: shown.map(([name]) => name) }, height: 56 + 22 * shown.length });
}
