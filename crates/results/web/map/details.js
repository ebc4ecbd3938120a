// The chosen bus or node: its state, who serves it, and its values over time.
"use strict";

const MOST_LISTED = 8;

/** The first few, with commas between them. */
function listed(items, show = (it) => it) {
  const shown = items.slice(0, MOST_LISTED).flatMap((item, index) => [index ? ", " : "", show(item)].flat());
  return items.length > MOST_LISTED ? [...shown, ` and ${formatNumber(items.length - MOST_LISTED)} more`] : shown;
}

/** A name that chooses its bus or node. */
function linkTo(view, thing, text = view.model.nameOf(thing)) {
  return Object.assign(button(text, () => view.show({ chosen: thing, reveal: true })), { className: "link" });
}

/** The first halves of the pairs whose second is `index`. */
function listedAt(pairs, index) {
  return pairs.filter(([, at]) => at === index).map(([name]) => name);
}

function describeLink(view) {
  return ({ node, medium }) => [linkTo(view, { node }), ` (${medium})`];
}

function describeVoltage({ model: { bands }, grid }, bus) {
  const range = phaseRange(grid, bus);
  if (!range?.[1]) return capitalised(voltageText(grid, bus));
  const [{ side }, lacksPhase] = [bands.of(grid.voltages[bus]), grid.partly_dark.includes(bus)];
  const beyond = `${formatQuantity(bands.excess(grid.voltages[bus]) / STEPS_PER_PU, "pu")} ${side < 0 ? "below" : "above"} the limit`;
  const value = range[0] < range[1] ? `${range[0].toFixed(4)} to ${formatQuantity(range[1], "pu")} over its ${lacksPhase ? "live " : ""}phases` : formatQuantity(range[0], "pu");
  const troubles = [side !== 0 && beyond, lacksPhase && "a phase has no supply"].filter(Boolean);
  return [value, ...troubles.flatMap((trouble) => [", ", element("b.bad", trouble)])];
}

function describeSupply(view, bus) {
  const { grid, model } = view;
  if (grid.islanded.includes(bus)) return "The grid-forming units of its island";
  const ways = view.supply();
  const way = ways.wayFrom(bus);
  if (!grid.voltages[bus] || Number.isNaN(ways.distance[bus])) return null;
  if (way.length === 1) return "It is the source's bus";
  const distance = ways.isInKilometres ? `${formatNumber(ways.distance[bus], 3)} km` : `${way.length - 1} branch${way.length > 2 ? "es" : ""}`;
  const through = model.buses.branch_name[ways.branch[bus]];
  return [linkTo(view, { bus: way[1] }), through && ` through ${through}`, grid.open.includes(ways.branch[bus]) && ", which is open in a phase", "; the source at ", linkTo(view, { bus: way.at(-1) }), ` is ${distance} away`];
}

function busFacts(view, bus) {
  const { buses, nodes } = view.model;
  const own = [...nodes.bus.keys()].filter((node) => nodes.bus[node] === bus).concat(listedAt(nodes.more_buses, bus));
  const withServer = (node) => {
    const { servers } = view.model.linksOf(node, view.moment);
    return [linkTo(view, { node }), ...(servers.length ? [", served by ", ...describeLink(view)(servers[0])] : [])];
  };
  return [
    ["Voltage", describeVoltage(view, bus)],
    ["Fed from", describeSupply(view, bus)],
    ["Devices", listed(listedAt(buses.devices, bus))],
    ["Network node", listed(own, withServer)],
  ];
}

/** A node's share of each list of `nodes.traffic`; none in a folder of format 1. */
function trafficOf({ nodes: { name, traffic } }, node) {
  const count = traffic.messages.length / name.length;
  const own = (list) => traffic[list].slice(node * count, (node + 1) * count);
  return count ? { messages: own("messages"), lost: own("lost"), lost_here: own("lost_here"), max_delay_ms: own("max_delay_ms") } : null;
}

/** Whether a node was up and who served it, at each moment at which that changed. */
function serviceChanges(model, node) {
  const describe = (moment) => {
    if (model.networkState(moment).down_nodes.includes(node)) return "offline";
    const [server] = model.linksOf(node, moment).servers;
    return server ? `served by ${model.nameOf(server)}` : "online";
  };
  const states = model.map.network_states.map(({ time_s }) => model.momentAt(time_s)).map((moment) => [describe(moment), moment]);
  // The network as built and as it is after the first instant have the same moment.
  return states.filter(([state], index) => state !== states[index - 1]?.[0]).map(([state, moment]) => `${state} at ${model.times[moment]}`);
}

function nodeFacts(view, node) {
  const { model } = view;
  const { servers, members, peers } = model.linksOf(node, view.moment);
  const [traffic, changes] = [trafficOf(model, node), serviceChanges(model, node)];
  const total = (list) => sumOf(traffic[list], 0);
  const isDown = view.network.down_nodes.includes(node);
  const buses = [model.nodes.bus[node], ...model.nodes.more_buses.filter(([at]) => at === node).map(([, bus]) => bus)].filter((bus) => bus != null);
  return [
    ["State", isDown ? element("b.bad", "Offline") : "Online"],
    ["At bus", listed(buses, (bus) => linkTo(view, { bus }))],
    ["Served by", listed(servers, describeLink(view))],
    ["Serves", listed(members, ({ node }) => linkTo(view, { node }))],
    ["Linked to", listed(peers, describeLink(view))],
    ["Agents", listed(listedAt(model.nodes.agents, node))],
    ["Over the run", changes.length > 1 && listed(changes)],
    ["Messages", traffic && `${formatNumber(total("messages"))} to or from it, ${formatNumber(total("lost"))} of them lost; ${formatNumber(total("lost_here"))} dropped here${model.run.floods.length ? ". Floods are left out." : ""}`],
  ];
}

