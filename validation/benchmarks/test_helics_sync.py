"""The CPU time of one HELICS synchronisation in gridloom, beside that of a bare C federate.

Both host the broker and ask for one time after another, over ZeroMQ on loopback. An idle federate
in another process, whose time is not counted, takes part in each grant.
The cost of starting and ending is taken out by running at two lengths. Needs `cc` and `helics`.
"""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

from validation.benchmarks.catalogue import HELICS_SYNC
from validation.benchmarks.measure import cost
from validation.benchmarks.trial import measures
from validation.helics.federation import free_ports
from validation.program import PROGRAM

LENGTHS = (500, 3500)
REPEATS = 2

# The CPU time and the number of synchronisations.
Measured = tuple[float, int]


def bare(program: Path, global_time: bool, port: int, steps: int) -> Measured:
    options = "-f2 --globaltime" if global_time else "-f2"
    return cost([program, str(port), str(steps), options]).cpu_s, steps


def coupled(folder: Path, global_time: bool, port: int, steps: int) -> Measured:
    (folder / "study.toml").write_text(f"""
        duration = "{steps}s"
        record = {{ every = "1s", report = false }}
        [helics]
        broker = "127.0.0.1:{port}"
        federates = 2
        global_time = {str(global_time).lower()}
        agents = "*"
        [[traffic]]
        name = "tick"
        from = "here"
        to = "there"
        every = "1s"
        size = 10""")
    spent = cost([PROGRAM, "run", folder / "study.toml", "--out", folder / "out", "--force"])
    timing = json.loads((folder / "out/timing.json").read_text())
    return spent.cpu_s, timing["helics"]["synchronisations"]


def seconds_each(program: Path, run: Callable[[int, int], Measured]) -> float:
    def once(steps: int) -> Measured:
        port = free_ports()
        with subprocess.Popen([program, str(port), "0"]) as idle:
            try:
                return run(port, steps)
            finally:
                idle.kill()

    (short_s, few), (long_s, many) = (min(once(n) for _ in range(REPEATS)) for n in LENGTHS)
    return (long_s - short_s) / (many - few)


@measures(HELICS_SYNC)
def test_synchronisation(tmp_path, trial):
    is_global = trial.case == "global"
    wheel = Path(str(distribution("helics").locate_file("helics/install")))
    library = next(wheel.glob("lib*/libhelics.so"))
    program, source = tmp_path / "bare", Path(__file__).with_name("helics_sync.c")
    linking = [str(library), f"-Wl,-rpath,{library.parent}"]
    cost(["cc", "-O2", source, f"-I{wheel}/include", *linking, "-o", program])
    own = seconds_each(program, partial(bare, program, is_global))
    ours = seconds_each(program, partial(coupled, tmp_path, is_global))
    trial.report(each_s=ours, alone_s=own)
