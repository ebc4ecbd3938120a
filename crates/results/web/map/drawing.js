// The map at one moment, as SVG.
"use strict";

const MAP_FONT_SIZE = 12;
// With more buses than this in view, each cell of a few pixels shows the worst that is in it.
const MOST_DRAWN_SINGLY = 12_000;
const CELL_PIXELS = 2;
const NETWORK_COLOUR = "#66788a";
const PALE_LINKS = { wire: "#b4bfc9", radio: "#d6dfe8", cut: "#efb4af" };
const AFFECTED = "#7b52c7";
const ATTACKER = "#d0188c";
const ROUND = { "stroke-linecap": "round", "stroke-linejoin": "round" };
const HIGHLIGHT = { stroke: "#cfe5f8", "stroke-width": 13, ...ROUND };

const asLine = (name, look) => ({ name, look, key: ([x, y]) => segment([[x - 9, y], [x + 9, y]]) });
const asSign = (name, shape, look) => ({ name, look, shape, key: (place) => shape(place, 0.75) });
const BOLT = [[0.45, -1], [-0.6, 0.2], [-0.05, 0.2], [-0.4, 1], [0.6, -0.25], [0.05, -0.25]];
const DIAMOND = [[0, -1], [1, 0], [0, 1], [-1, 0]];
// Each has its name in the legend. A sign's `shape` takes a place and a scale.
const LOOKS = {
  source: asSign("source", (place, scale) => circle(place, 10 * scale), { stroke: INK, "stroke-width": 1.5 }),
  dark: asLine("no supply", { stroke: DARK_BUS, "stroke-width": 2 }),
  partly: asSign("a phase without supply", (place, scale) => square(place, 9 * scale), { stroke: DARK_BUS, "stroke-width": 1.6 }),
  unknown: asLine("voltage not known", { stroke: UNKNOWN_BUS, "stroke-width": 2 }),
  open: asLine("open in any phase", { stroke: DARK_BUS, "stroke-width": 3, "stroke-dasharray": "4 4" }),
  island: asLine("island", { stroke: "#fff0b8", "stroke-width": 15, ...ROUND }),
  fault: asSign("fault", (place, scale) => polygon(place, BOLT, 14 * scale), { fill: "#ffd21f", stroke: INK, "stroke-width": 1.2, ...ROUND }),
  up: asSign("network node", (place, scale) => square(place, 4 * scale), { fill: "white", stroke: NETWORK_COLOUR }),
  affected: asSign("agent or radio affected", (place, scale) => polygon(place, DIAMOND, 8 * scale), { fill: AFFECTED, stroke: "white" }),
  down: asSign("node offline", (place, scale) => polygon(place, [[-1, -1], [1, 1], [1, -1], [-1, 1], [-1, -1], [1, -1], [1, 1], [-1, 1]], 5 * scale), { fill: "white", stroke: RED, "stroke-width": 1.6, ...ROUND }),
  wire: asLine("wired link", { stroke: NETWORK_COLOUR }),
  radio: asLine("radio link", { stroke: NETWORK_COLOUR, "stroke-dasharray": "2 3" }),
  degraded: asLine("link degraded", { stroke: AFFECTED, "stroke-width": 2.5 }),
  cut: asLine("link down", { stroke: RED, "stroke-width": 1.5, "stroke-dasharray": "6 3" }),
  jam: asSign("jammer", (place, scale) => [2, 7, 12].map((r) => circle(place, r * scale)).join(""), { stroke: ATTACKER, "stroke-width": 2 }),
  flood: asLine("flood", { stroke: ATTACKER, "stroke-width": 2.2, ...ROUND }),
  rogue: asLine("rogue master", { stroke: ATTACKER, "stroke-width": 2.2, "stroke-dasharray": "7 4", ...ROUND }),
  compromise: asSign("node taken over", (place, scale) => polygon(place, DIAMOND, 12 * scale), { stroke: ATTACKER, "stroke-width": 2.5 }),
  way: asLine("way to the source", HIGHLIGHT),
  serving: asLine("serving link", HIGHLIGHT),
};

