// The load on each tile. html_report.py writes the data: a row for each tile, with its number and then these measures.

const MEASURES = [
  { column: 1, name: "cycles", unit: "cycles" },
  { column: 2, name: "peak memory", unit: "bytes" },
  { column: 3, name: "tests", unit: "tests" },
];
const MOST_BARS = 256;

function showTiles(section, charts) {
  const control = (name) => section.querySelector(`[name=${name}]`);
  return choose(control("subject"), charts, titleOf, async (chart) => {
    const rows = await unpack(chart.tiles);
    const measures = MEASURES.filter(({ column }) => rows.some((row) => row[column]));
    const kept = measures.findIndex(({ name }) => name === control("measure").value);
    choose(control("measure"), measures, ({ name }) => name, (measure) => drawLoad(section, rows, measure), kept);
  });
}

function drawLoad(section, rows, { column, name, unit }) {
  const loads = rows.map((row) => row[column]);
  const [top, mean] = [largest(loads), loads.reduce((a, b) => a + b) / loads.length];
  section.querySelector(".figures").textContent =
    `Tiles in use: ${commas(rows.length)}. The most is ${commas(top)} ${unit}, on tile ${rows[loads.indexOf(top)][0]}; ` +
    `the least is ${commas(smallest(loads))}. The mean is ${Math.round((100 * mean) / top)}% of the most.`;

  // Where tiles are too many to see, a bar stands for several.
  const tiles = rows.at(-1)[0] + 1;
  const span = Math.ceil(tiles / MOST_BARS);
  const margin = tiles <= MOST_BARS / 4 ? 0.1 : 0;
  const groups = [...Map.groupBy(rows, ([tile]) => tile - (tile % span))];
  const bars = (pick) =>
    groups.map(([first, members]) => {
      const y = pick(members.map((row) => row[column]));
      const [tile, cycles, memory, tests] = members.find((row) => row[column] === y);
      const among = members.length > 1 ? `, the highest of tiles ${first} to ${Math.min(first + span, tiles) - 1}` : "";
      const time = cycles ? `${commas(cycles)} cycles, ` : "";
      const text = () => `Tile ${tile}${among}: ${time}${commas(memory)} bytes, ${commas(tests)} test(s)`;
      return { x: first + margin, end: Math.min(first + span, tiles) - margin, y, text: pick === largest && text };
    });
  const ticks = tiles <= 16 ? [...Array(tiles).keys()] : roundTicks(tiles, true).filter((tile) => tile < tiles);
  const xAxis = { title: "tile", share: (x) => x / tiles, ticks: ticks.map((tile) => [tile + 0.5, String(tile)]) };
  const series =
    span === 1
      ? [{ mark: "bar", tone: "first", points: bars(largest) }]
      : [
          { name: `highest of ${span} tiles`, mark: "bar", tone: "second", points: bars(largest) },
          { name: "lowest of those in use", mark: "bar", tone: "first", points: bars(smallest) },
        ];
  const yAxis = linearAxis(name === unit ? name : `${name} in ${unit}`, top);
  drawChart(section.querySelector(".chart"), xAxis, yAxis, series);
}
