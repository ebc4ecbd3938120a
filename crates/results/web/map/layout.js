// Where each bus and node goes on the map. Places are [x, y], with y upwards.
"use strict";

const GOLDEN_ANGLE = 2.39996;
// A utility often gives only the medium-voltage buses, and this share of all is enough to go by.
const LEAST_SHARE_OF_BUSES = 0.05;
const SMOOTHING_ROUNDS = 100;

function neighbourLists(count, edges) {
  const lists = Array.from({ length: count }, () => []);
  for (const [a, b] of edges) {
    lists[a].push(b);
    lists[b].push(a);
  }
  return lists;
}

/** Visits `[item, parent]` for all that can be reached from `order`, nearest first. */
function spread(order, neighbours, seen, visit) {
  order.forEach((item) => seen.add(item));
  for (const item of order) {
    for (const next of neighbours[item]) {
      if (seen.has(next)) continue;
      seen.add(next);
      order.push(next);
      visit(next, item);
    }
  }
  return order;
}

/** Spanning trees from the first `roots` that reach anything new: each item's depth, first row and number of rows. */
function treeRows(roots, neighbours) {
  const [tree, seen] = [new Map(), new Set()];
  let rows = 0;
  for (const root of roots) {
    if (seen.has(root)) continue;
    tree.set(root, { depth: 0, row: rows, children: [] });
    const order = spread([root], neighbours, seen, (item, parent) => {
      tree.set(item, { depth: tree.get(parent).depth + 1, children: [] });
      tree.get(parent).children.push(tree.get(item));
    }).map((item) => tree.get(item));
    for (const it of [...order].reverse()) {
      it.rows = it.children.reduce((sum, child) => sum + child.rows, 0) || 1;
      it.height = it.children.reduce((most, child) => Math.max(most, child.height + 1), 0);
    }
    for (const it of order) {
      // The longest branch runs straight on, with the others on alternate sides of it.
      const [trunk, ...others] = it.children.sort((a, b) => b.height - a.height);
      if (!trunk) continue;
      const side = (parity) => others.filter((_, index) => (index + it.depth) % 2 === parity);
      let row = it.row;
      for (const child of [...side(0), trunk, ...side(1)]) [child.row, row] = [row, row + child.rows];
    }
    for (const it of [...order].reverse()) it.line = it.children[0]?.line ?? it.row;
    rows += order[0].rows;
  }
  return { tree, rows };
}

function boundsOf(places) {
  const box = { left: Infinity, right: -Infinity, bottom: Infinity, top: -Infinity };
  for (const [x, y] of places) {
    [box.left, box.right] = [Math.min(box.left, x), Math.max(box.right, x)];
    [box.bottom, box.top] = [Math.min(box.bottom, y), Math.max(box.top, y)];
  }
  const [width, height] = [box.right - box.left, box.top - box.bottom];
  return { ...box, width, height, size: Math.max(width, height) || 1, centre: [box.left + width / 2, box.bottom + height / 2] };
}

/** Whether at least `share` of `places` are given, and not all the same. */
function arePlaced(places, share = 0.5) {
  const given = places.filter(Boolean);
  return given.length >= share * places.length && given.some(([x, y]) => x !== given[0][0] || y !== given[0][1]);
}

/** Spreads those of `members` that have no place, and lie on a way between two that have, along that way. */
function placeBetween(places, members, neighbours) {
  const loose = new Map(members.filter((member) => !places[member]).map((member) => [member, new Set(neighbours[member])]));
  // Dead ends are pruned, leaf by leaf, which leaves only the ways.
  const leaves = [...loose.keys()];
  for (const leaf of leaves) {
    const around = loose.get(leaf);
    if (!around || around.size > 1) continue;
    loose.delete(leaf);
    for (const next of around) if (loose.get(next)?.delete(leaf)) leaves.push(next);
  }
  spread(members.filter((member) => places[member]), neighbours, new Set(), (item, parent) => {
    if (loose.has(item)) places[item] = places[parent];
  });
  const between = [...loose].filter(([item]) => places[item]).map(([item, around]) => [item, [...around]]);
  for (let round = 0; round < SMOOTHING_ROUNDS; round++) {
    for (const [item, around] of between) {
      places[item] = [0, 1].map((axis) => around.reduce((sum, next) => sum + places[next][axis], 0) / around.length);
    }
  }
}

/** Puts each of `members` that has no place near a neighbour that has, or else below them all. */
function placeTheRest(places, members, neighbours, box, step) {
  const isPlaced = (member) => places[member];
  spread(members.filter(isPlaced), neighbours, new Set(), (item, parent) => {
    const around = neighbours[item].filter(isPlaced).map((other) => places[other]);
    const [x, y] = around.length > 1 ? boundsOf(around).centre : places[parent];
    places[item] = [x + step * Math.cos(item * GOLDEN_ANGLE), y + step * Math.sin(item * GOLDEN_ANGLE)];
  });
  const strays = members.filter((member) => !isPlaced(member));
  const columns = Math.max(8, Math.ceil(Math.sqrt(4 * strays.length)));
  strays.forEach((stray, index) => {
    const gap = box.size / columns;
    places[stray] = [box.left + gap * (index % columns), box.bottom - gap * (0.6 + Math.floor(index / columns))];
  });
}

