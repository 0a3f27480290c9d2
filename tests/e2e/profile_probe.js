// Uses a profile as a reader would.
probe((seen) => {
  const boxes = all("svg a");
  const strength = (box) => Number(getComputedStyle(box.querySelector("rect")).fillOpacity);
  const hues = boxes.map((box) => getComputedStyle(box.querySelector("rect")).fill);
  const [table, drawing] = all(".beside > *").map((part) => part.getBoundingClientRect());
  Object.assign(seen, {
    lead: texts("main > ul, main > p").join(" "),
    names: texts("#layers tbody bdi"),
    boxes: boxes.length,
    ports: texts("svg .port title"),
    links: all("svg path").length,
    hues: new Set(hues).size,
    is_beside: drawing.left >= table.right,
    groups: texts("#time tbody td:first-child"),
    next: texts("#next tbody td:first-child"),
    advice: texts("#slow td.wide"),
  });
  const time = all("#layers th").find((heading) => heading.textContent === "Time");
  time.click();
  time.click();
  seen.strengths_from_slowest = all("#layers tbody tr").map((row) =>
    strength(all(`svg a[href="#${row.id}"]`)[0]),
  );
});