/** A bent arrow, which the straight link between the same ends does not hide. */
function arrow([x0, y0], [x1, y1]) {
  // It bends upwards, away from most names.
  const share = x1 < x0 ? -0.15 : 0.15;
  const bend = [(x0 + x1) / 2 + share * (y1 - y0), (y0 + y1) / 2 - share * (x1 - x0)];
  const angle = Math.atan2(bend[1] - y1, bend[0] - x1);
  const back = (length, turn) => point([x1 + length * Math.cos(angle + turn), y1 + length * Math.sin(angle + turn)]);
  return `M${point([x0, y0])}Q${point(bend)} ${back(8, 0)}M${back(18, 0.28)}L${back(8, 0)}L${back(18, -0.28)}`;
}

/** One drawing of a moment. `camera` has the frame's `width` and `height`, and the `scale` and `origin` of the places. */
class MapDrawing {
  constructor(scene, camera) {
    Object.assign(this, scene, { frame: camera, used: new Map() });
    const { layout, nodes, buses } = this.model;
    this.onScreen = ([x, y], offset = 0) => [camera.origin[0] + camera.scale * x + offset, camera.origin[1] - camera.scale * y - offset];
    this.busAt = this.shown.grid ? layout.busPlaces.map((place) => this.onScreen(place)) : [];
    this.busesInView = this.inView(this.busAt);
    // A node at a bus is drawn up and to the right of it, so that both show.
    const offset = !this.shown.grid ? 0 : this.busesInView.length > 200 ? 4 : 9;
    this.nodeAt = this.shown.network ? layout.nodePlaces.map((place, node) => this.onScreen(place, nodes.bus[node] == null ? 0 : offset)) : [];
    this.nodesInView = this.inView(this.nodeAt);
    this.branches = this.shown.grid ? buses.branches : [];
    this.edges = this.shown.network ? nodes.edges : [];
  }

  inView(places) {
    const found = [];
    places.forEach((place, index) => isWithin(place, this.frame) && found.push(index));
    return found;
  }

  /** Where a thing, or a `{place}`, is on the screen; nowhere if its layer is hidden. */
  placeOf({ bus, node, branch, place }) {
    if (place) return this.shown.network ? this.onScreen(place) : null;
    if (branch == null) return bus == null ? this.nodeAt[node] : this.busAt[bus];
    return this.branches[branch] && boundsOf(this.branches[branch].map((end) => this.busAt[end])).centre;
  }

  lineBetween(places, [a, b]) {
    return clipped(places[a], places[b], this.frame);
  }

  /** A path in one of `LOOKS`, which the legend then has. */
  draw(key, pieces, more) {
    const look = { ...LOOKS[key].look, ...more };
    if (pieces.length && !this.used.has(key)) this.used.set(key, look);
    return path(key, pieces, look);
  }

  drawLines(key, places, pairs, more) {
    return this.draw(key, pairs.map((ends) => this.lineBetween(places, ends)).filter(Boolean).map(segment), more);
  }

  drawSigns(key, places, scale = 1, more = {}) {
    return this.draw(key, places.filter((place) => place && isWithin(place, this.frame)).map((place) => LOOKS[key].shape(place, scale)), more);
  }

  layers() {
    const nodeScale = this.nodesInView.length > 600 ? 0.3 : this.nodesInView.length > 250 ? 0.5 : 0.9;
    const down = new Set(this.network.down_nodes);
    // Stations and control centres are few, and stay large among thousands of customers.
    const apart = this.nodesInView.filter((node) => this.model.nodes.bus[node] == null);
    const large = new Set(apart.length <= MOST_LABELS ? apart : []);
    const nodes = (key, isLarge) => {
      const members = this.nodesInView.filter((node) => down.has(node) === (key === "down") && large.has(node) === isLarge);
      const scale = isLarge ? 1.1 : Math.max(nodeScale, key === "down" ? 0.5 : 0);
      return this.drawSigns(key, members.map((node) => this.nodeAt[node]), scale, scale < 0.9 && { "stroke-width": 2 * scale });
    };
    return [
      this.drawIslands(),
      this.drawChosenWay(),
      ...this.drawLinks(),
      nodes("up", false),
      ...(this.busAt.length ? this.drawFeeders() : []),
      nodes("up", true),
      nodes("down", false),
      nodes("down", true),
      ...this.drawIncidents(),
      this.drawChosen(),
      ...drawLabels(this),
    ];
  }