/** Each feeder by its coordinates or, lacking them, as a tree from its source; several side by side. */
function layOutBuses(buses) {
  const places = [...buses.place];
  const neighbours = neighbourLists(places.length, buses.branches);
  const feeders = [...groupBy(places.keys(), (bus) => buses.feeder[bus]).values()];
  const columns = Math.ceil(Math.sqrt(2 * feeders.length));
  let [isSchematic, hasGuesses] = [false, false];
  feeders.forEach((members, index) => {
    if (arePlaced(members.map((bus) => places[bus]), LEAST_SHARE_OF_BUSES)) {
      hasGuesses ||= members.some((bus) => !places[bus]);
      const box = boundsOf(members.map((bus) => places[bus]).filter(Boolean));
      placeBetween(places, members, neighbours);
      placeTheRest(places, members, neighbours, box, 0.1 * box.size / members.length ** 0.75);
    } else {
      const sources = buses.sources.filter((bus) => buses.feeder[bus] === buses.feeder[members[0]]);
      const { tree, rows } = treeRows([...sources, ...members], neighbours);
      const deepest = members.reduce((most, bus) => Math.max(most, tree.get(bus).depth), 1);
      for (const bus of members) places[bus] = [(2 * tree.get(bus).depth) / deepest, -tree.get(bus).line / Math.max(rows, 6)];
      isSchematic = true;
    }
    const { centre, size } = boundsOf(members.map((bus) => places[bus]));
    const tile = [1.15 * (index % columns), -1.15 * Math.floor(index / columns)];
    for (const bus of members) places[bus] = places[bus].map((value, axis) => (value - centre[axis]) / size + tile[axis]);
  });
  return { places, isSchematic, hasGuesses };
}

/** The rotation, scaling and shift that best takes each `[from, to]` pair's first place to its second. */
function fitPlaces(pairs) {
  const mean = (side) => [0, 1].map((axis) => pairs.reduce((sum, pair) => sum + pair[side][axis], 0) / pairs.length);
  const [[x0, y0], [u0, v0]] = [mean(0), mean(1)];
  let [cos, sin, norm] = [0, 0, 0];
  for (const [[x, y], [u, v]] of pairs) {
    cos += (x - x0) * (u - u0) + (y - y0) * (v - v0);
    sin += (x - x0) * (v - v0) - (y - y0) * (u - u0);
    norm += (x - x0) ** 2 + (y - y0) ** 2;
  }
  return norm > 0 && (([x, y]) => [u0 + (cos * (x - x0) - sin * (y - y0)) / norm, v0 + (sin * (x - x0) + cos * (y - y0)) / norm]);
}

/** A network by its positions or, lacking them, in rings round its best-connected node. */
function layOutAlone(nodes, neighbours) {
  const members = [...nodes.name.keys()];
  if (arePlaced(nodes.place)) {
    const places = [...nodes.place];
    const box = boundsOf(places.filter(Boolean));
    placeTheRest(places, members, neighbours, box, 0.15 * box.size);
    return places;
  }
  const { tree, rows } = treeRows([...members].sort((a, b) => neighbours[b].length - neighbours[a].length), neighbours);
  return members.map((node) => {
    const it = tree.get(node);
    const angle = (2 * Math.PI * (it.row + it.rows / 2)) / rows;
    const radius = it.depth + (it.depth === 0 && it.rows === rows ? 0 : 0.5);
    return [1.7 * radius * Math.sin(angle), radius * Math.cos(angle)];
  });
}

/** The nodes' positions, each with its place on the map if it has both. */
function positionPairs(nodes, places) {
  return nodes.place.map((position, node) => [position, places[node]]).filter((pair) => pair.every(Boolean));
}

/** A node is at its bus. The others go where their positions or their links put them among those. */
function layOutNodes(nodes, busPlaces) {
  const neighbours = neighbourLists(nodes.name.length, nodes.edges);
  if (!busPlaces.length) return layOutAlone(nodes, neighbours);
  const box = boundsOf(busPlaces);
  const places = nodes.bus.map((bus) => busPlaces[bus] ?? null);
  if (nodes.edges.length && !places.some(Boolean)) {
    const alone = layOutAlone(nodes, neighbours);
    const { left, centre, size } = boundsOf(alone);
    return alone.map(([x, y]) => [box.right + box.size * (0.15 + (x - left) / size), box.centre[1] + (box.size * (y - centre[1])) / size]);
  }
  const toMap = fitPlaces(positionPairs(nodes, places));
  if (toMap) nodes.place.forEach((place, node) => (places[node] ??= place && toMap(place)));
  placeTheRest(places, [...places.keys()], neighbours, box, 0.12 * box.size);
  return places;
}

/** Where everything goes. A small, narrow feeder is drawn wider than it is, to leave room for its names. */
function layOutMap(buses, nodes) {
  const { places: busPlaces, isSchematic, hasGuesses } = layOutBuses(buses);
  const nodePlaces = layOutNodes(nodes, busPlaces);
  const { width, height } = boundsOf(busPlaces.concat(nodePlaces));
  const isWidened = busPlaces.length > 1 && busPlaces.length <= 50 && width < height;
  const widened = (place) => (isWidened ? [place[0] * Math.min(5, (1.6 * height) / width), place[1]] : place);
  const pairs = positionPairs(nodes, nodePlaces);
  const toMap = fitPlaces(pairs) || (() => [0, 0]);
  // The map need not be to scale, so a position is placed from the node that is nearest to it.
  const placeOfPosition = (position) => {
    if (!pairs.length) return null;
    const away = ([[x, y]]) => Math.hypot(x - position[0], y - position[1]);
    const [nearest, place] = pairs.reduce((best, pair) => (away(pair) < away(best) ? pair : best));
    return widened(place.map((value, axis) => value + toMap(position)[axis] - toMap(nearest)[axis]));
  };
  return { busPlaces: busPlaces.map(widened), nodePlaces: nodePlaces.map(widened), placeOfPosition, isSchematic, hasGuesses, isWidened };
}
