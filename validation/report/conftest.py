from collections.abc import Callable, Iterator
from functools import cache, partial

import pytest
from playwright.sync_api import Browser, sync_playwright

from validation.report.browser import PROGRAMS, Opener, launch, opened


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
