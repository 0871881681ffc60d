"""The files, names and headings that the docs refer to exist."""

import re

import pytest
from docs.manual import PAGES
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


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(text, page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`]*`", "", text)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    assert list(broken_links(page.read_text(), page)) == []


def test_a_broken_link_is_found():
    text = "[a](#limits) [b](#gone) [c](docs/gone.md) [d](docs/ci.md#batch) [e](docs/ci.md#gone)"
    assert list(broken_links(text, ROOT / "README.md")) == ["#gone", "docs/gone.md#", "docs/ci.md#gone"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_source_that_exists(page):
    assert missing_from(page.read_text(), page.name in ABOUT_THE_SOURCE) == []


def test_a_stale_path_or_name_is_found():
    text = "`engine/judge.py:judge`, `engine/judge.py:gone`, `engine/gone.py`, `runtime/abi_*.h`, `gone/`, `mine.py`"
    assert missing_from(text, False) == ["engine/gone.py", "engine/judge.py:gone"]
    assert missing_from(text, True) == ["engine/gone.py", "engine/judge.py:gone", "gone/", "mine.py"]
