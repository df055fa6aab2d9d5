"use strict";

// A click on a column's title sorts by it: numbers from the largest, text from A. Another click reverses that.
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(title) {
  const numeric = title.classList.contains("number");
  const before = title.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of title.parentNode.cells) other.removeAttribute("aria-sort");
  title.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const text = (cell) => cell.firstChild?.textContent ?? "";
  const order = numeric
    ? (a, b) => a.dataset.value - b.dataset.value
    : (a, b) => collator.compare(text(a), text(b));
  const body = title.closest("table").tBodies[0];
  const column = title.cellIndex;
  const rows = [...body.rows].sort((a, b) => (descending ? -1 : 1) * order(a.cells[column], b.cells[column]));
  for (const row of rows) body.append(row);
}

for (const title of document.querySelectorAll("th")) title.addEventListener("click", () => sortBy(title));
