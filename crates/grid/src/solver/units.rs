//! Dynamic units in the network: their Norton sources, their terminals and their islands' frames.
//!
//! Off nominal frequency every phasor of an island turns, which would spoil warm starts and the
//! loads' tangents. So each island is solved in a frame that turns with it.

use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::Solver;
use super::connected_unit::{ConnectedUnit, Legs};
use super::injections::Slopes;
use super::inputs::Inputs;
use super::iteration::Progress;
use super::phasors::{add_phasor, magnitude, phasor};
use super::sparse::Slot;
use super::wiring::Node;
use super::ybus::ReducedYbus;
use crate::circuit::ElementId;
use crate::state::CircuitState;

/// The slopes of the current limiters that the factors hold.
#[derive(Clone, Default)]
pub struct Limiters {
    /// Each leg that was at its limit, by unit and leg, in siemens for a real and an imaginary volt.
    slopes: Vec<((usize, usize), [Complex64; 2])>,
    /// Whether other legs are at their limits now.
    pub is_stale: bool,
}

/// The legs that are at their limits: each with its unit, its index, its current with no limit, and
/// the share of that which flows.
fn limited_legs<'a>(
    ybus: &'a ReducedYbus,
    levels: &'a [Complex64],
    voltages: &'a [f64],
) -> impl Iterator<Item = (&'a ConnectedUnit, usize, Complex64, f64)> {
    let units = ybus.units.iter().flatten().filter(|it| it.unit.current_limit.is_finite());
    units.flat_map(move |own| {
        let [v, i] = own.unlimited(levels, voltages);
        // The first pass of a cold start has no voltages to judge by.
        let legs = (0..3).filter(move |&leg| v[leg] != Complex64::ZERO);
        legs.filter_map(move |leg| Some((own, leg, i[leg], own.limited_share(i[leg])?)))
    })
}

impl Limiters {
    /// A limiter draws what the Norton source gives beyond the limit. This adds its tangent to a matrix.
    pub fn linearise(
        &mut self,
        ybus: &ReducedYbus,
        (levels, voltages): (&[Complex64], &[f64]),
        slopes: Slopes,
        matrix: &mut [f64],
    ) {
        self.slopes.clear();
        self.is_stale = false;
        if slopes == Slopes::Nameplate {
            return;
        }
        for (own, leg, current, share) in limited_legs(ybus, levels, voltages) {
            let along = current / magnitude(current);
            let slope = [Complex64::ONE, Complex64::I].map(|volt| {
                let change = -own.unit.admittance * volt * (own.unit.amps() / own.unit.volts);
                change - (change - along * (change * along.conj()).re) * share
            });
            ybus.kron.pattern.add_between(matrix, own.ends[leg], own.ends[leg], slope);
            self.slopes.push(((own.norton, leg), slope));
        }
    }

    /// Adds what the tangents draw beyond the limiters' true currents.
    pub fn inject(
        &mut self,
        ybus: &ReducedYbus,
        (levels, voltages): (&[Complex64], &[f64]),
        currents: &mut [f64],
    ) {
        let mut inject = |[from, to]: [Slot; 2], amps: Complex64| {
            add_phasor(currents, from, amps);
            add_phasor(currents, to, -amps);
        };
        let mut known = self.slopes.iter().map(|it| it.0);
        for (own, leg, current, share) in limited_legs(ybus, levels, voltages) {
            inject(own.ends[leg], current * ((share - 1.0) * own.unit.amps()));
            self.is_stale |= known.next() != Some((own.norton, leg));
        }
        self.is_stale |= known.next().is_some();
        for &((norton, leg), [for_re, for_im]) in &self.slopes {
            if let Some(own) = ybus.units.iter().flatten().find(|it| it.norton == norton) {
                let v = phasor(voltages, own.ends[leg][0]) - phasor(voltages, own.ends[leg][1]);
                inject(own.ends[leg], for_re * v.re + for_im * v.im);
            }
        }
    }
}

impl Solver {
    /// Takes the units' sources as the inputs have them, in the frame that turns at nominal frequency.
    pub(super) fn take_unit_sources(&mut self, inputs: Inputs<'_>) {
        (0..self.ybus.units.len()).for_each(|k| self.set_source(k, inputs.units.unit_source(k)));
    }

    /// The current that the limiters draw into an element by one conductor.
    pub(super) fn limiter_current(&self, id: ElementId, conductor: usize) -> Complex64 {
        let legs = limited_legs(&self.ybus, &self.levels, &self.voltages);
        let drawn = legs.filter(|it| it.0.unit.id == id).map(|(own, leg, current, share)| {
            let [from, to] = own.conductors[leg].map(|k| f64::from(k == conductor));
            current * ((from - to) * (1.0 - share) * own.unit.amps())
        });
        drawn.sum()
    }

