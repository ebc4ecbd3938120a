"""Ties a test to the cases of a benchmark, and judges what it measured."""

from dataclasses import dataclass
from importlib.util import find_spec

import pytest

from validation.benchmarks.benchmark import Benchmark, Values, amount

needs_mosaik = pytest.mark.skipif(
    not find_spec("mosaik"), reason="they need mosaik, and so Python 3.12"
)


@dataclass
class Trial:
    """One case of a benchmark, as a test's `trial` argument."""

    benchmark: Benchmark
    case: str
    values: Values | None = None

    def report(self, **values: float) -> None:
        """The last step of a test, after its checks. It fails if a figure misses its target."""
        figures = [it for it in self.benchmark.figures if it.applies_to(self.case)]
        shown = (
            f"{it.heading}: {it.cell(values) if it.cell else amount(it.value(values), it.unit)}"
            for it in figures
        )
        print("; ".join(shown))
        self.values = {name: rounded(value) for name, value in values.items()}
        missed = [
            f"{it.heading}: {amount(it.value(self.values), it.unit)} "
            f"misses {amount(target, it.unit)}"
            for it in figures
            if (target := it.target(self.case)) and it.misses(self.case, self.values)
        ]
        if missed:
            pytest.fail("; ".join(missed), pytrace=False)


def rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.5g}")


def measures(*benchmarks: Benchmark) -> pytest.MarkDecorator:
    """Runs the test once for each case."""
    trials = [Trial(it, case) for it in benchmarks for case in it.cases]
    ids = [f"{it.benchmark.name}-{it.case}" if benchmarks[1:] else it.case for it in trials]
    return pytest.mark.parametrize("trial", trials, ids=ids)
