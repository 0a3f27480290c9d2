// Uses a report as a reader would.
probe((seen) => {
  Object.assign(seen, {
    first_row: texts("#best tbody tr:first-child td"),
    gains: texts("#gains tbody td"),
    rows: shown("#best tbody tr").length,
    curves: all("#searches polyline.lead").length,
    roofline: texts("#roofline .key"),
    kernels: all("#roofline circle").length,
    knobs: texts("#knobs code"),
    messages: texts("#failures samp"),
    units: texts("#temperature h3"),
  });

  const time = all("#best th").find((heading) => heading.textContent === "Time");
  time.click();
  time.click();
  seen.slowest = texts("#best tbody td")[0];
  const input = document.querySelector("input");
  input.value = "M=1";
  input.dispatchEvent(new Event("input"));
  seen.filtered = [shown("#best tbody tr").length, shown("#searches article").length];
});
