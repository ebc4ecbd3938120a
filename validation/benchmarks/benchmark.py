"""What a benchmark is: its cases, the figures that each gives, and their targets."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

Values = Mapping[str, float]
"""What one case measured, by name."""
Bound = float | Mapping[str, float] | None
"""One for all cases, or one for each case that has any."""


@dataclass(frozen=True)
class Figure:
    heading: str
    unit: str
    source: str | Callable[[Values], float]
    """The name of a measured value, or what is worked out from them."""
    _: KW_ONLY
    at_least: Bound = None
    at_most: Bound = None
    headline: bool = False
    """Whether the short page shows it even without a target."""
    only: Collection[str] | None = None
    """The cases that have it, if not all do."""
    cell: Callable[[Values], str] | None = None
    """What the table of cases shows in its place."""

    def applies_to(self, case: str) -> bool:
        return self.only is None or case in self.only

    def value(self, values: Values) -> float:
        return values[self.source] if isinstance(self.source, str) else self.source(values)

    def target(self, case: str) -> float | None:
        bound = self.at_most if self.at_least is None else self.at_least
        if not self.applies_to(case):
            return None
        return bound.get(case) if isinstance(bound, Mapping) else bound

    def misses(self, case: str, values: Values) -> bool:
        if (target := self.target(case)) is None:
            return False
        value = self.value(values)
        return not (value <= target if self.at_least is None else value >= target)


@dataclass(frozen=True)
class Benchmark:
    name: str
    """Its key in the file of figures."""
    title: str
    cases: Sequence[str]
    figures: Sequence[Figure]
    _: KW_ONLY
    peers: Sequence[str] = ()
    """Those whose builds are recorded with its figures."""
    note: str = ""
    """What the long page says of it, beyond its section's method."""
    apart: bool = False
    """Whether the short page gives each case a row, since a range would say nothing."""


class Section(NamedTuple):
    heading: str
    method: str
    benchmarks: Sequence[Benchmark]


def quotient(above: str, below: str) -> Callable[[Values], float]:
    return lambda values: values[above] / values[below]


def amount(value: float, unit: str) -> str:
    """Three digits or a whole number, in the multiple of the unit that reads best."""
    if unit == "s" and abs(value) < 1:
        value, unit = (value * 1e3, "ms") if abs(value) >= 1e-3 else (value * 1e6, "µs")
    elif unit == "MB" and value >= 1000:
        value, unit = value / 1000, "GB"
    elif unit == "" and value >= 1e6:
        value, unit = value / 1e6, "million"
    elif unit == "%":
        value *= 100
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return number + unit if unit in ("x", "") else f"{number} {unit}"
