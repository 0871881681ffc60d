// Filters the table of a scan.

function filterKernels(section) {
  const [search, verdict] = section.querySelectorAll("search :is(input, select)");
  search.oninput = verdict.onchange = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const rank of section.querySelectorAll("tbody")) {
      const rows = [...rank.rows].slice(1);
      for (const row of rows) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
      rank.hidden = rows.every((row) => row.hidden) || !["", rank.dataset.verdict].includes(verdict.value);
    }
  };
}
