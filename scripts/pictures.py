"""Makes docs/images/ from real runs: `.venv/bin/python scripts/pictures.py`. It needs cc and chromium."""

import io
import os
import pty
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs/images"
COMMAND = (sys.executable, "-m", "codelet_test")
FAILURE = "--codelet examples/faulty_values.c --call 'max_nan_in_tail(a, b, out, n)' --operation max --data-type float"
PAGE = "--codelet examples/faulty.py --vertex overwrite_whole_last_vector cycles_off_the_vector_path --compare-cycles"
COLUMNS = 110
# Black, red, green, yellow, blue, magenta, cyan and white.
COLOURS = [
    tuple(bytes.fromhex(each))
    for each in ["14171c", "ff8080", "5ccb7d", "e3b341", "6cb0ff", "d2a8ff", "6cd4e0", "e3e8ee"]
]
# rich's own template loads a font from the web.
SVG = """<svg viewBox="0 0 {terminal_width} {terminal_height}" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px; }}
{styles}
</style>
<defs>{lines}</defs>
<rect width="100%" height="100%" rx="10" fill="#14171c"/>
{matrix}
</svg>
"""


def on_a_terminal(args: list[str]) -> str:
    """What the command leaves on the screen, in colour."""
    reader, writer = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    output = b""
    with subprocess.Popen([*COMMAND, *args], cwd=ROOT, stdout=writer, env=environment):
        os.close(writer)
        with suppress(OSError):  # That is how Linux ends a terminal's output.
            while part := os.read(reader, 2**16):
                output += part
    # The progress bar ends by erasing its line.
    return output.decode().rpartition("\x1b[2K")[2].replace("\r", "").strip()


def draw_failure() -> None:
    console = Console(record=True, width=COLUMNS + 4, file=io.StringIO())
    lines = Text.from_ansi(on_a_terminal([*shlex.split(FAILURE), "--quiet"])).split(allow_blank=True)
    console.print()
    for line in lines:
        first, *rest = line.wrap(console, COLUMNS)
        console.print(Text("  ") + first, *(Text(" " * 8) + row for row in rest), sep="\n")
    console.print()
    theme = TerminalTheme(COLOURS[0], COLOURS[-1], COLOURS)
    console.save_svg(str(IMAGES / "failure.svg"), theme=theme, code_format=SVG, unique_id="failure")


def photograph_page() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "report.html")
        subprocess.run([*COMMAND, *shlex.split(PAGE), "--html", path], cwd=ROOT, stdout=subprocess.DEVNULL)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 960, "height": 1250})
        page.goto(path.as_uri())
        page.wait_for_selector(".test")
        page.locator(".failure").last.evaluate("failure => failure.open = false")
        page.screenshot(path=IMAGES / "report.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    draw_failure()
    photograph_page()
