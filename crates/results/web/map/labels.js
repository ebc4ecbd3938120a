// Names on the map. None is nearer to another dot than to its own, and where that is close a line leads to it.
"use strict";

// With more buses or nodes than this in view, they are not named.
const MOST_LABELS = 220;
const LABEL_GAPS = [9, 24, 42];
// Below first, since a bus's node is above it.
const LABEL_SIDES = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [-1, -1], [1, -1]];

function distanceToBox([x, y], { left, right, top, bottom }) {
  return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
}

function labelBox([x, y], [across, down], gap, width) {
  const reach = across && down ? gap / Math.SQRT2 : gap;
  const [left, top] = [x + across * reach + ((across - 1) * width) / 2, y + down * reach + ((down - 1) * MAP_FONT_SIZE) / 2];
  return { left, top, right: left + width, bottom: top + MAP_FONT_SIZE };
}

/** What is to be named, the most important first, as `{text, place, isChosen}`. */
function wantedLabels({ model: { buses, nodes }, busesInView, nodesInView, busAt, nodeAt, grid, chosen }) {
  const few = (members) => (members.length <= MOST_LABELS ? members : []);
  const short = (name) => (name.length > 30 ? `${name.slice(0, 17)}…${name.slice(-12)}` : name);
  const ofNode = (node) => ({ text: short(nodes.name[node]), place: nodeAt[node] });
  const ofBus = (bus, hasVoltage) => {
    const voltage = hasVoltage && grid.voltages[bus] ? ` · ${(grid.voltages[bus] / STEPS_PER_PU).toFixed(4)}` : "";
    return { text: short(buses.name[bus]) + voltage, place: busAt[bus] };
  };
  const first = busAt[chosen?.bus] ? ofBus(chosen.bus, true) : nodeAt[chosen?.node] && ofNode(chosen.node);
  const apart = nodesInView.filter((node) => node !== chosen?.node && (nodes.bus[node] == null || !busAt.length));
  return [
    ...(first ? [{ ...first, isChosen: true }] : []),
    ...few(apart).map(ofNode),
    ...few(busesInView).filter((bus) => bus !== chosen?.bus).map((bus) => ofBus(bus, busesInView.length <= 40)),
  ];
}

/** As many as fit, each where it crosses the fewest lines. */
function drawLabels(drawing) {
  const { frame, busAt, nodeAt, busesInView, nodesInView, model } = drawing;
  const wanted = wantedLabels(drawing).filter(({ place }) => isWithin(place, frame));
  if (!wanted.length) return [];
  const isCrowded = busesInView.length > MOST_LABELS;
  const lines = new Cells(frame, 3);
  for (const ends of drawing.branches) {
    const line = drawing.lineBetween(busAt, ends);
    if (line) lines.putLine(line, 1);
  }
  // Among thousands of buses no place is free, so a node's name there keeps clear only of other names.
  const rivals = isCrowded ? wanted.map(({ place }) => place) : [...busesInView.map((bus) => busAt[bus]), ...nodesInView.filter((node) => model.nodes.bus[node] == null || !busAt.length).map((node) => nodeAt[node])];
  const squares = nodesInView.length <= MOST_LABELS ? nodesInView.map((node) => nodeAt[node]) : [];
  // Many lines to names would hide the feeder.
  const gaps = wanted.length > 60 ? LABEL_GAPS.slice(0, 1) : LABEL_GAPS;
  const [taken, leaders] = [[], []];
  const texts = wanted.map(({ text, place, isChosen }) => {
    const weight = isChosen ? "bold" : "normal";
    const width = textWidth(text, weight);
    const isFree = (box, clearance) =>
      isWithin([box.left - 2, box.top - 2], frame) &&
      isWithin([box.right + 2, box.bottom + 2], frame) &&
      taken.every((it) => box.left > it.right + 5 || box.right < it.left - 5 || box.top > it.bottom + 2 || box.bottom < it.top - 2) &&
      (isChosen || (rivals.every((other) => other === place || distanceToBox(other, box) > clearance) && squares.every((other) => distanceToBox(other, box) > 4)));
    const choices = (isChosen ? [LABEL_GAPS[1]] : gaps).flatMap((gap) => {
      const hasLeader = gap > LABEL_GAPS[0];
      const boxes = LABEL_SIDES.map((side) => labelBox(place, side, gap, width)).filter((box) => isFree(box, hasLeader ? gap - 1 : 2 * gap));
      return boxes.map((box) => ({ box, hasLeader, cost: lines.countIn(box) + gap / 3 }));
    });
    if (!choices.length) return null;
    const { box, hasLeader } = choices.reduce((best, it) => (it.cost < best.cost ? it : best));
    taken.push(box);
    const nearest = [Math.min(Math.max(place[0], box.left - 2), box.right + 2), Math.min(Math.max(place[1], box.top - 1), box.bottom + 1)];
    if (hasLeader) leaders.push(segment([place, nearest]));
    return [text, [box.left, box.bottom - 2], { "font-weight": weight }];
  });
  // Not every program that reads SVG knows `paint-order`, so each name gets a white patch.
  const rims = taken.map(({ left, top, right }) => `M${point([left - 1, top])}H${Math.round(right + 1)}v${MAP_FONT_SIZE}H${Math.round(left - 1)}z`);
  return [path("leader", leaders, { stroke: INK, "stroke-width": 0.7 }), path("rim", rims, { fill: "white", opacity: 0.8 }), ...texts.filter(Boolean).map((it) => label(...it))];
}
