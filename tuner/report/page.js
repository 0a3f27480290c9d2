// The page reads without this, which adds the filter and the sorting of columns.
const filter = document.querySelector("input");
const entries = [...document.querySelectorAll("tbody tr, #searches article")].filter(
  // The summaries are of the whole, so they stay.
  (element) => !element.closest("#gains, #time, #next"),
).map((element) => {
  const parts = element.querySelectorAll(":scope > td, :scope > h3, :scope > p");
  return [element, [...parts].map((part) => part.textContent).join(" ").toLowerCase()];
});

// So that m=1 does not find m=128.
function has(text, word) {
  return text.split(word).slice(1).some((rest) => !/=\d+$/.test(word) || !/^\d/.test(rest));
}

filter.hidden = false;
filter.oninput = () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const [element, text] of entries) element.hidden = !words.every((word) => has(text, word));
};

const collator = new Intl.Collator("en", { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  heading.onclick = () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const cell = (row) => row.cells[heading.cellIndex];
    const rank = (row) => (cell(row).dataset.value ? sign * cell(row).dataset.value : Number.MAX_VALUE);
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].sort((a, b) =>
      heading.className === "number"
        ? rank(a) - rank(b)
        : sign * collator.compare(cell(a).textContent, cell(b).textContent));
    body.replaceChildren(...rows);
  };
}
