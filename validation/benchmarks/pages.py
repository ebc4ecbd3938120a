"""Writes docs/speed.md and docs/speed-cases.md from the catalogue and the recorded figures.

`python -m validation.benchmarks.pages` does so without measuring, as after a change of target.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from validation.benchmarks import records
from validation.benchmarks.benchmark import Benchmark, Figure, Section, Values, amount
from validation.benchmarks.catalogue import NAMES, SECTIONS
from validation.benchmarks.records import Records
from validation.program import ROOT

NOT_MEASURED = "not measured"
GENERATED = "<!-- Written by validation/benchmarks/pages.py from catalogue.py and figures.json. -->"
SHORT_OPENING = """# Speed

Times are CPU time unless marked, and both sides of a ratio are measured in one run. gridloom's
time is the whole process unless a section says otherwise. A run of under a second is repeated and
the best counts; ratios move by about a tenth between runs. **Bold** marks a miss.
A step with mosaik was timed with the other core busy.
[Every case](speed-cases.md) has its own row."""
SHORT_CLOSING = """## Measuring again

<!-- check only: the benchmarks need the release build and an idle machine -->
```sh
cargo build --release --bins --example ring --example run_scenario
pytest validation/benchmarks --record                  # on an idle machine
pytest validation/benchmarks/test_city.py -k week      # a subset, only printed
```

`--record` replaces the figures of the cases that ran, in `validation/benchmarks/figures.json`, and
writes both pages again. A case that misses its target is recorded, and fails. The benchmarks need
GNU `time` and [the peers and the Python package](development/checks.md);
those with mosaik need Python 3.12."""
LONG_OPENING = """# Speed, case by case

[Speed](speed.md) has the method and the builds. **Bold** marks a figure that misses its target."""

Measured = dict[str, Values]
"""The values of each case that has any."""


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(cells) + " |" for cells in [headings, *rows])
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def measured(benchmark: Benchmark, cases: Sequence[str], known: Records) -> Measured:
    keys = ((benchmark.name, case) for case in cases)
    return {key[1]: known[key].values for key in keys if key in known}


def span(values: Sequence[float], unit: str) -> str:
    low, high = amount(min(values), unit), amount(max(values), unit)
    return low if low == high else f"{low} to {high}"


def targets(figures: Iterable[Figure], cases: Sequence[str]) -> str:
    """Figures that share a target give it once."""
    texts = []
    for figure in figures:
        if bounds := [it for case in cases if (it := figure.target(case)) is not None]:
            texts.append(("≤ " if figure.at_least is None else "≥ ") + span(bounds, figure.unit))
    return ", ".join(dict.fromkeys(texts))


def in_a_sentence(heading: str) -> str:
    return heading if heading.isupper() else heading.lower()


def results(figures: Sequence[Figure], found: Measured) -> str:
    """Figures in one unit share a range if they are many, as the interfaces of a feature are."""
    is_pooled = len(figures) > 2 and len({it.unit for it in figures}) == 1
    texts = []
    for group in [figures] if is_pooled else [[it] for it in figures]:
        values = [it.value(found[case]) for it in group for case in found if it.applies_to(case)]
        if values:
            label = "" if is_pooled or len(figures) == 1 else f"{in_a_sentence(group[0].heading)} "
            texts.append(label + span(values, group[0].unit))
    return ", ".join(texts)


def misses(figures: Sequence[Figure], case: str, values: Values) -> str:
    missed = [it for it in figures if it.misses(case, values)]
    return results(missed, {case: values})


def summary(benchmark: Benchmark, title: str, cases: Sequence[str], known: Records) -> list[str]:
    figures = [
        it
        for it in benchmark.figures
        if it.headline or any(it.target(case) is not None for case in cases)
    ]
    found = measured(benchmark, cases, known)
    result = results(figures, found) or NOT_MEASURED
    if 0 < len(found) < len(cases):
        result += f"; {len(cases) - len(found)} of {len(cases)} {NOT_MEASURED}"
    missed = [
        f"**{text}**" if len(cases) == 1 else f"{NAMES.get(case, case)} **{text}**"
        for case, values in found.items()
        if (text := misses(figures, case, values))
    ]
    return [title, result, targets(figures, cases), "; ".join(missed)]


def summaries(section: Section, known: Records) -> Iterator[list[str]]:
    for it in section.benchmarks:
        if it.apart:
            for case in it.cases:
                yield summary(it, f"{it.title}: {NAMES.get(case, case)}", [case], known)
        else:
            yield summary(it, it.title, it.cases, known)


def builds(known: Records) -> str:
    """Where records differ in a build, each build is given with the benchmarks that used it."""
    users: dict[str, dict[str, dict[str, None]]] = {}
    for (benchmark, _), (setup, _) in sorted(known.items()):
        ours = {"Machine": setup.machine, "gridloom": f"{setup.gridloom}, release build"}
        for part, build in (ours | setup.peers).items():
            users.setdefault(part, {}).setdefault(build, {})[f"`{benchmark}`"] = None
    rows = []
    for part, by_build in users.items():
        usual, *others = sorted(by_build, key=lambda it: -len(by_build[it]))
        exceptions = (f"{it} for cases of {', '.join(by_build[it])}" for it in others)
        rows.append([part, "; ".join([usual, *exceptions])])
    return table(["Part", "Build"], rows) if rows else "Nothing is recorded."


def short_page(known: Records) -> Iterator[str]:
    yield SHORT_OPENING
    for section in SECTIONS:
        yield from (f"## {section.heading}", section.method)
        yield table(["Work", "Result", "Target", "Misses"], summaries(section, known))
    yield from ("## Builds", builds(known), SHORT_CLOSING)


def cell(figure: Figure, case: str, values: Values) -> str:
    if not figure.applies_to(case):
        return ""
    text = figure.cell(values) if figure.cell else amount(figure.value(values), figure.unit)
    return f"**{text}**" if figure.misses(case, values) else text


def case_table(benchmark: Benchmark, known: Records) -> str:
    figures, found = benchmark.figures, measured(benchmark, benchmark.cases, known)
    has_targets = bool(targets(figures, benchmark.cases))
    rows = []
    for case in benchmark.cases:
        blank = [NOT_MEASURED, *[""] * (len(figures) - 1)]
        cells = [cell(it, case, found[case]) for it in figures] if case in found else blank
        rows.append([NAMES.get(case, case), *cells, *[targets(figures, [case])] * has_targets])
    return table(["Case", *(it.heading for it in figures), *["Target"] * has_targets], rows)


def long_page(known: Records) -> Iterator[str]:
    yield LONG_OPENING
    for section in SECTIONS:
        yield f"## {section.heading}"
        for it in section.benchmarks:
            yield f"**{it.title}** (`{it.name}`). {it.note}".strip()
            yield case_table(it, known)


def render(known: Records) -> dict[Path, str]:
    pages = {"speed.md": short_page(known), "speed-cases.md": long_page(known)}
    return {
        ROOT / "docs" / name: "\n\n".join([*parts, GENERATED]) + "\n"
        for name, parts in pages.items()
    }


def current(known: Records) -> Records:
    """Without the records of cases that no longer exist."""
    benchmarks = (it for section in SECTIONS for it in section.benchmarks)
    keys = {(it.name, case) for it in benchmarks for case in it.cases}
    return {key: record for key, record in known.items() if key in keys}


def publish(known: Records) -> None:
    known = current(known)
    records.save(known)
    for path, text in render(known).items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    publish(records.load())
