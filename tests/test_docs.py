"""The source files that the docs name exist, and so do the names in them."""

import re

import pytest
from helpers import ROOT

FOLDERS = ("codelet_test", "configs", "docs", "examples", "scripts", "tests")
PACKAGES = [path.parent.name for path in (ROOT / "codelet_test").rglob("__init__.py")]
FILES = [*ROOT.iterdir(), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
# Every path on these pages is the project's. Other pages also name a reader's own files, and the SDK's headers.
ABOUT_THE_SOURCE = ("architecture.md", "backends.md")
PATH = re.compile(r"`((?:[\w*-]+/)*(?:[\w*-]+\.(?:py|c|cpp|h|S|toml|json|opts)|[\w-]+/))(?::(\w+))?`")


def is_ours(path):
    return "/" in path and path.partition("/")[0] in {*FOLDERS, *PACKAGES} - {"poplar"}


def exists(path, name):
    files = [file for file in FILES if file.match(path)]
    definition = re.compile(rf"(def|class) {name}\b|^{name}(: .*)? = ", re.MULTILINE)
    return any(definition.search(file.read_text()) for file in files) if name else bool(files)


def missing_from(text, is_about_the_source):
    named = [(path, name) for path, name in set(PATH.findall(text)) if is_about_the_source or is_ours(path)]
    return sorted(f"{path}:{name}" if name else path for path, name in named if not exists(path, name))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_a_page_names_only_source_that_exists(page):
    assert missing_from(page.read_text(), page.name in ABOUT_THE_SOURCE) == []


def test_a_stale_path_or_name_is_found():
    text = "`engine/judge.py:judge`, `engine/judge.py:gone`, `engine/gone.py`, `runtime/abi_*.h`, `gone/`, `mine.py`"
    assert missing_from(text, False) == ["engine/gone.py", "engine/judge.py:gone"]
    assert missing_from(text, True) == ["engine/gone.py", "engine/judge.py:gone", "gone/", "mine.py"]
