"""A browser with a narrow touch screen. Its touches enter where a real screen's do, so the browser
itself decides whether they scroll, zoom or click."""

import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser

from validation.report.browser import MARKS, PHONE, TIMEOUT_MS, Tab
from validation.report.marionette import Firefox

Place = tuple[float, float]

STEPS = 6
# A browser places a touch by the frame that it last painted.
PAINTED = """async () => {
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
}"""
# The page may still glide after a swipe.
AT_REST = f"""async () => {{
  for (let before = null; before !== scrollY; ) {{
    before = scrollY;
    await ({PAINTED})();
  }}
}}"""
MIDDLE = """(selector) => {
  const { x, y, width, height } = document.querySelector(selector).getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}"""


class Phone(ABC):
    @abstractmethod
    def go_to(self, url: str) -> None: ...

    @abstractmethod
    def evaluate(self, function: str, argument: object = None) -> Any: ...

    @abstractmethod
    def touch(self, frames: list[list[Place]]) -> None:
        """Puts the fingers at each frame's places in turn, and lifts them."""

    def open(self, file: Path) -> None:
        self.go_to(file.as_uri())
        self.evaluate(MARKS)
        assert self.value("innerWidth") == PHONE["width"]

    def value(self, expression: str) -> Any:
        return self.evaluate(f"() => {expression}")

    def wait_for(self, condition: str) -> None:
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not self.value(condition):
            assert time.monotonic() < deadline, f"{condition} never holds"
            time.sleep(0.05)

    def middle(self, selector: str) -> Place:
        x, y = self.evaluate(MIDDLE, selector)
        return x, y

    def show(self, selector: str) -> Place:
        """Scrolls to an element, and gives its middle."""
        self.evaluate(AT_REST)
        scroll = "{ block: 'center', behavior: 'instant' }"
        self.evaluate(f"(it) => document.querySelector(it).scrollIntoView({scroll})", selector)
        self.evaluate(AT_REST)
        return self.middle(selector)

    def tap(self, selector: str) -> None:
        self.touch([[self.show(selector)]])

    def drag(self, *fingers: tuple[Place, Place]) -> None:
        """Each finger goes from its first place to its second."""

        def along(start: Place, end: Place, share: float) -> Place:
            return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share

        self.touch([[along(*it, step / STEPS) for it in fingers] for step in range(STEPS + 1)])


class ChromiumPhone(Phone):
    def __init__(self, browser: Browser) -> None:
        self.page = Tab(browser, on_phone=True).page
        self.session = self.page.context.new_cdp_session(self.page)

    def go_to(self, url: str) -> None:
        self.page.goto(url)

    def evaluate(self, function: str, argument: object = None) -> Any:
        return self.page.evaluate(function, argument)

    def touch(self, frames: list[list[Place]]) -> None:
        if len(frames) == 1:
            return self.page.touchscreen.tap(*frames[0][0])
        kinds = ["touchStart", *["touchMove"] * (len(frames) - 1), "touchEnd"]
        for kind, places in zip(kinds, [*frames, []]):
            points = [{"x": x, "y": y} for x, y in places]
            self.session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


class FirefoxPhone(Phone):
    """Playwright has no fingers in Firefox, and those of WebDriver never scroll a page."""

    # On a busy machine, a slow tap must not become a long press, nor a slow script lose its say.
    PREFERENCES: dict[str, int | str] = {
        "dom.w3c_touch_events.enabled": 1,
        "ui.primaryPointerCapabilities": 1,
        "ui.allPointerCapabilities": 1,
        "ui.click_hold_context_menus.delay": TIMEOUT_MS,
        "apz.max_tap_time": TIMEOUT_MS,
        "apz.content_response_timeout": TIMEOUT_MS,
        # A tap on a page that still glides would only stop it.
        "apz.fling_min_velocity_threshold": "1e9",
    }
    # The window itself cannot be as narrow as a phone.
    RESIZE = """({ width }) => {
      window.gBrowser.selectedBrowser.style.width = `${width}px`;
    }"""
    TOUCH = """async (frames) => {
      const { x, y } = window.gBrowser.selectedBrowser.getBoundingClientRect();
      const [left, top] = [window.mozInnerScreenX + x, window.mozInnerScreenY + y];
      const screen = window.windowUtils;
      const send = async (state, places) => {
        for (const [finger, [x, y]] of places.entries()) {
          const touch = [finger, state, left + x, top + y, 1, 90];
          await new Promise((sent) => screen.sendNativeTouchPoint(...touch, sent));
        }
      };
      for (const places of frames) await send(screen.TOUCH_CONTACT, places);
      await send(screen.TOUCH_REMOVE, frames.at(-1));
    }"""

    def __init__(self, firefox: Firefox) -> None:
        self.firefox = firefox
        firefox.evaluate(self.RESIZE, PHONE, in_window=True)

    def go_to(self, url: str) -> None:
        self.firefox.open(url)

    def evaluate(self, function: str, argument: object = None) -> Any:
        return self.firefox.evaluate(function, argument)

    def touch(self, frames: list[list[Place]]) -> None:
        self.firefox.evaluate(self.TOUCH, frames, in_window=True)
