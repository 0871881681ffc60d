// Cycles against size, for one vertex at a time.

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
function axisFor(title, values, options) {
  const top = largest(values);
  const isCrowded = values.filter((value) => value < top / 20).length > values.length / 2;
  return axis(title, top, { isLogarithmic: isCrowded && top > 100, ...options });
}

const sizeAxis = (tests) => axisFor("elements", tests.map((test) => test.elements));
const testText = (test) => `${test.name}: ${costText(test)}`;

function drawCycles(figure, tests, vertex) {
  const points = (field, some, isPickable) =>
    some
      .filter((test) => test[field] !== null)
      .map((test) => ({ x: test.elements, y: test[field], text: isPickable && (() => testText(test)) }));
  const [inTime, tooSlow] = [tests.filter((test) => !isTooSlow(test)), tests.filter(isTooSlow)];
  const series = [
    { name: "estimate", mark: "ring", tone: "second", points: points("estimate", vertex.cycles === "counted" ? tests : []) },
    { name: "baseline", mark: "dash", tone: "plain", points: points("recorded", tests) },
    { name: `${vertex.cycles} on ${vertex.device}`, mark: "dot", tone: "first", points: points("cycles", inTime, true) },
    { name: "past the cycle threshold", mark: "dot", tone: "failed", points: points("cycles", tooSlow, true) },
  ];
  const cycles = series.flatMap((each) => each.points.map((point) => point.y));
  drawChart(figure, sizeAxis(tests), axisFor("tile cycles", cycles), series);
}
