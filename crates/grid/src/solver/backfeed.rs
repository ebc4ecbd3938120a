//! Which side of a transformer an island's voltage is held on.

use petgraph::unionfind::UnionFind;

use super::Solver;
use crate::circuit::TerminalId;
use crate::state::CircuitState;

impl Solver {
    /// Whether a winding is in an island whose voltage no unit holds beyond the other windings. Taps then
    /// move the voltage of the far side only.
    pub fn is_backfed(&self, state: &CircuitState, winding: TerminalId) -> bool {
        let (circuit, ybus) = (state.circuit(), &self.ybus);
        let first_node = ybus.wiring.of_element(winding.element)
            [ybus.wiring.rows(winding.element, winding.terminal)]
        .first();
        let part = first_node.and_then(|&node| ybus.parts.get(node));
        let quasi_static = ybus.islands.iter().map(|island| (island, island.droops));
        let mut islands = quasi_static.chain(ybus.unit_islands.iter().map(|island| (island, true)));
        let Some((island, all_hold)) = islands.find(|(island, _)| Some(&island.part) == part)
        else {
            return false;
        };

        let buses = |id| circuit.element(id).terminals.iter().map(|terminal| terminal.bus);
        let near = circuit.element(winding.element).terminals[winding.terminal].bus;
        let far = Vec::from_iter(buses(winding.element).filter(|&bus| bus != near));
        // The bank's other phases, and the jumper of an open delta, join the same buses.
        let is_in_bank =
            |id| buses(id).any(|it| it == near) && buses(id).any(|it| far.contains(&it));
        let mut sides = UnionFind::new(circuit.buses.len());
        for id in state.enabled().filter(|&id| !is_in_bank(id)) {
            let phases = 0..circuit.element(id).phases;
            let is_closed = |terminal| phases.clone().any(|k| !state.is_open(id, terminal, k));
            let mut ends = buses(id).enumerate().filter(|&(terminal, _)| is_closed(terminal));
            if let Some((_, first)) = ends.next() {
                ends.for_each(|(_, bus)| _ = sides.union(first, bus));
            }
        }
        let holders = island.formers.iter().take(if all_hold { usize::MAX } else { 1 });
        !holders.flat_map(|it| buses(it.id)).any(|at| far.iter().any(|&bus| sides.equiv(at, bus)))
    }
}
