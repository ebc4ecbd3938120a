// The page of a ranking: whose failure hurts most.
"use strict";

const MOST_BARS = 20;

const ranking = readData("rank");
const { label, unit } = ranking.figure;
const harmSign = ranking.lower_is_worse ? -1 : 1;
const parts = ranking.parts.map(({ part, ...more }) => ({ ...part, ...more, estimate: part.change ?? part.partial_change }));

/** A part whose runs failed or lack the figure has no verdict, though it is ranked first. */
function verdictOf({ change, is_same, is_resolved, may_be_chance, coverage }) {
  const moreNever = coverage.never - ranking.undisturbed_never;
  if (!change) return moreNever && !coverage.failed && !coverage.missing ? (harmSign * moreNever > 0 ? "worse" : "better") : "unknown";
  if (is_same) return "same";
  if (may_be_chance) return "chance";
  if (!is_resolved) return "small";
  return harmSign * change.mean > 0 ? "worse" : "better";
}

function markOf(part) {
  const verdict = verdictOf(part);
  const doubt = { chance: "may be chance", small: "not judged" }[verdict];
  return verdictMark(verdict) || (doubt && element("span.mark.note", doubt));
}

function describeChange(part) {
  if (part.change) return part.is_same ? "no change" : formatEstimate(part.change, unit, formatDifference);
  const pairs = part.estimate ? `${formatDifference(part.estimate.mean, unit)} in ${counted(part.estimate.runs, "pair")} of runs; ` : "";
  return `${pairs}given by ${part.runs}`;
}

function gapOf({ estimate, runs, coverage }) {
  return shortGap({ partial: estimate, runs, never: coverage.never }, ranking.seeds);
}

function partName({ kind, name }) {
  return kind === "node" ? `node ${name}` : `link ${name}`;
}

function answer(undisturbed) {
  const [worst] = parts;
  const verdict = verdictOf(worst);
  if (worst.change && !parts.some((part) => verdictOf(part) === "worse")) {
    const beyond = parts.some((part) => verdictOf(part) === "chance") ? " by more than chance could explain" : parts.some((part) => verdictOf(part) === "small") ? " by more than the solver's error could explain" : "";
    return `No failure of one part makes “${label}” worse${beyond}. With nothing failed it is ${undisturbed}.`;
  }
  const isTie = (part) => part.runs === worst.runs && describeChange(part) === describeChange(worst);
  const ties = parts.filter(isTie).length - 1;
  const who = `The failure of ${partName(worst)}${ties ? `, as that of ${counted(ties, "other part")},` : ""}`;
  if (!worst.change) return `${who} ranks first: “${label}” is then given by ${worst.runs}. With nothing failed it is ${undisturbed}.`;
  const chance = verdict === "chance" ? ", which may be chance" : "";
  return `${who} hurts most: “${label}” changes by ${describeChange(worst)}${chance}, from ${undisturbed} with nothing failed.`;
}

function addRankBars(parent) {
  const changed = parts.filter((part) => !part.is_same);
  const shown = (changed.length ? changed : parts).slice(0, MOST_BARS);
  const bar = (part, place) => {
    const value = part.is_same ? 0 : part.estimate?.mean;
    const gap = !part.change && gapOf(part);
    const verdict = verdictOf(part);
    const words = [value != null && formatDifference(value, unit), gap].filter(Boolean).join(" in ");
    const color = { worse: RED, unknown: RED, better: colour(2) }[verdict] ?? "#9aa5b0";
    return { place, value, error: halfInterval(part.estimate), words, color, isOpen: !part.change };
  };
  const traces = barTraces(shown.map(bar), {});
  const x = barAxis(traces, withUnit(`Change, where ${ranking.lower_is_worse ? "lower" : "higher"} is worse`, unitOfDifference(unit)));
  const row = (part) => [part.name, part.kind, ...estimateCells(part.change, part.partial_change)];
  const table = () => [["Failed part", "Kind", ...estimateHeadings(`Change in ${label}`, unitOfDifference(unit))], ...parts.map(row)];
  const caption = [
    meansCaption(ranking.seeds),
    shown.length < ranking.parts_in_all && `${shown.length} of ${counted(ranking.parts_in_all, "part")}${changed.length <= MOST_BARS && parts.length === ranking.parts_in_all ? "; the others change nothing" : ", the worst first"}.`,
    shown.some((part) => verdictOf(part) === "chance") && "A grey bar may be chance.",
    shown.some((part) => verdictOf(part) === "better") && "A green bar is a gain.",
    shown.some((part) => part.partial_change) && "An open bar rests on only those seeds that gave the figure.",
  ];
  const y = { title: "Failed part", labels: shown.map((part) => part.name) };
  addChart(parent, { title: `${label}, by failed part`, note: `${ranking.figure.key}.`, caption: caption.filter(Boolean).join(" "), traces, x, y, height: 70 + Math.max(90, 26 * shown.length), table });
}

function addRanking() {
  const when = `each fails from ${ranking.at}${ranking.until ? ` to ${ranking.until}` : " on"}`;
  const size = `${counted(ranking.parts_in_all, "part")}, ${when}, with ${counted(ranking.seeds, "seed")}`;
  addHeader("gridloom rank", `${scenarioName(ranking.subject) ?? "The network"}: failures ranked`, [describeScenario(ranking.subject), size].filter(Boolean).join(" · "));
  const gap = !ranking.undisturbed && { partial: ranking.partial_undisturbed, runs: ranking.undisturbed_runs };
  add(main, "p.verdict", answer(formatMean({ means: [ranking.undisturbed], gaps: [gap], unit }, 0)));
  const tile = (part) => ({
    label: capitalised(partName(part)),
    value: part.change ? formatDifference(part.change.mean, unit) : gapOf(part),
    note: part.change ? label : describeChange(part),
    isBad: verdictOf(part) === "worse",
    mark: markOf(part),
  });
  addTiles(parts.filter((part) => !part.is_same).slice(0, 4).map(tile)).classList.add("wide");
  addRunWarnings(ranking.warnings);
  addRankBars(add(addSection("Chart"), "div.card"));
  const title = parts.length < ranking.parts_in_all ? `The worst ${formatNumber(parts.length)}; the JSON has them all` : "The worst first";
  const rows = parts.map((part) => [part.name, part.kind, [describeChange(part), markOf(part)]]);
  addTable(add(addSection("All parts"), "div.wrapping"), { title, headings: ["Failed part", "Kind", `Change in ${label}`], rows });
}

addRanking();
