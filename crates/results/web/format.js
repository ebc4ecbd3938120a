// Numbers and times for people.
"use strict";

const NONE = "–";

/** Four significant digits, or all the whole ones. */
function formatNumber(value, digits = 4) {
  if (value == null) return NONE;
  if (value !== 0 && Math.abs(value) < 1e-6) return value.toExponential(1);
  const precision = Math.abs(value) >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (value + 0).toLocaleString("en", precision);
}

/** A number with its unit. A voltage gets the same decimals on both sides of 1 pu. */
function formatQuantity(value, unit) {
  if (typeof value !== "number") return value ?? NONE;
  return `${unit === "pu" ? value.toFixed(4) : formatNumber(value)} ${unit}`.trim();
}

/** A difference of percentages would be taken for a relative change. */
function unitOfDifference(unit) {
  return unit === "%" ? "% points" : unit;
}

/** A change with its sign and unit, such as "−1.2 kWh". */
function formatDifference(value, unit) {
  return `${value === 0 ? "" : value > 0 ? "+" : "−"}${formatNumber(Math.abs(value), 3)} ${unitOfDifference(unit)}`.trim();
}

/** A share in per cent, which reads 0 or 100 only if it is. */
function formatShare(part, whole) {
  if (!whole) return NONE;
  const percent = (100 * part) / whole;
  if (part < whole && percent > 99.99) return ">99.99";
  return formatNumber(percent, percent > 99 ? 4 : 3);
}

/** The unit in which a span of this many seconds reads best. */
function timeUnit(seconds) {
  const units = [
    { name: "ms", seconds: 0.001, below: 1 },
    { name: "s", seconds: 1, below: 901 },
    { name: "min", seconds: 60, below: 3 * 3600 },
    { name: "h", seconds: 3600, below: 10 * 86400 },
    { name: "days", seconds: 86400, below: Infinity },
  ];
  return units.find((unit) => seconds < unit.below);
}

function formatTime(seconds, unit = timeUnit(seconds || 1)) {
  return `${formatNumber(seconds / unit.seconds)} ${unit.name}`;
}

function counted(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** `queue_full` as "queue full". */
function inWords(key) {
  return key.replaceAll("_", " ");
}

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** What to add to the name of a recorded voltage, if it is that of a whole bus whose phases differ. */
function meanOfPhases({ map }, owner, name) {
  const bus = name === "voltage" ? (map?.buses.name.indexOf(owner.replace(/(^|\/)bus\./, "$1")) ?? -1) : -1;
  const differs = (state) => state.spreads[bus] || state.partly_dark.includes(bus);
  return bus >= 0 && map.grid_states.some(differs) ? " (mean of its phases)" : "";
}
