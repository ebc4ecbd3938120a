// A key that an experiment varies, as the axis of a chart.
"use strict";

const MOST_OWN_TICKS = 9;
// By the ending of a column's name: the units that read best, from the least, with their sizes.
const KEY_UNITS = new Map([
  ["s", [["ms", 1e-3], ["s", 1], ["min", 60, 901], ["h", 3600, 3 * 3600]]],
  ["bps", [["bit/s", 1], ["kbit/s", 1e3], ["Mbit/s", 1e6], ["Gbit/s", 1e9]]],
  ["kw", [["kW", 1]]],
  ["kwh", [["kWh", 1]]],
  ["hz", [["Hz", 1], ["kHz", 1e3], ["MHz", 1e6]]],
  ["m", [["m", 1], ["km", 1e3, 1e4]]],
  ["db", [["dB", 1]]],
  ["dbm", [["dBm", 1]]],
]);

/** For a caption: the key that each label stands for. */
function keysCaption(keys) {
  return keys.map(({ name, label }) => ` “${label}” is ${name}.`).join("");
}

function rising(numbers) {
  return [...new Set(numbers)].sort((a, b) => a - b);
}

/** Whether values crowd at the small end of a linear axis, as 1, 10 and 100 do, and 1, 2 … 100 do not. */
function isGeometric(numbers) {
  const sizes = rising(numbers.map(Math.abs)).filter((size) => size > 0);
  return sizes.at(-1) >= 30 * sizes[0] && sizes.at(-1) >= 8 * sizes[(sizes.length - 1) >> 1];
}

/** Drops the rounding error of a change of units. */
function tidy(number) {
  return Number(number.toPrecision(14));
}

/**
 * From a key whose values are `numbers`: those `values` in the unit that its column's `title` names, the `places`
 * at which they are drawn, and the `axis`. Values that were `chosen` by a user get their own ticks,
 * and perhaps a logarithmic scale, which is linear around zero if need be.
 */
function keyAxis({ name, label, bare_unit, unit, numbers }, { chosen }) {
  const largest = Math.max(...numbers.map(Math.abs));
  const units = KEY_UNITS.get(unit) ?? [["", 1]];
  const [symbol, size] = units.findLast(([, size, from = size]) => largest >= from) ?? units[0];
  const values = numbers.map((number) => tidy(number / size));
  const [title, distinct] = [withUnit(name, symbol), rising(values)];
  const [isLog, hasZero] = [chosen && isGeometric(values), distinct[0] <= 0];
  const decades = distinct.filter(Boolean).map((value) => Math.log10(Math.abs(value)));
  const least = Math.floor(Math.min(...decades) + 1e-9);
  const symlog = (value) => (value ? Math.sign(value) * (1 + Math.log10(Math.abs(value)) - least) : 0);
  const place = isLog && hasZero ? symlog : (value) => value;
  const along = isLog && !hasZero ? Math.log10 : place;
  const span = along(distinct.at(-1)) - along(distinct[0]);

  const haveRoom = distinct.every((value, index) => !index || along(value) - along(distinct[index - 1]) >= span / 12);
  const powers = Array.from({ length: isLog ? Math.floor(Math.max(...decades) + 1e-9) - least + 1 : 0 }, (_, more) => tidy(10 ** (least + more)));
  const ofDecades = powers.length > 1 && [...(hasZero ? [0, ...powers.map((it) => -it)] : []), ...powers];
  const ticks = chosen && haveRoom && distinct.length <= MOST_OWN_TICKS ? distinct : ofDecades;
  const scale = !isLog ? "" : hasZero ? `, log scale from ${formatNumber(10 ** least)}` : ", log scale";
  const axis = {
    title: withUnit(label, symbol || bare_unit) + scale,
    type: isLog && !hasZero ? "log" : "linear",
    range: [along(distinct[0]) - (span / 14 || 1), along(distinct.at(-1)) + (span / 14 || 1)],
    ...(ticks && { tickvals: ticks.map(place), ticktext: ticks.map((tick) => formatNumber(tick, 6)) }),
  };
  return { title, values, places: values.map(place), axis };
}
