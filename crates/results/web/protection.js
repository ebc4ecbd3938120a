// Short circuits: the sequence of events beside its messages, and the curves with the currents on them.
"use strict";

/** A longer pause than this, in seconds, begins another sequence. */
const SEQUENCE_GAP_S = 15;
const STEP_STYLES = {
  applied: { words: "Fault strikes", symbol: "star", color: RED },
  cleared: { words: "Fault is gone", symbol: "star-open", color: RED },
  pickup: { words: "Picks up", symbol: "triangle-right", color: COLOURS[1] },
  order: { words: "Is ordered to trip", symbol: "diamond", color: COLOURS[3] },
  open: { words: "Opens", symbol: "circle-open", color: COLOURS[0] },
  close: { words: "Closes", symbol: "circle", color: COLOURS[2] },
  lockout: { words: "Locks out", symbol: "square", color: INK },
  blown: { words: "Blows", symbol: "x", color: INK },
};

function faultSentence({ short_circuits, faults_uncleared, fault_clearing_max_s }) {
  const subject = counted(short_circuits, "short circuit");
  if (faults_uncleared) return `Of ${subject}, ${formatNumber(faults_uncleared)} stayed uncleared.`;
  return `${subject} struck, and none was fed for more than ${formatTime(fault_clearing_max_s)} at a time.`;
}

function protectionTiles(grid) {
  const [saidi, saifi, per] = grid.saidi_min_per_year != null ? [grid.saidi_min_per_year, grid.saifi_per_year, "a year"] : [grid.saidi_min, grid.saifi, "in this run"];
  return [
    grid.fault_current_max_a != null && {
      label: "Longest time to clear",
      value: formatNumber(1000 * grid.fault_clearing_max_s),
      unit: "ms",
      note: `up to ${formatNumber(grid.fault_current_max_a)} A`,
      isBad: grid.faults_uncleared > 0,
      go: () => goToFigure("Sequence of events"),
    },
    saidi > 0 && { label: "SAIDI", value: formatNumber(saidi), unit: "min", note: `${per}; SAIFI ${formatNumber(saifi, 3)}` },
  ];
}

function splitIntoSequences(steps) {
  const sequences = [];
  steps.forEach((step, index) => {
    if (index === 0 || step.at_s - steps[index - 1].at_s > SEQUENCE_GAP_S) sequences.push([]);
    sequences.at(-1).push(step);
  });
  // A repair alone is not worth a chart.
  const acts = (sequence) => sequence.some(({ action }) => action !== "cleared" && action !== "close");
  return sequences.filter(acts);
}

function styleOf({ action }) {
  return STEP_STYLES[action.split(".")[0]];
}

function describeStep(step) {
  const [, conductor] = step.action.split(".");
  const details = [
    conductor && `on conductor ${conductor}`,
    step.amps && `at ${formatNumber(step.amps[0])} A, with ${formatNumber(step.amps[1] < 0.05 ? 0 : step.amps[1])} A to earth`,
    step.agent && `by ${step.agent}`,
    step.message != null && `because of message ${step.message}`,
  ];
  return [styleOf(step).words, ...details.filter(Boolean)].join(" ");
}

function describeSignal({ id, to, sent_s, received_s, note }) {
  const fate = received_s == null ? "never arrives" : `arrives after ${formatNumber(1000 * (received_s - sent_s))} ms`;
  return `Sends message ${id} to ${to}, which ${fate}${note ? ` (${inWords(note)})` : ""}`;
}

