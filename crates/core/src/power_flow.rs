//! A grid with no clock, network or agents.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::sync::Arc;

use num_complex::Complex64;

use crate::grid::{
    Connections, Electrical, GridError, Sensitivities, SolveError, Ybus, bus_target,
};
use crate::input::Selection;
use crate::{Grid, PointId, Time, limits};

const NOW: Time = Time::ZERO;

/// Builds the same grid afresh at each call.
pub type GridFactory = Arc<dyn Fn() -> Result<Box<dyn Grid>, GridError> + Send + Sync>;

/// A grid used alone: set, solve, read. No time passes.
pub struct PowerFlow {
    factory: GridFactory,
    grid: Box<dyn Grid>,
    /// Every point that has been set.
    touched: BTreeMap<PointId, f64>,
    /// Kept until something may have been switched.
    connections: OnceCell<Connections>,
    /// The volts that are 1 pu at each node, once they are needed.
    base_volts: Vec<f64>,
}

impl PowerFlow {
    /// Solves `grid`, which `factory` has built.
    pub fn new(grid: Box<dyn Grid>, factory: GridFactory) -> Result<PowerFlow, GridError> {
        grid.electrical()?;
        let (connections, base_volts) = Default::default();
        let mut flow =
            PowerFlow { factory, grid, touched: BTreeMap::new(), connections, base_volts };
        flow.settle().map(|()| flow)
    }

    /// Sets a quantity of a target, such as `kw` of `load.671`, within the device's limits.
    pub fn set(&mut self, target: &str, quantity: &str, value: f64) -> Result<(), GridError> {
        let point = self.point_to_change(target, quantity)?;
        self.grid.set(NOW, point, value)?;
        self.touched.insert(point, value);
        Ok(())
    }

    /// Hands a quantity back to its first value.
    pub fn release(&mut self, target: &str, quantity: &str) -> Result<(), GridError> {
        let point = self.point_to_change(target, quantity)?;
        self.grid.release(NOW, point)
    }

    fn point_to_change(&mut self, target: &str, quantity: &str) -> Result<PointId, GridError> {
        self.connections.take();
        self.grid.point(target, quantity)
    }

    /// Solves, and lets the controls settle. A read after [`set`](Self::set) and before this sees a
    /// solution with the controls frozen.
    ///
    /// If there is no solution, reads fail too until a set-point mends that. The controls then
    /// start again from their first positions.
    pub fn solve(&mut self) -> Result<(), GridError> {
        self.connections.take();
        self.solving(PowerFlow::settle)
    }

    fn settle(&mut self) -> Result<(), GridError> {
        for _ in 0..limits::ROUNDS_IN_AN_INSTANT {
            if self.grid.next_event() <= NOW {
                self.grid.run_events(NOW)?;
            }
            self.grid.solve(NOW, &mut Vec::new())?;
            if self.grid.next_event() > NOW {
                return Ok(());
            }
        }
        let error = SolveError::Other("the feeder's controls never come to rest".into());
        Err(GridError::Solve { feeder: None, error })
    }

    /// Does what may need a solve. A grid that has failed holds no solution, yet would give
    /// numbers, so it makes way for a new one with the same set-points.
    fn solving<T>(
        &mut self,
        work: impl FnOnce(&mut PowerFlow) -> Result<T, GridError>,
    ) -> Result<T, GridError> {
        let done = work(self);
        if let Err(GridError::Solve { .. }) = done {
            let mut new = PowerFlow::new((self.factory)()?, self.factory.clone())?;
            for (&point, &value) in &self.touched {
                if let (info, Some(_)) = (self.grid.describe(point), self.grid.holder(point)) {
                    new.set(&info.target, info.quantity.name(), value)?;
                }
            }
            *self = new;
        }
        done
    }

    /// A quantity of a target, such as `loss_kw` of `grid`.
    pub fn read(&mut self, target: &str, quantity: &str) -> Result<f64, GridError> {
        let point = self.grid.point(target, quantity)?;
        self.solving(|flow| flow.grid.read(NOW, point))
    }

    /// The per-unit voltage of a bus (`671`, the mean of its phases) or a node (`671.1`).
    pub fn voltage(&mut self, bus: &str) -> Result<f64, GridError> {
        self.read(&bus_target(bus, self.grid.inventory()), "v_pu")
    }

    /// The grid itself.
    pub fn grid(&self) -> &dyn Grid {
        &*self.grid
    }
}

