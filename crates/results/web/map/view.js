// The map on the page: its moment, what is chosen, and the part that is in view.
"use strict";

const MAP_MARGIN = 36;
const MOST_ZOOM = 20_000;
// If drawing takes longer than this, a drag moves the old drawing and draws anew when it rests.
const QUICK_MS = 25;
const REST_MS = 140;

class MapView {
  /** `frame` must be on the page, since the map takes its width. */
  constructor(model, frame) {
    Object.assign(this, { model, frame, shown: { grid: true, network: true }, chosen: null, listeners: [], drawMs: 0 });
    this.allIncidents = locateIncidents(model);
    const jammers = this.allIncidents.map(({ at }) => at?.place).filter(Boolean);
    this.bounds = boundsOf(model.layout.busPlaces.concat(model.layout.nodePlaces, jammers));
    this.svg = frame.appendChild(svgElement("svg", { role: "img", "aria-label": "Map" }));
    this.camera = this.home();
    new ResizeObserver(() => requestAnimationFrame(() => this.resize())).observe(frame);
  }

  /** The camera that shows everything. A long, thin feeder gets a lower map. */
  home() {
    const [width, { centre, ...box }] = [this.frame.clientWidth || SAVED_WIDTH, this.bounds];
    const height = Math.round(Math.min(560, 1.1 * width, 200 + (width * box.height) / (box.width || box.height || 1)));
    const scale = box.width || box.height ? Math.min((width - 2 * MAP_MARGIN) / box.width, (height - 2 * MAP_MARGIN) / box.height) : 1;
    return { width, height, scale, origin: [width / 2 - scale * centre[0], height / 2 + scale * centre[1]] };
  }

  get zoomLevel() {
    return this.camera.scale / this.home().scale;
  }

  resize() {
    const { width, height, scale, origin } = this.camera;
    if (!this.frame.clientWidth || this.frame.clientWidth === width) return;
    this.camera = this.home();
    const level = scale / this.homeScale;
    this.centreOn([(width / 2 - origin[0]) / scale, (origin[1] - height / 2) / scale], level * this.camera.scale);
    this.draw();
  }

  centreOn([x, y], scale) {
    const { width, height } = this.camera;
    this.camera = { width, height, scale, origin: [width / 2 - scale * x, height / 2 + scale * y] };
  }

  resetZoom() {
    this.camera = this.home();
    this.draw();
  }

  /** Scales the map about a place on the screen, and then shifts it. */
  move(factor, about = [this.camera.width / 2, this.camera.height / 2], shift = [0, 0]) {
    const allowed = Math.min(Math.max(factor, 0.5 / this.zoomLevel), MOST_ZOOM / this.zoomLevel);
    const origin = this.camera.origin.map((value, axis) => about[axis] + (value - about[axis]) * allowed + shift[axis]);
    this.camera = { ...this.camera, scale: this.camera.scale * allowed, origin };
    if (this.drawMs < QUICK_MS) return this.draw();
    const drawn = this.drawing.frame;
    const grown = this.camera.scale / drawn.scale;
    this.content.setAttribute("transform", `translate(${origin.map((value, axis) => value - grown * drawn.origin[axis])}) scale(${grown})`);
    clearTimeout(this.resting);
    this.resting = setTimeout(() => this.draw(), REST_MS);
  }

  /** Changes the `moment`, or the `chosen` bus or node. With `reveal` that comes into view, among few others. */
  show({ moment = this.moment, chosen = this.chosen, reveal = false }) {
    if (moment !== this.moment) {
      const { model } = this;
      const incidents = this.allIncidents.filter((it) => holdsAt(it, model.moments, moment));
      Object.assign(this, { moment, incidents, grid: model.gridState(moment), network: model.networkState(moment) });
    }
    this.chosen = chosen?.branch == null ? chosen : { bus: this.fartherEnd(chosen.branch) };
    if (reveal) this.reveal();
    this.draw();
    this.listeners.forEach((listener) => listener());
  }

  fartherEnd(branch) {
    const [a, b] = this.model.buses.branches[branch];
    return this.supply().distance[a] > this.supply().distance[b] || this.supply().branch[a] === branch ? a : b;
  }

  reveal() {
    const { busPlaces, nodePlaces } = this.model.layout;
    const [layer, places, index] = this.chosen.bus == null ? ["network", nodePlaces, this.chosen.node] : ["grid", busPlaces, this.chosen.bus];
    this.shown[layer] = true;
    this.camera = this.home();
    if (places.length <= MOST_LABELS) return;
    const [x, y] = places[index];
    const away = Float64Array.from(places, ([u, v]) => Math.max(Math.abs(u - x), Math.abs(v - y))).sort();
    const scale = Math.min(this.camera.height, this.camera.width) / (2 * away[MOST_LABELS / 4]);
    this.centreOn([x, y], Math.min(Math.max(scale, this.camera.scale), MOST_ZOOM * this.camera.scale));
  }

  /** The ways from the sources, which change only with the switches. */
  supply() {
    const open = String(this.grid.open);
    if (this.tree?.open !== open) this.tree = { open, ways: new SupplyTree(this.model.buses, this.grid.open) };
    return this.tree.ways;
  }

  drawingFor(camera) {
    const { model, moment, grid, network, incidents, chosen, shown } = this;
    return new MapDrawing({ model, moment, grid, network, incidents, chosen, shown, supply: () => this.supply() }, camera);
  }

  draw() {
    const began = performance.now();
    clearTimeout(this.resting);
    this.drawing = this.drawingFor(this.camera);
    const { content, whole, height } = this.drawing.render("map-frame");
    [this.content, this.homeScale] = [content, this.home().scale];
    this.svg.setAttribute("height", height);
    this.svg.replaceChildren(whole);
    this.frame.classList.toggle("zoomed", this.zoomLevel > 1.01);
    this.drawMs = performance.now() - began;
  }

  /** A bus or node and its state, in a few words. */
  describe({ bus, node }) {
    if (bus != null) return `bus ${this.model.buses.name[bus]}: ${voltageText(this.grid, bus)}`;
    const [server] = this.model.linksOf(node, this.moment).servers;
    const state = this.network.down_nodes.includes(node) ? ": offline" : server ? `, served by ${this.model.nameOf(server)}` : "";
    return `node ${this.model.nodes.name[node]}${state}`;
  }
}
