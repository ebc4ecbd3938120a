//! A feeder with no clock, network or agents.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use gridloom::grid::{GridError, Sensitivities};
use gridloom::input::Selection;
use gridloom::{PowerFlow, PowerFlowError, Time};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyDict, PyInt, PyString};

use crate::arrays::{Item, array};
use crate::errors;
use crate::model::{helper, record, table};
use crate::values::{to_set_points, to_toml};

/// A solve of fewer buses takes less time than winning back the GIL can.
const MANY_BUSES: usize = 1_000;

/// A feeder used alone: set, solve, read.
///
/// `path` is an OpenDSS script or a pandapower file. `keys` are those of a scenario's `[grid]`
/// table, such as `tolerance`. No time passes, so by default `shapes` is "none" and `controls`
/// is "static", or "off" if the script turns them off.
#[pyclass(frozen, module = "gridloom")]
pub struct Feeder {
    flow: Mutex<PowerFlow>,
    /// Those about its input.
    warnings: Vec<String>,
}

fn raised(error: GridError) -> PyErr {
    match error {
        GridError::Solve { .. } => errors::failed(error),
        _ => errors::input(error),
    }
}

/// A name or a pattern, or any collection of them.
fn to_selection(names: &Bound<'_, PyAny>) -> PyResult<Selection> {
    if names.is_instance_of::<PyString>() || names.is_instance_of::<PyInt>() {
        return Ok(Selection(vec![names.str()?.to_string()]));
    }
    names
        .try_iter()?
        .map(|name| Ok(name?.str()?.to_string()))
        .collect::<PyResult<_>>()
        .map(Selection)
}