    /// The power that all limiters draw, in VA.
    pub(super) fn limiter_power(&self) -> Complex64 {
        let legs = limited_legs(&self.ybus, &self.levels, &self.voltages);
        let drawn = legs.map(|(own, leg, current, share)| {
            let [from, to] = own.ends[leg].map(|slot| phasor(&self.voltages, slot));
            (from - to) * current.conj() * ((1.0 - share) * own.unit.amps())
        });
        drawn.sum()
    }

    /// Whether a unit, by its index in the state's, is connected and has a supply.
    pub fn has_unit(&self, unit: usize) -> bool {
        matches!(self.ybus.units.get(unit), Some(Some(_)))
    }

    /// Sets a unit's Norton current, in per unit and in its island's frame.
    #[inline]
    pub fn set_source(&mut self, unit: usize, source: Complex64) {
        if let Some(own) = &self.ybus.units[unit] {
            self.levels[own.norton] = source;
        }
    }

    pub fn source(&self, unit: usize) -> Complex64 {
        self.ybus.units[unit].as_ref().map_or(Complex64::ZERO, |own| self.levels[own.norton])
    }

    #[inline]
    pub fn legs(&self, unit: usize) -> Legs {
        let Some(own) = &self.ybus.units[unit] else { return Legs::default() };
        let [v, i] = own.unlimited(&self.levels, &self.voltages);
        [v, i.map(|current| own.limited_share(current).map_or(current, |share| current * share))]
    }

    /// The largest unit of each island.
    pub fn island_references(&self) -> impl Iterator<Item = ElementId> {
        self.ybus.unit_islands.iter().map(|island| island.formers[0].id)
    }

    fn island_at(&self, node: Node) -> Option<usize> {
        let part = self.ybus.parts.get(node)?;
        self.ybus.unit_islands.iter().position(|island| island.part == *part)
    }

    /// The island that a node is in; `None` if it is dark or tied to a source.
    pub fn island_of(&self, bus: usize, node: u16) -> Option<usize> {
        self.island_at(self.ybus.wiring.find(bus, node))
    }

    /// If a device is in an island: the turn from that island's frame to the nominal one, in which the
    /// inputs have the units' sources.
    pub(super) fn frame_of(&self, inputs: Inputs<'_>, id: ElementId) -> Option<Complex64> {
        let island = self.island_at(*self.ybus.wiring.phases(id).first()?)?;
        let reference = self.island_references().nth(island)?;
        let unit = inputs.state.units().iter().position(|unit| unit.id == reference)?;
        let turn = inputs.units.unit_source(unit) * self.source(unit).conj();
        (turn != Complex64::ZERO).then(|| turn / magnitude(turn))
    }

    /// After a solve that failed: the island in which the voltage gave way.
    pub fn weakest_island(&self) -> Option<usize> {
        self.island_at(self.weakest)
    }

    pub fn has_limited_unit(&self) -> bool {
        limited_legs(&self.ybus, &self.levels, &self.voltages).next().is_some()
    }

    /// Solves for new sources of the units.
    #[inline]
    pub fn follow_units(&mut self, state: &CircuitState) -> Result<(), SolveError> {
        self.solve(state, Progress::default())
    }

    /// One pass towards that. Gives how far it moved the voltages, in per unit.
    pub fn pass_towards_units(&mut self, state: &CircuitState) -> Result<f64, SolveError> {
        if !self.pv_buses.is_empty() || self.limiters.is_stale {
            return self.follow_units(state).map(|()| 0.0);
        }
        self.pass();
        let balance = self.injections.evaluate(self.simd, &self.voltages);
        (self.lowest_pu, self.drawn) = (balance.lowest_pu, balance.drawn);
        Ok(self.step_from(&self.spare))
    }

    /// A copy from which to read the voltages of earlier phasors of the same layout.
    pub fn with_phasors(&self, phasors: &[f64]) -> Self {
        let mut copy = self.clone();
        copy.voltages[..phasors.len()].copy_from_slice(phasors);
        copy
    }

    /// Makes the network linear about the present solution, for [`respond`](Self::respond).
    pub fn linearise(&mut self) {
        self.build_jacobian(Slopes::Tangent);
    }

    /// The voltages of that linear network for the present sources.
    pub fn respond(&mut self) {
        self.pass();
    }
}
