// The section "Messages": how long they took, and why and where they were lost.
"use strict";

const LOSS_CAUSES = new Map([
  ["random_loss", "Random error on a link"],
  ["queue_full", "Congestion: a queue was full"],
  ["queue_expired", "Congestion: waited too long"],
  ["retry_limit", "Radio failed on every try"],
  ["access_failed", "Could not connect to its cell"],
  ["not_heard", "Not heard"],
  ["channel_busy", "Congestion: the channel was never free"],
  ["collision", "Collided with other frames"],
  ["receiver_busy", "The receiver was busy"],
  ["too_large", "Too large for a frame"],
  ["no_route", "No way to the receiver"],
  ["hop_limit", "Went round in circles"],
  ["link_down", "A link was cut"],
  ["node_down", "A node was offline"],
  ["agent_down", "Sender or receiver stopped"],
  ["connect_timeout", "Connection never opened"],
  ["retransmit_timeout", "Connection gave up"],
  ["connection_reset", "Connection was reset"],
  ["attack", "Dropped by an attacker"],
  ["discarded", "Discarded by the other simulator"],
]);

function lossCause(cause) {
  return LOSS_CAUSES.get(cause) ?? inWords(cause);
}

/** The causes of lost messages as `[label, count]`, the commonest first. */
function lossesByCause(messages) {
  const causes = Object.entries(messages.lost_by_cause).map(([cause, count]) => [lossCause(cause), count]);
  return causes.sort(([, a], [, b]) => b - a);
}

function floodNote(runs) {
  return runs.some((run) => run.without_floods) ? "Floods are left out." : "";
}

/** `curves` are `{name, color, shares, delays_ms}`, perhaps with a `width` and a `dash`. */
function addDelayDistribution(parent, curves, note) {
  const delays = curves.flatMap((curve) => curve.delays_ms);
  if (!delays.some((delay) => delay > 0)) return;
  const traces = curves.map(({ name, color, width = 2, dash, shares, delays_ms }) => ({
    name,
    x: [delays_ms[0], ...delays_ms],
    y: [0, ...shares.map((share) => 100 * share)],
    mode: "lines",
    line: { color, width, dash },
    hovertemplate: "%{y:.4~g} % within %{x:,.4~r} ms",
  }));
  const x = { title: "Delay (ms)", ...(spansDecades(delays) ? LOG_AXIS : { rangemode: "tozero" }) };
  const y = { title: "Arrived within it (%)", range: [0, 102] };
  const explanation = `The share of the delivered messages that arrived within a delay. Further left is faster. ${note}`;
  addChart(add(parent, "div.card"), { title: "How long messages took", caption: explanation, traces, x, y, height: 280 });
}

function addMessages(run) {
  if (!run.messages.sent) return;
  const section = addSection("Messages", "A flow is all the messages of one agent or group; its answers are counted as “.reply”.");
  const charts = add(section, "div.columns");
  const delays = new Map(Object.entries(run.charts?.delays_ms ?? {}));
  const curves = [...delays].map(([name, delays_ms]) => ({ name, delays_ms, color: flowColour(run, name), shares: run.charts.delay_shares }));
  const isSample = run.flows_in_all > run.flows.length;
  const sample = isSample ? `The busiest ${run.flows.length} of ${counted(run.flows_in_all, "flow")}.` : "";
  addDelayDistribution(charts, curves, sample);
  if (run.real.lost) {
    addBars(add(charts, "div.card"), { title: "Why messages were lost", note: floodNote([run]), bars: lossesByCause(run.real), axisTitle: "Messages", fill: RED });
  }
  addFlows(section, run.flows, sample);
  if (run.charts) addWorstPlaces(add(section, "div.columns"), run.charts);
}

function lostOf(lost, sent) {
  return lost ? element("span.bad", `${formatNumber(lost)} (${formatShare(lost, sent)} %)`) : "0";
}

function addFlows(section, flows, note) {
  const rows = flows.map(([name, { sent, delivered, lost, in_flight, delay_ms }]) => [
    name,
    formatNumber(sent),
    formatNumber(delivered),
    lostOf(lost, sent),
    formatNumber(in_flight),
    ...["median", "p95", "max"].map((figure) => formatQuantity(delay_ms?.[figure], "ms")),
  ]);
  const headings = ["Flow", "Sent", "Delivered", "Lost", "Still on their way", "Median delay", "95 % within", "Longest"];
  addTable(section, { title: "Flows", note, headings, rows });
}

function addWorstPlaces(parent, { worst_nodes, worst_links, messages_without_floods }) {
  // A folder of format 1 has its nodes in another order.
  const lostAt = (node) => Math.max(node.lost, node.lost_here);
  worst_nodes.sort((a, b) => lostAt(b) - lostAt(a));
  if (worst_nodes.some((node) => node.lost || node.lost_here || node.max_delay_ms)) {
    addTable(parent, {
      title: "Worst nodes",
      note: `By the number of messages lost, then by delay.${messages_without_floods ? " Floods are left out." : ""}`,
      headings: ["Node", "Messages to or from it", "Of those, lost", "Dropped at this node", "Longest delay"],
      rows: worst_nodes.map(({ name, messages, lost, lost_here, max_delay_ms }) => [
        name,
        formatNumber(messages),
        lostOf(lost, messages),
        formatNumber(lost_here),
        formatQuantity(max_delay_ms, "ms"),
      ]),
    });
  }
  if (worst_links.length) {
    addTable(parent, {
      title: "Worst links and radios",
      note: "By packets dropped, then by how busy they were.",
      headings: ["Link or radio", "Kind", "Busy", "Longest queue (packets)", "Packets dropped"],
      rows: worst_links.map(({ name, kind, utilisation, max_queue, drops }) => [
        name,
        kind,
        `${(100 * utilisation).toFixed(utilisation < 0.01 ? 3 : 1)} %`,
        formatNumber(max_queue),
        drops ? element("span.bad", formatNumber(drops)) : "0",
      ]),
    });
  }
}