function addSequenceChart(parent, steps, signals) {
  const start = steps[0].at_s;
  const ms = (seconds) => 1000 * (seconds - start);
  const labels = [...new Set(steps.map(({ device }) => device))];
  // A scheme's agents are named after their relays.
  const row = (agent) => {
    const found = labels.findIndex((device) => agent === device || agent.endsWith(`/${device}`));
    return found < 0 ? labels.push(agent) - 1 : found;
  };
  const lines = signals.map((signal, index) => ({
    name: "Message",
    showlegend: index === 0,
    mode: "lines",
    x: [ms(signal.sent_s), ms(signal.received_s ?? signal.sent_s)],
    y: [row(signal.from), signal.received_s == null ? (row(signal.from) + row(signal.to)) / 2 : row(signal.to)],
    text: [describeSignal(signal), describeSignal(signal)],
    line: { color: SOFT, width: 1.5, dash: signal.received_s == null ? "dot" : "solid" },
    hoverinfo: "text",
  }));
  const marks = Object.values(STEP_STYLES).flatMap((style) => {
    const own = steps.filter((step) => styleOf(step) === style);
    const trace = {
      name: style.words,
      mode: "markers",
      x: own.map(({ at_s }) => ms(at_s)),
      y: own.map(({ device }) => row(device)),
      text: own.map(describeStep),
      marker: { symbol: style.symbol, color: style.color, size: 11, line: { width: 1.5, color: style.color } },
      hoverinfo: "text+x",
    };
    return own.length ? [trace] : [];
  });
  const x = { title: `Time after ${formatNumber(start, 7)} s (ms)` };
  addChart(parent, { title: "Sequence of events", traces: [...lines, ...marks], x, y: { labels }, height: 110 + 34 * labels.length });
}

function addCurves(parent, steps, curves) {
  const pickups = steps.filter(({ amps }) => amps);
  const devices = [...new Set(pickups.map(({ device }) => device))];
  const own = curves.filter(({ device }) => devices.includes(device));
  if (!own.length) return;
  const seconds = own.flatMap(({ points }) => points.map(([, time]) => time)).filter((time) => time > 0);
  const span = [Math.min(...seconds) / 2, Math.min(100, Math.max(...seconds) * 2)];
  const dashes = { phase: "solid", earth: "dash", "phase delayed": "longdashdot", "earth delayed": "dashdot" };
  const traces = own.flatMap(({ device, curve, points }) => {
    const color = colour(devices.indexOf(device));
    const line = { name: `${device}, ${curve}`, mode: "lines", x: points.map(([amps]) => amps), y: points.map(([, time]) => time), line: { color, dash: dashes[curve] } };
    const amps = pickups.find((step) => step.device === device).amps[curve.startsWith("earth") ? 1 : 0];
    if (amps < points[0][0] || curve.endsWith("delayed")) return [line];
    const text = `${device} saw ${formatNumber(amps)} A`;
    return [line, { showlegend: false, mode: "lines", x: [amps, amps], y: span, text: [text, text], hoverinfo: "text", line: { color, dash: "dot", width: 1 } }];
  });
  const caption = "Times run from pickup to open contacts. Each dotted upright is the current at which a device first picked up.";
  const [x, y] = [{ title: "Current (A)", ...LOG_AXIS }, { title: "Time (s)", ...LOG_AXIS, range: span.map(Math.log10) }];
  addChart(parent, { title: "Time-current curves", caption, traces, x, y, height: 380 });
}

function addSequence(parent, steps, { messages, curves }) {
  const [start, end] = [steps[0].at_s, steps.at(-1).at_s];
  const caused = new Set(steps.map(({ message }) => message));
  const signals = messages.filter(({ id, sent_s }) => caused.has(id) || (start <= sent_s && sent_s <= end));
  const card = add(parent, "div.card");
  addSequenceChart(card, steps, signals);
  addCurves(card, steps, curves);
  const rows = [...steps.map((step) => [step.at_s, step.device, describeStep(step)]), ...signals.map((signal) => [signal.sent_s, signal.from, describeSignal(signal)])];
  rows.sort((a, b) => a[0] - b[0]);
  const inMs = ([at_s, ...rest]) => [(1000 * (at_s - start)).toFixed(3), ...rest];
  addTable(parent, { title: "Step by step", headings: ["ms", "Who", "What"], rows: rows.map(inMs) });
}

function addProtection(run) {
  const { protection } = run.charts;
  const sequences = splitIntoSequences(protection.steps);
  if (!sequences.length) return;
  const section = addSection("Protection", protection.is_cut ? "The first sequences of the run; protection.csv has them all." : null);
  section.classList.add("protection");
  const clock = new Clock([run]);
  const choices = sequences.map(([first]) => `${first.device} at ${clock.moment(first.at_s)}`);
  addChooser(section, { name: "Sequence", choices, draw: (parent, index) => addSequence(parent, sequences[index], protection) });
}
