"""The examples and the notebooks' studies, each on a larger feeder or for a longer time."""

from collections.abc import Callable

from validation.benchmarks.features.feature import Features, Site, solved_nodes
from validation.program import EXAMPLES, ROOT, toml_value

FEATURES = Features()
NOTEBOOKS = ROOT / "python/examples/notebooks"


def example(name: str) -> str:
    return f"extends = {toml_value(EXAMPLES / f'{name}.toml')}\n"


def street(site: Site, transformer: str, house: str) -> str:
    """Cables of ten houses each leave one transformer, which grows with them."""
    kva = 6 * site.size
    script = [
        "new circuit.town bus1=grid basekv=20",
        f"new transformer.{transformer} buses=[grid station] kvs=[20 0.4] kvas=[{kva} {kva}] "
        "conns=[d y] xhl=4",
        "new linecode.cable nphases=3 r1=0.21 x1=0.08 r0=0.8 x0=0.3 units=km normamps=270",
    ]
    for n in range(1, site.size + 1):
        before = "station" if n % 10 == 1 else f"{house}{n - 1}"
        script += [
            f"new line.{house}{n} bus1={before} bus2={house}{n} linecode=cable units=m "
            f"length={site.draw.uniform(20, 50):.0f}",
            f"new load.{house}{n} bus1={house}{n} kv=0.4 kw={site.draw.uniform(1, 3):.2f}",
        ]
    script += ["set voltagebases=[20 0.4]", "calcvoltagebases"]
    return f"grid.feeder = {site.file('feeder.dss', script)}\n"


def smart_meters(network: str) -> Callable[[Site], str]:
    """The orders go to a fifth of the meters, and all but the first lateral go dark."""
    return lambda site: (
        example(f"smart-meters/{network}")
        + site.feeder(site.size, "1h")
        + site.orders(site.size // 5, site.size, 3600).replace('"operator"', '"orders"')
        + '[[event]]\nat = "50min"\nuntil = "55min"\nopen = "line.t2"\n'
    )


for network in ("lte", "wisun"):
    name = f"example `smart-meters/{network}`; meters"
    FEATURES.add(name, 150)(smart_meters(network))


@FEATURES.add("example `ev-charging/control`; cars", 20)
def ev_charging(site: Site) -> str:
    return example("ev-charging/control") + street(site, "street", "house")


@FEATURES.add("example `storm/lte-1h`; years", 10)
def storm(site: Site) -> str:
    return example("storm/lte-1h") + f'duration = "{site.size}y"\n'


@FEATURES.add("example `scada/attacks`; days", 1)
def scada(site: Site) -> str:
    return example("scada/attacks") + f'duration = "{site.size}d"\n'


@FEATURES.add("example `microgrid/wifi`; seconds", 30)
def microgrid(site: Site) -> str:
    """The workshop's load steps every 15 s."""
    steps = (
        f'[[event]]\nat = "{at}s"\nset = {{ device = "load.workshop", quantity = "kw", '
        f"value = {site.draw.uniform(350, 550):.0f} }}\n"
        for at in range(15, site.size, 15)
    )
    island = f'duration = "{site.size}s"\n[[event]]\nat = "1s"\nopen = "line.pcc"\n'
    return example("microgrid/wifi") + island + "".join(steps)


@FEATURES.add("notebook `thermostats`; homes", 150, work=solved_nodes, in_python="thermostats")
def thermostats(site: Site) -> str:
    return f"extends = {toml_value(NOTEBOOKS / 'thermostats.toml')}\n" + street(site, "north", "h")


@FEATURES.add("notebook `volt-var`; customers", 30, work=solved_nodes, in_python="as_written")
def volt_var(site: Site) -> str:
    """For a fifth of its time."""
    base = f"extends = {toml_value(NOTEBOOKS / 'volt-var.toml')}\n"
    inverters = f'[[agents.python]]\nname = "inverters"\nfolder = {toml_value(NOTEBOOKS)}\n'
    return base + 'duration = "3min"\nwarm_up = "1min"\n' + street(site, "t", "h") + inverters