  drawIslands() {
    if (!this.busAt.length || !this.grid.islanded.length) return null;
    const [islanded, open] = [new Set(this.grid.islanded), new Set(this.grid.open)];
    const inside = this.branches.filter((ends, branch) => !open.has(branch) && ends.every((bus) => islanded.has(bus)));
    const alone = this.grid.islanded.map((bus) => [bus, bus]);
    return this.drawLines("island", this.busAt, inside.concat(alone), this.busesInView.length <= 200 ? { "stroke-width": 26 } : {});
  }

  drawChosenWay() {
    const { bus, node } = this.chosen ?? {};
    if (this.nodeAt[node]) return this.drawLines("serving", this.nodeAt, this.model.linksOf(node, this.moment).servers.map((link) => [node, link.node]));
    if (!this.busAt[bus] || !this.grid.voltages[bus] || this.grid.islanded.includes(bus)) return null;
    const way = this.supply().wayFrom(bus);
    return this.drawLines("way", this.busAt, way.slice(1).map((next, index) => [way[index], next]));
  }

  drawLinks() {
    const lookOf = (edge) => ({ "+": this.model.nodes.by_radio[edge] ? "radio" : "wire", "-": "cut" })[this.network.edges[edge]];
    const byLook = groupBy(this.edges.keys(), lookOf);
    return ["wire", "radio", "cut"].map((key) => {
      const ends = (byLook.get(key) ?? []).map((edge) => this.edges[edge]);
      // Thousands of long, dashed lines would take seconds to paint, and hide the feeder.
      const pale = ends.length > 300 && { stroke: PALE_LINKS[key], "stroke-dasharray": "none", "stroke-width": 0.6 };
      return this.drawLines(key, this.nodeAt, ends, pale);
    });
  }

  drawFeeders() {
    const { bands, buses } = this.model;
    const open = new Set(this.grid.open);
    const bandOf = this.busAt.map((_, bus) => bands.of(this.grid.voltages[bus]));
    const lines = bands.all.map(() => []);
    this.branches.forEach((ends, branch) => {
      const line = !open.has(branch) && this.lineBetween(this.busAt, ends);
      if (line) lines[Math.max(bandOf[ends[0]].rank, bandOf[ends[1]].rank)].push(line);
    });
    const dots = bands.all.map(() => []);
    for (const bus of this.busesInView) dots[bandOf[bus].rank].push(this.busAt[bus]);
    this.bandsInView = bands.all.filter(({ rank }) => lines[rank].length || dots[rank].length);
    for (const { name } of this.bandsInView) if (name in LOOKS) this.used.set(name, LOOKS[name].look);
    return [
      this.drawLines("open", this.busAt, this.grid.open.map((branch) => this.branches[branch])),
      ...(this.busesInView.length > MOST_DRAWN_SINGLY ? this.drawCells(lines, dots) : this.drawSingly(lines, dots)),
      ...this.drawTriangles(dots),
      this.drawSigns("partly", this.grid.partly_dark.map((bus) => this.busAt[bus]), this.busesInView.length > 200 ? 0.4 : 1),
      this.drawSigns("source", buses.sources.map((bus) => this.busAt[bus]), buses.sources.length > 12 ? 0.4 : 1),
    ];
  }

