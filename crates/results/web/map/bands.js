// The map's scale of voltage. Beyond a limit, each band is darker and wider than the one before, and
// has a triangle that points the way, so that it reads in grey too.
"use strict";

const WITHIN_COLOURS = ["#bfc07f", "#93bf8e", "#6db5a2", "#86bcc9"];
const LOW_COLOURS = ["#f5a232", "#e5661c", "#c8231f", "#800c1e"];
const HIGH_COLOURS = ["#6f9bf0", "#3c64e0", "#4a2fc0", "#35107a"];
// The widths that a band beyond a limit may have, in the stored steps.
const BAND_WIDTHS = [50, 100, 200, 500];
const DARK_BUS = "#20262c";
const UNKNOWN_BUS = "#c3cad1";

/** A band has its `colour`, its `degree` of violation, and the `side` on which that is: -1, 0 or 1. */
class VoltageBands {
  /** `grid` has the run's lowest and highest voltage over time, which the bands are to span. */
  constructor(limits, { v_min_pu, v_max_pu }) {
    [this.low, this.high] = limits.map((pu) => Math.round(pu * STEPS_PER_PU));
    const reached = [v_min_pu, v_max_pu].flatMap((steps) => steps?.value ?? []).filter(Boolean);
    const excess = reached.reduce((most, pu) => Math.max(most, this.excess(pu * STEPS_PER_PU)), 0);
    this.width = BAND_WIDTHS.find((width) => width * LOW_COLOURS.length >= excess) ?? BAND_WIDTHS.at(-1);
    const beyond = (side) => (colour, index) => ({ colour, side, degree: index + 1, name: `${side < 0 ? "low" : "high"} ${index + 1}` });
    [this.lows, this.highs] = [LOW_COLOURS.map(beyond(-1)), HIGH_COLOURS.map(beyond(1))];
    this.within = WITHIN_COLOURS.map((colour) => ({ colour, side: 0, degree: 0, name: "within" }));
    this.unknown = { colour: UNKNOWN_BUS, side: 0, degree: 0, name: "unknown" };
    this.dark = { colour: DARK_BUS, side: 0, degree: 0, name: "dark" };
    // Customers crowd round their transformer, and a healthy one must not hide one that is not.
    const [lowest, low, high, highest] = this.within;
    this.all = [this.unknown, low, high, highest, lowest, ...this.lows.flatMap((band, index) => [this.highs[index], band]), this.dark];
    this.all.forEach((band, rank) => (band.rank = rank));
  }

  /** How far a stored voltage is beyond the nearer limit; negative within them. */
  excess(voltage) {
    return Math.max(this.low - voltage, voltage - this.high);
  }

  of(voltage) {
    if (!voltage) return voltage === 0 ? this.dark : this.unknown;
    const degree = Math.min(LOW_COLOURS.length, Math.ceil(this.excess(voltage) / this.width));
    if (degree > 0) return (voltage < this.low ? this.lows : this.highs)[degree - 1];
    const share = (voltage - this.low) / (this.high - this.low || 1);
    return this.within[Math.min(this.within.length - 1, Math.floor(share * this.within.length))];
  }

  /** The bands from the lowest to the highest, each with the voltage in per unit at which it begins. */
  scale(mostDegree) {
    const inside = (index) => this.low + ((this.high - this.low) * index) / this.within.length;
    const steps = [
      ...this.lows.slice(0, mostDegree(-1)).map((band) => [band, this.low - band.degree * this.width]).reverse(),
      ...this.within.map((band, index) => [band, inside(index)]),
      ...this.highs.slice(0, mostDegree(1)).map((band) => [band, this.high + (band.degree - 1) * this.width]),
    ];
    return steps.map(([band, from]) => ({ band, from: from / STEPS_PER_PU }));
  }
}
