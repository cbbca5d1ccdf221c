"""All tests run in Chromium, and those marked `core` in Firefox too. MUSTER_TEST_BROWSER runs all in one browser."""

import os
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page

from harness.browser import checked_page, launched


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    usual = ["chromium", "firefox"] if metafunc.definition.get_closest_marker("core") else ["chromium"]
    chosen = os.environ.get("MUSTER_TEST_BROWSER")
    metafunc.parametrize("browser", [chosen] if chosen else usual, indirect=True, scope="package")


# Not for the whole session: Playwright runs an event loop in this thread, beside which `lab.proxy` cannot start.
@pytest.fixture(scope="package")
def browser(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with launched(request.param, str(tmp_path_factory.mktemp("browser"))) as browser:
        yield browser


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    with checked_page(browser) as page:
        yield page
