"""Writes the table at the end of docs/limits.md from codelet_test/resolve/limits.py."""

from pathlib import Path

from codelet_test.resolve.limits import LIMITS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "limits.md"
HEADING = "| This | Can't be combined with |\n| --- | --- |\n"


def table() -> str:
    """Returns it with a row for each set of flags, in alphabetical order."""
    rows: dict[str, list[str]] = {}
    for limit in LIMITS:
        rows.setdefault(", ".join(f"`{word}`" for word in limit.asked.split()), []).append(limit.beside)
    return HEADING + "".join(f"| {asked} | {'; '.join(rows[asked])} |\n" for asked in sorted(rows))


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + table())
