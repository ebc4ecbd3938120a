"""The speed pages say what the benchmarks recorded. Nothing here is timed."""

from validation.benchmarks import pages, records
from validation.benchmarks.catalogue import CITY, NETWORK_CASES, SET_POINTS
from validation.benchmarks.records import Record, Setup
from validation.network import references

SETUP = Setup("a machine", "1.0 at abc", {"OpenDSS": "0.14"})


def set_points(setup=SETUP, **ratios):
    return {
        (SET_POINTS.name, case): Record(setup, {"ours_s": 0.5, "theirs_s": ratio / 2, "gain": 2})
        for case, ratio in ratios.items()
    }


def test_the_pages_match_the_figures():
    known = records.load()
    advice = "run `python -m validation.benchmarks.pages`, and edit catalogue.py, not the page"
    assert pages.current(known) == known, advice
    for path, text in pages.render(known).items():
        assert path.read_text(encoding="utf-8") == text, advice


def test_misses_and_gaps_are_shown():
    short, long = pages.render(set_points(ieee13=6, ieee123=20, ieee8500=60)).values()
    assert "| 6x to 60x; 2 of 5 not measured | ≥ 12x to 50x | IEEE 13 **6x** |" in short
    assert "| A fault study of every bus | not measured | ≥ 20x |  |" in short
    assert "| IEEE 13 | 3 s | 500 ms | **6x** | 3x | ≥ 12x |" in long
    assert "| IEEE 123 | 10 s | 500 ms | 20x | 10x | ≥ 20x |" in long
    assert "| European LV | not measured |" in long


def test_a_ceiling_is_missed_from_above():
    values = {"cpu_s": 24.0, "wall_s": 30.0, "megabytes": 1800.0, "messages": 6_400_000}
    short, _ = pages.render({(CITY.name, "100k"): Record(SETUP, values)}).values()
    assert "| CPU 24 s, memory 1.8 GB | ≤ 25 s, ≤ 800 MB | **1.8 GB** |" in short


def test_each_record_keeps_its_builds(tmp_path):
    later = Setup("a machine", "1.0 at abc", {"OpenDSS": "0.15"})
    known = set_points(ieee13=6) | set_points(later, ieee123=20)
    records.save(known, tmp_path / "figures.json")
    assert records.load(tmp_path / "figures.json") == known
    assert "| OpenDSS | 0.15; 0.14 for cases of `set-points` |" in pages.builds(known)


def test_every_network_case_is_timed():
    timed = [case for it in NETWORK_CASES for case in it.cases]
    assert sorted(timed) == sorted(references.names())
