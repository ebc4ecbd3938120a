"""Runs the examples, and draws the manual's charts into `docs/pictures`.

    GRIDLOOM=target/release/gridloom python -m website.gallery

Each example's function returns the numbers that its finding in `docs/gallery.md` gives in bold.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import reduce
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from validation.manual.reader import follow
from validation.program import PROGRAM, ROOT

PICTURES = ROOT / "docs/pictures"
STYLE = ROOT / "website/matplotlibrc"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREEN, ORANGE, GREY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#777777"


def gridloom(*arguments: str | Path) -> None:
    subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL)


class Runs:
    """The scenarios of one example, each run when it is first asked for."""

    def __init__(self, example: str, scratch: Path) -> None:
        self.inputs = scratch / example
        gridloom("new", example, self.inputs)

    def folder(self, scenario: str) -> Path:
        out = self.inputs / "results" / scenario
        if not out.exists():
            gridloom("run", self.inputs / f"{scenario}.toml", "--out", out)
        return out

    def table(self, scenario: str, name: str) -> Any:
        return pd.read_csv(self.folder(scenario) / f"{name}.csv")

    def series(self, scenario: str, name: str) -> Any:
        """An agent's series, whose last value holds to the end of the run."""
        rows = self.table(scenario, "series")
        values = rows[rows["name"] == name].groupby("time_s")["value"].last()
        values.loc[self.figure(scenario, "simulated_s")] = values.iloc[-1]
        return values

    def figure(self, scenario: str, name: str) -> Any:
        summary = json.loads((self.folder(scenario) / "summary.json").read_bytes())
        return reduce(lambda table, key: table[key], name.split("."), summary)


def mark_level(axes: Axes, level: float, label: str, x: float = 0.01) -> None:
    axes.axhline(level, color="black", linewidth=0.7, linestyle="--")
    axes.text(x, level, label, transform=axes.get_yaxis_transform(), va="bottom", size=9)


def mark_span(axes: Axes, start: float, end: float, label: str) -> None:
    axes.axvspan(start, end, color="#eeeeee", zorder=0)
    axes.text((start + end) / 2, 1.01, label, transform=axes.get_xaxis_transform(), ha="center")


def bars(axes: Axes, values: dict[str, float], form: str) -> None:
    axes.bar_label(axes.barh(list(values), list(values.values()), color=BLUE), fmt=form, padding=3)
    axes.invert_yaxis()


def voltage_attack(runs: Runs, axes: Axes) -> list[str]:
    curves = [("control", "No attack", GREEN), ("jammer", "Jammer", BLUE)]
    for scenario, label, colour in [*curves, ("falsified", "False readings", RED)]:
        grid = runs.table(scenario, "grid")
        axes.step(grid["time_s"], grid["v_pu:farm8.1"], where="post", label=label, color=colour)
    mark_level(axes, 1.05, "limit")
    mark_span(axes, 60, 240, "attack")
    axes.set(xlabel="Time (s)", ylabel="Voltage at the last farm (pu)", xlim=(0, 300))
    return [
        f"{runs.figure('jammer', 'grid.v_max_pu'):.3f} pu",
        f"{runs.figure('falsified', 'grid.v_max_pu'):.2f} pu",
        f"{runs.figure('falsified', 'grid.overvoltage_s'):.0f} s",
    ]


def demand_response(runs: Runs, axes: Axes) -> list[str]:
    for name, label, colour in [("wimax", "Over WiMAX", BLUE), ("mesh", "Over a Wi-Fi mesh", RED)]:
        demand = runs.series(f"ieee34-{name}", "actual_kw")
        axes.step(demand.index, demand, where="post", label=label, color=colour)
    plan = runs.series("ieee34-mesh", "planned_kw")
    axes.step(plan.index, plan, ":", where="post", label="The mesh's plan", color="black")
    axes.set(xlabel="Time (s)", ylabel="Demand (kW)")
    return [
        f"{runs.figure(f'ieee34-{network}', f'agents.demand_response.{figure}'):.1f} %"
        for network, figure in [
            ("wimax", "saving_percent"),
            ("mesh", "gap_percent"),
            ("mesh", "saving_percent"),
        ]
    ]


