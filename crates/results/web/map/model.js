// What the map knows: its moments, the state at each, and what is where. A thing on the map is
// `{bus}`, `{node}` or `{branch}`, with its number.
"use strict";

// Voltages are stored in these steps of 1 pu.
const STEPS_PER_PU = 1e4;
const MEDIA = new Map([["link", "wire"], ["wifi", "Wi-Fi"], ["lte", "LTE"], ["nr", "5G"], ["wimax", "WiMAX"], ["wisun", "Wi-SUN"], ["lorawan", "LoRaWAN"], ["plc", "G3-PLC"]]);
// On the other media a station, gateway or parent serves each node.
const PEER_MEDIA = ["link", "wifi"];

class MapModel {
  constructor(run) {
    const { map, voltage_limits_pu } = run.charts;
    Object.assign(this, { run, map, buses: map.buses, nodes: map.nodes, limits: voltage_limits_pu });
    this.moments = [...new Set([...map.moments_s, ...map.extreme_states.map((it) => it.time_s)])].sort((a, b) => a - b);
    this.times = new Clock([run]).moments(this.moments.map((it) => (run.end_s - it < 2e-9 ? run.end_s : it)));
    this.bands = this.limits && new VoltageBands(this.limits, run.charts.grid);
    this.layout = layOutMap(this.buses, this.nodes);
    this.things = {};
  }

  /** The last moment that is not after a time. */
  momentAt(time_s) {
    return Math.max(0, this.moments.findLastIndex((it) => it <= time_s));
  }

  /** The `[name, thing]` pairs of a kind. A device stands for its bus, and an agent for its node. */
  named(kind) {
    const { buses, nodes } = this;
    const lists = {
      bus: () => buses.name.map((name, bus) => [name, { bus }]),
      node: () => nodes.name.map((name, node) => [name, { node }]),
      branch: () => buses.branch_name.map((name, branch) => [name, { branch }]),
      device: () => buses.devices.map(([name, bus]) => [name, { bus }]),
      agent: () => nodes.agents.map(([name, node]) => [name, { node }]),
    };
    return (this.things[kind] ??= new Map(lists[kind]()));
  }

  /** The bus of a place such as `671`, `671.1` or `north/671.1.2`. */
  busNamed(place) {
    const bus = this.buses.name.indexOf(place);
    if (bus >= 0) return { bus };
    return /\.\d+$/.test(place) ? this.busNamed(place.replace(/\.\d+$/, "")) : null;
  }

  /** A branch, device or bus, as events and figures name it. */
  inGrid(name) {
    return this.named("branch").get(name) ?? this.named("device").get(name) ?? this.busNamed(name.replace(/(^|\/)bus\./, "$1"));
  }

  nameOf({ bus, node, branch }) {
    return bus != null ? this.buses.name[bus] : node != null ? this.nodes.name[node] : this.buses.branch_name[branch];
  }

  /** The stored state of the feeders. `isPartial` says that some feeders were not kept then. */
  gridState(moment) {
    const time_s = this.moments[moment];
    const extremes = this.map.extreme_states.filter((it) => it.time_s === time_s);
    if (!extremes.length) return this.map.grid_states.findLast((it) => it.time_s <= time_s) ?? { voltages: [], spreads: [], open: [], islanded: [], partly_dark: [] };
    if (this.buses.feeder[0] === this.buses.feeder.at(-1)) return extremes[0];
    const known = (list) => this.buses.name.map((_, bus) => (extremes.find((it) => it.voltages[bus] != null) ?? extremes[0])[list][bus]);
    const all = (list) => [...new Set(extremes.flatMap((it) => it[list]))];
    return { voltages: known("voltages"), spreads: known("spreads"), open: all("open"), islanded: all("islanded"), partly_dark: all("partly_dark"), isPartial: true };
  }

  networkState(moment) {
    return this.map.network_states.findLast((it) => it.time_s <= this.moments[moment]) ?? { down_nodes: [], edges: "" };
  }

  /** Calls `visit` with the ends and the medium of each link that works, and whether the first end serves the second. */
  forEachLink(moment, visit) {
    const { edges } = this.networkState(moment);
    this.nodes.edges.forEach(([first, second], edge) => {
      // A folder of format 1 has no media.
      const medium = this.nodes.medium[edge];
      const name = MEDIA.get(medium) ?? (this.nodes.by_radio[edge] ? "radio" : "wire");
      if (edges[edge] === "+") visit(first, second, name, Boolean(medium) && !PEER_MEDIA.includes(medium));
    });
  }

  /** The other end and the medium of each link that works at a node, by its part in the node's service. */
  linksOf(node, moment) {
    const links = { servers: [], members: [], peers: [] };
    this.forEachLink(moment, (first, second, medium, serves) => {
      if (first === node) links[serves ? "members" : "peers"].push({ node: second, medium });
      if (second === node) links[serves ? "servers" : "peers"].push({ node: first, medium });
    });
    return links;
  }

  /** The station, gateway or parent of each node that has one. */
  serversAt(moment) {
    const servers = new Map();
    this.forEachLink(moment, (first, second, _, serves) => serves && servers.set(second, first));
    return servers;
  }

  /** The buses that are furthest beyond a limit, or else nearest to one. Dark ones do not count. */
  worstBuses({ voltages }, count) {
    const worst = [];
    voltages.forEach((voltage, bus) => {
      const excess = voltage ? this.bands.excess(voltage) : -Infinity;
      if (excess <= (worst[count - 1]?.excess ?? -Infinity)) return;
      worst.push({ bus, excess });
      worst.sort((a, b) => b.excess - a.excess).splice(count);
    });
    return worst.map(({ bus }) => bus);
  }
}

/** A bus's lowest and highest live phase in per unit: zeros if it is dark, null if not known. */
function phaseRange({ voltages, spreads }, bus) {
  if (voltages[bus] == null) return null;
  const both = [voltages[bus], voltages[bus] + (spreads[bus] ?? 0)];
  return [Math.min(...both) / STEPS_PER_PU, Math.max(...both) / STEPS_PER_PU];
}

/** The voltage of a bus's worst phase, in words. */
function voltageText({ voltages, partly_dark }, bus) {
  if (!voltages[bus]) return voltages[bus] === 0 ? "no supply" : "voltage not known";
  return formatQuantity(voltages[bus] / STEPS_PER_PU, "pu") + (partly_dark.includes(bus) ? ", and a phase without supply" : "");
}
