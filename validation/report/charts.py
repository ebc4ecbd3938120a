"""Reads a page's charts, and the files that they are saved as."""

import csv
import io
from typing import Any

from playwright.sync_api import Locator

from validation.report.browser import Report, visible

PING = 'traffic = [{ name = "ping", from = "a", to = "b", size = 50, every = "1s" }]\n'


def plot(report: Report, title: str) -> Locator:
    return report.figure(title).locator(".plot")


def traces(report: Report, title: str) -> list[dict[str, Any]]:
    return list(plot(report, title).evaluate("plot => JSON.parse(JSON.stringify(plot.data))"))


def texts(report: Report, title: str, selector: str) -> list[str]:
    return [visible(it) for it in plot(report, title).locator(selector).all_text_contents()]


def titles(report: Report) -> list[str]:
    return report.page.locator("figure h3").all_text_contents()


def centres(report: Report, title: str) -> list[float]:
    """How far from the left each mark is drawn, in pixels."""
    script = "marks => marks.map(it => it.getBoundingClientRect()).map(it => it.x + it.width / 2)"
    return list(plot(report, title).locator(".scatterlayer .point").evaluate_all(script))


def saved_rows(report: Report, title: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(report.saved(title, "Save CSV").removeprefix("\ufeff"))))


def answer(report: Report) -> str:
    return report.page.locator(".verdict").inner_text()


def tiles(report: Report) -> list[str]:
    return [" ".join(text.split()) for text in report.page.locator(".tile").all_inner_texts()]
