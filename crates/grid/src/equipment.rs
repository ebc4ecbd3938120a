//! A circuit's devices in operation: what each is asked for and does, and what has changed since
//! the last solve. Set-points, shapes and controllers all act through [`Equipment`].

mod clock;
mod ev;
mod generator;
mod inverter;
mod load;
mod power;
mod pv;
mod set_points;
mod settings;
mod shapes;
mod source;
mod storage;
mod switchgear;
mod units;
mod wind;

use gridloom_core::Time;
use gridloom_core::grid::SolveError;
use num_complex::Complex64;
use rustc_hash::FxHashMap;

pub use clock::{Clock, Sampling};
pub use ev::{ChargingTotals, EvChargers, Vehicle, Visits, plan_sessions};
pub use inverter::Converter;
pub use power::kvar_per_kw;
pub use set_points::{Command, Setting};
pub use units::Offset;
pub use wind::{PowerCurve, Turbine, TurbineInput};

use crate::circuit::{Circuit, ElementId, Inverter, PerElement, ShapeKind, StorageState};
use crate::options::EngineOptions;
use crate::solver::{Candidate, Capabilities, Changes, Demand, Duty, Inputs, Solution, Solver};
use crate::state::CircuitState;
use generator::GeneratorState;
use pv::PvState;
use set_points::{Overrides, SetPoints};
use shapes::Shapes;
use storage::{Store, StoreState};
use units::UnitState;

/// Counts of movements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operations {
    /// Tap steps, over all transformers.
    pub taps: u64,
    /// Capacitor steps switched in or out.
    pub capacitor_steps: u64,
    /// Switches opened or closed.
    pub switches: u64,
}

/// One feeder's switches and devices, whichever engine solves them.
pub struct Equipment {
    state: CircuitState,
    /// What the engine has yet to solve for.
    pub changes: Changes,
    /// What has been set or released since the engine last took this list.
    pub commands: Vec<Command>,
    /// How often things have moved since time 0, whoever moved them.
    pub operations: Operations,
    /// The time, and the shapes that are followed.
    pub clock: Clock,
    demands: PerElement<Demand>,
    set_points: PerElement<SetPoints>,
    overrides: FxHashMap<ElementId, Overrides>,
    /// The share of its power that a unit gives, if its ride-through has lowered that.
    availability: FxHashMap<ElementId, f64>,
    shapes: Shapes,
    generators: Vec<GeneratorState>,
    arrays: Vec<PvState>,
    stores: Vec<StoreState>,
    /// For each switch control, an order not yet carried out: true to open.
    pub(crate) switch_orders: Vec<Option<bool>>,
    /// One for each dynamic unit.
    pub(crate) units: Vec<UnitState>,
    /// The instant that is being read, which may be ahead of the clock while units swing.
    pub(crate) read_at: Time,
    /// Whether an order, an event or a pause of ride-through is among the changes.
    pub(crate) is_ordered: bool,
    /// Ascending.
    grid_forming: Vec<ElementId>,
    trips_on_open_phase: bool,
    /// How many feeders the run has.
    feeders: usize,
}

impl Equipment {
    /// The circuit at the start of a run, with its devices following the run's shapes.
    pub fn new(circuit: Circuit, options: &EngineOptions) -> Self {
        let EngineOptions { start, shapes, ramp_step, .. } = *options;
        let clock = Clock { now: Time::ZERO, start, sampling: Sampling::Held(ramp_step), shapes };
        let equipment = Self::on_clock(circuit, clock, options.grid_forming.clone());
        Self {
            trips_on_open_phase: options.trips_on_open_phase,
            feeders: options.feeders,
            ..equipment
        }
    }

    pub(crate) fn on_clock(
        circuit: Circuit,
        clock: Clock,
        mut grid_forming: Vec<ElementId>,
    ) -> Self {
        grid_forming.sort_unstable();
        grid_forming.dedup();
        let mut equipment = Self {
            changes: Changes::default(),
            commands: Vec::new(),
            operations: Operations::default(),
            demands: PerElement::from_fn(&circuit, |_| Demand::default()),
            set_points: PerElement::from_fn(&circuit, |_| SetPoints::default()),
            overrides: FxHashMap::default(),
            availability: FxHashMap::default(),
            shapes: Shapes::default(),
            generators: circuit.generators.iter().map(GeneratorState::new).collect(),
            arrays: circuit.pv_systems.iter().map(PvState::new).collect(),
            stores: circuit.storage.iter().map(|it| StoreState::new(it, clock.now)).collect(),
            switch_orders: circuit.switch_controls.iter().map(|it| it.pending_open).collect(),
            units: Vec::new(),
            read_at: Time::ZERO,
            is_ordered: false,
            grid_forming,
            trips_on_open_phase: false,
            feeders: 1,
            clock,
            state: CircuitState::new(circuit),
        };
        equipment.follow(clock.shapes);
        equipment
    }

