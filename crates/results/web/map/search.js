// Finding a bus, node, line, device or agent by a part of its name.
"use strict";

const MOST_MATCHES = 8;

/** Whole names first, then those that begin with the text, then those that hold it; the shorter first. */
function findByName({ buses, nodes }, text) {
  const wanted = text.trim().toLowerCase();
  const lists = [
    ["bus", buses.name, (bus) => ({ bus })],
    ["node", nodes.name, (node) => ({ node })],
    ["branch", buses.branch_name, (branch) => ({ branch })],
    ["device", buses.devices.map(([name]) => name), (index) => ({ bus: buses.devices[index][1] })],
    ["agent", nodes.agents.map(([name]) => name), (index) => ({ node: nodes.agents[index][1] })],
  ];
  const best = [];
  let count = 0;
  for (const [kind, names, thingOf] of wanted ? lists : []) {
    names.forEach((name, index) => {
      const at = name.toLowerCase().indexOf(wanted);
      if (at < 0) return;
      count++;
      const rank = name.length + (at > 0 ? 1e6 : 0);
      if (rank >= (best[MOST_MATCHES - 1]?.rank ?? Infinity)) return;
      best.push({ kind, name, rank, thing: thingOf(index) });
      best.sort((a, b) => a.rank - b.rank).splice(MOST_MATCHES);
    });
  }
  return { best, count };
}

function searchBox(view) {
  const placeholder = "Find a bus, node, line or device";
  const input = Object.assign(element("input"), { type: "search", placeholder, ariaLabel: placeholder, autocomplete: "off", spellcheck: false });
  const list = element("div.matches");
  const choose = ({ name, thing }) => {
    input.value = name;
    list.replaceChildren();
    view.show({ chosen: thing, reveal: true });
  };
  input.oninput = () => {
    const { best, count } = findByName(view.model, input.value);
    // A figure names a phase of a bus, such as `671.1`.
    const ofPhase = !count && view.model.busNamed(input.value.trim().toLowerCase());
    if (ofPhase) best.push({ kind: "bus", name: view.model.nameOf(ofPhase), thing: ofPhase });
    const rest = count > best.length ? `And ${formatNumber(count - best.length)} more.` : !best.length && input.value.trim() && "Nothing on the map has that in its name.";
    list.replaceChildren(...best.map((match) => button([element("span", match.name), element("small", match.kind)], () => choose(match))));
    if (rest) add(list, "p.note", rest);
  };
  const box = element("div.search", input, list);
  box.onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
    else if (event.key === "Enter" && event.target === input) stops[1]?.click();
    else if (event.key === "Escape") list.replaceChildren();
    else return;
    event.preventDefault();
  };
  addEventListener("pointerdown", (event) => box.contains(event.target) || list.replaceChildren());
  return box;
}
