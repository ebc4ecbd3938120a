//! Leaves out of a grid all that belongs to a run, and keeps what is installed.

use super::GridBuilder;
use crate::circuit::{ElementId, ShapeKind};
use crate::options::ControlMode;
use crate::spec::{EngineKind, GridSpec, OpenDssSpec};

pub(super) fn at_rest(spec: &GridSpec) -> GridSpec {
    GridSpec {
        engine: EngineKind::Native,
        opendss: OpenDssSpec::default(),
        shapes: Some(ShapeKind::None),
        trip_on_current: Some(false),
        profile: Vec::new(),
        sensor: Vec::new(),
        ..spec.clone()
    }
}

pub(super) fn bring_to_rest(grid: &mut GridBuilder<'_>) {
    grid.profiles.clear();
    for feeder in &mut grid.feeders {
        if feeder.controls != ControlMode::Off {
            feeder.controls = ControlMode::Static;
        }
        feeder.dynamics = Default::default();
        feeder.failures.clear();
        feeder.ride_through.clear();
        feeder.vehicles.iter_mut().for_each(|vehicle| vehicle.cancel_sessions());
        for turbine in &mut feeder.turbines {
            if let ElementId::Generator(index) = turbine.generator {
                turbine.available_kw = feeder.circuit.generators[index].kw;
            }
        }
    }
}
