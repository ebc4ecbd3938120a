"""The readable model against live OpenDSS, on the published feeders."""

import numpy as np
import pandapower
import pandapower.networks
import pytest
import scipy.sparse
import scipy.sparse.csgraph
from gridloom import Feeder, InputError

from validation import corpus
from validation.peers import opendss_model
from validation.peers.opendss import in_own_process

pytestmark = pytest.mark.filterwarnings("ignore")


# These have no branch, and so no Ybus.
BARE = {"volt-var", "volt-var-daily", "volt-watt", "storage-daily"}
# Its storage controller stops on its own tolerance, so the two solutions differ by 1e-5 pu.
EARLY_STOPPER = "ieee8500-storage-fleet"
# Its script gives the controls their delays, so OpenDSS's snapshot does not move them.
TIMED = "wind-duty"
NEGLIGIBLE_PU_AT_A_KILOAMP = 1e-8


def fusing(ybus, base_volts):
    """The matrix that adds up nodes with a negligible impedance between them, which is raised."""
    drops = scipy.sparse.diags_array(base_volts / 1e3) @ abs(ybus) * NEGLIGIBLE_PU_AT_A_KILOAMP
    _, groups = scipy.sparse.csgraph.connected_components(drops > 1)
    return scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


@pytest.mark.parametrize("name", [it for it in corpus.MASTERS if it not in {*BARE, EARLY_STOPPER}])
def test_corpus(name):
    master = corpus.master(name)
    theirs = in_own_process(opendss_model.read, master)
    feeder = Feeder(master, tolerance=1e-9, **({"controls": "off"} if name == TIMED else {}))
    nodes = feeder.nodes
    index = {node: k for k, node in enumerate(nodes)}

    def in_order(by_node):
        return np.array([by_node[node] for node in nodes])

    volts = in_order(theirs.phasors)
    size = np.maximum(abs(volts), 100)
    phasor_error = (abs(feeder.phasors() - volts) / size).max()

    places = np.array([[index[node] for node in pair] for pair in theirs.admittance]).T
    ybus = scipy.sparse.csr_array((list(theirs.admittance.values()), places), (len(nodes),) * 2)
    # Each entry is judged against the diagonal entries of its row and its column.
    buses = feeder.buses.to_pylist()
    base = np.array([1e3 * (bus["base_kv"] or 0) for bus in buses for _ in bus["nodes"]])
    fuse = fusing(ybus, base)
    diagonal = abs((fuse @ ybus @ fuse.T).diagonal())
    scale = scipy.sparse.diags_array(np.maximum(diagonal, 1e-6) ** -0.5) @ fuse
    ybus_error = abs(scale @ (feeder.admittance() - ybus) @ scale.T).max()

    ours = feeder.sensitivities(list(theirs.sensitivities), phasors=True)
    magnitudes = feeder.sensitivities(ours.at, of=feeder.nodes)
    errors = [0.0]
    for column, place in enumerate(ours.at):
        for part, by_node in enumerate(theirs.sensitivities[place], start=1):
            change = in_order(by_node)
            largest = (abs(change) / size).max()
            errors.append((abs(ours[part][:, column] - change) / size).max() / largest)
            along = (change * volts.conj()).real / np.maximum(abs(volts), 1e-9)
            errors.append(
                np.nanmax(abs(magnitudes[part][:, column] * base - along) / size) / largest
            )
    print(
        f"phasors {phasor_error:.0e}, Ybus {ybus_error:.0e} with {len(nodes) - len(diagonal)} "
        f"nodes fused, sensitivities {max(errors):.0e}"
    )
    assert len(errors) > 1
    assert phasor_error < 1e-6
    assert ybus_error < 1e-6
    assert max(errors) < 1e-3


def test_what_needs_a_zero_sequence_that_the_file_lacks_is_null_or_refused(tmp_path):
    pandapower.to_json(pandapower.networks.create_cigre_network_mv(), str(tmp_path / "mv.json"))
    feeder = Feeder(tmp_path / "mv.json")
    line = next(it for it in feeder.branches.to_pylist() if it["kind"] == "line")
    assert line["r1_ohm"] > 0 and line["r0_ohm"] is None and line["r_ohm"] is None
    assert feeder.sensitivities(line["to_bus"], line["to_bus"]).per_kvar > 0
    with pytest.raises(InputError, match="zero-sequence"):
        feeder.sensitivities(f"{line['to_bus']}.1")
