// Cycles, or a native kernel's time, against size, for one vertex at a time.

/** Shows the section if any test has `field`, and first the vertex that most needs a look. */
function offerVertices(section, vertices, field, draw) {
  const having = (vertex) => vertex.tests.filter((test) => test[field] !== null);
  const offered = vertices.filter((vertex) => having(vertex).length);
  if (!offered.length) return;
  section.hidden = document.querySelector(`nav [href="#${section.id}"]`).hidden = false;
  const interest = offered.map(({ tests }) => (tests.some(isTooSlow) ? Infinity : tests.length));
  const show = (vertex) => draw(section.querySelector(".chart"), having(vertex), vertex);
  choose(section.querySelector("select"), offered, titleOf, show, interest.indexOf(largest(interest)));
}

const isTooSlow = (test) => test.kinds.includes("cycles");

/** Logarithmic where a linear axis would crowd most of the values into its first twentieth. */
function axisFor(title, values, isWhole = true) {
  const top = largest(values);
  const isCrowded = values.filter((value) => value < top / 20).length > values.length / 2;
  return isCrowded ? logarithmicAxis(title, smallest(values), top) : linearAxis(title, top, isWhole);
}

const sizeAxis = (tests) => axisFor("elements", tests.map((test) => test.elements));
const testText = (test) => `${test.name}: ${costText(test)}`;

function drawCycles(figure, tests, vertex) {
  const points = (field, some, isPickable) =>
    some
      .filter((test) => test[field] !== null)
      .map((test) => ({ x: test.elements, y: test[field], text: isPickable && (() => testText(test)) }));
  const [inTime, tooSlow] = [tests.filter((test) => !isTooSlow(test)), tests.filter(isTooSlow)];
  const counted = vertex.cycles === "counted" ? tests : [];
  const changed = tests.filter((test) => test.recorded !== test.cycles);
  const series = [
    { name: "estimate", mark: "ring", tone: "second", points: points("estimate", counted) },
    { name: "baseline, where it differs", mark: "dash", tone: "plain", points: points("recorded", changed) },
    { name: `${vertex.cycles} on ${vertex.device}`, mark: "dot", tone: "first", points: points("cycles", inTime, true) },
    { name: "past the cycle threshold", mark: "dot", tone: "failed", points: points("cycles", tooSlow, true) },
  ];
  const cycles = series.flatMap((each) => each.points.map((point) => point.y));
  drawChart(figure, sizeAxis(tests), axisFor("tile cycles", cycles), series);
}

function drawTimes(figure, tests) {
  const medians = tests.map((test) => ({ x: test.elements, y: test.timing[0], text: () => testText(test) }));
  const yAxis = axisFor("ns per element", medians.map((point) => point.y), false);
  const spreads = tests.map(({ elements, timing: [median, spread] }) => ({
    x: elements,
    y: Math.max(median * (1 - spread), 0),
    end: median * (1 + spread),
  }));
  drawChart(figure, sizeAxis(tests), yAxis, [
    { name: "median", mark: "dot", tone: "first", points: medians },
    { name: "spread: the interquartile range", mark: "whisker", tone: "first", points: spreads },
  ]);
}
