from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import pytest
from playwright.sync_api import Browser, sync_playwright

from validation.report.browser import PROGRAMS, Opener, launch, opened
from validation.report.chain import run_chain
from validation.report.marionette import Firefox
from validation.report.phone import ChromiumPhone, FirefoxPhone, Phone


@pytest.fixture(scope="package")
def browser_named() -> Iterator[Callable[[str], Browser]]:
    """Each browser starts once, when a test first needs it, and ends with Playwright."""
    with sync_playwright() as playwright:
        yield cache(partial(launch, playwright))


@pytest.fixture(params=PROGRAMS)
def browser_name(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def open_page(browser_name: str, browser_named: Callable[[str], Browser]) -> Opener:
    """Opens a file and checks what every page must do. The test runs once in each browser."""
    return partial(opened, browser_named(browser_name))


@pytest.fixture(scope="module", params=PROGRAMS)
def phone(
    request: pytest.FixtureRequest,
    browser_named: Callable[[str], Browser],
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Phone]:
    """The test runs once in each browser."""
    if request.param == "chromium":
        chromium = ChromiumPhone(browser_named("chromium"))
        with chromium.page.context:
            yield chromium
    else:
        with Firefox(tmp_path_factory.mktemp("profile"), FirefoxPhone.PREFERENCES) as firefox:
            yield FirefoxPhone(firefox)


@pytest.fixture(scope="package")
def chain(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return run_chain(tmp_path_factory.mktemp("chain"))
