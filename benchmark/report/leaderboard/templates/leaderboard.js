const pendingGalleries = new Set();
const galleryObserver = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) showGallery(target);
}, { rootMargin: "400px" });
let filterPatterns = [];
let expandedForPrint = null;

function observeGalleries(root) {
  for (const figure of root.querySelectorAll(".gallery")) {
    pendingGalleries.add(figure);
    galleryObserver.observe(figure);
  }
}

function showGallery(figure) {
  galleryObserver.unobserve(figure);
  if (pendingGalleries.delete(figure)) Gallery.get(figure).show();
}

/** Open a board, and parse its table if that was deferred. */
function expandBoard(board) {
  board.querySelector("details").open = true;
  const markup = board.querySelector("details > script");
  if (!markup) return;
  markup.outerHTML = markup.textContent;
  observeGalleries(board);
  filterBoard(board);
}

/** Scroll to a board. The charts above it are drawn first, as drawing them would move it. */
function scrollToBoard(id) {
  const board = document.getElementById(id);
  if (!board?.matches(".board")) return;
  if (board.hidden) applyFilter((document.getElementById("filter").value = ""));
  expandBoard(board);
  for (const figure of pendingGalleries) {
    const isBelow = board.compareDocumentPosition(figure) === Node.DOCUMENT_POSITION_FOLLOWING;
    if (!isBelow && figure.checkVisibility()) showGallery(figure);
  }
  board.scrollIntoView();
}

/** Sort by a column, in reverse on a second click. Blank cells always come last. */
function sortTable(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const isText = heading.classList.contains("text");
  const keys = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, text, number: isText ? NaN : parseFloat(text.replace(/^<.*/, "0")) };
  });
  const { compare } = new Intl.Collator("en", { numeric: true });
  keys.sort((a, b) =>
    (a.text === "-") - (b.text === "-") || sign * (a.number - b.number || compare(a.text, b.text)));
  body.replaceChildren(...keys.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

/** A pattern for each term of `query`. "horizon 3" is one term, and a number matches only in full. */
function parseFilter(query) {
  return (query.match(/(?:(?:horizon|split)\s+(?=\d))?\S+/gi) ?? []).map((term) => {
    const text = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/, " ");
    const pattern = `${/^\d/.test(term) ? "(?<![\\d.])" : ""}${text}${/\d$/.test(term) ? "(?!\\.?\\d)" : ""}`;
    return { term, pattern: new RegExp(pattern, "i") };
  });
}

/** Show the rows for which each term is in the board's title or the row's label, never in a score. */
function filterBoard(board) {
  const title = board.querySelector("h2").textContent;
  const remaining = filterPatterns.filter(({ term, pattern }) => term !== board.id && !pattern.test(title));
  const matches = (label) => remaining.every(({ pattern }) => pattern.test(label));
  board.hidden = remaining.length > 0 && !JSON.parse(board.dataset.labels).some(matches);
  for (const name of board.querySelectorAll(".name")) name.closest("tr").hidden = !matches(name.textContent);
  const entry = document.querySelector(`#overview [href="#${board.id}"]`);
  if (entry) entry.closest("li").hidden = board.hidden;
}

function applyFilter(query) {
  filterPatterns = parseFilter(query);
  const boards = [...document.querySelectorAll(".board")];
  boards.forEach(filterBoard);
  const isEmpty = boards.every((board) => board.hidden);
  document.getElementById("filter-status").textContent = isEmpty ? "No board or model matches the filter." : "";
}

/** Print every chart of an open board, and the table and one chart of a collapsed board. */
function prepareForPrint() {
  if (expandedForPrint) return;
  expandedForPrint = [...document.querySelectorAll(".board:not([hidden]):has(details:not([open]))")];
  expandedForPrint.forEach(expandBoard);
  for (const figure of document.querySelectorAll("section:not([hidden]) .gallery")) {
    Gallery.get(figure).addPrintFigures(!expandedForPrint.includes(figure.closest(".board")));
  }
}

function restoreAfterPrint() {
  for (const element of document.querySelectorAll(".print-figures .chart")) Plotly.purge(element);
  for (const container of document.querySelectorAll(".print-figures")) container.remove();
  for (const board of expandedForPrint ?? []) board.querySelector("details").open = false;
  expandedForPrint = null;
}

document.addEventListener("toggle", ({ target }) => target.open && expandBoard(target.closest(".board")), true);
document.addEventListener("click", ({ target }) => {
  const heading = target.closest("thead th");
  if (heading) sortTable(heading);
  const link = target.closest("a[href^='#']");
  if (link) scrollToBoard(link.hash.slice(1));
});
document.addEventListener("input", ({ target }) => {
  if (target.id === "filter") applyFilter(target.value);
  if (target.matches(".all-scores input")) target.closest(".board").classList.toggle("show-all", target.checked);
});
addEventListener("hashchange", () => scrollToBoard(location.hash.slice(1)));
addEventListener("beforeprint", prepareForPrint);
addEventListener("afterprint", restoreAfterPrint);
// A print preview in the developer tools changes the media type without those events.
matchMedia("print").addEventListener("change", ({ matches }) => (matches ? prepareForPrint() : restoreAfterPrint()));
observeGalleries(document);
scrollToBoard(location.hash.slice(1));