function addBusCourse(timeline, view, bus) {
  const { model } = view;
  const name = model.buses.name[bus];
  const ranges = model.moments.map((_, moment) => phaseRange(model.gridState(moment), bus));
  const x = model.moments.map((time_s) => timeline.scaled(time_s));
  const hasTwo = ranges.some((range) => range?.[0] !== range?.[1]);
  const dots = (name, end) => ({ name, x, y: ranges.map((range) => range?.[end] || null), mode: "lines+markers", line: { shape: "hv", dash: "dot", width: 1, color: colour(end) }, marker: { color: colour(end), size: x.length > 40 ? 4 : 7, symbol: CURVE_SYMBOLS[end] }, cliponaxis: false });
  const recorded = model.run.charts.recorded.filter(({ owner, name }) => name === "voltage" && model.inGrid(owner)?.bus === bus && !model.named("device").has(owner));
  const lines = recorded.map(({ owner, steps }, index) => timeline.steps({ ...steps, value: steps.value.map((pu) => pu || null) }, model.run.end_s, { name: `${owner}${meanOfPhases(model.run.charts, owner, "voltage")}, as recorded`, color: colour(2 + index) }));
  const dark = model.times.filter((_, moment) => ranges[moment]?.[1] === 0);
  const outage = dark.length ? ` No supply at ${dark.length} of ${x.length}, the first at ${dark[0]}.` : "";
  const lacking = model.times.filter((_, moment) => model.gridState(moment).partly_dark.includes(bus));
  const phase = lacking.length ? ` A phase has no supply, and no dot, at ${lacking.length} of ${x.length}, the first at ${lacking[0]}.` : "";
  const caption = `A dot for each moment of the map; the dotted line only joins them.${outage}${phase}`;
  const note = recorded.length ? "" : `For the whole curve, add "${name}" to record.voltages.`;
  const traces = [...lines, ...(hasTwo ? [dots(lacking.length ? "lowest live phase" : "lowest phase", 0), dots("highest phase", 1)] : [dots(model.gridState(0).spreads.length ? "voltage" : "worst phase", 0)])];
  const plot = timeline.add({ title: `Voltage at bus ${name}`, note, caption, traces, limits: model.limits, limitsName: "limits", y: { title: "Voltage (pu)" }, height: 230 });
  const goToDot = ({ points: [{ curveNumber, pointNumber }] }) => curveNumber >= lines.length && view.show({ moment: pointNumber });
  plot.drawn.then(() => plot.on("plotly_click", goToDot));
}

/** Counts are summed from the start, since periodic traffic would look uneven in round intervals. */
function addNodeCourses(timeline, { model }, node) {
  const [traffic, name, { interval_s }] = [trafficOf(model, node), model.nodes.name[node], model.nodes.traffic];
  if (!traffic || !(traffic.messages.some(Boolean) || traffic.lost_here.some(Boolean))) return;
  const ends = [0, ...traffic.messages.map((_, index) => (index + 1) * interval_s)].filter((_, index) => (index - 1) * interval_s < model.run.end_s);
  const x = ends.map((time_s) => timeline.scaled(Math.min(time_s, model.run.end_s)));
  const counts = [["messages", "to or from it"], ["lost", "of those, lost"], ["lost_here", "dropped here"]];
  const traces = counts.map(([list, name], index) => {
    const { color, width, dash } = overlaid(index, counts.length);
    return { name, x, y: x.map((_, end) => sumOf(traffic[list], 0, end)), mode: "lines", line: { color, width, dash } };
  });
  timeline.add({ title: `Messages at node ${name}`, caption: `By when they were sent, counted every ${formatTime(interval_s)}.`, traces, y: { title: "Messages so far", rangemode: "tozero" } });
  if (!traffic.max_delay_ms.some(Boolean)) return;
  const delays = { x: x.slice(1).map((end, index) => (x[index] + end) / 2), y: traffic.max_delay_ms.slice(0, x.length - 1), mode: "markers" };
  const caption = `Each dot is the longest delay of the messages sent within ${formatTime(interval_s)}.`;
  timeline.add({ title: `Delay at node ${name}`, caption, traces: [delays], y: { title: "Delay (ms)", rangemode: "tozero" }, height: 170 });
}

function addDetails(parent, view) {
  const [facts, courses] = [element("div.facts"), new Redrawn(element("div"))];
  const card = add(parent, "div.card.details", facts, courses.parent);
  let charted = null;
  view.listeners.push(() => {
    const { chosen, model } = view;
    card.hidden = !chosen;
    if (chosen?.bus !== charted?.bus || chosen?.node !== charted?.node) {
      courses.redraw((figures) => chosen && (chosen.bus == null ? addNodeCourses : addBusCourse)(new Timeline(figures, [model.run]), view, chosen.bus ?? chosen.node));
    }
    charted = chosen;
    if (!chosen) return;
    const rows = chosen.bus == null ? nodeFacts(view, chosen.node) : busFacts(view, chosen.bus);
    const told = rows.filter(([, fact]) => fact && fact.length !== 0).flatMap(([name, fact]) => [element("dt", name), element("dd", fact)]);
    const heading = element("h3", `${chosen.bus == null ? "Node" : "Bus"} ${model.nameOf(chosen)}`);
    facts.replaceChildren(heading, element("p.note", `At ${model.times[view.moment]}`), element("dl", told));
  });
}
