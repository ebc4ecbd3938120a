"""Opens a page in a headless browser with no network, and checks what every report must do."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import (
    Browser,
    ConsoleMessage,
    Dialog,
    Locator,
    Page,
    Playwright,
    ViewportSize,
)

PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = ViewportSize(width=1200, height=900)
PHONE = ViewportSize(width=390, height=800)
TIMEOUT_MS = 120_000
# The number of visible marks in each chart, once all are drawn.
MARKS = """async () => {
  const plots = [...document.querySelectorAll(".plot")];
  await Promise.all(plots.map((plot) => plot.drawn));
  return plots.map((plot) => plot.querySelectorAll(".trace path[d]").length);
}"""
# Playwright hears of no download from Firefox, so there the file is taken as the page offers it.
CATCH_FILE = """() => {
  window.caughtFile = new Promise((resolve) => {
    URL.createObjectURL = (blob) => (resolve(blob.arrayBuffer()), "");
    HTMLAnchorElement.prototype.click = () => {};
  }).then((bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes));
}"""

Opener = Callable[..., AbstractContextManager["Report"]]


def visible(text: str) -> str:
    """Without the word joiners that keep a chart from decoding a name."""
    return text.replace("\u2060", "")


def program_of(name: str) -> str:
    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    assert program, (
        f"there is no {PROGRAMS[name][0]} on PATH; install Debian's package of that name"
    )
    return program


def launch(playwright: Playwright, name: str) -> Browser:
    """Starts the system's own browser. Playwright drives a stock Firefox by WebDriver BiDi."""
    program = program_of(name)
    if name == "firefox":
        return playwright.firefox.launch(channel="moz-firefox", executable_path=program)
    return playwright.chromium.launch(executable_path=program, args=FLAGS)


@dataclass
class Report:
    """An open page."""

    page: Page

    def figure(self, title: str) -> Locator:
        heading = self.page.locator("h3", has_text=re.compile(f"^{re.escape(title)}"))
        return self.page.locator("figure", has=heading).first

    def assert_figures(self, *titles: str) -> None:
        for title in titles:
            assert self.figure(title).count(), f"no figure “{title}”"

    def text(self) -> str:
        return self.page.locator("main").inner_text()

    def saved(self, title: str, button: str) -> str:
        """The file that one of a figure's buttons saves."""
        press = self.figure(title).get_by_role("button", name=button).click
        browser = self.page.context.browser
        if browser and browser.browser_type.name == "firefox":
            self.page.evaluate(CATCH_FILE)
            press()
            return str(self.page.evaluate("window.caughtFile"))
        with self.page.expect_download() as download:
            press()
        return download.value.path().read_bytes().decode()

    def saved_svg(self, title: str) -> str:
        """The text within the file that a figure's button saves, which must be well-formed SVG."""
        root = ElementTree.fromstring(self.saved(title, "Save SVG"))
        tags = {element.tag.split("}")[-1] for element in root.iter()}
        assert {"svg", "path"} <= tags, f"the SVG of “{title}” has no drawing"
        assert not tags & {"script", "img", "a"}, f"the SVG of “{title}” has markup"
        return visible("\n".join(root.itertext()))

    def drawn(self) -> set[str]:
        """The names of what the map now has in view, such as `jam` or `low 2`."""
        paths = self.page.locator(".map .drawing path")
        return set(paths.evaluate_all("paths => paths.map((path) => path.dataset.name)"))

    def map_at(self, share: float) -> set[str]:
        """The map's paths, with the slider this far along."""
        slider = self.page.get_by_role("slider")
        slider.fill(str(round(share * int(slider.get_attribute("max") or 0))))
        paths = self.page.locator(".map .drawing path")
        return set(paths.evaluate_all("paths => paths.map((path) => path.outerHTML)"))


class Tab:
    """A tab that opens one file after another. The browser then compiles plotly.js only once."""

    def __init__(self, browser: Browser, on_phone: bool) -> None:
        screen = PHONE if on_phone else DESKTOP
        context = browser.new_context(offline=True, viewport=screen, has_touch=on_phone)
        context.set_default_timeout(TIMEOUT_MS)
        self.page = context.new_page()
        # An exception in a handler would not reach the test, so they only take notes.
        self.requests: list[str] = []
        self.errors: list[str] = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(f"{error.stack}"))
        self.page.on("dialog", self.on_dialog)
        self.page.on("console", self.on_console)

    def on_dialog(self, dialog: Dialog) -> None:
        self.errors.append("a name ran as a script")
        dialog.dismiss()

    def on_console(self, line: ConsoleMessage) -> None:
        if line.type == "error":
            self.errors.append(line.text)


IDLE_TABS: defaultdict[tuple[Browser, bool], list[Tab]] = defaultdict(list)


@contextmanager
def opened(browser: Browser, file: Path, *, on_phone: bool = False) -> Iterator[Report]:
    """A tab in which a test fails is not used again."""
    idle = IDLE_TABS[browser, on_phone]
    tab = idle.pop() if idle else Tab(browser, on_phone)
    tab.page.goto(file.as_uri())
    try:
        assert_drawn(Report(tab.page))
        yield Report(tab.page)
        assert not tab.errors
        fetched = {it for it in tab.requests if not it.startswith(("data:", "blob:", "about:"))}
        assert fetched <= {file.as_uri()}
    except AssertionError as error:
        tab.page.screenshot(path=file.with_suffix(".png"), full_page=True)
        error.add_note(f"See {file.with_suffix('.png')}. The page's errors: {tab.errors}")
        raise
    tab.page.goto("about:blank")
    tab.requests.clear()
    idle.append(tab)


def assert_drawn(report: Report) -> None:
    page = report.page
    marks = page.evaluate(MARKS)
    print(f"{len(marks)} charts")
    assert page.locator("h1").count() == 1, "no heading"
    assert all(marks), "an empty chart"
    # A comparison quotes the keys that differ, and one may be set to false.
    holes = re.findall(r"\b(?:NaN|undefined|null|Infinity|(?<!= )false)\b|\[object", report.text())
    assert not holes, f"shows {sorted(set(holes))}"
    assert page.evaluate("document.body.scrollWidth <= innerWidth"), "wider than the window"
