//! What a grid tells of its circuit: tables, phasors, Ybus and voltage sensitivities.

use num_complex::Complex64;
use serde::Serialize;

use super::GridError;
use crate::feeder_model::Pole;
use crate::input::Selection;

/// The circuit of a [`Grid`](super::Grid), with its switches, taps and steps as they stand.
pub trait Electrical {
    /// In the order of [`Inventory::buses`](super::Inventory::buses). All arrays by node follow
    /// this order, and within a bus that of its `nodes`.
    fn buses(&self) -> Vec<BusRow>;

    /// The elements that join buses.
    fn branches(&self) -> Vec<BranchRow>;

    /// All other elements, and the controllers.
    fn devices(&self) -> Vec<DeviceRow>;

    /// The phases that a device or branch joins at its first terminal, or those of a bus.
    fn phases(&self, name: &str) -> Result<Vec<u16>, GridError>;

    /// Each node's voltage to earth, in volts.
    fn phasors(&mut self) -> Result<Vec<Complex64>, GridError>;

    /// The nodal admittance matrix of these elements or, by default, of all but loads, generation
    /// and sources.
    fn admittance(&self, of: Option<&Selection>) -> Result<Ybus, GridError>;

    /// How the phasors change with the power injected at these devices, buses or nodes.
    fn sensitivities(&mut self, at: &Selection) -> Result<Sensitivities<Complex64>, GridError>;

    /// The voltages of these devices, buses or nodes.
    fn voltages_of(&self, names: &Selection) -> Result<Vec<MeanVoltage>, GridError>;

    /// For each node, the voltage that customers have there: to the neutral, to the next phase, or to earth.
    fn service_voltages(&self) -> Vec<MeanVoltage>;
}

/// A voltage in per unit that is the mean of several.
#[derive(Debug, Clone, PartialEq)]
pub struct MeanVoltage {
    /// Whose it is.
    pub name: String,
    /// For each: the indices of the nodes that it is between, with `None` for earth, and the volts
    /// that are 1 pu there.
    pub legs: Vec<([Option<usize>; 2], f64)>,
}

/// A bus.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BusRow {
    /// Its full name.
    pub name: String,
    /// The numbers of its conductors, earth left out.
    pub nodes: Vec<u16>,
    /// Those that are phases, ascending.
    pub phases: Vec<u16>,
    /// The voltage to neutral that is 1 pu.
    pub base_kv: Option<f64>,
    /// Whether its customers see the voltages between phases.
    pub line_to_line: bool,
    /// The node against which they see them otherwise; 0 for earth.
    pub neutral: u16,
    /// The feeder's own first coordinate.
    pub x: Option<f64>,
    /// Its second.
    pub y: Option<f64>,
}

/// A line, a switch, a transformer, or a capacitor or reactor in series.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct BranchRow {
    /// Its full name, such as `line.650632`.
    pub name: String,
    /// The class in that name.
    pub kind: &'static str,
    /// The bus of its first terminal.
    pub from_bus: String,
    /// The first bus of another terminal that differs from that.
    pub to_bus: String,
    /// The bus of each terminal.
    pub buses: Vec<String>,
    /// The phases that it joins at `from_bus`, in the order of its conductors.
    pub phases: Vec<u16>,
    /// The same at `to_bus`.
    pub to_phases: Vec<u16>,
    /// Whether it conducts in any phase.
    pub closed: bool,
    /// Whether the feeder marks it as a switch, or a device operates it.
    pub is_switch: bool,
    /// A line's length, if the feeder gives it a unit; 0 for a marked switch and for other kinds.
    pub length_m: Option<f64>,
    /// The normal rating of its first terminal, if the feeder states one.
    pub rated_amps: Option<f64>,
    /// The power of a transformer's first winding.
    pub nameplate_kva: Option<f64>,
    /// The positive-sequence series resistance. A transformer's is that between its first two
    /// windings, referred to the first.
    pub r1_ohm: Option<f64>,
    /// The reactance that goes with it.
    pub x1_ohm: Option<f64>,
    /// The zero-sequence series resistance, but for a transformer.
    pub r0_ohm: Option<f64>,
    /// The reactance that goes with it.
    pub x0_ohm: Option<f64>,
    /// The rows of the series resistance matrix of `phases`, with the neutrals earthed.
    pub r_ohm: Option<Vec<Vec<f64>>>,
    /// The reactances that go with it.
    pub x_ohm: Option<Vec<Vec<f64>>>,
    /// Its paths, between buses as [`Electrical::buses`] lists them.
    #[serde(skip)]
    pub poles: Vec<Pole>,
}

/// A load, a unit, a source, a shunt or a controller, by its nameplate.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct DeviceRow {
    /// Its full name, such as `load.671`.
    pub name: String,
    /// The class in that name.
    pub kind: &'static str,
    /// Its bus.
    pub bus: String,
    /// The phases that it joins, in the order of its conductors.
    pub phases: Vec<u16>,
    /// `wye` or `delta`.
    pub connection: Option<&'static str>,
    /// Its voltage: across it if it has one phase, and otherwise between phases.
    pub kv: Option<f64>,
    /// Its active power.
    pub kw: Option<f64>,
    /// Its reactive power.
    pub kvar: Option<f64>,
    /// Its rating.
    pub kva: Option<f64>,
    /// A store's capacity.
    pub kwh: Option<f64>,
    /// How many customers a load stands for.
    pub customers: Option<u32>,
    /// Whether it is in the circuit.
    pub enabled: bool,
    /// The element that a controller or protective device operates.
    pub operates: Option<String>,
    /// Its bus's first coordinate.
    pub x: Option<f64>,
    /// Its second.
    pub y: Option<f64>,
}

/// A sparse nodal admittance matrix.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ybus {
    /// The number of rows, and of columns.
    pub order: usize,
    /// The row, the column and the siemens of each entry, once, by rows.
    pub entries: Vec<(usize, usize, Complex64)>,
}

/// The change of each node's voltage with the power injected at some places, with taps, steps and
/// inverter controls standing still.
#[derive(Debug, Clone, PartialEq)]
pub struct Sensitivities<T> {
    /// The places.
    pub at: Vec<String>,
    /// The voltages; by default those of all nodes.
    pub of: Vec<String>,
    /// For each place, the change of each voltage for one kW.
    pub per_kw: Vec<Vec<T>>,
    /// The same for one kvar.
    pub per_kvar: Vec<Vec<T>>,
}