def ev_charging(runs: Runs, axes: Axes) -> list[str]:
    curves = [("full", "Carry on", RED), ("share", "Take a share", BLUE), ("stop", "Stop", ORANGE)]
    for fallback, label, colour in curves:
        grid = runs.table(f"outage-{fallback}", "grid")
        loading = 100 * grid["loading:transformer.street"]
        axes.plot(grid["time_s"] / 3600, loading, label=label, color=colour)
    mark_level(axes, 100, "rating", x=0.9)
    mark_span(axes, 3, 14, "controller cut off")
    axes.set_xticks(range(0, 17, 4), [f"{hour % 24:02}:00" for hour in range(16, 33, 4)])
    axes.set(xlabel="Time of day", ylabel="Transformer loading (%)", xlim=(0, 16))
    return [
        f"{100 * runs.figure('outage-full', 'grid.loading_max'):.0f} %",
        f"{runs.figure('outage-stop', 'grid.ev_missed_kwh'):.0f} kWh",
        f"{100 * runs.figure('outage-share', 'grid.loading_max'):.0f} %",
        f"{runs.figure('outage-share', 'grid.ev_missed_kwh'):.0f} kWh",
    ]


def microgrid(runs: Runs, axes: Axes) -> list[str]:
    curves = [("wisun", "Over Wi-SUN", RED), ("droop", "Droops alone", GREY)]
    for scenario, label, colour in [*curves, ("lte", "Over LTE", BLUE)]:
        grid = runs.table(scenario, "grid")
        axes.plot(grid["time_s"], grid["hz:bus.clinic"], label=label, color=colour)
    axes.set(xlabel="Time (s)", ylabel="Frequency at the clinic (Hz)", xlim=(0, 30))
    return [
        f"{runs.figure('lte', 'grid.frequency_outside_s'):.1f} s",
        f"{runs.figure('wisun', 'grid.frequency_max_hz'):.1f} Hz",
    ]


def teleprotection(runs: Runs, axes: Axes) -> list[str]:
    names = {"fibre": "Fibre", "wifi": "Wi-Fi", "nr": "5G", "lte": "LTE"}
    figure = "agents.interlock.signal_delay_max_ms"
    delays = {label: runs.figure(scenario, figure) for scenario, label in names.items()}
    bars(axes, delays, "%.2g ms")
    axes.axvline(40, color="black", linewidth=0.7, linestyle="--")
    axes.text(40.5, 0, "the relay stops waiting", va="center")
    axes.set(xlabel="Delay of the blocking signal (ms)", xlim=(0, 60))
    saidi = [f"{runs.figure(it, 'grid.saidi_min'):.1f} min" for it in ("fibre", "lte")]
    return [f"{delays['LTE']:.0f} ms", *saidi]


def outage_cascade(runs: Runs, axes: Axes) -> list[str]:
    curves = [
        ("manual", "No automation", GREY),
        ("no-battery", "Mast with no battery", RED),
        ("battery", "Mast with a battery", BLUE),
    ]
    for scenario, label, colour in curves:
        grid = runs.table(scenario, "grid")
        served = (grid["source_kw"] - grid["loss_kw"]) / 1000
        axes.step(grid["time_s"] / 60, served, where="post", label=label, color=colour)
    axes.set(xlabel="Time (min)", ylabel="Load served (MW)", ylim=(0, None))
    return [f"{runs.figure(it, 'grid.not_served_kwh'):.0f} kWh" for it, _, _ in reversed(curves)]


def storm(runs: Runs, axes: Axes) -> list[str]:
    names = {
        "manual": "No automation",
        "lte-no-battery": "LTE, no battery",
        "lte-1h": "LTE, 1 h battery",
        "lte-12h": "LTE, 12 h battery",
        "fibre": "Fibre",
    }
    saidi = {it: runs.figure(it, "grid.saidi_min_per_year") for it in names}
    bars(axes, {names[it]: saidi[it] for it in names}, "%.0f")
    axes.set(xlabel="SAIDI over 20 years of one seed (minutes a year)")
    return [f"{saidi[it]:.0f}" for it in ("manual", "lte-no-battery", "lte-1h", "fibre")]


def smart_meters(runs: Runs, axes: Axes) -> list[str]:
    names = ["Fibre", "LTE", "Wi-Fi", "PLC", "Wi-SUN", "LoRaWAN"]
    heard = {
        name: runs.figure(name.lower().replace("-", ""), "agents.readings.outages_heard")
        for name in names
    }
    bars(axes, heard, "%.0f")
    axes.set(xlabel="Last gasps heard, of 100")
    return [str(heard[name]) for name in ("LTE", "Wi-SUN", "LoRaWAN")]


