"""A real browser."""

import shutil

import pytest

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@pytest.fixture(scope="session")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture(scope="session")
def _tab(browser):
    """One for all the tests, since a new one takes longer than most of them."""
    return browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture
def visit(_tab):
    """Opens a report. The test fails if the page has an error, or asks for anything else."""
    complaints = []
    listeners = {
        "pageerror": lambda error: complaints.append(error),
        "console": lambda message: complaints.append(message.text),
        "request": lambda request: request.is_navigation_request() or complaints.append(request.url),
    }

    def opened(path, width=1000, scheme="light"):
        _tab.set_viewport_size({"width": width, "height": 700})
        _tab.emulate_media(color_scheme=scheme)
        _tab.goto(path.as_uri())
        _tab.wait_for_selector("#tests [role=status]:not(:has-text('Loading'))")
        return _tab

    for event, listener in listeners.items():
        _tab.on(event, listener)
    yield opened
    for event, listener in listeners.items():
        _tab.remove_listener(event, listener)
    assert complaints == []
