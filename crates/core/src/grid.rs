//! The seam between the coordinator and the power grid.

mod connections;
mod disturbance;
mod electrical;

pub use connections::{Connections, GridPart};
pub use disturbance::{Disturbance, GridRecord};
pub use electrical::{BranchRow, BusRow, DeviceRow, Electrical, MeanVoltage, Sensitivities, Ybus};

use crate::feeder_model::FeederModel;
use crate::input::Warnings;
use crate::names::Registry;
use crate::{EffectId, Engine, PointId, Quantity, Time, WatchId};

/// One or more feeders and all that changes in them over time.
///
/// The grid is quasi-static: its state is constant between changes. Everything that can be read
/// or set is a *point*: a quantity of a target, such as `kw` of `load.671`, `v_pu` of
/// `bus.671.1`, or `loss_kw` of `grid`. Names match in any letter case. With several feeders a
/// target starts with its feeder's name, as in `north/load.671`; `grid` alone is all of them.
///
/// The quantities are those of [`Quantity`]. `now` never goes back.
pub trait Grid: Send {
    /// What solves the power flow.
    fn engine(&self) -> Engine;

    /// The buses and devices.
    fn inventory(&self) -> &Inventory;

    /// The devices that a name or a pattern in lower case stands for, as rising indices into
    /// [`Inventory::devices`]. One that starts with a feeder's name searches only that feeder.
    fn find_devices(&self, selector: &str) -> Vec<usize> {
        let names = self.inventory().devices.iter().map(|device| device.name.as_str());
        crate::names::matching("device", selector, names).unwrap_or_default()
    }

    /// The targets that a pattern such as `load.*` or `bus.*.1` stands for. That there are none is an
    /// error, unless a drawn share may have left them out.
    fn find_targets(&self, pattern: &str) -> Result<Vec<String>, GridError> {
        let devices = &self.inventory().devices;
        let names = devices.iter().map(|device| device.name.as_str());
        let found = crate::names::matching::<usize>("device", &pattern.to_lowercase(), names);
        let found = found.map_err(GridError::UnknownName)?;
        Ok(found.into_iter().map(|index| devices[index].name.clone()).collect())
    }

    /// A private copy of each of these feeders as built, by the index in [`Bus::feeder`]. Ask before
    /// the run begins, while nothing has been set.
    fn as_built(&self, _feeders: &[usize]) -> Result<Vec<Box<dyn FeederModel>>, GridError> {
        Err(no_model())
    }

    /// The circuit as it stands.
    fn electrical(&self) -> Result<&dyn Electrical, GridError> {
        Err(no_model())
    }

    /// The same, for what may need a solve.
    fn electrical_mut(&mut self) -> Result<&mut dyn Electrical, GridError> {
        Err(no_model())
    }

    /// The point for a quantity of a target; the same one each time. An unknown name is an error
    /// that offers the nearest. This must not alter the run.
    fn point(&mut self, target: &str, quantity: &str) -> Result<PointId, GridError>;

    /// A target's quantities, each with whether it can be set. An engine that cannot
    /// list them gives none.
    fn quantities(&mut self, _target: &str) -> Vec<(Quantity, bool)> {
        Vec::new()
    }

    /// What a point is.
    fn describe(&self, point: PointId) -> &PointInfo;

    /// Asks for a value from now on, overriding any shape or profile. Gives the value that took
    /// effect within the device's limits. A value equal to the present one causes no solve.
    fn set(&mut self, now: Time, point: PointId, value: f64) -> Result<f64, GridError> {
        self.set_as(now, point, value, SetBy::Order)
    }

    /// The same for an order or for an event. An order ends the holds of earlier events, and an event
    /// only suspends those before it.
    fn set_as(
        &mut self,
        now: Time,
        point: PointId,
        value: f64,
        by: SetBy,
    ) -> Result<f64, GridError>;

    /// After a solve: why a set-point of this instant does not hold as it was `asked`, if it does
    /// not. `taken` is what [`set`](Self::set) gave. This must not alter the run.
    fn shortfall(
        &mut self,
        _now: Time,
        _point: PointId,
        _asked: f64,
        _taken: f64,
    ) -> Option<Shortfall> {
        None
    }

