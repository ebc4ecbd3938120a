"""Runs each benchmark alone, and with --record keeps its figures and writes the pages again."""

from collections.abc import Generator

import pytest

from validation.benchmarks import builds, pages, records
from validation.benchmarks.trial import Trial


@pytest.fixture(autouse=True)
def alone(pytestconfig: pytest.Config) -> None:
    """A benchmark has the machine to itself, and its figures are always printed."""
    assert not hasattr(pytestconfig, "workerinput"), "run benchmarks without -n"
    pytestconfig.option.figures = True


def trial_of(item: pytest.Item) -> Trial | None:
    trial = item.callspec.params.get("trial") if hasattr(item, "callspec") else None
    return trial if isinstance(trial, Trial) else None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.option.record:
        return
    # A listing of the cases records nothing.
    if not config.option.collectonly and (reason := builds.unfit_to_record()):
        raise pytest.UsageError(f"only release builds are recorded, and {reason}")
    config.hook.pytest_deselected(items=[it for it in items if not trial_of(it)])
    items[:] = filter(trial_of, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """A case that breaks before it reports loses its old figures. One that is skipped does not."""
    report = yield
    trial = trial_of(item)
    has_ended = report.failed or (report.passed and report.when == "call")
    if item.config.option.record and trial and has_ended:
        known, key = records.load(), (trial.benchmark.name, trial.case)
        known.pop(key, None)
        if trial.values is not None:
            known[key] = records.Record(builds.setup(trial.benchmark.peers), trial.values)
        pages.publish(known)
    return report