def scada(runs: Runs, axes: Axes) -> list[str]:
    rows = runs.table("attacks", "picture").query("target == 'bus.s4' and quantity == 'v_pu'")
    hours = rows["time_s"] / 3600
    axes.step(hours, rows["seen_value"], where="post", label="As the master sees it", color=RED)
    axes.step(hours, rows["true_value"], where="post", label="True", color=BLUE)
    for span in [(3, 3.5, "falsified"), (9, 28 / 3, "rogue master"), (16.5, 18.5, "frozen")]:
        mark_span(axes, *span)
    axes.set(xlabel="Time (h)", ylabel="Voltage at the far end (pu)", xlim=(0, 24))
    axes.set(ylim=(0.92, 1.04), xticks=range(0, 25, 4))
    detector: list[str | Path] = [sys.executable, runs.inputs / "detect.py", runs.folder("attacks")]
    lines = subprocess.check_output(detector, text=True).splitlines()
    found = {line.split()[0]: line.rpartition(": ")[2].removesuffix(" frames") for line in lines}
    # How many frames are frozen depends on the last digits of the power flow.
    return [found["falsify"], found["inject"], found["freeze"].split()[0]]


def negotiation(runs: Runs, axes: Axes) -> list[str]:
    curves = [("ideal", "Ideal network", GREY), ("lte", "LTE", BLUE)]
    curves.append(("lte-cut", "LTE, one agent cut off", RED))
    for scenario, label, colour in curves:
        involved = runs.series(scenario, "agents_involved")
        axes.step(1000 * involved.index, involved, "o-", where="post", label=label, color=colour)
    axes.set(xlabel="Time (ms)", ylabel="Agents involved", ylim=(0, None))
    solutions = [runs.figure(it, "agents.negotiation.solutions") for it in ("ideal", "lte")]
    ends = [runs.figure(it, "agents.negotiation.finished_s") for it in ("lte", "lte-cut")]
    return [*(str(len(it)) for it in solutions), f"{1000 * (ends[1] - ends[0]):.0f} ms"]


def cohda(runs: Runs, axes: Axes) -> list[str]:
    curves = [("ideal", "No loss", GREY), ("lossy", "10 % loss", BLUE)]
    for scenario, label, colour in curves:
        deviation = runs.series(scenario, "candidate_deviation_kw")
        axes.step(deviation.index, deviation, where="post", label=label, color=colour)
    axes.set(xlabel="Time (s)", ylabel="Distance from the target (kW)", yscale="log", xlim=(0, 11))
    axes.yaxis.set_major_formatter("{x:g}")
    ends = [f"{runs.figure(it, 'agents.cohda.finished_s'):.1f} s" for it in ("ideal", "lossy")]
    return [*ends, str(runs.figure("lossy", "agents.cohda.agreeing"))]


EXAMPLES = {
    draw.__name__.replace("_", "-"): draw
    for draw in [
        voltage_attack,
        demand_response,
        ev_charging,
        microgrid,
        teleprotection,
        outage_cascade,
        storm,
        smart_meters,
        scada,
        negotiation,
        cohda,
    ]
}


def draw_example(example: str, scratch: Path, picture: Path) -> list[str]:
    with matplotlib.rc_context(fname=STYLE):
        figure = Figure(figsize=(7.2, 2.9), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        numbers = EXAMPLES[example](Runs(example, scratch), axes)
        if axes.get_legend_handles_labels()[1]:
            figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(picture, metadata={"Date": None, "Creator": None})
    return numbers


def draw_the_guides_figure(scratch: Path) -> None:
    """Follows the guides as a reader does, and keeps the figure that they end with."""
    os.environ.update(MATPLOTLIBRC=str(STYLE), SOURCE_DATE_EPOCH="0")
    follow((ROOT / "docs/guides/sweep-to-figure.md").read_text(encoding="utf-8"), scratch)
    shutil.copy(scratch / "page/overvoltage.svg", PICTURES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for example in EXAMPLES:
            picture = PICTURES / f"{example}.svg"
            print(example, *draw_example(example, Path(folder), picture), sep="  ")
        draw_the_guides_figure(Path(folder))
