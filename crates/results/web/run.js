// The report of one run, from top to bottom.
"use strict";

/** The run in a few sentences. */
function verdict({ grid, messages, real, charts, warm_up_s, measured_s }) {
  const sentences = [];
  const whole = warm_up_s > 0 ? "all the time after the warm-up" : "the whole run";
  if (grid?.v_min_pu != null) {
    const limits = charts?.voltage_limits_pu ? `${charts.voltage_limits_pu.join(" to ")} pu` : "their limits";
    const outside = grid.voltage_outside_s;
    const span = outside >= measured_s ? whole : formatTime(outside);
    sentences.push(outside > 0 ? `Some voltage was outside ${limits} for ${span}.` : `Voltages stayed within ${limits}${grid.short_circuits > 0 ? ", except during short circuits" : ""}.`);
  }
  if (grid?.short_circuits > 0) sentences.push(faultSentence(grid));
  if (grid?.not_served_kwh > 0) sentences.push(`${formatNumber(grid.not_served_kwh)} kWh of load went unserved.`);
  if (grid?.overload_s > 0) {
    sentences.push(`A line or transformer was overloaded for ${grid.overload_s >= measured_s ? whole : formatTime(grid.overload_s)}.`);
  }
  const { sent, lost, in_flight, attacked } = real;
  if (!sent) sentences.push(messages.sent ? "The agents sent no messages." : "No messages were sent.");
  else if (lost) sentences.push(`${formatNumber(lost)} of ${counted(sent, "message")} ${lost === 1 ? "was" : "were"} lost.`);
  else sentences.push("No message was lost.");
  if (in_flight > sent / 100) sentences.push(`${formatNumber(in_flight)} had not arrived by the end.`);
  if (attacked) sentences.push(attackSentence(attacked, charts?.replays));
  if (messages.sent > sent) sentences.push(`A flood of ${counted(messages.sent - sent, "more message")} is not counted here.`);
  return sentences.join(" ");
}

/** A replay is a message of its own, and is counted as `attacked` beside the one that it copies. */
function attackSentence(attacked, replays) {
  if (replays == null) return `An attacker made or touched ${formatNumber(attacked)}.`;
  const more = replays ? `, and sent ${counted(replays, "replay")}` : "";
  return `An attacker tampered with ${formatNumber(attacked - replays)}${more}.`;
}

/** The kept moment at which the most buses were dark. */
function darkestMoment({ grid_states }) {
  const dark = grid_states.map(({ voltages }) => voltages.reduce((count, voltage) => count + (voltage === 0), 0));
  return grid_states[dark.indexOf(Math.max(...dark))].time_s;
}

/** `goToMap` takes a time and a place, once the map is there. */
function gridTiles(run, goToMap) {
  const { grid, charts, measured_s } = run;
  const clock = new Clock([run]);
  const [low, high] = charts?.voltage_limits_pu ?? [];
  const hasMap = charts?.map?.grid_states.length > 0;
  const extreme = (key) => {
    const [place, time_s] = [grid[`${key}_at`], grid[`${key}_time_s`]];
    return { note: `${place} at ${clock.moment(time_s)}`, go: hasMap && (() => goToMap(time_s, place)) };
  };
  const voltage = (label, key, isBad) => grid[`${key}_pu`] != null && { label, value: grid[`${key}_pu`].toFixed(4), unit: "pu", isBad, ...extreme(key) };
  const energy = (label, kwh, figure, more) => ({ label, value: formatNumber(kwh), unit: "kWh", go: charts && (() => goToFigure(figure)), ...more });
  const dark = { isBad: true, note: darkAtEnd(run) > 0 ? `${formatNumber(darkAtEnd(run))} kW without supply at the end` : "", go: hasMap && (() => goToMap(darkestMoment(charts.map))) };
  return [
    ...protectionTiles(grid),
    voltage("Lowest voltage", "v_min", grid.v_min_pu < low),
    voltage("Highest voltage", "v_max", grid.v_max_pu > high),
    grid.overload_s > 0 && { label: "Highest loading", value: formatNumber(100 * grid.loading_max), unit: "%", isBad: true, ...extreme("loading_max") },
    energy("Energy losses", grid.loss_kwh, "Losses", { note: measured_s > 0 ? `${formatNumber((3600 * grid.loss_kwh) / measured_s)} kW on average` : "" }),
    grid.not_served_kwh > 0 && energy("Energy not served", grid.not_served_kwh, "Load without supply", dark),
    grid.curtailed_kwh > 0 && energy("Energy curtailed", grid.curtailed_kwh, "Generation curtailed"),
  ];
}

function messageTiles(run) {
  const messages = run.real;
  const { sent, lost, in_flight, delay_ms } = messages;
  if (!sent) return [];
  const delay = (label, ms, note) => {
    const [value, unit] = ms >= 10_000 ? [ms / 1000, "s"] : [ms, "ms"];
    return { label, value: formatNumber(value, 3), unit, note, go: run.charts && ms > 0 && (() => goToFigure("How long messages took")) };
  };
  // Those that an early end leaves on their way are no failure, so the share delivered would mislead.
  const fates = [lost ? `${formatShare(lost, sent)} % of ${formatNumber(sent)}` : `of ${formatNumber(sent)} sent`, in_flight && `${formatNumber(in_flight)} on the way at the end`];
  return [
    { label: "Messages lost", value: formatNumber(lost), note: fates.filter(Boolean).join("; "), isBad: lost > 0, go: lost > 0 && (() => goToFigure("Why messages were lost")) },
    delay_ms && delay("Typical delay", delay_ms.median, "the median"),
    delay_ms && delay("Longest delay", delay_ms.max, `95 % within ${formatNumber(delay_ms.p95, 3)} ms`),
  ];
}

function addScenario({ scenario, is_scenario_cut_short }) {
  const heading = is_scenario_cut_short ? "The beginning of scenario.toml" : "scenario.toml";
  const section = addSection("Scenario", `As run, with its defaults filled in. This page was made by gridloom ${report.version}.`);
  add(section, "details.card", element("summary", heading), element("pre", scenario));
}

function addRun(run) {
  addHeader("gridloom report", run.name, describeRun(run));
  addWarnings(run, "This run");
  let goToMap = null;
  if (run.has_figures) {
    addAnswer(run);
    add(main, "p.verdict", verdict(run));
    addTiles([run.grid && gridTiles(run, (time_s, place) => goToMap(time_s, place)), messageTiles(run)].flat().filter(Boolean));
    addRecordedTable(run);
  }
  if (run.charts?.protection) addProtection(run);
  if (run.charts?.telemetry) addScada(run);
  addCourses([run]);
  if (run.charts?.map?.moments_s.length) goToMap = addMap(run);
  addMessages(run);
  if (report.figures.rows.length) addFigureTables(add(addSection("All figures"), "div.flowing"));
  addCost(run);
  addScenario(run);
}

addRun(runs[0]);
