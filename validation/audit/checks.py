"""What physics and the manual demand of a run's results, whatever happened in it."""

import csv
import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from validation.audit.cases import DURATION_S, EFFICIENCY, HOUR, RESERVE, Case, Device
from validation.audit.model import SOURCE, Law, Load, Node
from validation.program import read_rows

SERVED_PU = 0.5
"""Below this, no appliance works. It is also where OpenDSS gives up a load's own law."""
ADDED = Law(minimum=0.7, maximum=1.3)
DISPLACED_PU = 1.15
"""With a phase above this in an island, an order may take a store past 1.2 pu, where it ceases."""
DEVICE_ERROR = 1e-4
"""Of a device's nameplate power."""
FEEDER_ERROR = 1e-5
"""Of the nameplate power of all loads."""
SWITCHING_S = 60
"""What a restoration may take after a fault begins or ends, with switches that move in 1 s."""

Row = dict[str, float]


@dataclass(frozen=True)
class Wiring:
    fed: set[Node]
    """The nodes that the source feeds beyond doubt."""
    mainland: set[str]
    """The buses that any closed branch joins to the source."""
    islands: list[set[str]]
    """The other groups of buses that have a grid-forming unit."""


@dataclass
class State:
    """One solution, which holds from `start` until `end`."""

    case: Case
    row: Row
    start: float
    end: float
    wiring: Wiring

    @property
    def hours(self) -> float:
        return (self.end - self.start) / HOUR

    @cached_property
    def ordered(self) -> dict[str, float]:
        """The last kW ordered of each device."""
        given = (order for order in sorted(self.case.orders) if order.at <= self.start)
        return {order.device: order.value for order in given if order.quantity == "kw"}

    def voltages(self, load: Load) -> list[float]:
        return [self.row[column] / load.leg_volts for column in load.voltage_columns]

    def served(self, load: Load) -> float:
        return self.row[f"served:{load.name}"]

    def served_legs(self, load: Load) -> int:
        return round(self.served(load) * len(load.legs))

    def demand(self, load: Load) -> float:
        kw = load.kw * self.case.factors[int(self.start // HOUR)]
        return self.ordered.get(load.name, kw * load.multiplier)

    def power(self, device: Device) -> float:
        return self.row[f"metered_kw:{device.name}"]

    def in_service(self, device: Device) -> bool:
        return bool(self.row[f"closed:{device.name}"] and self.row[f"enabled:{device.name}"])

    def has_supply(self, device: Device) -> bool:
        """Whether every phase is supplied, within the band of constant power."""
        in_band = all(ADDED.minimum < u < ADDED.maximum for u in self.voltages(device.beside))
        return in_band and self.served(device.beside) == 1 and self.in_service(device)

    def charge(self, store: Device) -> float:
        return self.row[f"stored_kwh:{store.name}"] / store.kwh

    def faults(self) -> list[str]:
        faults = (event for event in self.case.events if event.key == "fault")
        return [event.target for event in faults if event.at <= self.start < event.until]

    def ample_former(self, island: set[str]) -> Device | None:
        """A three-phase unit with no order that could carry all else in a healthy island, even if
        it were all on one phase."""
        feeder = self.case.feeder
        troubled = self.faults() + [
            name
            for name in self.case.operable()[1:]
            if feeder.branches[name].phases < 3 and not self.row[f"closed:{name}"]
            if feeder.branches[name].closed
        ]
        if any(island.intersection(feeder.branches[name].buses) for name in troubled):
            return None
        devices = [device for device in self.case.devices if device.beside.bus in island]
        kva = sum(load.kva for load in feeder.loads if load.bus in island)
        kva += sum(rating for bus, rating in feeder.shunts.values() if bus in island)
        kva += sum(abs(self.ordered.get(d.name, 0)) if d.forming else d.kw for d in devices)
        for unit in devices:
            if unit.forming and len(unit.beside.legs) == 3 and unit.kw > 3 * kva:
                free = all(order.device != unit.name for order in self.case.orders)
                if free and self.in_service(unit) and RESERVE + 0.01 < self.charge(unit) < 0.99:
                    return unit
        return None


class Results:
    """A result folder, beside the case that it came from."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case = case
        self.summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        self.actions = read_rows(folder / "actions.csv")
        self.error_kw = FEEDER_ERROR * case.feeder.kw
        self.seen: Counter[str] = Counter()
        with (folder / "grid.csv").open(newline="", encoding="utf-8") as file:
            header, *lines = csv.reader(file)
        rows = [dict(zip(header, map(float, line), strict=True)) for line in lines]
        self.times = [row["time_s"] for row in rows]
        wirings: dict[frozenset[str], Wiring] = {}
        operable = case.operable()
        self.states = []
        for row, start, end in zip(rows, self.times, [*self.times[1:], DURATION_S]):
            opened = frozenset(name for name in operable if not row[f"closed:{name}"])
            if opened not in wirings:
                wirings[opened] = self.wiring(opened)
            self.states.append(State(case, row, start, end, wirings[opened]))

    def wiring(self, opened: frozenset[str]) -> Wiring:
        feeder = self.case.feeder
        mainland = set() if SOURCE in opened else set(feeder.reach(feeder.source[0][0], opened))
        islands: list[set[str]] = []
        for bus in (device.beside.bus for device in self.case.devices if device.forming):
            if not any(bus in buses for buses in [mainland, *islands]):
                islands.append(set(feeder.reach(bus, opened)))
        return Wiring(feeder.fed_nodes(opened, self.case.open_poles), mainland, islands)

    def at(self, time: float) -> State:
        return self.states[max(bisect_right(self.times, time) - 1, 0)]

    def devices(self, *kinds: str) -> list[Device]:
        return [device for device in self.case.devices if device.kind in kinds]

    def outside(self, figure: str, least: float, most: float) -> Iterator[str]:
        value, error = self.summary["grid"][figure], self.error_kw * DURATION_S / HOUR
        if not least - error <= value <= most + error:
            yield f"{figure} is {value:.3f}, but the states give {least:.3f} to {most:.3f}"


def draws_by_law(state: State, load: Load, law: Law, demand: float, metered: float) -> bool:
    """Whether some choice of as many legs as are said to be served draws what was metered. The
    others may draw anything up to what their law gives at the voltage that reaches them."""
    error = DEVICE_ERROR * max(demand, load.kw) + 1e-6
    bounds = [law.bounds(u) for u in state.voltages(load)]
    each = demand / len(bounds)
    return metered <= each * sum(high for _, high in bounds) + error and any(
        each * sum(low for low, _ in legs) - error <= metered
        for legs in combinations(bounds, state.served_legs(load))
    )


def described(state: State, load: Load) -> str:
    voltages = ", ".join(f"{u:.3f}" for u in state.voltages(load))
    return (
        f"at {state.start:g} s {load.name} has served = {state.served(load):.2f} at {voltages} pu"
    )


def served_energy(results: Results) -> Iterator[str]:
    """The served share of each load draws its demand, by its law at the voltage that it has."""
    for state in results.states:
        for load in results.case.feeder.loads:
            demand, metered = state.demand(load), state.row[f"metered_kw:{load.name}"]
            whole = abs(state.served(load) * len(load.legs) - state.served_legs(load)) < 1e-6
            if not whole or not draws_by_law(state, load, load.law, demand, metered):
                yield f"{described(state, load)}, and draws {metered:.4f} of {demand:.4f} kW"
    charged = 0.0
    for vehicle in results.devices("ev"):
        kwh = 0.0
        for state in results.states:
            wants = vehicle.visit[0] <= state.start < vehicle.visit[1]
            wants &= kwh < vehicle.kwh * (1 - DEVICE_ERROR)
            metered = state.power(vehicle)
            if not draws_by_law(state, vehicle.beside, ADDED, vehicle.kw * wants, metered):
                yield f"{described(state, vehicle.beside)}; {vehicle.name} draws {metered:.4f} kW"
            if (served := state.served(vehicle.beside)) < 1:
                metered = min(metered, served * vehicle.kw)
            kwh += metered * state.hours
        charged += kwh
    if results.devices("ev"):
        yield from results.outside("ev_charged_kwh", charged, charged)


def unserved_energy(results: Results) -> Iterator[str]:
    """All other demand is counted as not served, in each state and in the summary."""
    least_kwh = most_kwh = 0.0
    for state in results.states:
        loads = results.case.feeder.loads
        least = most = sum((1 - state.served(load)) * state.demand(load) for load in loads)
        for vehicle in results.devices("ev"):
            if vehicle.visit[0] <= state.start < vehicle.visit[1]:
                kw = (1 - state.served(vehicle.beside)) * vehicle.kw
                most += kw
                # A vehicle stops counting once it would have been charged.
                if vehicle.kw * (state.end - vehicle.visit[0]) / HOUR < vehicle.kwh:
                    least += kw
        counted = state.row["not_served_kw:grid"]
        if not least - results.error_kw <= counted <= most + results.error_kw:
            yield f"at {state.start:g} s {counted:.3f} kW count, not {least:.3f} to {most:.3f}"
        least_kwh += least * state.hours
        most_kwh += most * state.hours
    yield from results.outside("not_served_kwh", least_kwh, most_kwh)


def voltage(results: Results) -> Iterator[str]:
    """Each served leg has a voltage."""
    for state in results.states:
        for load in results.case.feeder.loads:
            legs = state.served_legs(load)
            results.seen["loads with some phases cut off"] += 0 < legs < len(load.legs)
            if sum(u >= SERVED_PU for u in state.voltages(load)) < legs:
                yield described(state, load)


def supply(results: Results) -> Iterator[str]:
    """What the source or an ample unit feeds is served. What nothing feeds is not, and no fault
    is fed."""
    feeder = results.case.feeder
    for state in results.states:
        wiring = state.wiring
        joined = wiring.mainland.union(*wiring.islands)
        for load in feeder.loads:
            legs = [{(load.bus, node) for node in leg} - feeder.neutrals for leg in load.legs]
            fed = sum(
                nodes <= wiring.fed and not 0 < u < SERVED_PU
                for nodes, u in zip(legs, state.voltages(load))
            )
            results.seen["dark loads"] += load.bus not in joined
            if state.served_legs(load) < fed:
                yield f"{described(state, load)}, though the source feeds {fed} of its phases"
            if state.served(load) and load.bus not in joined:
                yield f"{described(state, load)}, though it is joined to no source"
        for name in state.faults():
            nodes = (node for end in feeder.branches[name].ends for node in end)
            if state.row[f"closed:{name}"] and not wiring.fed.isdisjoint(nodes):
                yield f"at {state.start:g} s the fault on {name} is fed"
        for unit in filter(None, map(state.ample_former, wiring.islands)):
            results.seen["islands with an ample unit"] += 1
            if state.served(unit.beside) < 1:
                yield f"{described(state, unit.beside)}, though {unit.name} could carry the island"


def generation(results: Results) -> Iterator[str]:
    """PV and generators run on any supply, or count as curtailed. All that lose a phase stop."""
    for state in results.states:
        held_back = 0.0
        for device in results.devices("pvsystem", "generator", "storage"):
            power, error = state.power(device), DEVICE_ERROR * device.kw
            if state.served(device.beside) < 1 and abs(power) > error:
                yield f"{described(state, device.beside)}; {device.name} gives {power:.3f} kW"
            if device.kind == "storage" or not state.has_supply(device):
                continue
            allowed = min(device.kw, state.ordered.get(device.name, device.kw))
            islanded = device.beside.bus not in state.wiring.mainland
            results.seen["PV and generators in live islands"] += islanded
            held_back += device.kw - power - error
            if power > allowed + error or (power < allowed - error and not islanded):
                yield f"at {state.start:g} s {device.name} gives {power:.3f} of {allowed:.3f} kW"
        if held_back > (counted := state.row["curtailed_kw:grid"]) + results.error_kw:
            yield f"at {state.start:g} s {held_back:.3f} kW are held back, and {counted:.3f} count"


def balance(results: Results) -> Iterator[str]:
    """What is given is taken or lost in a branch, and a store's energy follows its power."""
    feeder = results.case.feeder
    reactors = [branch for branch in feeder.branches.values() if branch.kind == "reactor"]
    for state in results.states:
        row = state.row
        net = row["source_kw"] - sum(row[f"metered_kw:{load.name}"] for load in feeder.loads)
        net += sum(row[f"kw:{name}"] for name in feeder.generation)
        net -= sum(ohms * row[f"amps:{name}"] ** 2 / 1e3 for name, ohms in feeder.earthing.items())
        net += sum(state.power(d) * (-1 if d.kind == "ev" else 1) for d in results.case.devices)
        lost = sum(row.get(f"loss_kw:{name}", 0) for name in feeder.branches)
        in_reactors = sum(r.phases * r.ohms * row[f"amps:{r.name}"] ** 2 / 1e3 for r in reactors)
        in_branches = -results.error_kw <= net - lost <= in_reactors + results.error_kw
        if not in_branches or abs(net - row["loss_kw"]) > results.error_kw:
            yield (
                f"at {state.start:g} s {net:.4f} kW are left over, the branches lose {lost:.4f},"
                f" and loss_kw is {row['loss_kw']:.4f}"
            )
    for name in ("loss", "source"):
        kwh = sum(state.row[f"{name}_kw"] * state.hours for state in results.states)
        yield from results.outside(f"{name}_kwh", kwh, kwh)
    for store in results.devices("storage"):
        charge = 0.5
        for state in results.states:
            power, found = state.power(store), state.charge(store)
            within = RESERVE - 1e-6 <= found <= 1 + 1e-6
            if not within or abs(found - charge) > DEVICE_ERROR:
                yield f"at {state.start:g} s {store.name} is at {found:.5f}, not {charge:.5f}"
            if abs(power) > store.kw * (1 + DEVICE_ERROR) and state.has_supply(store):
                yield f"at {state.start:g} s {store.name} gives {power:.3f} of {store.kw} kW"
            drawn = power / EFFICIENCY if power > 0 else power * EFFICIENCY
            charge = found - drawn * state.hours / store.kwh


def losses(results: Results) -> Iterator[str]:
    """No branch makes power, and nor do all together."""
    columns = [column for column in results.states[0].row if column.startswith("loss_kw")]
    for state in results.states:
        column = min(columns, key=state.row.__getitem__)
        if state.row[column] < -results.error_kw:
            yield f"at {state.start:g} s {column} is {state.row[column]:.4f}"


def set_points(results: Results) -> Iterator[str]:
    """Each logged set-point shows in the solution, and a store that can follow its order does."""
    devices = {device.name: device for device in results.case.devices}
    last = {(float(a["time_s"]), a["device"], a["quantity"]): a["value"] for a in results.actions}
    for (time, name, quantity), text in last.items():
        if quantity.startswith("fault"):
            # One that opens nothing causes no solve, and so no row. `supply` checks faults.
            continue
        state, value, device = results.at(time), float(text), devices.get(name)
        shown = state.row[f"{quantity}:{name}"]
        error = DEVICE_ERROR * (device.kw if device and quantity.startswith("k") else 1)
        results.seen["logged set-points"] += 1
        if device and device.kind == "pvsystem" and quantity == "kw":
            # This is a cap, and `generation` checks what is given beneath it.
            shown = max(shown, value)
        if quantity == "closed" and value and not device:
            trips = f"trips:{name}"
            shown = shown or state.row[trips] > results.at(time - 1e-6).row[trips]
        if abs(shown - value) > error:
            yield f"at {time:g} s {quantity} of {name} is logged as {value:g}, and is {shown:.3f}"
    for state in results.states:
        carried = [island for island in state.wiring.islands if state.ample_former(island)]
        for store in results.devices("storage"):
            if store.name not in state.ordered or not state.has_supply(store):
                continue
            bus = store.beside.bus
            islanded = any(bus in island for island in carried)
            on_mains = all((bus, node) in state.wiring.fed for node, _ in store.beside.legs)
            wanted = max(-store.kw, min(state.ordered[store.name], store.kw))
            able = (
                state.charge(store) > RESERVE + 1e-6 if wanted > 0 else state.charge(store) < 0.999
            )
            if islanded and max(state.voltages(store.beside)) > DISPLACED_PU:
                able = able and state.power(store) != 0
            if able and (islanded or on_mains):
                results.seen["orders to stores in islands"] += islanded
                if abs((power := state.power(store)) - wanted) > DEVICE_ERROR * store.kw:
                    yield f"at {state.start:g} s {store.name} gives {power:.3f}, not {wanted} kW"


def restoration(restored: Results, left_alone: Results) -> Iterator[str]:
    """Restoration leaves no more unserved than doing nothing, once it has had time to switch. At
    the end it knows of all dark load that only its own switches cut off."""
    case = restored.case
    changes = [time for event in case.events for time in (event.at, event.until)]
    edges = {*restored.times, *left_alone.times, *changes, *(t + SWITCHING_S for t in changes)}
    times = sorted(time for time in edges if time < DURATION_S)
    excess = 0.0
    for start, end in zip(times, [*times[1:], DURATION_S]):
        kw = [run.at(start).row["not_served_kw:grid"] for run in (restored, left_alone)]
        if kw[0] < kw[1] or not any(0 <= start - time < SWITCHING_S for time in changes):
            excess += (kw[0] - kw[1]) * (end - start) / HOUR
    error = restored.error_kw * DURATION_S / HOUR
    restored.seen["restorations that helped"] += excess < -error
    if excess > error:
        yield f"it leaves {excess:.3f} kWh more unserved than doing nothing"
    final = restored.states[-1]
    others = set(case.operable()) - set(case.switches)
    settled = not any(0 < DURATION_S - time < SWITCHING_S for time in changes)
    if settled and all(final.row[f"closed:{name}"] for name in others):
        dark = sum((1 - final.served(load)) * final.demand(load) for load in case.feeder.loads)
        believed = restored.summary["agents"]["restoration"]["dark_kw"]
        if believed < dark - restored.error_kw:
            yield f"it ends with dark_kw = {believed:.1f} while {dark:.1f} kW are dark"


CHECKS: list[Callable[[Results], Iterator[str]]] = [
    served_energy,
    unserved_energy,
    voltage,
    supply,
    generation,
    balance,
    losses,
    set_points,
]