    /// The nameplate data.
    #[inline]
    pub fn circuit(&self) -> &Circuit {
        self.state.circuit()
    }

    /// The switches, taps and capacitor steps as they are now.
    #[inline]
    pub fn state(&self) -> &CircuitState {
        &self.state
    }

    /// A circuit that starts as the equipment stands.
    pub(crate) fn to_circuit(&self) -> Circuit {
        let mut circuit = self.state.clone().into_circuit();
        for (index, state) in self.generators.iter().enumerate() {
            state.write_into(&mut circuit.generators[index]);
        }
        for (index, state) in self.arrays.iter().enumerate() {
            state.write_into(&mut circuit.pv_systems[index]);
        }
        for (index, state) in self.stores.iter().enumerate() {
            state.write_into(&mut circuit.storage[index]);
        }
        for (index, &order) in self.switch_orders.iter().enumerate() {
            circuit.switch_controls[index].pending_open = order;
        }
        circuit
    }

    /// The same at the end of a script's solve, which keeps what inverter controls have ordered.
    pub(crate) fn finish(mut self) -> Circuit {
        (0..self.stores.len()).for_each(|index| self.store_mut(index).finish());
        let mut circuit = self.to_circuit();
        for (index, array) in self.arrays.iter().enumerate() {
            array.converter.keep_ordered_vars(&mut circuit.pv_systems[index].inverter);
        }
        for (index, store) in self.stores.iter().enumerate() {
            store.converter.keep_ordered_vars(&mut circuit.storage[index].inverter);
        }
        circuit
    }

