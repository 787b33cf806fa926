// Folding, navigation, and the tools of tables and figures. Users' text is only ever set as text.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function foldDetails() {
  for (const details of all("details[data-folded]")) details.open = false;
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = all("details:not([open])");
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
}

function markChapterInView() {
  const nav = document.querySelector("nav");
  const links = all("a", nav);
  const hasBegun = (link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 4;
  const current = links.findLast(hasBegun) ?? links[0];
  if (current.ariaCurrent) return;
  for (const link of links) link.ariaCurrent = link === current ? "true" : null;
  nav.scrollLeft = current.offsetLeft - (nav.clientWidth - current.offsetWidth) / 2;
}

const shownRows = (table) => all("tr[data-line]:not([hidden])", table);
const asSpreadsheet = (table, rows) => [table.dataset.head, ...rows.map((row) => row.dataset.line), ""].join("\n");

const LATEX_SPECIALS = /[^A-Za-z0-9 .,:;()=+/-]/g;

// A table that sorts and filters comes in pieces, which latex.py describes.
function asLatex(table) {
  if (!table.closest(".register")) return table.dataset.latex;
  const { opening, label, heads, closing, afterwards, room_pt } = JSON.parse(table.dataset.latex);
  const filter = table.closest(".part").querySelector(".filter").textContent.slice(0, 80);
  const caption = filter && `. ${filter.replace(LATEX_SPECIALS, (letter) => ("&%$#_".includes(letter) ? `\\${letter}` : "?"))}`;
  const pages = [[]];
  let used = 0;
  for (const [lines, height] of shownRows(table).map((row) => JSON.parse(row.dataset.latex))) {
    if (used && used + height > room_pt - 26) [pages[pages.length], used] = [[], 0];
    pages.at(-1).push(lines);
    used += height;
  }
  const tableOf = (page, number) => [
    opening + caption + (number ? " (continued)}" : `}${label}`),
    ...heads.flatMap((head, at) => [head, ...page.map((lines) => lines[at])]),
    closing,
  ];
  return pages.flatMap(tableOf).join("\n") + afterwards;
}

async function copyTable(button) {
  const table = button.closest(".part").querySelector("table");
  const text = button.dataset.copies === "latex" ? asLatex(table) : asSpreadsheet(table, shownRows(table));
  const status = button.parentElement.querySelector("output");
  try {
    await navigator.clipboard.writeText(text);
    status.value = "Copied.";
  } catch {
    // A page that is served without TLS has no navigator.clipboard.
    const field = element("textarea", { value: text });
    button.after(field);
    field.select();
    status.value = document.execCommand("copy") ? "Copied." : "The browser does not allow copying.";
    field.remove();
  }
}

// Cells that are selected by hand are copied as whole rows, with one number in each column.
function copySelectedRows(event) {
  const selection = getSelection();
  const isSelected = (node) => selection.containsNode(node, true);
  const tables = all("table[data-head]").filter(isSelected);
  if (tables.length !== 1 || all("th, td", tables[0]).filter(isSelected).length < 2) return;
  if (!tables[0].closest(".part").contains(selection.getRangeAt(0).commonAncestorContainer)) return;
  event.clipboardData.setData("text/plain", asSpreadsheet(tables[0], shownRows(tables[0]).filter(isSelected)));
  event.preventDefault();
}

async function saveFigure(button) {
  const DOTS_PER_POINT = 600 / 72;
  const figure = button.closest("figure");
  const svg = figure.querySelector("svg").cloneNode(true);
  for (const link of all("a", svg)) link.replaceWith(link.lastElementChild);
  let href = "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(svg));
  if (button.dataset.saves === "png") {
    const image = element("img", { src: href });
    await image.decode();
    const { width, height } = svg.viewBox.baseVal;
    const canvas = element("canvas", { width: width * DOTS_PER_POINT, height: height * DOTS_PER_POINT });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    href = canvas.toDataURL();
  }
  element("a", { href, download: `${figure.id}.${button.dataset.saves}` }).click();
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  // Undefined numbers come last either way.
  const byNumber = (a, b) => isNaN(parseFloat(a)) - isNaN(parseFloat(b)) || sign * (parseFloat(a) - parseFloat(b));
  const order = heading.classList.contains("name") ? (a, b) => sign * byName(a, b) : byNumber;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  for (const row of [...body.rows].sort((a, b) => order(text(a), text(b)))) body.append(row);
}

function letSortAndFilter(register) {
  const tools = register.closest(".part").querySelector(".tools");
  const search = tools.querySelector("input");
  const rows = all("tbody tr", register);
  const choices = [];
  for (const heading of all("thead tr:last-child th", register)) {
    const title = heading.textContent;
    heading.replaceChildren(element("button", { onclick: () => sortBy(heading) }, title));
    if (heading.cellIndex === 0 || !heading.classList.contains("name")) continue;
    const values = [...new Set(rows.map((row) => row.cells[heading.cellIndex].textContent))].filter(Boolean);
    const options = values.sort().map((value) => new Option(value, value));
    const menu = element("select", { ariaLabel: title }, new Option(`${title}: all`, ""), ...options);
    choices.push({ menu, column: heading.cellIndex });
  }
  search.after(...choices.map((choice) => choice.menu));
  tools.oninput = tools.onchange = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const names = all("th", row).map((cell) => cell.textContent.toLowerCase()).join(" ");
      const isChosen = choices.every(({ menu, column }) => ["", row.cells[column].textContent].includes(menu.value));
      row.hidden = !(isChosen && words.every((word) => names.includes(word)));
    }
    const count = `${shownRows(register).length} of ${rows.length} rows`;
    const chosen = choices.filter(({ menu }) => menu.value).map(({ menu }) => `${menu.ariaLabel} ${menu.value}`);
    const terms = [...chosen, search.value.trim()].filter(Boolean).join(", ");
    tools.querySelector("output").value = count;
    Object.assign(register.previousElementSibling, { hidden: !terms, textContent: terms && `Filtered by ${terms}: ${count}` });
  };
}

