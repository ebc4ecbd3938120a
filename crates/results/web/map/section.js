// The section "Map": the search, the map with its slider, what is chosen, and the voltage profile.
"use strict";

/** What holds at the map's moment, in words. */
function describeIncidents({ incidents, grid }) {
  const told = incidents.slice(0, 5).map(({ text }) => `${text}.`);
  const more = incidents.length > 5 && `And ${formatNumber(incidents.length - 5)} more.`;
  return [...told, more, grid.isPartial && "Of this moment, only the feeder that had an extreme of the run was kept."].filter(Boolean).join(" ");
}

/** The slider through the map's moments, with the events and the worst buses at each. */
function addSlider(parent, view) {
  const { moments, times, run } = view.model;
  const slider = Object.assign(element("input"), { type: "range", min: 0, max: moments.length - 1, ariaLabel: "Time" });
  slider.oninput = () => view.show({ moment: slider.valueAsNumber });
  let timer = null;
  const play = button("Play", () => {
    const step = () => {
      view.show({ moment: (view.moment + 1) % moments.length });
      if (view.moment === moments.length - 1) play.click();
    };
    timer = timer ? clearInterval(timer) : setInterval(step, Math.min(600, 10_000 / moments.length));
    play.textContent = timer ? "Pause" : "Play";
  });
  const clock = element("output");
  const still = run.status === "complete" ? "Nothing here changes during the run." : "Only this moment was kept before the run stopped.";
  add(parent, "div.controls", moments.length > 1 ? [play, slider, clock] : element("span", still));
  const [happening, worst] = [add(parent, "p.note.happening"), add(parent, "p.note.worst")];
  view.listeners.push(() => {
    [slider.value, clock.textContent, happening.textContent] = [view.moment, times[view.moment], describeIncidents(view)];
    const buses = view.model.worstBuses(view.grid, 5);
    const links = listed(buses, (bus) => [linkTo(view, { bus }), ` ${voltageText(view.grid, bus)}`]);
    worst.replaceChildren(...(buses.length ? ["Worst buses now: ", ...links] : []));
  });
}

function mapToolbar(view) {
  const toggle = (layer) => {
    const box = Object.assign(element("input"), { type: "checkbox" });
    box.onchange = () => {
      view.shown[layer] = box.checked;
      view.draw();
    };
    view.listeners.push(() => (box.checked = view.shown[layer]));
    return element("label", box, ` ${capitalised(layer)}`);
  };
  const { buses, nodes } = view.model;
  const layers = buses.name.length && nodes.name.length ? [toggle("grid"), toggle("network")] : [];
  return element("div.controls", searchBox(view), layers, element("span.actions", button("Zoom in", () => view.move(1.6)), button("Zoom out", () => view.move(1 / 1.6))));
}

/** How the drawing differs from the real thing. */
function mapCaveats({ layout, buses, nodes, map, run: { charts } }) {
  const caveats = [
    layout.isSchematic && "A feeder with few or no coordinates is drawn as a tree from its source.",
    layout.hasGuesses && "Buses without coordinates are placed between those that have them.",
    layout.isWidened && "Not to scale.",
    buses.name.length < buses.in_all && `A sample of the feeders is drawn, out of ${formatNumber(buses.in_all)} buses in all.`,
    nodes.name.length < nodes.in_all && `A sample of ${formatNumber(nodes.name.length)} nodes is drawn, with the links among them.`,
    nodes.by_radio.includes(true) && "Only each radio's best links are drawn.",
    charts.events.length < charts.events_in_all && `Only the first ${counted(charts.events.length, "event")} are marked.`,
    map.faults.length < map.faults_in_all && `Only the first ${counted(map.faults.length, "short circuit")} are marked.`,
  ];
  return caveats.filter(Boolean).join(" ");
}

/** The map opens where the voltage was furthest beyond a limit, or else at the start. */
function firstMoment(model) {
  const { grid } = model.run;
  if (grid?.v_min_pu == null || !model.limits) return 0;
  const [below, above] = [model.limits[0] - grid.v_min_pu, grid.v_max_pu - model.limits[1]];
  return Math.max(below, above) > 0 ? model.momentAt(below > above ? grid.v_min_time_s : grid.v_max_time_s) : 0;
}

/** Gives a function that takes the reader to a moment, and to the named place in the grid if there is one. */
function addMap(run) {
  const model = new MapModel(run);
  const { buses, nodes, moments } = model;
  const parts = [buses.name.length && `${formatNumber(buses.name.length)} bus${buses.name.length > 1 ? "es" : ""}`, nodes.in_all && counted(nodes.in_all, "network node")];
  const [title, caveats] = [`Map of ${parts.filter(Boolean).join(" and ")}`, mapCaveats(model)];
  const steps = moments.length > 1 ? ` The slider steps through ${moments.length} moments; what happens between them is not shown.` : "";
  const section = addSection("Map", `Click or tap a bus or node for its details. Drag to move; double-click or pinch to zoom.${steps}`);
  const frame = element("div.map");
  const toSvg = () => mapSvg(view, { title: `${title} at ${model.times[view.moment]}`, caption: `${describeIncidents(view)} ${caveats}` });
  const figure = addFigure(add(section, "div.card"), { title, note: caveats, resetZoom: () => view.resetZoom(), toSvg, toRows: () => mapRows(view) }, frame);
  const view = new MapView(model, frame);
  frame.before(mapToolbar(view));
  followPointer(view);
  addSlider(figure, view);
  const missing = add(figure, "p.note.bad");
  view.listeners.push(() => missing.replaceChildren());
  addDetails(section, view);
  if (buses.name.length > 1) addProfile(section, view);
  view.show({ moment: firstMoment(model) });

  return (time_s, place) => {
    const [moment, chosen] = [model.momentAt(time_s), place ? model.inGrid(place) : null];
    view.show({ moment, chosen, reveal: Boolean(chosen) });
    const when = new Clock([run]).moment(time_s);
    if (place && !chosen) missing.append(`${place} is not in the sample that is drawn. `);
    if (moments[moment] !== time_s) missing.append(`The map has no moment at ${when}; this is the last one before it.`);
    figure.scrollIntoView();
  };
}
