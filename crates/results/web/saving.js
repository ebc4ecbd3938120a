// Figures with their buttons, and the files that they are saved as.
"use strict";

// Each figure's files, by their names. A file is a function that gives its text, or a promise of it.
const figureFiles = new Map();

function inFileName(text, length) {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return [...words.join("-")].slice(0, length).join("");
}

/** The page's heading and the title, with a number if another figure has that name. */
function freeFileName(title) {
  // File systems allow 255 bytes, and a letter may take four.
  const length = /^[ -~]*$/.test(main.querySelector("h1").textContent + title) ? 80 : 28;
  const name = [main.querySelector("h1").textContent, title].map((it) => inFileName(it, length)).filter(Boolean).join("-") || "figure";
  let free = name;
  for (let number = 2; figureFiles.has(`${free}.svg`); number++) free = `${name}-${number}`;
  return free;
}

/** Cells are numbers, texts or null. Texts are guarded against formulas as in the result tables. */
function toCsv(rows) {
  const cell = (value) => {
    if (typeof value !== "string") return Number.isFinite(value) ? String(value) : "";
    const text = /^ *[=+\-@\t\r\n]/.test(value) ? `'${value}` : value;
    return /[,;"\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const text = rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
  // Excel takes a file for UTF-8 only if it has a byte-order mark.
  return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text;
}

function saveButton(label, name, type, toText) {
  figureFiles.set(name, toText);
  return button(label, async () => {
    const href = URL.createObjectURL(new Blob([await toText()], { type }));
    Object.assign(element("a"), { href, download: name }).click();
  });
}

/**
 * A captioned figure with its buttons. `toSvg` gives its picture as SVG text, or a promise of it.
 * `toRows`, if there is one, gives its data with the headings first.
 */
function addFigure(parent, { title, note, resetZoom, toSvg, toRows, buttons = [] }, content) {
  const name = freeFileName(title);
  const actions = element(
    "span.actions",
    buttons,
    button("Reset zoom", resetZoom),
    saveButton("Save SVG", `${name}.svg`, "image/svg+xml", toSvg),
    toRows && saveButton("Save CSV", `${name}.csv`, "text/csv", () => toCsv(toRows())),
  );
  return add(parent, "figure", element("figcaption", element("h3", title), actions, note ? element("p.note", note) : null), content);
}

/** Puts every figure's files in the page's place, as the JSON that `gridloom charts` reads. */
async function replaceByFiles() {
  const answer = { files: [] };
  try {
    for (const plot of document.querySelectorAll(".plot")) await plot.drawn;
    for (const [name, toText] of figureFiles) answer.files.push([name, await toText()]);
  } catch (error) {
    answer.error = String(error);
  }
  // A browser writes these characters as entities when it prints a page.
  const json = JSON.stringify(answer).replace(/[<>&\u007f-\uffff]/g, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
  document.documentElement.replaceChildren(Object.assign(document.createElement("pre"), { id: "figure-files", textContent: json }));
}

if (location.hash === "#figure-files") addEventListener("DOMContentLoaded", replaceByFiles);
