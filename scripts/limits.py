"""Writes the list at the end of docs/limits.md from codelet_test/resolve/limits.py."""

from pathlib import Path

from codelet_test.resolve.limits import LIMITS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "limits.md"
HEADING = "## What each flag excludes\n\n"


def table() -> str:
    """Returns it as a list, with an item for each set of flags, in alphabetical order."""
    rows: dict[str, list[str]] = {}
    for limit in LIMITS:
        rows.setdefault(", ".join(f"`{word}`" for word in limit.asked.split()), []).append(limit.beside)
    return HEADING + "".join(_item(asked, rows[asked]) for asked in sorted(rows))


def _item(asked: str, excluded: list[str]) -> str:
    if len(excluded) == 1:
        return f"- {asked}: not with {excluded[0]}\n"
    return f"- {asked}: not with\n" + "".join(f"  - {each}\n" for each in excluded)


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + table())
