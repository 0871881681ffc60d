// Charts in SVG. The pointer, or the arrow keys, pick a point, whose figures appear under the chart.

const HEIGHT = 280;
const HINT = "Point at the plot, or use the arrow keys on it.";
const MARGIN = { left: 64, right: 26, top: 26, bottom: 42 };

function tickText(value) {
  if (value >= 1e12 || (value && value < 1e-4)) return value.toExponential().replace("+", "");
  return value >= 1e6
    ? value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 })
    : value.toLocaleString("en", { maximumSignificantDigits: 6 });
}

/** Round numbers from 0 to `top` or just past it. */
function roundTicks(top, isWhole) {
  const power = 10 ** Math.floor(Math.log10(top / 5));
  const step = Math.max([1, 2, 5, 10].map((factor) => factor * power).find((s) => s >= top / 5), isWhole ? 1 : 0);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => rounded(index * step, 12));
}

// An axis has a `title`, `ticks` of a value and its text, and `share`, which says how far along it a value lies.

function linearAxis(title, top, isWhole = true) {
  const values = roundTicks(top || 1, isWhole);
  return { title, share: (value) => value / values.at(-1), ticks: values.map((value) => [value, tickText(value)]) };
}

/** If it must hold 0, it is linear up to about 1. */
function logarithmicAxis(title, least, top) {
  const [first, last] = [least ? Math.floor(Math.log10(least)) : 0, Math.max(Math.ceil(Math.log10(top)), 0)];
  const step = Math.max(Math.ceil((last - first) / 7), 1);
  const powers = Array.from({ length: Math.ceil((last - first) / step) + 1 }, (_, at) => +`1e${first + at * step}`);
  const [values, scale] = least ? [powers, Math.log] : [[0, ...powers], Math.log1p];
  const [start, end] = [scale(values[0]), scale(values.at(-1))];
  return {
    title: `${title} (logarithmic)`,
    share: (value) => (scale(value) - start) / (end - start),
    ticks: values.map((value) => [value, tickText(value)]),
  };
}

// Each gives the outline of a point, in pixels. `end` is the x of a bar's right edge, or the y of a whisker's top.
const OUTLINES = {
  dot: (x, y) => `M${x} ${y}h0`,
  ring: (x, y) => `M${x - 5} ${y}a5 5 0 1 0 10 0a5 5 0 1 0 -10 0`,
  dash: (x, y) => `M${x - 6} ${y}h12`,
  whisker: (x, y, end) => `M${x} ${y}V${end}`,
  bar: (x, y, end) => `M${x} ${y}H${Math.max(end, x + 1)}V${HEIGHT - MARGIN.bottom}H${x}z`,
  level: (x, y, end) => `M${x} ${y}H${end}`,
};

/**
 * Draws `series` into a figure, and again when its width changes. A series has a `name`, a `mark` of OUTLINES, a `tone`
 * of page.css and `points`. A point has `x`, `y`, an `end` if its mark needs one, and `text()` if it can be picked.
 */
function drawChart(figure, xAxis, yAxis, series) {
  figure.observer?.disconnect();
  const draw = () => {
    figure.drawnWidth = figure.clientWidth;
    figure.replaceChildren(...chartParts(figure.drawnWidth, xAxis, yAxis, series.filter((s) => s.points.length)));
  };
  draw();
  figure.observer = new ResizeObserver(() => figure.clientWidth !== figure.drawnWidth && draw());
  figure.observer.observe(figure);
}

function chartParts(width, xAxis, yAxis, series) {
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const xOf = (value) => Math.round(MARGIN.left + xAxis.share(value) * (right - MARGIN.left));
  const yOf = (value) => Math.round(bottom - Math.min(Math.max(yAxis.share(value), 0), 1) * (bottom - MARGIN.top));
  const label = `${yAxis.title} against ${xAxis.title}`;
  const plot = svg("svg", { width, height: HEIGHT, tabindex: 0, role: "img", "aria-label": label });
  const write = (x, y, anchor, text) => plot.append(svg("text", { x, y, "text-anchor": anchor }, text));

  write(0, 12, "start", yAxis.title);
  write((MARGIN.left + right) / 2, HEIGHT - 4, "middle", xAxis.title);
  for (const [value, text] of yAxis.ticks) {
    if (value && yOf(value) > bottom - 12 && !yAxis.ticks[0][0]) continue; // It would run into the 0.
    plot.append(svg("path", { class: "grid", d: `M${MARGIN.left} ${yOf(value)}H${right}` }));
    write(MARGIN.left - 10, yOf(value) + 4, "end", text);
  }
  let taken = -Infinity;
  for (const [value, text] of xAxis.ticks) {
    const [x, half] = [xOf(value), 4 * text.length + 4];
    if (x - half < taken) continue;
    plot.append(svg("path", { class: "grid", d: `M${x} ${bottom}v5` }));
    write(x, bottom + 19, x + half > width + 12 ? "end" : "middle", text);
    taken = x + half;
  }

  const pickable = [];
  for (const { mark, tone, points } of series) {
    const outlines = new Set(); // Many points share a pixel.
    for (const point of points) {
      const [x, y, end] = [xOf(point.x), yOf(point.y), (mark === "whisker" ? yOf : xOf)(point.end)];
      outlines.add(OUTLINES[mark](x, y, end));
      if (point.text) pickable.push({ x: mark === "bar" ? (x + end) / 2 : x, y, point, isBar: mark === "bar" });
    }
    plot.append(svg("path", { class: `${mark} ${tone}`, d: [...outlines].join("") }));
  }
  const keys = series.filter((s) => s.name).map((s) => html("span", {}, legendMark(s), s.name));
  return [plot, html("figcaption", {}, ...keys), readout(plot, pickable)];
}

function legendMark({ mark, tone }) {
  const d = { bar: "M2 2h12v12h-12z", whisker: "M8 1v14", level: "M0 8h16" }[mark] ?? OUTLINES[mark](8, 8);
  return svg("svg", { width: 16, height: 16, "aria-hidden": true }, svg("path", { class: `${mark} ${tone}`, d }));
}

function readout(plot, points) {
  const line = html("p", { class: "readout", "aria-live": "polite" }, HINT);
  if (!points.length) return "";
  points.sort((a, b) => a.point.x - b.point.x);
  const cursor = plot.appendChild(svg("circle", { class: "cursor" }));
  let picked = -1;
  const pick = (index) => {
    picked = Math.min(Math.max(index, 0), points.length - 1);
    filled(cursor, { cx: points[picked].x, cy: points[picked].y, r: 7 }, []);
    line.textContent = points[picked].point.text();
  };
  plot.onpointermove = plot.onpointerdown = (event) => {
    const box = plot.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const distances = points.map((p) => Math.hypot(p.x - x, p.isBar ? 0 : p.y - y));
    pick(distances.indexOf(smallest(distances)));
  };
  plot.onkeydown = (event) => {
    const index = { ArrowLeft: picked - 1, ArrowRight: picked + 1, Home: 0, End: points.length }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    pick(index);
  };
  return line;
}