    /// Whose set-point is in force, if anyone's.
    fn holder(&self, point: PointId) -> Option<SetBy>;

    /// Undoes [`set`](Self::set): the point goes back to its shape, profile or first value.
    fn release(&mut self, now: Time, point: PointId) -> Result<(), GridError> {
        self.release_as(now, point, SetBy::Order).map(drop)
    }

    /// Undoes [`set_as`](Self::set_as). What takes over is no new order, so it does not close a
    /// breaker that has tripped.
    fn release_as(&mut self, now: Time, point: PointId, by: SetBy) -> Result<Release, GridError>;

    /// The present value. After a change the grid is solved for it with the controls frozen.
    /// Reading never alters the solves, to the last bit. After many reads at one instant a voltage
    /// may be an estimate within the tolerance, whose last digits depend on those reads.
    fn read(&mut self, now: Time, point: PointId) -> Result<f64, GridError>;

    /// The value in the last [`solve`](Self::solve), with no solve for what has changed since. Where
    /// there is none to be had, this is [`read`](Self::read).
    fn read_last_solved(&mut self, now: Time, point: PointId) -> Result<f64, GridError> {
        self.read(now, point)
    }

    /// A hint that these points will soon be read.
    #[doc(hidden)]
    fn prefetch(&self, _points: &[PointId], _depth: crate::prefetch::Depth) {}

    /// Reads several points into `values`, which is as long as `points`.
    fn read_all(
        &mut self,
        now: Time,
        points: &[PointId],
        values: &mut [f64],
    ) -> Result<(), GridError> {
        for (&point, value) in points.iter().zip(values) {
            *value = self.read(now, point)?;
        }
        Ok(())
    }

    /// From now on, reports each time that the point's value passes `threshold` in either
    /// direction. A value that drifts, such as a state of charge, gets an event at that instant.
    fn watch(&mut self, now: Time, point: PointId, threshold: f64) -> Result<WatchId, GridError>;

    /// Ends a watch. Its number is not used again.
    fn unwatch(&mut self, watch: WatchId);

    /// When the grid next acts by itself; [`Time::MAX`] if never. Asked at every instant, so it
    /// must be cheap.
    fn next_event(&self) -> Time;

    /// Carries out the profile steps, then the other events, that are due at `now`.
    fn run_events(&mut self, now: Time) -> Result<(), GridError>;

    /// Solves if anything changed, lets the controls look, and adds the watches that fire to
    /// `crossings`. Tells whether it solved. Called at time 0, and after any call of `set`,
    /// `release` or `run_events`.
    fn solve(&mut self, now: Time, crossings: &mut Vec<Crossing>) -> Result<bool, GridError>;

    /// The figures for `summary.json`, integrated up to `now`: `solves`, `loss_kwh` and more.
    fn figures(&self, now: Time) -> serde_json::Map<String, serde_json::Value>;

    /// Leaves all before `now` out of the [figures](Self::figures). This must not alter the run.
    fn restart_figures(&mut self, now: Time);

    /// From now on, solves that follow each other within `span` are rounds of one iteration with
    /// another simulator. As of those at one instant, only the last counts towards the extremes.
    fn count_as_one_iteration(&mut self, _span: Time) {}

    /// What has happened so far that was perhaps not meant. Asked once, at the end of a run.
    fn warnings(&self, _now: Time) -> Warnings {
        Warnings::default()
    }

    /// Defines an event's short circuits or storm. Gives each one's place, and the point that puts
    /// it in force while it is 1.
    fn add_disturbance(
        &mut self,
        _what: Disturbance<'_>,
    ) -> Result<Vec<(String, PointId)>, GridError> {
        Err(GridError::Refused("this grid has no short circuits or storms".into()))
    }

    /// What the solves since the last call have left to be recorded. Once the run has `ended`, that
    /// includes the interruptions that are still going on.
    fn take_records(&mut self, _ended: Option<Time>) -> Vec<GridRecord> {
        Vec::new()
    }

    /// Adds to `out`, in order, the [`Condition`] after each solve since the last call, and with
    /// the first call the present one. None is kept before that. The latest few may be held back
    /// for a later call, unless `all` are wanted. This must not alter the run or its figures.
    fn take_conditions(&mut self, _all: bool, _out: &mut Vec<Condition>) {}

