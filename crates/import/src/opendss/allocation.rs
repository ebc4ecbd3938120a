//! `allocateloads`: scales the loads that are given by `xfkva` or `kwh` towards measured currents.

use gridloom_grid::Solution;
use gridloom_grid::circuit::{Circuit, ElementId, TerminalId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::classes::meter::Measurement;
use super::error::{Result, ensure};
use super::model::Model;
use super::options::Mode;

/// A meter or a sensor in its place.
#[derive(Clone, Copy)]
struct Gauge {
    at: TerminalId,
    amps: [f64; 3],
}

impl Gauge {
    /// Measured over solved current, for each phase.
    fn ratios(&self, circuit: &Circuit, solution: &dyn Solution) -> Vec<f64> {
        let ratio = |phase: usize| {
            let solved = solution.current(self.at, phase).norm_sqr().sqrt();
            if solved > 0.0 { self.amps[phase] / solved } else { 1.0 }
        };
        (0..circuit.element(self.at.element).phases).map(ratio).collect()
    }
}

fn is_branch(circuit: &Circuit, id: ElementId) -> bool {
    use ElementId::{Capacitor, Line, Reactor, Transformer};
    matches!(id, Line(_) | Transformer(_) | Capacitor(_) | Reactor(_))
        && circuit.element(id).enabled
        && !circuit.element(id).is_at_one_bus()
}

fn is_open(circuit: &Circuit, id: ElementId) -> bool {
    let element = circuit.element(id);
    element.terminals.iter().any(|end| (0..element.phases).all(|phase| end.is_open(phase)))
}

/// The branches at which a meter's zone ends because every phase of a terminal is open.
pub fn open_branches(circuit: &Circuit) -> Vec<ElementId> {
    circuit.element_ids().filter(|&id| is_branch(circuit, id) && is_open(circuit, id)).collect()
}

impl Model {
    pub fn allocate_loads(&mut self) -> Result {
        ensure!(!self.settings.zones_locked, "`allocateloads` with `zonelock` is not modelled");
        self.settings.circuit.load_multiplier = 1.0;
        if self.settings.mode != Mode::Snapshot {
            self.settings.set_mode("snapshot");
            self.reset_controls()?;
        }
        let (mut circuit, mut solution) = self.solve_snapshot()?;
        ensure!(
            self.open_when_zoned == Some(open_branches(&circuit)),
            "a switch has moved since OpenDSS would have traced the meters' zones; put \
             `calcvoltagebases` before `allocateloads` to trace them again"
        );
        let governed = self.governed_loads(&circuit)?;
        for _ in 0..self.settings.allocation_rounds {
            for &(index, gauge) in &governed {
                let ratio = share(&circuit, index, &gauge.ratios(&circuit, &*solution))?;
                self.library.loads.items[index].reallocate(ratio);
            }
            (circuit, solution) = self.solve_snapshot()?;
        }
        Ok(())
    }

    /// Each load in a meter's zone, with the nearest meter or sensor upstream. In a mesh the first
    /// path to reach a load counts, so the walk keeps OpenDSS's order: depth first, last branch first.
    fn governed_loads(&self, circuit: &Circuit) -> Result<Vec<(usize, Gauge)>> {
        let gauge = |it: &Measurement| -> Result<Gauge> {
            Ok(Gauge { at: it.place(self, circuit)?, amps: it.amps })
        };
        let meters = self.library.meters.build(|_, meter| {
            ensure!(!meter.lists_its_zone, "`allocateloads` by a `zonelist` is not modelled");
            ensure!(meter.enabled, "`allocateloads` with a disabled meter is not modelled");
            let gauge = gauge(&meter.peak)?;
            ensure!(is_branch(circuit, gauge.at.element), "its `element` is not a branch in use");
            Ok(gauge)
        })?;
        let sensors = self.library.sensors.build(|_, sensor| gauge(&sensor.reading))?;
        let sensors: FxHashMap<_, _> = sensors.into_iter().map(|it| (it.at.element, it)).collect();

        let mut at_bus = vec![Vec::new(); circuit.buses.len()];
        for id in self.network.iter().filter_map(|object| object.element_id(circuit)) {
            let is_load = matches!(id, ElementId::Load(_)) && circuit.element(id).enabled;
            if is_load || (is_branch(circuit, id) && !is_open(circuit, id)) {
                for (terminal, end) in circuit.element(id).terminals.iter().enumerate() {
                    at_bus[end.bus].push(TerminalId { element: id, terminal });
                }
            }
        }
        let mut claimed: FxHashSet<_> = meters.iter().map(|meter| meter.at.element).collect();
        let mut pending: Vec<_> = meters.iter().rev().map(|&meter| (meter.at, meter)).collect();
        let mut governed = Vec::new();
        while let Some((entry, upstream)) = pending.pop() {
            let ends = circuit.element(entry.element).terminals.iter().enumerate();
            for (_, end) in ends.filter(|&(terminal, _)| terminal != entry.terminal) {
                let beyond = std::mem::take(&mut at_bus[end.bus]);
                for next in beyond.into_iter().filter(|next| claimed.insert(next.element)) {
                    let gauge = sensors.get(&next.element).copied().unwrap_or(upstream);
                    match next.element {
                        ElementId::Load(index) => governed.push((index, gauge)),
                        _ => pending.push((next, gauge)),
                    }
                }
            }
        }
        Ok(governed)
    }
}

/// A load of one phase follows the ratio that has its node's number, and any other the mean.
fn share(circuit: &Circuit, load: usize, ratios: &[f64]) -> Result<f64> {
    let element = &circuit.loads[load].element;
    Ok(match (element.phases, element.terminals[0].nodes[0], ratios) {
        (1, 1..=3, &[only]) => only,
        (1, node @ 1..=3, _) => *ratios.get(usize::from(node) - 1).ok_or_else(|| {
            format!("load.{} is on node 3, but its meter or sensor has two phases", element.name)
        })?,
        (1, ..) => 1.0,
        _ => ratios.iter().sum::<f64>() / ratios.len() as f64,
    })
}
