// A function's error against its input, and the histogram of its errors. html_report.py writes the data.

function showAccuracy(section, functions) {
  const show = (measured) => {
    section.querySelector(".figures").textContent = measured.figures;
    drawErrors(section.querySelector(".chart"), measured);
    section.querySelector(".histogram tbody").replaceChildren(...histogramRows(measured.bins));
  };
  choose(section.querySelector("select"), functions, titleOf, show, functions.findIndex((f) => f.status === "failed"));
}

/** With as few digits as tell them apart. */
function distinctTexts(numbers) {
  const shortened = (text, digits) => {
    const value = text.endsWith("inf") ? text : rounded(Number(text), digits);
    return Math.abs(value) >= 1e6 ? value.toExponential().replace("+", "") : String(value);
  };
  for (let digits = 3; ; digits++) {
    const texts = numbers.map((text) => shortened(text, digits));
    if (digits === 17 || new Set(texts).size === new Set(numbers).size) return texts;
  }
}

function drawErrors(figure, { errors, edges, limit, operand }) {
  const texts = distinctTexts(edges);
  const textAt = (at) => `${operand} from ${texts[at]} to ${texts[at + 1]}: up to ${rounded(errors[at])} ULP`;
  const bars = errors.flatMap((y, at) => (y === null ? [] : { x: at, end: at + 1, y, text: () => textAt(at) }));
  const level = limit ?? 0.5;
  const worst = largest([0, ...errors]);
  // A limit far above the errors would flatten them.
  const showsLimit = level <= 10 * worst;
  const top = Math.max(worst, showsLimit ? level : 0);
  const places = [...new Set([0, 1, 2, 3, 4, 5, 6, 7, 8].map((part) => Math.round((errors.length * part) / 8)))];
  const tickTexts = distinctTexts(places.map((at) => edges[at]));
  const xAxis = {
    title: `the input "${operand}"`,
    share: (at) => at / errors.length,
    ticks: places.map((at, index) => [at, tickTexts[index]]),
  };
  const yAxis = top > 16 ? logarithmicAxis("error in ULP", 0, top) : linearAxis("error in ULP", top, false);
  drawChart(figure, xAxis, yAxis, [
    { name: "largest error", mark: "bar", tone: "first", points: bars },
    {
      name: limit === null ? "correct rounding: 0.5 ULP" : `limit: ${limit} ULP`,
      mark: "level",
      tone: "failed",
      points: showsLimit ? [{ x: 0, end: errors.length, y: level }] : [],
    },
  ]);
}

function histogramRows(bins) {
  const most = Math.log1p(largest(bins.map(([, count]) => count)));
  return bins.map(([range, count]) =>
    html(
      "tr",
      {},
      html("td", { class: "number" }, range),
      html("td", { class: "number" }, commas(count)),
      html("td", {}, html("div", { style: `width: ${(100 * Math.log1p(count)) / most}%` })),
    ),
  );
}
