"""Many runs of one scenario: sweeps, the limit of a key, and a ranking of the network's parts."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._freezing import FrozenAgents
from ._runner import Runner
from ._tables import axis_values
from .errors import InputError
from .results import Answer, SweepResult
from .scenario import Scenario, StrPath


def sweep(
    scenario: Scenario,
    vary: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]] = (),
    *,
    seeds: int | Iterable[int] = 10,
    figures: str | Iterable[str] = (),
    out: StrPath | None = None,
    force: bool = False,
    resume: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
) -> SweepResult:
    """Runs every point with every seed. A run that fails is named, and the rest go on.

    Args:
        scenario: Each run gets its own copies of the agents added in code, as `run` finds them.
        vary: A dict from keys to their values, for every combination; or a list of points, each
            a dict from the same keys to one value. Values may be a text such as "0s:1s:5s".
        seeds: The seeds, or how many, counting up from the scenario's.
        figures: Names or patterns of the figures that the report leads with.
        out: A folder for the result files. An unfinished sweep there is resumed.
        force: Whether to replace a finished sweep in that folder, or one of other runs.
        resume: Whether to reuse earlier runs even if they rest on what cannot be checked, such as
            another program.
        workers: How many runs go on at once on this machine; by default one for each core.
        executor: Where the runs go instead, such as a Dask client's `get_executor()`.
    """
    together = not isinstance(vary, Mapping)
    axes = vary if isinstance(vary, Mapping) else _columns(list(vary))
    values = [(key, axis_values(scenario._keys, key, axis)) for key, axis in axes.items()]
    folder = None if out is None else Path(out).absolute()
    asked = [figures] if isinstance(figures, str) else list(figures)
    with _experiment(scenario, seeds, workers, executor) as (experiment, seeds, code):
        stored = None if folder is None else (folder, force, resume, code)
        kept, reused, failures, raised = experiment.sweep(values, together, seeds, asked, stored)
        result = SweepResult(kept, folder, reused, dict(failures))
        if raised:
            vars(raised)["result"] = result
            raise raised
    _warn_of(result.summary)
    if failures:
        run, why = failures[0]
        warnings.warn(f"{len(failures)} of the runs failed; the first, {run}: {why}", stacklevel=2)
    return result


def limit(
    scenario: Scenario,
    key: str,
    harmless: float | str,
    harmful: float | str,
    *,
    holds: str,
    share: float = 0.9,
    steps: int = 8,
    precision: float | str | None = None,
    seeds: int | Iterable[int] = 10,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Answer:
    """Finds how far `key` can go from `harmless` toward `harmful` before a condition fails.

    `holds`, such as "grid.v_min_pu >= 0.95", must be true in `share` of the seeds. The range is
    scanned in `steps`, then narrowed to `precision`. The other arguments are those of `sweep`.

    Returns:
        What `gridloom limit --json` prints: `holds_at`, `fails_at`, `monotonic` and `probes`.
    """
    ends = {"harmless": harmless, "harmful": harmful, "precision": precision}
    question = {"key": key, "holds": holds, "share": share, "steps": steps, **ends}
    with _experiment(scenario, seeds, workers, executor) as (experiment, seeds, _):
        answer = Answer._of(*experiment.limit(question, seeds))
    _warn_of(answer)
    return answer


def rank(
    scenario: Scenario,
    figure: str,
    *,
    worse: Literal["higher", "lower"] | None = None,
    only: Literal["nodes", "links"] | None = None,
    group: str | Iterable[str] | None = None,
    at: float | str = 0.0,
    until: float | str | None = None,
    seeds: int | Iterable[int] = 10,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Answer:
    """Fails each network node and link in turn, from `at` to `until`, and ranks them by harm.

    `figure` is a number of the summary, such as "grid.not_served_kwh", and `worse` says which way
    is harm if the figure's definition does not. `group` limits the failures to some nodes and
    their links: a group, a name or a pattern, or several. The other arguments are those of `sweep`.

    Returns:
        What `gridloom rank --json` prints: `undisturbed`, and `parts` with the worst first.
    """
    if worse not in (None, "higher", "lower") or only not in (None, "nodes", "links"):
        raise InputError('`worse` is "higher" or "lower", and `only` is "nodes" or "links"')
    parts = {"nodes": only != "links", "links": only != "nodes", "at": at, "until": until}
    question = {"figure": figure, "lower_is_worse": worse and worse == "lower", **parts}
    chosen = [group] if isinstance(group, str) else None if group is None else list(group)
    with _experiment(scenario, seeds, workers, executor) as (experiment, seeds, _):
        answer = Answer._of(*experiment.rank({**question, "group": chosen}, seeds))
    _warn_of(answer)
    return answer


def _warn_of(results: Mapping[str, Any]) -> None:
    for warning in results.get("warnings", []):
        warnings.warn(warning, stacklevel=3)


def _columns(points: list[Mapping[str, Any]]) -> dict[str, list[Any]]:
    if any(not isinstance(point, Mapping) or point.keys() != points[0].keys() for point in points):
        raise InputError("each point in a list must be a dict, with the same keys as the others")
    return {key: [point[key] for point in points] for key in (points[0] if points else ())}


@contextmanager
def _experiment(
    scenario: Scenario, seeds: int | Iterable[int], workers: int | None, executor: Executor | None
) -> Iterator[tuple[_native.Experiment, list[int], str]]:
    """The experiment, its seeds, and a digest of the agents added in code."""
    with scenario._history.undone(scenario._agents):
        agents = FrozenAgents.of(scenario._agents)
    with _executor(scenario, workers, executor) as executor:
        runner = Runner(agents, executor, scenario._has_python())
        experiment = _native.Experiment(scenario._keys, runner)
        listed = list(seeds) if isinstance(seeds, Iterable) else experiment.seeds(max(seeds, 0))
        yield experiment, listed, agents.digest


@contextmanager
def _executor(scenario: Scenario, workers: int | None, own: Executor | None) -> Iterator[Executor]:
    if own is not None:
        if workers is not None:
            raise InputError("give `workers` or `executor`, not both")
        if hasattr(own, "get_executor"):
            own = own.get_executor()  # A Dask client has `submit`, but futures of its own kind.
        yield own
        return
    # Unlike `multiprocessing`, it does not run the user's script again.
    import loky  # type: ignore[import-untyped]

    workers = loky.cpu_count() if workers is None else workers
    if workers < 1:
        raise InputError("`workers` must be at least 1")
    # Python agents on threads would take turns with the GIL.
    if workers > 1 and scenario._has_python():
        processes = loky.ProcessPoolExecutor(workers)
        try:
            yield processes
        finally:
            processes.shutdown(kill_workers=True)
    else:
        with ThreadPoolExecutor(workers) as threads:
            yield threads