    /// The power-flow problem as it stands.
    #[inline]
    pub(crate) fn inputs(&self) -> Inputs<'_> {
        let Self { state, demands, trips_on_open_phase, .. } = self;
        Inputs {
            state,
            demands,
            units: self,
            trips_on_open_phase: *trips_on_open_phase,
            feeders: self.feeders,
        }
    }

    /// Solves the equipment as it stands, from no starting point.
    pub(crate) fn first_solve(&mut self, tolerance: f64) -> Result<Solver, SolveError> {
        self.changes.clear();
        Solver::new(self.inputs(), tolerance)
    }

    /// Solves again if anything has changed, and tells whether it had.
    pub(crate) fn solve_changes(&mut self, solver: &mut Solver) -> Result<bool, SolveError> {
        let changed = self.changes.any();
        if changed {
            solver.update(self.inputs(), &self.changes)?;
            self.changes.clear();
        }
        Ok(changed)
    }

    /// What a device draws at nameplate voltage.
    #[inline]
    pub fn demand(&self, id: ElementId) -> Demand {
        self.demands[id]
    }

    /// What set-points ask of a device.
    #[inline]
    pub fn set_points(&self, id: ElementId) -> &SetPoints {
        &self.set_points[id]
    }

    fn is_grid_forming(&self, id: ElementId) -> bool {
        self.grid_forming.binary_search(&id).is_ok()
    }

    /// What growth and the load multiplier make of a load's nameplate power.
    #[inline]
    pub(crate) fn multiplier(&self, id: ElementId) -> f64 {
        let (ElementId::Load(index), circuit) = (id, self.circuit()) else { return 1.0 };
        let yearly = self.clock.shapes == ShapeKind::Yearly;
        circuit.loads[index].multiplier(circuit.options.load_multiplier, yearly)
    }

    /// Works out an element's output again, and notes it if it changed.
    pub fn refresh(&mut self, id: ElementId) {
        let (circuit, set) = (self.state.circuit(), &self.set_points[id]);
        let (shape, enabled) = (self.shapes.value(id), self.state.is_enabled(id));
        let demand = match id {
            ElementId::Source(i) => source::voltage(&circuit.sources[i], set, shape),
            ElementId::CurrentSource(_) => source::current(shape),
            ElementId::Load(i) => load::demand(&circuit.loads[i], set, shape, self.multiplier(id)),
            ElementId::Generator(i) => self.generators[i].run(circuit, i, set, shape, enabled),
            ElementId::PvSystem(i) => {
                let weather = (shape, self.shapes.temperature_c(i));
                self.arrays[i].run(circuit, i, set, weather, enabled)
            }
            ElementId::Storage(i) => self.store_mut(i).run(),
            _ => return,
        };
        let mut demand = if enabled || !id.is_device() { demand } else { Demand::default() };
        if let Some(share) = self.availability.get(&id) {
            demand = Demand { va: demand.va * share, fixed_var: demand.fixed_var * share };
        }
        if std::mem::replace(&mut self.demands[id], demand) != demand {
            self.changes.note_output(id);
        }
    }

    /// Lets a unit give only a share of its power.
    pub(crate) fn set_availability(&mut self, id: ElementId, share: f64) {
        if share < 1.0 {
            self.availability.insert(id, share);
        } else {
            self.availability.remove(&id);
        }
        self.refresh(id);
    }

    /// From now on the devices follow these shapes.
    pub(crate) fn follow(&mut self, kind: ShapeKind) {
        self.clock.shapes = kind;
        self.shapes = Shapes::new(self.state.circuit(), &self.clock);
        (0..self.stores.len()).for_each(|index| self.store_mut(index).dispatch());
        self.circuit().element_ids().for_each(|id| self.refresh(id));
    }

    /// Whether any device follows a shape.
    pub fn follows_shape(&self, shape: usize) -> bool {
        self.shapes.is_followed(shape)
    }

    /// When a shape next steps or a store next stops by itself.
    #[inline]
    pub fn next_event(&self) -> Time {
        self.stores.iter().map(StoreState::next_event).fold(self.shapes.next_step(), Time::min)
    }

    /// Steps the shapes, and stops the stores that are full or empty by the clock's time.
    pub fn run_events(&mut self) {
        let moved = self.shapes.step(self.state.circuit(), &self.clock);
        for &id in &moved {
            if let ElementId::Storage(index) = id {
                self.store_mut(index).dispatch();
            }
            self.refresh(id);
        }
        self.shapes.recycle(moved);
        for index in 0..self.stores.len() {
            let id = ElementId::Storage(index);
            if !self.clock.is_stepped() && self.stores[index].next_event() > self.clock.now {
                continue;
            }
            self.store_mut(index).run_events();
            self.refresh(id);
            let is_forming = self.is_grid_forming(id) && !self.state.is_unit(id);
            if is_forming && self.store(index).is_empty() {
                self.changes.note_topology();
            } else if is_forming && self.store(index).is_full() {
                self.changes.note_output(id);
            }
        }
    }

    /// A store, by its index in the circuit.
    pub fn store(&self, index: usize) -> Store<'_, &StoreState> {
        let id = ElementId::Storage(index);
        let orders = (&self.set_points[id], self.shapes.value(id));
        Store::new(&self.stores[index], self.state.circuit(), index, &self.clock, orders)
    }

    /// The same, for dispatching it. Its output follows at the next [`refresh`](Self::refresh).
    pub fn store_mut(&mut self, index: usize) -> Store<'_, &mut StoreState> {
        let id = ElementId::Storage(index);
        let orders = (&self.set_points[id], self.shapes.value(id));
        Store::new(&mut self.stores[index], self.state.circuit(), index, &self.clock, orders)
    }

    /// Takes each store's rate of charge from the power at its terminals.
    pub(crate) fn meter_stores(&mut self, solver: &Solver) {
        for index in 0..self.stores.len() {
            let id = ElementId::Storage(index);
            if self.state.is_unit(id) {
                continue;
            }
            let is_forming = solver.is_forming(id);
            let working =
                self.stores[index].mode != StorageState::Idling && solver.is_connected(id);
            let is_active = self.state.is_enabled(id) && (working || is_forming);
            let given_kw = is_active.then(|| -solver.power(id.first_terminal()).re);
            self.store_mut(index).meter(given_kw, is_forming);
        }
    }

    /// What the generators and PV systems that are `connected` hold back.
    pub fn curtailed_kw(&self, connected: impl Fn(ElementId) -> bool) -> f64 {
        let generators = self.generators.iter().enumerate();
        let generators = generators.map(|(i, it)| (ElementId::Generator(i), it.withheld_kw));
        let arrays = self.arrays.iter().enumerate();
        let arrays = arrays.map(|(i, it)| (ElementId::PvSystem(i), it.withheld_kw));
        let holding = generators.chain(arrays).filter(|&(id, kw)| kw > 0.0 && connected(id));
        holding.fold(0.0, |sum, (_, kw)| sum + kw)
    }

    /// The nameplate and the running state of a PV system's or a store's inverter.
    pub fn inverter(&self, id: ElementId) -> Option<(&Inverter, &Converter)> {
        let circuit = self.circuit();
        match id {
            ElementId::PvSystem(i) => {
                Some((&circuit.pv_systems[i].inverter, &self.arrays[i].converter))
            }
            ElementId::Storage(i) => {
                Some((&circuit.storage[i].inverter, &self.stores[i].converter))
            }
            _ => None,
        }
    }

    /// Passes on an inverter control's orders.
    pub fn order_inverter(&mut self, id: ElementId, kvar: Option<f64>, ceiling_kw: Option<f64>) {
        let converter = match id {
            ElementId::PvSystem(i) => &mut self.arrays[i].converter,
            ElementId::Storage(i) => &mut self.stores[i].converter,
            _ => return,
        };
        converter.ordered_kvar = kvar;
        converter.ceiling_kw = ceiling_kw;
        self.refresh(id);
    }

    /// The share of its peak power that a PV system may give.
    pub fn array_limit(&self, index: usize) -> f64 {
        self.arrays[index].output_limit
    }

    /// Lowers for good the kW that a PV system may give.
    pub(crate) fn derate_array(&mut self, index: usize, kw: f64) {
        self.arrays[index].output_limit = kw / self.circuit().pv_systems[index].peak_kw;
        self.refresh(ElementId::PvSystem(index));
    }

    /// Lets a PV system give its peak power, from its next refresh.
    pub(crate) fn lift_array_limit(&mut self, index: usize) {
        self.arrays[index].is_limit_lifted = true;
    }

    /// A generator's own schedule, as kW + j kvar: its nameplate, or what a dispatcher made of it.
    pub(crate) fn scheduled_kva(&self, generator: usize) -> Complex64 {
        self.generators[generator].scheduled_kva
    }

    pub(crate) fn redispatch(&mut self, generator: usize, kva: Complex64) {
        self.generators[generator].scheduled_kva = kva;
        self.refresh(ElementId::Generator(generator));
    }

    /// The least and the most vars that a generator may give to hold its voltage.
    pub fn var_range(&self, index: usize) -> [f64; 2] {
        let (id, generator) = (ElementId::Generator(index), &self.circuit().generators[index]);
        if self.set_points[id].kvar.is_some()
            || !self.state.is_enabled(id)
            || self.availability.contains_key(&id)
        {
            return [-self.demand(id).va.im; 2];
        }
        [generator.kvar_min * 1e3, generator.kvar_max * 1e3]
    }
}

