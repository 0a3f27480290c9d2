// What is looked for in every page.
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent.trim());
const shown = (selector) => all(selector).filter((element) => element.checkVisibility());

// As WCAG defines them.
const luminance = (colour) => {
  const [r, g, b] = colour.match(/[\d.]+/g).map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
};
const page = luminance(getComputedStyle(document.body).backgroundColor);
const contrast = (element) => {
  const ink = luminance(getComputedStyle(element)[element.tagName === "text" ? "fill" : "color"]);
  return (Math.max(ink, page) + 0.05) / (Math.min(ink, page) + 0.05);
};
const isClipped = (mark) => {
  const [own, frame] = [mark, mark.ownerSVGElement].map((each) => each.getBoundingClientRect());
  return own.left < frame.left - 1 || own.right > frame.right + 1 ||
    own.top < frame.top - 1 || own.bottom > frame.bottom + 1;
};

const escapeInJson = (c) => `\\u00${c.charCodeAt(0).toString(16)}`;

// Leaves what was seen as the page's only content. `use` adds to that, and may change the page.
function probe(use) {
  const seen = {
    errors: window.errors,
    requests: performance.getEntriesByType("resource").length,
    scripts_and_images: all("script, img").length,
    is_dark: page < 0.2,
    least_contrast: Math.min(...all("p, td, a, h3, small, text, .bad").map(contrast)),
    scrolls_sideways: document.documentElement.scrollWidth > innerWidth,
    clipped_marks: all("svg > *, svg text").filter(isClipped).map((mark) => mark.outerHTML).slice(0, 3),
    broken_links: all("a").filter((link) => !document.querySelector(link.getAttribute("href"))).length,
    headings: texts("h2"),
  };
  use(seen);
  document.documentElement.textContent = JSON.stringify(seen).replace(/[<>&]/g, escapeInJson);
}
