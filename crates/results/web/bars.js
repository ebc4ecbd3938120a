// Horizontal bars of a figure, each with its interval and a few words.
"use strict";

// Voltages and frequencies lie far from zero, where bars would all look alike.
const IS_OFFSET = new Set(["pu", "Hz"]);

/** The traces of `bars`, each `{place, value, error, words, color, isOpen}`. One with no value has only its words. */
function barTraces(bars, { name, thickness = 0.6, unit }) {
  const each = (of) => bars.map(of);
  const marks = { name, legendgroup: bars[0].color, x: each((bar) => bar.value ?? null), y: each((bar) => bar.place), hoverinfo: "skip" };
  const error_x = { array: each((bar) => bar.error ?? NaN), thickness: 1.2, width: 3, color: INK };
  const marker = { color: each((bar) => (bar.isOpen ? "white" : bar.color)), line: { color: each((bar) => bar.color), width: 1.5 } };
  const areDots = IS_OFFSET.has(unit);
  const shape = areDots ? { mode: "markers", marker: { ...marker, size: 11 } } : { type: "bar", orientation: "h", width: thickness * 0.9, marker };
  const values = bars.filter((bar) => bar.value != null).map((bar) => bar.value);
  const start = areDots && values.length ? Math.min(...values) : 0;
  const ends = each(({ value, error }) => (value == null ? start : Math.max(areDots ? -Infinity : 0, value + (error || 0))));
  // An unseen marker keeps the words off the end of an interval, which would read as a minus sign.
  const spacer = { size: areDots ? 14 : 8, opacity: 0 };
  const words = { x: ends, y: marks.y, text: each((bar) => bar.words), mode: "markers+text", marker: spacer, textposition: "middle right", cliponaxis: false };
  return [
    { ...marks, ...shape, error_x },
    { ...words, legendgroup: marks.legendgroup, hoverinfo: "skip" },
  ];
}

/** An axis for such traces, with room on the right for their words. */
function barAxis(traces, title) {
  const starts = traces.flatMap(({ x, error_x }) => x.flatMap((value, index) => (value == null ? [] : [value - (error_x?.array[index] || 0), value])));
  const hasBars = traces.some((trace) => trace.type === "bar");
  const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...starts, ...(hasBars ? [0] : [])));
  const span = high - low > 1e-6 * Math.abs(high) ? high - low : Math.abs(high) / 100 || 1;
  const longest = Math.max(...traces.flatMap((trace) => trace.text ?? []).map((text) => text.length));
  const share = Math.min(0.6, (longest + 1) / 44);
  return { title, range: [low - (hasBars && low === 0 ? 0 : span / 12), high + (span * share) / (1 - share)], zeroline: hasBars, zerolinecolor: SOFT };
}