    /// The settled grid as a map shows it. This must not alter the run.
    fn picture(&mut self, _now: Time) -> Picture {
        Picture::default()
    }

    /// The grid at its lowest and its highest voltage and its worst overload, as the figures count
    /// them, of the solves since the first [`take_conditions`](Self::take_conditions). Each picture
    /// has only the feeder where that was. This must not alter the run.
    fn extreme_pictures(&mut self, _now: Time) -> Vec<(Time, Picture)> {
        Vec::new()
    }

    /// The devices that have a dynamic model, as indices into [`Inventory::devices`].
    fn dynamic_units(&self) -> Vec<usize> {
        Vec::new()
    }
}

pub(crate) fn no_model() -> GridError {
    GridError::Refused("this grid has no model to give".into())
}

/// All feeders together, from one solve until the next. A value that does not exist, such as the
/// lowest voltage when every bus is dark, is not finite.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[expect(missing_docs, reason = "the others are the quantities of `grid` that have their names")]
pub struct Condition {
    pub at: Time,
    pub v_min_pu: f64,
    pub v_max_pu: f64,
    pub loading_max: f64,
    pub loss_kw: f64,
    pub source_kw: f64,
    pub not_served_kw: f64,
    pub curtailed_kw: f64,
    /// The lowest and the highest frequency of any grid-forming dynamic unit.
    pub frequency_hz: [f64; 2],
}

/// The grid at one instant, for drawing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Picture {
    /// For each of [`Inventory::buses`], the lowest and highest per-unit voltage of the nodes that
    /// count towards `v_min_pu`: 0 if the bus is dark, not finite if it has no such node.
    pub voltages: Vec<[f64; 2]>,
    /// The series elements that are disabled or open in any phase, as indices into
    /// [`Inventory::devices`].
    pub open: Vec<usize>,
    /// The buses that grid-forming units carry apart from the sources, in any phase.
    pub islanded: Vec<usize>,
    /// The buses that have a supply in some of their phases and not in others.
    pub partly_dark: Vec<usize>,
}

/// Who sets a point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetBy {
    /// An agent, or whoever drives the run.
    Order,
    /// An event, for as long as it lasts.
    Event(EffectId),
}

/// What follows the end of a hold on a point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Release {
    /// Nothing, because a later set-point stands.
    Superseded,
    /// An earlier set-point is in force again.
    Resumed {
        /// Its value.
        asked: f64,
        /// What took effect.
        taken: f64,
    },
    /// The point is back with its shape, profile or first value.
    Free,
}

/// Why the grid could not do what was asked. The text names the place.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GridError {
    /// There is no such target, or it has no such quantity.
    #[error("{0}")]
    UnknownName(String),
    /// The point cannot be used so, or not by this caller, or not now.
    #[error("{0}")]
    Refused(String),
    /// A feeder could not be solved, or could not take a value.
    #[error("{}{error}", feeder.as_ref().map_or(String::new(), |name| format!("in feeder `{name}`, ")))]
    Solve {
        /// Its name, if there are several.
        feeder: Option<String>,
        /// What went wrong.
        error: SolveError,
    },
}

/// What a point is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PointInfo {
    /// The target's full name, in lower case.
    pub target: String,
    /// Which of the target's quantities it is.
    pub quantity: Quantity,
    /// Whether it can be set.
    pub settable: bool,
    /// The buses from which it can be reached, as indices into [`Inventory::buses`].
    pub buses: Vec<usize>,
}

impl PointInfo {
    /// For a warning: that the point took another value than was asked.
    pub fn limitation(&self, at: Time, asked: f64, taken: f64) -> String {
        let (at, asked, taken) = (at.secs_f64(), asked as f32, taken as f32);
        format!(
            "`{}` of `{}` met the device's limits: at {at} s, {asked} took effect as {taken}",
            self.quantity, self.target
        )
    }
}

/// A set-point that does not hold as it was asked for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shortfall {
    /// Why it does not.
    pub cause: ShortfallCause,
    /// The value that holds instead.
    pub value: f64,
}

