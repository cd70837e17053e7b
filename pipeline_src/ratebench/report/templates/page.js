// Adds to a page that is complete without it. Users' text goes in only as textContent.
"use strict";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Links

// A link may lead into a fold.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  for (let at = target; at; at = at.parentElement) if (at.tagName === "DETAILS") at.open = true;
  target?.scrollIntoView();
}
addEventListener("hashchange", reveal);
if (location.hash) reveal();

const contents = document.querySelector("#contents");
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  // Back then returns to the claim or the case that was left.
  if (link?.closest("#claims")) history.replaceState(null, "", `#${link.closest("[id]").id}`);
  if (link?.hash === location.hash) reveal();
  if (contents && (link || !contents.contains(target))) contents.open = false;
});
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !contents?.open) return;
  contents.open = false;
  contents.firstElementChild.focus();
});

// Tables

const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";
// A hyphen after a letter or a digit is no minus sign.
const NUMBER = /((?:(?<![\p{L}\d])-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?)/u;

// The text with its numbers as a program writes them: 1,024 as 1024, and 2×10⁻⁴ as 2e-4.
function plain(text) {
  const exponent = (digits) => [...digits].map((digit) => (digit === "⁻" ? "-" : SUPERSCRIPTS.indexOf(digit))).join("");
  return text.trim().toLowerCase().replaceAll("−", "-").replace(/(?<=\d),(?=\d{3}(?!\d))/g, "")
    .replace(/^\((\S+) to .*\)×/, "$1×")
    .replace(/(×?)10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)/g, (_, times, digits) => `${times ? "" : 1}e${exponent(digits)}`);
}

function valueOf(text) {
  const number = plain(text).replace(/^(about|over|under|at least|at most) /, "");
  return number.startsWith("∞") ? Infinity : parseFloat(number);
}

// Labels are compared part by part: words as words, and numbers by their value.
function compareLabels(first, second) {
  const [a, b] = [first, second].map((text) => plain(text).split(NUMBER));
  const orders = a.map((part, at) => (at >= b.length ? 1 : at % 2 ? part - b[at] : part.localeCompare(b[at])));
  return orders.find(Boolean) ?? a.length - b.length;
}

function sortBy(table, heading) {
  const column = heading.cellIndex, sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const text = (row) => row.cells[column].textContent, value = (row) => valueOf(text(row));
  const order = heading.classList.contains("number")
    ? (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b))
    : (a, b) => sign * compareLabels(text(a), text(b));
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

// A word matches any part of a text, but its numbers only whole ones: 8 is not in 128 or 0.8.
function matcher(word) {
  const escaped = word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(escaped.replace(/^(?=\d)/, "(?<![\\d.]|\\de-?)").replace(/(?<=\d)$/, "(?!\\d|\\.\\d|e-?\\d)"));
}

for (const table of document.querySelectorAll(".scroll > table")) {
  const rows = [...table.tBodies[0].rows];
  for (const heading of rows.length > 2 ? table.tHead.rows[0].cells : []) {
    heading.append(element("button", { onclick: () => sortBy(table, heading) }, ...heading.childNodes));
  }
  if (rows.length <= 12) continue;
  const filter = element("input", { type: "search", placeholder: "Filter rows", className: "filter" });
  filter.setAttribute("aria-label", "Filter rows");
  filter.oninput = () => {
    const words = plain(filter.value).split(/\s+/).map(matcher);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => plain(cell.textContent)).join(" ");
      row.hidden = !words.every((word) => word.test(text));
    }
  };
  table.parentElement.before(filter);
}
