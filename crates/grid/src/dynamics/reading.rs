//! Values within a step. They depend on the step and the instant alone, and never on earlier reads.

use gridloom_core::Time;
use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::Dynamics;
use super::equations::Equations;
use super::figures::{DynamicFigures, FrequencyRecord};
use super::integrator::Trajectory;
use super::model::UnitRole;
use crate::circuit::ElementId;
use crate::equipment::Equipment;
use crate::solver::Solver;
use crate::state::CircuitState;

/// The states and the network at the instant that was last read.
#[derive(Default)]
pub struct View {
    /// That instant, and the equipment's count of changes.
    key: Option<(Time, u64)>,
    states: Vec<f64>,
    axes: Vec<Complex64>,
    /// `None` if it is as at the step's beginning.
    solver: Option<Solver>,
}

impl View {
    pub fn forget(&mut self) {
        self.key = None;
    }
}

/// The frequency of each forming unit, in hertz; NaN if it is off.
fn frequencies<'a>(
    equations: &'a Equations,
    path: &'a Trajectory,
    at: Time,
) -> impl Iterator<Item = f64> + 'a {
    let s = path.share(at);
    equations.units.iter().filter(|unit| unit.site.is_forming).map(move |unit| {
        let frame = unit.island.map_or(0.0, |island| path.rate(equations.frames.start + island, s));
        if unit.is_on() {
            equations.hertz((path.rate(unit.angle, s) + frame) / equations.omega)
        } else {
            f64::NAN
        }
    })
}

pub fn advance_record(
    record: &mut FrequencyRecord,
    (equations, path): (&Equations, &Trajectory),
    until: Time,
    is_steady: bool,
) {
    record.advance(until, is_steady, |at, values| {
        values.iter_mut().zip(frequencies(equations, path, at)).for_each(|(value, hz)| *value = hz);
    });
}

impl Dynamics {
    /// Whether values move while nothing is changed.
    pub fn is_swinging(&self) -> bool {
        self.is_started && !self.sleep.is_asleep
    }

    /// Whether the angles of an island do, though it is at rest.
    pub fn is_turning(&self) -> bool {
        self.rates
            .get(self.equations.frames.clone())
            .is_some_and(|it| it.iter().any(|&rate| rate != 0.0))
    }

