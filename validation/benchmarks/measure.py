"""What a program costs, as the kernel counts it."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from validation.program import PROGRAM, Results

REPEATS = 5
ENOUGH_S = 1.0


class Cost(NamedTuple):
    cpu_s: float
    """User and system time, with that of the children that the program waited for."""
    wall_s: float
    output: str


def cost(command: Sequence[str | Path], standard_input: str = "") -> Cost:
    """Runs a program once. If it fails, so does the benchmark."""
    with (
        tempfile.TemporaryFile("w+") as given,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        given.write(standard_input)
        given.seek(0)
        begun = time.perf_counter()
        process = subprocess.Popen(command, stdin=given, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - begun
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        assert process.returncode == 0, errors.read()
        return Cost(usage.ru_utime + usage.ru_stime, wall_s, output.read())


def best(seconds: Callable[[], float], enough_s: float = ENOUGH_S, fewest: int = 1) -> float:
    """The least of several timings. Noise matters less in a long one, so that is not repeated."""
    times = [seconds() for _ in range(fewest)]
    while len(times) < REPEATS and sum(times) < enough_s:
        times.append(seconds())
    return min(times)


def best_cpu_s(command: Sequence[str | Path], standard_input: str = "") -> float:
    return best(lambda: cost(command, standard_input).cpu_s)


def own_cpu_s(work: Callable[[], object]) -> float:
    """For work in this process."""
    begun = time.process_time()
    work()
    return time.process_time() - begun


class Run(NamedTuple):
    cpu_s: float
    wall_s: float
    megabytes: float
    """Peak resident memory."""
    results: Results


def run(scenario: Path, *options: str) -> Run:
    """One run. Its results replace the folder `out` beside the scenario."""
    out, peak = scenario.with_name("out"), scenario.with_name("kilobytes")
    shutil.rmtree(out, ignore_errors=True)
    # Linux counts no less for a child than its parent held, and GNU time is a small parent.
    spent = cost(["time", "-f", "%M", "-o", peak, PROGRAM, "run", scenario, "--out", out, *options])
    return Run(spent.cpu_s, spent.wall_s, int(peak.read_text()) * 1024 / 1e6, Results(out))