// Half a number reads as another number. So a wide table's end lines up with its pinned names, a column
// that is partly hidden is left blank, and a line says how many columns are out of view.
function keepNumbersWhole(box) {
  const sign = element("span", { className: "more note" });
  const tools = box.closest(".part")?.querySelector(".tools");
  if (tools) tools.append(sign);
  else box.after(sign);
  const isPinned = (cell) => getComputedStyle(cell).position === "sticky";
  const measured = () => {
    const cells = [...(box.querySelector("tbody tr:not([hidden]):has(td)")?.cells ?? [])];
    const { left } = box.getBoundingClientRect();
    const pinned = cells.filter(isPinned).map((cell) => cell.getBoundingClientRect());
    return { cells, left, start: pinned.at(-1)?.right ?? left, end: left + box.clientWidth, pinned };
  };
  let blanked = "";
  const blankCutColumns = () => {
    const { cells, left, start, end, pinned } = measured();
    const hidden = { before: 0, after: 0 };
    const cut = cells.filter((cell) => {
      const [rect, style] = [cell.getBoundingClientRect(), getComputedStyle(cell)];
      const [from, to] = [rect.left + parseFloat(style.paddingLeft) + 1, rect.right - parseFloat(style.paddingRight) - 1];
      if (isPinned(cell) || (from >= start && to <= end) || (from >= left && to <= pinned[0]?.left)) return false;
      hidden[from < start ? "before" : "after"]++;
      return cell.tagName === "TD" && to - from < end - start; // a cell that can never fit stays legible
    });
    const count = (n) => `${n} more column${n > 1 ? "s" : ""}`;
    const words = [hidden.before && `← ${count(hidden.before)}`, hidden.after && `${count(hidden.after)} →`];
    sign.textContent = box.scrollWidth > box.clientWidth ? words.filter(Boolean).join(" · ") : "";
    const columns = cut.map((cell) => cell.cellIndex);
    if (blanked === (blanked = columns.join())) return;
    for (const cell of all("td", box)) cell.classList.toggle("cut", columns.includes(cell.cellIndex));
  };
  const lineUpTheEnd = () => {
    const scrolled = box.scrollLeft;
    box.style.removeProperty("--spare");
    box.scrollLeft = box.scrollWidth;
    const { cells, start } = measured();
    const edges = cells.filter((cell) => !isPinned(cell)).map((cell) => cell.getBoundingClientRect().left - start);
    if (box.scrollLeft) box.style.setProperty("--spare", `${Math.max(edges.find((edge) => edge > -1) ?? 0, 0)}px`);
    box.scrollLeft = scrolled;
    blankCutColumns();
  };
  box.addEventListener("scroll", blankCutColumns, { passive: true });
  // Filtering the rows changes the widths of the columns, but not that of the box.
  box.closest(".part")?.addEventListener("input", () => requestAnimationFrame(lineUpTheEnd));
  new ResizeObserver(() => requestAnimationFrame(lineUpTheEnd)).observe(box);
  lineUpTheEnd(); // at once too, or the line would move the page under a reader who has jumped to a chapter
}

function printAlone(note) {
  note.classList.add("alone");
  addEventListener("afterprint", () => note.classList.remove("alone"), { once: true });
  print();
}

document.documentElement.classList.add("scripted");
foldDetails();
all(".register").forEach(letSortAndFilter);
all(".scrolls").forEach(keepNumbersWhole);
for (const button of all("[data-copies]")) button.onclick = () => copyTable(button);
for (const button of all("[data-saves]")) button.onclick = () => saveFigure(button);
for (const button of all("[data-prints]")) button.onclick = () => printAlone(button.closest("section"));
document.addEventListener("copy", copySelectedRows);
addEventListener("scroll", markChapterInView, { passive: true });
markChapterInView();