/// The model.
impl PowerFlow {
    fn electrical(&self) -> &dyn Electrical {
        self.grid.electrical().expect("it was checked when the grid was taken")
    }

    /// The tables of buses, branches and devices, with paths and what lies downstream.
    pub fn connections(&self) -> &Connections {
        self.connections.get_or_init(|| Connections::new(self.electrical()))
    }

    /// The names of all nodes, such as `671.1`. Every array by node has this order.
    pub fn nodes(&self) -> Vec<String> {
        let buses = self.electrical().buses();
        let of_buses =
            buses.iter().map(|bus| bus.nodes.iter().map(|n| format!("{}.{n}", bus.name)));
        of_buses.flatten().collect()
    }

    /// An element that is enabled may bring its bus a node, and no node ever goes.
    fn base_volts(&mut self, nodes: usize) -> &[f64] {
        if self.base_volts.len() != nodes {
            let volts = |kv: Option<f64>| kv.map_or(f64::NAN, |kv| kv * 1e3);
            let buses = self.electrical().buses().into_iter();
            let bases = buses.flat_map(|bus| repeat_n(volts(bus.base_kv), bus.nodes.len()));
            self.base_volts = bases.collect();
        }
        &self.base_volts
    }

    /// Each node's voltage to earth, in volts.
    pub fn phasors(&mut self) -> Result<Vec<Complex64>, GridError> {
        self.solving(|flow| flow.grid.electrical_mut()?.phasors())
    }

    /// Their magnitudes in per unit; NaN where a bus has no base voltage.
    pub fn voltages(&mut self) -> Result<Vec<f64>, GridError> {
        let phasors = self.phasors()?;
        Ok(phasors
            .iter()
            .zip(self.base_volts(phasors.len()))
            .map(|(v, base)| v.norm_sqr().sqrt() / base)
            .collect())
    }

    /// The nodal admittance matrix of these elements or, by default, of all but loads, generation
    /// and sources. It has the present taps, capacitor steps and switches.
    pub fn admittance(&self, of: Option<&Selection>) -> Result<Ybus, GridError> {
        self.electrical().admittance(of)
    }

    /// How the [`phasors`](Self::phasors) change with the power injected at these devices, buses
    /// or nodes, in volts for each kW and kvar.
    pub fn phasor_sensitivities(
        &mut self,
        at: &Selection,
    ) -> Result<Sensitivities<Complex64>, GridError> {
        let found = self.solving(|flow| flow.grid.electrical_mut()?.sensitivities(at))?;
        Ok(Sensitivities { of: self.nodes(), ..found })
    }

    /// The same for the per-unit voltages `of` some devices, buses or nodes, or else for each node
    /// as customers have it: to the neutral, on a delta system to the next phase, and otherwise to earth.
    pub fn sensitivities(
        &mut self,
        at: &Selection,
        of: Option<&Selection>,
    ) -> Result<Sensitivities<f64>, GridError> {
        let (complex, phasors) = (self.phasor_sensitivities(at)?, self.phasors()?);
        let voltages = match of {
            Some(names) => self.electrical().voltages_of(names)?,
            None => self.electrical().service_voltages(),
        };
        let across = |values: &[Complex64], ends: [Option<usize>; 2]| {
            let [from, to] = ends.map(|node| node.map_or(Complex64::ZERO, |node| values[node]));
            from - to
        };
        // A magnitude changes by the part of the phasor's change that lies along it.
        let mut terms = Vec::new();
        for (row, voltage) in voltages.iter().enumerate() {
            for &(ends, base) in &voltage.legs {
                let volts = across(&phasors, ends);
                let scale = volts.norm_sqr().sqrt().max(1e-9) * base * voltage.legs.len() as f64;
                terms.push((row, ends, volts.conj() / scale));
            }
        }
        let magnitudes = |column: Vec<Complex64>| {
            let mut changes = vec![0.0; voltages.len()];
            terms
                .iter()
                .for_each(|&(row, ends, along)| changes[row] += (across(&column, ends) * along).re);
            changes
        };
        let [per_kw, per_kvar] =
            [complex.per_kw, complex.per_kvar].map(|it| it.into_iter().map(magnitudes).collect());
        let of = voltages.into_iter().map(|it| it.name).collect();
        Ok(Sensitivities { at: complex.at, of, per_kw, per_kvar })
    }
}
