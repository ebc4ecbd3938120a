//! The sequence of events, as it waits to be recorded.

use gridloom_core::Time;
use gridloom_core::grid::GridRecord;

use crate::circuit::{Overcurrent, ProtectiveDevice, TimeCurrentCurve};

/// A formula is drawn at so many currents, up to so many times its pickup.
const CURVE_POINTS: u32 = 32;
const CURVE_MULTIPLE: f64 = 100.0;

#[derive(Default)]
pub struct Log {
    /// What comes before each name: the feeder's, if there are several.
    pub prefix: String,
    pub records: Vec<GridRecord>,
}

pub fn device_name(device: &ProtectiveDevice) -> String {
    format!("{}.{}", device.kind.class(), device.name)
}

impl Log {
    pub fn operation(&mut self, at: Time, device: &str, action: impl Into<String>) {
        let device = format!("{}{device}", self.prefix);
        self.records.push(GridRecord::Operation { at, device, action: action.into() });
    }

    pub fn pickup(&mut self, at: Time, device: &ProtectiveDevice, [amps, earth_amps]: [f64; 2]) {
        let device = format!("{}{}", self.prefix, device_name(device));
        self.records.push(GridRecord::Pickup { at, device, amps, earth_amps });
    }

    /// The times from pickup to the open contacts, as a coordination chart shows them.
    pub fn curves(&mut self, device: &ProtectiveDevice) {
        let Overcurrent { fast: phase, delayed: slow_phase, instant_a: phase_instant } =
            &device.phase;
        let Overcurrent { fast: earth, delayed: slow_earth, instant_a: earth_instant } =
            &device.ground;
        let has_slow = device.fast_shots <= device.reclose_s.len();
        let curves = [
            ("phase", phase, *phase_instant, device.fast_shots > 0),
            ("earth", earth, *earth_instant, device.fast_shots > 0),
            ("phase delayed", slow_phase, None, has_slow),
            ("earth delayed", slow_earth, None, has_slow),
        ];
        for (curve, shape, instant_a, is_used) in curves {
            let mut points = sample(shape);
            if let Some(instant_a) = instant_a {
                let last_a = points.last().map_or(0.0, |point| point[0]).max(2.0 * instant_a);
                points.retain(|point| point[0] < instant_a);
                points.extend(shape.seconds(instant_a).map(|seconds| [instant_a, seconds]));
                points.extend([instant_a, last_a].map(|a| [a, device.instant_s]));
            }
            points.iter_mut().for_each(|point| point[1] += device.delay_s);
            if is_used && !points.is_empty() {
                let device = format!("{}{}", self.prefix, device_name(device));
                self.records.push(GridRecord::Curve { device, curve, points });
            }
        }
    }
}

fn sample(curve: &TimeCurrentCurve) -> Vec<[f64; 2]> {
    let Some(pickup_a) = curve.pickup_a() else { return Vec::new() };
    let mut amps: Vec<f64> = if let TimeCurrentCurve::Points(points) = curve {
        points.iter().map(|point| point[0]).collect()
    } else {
        // They lie closer near the pickup, where the curve bends most.
        let share = |k: u32| f64::from(k * (k + 1)) / f64::from(CURVE_POINTS * (CURVE_POINTS + 1));
        (1..CURVE_POINTS).map(|k| pickup_a * libm::pow(CURVE_MULTIPLE, share(k))).collect()
    };
    let last_a = pickup_a * CURVE_MULTIPLE;
    amps.extend(amps.last().is_some_and(|&amps| amps < last_a).then_some(last_a));
    amps.into_iter().filter_map(|amps| Some([amps, curve.seconds(amps)?])).collect()
}