/// Why a set-point does not hold as it was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ShortfallCause {
    /// It is beyond what the device can do.
    Limit,
    /// The device is out of the circuit.
    Disabled,
    /// The device is not energised.
    NoSupply,
    /// The device must give what its island needs.
    Island,
    /// The switch tripped as it closed.
    Trip,
}

/// A watched value has passed its threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Crossing {
    /// The watch.
    pub watch: WatchId,
    /// The value now.
    pub value: f64,
    /// Whether it went up.
    pub rising: bool,
}

/// What is in the grid, for placing agents, laying out networks and drawing maps.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inventory {
    /// All buses of all feeders.
    pub buses: Vec<Bus>,
    /// All lines, transformers, loads, generators and other devices.
    pub devices: Vec<Device>,
}

impl Inventory {
    /// The names of the buses, each at its index.
    pub fn bus_names(&self) -> Registry<usize> {
        let mut names = Registry::new("bus");
        self.buses.iter().for_each(|bus| _ = names.intern(&bus.name));
        names
    }
}

/// A bus.
#[derive(Debug, Clone, PartialEq)]
pub struct Bus {
    /// In lower case: `671`, or `north/671` with several feeders.
    pub name: String,
    /// The index of its feeder.
    pub feeder: usize,
    /// The numbers of its conductors, earth left out.
    pub nodes: Vec<u32>,
    /// The feeder's own x and y, or longitude and latitude, if it gives them.
    pub coordinates: Option<[f64; 2]>,
}

/// A device.
#[derive(Debug, Clone, PartialEq)]
pub struct Device {
    /// In lower case: `load.671`, or `north/load.671` with several feeders.
    pub name: String,
    /// The class in its name: `load`, `line`, `vsource`, `pvsystem`, …
    pub class: &'static str,
    /// The bus of each terminal, as an index into [`Inventory::buses`].
    pub buses: Vec<usize>,
    /// The length of a line, if the feeder gives it with a unit.
    pub length_m: Option<f64>,
    /// Whether the feeder's file leaves it disabled, or open in any phase.
    pub is_open: bool,
    /// Whether it is a line that is a switch, or that a switch control or protection opens.
    pub is_switch: bool,
}

/// The target for a bus, or one node of it: `north/671.1` becomes `north/bus.671.1`.
pub fn bus_target(bus: &str, inventory: &Inventory) -> String {
    with_class("bus", bus, inventory)
}

/// A target as its sensor shows it, if it has one: `north/load.x` becomes `north/sensor.load.x`.
pub fn sensor_target(target: &str, inventory: &Inventory) -> String {
    with_class("sensor", target, inventory)
}

pub(crate) fn with_class(class: &str, name: &str, inventory: &Inventory) -> String {
    let several = inventory.buses.last().is_some_and(|last| last.feeder > 0);
    match name.split_once('/') {
        Some((feeder, name)) if several => format!("{feeder}/{class}.{name}"),
        _ => format!("{class}.{name}"),
    }
}

/// Why a power flow failed. Each names the place; the caller knows the time.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SolveError {
    /// The iteration found no solution even by continuation from no load.
    #[error(
        "the power flow has no solution: none was found beyond {:.1} % of the devices' power, \
         where the voltage gives way at node {node}",
        share * 100.0
    )]
    NoSolution {
        /// The node that moved most in the last step that solved, as `bus.node`.
        node: String,
        /// The share of every device's power that could still be solved.
        share: f64,
    },
    /// Controllers kept undoing each other.
    #[error("the controls did not settle in {rounds} rounds: {controller} was still acting")]
    ControlsHunt {
        /// One that acted in the last round.
        controller: String,
        /// The rounds allowed.
        rounds: u32,
    },
    /// An element's data, or a value asked of it, cannot be used.
    #[error("{element} {problem}")]
    Unusable {
        /// Its name with its class.
        element: String,
        /// What is wrong, as the rest of a sentence.
        problem: String,
    },
    /// A study that cannot be carried out, or a failure inside another program.
    #[error("{0}")]
    Other(String),
}

impl From<crate::PeerError> for SolveError {
    fn from(error: crate::PeerError) -> Self {
        SolveError::Other(error.to_string())
    }
}
