// The parts of a page. Text is only ever added as text nodes, so no name can become markup.
"use strict";

const main = document.querySelector("main");
const VERDICT_LOOKS = new Map([["worse", "bad"], ["better", "good"]]);

/** The JSON that `Page::data` stored under `id`. */
function readData(id) {
  return JSON.parse(document.getElementById(id).textContent);
}

/** An element from a tag with classes, such as "p.note". Children that are null or false are left out. */
function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

function add(parent, tag, ...children) {
  return parent.appendChild(element(tag, ...children));
}

function button(label, onclick) {
  return Object.assign(element("button", label), { onclick });
}

function addHeader(brand, title, subtitle) {
  document.title = `${title} · gridloom`;
  const heading = element("div", element("p.brand", brand), element("h1", title), element("p.note", subtitle));
  add(main, "header", heading, element("nav"));
}

function addWarning(text) {
  add(main, "p.warning", text);
}

/** A section, with a link to it in the header. */
function addSection(title, note) {
  const section = add(main, "section", element("h2", title), note ? element("p.note", note) : null);
  section.id = `section-${main.children.length}`;
  add(main.querySelector("nav"), "a", title).href = `#${section.id}`;
  return section;
}

/** Large figures, each `{label, value, unit, note, isBad}` and perhaps a `mark` to go below, or a function to `go` to its place. */
function addTiles(tiles, parent = main) {
  const tile = ({ label, value, unit, note, isBad, mark, go }) => {
    const made = element(
      go ? "a.tile" : "div.tile",
      element("p.note", label),
      element(`p.value${isBad ? ".bad" : ""}${String(value).length > 8 ? ".long" : ""}`, value, element("small", unit ?? "")),
      element("p.note", note ?? ""),
      mark,
    );
    return go ? Object.assign(made, { href: "#", onclick: (event) => (event.preventDefault(), go()) }) : made;
  };
  const made = add(parent, "div.tiles", tiles.map(tile));
  // On a wide page the rows are about equally full.
  made.style.setProperty("--columns", Math.max(5, Math.ceil(tiles.length / Math.ceil(tiles.length / 7)) || 0));
  return made;
}

/** A table in a card of its own. A cell is text, an element or a list of them. */
function addTable(parent, { title, note, headings, rows }) {
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, cell)));
  const body = element("tbody", rows.map((cells) => row("td", cells)));
  const table = element("table", headings && element("thead", row("th", headings)), body);
  add(parent, "div.card", element("h3", title), note ? element("p.note", note) : null, element("div.scroll", table));
}

/** A word, so that colour is not the only sign. A change that is not judged has none. */
function verdictMark(verdict) {
  return VERDICT_LOOKS.has(verdict) && element(`b.mark.${VERDICT_LOOKS.get(verdict)}`, verdict);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** Scrolls to the first figure whose title begins and ends so. */
function goToFigure(beginning, ending = "") {
  const fits = ({ textContent }) => textContent.startsWith(beginning) && textContent.endsWith(ending);
  [...main.querySelectorAll("figure h3")].find(fits)?.closest("figure").scrollIntoView();
}
