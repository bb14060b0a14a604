// Makes wide figures and tables usable on a phone, and keeps code and TeX out of search results.

const NARROW = 600; // Pixels, as in book.css.
const UNREADABLE = ".bd-header-article, .onlyprint, .bd-sidebar-secondary, .cell_input, details.hide, div.math";

function addCue(element, text) {
  element.after(Object.assign(document.createElement("p"), { className: "cue", textContent: text }));
}

function addCues() {
  document.querySelectorAll(".cue").forEach((cue) => cue.remove());
  for (const box of document.querySelectorAll(".bd-article :is(.scroll, .pst-scrollable-table-container)")) {
    if (box.scrollWidth > box.clientWidth + 1) addCue(box, "Scroll sideways for more columns →");
  }
  if (window.innerWidth < NARROW) {
    for (const image of document.querySelectorAll(".bd-article figure > img[src$='.png']")) {
      addCue(image.parentElement, "Tap the figure to enlarge it");
    }
  }
}

function readableText(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  page.querySelectorAll(UNREADABLE).forEach((part) => part.remove());
  for (const math of page.querySelectorAll("span.math")) {
    const tex = math.textContent.slice(2, -2);
    math.textContent = /[\\_^]/.test(tex) ? "…" : tex;
  }
  return page.documentElement.outerHTML;
}

document.addEventListener("click", (event) => {
  if (window.innerWidth < NARROW && event.target.matches(".bd-article figure > img")) {
    event.target.classList.toggle("enlarged");
  }
});
window.addEventListener("load", addCues);
window.addEventListener("resize", addCues);
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  const { htmlToText, makeSearchSummary } = Search;
  Search.htmlToText = (html, anchor) => htmlToText(readableText(html), anchor).replace(/\s+/g, " ");
  // A snippet is placed by a word's stem, and that of "penalty" is "penalti", which no text holds.
  Search.makeSearchSummary = (html, stems, anchor) =>
    makeSearchSummary(html, [...stems].map((stem) => stem.replace(/(?<=..)i$/, "")), anchor);
});