    /// The network at the instant that is being read, with the changes so far. `base` is that at the
    /// step's beginning.
    pub fn network<'a>(
        &'a mut self,
        equipment: &mut Equipment,
        base: &'a Solver,
    ) -> Result<&'a Solver, SolveError> {
        let (at, equations, view) = (equipment.read_at, &self.equations, &mut self.view);
        if view.key != Some((at, equipment.changes.count)) {
            (view.key, view.solver) = (None, None);
            self.path.write_states(at, &mut view.states);
            equations.tidy(&mut view.states);
            if !self.sleep.is_asleep && at > self.path.from {
                let nearer = self.stepper.ahead.as_ref().filter(|_| self.path.share(at) > 0.5);
                let mut trial = nearer.map_or(base, |it| &it.1).clone();
                equations.solve(&view.states, (&mut trial, equipment.state()), &mut view.axes)?;
                view.solver = Some(trial);
            }
            if equipment.changes.any() {
                let mut trial = view.solver.as_ref().unwrap_or(base).clone();
                equations.hand_over(&mut view.states, &self.rates, &trial, equipment);
                // If that fails, units are about to collapse, and until then all reads as it was.
                if trial.update(equipment.inputs(), &equipment.changes).is_ok() {
                    view.solver = Some(trial);
                }
            }
            view.key = Some((at, equipment.changes.count));
        }
        Ok(view.solver.as_ref().unwrap_or(base))
    }

    /// How far the frame in which a node is solved is ahead of the nominal one, in radians.
    pub fn frame_angle(
        &mut self,
        equipment: &mut Equipment,
        base: &Solver,
        (bus, node): (usize, u16),
    ) -> Result<f64, SolveError> {
        let solver = self.network(equipment, base)?;
        let island = solver.island_of(bus, node).filter(|_| solver.is_framed);
        Ok(self.equations.frame(&self.view.states, island))
    }

    pub fn is_islanded(&self, unit: usize) -> bool {
        self.equations.units[unit].island.is_some()
    }

    /// 0 while it is off.
    pub fn unit_hz(
        &mut self,
        equipment: &mut Equipment,
        base: &Solver,
        index: usize,
    ) -> Result<f64, SolveError> {
        let is_on = self.network(equipment, base)?.has_unit(index);
        let (equations, view) = (&self.equations, &self.view);
        let unit = &equations.units[index];
        let orders = unit.present_orders(index, equipment);
        let deviation = match unit.island {
            _ if !(is_on && unit.is_on()) => return Ok(0.0),
            island if self.sleep.is_asleep && orders == unit.orders => {
                equations.frame(&self.rates, island) / equations.omega
            }
            _ => equations.frequency(
                index,
                &view.states,
                view.solver.as_ref().unwrap_or(base),
                &orders,
            ),
        };
        Ok(equations.hertz(deviation))
    }

    /// The same as [`bus_hz`](Self::bus_hz), also for a meter that has only just been added.
    pub fn read_bus_hz(
        &mut self,
        at: Time,
        (base, state): (&Solver, &CircuitState),
        bus: usize,
    ) -> Result<f64, SolveError> {
        let meter = self.equations.meters.iter().position(|meter| meter.bus == bus);
        let Some(late) = meter.filter(|&it| self.is_late(it)) else {
            return Ok(self.bus_hz(at, base, bus));
        };
        let states = self.catch_up(late, at, (Some(base), state))?;
        Ok(states.map_or(0.0, |[_, frequency]| self.equations.hertz(frequency)))
    }

    /// 0 while it is dark. A meter that is added at rest shows the frequency of its island.
    pub fn bus_hz(&self, at: Time, base: &Solver, bus: usize) -> f64 {
        let (equations, path, s) = (&self.equations, &self.path, self.path.share(at));
        let Some(meter) = equations.meters.iter().find(|meter| meter.bus == bus) else {
            return 0.0;
        };
        let Some(node) = meter.live_node(base) else { return 0.0 };
        equations.hertz(match base.island_of(bus, node) {
            _ if meter.is_live && meter.angle < path.len() => path.value(meter.angle + 1, s),
            Some(island) => path.rate(equations.frames.start + island, s) / equations.omega,
            None => 0.0,
        })
    }

    /// A motor with no supply coasts, and a machine that is off reads 0.
    pub fn rotor_speed(&self, at: Time, index: usize) -> f64 {
        let (unit, s) = (&self.equations.units[index], self.path.share(at));
        let mut states: Vec<_> = unit.states().map(|state| self.path.value(state, s)).collect();
        unit.coast(&mut states, at);
        let speed =
            unit.model.rotor_speed(&states).filter(|_| unit.is_on() || !unit.site.is_forming);
        speed.map_or(0.0, |speed| speed.max(0.0))
    }

    /// The lowest and the highest frequency of a forming unit where the step begins; NaN if none is on.
    pub fn frequency_range(&self) -> [f64; 2] {
        let all = frequencies(&self.equations, &self.path, self.path.from);
        all.fold([f64::NAN; 2], |[low, high], hz| [low.min(hz), high.max(hz)])
    }

    /// The loss and the sources' power, as means over the step.
    pub fn mean_flows_kw(&self) -> [f64; 2] {
        [0, 1].map(|energy| self.mean_kw(energy))
    }

    /// What generators and PV systems hold back by their own controls, as by frequency-watt.
    pub fn withheld_kw(&self) -> f64 {
        let units = self.equations.running().map(|(_, unit)| unit);
        let producers = units.filter(|unit| !matches!(unit.site.id, ElementId::Storage(_)));
        producers.fold(0.0, |sum, unit| {
            sum + unit.model.withheld(&self.states[unit.states()], &unit.orders)
                * unit.site.va
                * 1e-3
        })
    }

    /// How far any forming unit is from the share of its island's load that the droops give it, in per
    /// unit of its rating.
    fn sharing_error(&self, solver: &Solver) -> Option<f64> {
        let of_island = |island: usize| {
            let members =
                self.equations.running().filter(move |(_, unit)| unit.island == Some(island));
            let formers = members.filter_map(|(index, unit)| match unit.role {
                UnitRole::Forming { droop } => Some((
                    self.equations.power(solver, index).re - unit.orders.power.re,
                    unit.site.va,
                    droop,
                )),
                _ => None,
            });
            let watts: f64 = formers.clone().map(|(rise, va, _)| rise * va).sum();
            let fall = watts / formers.clone().map(|(_, va, droop)| va / droop).sum::<f64>();
            formers.map(move |(rise, _, droop)| (rise - fall / droop).abs())
        };
        (0..self.equations.references.len()).flat_map(of_island).reduce(f64::max)
    }

    pub fn figures(&self, now: Time, base: &Solver) -> DynamicFigures {
        let mut record = self.record.clone();
        if self.is_started {
            advance_record(&mut record, (&self.equations, &self.path), now, self.sleep.is_asleep);
        }
        DynamicFigures { sharing_error: self.sharing_error(base), ..record.finish() }
    }

    /// Leaves all before `now` out of the figures.
    pub fn restart_figures(&mut self, now: Time) {
        if self.is_started {
            advance_record(
                &mut self.record,
                (&self.equations, &self.path),
                now,
                self.sleep.is_asleep,
            );
        }
        self.record.restart();
    }
}
