"""What must hold of the OpenDSS engine besides its answers, for engines.py. Needs Linux."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from engine_cases import IEEE13, write_everything
from replay_scenarios import read_rows, write_scenario

Check = tuple[bool, str]
ON_OPENDSS = ["--set", "grid.engine=opendss"]

# OpenDSS by itself runs a program or writes a file for each line.
WRITING = """doscmd touch ran
set editor=touch showexport=yes
expo voltages
export currents stolen.csv
sh voltages
save circuit dir=saved
dump
set datapath=elsewhere
set recorder=yes
set tracecontrol=yes
set log=yes querylog=yes
new loadshape.l npts=2 mult=[1 1] action=dblsave
new tshape.t npts=2 temp=[1 1] act=s
edit regcontrol.reg650a debug=yes
new generator.g bus1=680 kv=4.16 kw=1 dutystart=0 yes
new storage.s bus1=680 kv=4.16 debugtrace=y
new monitor.m line.632-633
new energymeter.e line.650r-632 action=zonedump
set demand=true diverbose=true overloadreport=true casename=case
solve mode=daily number=2
closedi
allocateloads
energymeter.e.action=save
var @out=export @mode=harmonics
@out monitors m
solve mode=@mode
distribute kw=1
alignfile feeder.dss
"""


def run(gridloom: Path, scenario: Path, *more: str) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [gridloom, "run", scenario, "--out", "out", "--force", *more]
    return subprocess.run(command, cwd=scenario.parent, capture_output=True, text=True, check=False)


def summary(folder: Path) -> dict[str, object]:
    return dict(json.loads((folder / "out/summary.json").read_text(encoding="utf-8")))


def script_is_data(gridloom: Path, folder: Path) -> Check:
    (folder / "inner.dss").write_text(WRITING, encoding="utf-8")
    (folder / "feeder.dss").write_text(f'redirect "{IEEE13}"\ncompile inner\n', encoding="utf-8")
    scenario = write_scenario(folder, 10, grid={"feeder": "feeder.dss"})
    before = set(folder.rglob("*")) | set(IEEE13.parent.iterdir())
    done = run(gridloom, scenario, *ON_OPENDSS)
    after = set(folder.rglob("*")) | set(IEEE13.parent.iterdir())
    strays = [path.name for path in after - before if not path.is_relative_to(folder / "out")]
    return done.returncode == 0 and not strays, f"files made: {strays} {done.stderr.strip()}"


def reading_leaves_no_trace(gridloom: Path, folder: Path) -> Check:
    """The meters read at instants at which shapes step, before the solve."""
    scenario, tables = write_everything(folder, "timed", "daily"), []
    meters = 'agents.metering=[{name="m", node="head", every="60s", jitter="0s"}]'
    for more in [], ["--set", meters]:
        done = run(gridloom, scenario, *ON_OPENDSS, "--set", "record.every=change", *more)
        if done.returncode:
            return False, done.stderr
        tables.append((folder / "out/grid.csv").read_bytes())
    return tables[0] == tables[1], f"{len(tables[0].splitlines())} rows, with and without meters"


def sweep_on_threads(gridloom: Path, folder: Path) -> Check:
    scenario, tables = IEEE13.with_name("ieee13-ideal.toml"), []
    for threads in "1", "4":
        command: list[str | Path] = [gridloom, "sweep", scenario, *ON_OPENDSS, "--seeds", "2"]
        command += ["--vary", "network.ideal.loss=0,0.3", "--threads", threads, "--out", threads]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        tables.append(read_rows(folder / threads / "runs.csv"))
    complete = [row["status"] for row in tables[0]] == ["complete"] * 4
    return complete and tables[0] == tables[1], "4 runs, on 1 thread and on 4"


def no_solution(gridloom: Path, folder: Path) -> Check:
    lines = f'redirect "{IEEE13}"\nedit load.671 vminpu=0 vlowpu=0\n'
    (folder / "feeder.dss").write_text(lines, encoding="utf-8")
    scenario = write_scenario(folder, 10, grid={"feeder": "feeder.dss"})
    event = 'event=[{at="5s", set={device="load.671", quantity="kw", value=1e6}}]'
    done = run(gridloom, scenario, *ON_OPENDSS, "--set", event)
    return ended(done.returncode, folder, "in OpenDSS, the power flow did not converge")


def ended(status: int, folder: Path, cause: str) -> Check:
    error = str(summary(folder).get("error"))
    kept = len(read_rows(folder / "out/grid.csv"))
    failed = status == 1 and summary(folder)["status"] == "failed"
    return failed and cause in error and kept > 1, f"{kept} rows kept; {error}"


def struck(blow: signal.Signals, cause: str, gridloom: Path, folder: Path) -> Check:
    """Sends a signal to the process that holds OpenDSS, once a long run has written rows."""
    lines = (
        f'redirect "{IEEE13}"\nnew loadshape.l npts=2 sinterval=1 mult=[1 0.9]\nload.671.daily=l'
    )
    (folder / "feeder.dss").write_text(lines, encoding="utf-8")
    grid = {"feeder": "feeder.dss", "engine": "opendss", "opendss": {"timeout": "3s"}}
    scenario = write_scenario(folder, 10**7, grid=grid, record={"every": "change"})
    command: list[str | Path] = [gridloom, "run", scenario, "--out", "out"]
    table, deadline = folder / "out/grid.csv", time.monotonic() + 30
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as own:
        try:
            while not (table.exists() and table.stat().st_size > 200):
                if time.monotonic() > deadline or own.poll() is not None:
                    return False, "the run wrote no rows"
                time.sleep(0.01)
            children = Path(f"/proc/{own.pid}/task/{own.pid}/children").read_text("ascii")
            # The other child leads the host's process group.
            (host,) = (pid for pid in map(int, children.split()) if os.getpgid(pid) != pid)
            os.kill(host, blow)
            own.communicate(timeout=20)
        finally:
            own.kill()
    passed, figures = ended(own.returncode, folder, cause)
    return passed and not Path(f"/proc/{host}").exists(), figures


GUARDS: dict[str, Callable[[Path, Path], Check]] = {
    "script-is-data": script_is_data,
    "reading": reading_leaves_no_trace,
    "sweep": sweep_on_threads,
    "no-solution": no_solution,
    "crash": partial(struck, signal.SIGABRT, "OpenDSS closed the connection"),
    "stall": partial(struck, signal.SIGSTOP, "OpenDSS did not answer within 3s"),
}
