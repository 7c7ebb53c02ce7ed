// Laying out thousands of rows at once would stall the page.
const PAGE_ROWS = 200;
const MAX_UNFOLDED = 20;

const form = document.getElementById("filters");
const targets = Array.from(document.querySelectorAll(".target"), (element) => ({
  element,
  unfolded: element.open,
  name: element.querySelector("h3").textContent.toLowerCase(),
  more: element.querySelector(".more"),
  rows: Array.from(element.querySelectorAll(".change"), (row) => ({
    element: row,
    kinds: row.dataset.kinds.split(" "),
    text: row.textContent.toLowerCase(),
  })),
}));

function showRows(target, matches, limit) {
  const shown = new Set(matches.slice(0, limit));
  for (const row of target.rows) row.element.hidden = !shown.has(row);
  if (!target.more) return;
  target.more.hidden = matches.length <= limit;
  target.more.textContent = `Show more (${matches.length - limit} to go)`;
  target.more.onclick = () => showRows(target, matches, limit + PAGE_ROWS);
}

function filter() {
  const words = form.elements.text.value.toLowerCase().split(/\s+/).filter(Boolean);
  const kinds = new FormData(form).getAll("kind");
  const filtering = words.length + kinds.length > 0;
  let [rowCount, targetCount] = [0, 0];
  for (const target of targets) {
    const sought = words.filter((word) => !target.name.includes(word));
    const matches = target.rows
      .filter((row) => kinds.length === 0 || kinds.some((kind) => row.kinds.includes(kind)))
      .filter((row) => sought.every((word) => row.text.includes(word)));
    showRows(target, matches, PAGE_ROWS);
    target.element.hidden = matches.length === 0 && sought.length + kinds.length > 0;
    target.element.open = filtering ? targetCount < MAX_UNFOLDED : target.unfolded;
    rowCount += matches.length;
    if (!target.element.hidden) targetCount += 1;
  }
  form.elements.tally.value = filtering ? `Changes: ${rowCount} · Targets: ${targetCount}` : "";
}

function reveal(fragment) {
  const element = targets.find((target) => `#${target.element.id}` === fragment)?.element;
  if (!element) return;
  if (element.hidden) {
    form.reset();
    filter();
  }
  element.open = true;
  element.scrollIntoView();
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href")));
form.hidden = false;
filter();
reveal(location.hash);
