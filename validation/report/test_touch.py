"""The map and the charts under a finger."""

import pytest

from validation.report.charts import PING

SOURCE = '.drawing [data-name="source"]'
FIRST_RANGE = "document.querySelector('.plot').layout.xaxis.range"


def test_a_tap_names_a_bus(chain, phone):
    phone.open(chain)
    assert "Bus b0" not in phone.value("document.querySelector('main').innerText")
    phone.tap(SOURCE)
    phone.wait_for("document.querySelector('.facts')?.innerText.startsWith('Bus b0')")


def test_a_pinch_zooms_the_map(chain, phone):
    phone.open(chain)
    x, y = phone.show(SOURCE)
    phone.drag(((x + 70, y - 40), (x + 70, y - 60)), ((x + 70, y + 40), (x + 70, y + 60)))
    # The fingers went from 80 px apart to 120, about a point 70 px right of the source.
    phone.wait_for("document.querySelector('.map.zoomed') !== null")
    phone.wait_for(
        f"(it => Math.abs(it.x + it.width / 2 - {x + 70 - 1.5 * 70}) < 4)"
        f"(document.querySelector('{SOURCE}').getBoundingClientRect())"
    )
    assert phone.value("visualViewport.scale") == 1, "the whole page is zoomed"


def test_a_swipe_over_the_map_scrolls(chain, phone):
    phone.open(chain)
    x, y = phone.show(".map svg")
    scrolled = phone.value("scrollY")
    phone.drag(((x, y), (x, y - 120)))
    phone.wait_for(f"scrollY > {scrolled + 20}")


def test_a_swipe_over_a_chart_scrolls_until_zoom_is_pressed(gridloom, phone):
    scenario = gridloom.write("ping.toml", f'duration = "9s"\n{PING}')
    phone.open(gridloom.run(scenario).folder / "report.html")
    x, y = phone.show(".plot .nsewdrag")
    scrolled = phone.value("scrollY")
    phone.drag(((x, y), (x + 30, y - 120)))
    phone.wait_for(f"scrollY > {scrolled + 20}")
    assert phone.value(FIRST_RANGE) == [0, 9]

    phone.tap("figure .touch-only")
    phone.wait_for("document.querySelector('figure .touch-only').ariaPressed === 'true'")
    x, y = phone.show(".plot .nsewdrag")
    width = phone.value("document.querySelector('.plot .nsewdrag').getBBox().width")
    phone.drag(((x, y), (x + width / 4, y)))
    phone.wait_for(f"{FIRST_RANGE}[0] > 0")
    assert phone.value(FIRST_RANGE) == pytest.approx([4.5, 6.75], abs=0.1)
