// Added to a report's page. It uses the page as a reader would, and leaves what it saw in the body's data-seen.
"use strict";
{
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const UNITS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };
  const number = (text) => {
    const [digits, unit] = text.replace(/[,%]/g, "").replace("<1", "0.5").split(" ");
    return digits === "-" ? -1 : digits * (UNITS[unit] ?? 1);
  };
  const collator = new Intl.Collator("en", { numeric: true });
  const problems = [];
  let reordered = 0;

  for (const table of all("table")) {
    const rows = () => all("tbody tr", table);
    const count = rows().length;
    for (const title of all("th", table)) {
      const numeric = title.classList.contains("number");
      const order = numeric ? (a, b) => number(a) - number(b) : collator.compare;
      for (const sign of numeric ? [-1, 1] : [1, -1]) {
        const first = rows()[0];
        title.querySelector("button").click();
        reordered += rows()[0] !== first;
        const texts = rows().map((row) => row.cells[title.cellIndex].firstChild.textContent);
        const sorted = texts.every((text, i) => i === 0 || sign * order(texts[i - 1], text) <= 0);
        const marked = all("th[aria-sort]", table).length === 1 && title.ariaSort === (sign > 0 ? "ascending" : "descending");
        if (!sorted || !marked || texts.length !== count) problems.push(`${title.textContent}: ${texts}`);
      }
    }
  }

  const drawn = (selector, within) =>
    all(selector, within).filter((item) => item.offsetWidth > 0 && item.offsetHeight > 0 &&
      getComputedStyle(item).backgroundColor !== "rgba(0, 0, 0, 0)").length;
  document.body.dataset.seen = encodeURIComponent(JSON.stringify({
    problems,
    reordered,
    bars: all("#history .columns").map((node) => drawn("i", node)),
    squares: drawn("#map .squares i"),
    domains: drawn("#shares .bar .work"),
    foreign: all("img, #injected, [onerror], [src], [href]").length,
    scripts: all("script").length,
    too_wide: document.documentElement.scrollWidth > innerWidth,
    text: document.querySelector("main").innerText,
  }));
}
