//! The simulator behind the classes of `gridloom.mosaik`.

use std::sync::{Mutex, MutexGuard};

use gridloom::mosaik::{Call, Role, Simulator};
use pyo3::prelude::*;

use crate::errors;
use crate::values::{from_payload, to_payload};

/// The calls that come before the run, whose errors are the input's.
const SETUP: [&str; 3] = ["init", "create", "setup_done"];

/// Answers mosaik's calls.
#[pyclass(frozen, module = "gridloom._native")]
pub struct Mosaik(Mutex<Simulator>);

impl Mosaik {
    fn lock(&self) -> PyResult<MutexGuard<'_, Simulator>> {
        self.0.try_lock().map_err(|_| errors::failed("the simulator is busy, or has crashed"))
    }
}

#[pymethods]
impl Mosaik {
    #[staticmethod]
    fn network() -> Mosaik {
        Mosaik(Mutex::new(Simulator::new(Role::Network, None)))
    }

    #[staticmethod]
    fn grid() -> Mosaik {
        Mosaik(Mutex::new(Simulator::new(Role::Grid, None)))
    }

    fn call<'py>(
        &self,
        name: &str,
        args: &Bound<'py, PyAny>,
        kwargs: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let call = Call { name: name.into(), args: to_payload(args)?, kwargs: to_payload(kwargs)? };
        let simulator = &mut *self.lock()?;
        match args.py().detach(|| simulator.call(&call)) {
            Ok(answer) => from_payload(args.py(), &answer),
            Err(why) if SETUP.contains(&name) => Err(errors::input(why)),
            Err(why) => Err(errors::failed(why)),
        }
    }

    fn take_warnings(&self) -> PyResult<Vec<String>> {
        Ok(self.lock()?.take_warnings())
    }
}
