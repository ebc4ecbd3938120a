// Faults, attacks and other events, each with where it is on the map.
"use strict";

/** The two halves of a target such as "a to b", each as its function finds it. Names may hold the word. */
function splitTarget(target, word, findFirst, findSecond) {
  for (let at = target.indexOf(word); at >= 0; at = target.indexOf(word, at + 1)) {
    const [first, second] = [findFirst(target.slice(0, at)), findSecond(target.slice(at + word.length))];
    if (first && second) return [first, second];
  }
  return [];
}

/** The `sign` that an event gets, the thing or place that it is `at`, and any that it is aimed `to`. */
function locateEvent(model, { kind, target }) {
  const node = (name) => model.named("node").get(name);
  const between = (sign, [at, to]) => ({ sign, at, to });
  switch (kind) {
    case "fault":
      return { sign: "fault", at: model.inGrid(target) };
    case "flood":
      return between("flood", splitTarget(target, " to ", node, node));
    case "inject":
      return between("rogue", splitTarget(target, " to ", node, (point) => model.inGrid(point.slice(point.indexOf(":") + 1))));
    case "compromise":
      return { sign: "compromise", at: node(target) };
    case "jam": {
      const place = model.layout.placeOfPosition(target.match(/-?\d+/g)?.map(Number) ?? [0, 0]);
      return { sign: "jam", at: place && { place } };
    }
    case "crash":
      return { sign: "affected", at: model.named("agent").get(target) };
    case "tx_power":
      return { sign: "affected", at: node(target) };
    case "degrade":
      return between("degraded", splitTarget(target, " - ", node, node));
    default:
      return {};
  }
}

/** A short circuit that an event made is named after neither its bus nor its line, but the event is. */
function locateShortCircuit(model, { target, from_s }, events) {
  const own = model.inGrid(target);
  if (own?.bus == null) return own;
  const isHere = (place) => place && (place.bus ?? model.buses.branches[place.branch][0]) === own.bus;
  const causes = events.get(from_s) ?? [];
  const index = causes.findIndex((event) => isHere(model.inGrid(event.target)));
  // Each event stands for one short circuit, though two may strike lines from the same bus.
  return index < 0 ? own : model.inGrid(causes.splice(index, 1)[0].target);
}

/** Each has its span of time and its `text`, and what `locateEvent` gives. */
function locateIncidents(model) {
  const byKind = groupBy(allEvents(model.run.charts), (event) => event.kind === "short_circuit");
  const causes = groupBy(byKind.get(true) ?? [], (event) => event.from_s);
  const faults = model.map.faults.map((fault) => {
    const at = locateShortCircuit(model, fault, causes);
    return { ...fault, sign: "fault", at, text: `Short circuit: ${at ? model.nameOf(at) : fault.target}` };
  });
  const events = (byKind.get(false) ?? []).map((event) => ({ ...event, ...locateEvent(model, event), text: `${eventKind(event.kind).label}: ${event.target}` }));
  return [...faults, ...events];
}

/** An incident that lasts no time is shown at the first of the map's moments that is not before it. */
function holdsAt({ from_s, until_s }, moments, moment) {
  const time_s = moments[moment];
  if (until_s === from_s) return from_s <= time_s && (moment === 0 || moments[moment - 1] < from_s);
  return from_s <= time_s && time_s < (until_s ?? Infinity);
}
