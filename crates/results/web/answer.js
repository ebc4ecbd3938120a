// What the study was about: the applications' own results, and the values that it asked to record.
"use strict";

// As in `metric_table.rs`.
const MOST_FIGURE_ROWS = 300;
const MOST_ANSWERS = 4;
const MOST_ANSWER_TILES = 8;
const MOST_RECORDED_ROWS = 6;

const isNumber = (value) => typeof value === "number";
const percent = (value) => `${formatNumber(Math.abs(value), 3)} %`;
const outOf = (part, whole, noun) => `${formatNumber(part)} of ${counted(whole, noun)}`;

// For each built-in application, its result in a sentence, from its figures and the grid's. A figure of a time may be "never".
const APPLICATION_RESULTS = new Map(
  Object.entries({
    cohda: ({ agreed, agreeing, units, deviation_percent }) =>
      agreed === "yes"
        ? `${outOf(agreeing, units, "unit")} agreed${isNumber(deviation_percent) ? `, ${percent(deviation_percent)} from the target` : ""}.`
        : `the units never agreed; ${formatNumber(agreeing)} of ${formatNumber(units)} held the same schedules at the end.`,
    demand_response: ({ saving_percent }) => isNumber(saving_percent) && `the customers paid ${percent(saving_percent)} ${saving_percent < 0 ? "more" : "less"} than without control.`,
    ev_charging: ({ orders_applied, orders_sent }) => `the chargers applied ${outOf(orders_applied, orders_sent, "order")}.`,
    frequency_control: ({ units, updates }) => `${counted(units, "unit")} took ${counted(updates, "frequency offset")}.`,
    metering: ({ readings_received, readings_sent }) => `${outOf(readings_received, readings_sent, "reading")} reached the collector as news.`,
    negotiation: ({ finished_s }) => (isNumber(finished_s) ? `the agents found a solution after ${formatTime(finished_s)}.` : "the agents found no solution."),
    restoration: (_, { saidi_min, saidi_min_per_year }) =>
      saidi_min > 0
        ? `customers were without supply for ${saidi_min_per_year == null ? `${formatNumber(saidi_min)} min` : `${formatNumber(saidi_min_per_year)} min a year`} on average.`
        : saidi_min === 0 && "no customer had a sustained interruption.",
    scada: ({ orders, orders_confirmed, links_lost }) =>
      `the master ${orders ? `had ${outOf(orders_confirmed, orders, "order")} confirmed, and ` : ""}${links_lost ? `lost a link to an outstation ${counted(links_lost, "time")}` : "lost no link to an outstation"}.`,
    teleprotection: ({ trips, unwanted_trips }) => `the scheme ordered ${counted(trips, "trip")}, with ${counted(unwanted_trips, "unwanted trip")}.`,
    voltage_control: ({ orders_applied, orders_sent }) => `the inverters applied ${outOf(orders_applied, orders_sent, "order")}.`,
  }),
);

/** The rows of each agent or group, by its name. */
function agentRows() {
  return groupBy(report.figures.rows.filter(({ key }) => key.startsWith("agents.")), (row) => row.section);
}

function gridAnswers({ grid }) {
  const sentences = [];
  if (grid?.ev_missed_kwh != null) sentences.push(grid.ev_missed_kwh > 0 ? `Vehicles left without ${formatNumber(grid.ev_missed_kwh)} kWh of the charge that they wanted.` : "No vehicle left short of charge.");
  if (grid?.frequency_min_hz != null) {
    const outside = grid.frequency_outside_s > 0 ? `was outside its limits for ${formatTime(grid.frequency_outside_s)}` : "stayed within its limits";
    sentences.push(`The frequency ranged from ${grid.frequency_min_hz.toFixed(3)} to ${grid.frequency_max_hz.toFixed(3)} Hz, and ${outside}.`);
  }
  if (grid?.collapses > 0) sentences.push(`The run had ${counted(grid.collapses, "collapse")}.`);
  return sentences;
}

