// The list of tests. Only one page of it is ever in the document.

const PAGE = 50;
const STATUSES = ["failed", "unchecked", "passed"];

/** Reads what `Listing` in html_report.py wrote. Gives the vertices, each with its tests, and all tests with the failed ones first. */
async function readTests(data) {
  const vertices = (await unpack(data.vertices)).map((vertex) => ({ ...vertex, tests: [] }));
  const chunks = await Promise.all(data.chunks.map((chunk) => unpack(chunk.rows)));
  const tests = chunks.flatMap((rows, chunk) =>
    rows.map(([number, name, status, kinds, elements, cycles, estimate, recorded, timing], row) => {
      const vertex = vertices[number];
      const test = { vertex, name, status, kinds, elements, cycles, estimate, recorded, timing, row };
      test.chunk = data.chunks[chunk];
      vertex.tests.push(test);
      return test;
    }),
  );
  return { vertices, tests: STATUSES.flatMap((status) => tests.filter((test) => test.status === status)) };
}

function costText({ vertex, cycles, estimate, recorded, timing }) {
  if (timing) return `${timing[0]} ns/element \u00b1${Math.round(100 * timing[1])}%`;
  if (cycles === null) return "";
  const parts = [`${commas(cycles)} cycles${vertex.cycles === "estimated" ? ", estimated" : ""}`];
  if (estimate !== null && vertex.cycles === "counted") parts.push(`estimate ${commas(estimate)}`);
  if (recorded !== null) parts.push(`baseline ${commas(recorded)}`);
  return parts.join(", ");
}

function testRow(test) {
  const summary = html(
    "summary",
    {},
    html("span", { class: `status ${test.status}` }, test.status),
    html("code", {}, test.name),
    ...test.kinds.map((kind) => html("span", { class: "kind" }, kind)),
    html("span", { class: "muted" }, test.vertex.file),
    html("span", { class: "muted cost" }, costText(test)),
  );
  const row = html("details", { class: "test" }, summary);
  row.addEventListener("toggle", async () => row.append(...(await testDetails(test))), { once: true });
  return row;
}

async function testDetails(test) {
  const [faults, repro] = (await unpack(test.chunk.details))[test.row];
  return [
    ...faults.flatMap(([kind, message]) => [html("h3", {}, kind), html("pre", {}, message)]),
    html("div", { class: "repro" }, html("code", {}, repro), html("button", { class: "copy" }, "Copy")),
  ];
}

function showTests(section, { vertices, tests }) {
  const control = (name) => section.querySelector(`[name=${name}]`);
  const [text, status, fault, file, vertex] = ["text", "status", "fault", "file", "vertex"].map(control);
  const offer = (select, values, title = String) => {
    for (const value of new Set(values)) select.add(new Option(title(value), value));
    select.parentElement.hidden = select.length === 1;
  };
  offer(status, STATUSES);
  offer(fault, tests.flatMap((test) => test.kinds).sort());
  offer(file, vertices.map((each) => each.file).filter(Boolean));
  offer(vertex, vertices.keys(), (number) => titleOf(vertices[number]));

  let [found, start] = [tests, 0];
  const turnTo = (first) => {
    start = first;
    const shown = found.slice(start, start + PAGE);
    section.querySelector(".list").replaceChildren(...shown.map(testRow));
    section.querySelector("[role=status]").textContent = found.length
      ? `${commas(start + 1)} to ${commas(start + shown.length)} of ${commas(found.length)}`
      : "No test matches";
    control("previous").disabled = !start;
    control("next").disabled = start + PAGE >= found.length;
  };
  const filter = () => {
    const words = text.value.toLowerCase().split(/\s+/).filter(Boolean);
    const [ofStatus, ofKind, ofFile, ofVertex] = [status.value, fault.value, file.value, vertex.value];
    found = (ofVertex ? tests.filter((test) => test.vertex === vertices[ofVertex]) : tests).filter(
      (test) =>
        (!ofStatus || test.status === ofStatus) &&
        (!ofKind || test.kinds.includes(ofKind)) &&
        (!ofFile || test.vertex.file === ofFile) &&
        words.every((word) => (test.words ??= `${test.name} ${test.kinds}`.toLowerCase()).includes(word)),
    );
    turnTo(0);
  };
  section.querySelector("search").oninput = filter;
  control("previous").onclick = () => turnTo(start - PAGE);
  control("next").onclick = () => turnTo(start + PAGE);
  for (const link of document.querySelectorAll("a[data-vertex]")) {
    link.onclick = () => {
      [text.value, status.value, fault.value, file.value, vertex.value] = ["", "failed", "", "", link.dataset.vertex];
      filter();
    };
  }
  filter();
}
