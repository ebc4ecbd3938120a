"""Opens a page in headless Chromium with no network, and checks what every report must do."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import Browser, Dialog, Locator, Page, Request, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MS = 120_000
# The number of visible marks in each chart, once all are drawn.
MARKS = """async () => {
  const plots = [...document.querySelectorAll(".plot")];
  await Promise.all(plots.map((plot) => plot.drawn));
  return plots.map((plot) => plot.querySelectorAll(".trace path[d]").length);
}"""


def visible(text: str) -> str:
    """Without the word joiners that keep a chart from decoding a name."""
    return text.replace("\u2060", "")


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        sys.exit("there is no chromium on PATH; install Debian's package of that name")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@dataclass
class Report:
    """An open page, and what has gone wrong in it."""

    page: Page
    misses: list[str] = field(default_factory=list)
    charts: int = 0

    def expect(self, holds: object, what: str) -> None:
        if not holds:
            self.misses.append(what)

    def figure(self, title: str) -> Locator:
        heading = self.page.locator("h3", has_text=re.compile(f"^{re.escape(title)}"))
        return self.page.locator("figure", has=heading).first

    def expect_figures(self, *titles: str) -> None:
        for title in titles:
            self.expect(self.figure(title).count(), f"no figure “{title}”")

    def text(self) -> str:
        return self.page.locator("main").inner_text()

    def saved_svg(self, title: str) -> str:
        """The text within the file that a figure's button saves, which must be well-formed SVG."""
        with self.page.expect_download() as download:
            self.figure(title).get_by_role("button", name="Save SVG").click()
        root = ElementTree.parse(download.value.path()).getroot()
        tags = {element.tag.split("}")[-1] for element in root.iter()}
        self.expect({"svg", "path"} <= tags, f"the SVG of “{title}” has no drawing")
        self.expect(not tags & {"script", "img", "a"}, f"the SVG of “{title}” has markup")
        return visible("\n".join(root.itertext()))

    def map_at(self, share: float) -> set[str]:
        """The map's paths, with the slider this far along."""
        slider = self.page.get_by_role("slider")
        slider.fill(str(round(share * int(slider.get_attribute("max") or 0))))
        paths = self.page.locator(".map svg > path")
        return set(paths.evaluate_all("paths => paths.map((path) => path.outerHTML)"))


@contextmanager
def opened(browser: Browser, file: Path, screenshot: Path | None) -> Iterator[Report]:
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 900})
    context.set_default_timeout(TIMEOUT_MS)
    page = context.new_page()
    report = Report(page)

    def on_request(request: Request) -> None:
        is_local = request.url == file.as_uri() or request.url.startswith(("data:", "blob:"))
        report.expect(is_local, f"asks for {request.url[:80]}")

    def on_dialog(dialog: Dialog) -> None:
        report.misses.append("a name ran as a script")
        dialog.dismiss()

    page.on("request", on_request)
    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: report.misses.append(f"{error.stack}"[:300]))
    page.on("console", lambda line: report.expect(line.type != "error", line.text[:200]))
    page.goto(file.as_uri())
    marks = page.evaluate(MARKS)
    report.charts = len(marks)
    report.expect(page.locator("h1").count() == 1, "no heading")
    report.expect(all(marks), "an empty chart")
    holes = re.findall(r"\b(?:NaN|undefined|null|Infinity|false)\b|\[object", report.text())
    report.expect(not holes, f"shows {sorted(set(holes))}")
    report.expect(page.evaluate("document.body.scrollWidth <= innerWidth"), "wider than the window")
    if screenshot:
        page.screenshot(path=screenshot, full_page=True)
    yield report
    context.close()
