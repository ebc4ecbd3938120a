//! `gridloom._native`: the compiled part of the Python package.
//!
//! `python/gridloom` wraps it, and `python/gridloom/_native.pyi` gives its types. The doc comments
//! of classes and methods here are their Python docstrings.

mod acting;
mod agent;
mod arrays;
mod context;
mod errors;
mod experiments;
mod falsifier;
mod faults;
mod feeder;
mod group;
mod message;
mod method_call;
mod model;
mod mosaik;
mod points;
mod run;
mod scenario;
mod scoped_context;
mod store;
mod tables;
mod tokens;
mod values;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Each payload is an allocation, and the system's allocator takes a tenth of a group's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `gridloom` command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| gridloom::cli::main(args))
}

/// The seconds in a time such as `"20ms"`.
#[pyfunction]
fn seconds(time: &Bound<'_, PyAny>) -> PyResult<f64> {
    Ok(values::to_time(time)?.secs_f64())
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    gridloom::python::install(gridloom::python::Interpreter {
        new_host: |seed| Box::new(agent::Host::new(seed)),
        run_trial: experiments::run_trial,
    });
    // An embedded interpreter may not know its program. `-P` keeps the working folder's modules out.
    if let Ok(python) = module.py().import("sys")?.getattr("executable")?.extract() {
        gridloom::set_own_command(python, ["-P", "-m", "gridloom"].map(OsString::from).into());
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("BUILD", gridloom::experiments::BUILD)?;
    module.add_class::<context::Context>()?;
    module.add_class::<context::Event>()?;
    module.add_class::<context::Stream>()?;
    module.add_class::<context::Timer>()?;
    module.add_class::<experiments::Experiment>()?;
    module.add_class::<experiments::Trials>()?;
    module.add_class::<falsifier::Intercepted>()?;
    module.add_class::<feeder::Feeder>()?;
    module.add_class::<group::GroupContext>()?;
    module.add_class::<group::Messages>()?;
    module.add_class::<message::Failure>()?;
    module.add_class::<message::Message>()?;
    module.add_class::<model::Network>()?;
    module.add_class::<mosaik::Mosaik>()?;
    module.add_class::<points::Points>()?;
    module.add_class::<run::Run>()?;
    module.add_class::<scenario::Scenario>()?;
    module.add_class::<store::MemoryResults>()?;
    module.add_class::<store::Table>()?;
    module.add_function(wrap_pyfunction!(acting::act_as, module)?)?;
    module.add_function(wrap_pyfunction!(experiments::axis_values, module)?)?;
    module.add_function(wrap_pyfunction!(faults::fault_study, module)?)?;
    module.add_function(wrap_pyfunction!(tables::attach_table, module)?)?;
    module.add_function(wrap_pyfunction!(tables::drop_unused_tables, module)?)?;
    module.add_function(wrap_pyfunction!(seconds, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