fn to_python<T: Item>(py: Python<'_>, found: Sensitivities<T>) -> PyResult<Bound<'_, PyAny>> {
    let [per_kw, per_kvar] = [found.per_kw, found.per_kvar].map(|it| array(py, it.concat()));
    helper(py, "sensitivities")?.call1((found.at, found.of, per_kw?, per_kvar?))
}

impl Feeder {
    pub fn of(flow: PowerFlow) -> Feeder {
        Feeder { flow: Mutex::new(flow), warnings: Vec::new() }
    }

    /// Builds it with the GIL released, and passes on its warnings.
    pub fn build(
        py: Python<'_>,
        build: impl FnOnce() -> Result<(PowerFlow, Vec<String>), PowerFlowError> + Send,
    ) -> PyResult<Feeder> {
        let (flow, warnings) = py.detach(build).map_err(|error| match error {
            PowerFlowError::Input(error) => errors::input(error),
            PowerFlowError::Solve(error) => errors::failed(error),
        })?;
        for warning in &warnings {
            py.import("warnings")?.call_method1("warn", (warning,))?;
        }
        Ok(Feeder { warnings, ..Feeder::of(flow) })
    }

    fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, PowerFlow>> {
        self.flow.lock_py_attached(py).map_err(|_| errors::failed("the feeder has crashed"))
    }
}

#[pymethods]
impl Feeder {
    #[new]
    #[pyo3(signature = (path, **keys))]
    fn new(py: Python<'_>, path: PathBuf, keys: Option<&Bound<'_, PyDict>>) -> PyResult<Feeder> {
        let mut scenario =
            py.detach(|| gridloom::Scenario::of_feeder(path)).map_err(errors::input)?;
        for (key, value) in keys.into_iter().flatten() {
            scenario.set(&format!("grid.{key}"), to_toml(&value)?).map_err(errors::input)?;
        }
        Feeder::build(py, || scenario.power_flow())
    }

    /// Sets quantities of a target, as in `set("load.671", kw=300.0)`, within the device's limits.
    #[pyo3(signature = (target, /, **values))]
    fn set(
        &self,
        py: Python<'_>,
        target: &str,
        values: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        let values = to_set_points(values)?;
        let mut flow = self.lock(py)?;
        let set =
            values.iter().try_for_each(|(quantity, value)| flow.set(target, quantity, *value));
        set.map_err(errors::input)
    }

    /// Hands a quantity back to its first value.
    fn release(&self, py: Python<'_>, target: &str, quantity: &str) -> PyResult<()> {
        self.lock(py)?.release(target, quantity).map_err(errors::input)
    }

    /// Solves the power flow, and lets the controls settle. A read after `set` and before this
    /// sees a solution with the controls frozen.
    ///
    /// If there is no solution, it raises `RunError`, as do reads until a set-point mends that.
    /// The controls then start again from their first positions.
    fn solve(&self, py: Python<'_>) -> PyResult<()> {
        let flow = &mut *self.lock(py)?;
        let is_large = flow.grid().inventory().buses.len() >= MANY_BUSES;
        if is_large { py.detach(|| flow.solve()) } else { flow.solve() }.map_err(errors::failed)
    }

    /// A quantity of a target, as in `read("grid", "loss_kw")`.
    fn read(&self, py: Python<'_>, target: &str, quantity: &str) -> PyResult<f64> {
        self.lock(py)?.read(target, quantity).map_err(raised)
    }

    /// The per-unit voltage of a bus ("671", the mean of its phases) or a node ("671.1").
    fn voltage(&self, py: Python<'_>, bus: &str) -> PyResult<f64> {
        self.lock(py)?.voltage(bus).map_err(raised)
    }

    /// A NumPy array of the per-unit voltage of each of `nodes`; NaN where a bus has no base.
    fn voltages<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let values = self.lock(py)?.voltages().map_err(raised)?;
        array(py, values)
    }

    /// A NumPy array of the complex voltage to earth of each of `nodes`, in volts.
    fn phasors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let values = self.lock(py)?.phasors().map_err(raised)?;
        array(py, values)
    }

    /// The nodal admittance matrix in siemens, as a SciPy sparse array in the order of `nodes`.
    ///
    /// It has all but loads, generation and sources, with the present taps, steps and switches.
    /// With `of`, it has only the elements of those names or patterns.
    #[pyo3(signature = (of=None))]
    fn admittance<'py>(
        &self,
        py: Python<'py>,
        of: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let of = of.map(to_selection).transpose()?;
        let ybus = self.lock(py)?.admittance(of.as_ref()).map_err(raised)?;
        let rows = array(py, ybus.entries.iter().map(|it| it.0 as i64))?;
        let columns = array(py, ybus.entries.iter().map(|it| it.1 as i64))?;
        let siemens = array(py, ybus.entries.iter().map(|it| it.2))?;
        helper(py, "sparse")?.call1((ybus.order, rows, columns, siemens))
    }

    /// How voltages change for each kW and each kvar that is injected, with the controls frozen.
    ///
    /// `at` and `of` have names or patterns of devices, buses or nodes. The arrays have a column
    /// for each place in `at`, and a row for each voltage in `of`, or by default for each node, as
    /// customers have it: to the neutral, on a delta system to the next phase, and otherwise to earth.
    /// With `phasors`, they are the changes of `phasors()`.
    #[pyo3(signature = (at, of=None, *, phasors=false))]
    fn sensitivities<'py>(
        &self,
        py: Python<'py>,
        at: &Bound<'py, PyAny>,
        of: Option<&Bound<'py, PyAny>>,
        phasors: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (at, of) = (to_selection(at)?, of.map(to_selection).transpose()?);
        let flow = &mut *self.lock(py)?;
        if !phasors {
            to_python(py, py.detach(|| flow.sensitivities(&at, of.as_ref())).map_err(raised)?)
        } else if of.is_none() {
            to_python(py, py.detach(|| flow.phasor_sensitivities(&at)).map_err(raised)?)
        } else {
            Err(errors::input("`phasors` has a row for every node, so it does not go with `of`"))
        }
    }

    /// The buses, branches and devices on the way to a bus or device: from `start`, or else from
    /// the source.
    #[pyo3(signature = (to, start=None))]
    fn path<'py>(
        &self,
        py: Python<'py>,
        to: &str,
        start: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let part = self.lock(py)?.connections().path(to, start).map_err(raised)?;
        record(py, "GridPart", &part)
    }

    /// The buses, branches and devices that the source feeds only through a branch or a bus.
    fn downstream<'py>(&self, py: Python<'py>, of: &str) -> PyResult<Bound<'py, PyAny>> {
        let part = self.lock(py)?.connections().downstream(of).map_err(raised)?;
        record(py, "GridPart", &part)
    }

    /// A networkx `MultiGraph` of the buses, with an edge for each branch, keyed by its name. The
    /// tables' columns are its attributes. Open branches are left out unless `open` is true.
    #[pyo3(signature = (*, open=false))]
    fn graph<'py>(&self, py: Python<'py>, open: bool) -> PyResult<Bound<'py, PyAny>> {
        helper(py, "feeder_graph")?.call1((self.buses(py)?, self.branches(py)?, open))
    }

    /// What its files say, and what has happened to it so far, that was perhaps not meant.
    #[getter]
    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        Ok([self.warnings.clone(), self.lock(py)?.grid().warnings(Time::ZERO).lines()].concat())
    }

    /// The names of all nodes, such as "671.1".
    #[getter]
    fn nodes(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        Ok(self.lock(py)?.nodes())
    }

    /// A `pyarrow.Table` of the buses.
    #[getter]
    fn buses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        table(py, "buses", &self.lock(py)?.connections().buses)
    }

    /// A `pyarrow.Table` of the lines, switches and transformers.
    #[getter]
    fn branches<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        table(py, "branches", &self.lock(py)?.connections().branches)
    }

    /// A `pyarrow.Table` of the loads, units, sources, shunts and controllers.
    #[getter]
    fn devices<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        table(py, "devices", &self.lock(py)?.connections().devices)
    }
}