impl Capabilities for Equipment {
    /// The unit that came under its set-point last is the first to give it up.
    fn formers(&self) -> Vec<Candidate> {
        let has_energy = |id| !matches!(id, ElementId::Storage(i) if self.store(i).is_empty());
        if !self.state.units().is_empty() {
            let is_tripped = |id| self.state.units().iter().any(|it| it.id == id && it.is_tripped);
            let able = self
                .grid_forming
                .iter()
                .filter(|&&id| self.state.is_enabled(id) && !is_tripped(id));
            return able.map(|&id| Candidate { id, duty: Duty::Droops }).collect();
        }
        let able =
            self.grid_forming.iter().filter(|&&id| self.state.is_enabled(id) && has_energy(id));
        let mut candidates: Vec<_> = able
            .map(|&id| match self.set_points[id].kw {
                Some(_) => Candidate { id, duty: Duty::OnSetPoint },
                None => Candidate { id, duty: Duty::Shares },
            })
            .collect();
        candidates.sort_by_key(|it| std::cmp::Reverse(self.set_points[it.id].kw_since));
        candidates
    }

    fn intake_w(&self, unit: ElementId) -> f64 {
        let ElementId::Storage(index) = unit else { return 0.0 };
        1e3 * self.store(index).intake_kw()
    }

    fn var_range(&self, generator: usize) -> [f64; 2] {
        Equipment::var_range(self, generator)
    }

    fn holds_kvar(&self, unit: ElementId) -> bool {
        self.set_points[unit].kvar.is_some()
    }

    fn unit_source(&self, unit: usize) -> Complex64 {
        self.units[unit].source
    }
}