  drawSingly(lines, dots) {
    const count = this.busesInView.length;
    const [width, dotSize] = count > 1500 ? [1.3, 2] : count > 200 ? [1.8, 3.6] : [2.6, 10];
    const strokes = this.bandsInView.map(({ name, colour, degree, rank }) => path(name, lines[rank].map(segment), { stroke: colour, "stroke-width": width * (1 + 0.35 * degree), ...ROUND }));
    const marks = this.bandsInView.map(({ name, colour, degree, rank }) => {
      if (count > 200) return path(name, dots[rank].map(dot), { stroke: colour, "stroke-width": dotSize + 0.3 * width * degree, ...ROUND });
      return !degree && path(name, dots[rank].map((place) => circle(place, dotSize / 2)), name === "dark" ? { fill: "white", stroke: colour, "stroke-width": 2 } : { fill: colour });
    });
    return [...strokes, ...marks];
  }

  drawCells(lines, dots) {
    const cells = new Cells(this.frame, CELL_PIXELS);
    for (const { rank } of this.bandsInView) {
      for (const line of lines[rank]) cells.putLine(line, rank + 1);
      for (const [x, y] of dots[rank]) cells.put(x, y, rank + 1);
    }
    const areas = cells.areas();
    return this.bandsInView.map(({ name, colour, rank }) => path(name, areas[rank + 1] ?? [], { fill: colour, "shape-rendering": "crispEdges" }));
  }

  /** Among many buses, only the worst of each neighbourhood gets one. */
  drawTriangles(dots) {
    const taken = this.busesInView.length > 200 && new Cells(this.frame, 48);
    const worstFirst = this.bandsInView.filter(({ degree }) => degree).reverse();
    const paths = worstFirst.map(({ name, colour, degree, side, rank }) => {
      const places = dots[rank].filter(([x, y]) => !taken || !taken.put(x, y, 1));
      return path(name, places.map((place) => triangle(place, side, (taken ? 3.5 : 6) + 1.2 * degree)), { fill: colour, stroke: "white", "stroke-width": 0.8 });
    });
    return paths.reverse();
  }

  drawIncidents() {
    const placed = this.incidents.filter(({ at, to }) => at && this.placeOf(at) && (!to || this.placeOf(to)));
    return [...groupBy(placed, ({ sign }) => sign)].map(([sign, incidents]) => {
      if (LOOKS[sign].shape) return this.drawSigns(sign, incidents.map(({ at }) => this.placeOf(at)));
      const ends = incidents.map(({ at, to }) => [this.placeOf(at), this.placeOf(to)]).filter(([a, b]) => clipped(a, b, this.frame));
      return this.draw(sign, ends.map((it) => (sign === "degraded" ? segment(it) : arrow(...it))), { opacity: ends.length > 20 ? 0.4 : 0.9 });
    });
  }

  drawChosen() {
    const place = this.chosen && this.placeOf(this.chosen);
    return place && isWithin(place, this.frame) && path("ring", [circle(place, 14)], { stroke: COLOURS[0], "stroke-width": 2.5 });
  }

  /** The bus or node that is nearest to a place on the screen, if any is within reach. */
  thingAt([x, y], reach) {
    let [nearest, found] = [reach ** 2, null];
    for (const [kind, places, members] of [["bus", this.busAt, this.busesInView], ["node", this.nodeAt, this.nodesInView]]) {
      for (const index of members) {
        const distance = (places[index][0] - x) ** 2 + (places[index][1] - y) ** 2;
        if (distance < nearest) [nearest, found] = [distance, { [kind]: index }];
      }
    }
    return found;
  }

  /** The `content` within its frame, the `whole` with the legend below, and the `height` of that. */
  render(clipId) {
    const { width, height } = this.frame;
    const content = svgElement("g", {}, this.layers());
    const legend = drawLegend(this, height);
    const whole = svgElement(
      "g",
      { "font-family": FONT, "font-size": MAP_FONT_SIZE, fill: INK },
      svgElement("clipPath", { id: clipId }, svgElement("rect", { width, height })),
      svgElement("g", { class: "drawing", "clip-path": `url(#${clipId})` }, content),
      svgElement("rect", { x: 0.5, y: 0.5, width: width - 1, height: height - 1, fill: "none", stroke: "#d5dbe1" }),
      svgElement("g", { class: "key" }, legend.parts),
    );
    return { content, whole, height: legend.bottom };
  }
}
