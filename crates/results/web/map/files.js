// The map as an SVG file for a paper, and its data.
"use strict";

/** The part that is in view, at the width of a saved chart whatever the window's. */
function mapSvg(view, { title, caption }) {
  const { width, height, scale, origin } = view.camera;
  const factor = (SAVED_WIDTH - 2 * SAVED_MARGIN) / width;
  const camera = { width: factor * width, height: Math.round(factor * height), scale: factor * scale, origin: origin.map((it) => factor * it) };
  const drawn = view.drawingFor(camera).render("frame");
  let y = 6;
  const paragraph = (text, size, weight, fill) =>
    wrapped(text, `${weight} ${size}px ${FONT}`, SAVED_MARGIN).map((line) => label(line, [SAVED_MARGIN, (y += size + 4)], { fill, "font-family": FONT, "font-size": size, "font-weight": weight }));
  const above = paragraph(title, 16, "bold", INK);
  drawn.whole.setAttribute("transform", `translate(${SAVED_MARGIN},${y + 10})`);
  y += drawn.height + 10;
  const below = paragraph(caption, 12, "normal", SOFT);
  const size = { width: SAVED_WIDTH, height: y + 8 };
  const svg = svgElement("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` }, svgElement("rect", { ...size, fill: "white" }), above, drawn.whole, below);
  return new XMLSerializer().serializeToString(svg);
}

/** A row for each bus and node in view. `x` and `y` are as drawn, in shares of the frame's width. */
function mapRows(view) {
  const { model, grid, network, moment, camera } = view;
  const { busAt, nodeAt, busesInView, nodesInView } = view.drawingFor(camera);
  const [{ buses, nodes }, islanded, down] = [model, new Set(grid.islanded), new Set(network.down_nodes)];
  const partlyDark = new Set(grid.partly_dark);
  const start = (kind, name, [x, y]) => [kind, name, model.moments[moment], ...[x, camera.height - y].map((it) => Number((it / camera.width).toFixed(5)))];
  const ways = busesInView.length && view.supply();
  const busRow = (bus) => {
    const { side, name } = model.bands.of(grid.voltages[bus]);
    const level = side ? (side < 0 ? "below the limit" : "above the limit") : (LOOKS[name]?.name ?? "within the limits");
    const state = partlyDark.has(bus) && grid.voltages[bus] ? `${LOOKS.partly.name}; the others ${level}` : level;
    const feeder = islanded.has(bus) ? "island" : grid.voltages[bus] ? buses.name[ways.parent[bus]] : null;
    // A folder of format 1 has only the worst phase.
    const range = (grid.spreads.length && phaseRange(grid, bus)) || [null, null];
    return [...start("bus", buses.name[bus], busAt[bus]), state, feeder, grid.voltages[bus] == null ? null : grid.voltages[bus] / STEPS_PER_PU, ...range];
  };
  const servers = model.serversAt(moment);
  const nodeRow = (node) => [...start("node", nodes.name[node], nodeAt[node]), down.has(node) ? "offline" : "online", nodes.name[servers.get(node)], null, null, null];
  const headings = ["Kind", "Name", "Time (s)", "x", "y", "State", "Fed or served by", "Worst phase (pu)", "Lowest live phase (pu)", "Highest live phase (pu)"];
  return [headings, ...busesInView.map(busRow), ...nodesInView.map(nodeRow)];
}