function answerSentences(run) {
  const agents = [...agentRows()];
  const results = agents.map(([name, rows]) => {
    const figures = Object.fromEntries(rows.map(({ key, values }) => [key.slice(`agents.${name}.`.length), values[0]]));
    // A full table may end within an agent's figures.
    const isWhole = report.figures.rows.length < MOST_FIGURE_ROWS || rows.at(-1) !== report.figures.rows.at(-1);
    const result = isWhole && APPLICATION_RESULTS.get(run.applications[name])?.(figures, run.grid ?? {});
    return result && (agents.length > 1 ? `${name}: ${result}` : capitalised(result));
  });
  return [...gridAnswers(run), ...results.filter(Boolean).slice(0, MOST_ANSWERS)];
}

/** An agent's key figures or, if it has none, the last that is judged; of a user's own, the first numbers. */
function leadingRows(rows, isBuiltIn) {
  const known = rows.filter(({ values: [value] }) => value != null);
  const keys = known.filter(({ role }) => role === "key");
  if (keys.length) return keys;
  return isBuiltIn ? known.filter(({ worse }) => worse !== "neither").slice(-1) : known.filter(({ values: [value] }) => isNumber(value) || ["yes", "no", "never"].includes(value)).slice(0, 4);
}

function agentTiles(run) {
  const tile = ({ label, unit, section, values: [value] }) => {
    if (!isNumber(value)) return { label, value, note: section };
    const [number, ...units] = (unit === "s" && value >= 1 ? formatTime(value) : formatQuantity(value, unit)).split(" ");
    return { label, value: number, unit: units.join(" "), note: section };
  };
  return [...agentRows()].flatMap(([name, rows]) => leadingRows(rows, APPLICATION_RESULTS.has(run.applications[name])).map(tile));
}

function gridAnswerTiles(run) {
  const [grid, clock] = [run.grid ?? {}, new Clock([run])];
  const frequency = (label, key) => grid[`${key}_hz`] != null && { label, value: grid[`${key}_hz`].toFixed(3), unit: "Hz", note: `at ${clock.moment(grid[`${key}_time_s`])}`, go: () => goToFigure("Frequency") };
  const settled = grid.frequency_settled_s;
  return [
    grid.ev_missed_kwh != null && { label: "Charge missed", value: formatNumber(grid.ev_missed_kwh), unit: "kWh", note: `vehicles got ${formatNumber(grid.ev_charged_kwh)} kWh`, isBad: grid.ev_missed_kwh > 0 },
    frequency("Lowest frequency", "frequency_min"),
    frequency("Highest frequency", "frequency_max"),
    grid.frequency_min_hz != null && { label: "Frequency settled at", value: settled == null ? "never" : formatNumber(settled), unit: settled == null ? "" : "s", isBad: settled == null },
  ];
}

/** The first columns that the scenario asked for, over the rows of the grid table. */
function addRecordedTable({ charts }) {
  const row = ({ owner, name, unit, steps }) => {
    const [values, measure] = [steps.value.filter((value) => value != null), capitalised(inWords(name))];
    const link = Object.assign(button(`${measure} of ${owner}${meanOfPhases(charts, owner, name)}`, () => goToFigure(measure, "as recorded")), { className: "link" });
    const range = values.length ? [Math.min(...values), Math.max(...values)] : [null, null];
    return [link, ...[...range, steps.value.at(-1)].map((value) => formatQuantity(value, unit))];
  };
  const rows = (charts?.recorded ?? []).slice(0, MOST_RECORDED_ROWS).map(row);
  const note = `Over the rows of the grid table, which may miss a peak.${rows.length < charts?.recorded.length ? ` The first ${rows.length} columns.` : ""}`;
  if (rows.length) addTable(main, { title: "Recorded values", note, headings: ["", "Lowest", "Highest", "Last"], rows });
}

function addAnswer(run) {
  const sentences = answerSentences(run);
  const tiles = [...gridAnswerTiles(run).filter(Boolean), ...agentTiles(run)].slice(0, MOST_ANSWER_TILES);
  if (!sentences.length && !tiles.length) return;
  const lead = add(main, "div.lead", sentences.length > 0 && element("p.answer", sentences.join(" ")));
  if (tiles.length) addTiles(tiles, lead);
}
