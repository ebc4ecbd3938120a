//! The measuring elements of a fuse, recloser or relay: how long each takes in one solved state.

use num_complex::Complex64;
use smallvec::SmallVec;

use crate::circuit::{
    Circuit, Direction, Overcurrent, ProtectionKind, ProtectiveDevice, TerminalId,
};
use crate::solver::{ROTATION, Solution, magnitude};

/// Each element's time to order a trip; `None` unless it has picked up. A fuse's are its phases'.
pub type OperatingTimes = SmallVec<[Option<f64>; 8]>;

type Phasors = SmallVec<[Complex64; 4]>;

/// The phase currents that a device measures.
pub fn currents(device: &ProtectiveDevice, circuit: &Circuit, solution: &dyn Solution) -> Phasors {
    let at = measuring_point(device);
    (0..circuit.element(at.element).phases).map(|phase| solution.current(at, phase)).collect()
}

/// OpenDSS measures a fuse's current at the first terminal, whichever it is said to monitor.
pub fn measuring_point(device: &ProtectiveDevice) -> TerminalId {
    if device.kind == ProtectionKind::Fuse {
        device.monitored.element.first_terminal()
    } else {
        device.monitored
    }
}

fn voltages(at: TerminalId, circuit: &Circuit, solution: &dyn Solution) -> Phasors {
    let element = circuit.element(at.element);
    let terminal = &element.terminals[at.terminal];
    let nodes = &terminal.nodes[..element.phases];
    nodes.iter().map(|&node| solution.voltage(terminal.bus, node)).collect()
}

/// The lowest and the highest phase voltage at a device, in volts to earth.
pub fn voltage_range(
    device: &ProtectiveDevice,
    circuit: &Circuit,
    solution: &dyn Solution,
) -> [f64; 2] {
    let volts = voltages(device.monitored, circuit, solution).into_iter().map(magnitude);
    volts.fold([f64::INFINITY, 0.0], |[low, high], volts| [low.min(volts), high.max(volts)])
}

/// Whether a fault lies into the element: V₁ I₁* is within 90° of 45°. With fewer than three phases
/// their own products are added.
pub fn is_forward(device: &ProtectiveDevice, circuit: &Circuit, solution: &dyn Solution) -> bool {
    let volts = voltages(measuring_point(device), circuit, solution);
    let amps = currents(device, circuit, solution);
    let power: Complex64 = if volts.len() == 3 {
        // The conductors need not be listed in the order of rotation.
        let sequence = |it: &Phasors, turn: Complex64| it[0] + it[1] * turn + it[2] * turn.conj();
        let [one, other] =
            [ROTATION, ROTATION.conj()].map(|turn| magnitude(sequence(&volts, turn)));
        let turn = if one >= other { ROTATION } else { ROTATION.conj() };
        sequence(&volts, turn) * sequence(&amps, turn).conj()
    } else {
        volts.iter().zip(&amps).map(|(volts, amps)| volts * amps.conj()).sum()
    };
    power.re + power.im > 0.0
}

/// For a device that has reclosed `shots` times. The device's delay is still to be added.
pub fn operating_times(
    device: &ProtectiveDevice,
    circuit: &Circuit,
    solution: &dyn Solution,
    shots: usize,
) -> OperatingTimes {
    let is_instant = |unit: &Overcurrent, amps: Complex64| {
        shots == 0 && unit.instant_a.is_some_and(|least| magnitude(amps) >= least)
    };
    let time_s = |unit: &Overcurrent, amps: Complex64| {
        let curve = if shots < device.fast_shots { &unit.fast } else { &unit.delayed };
        let is_overridden = device.instant_overrides_curve && is_instant(unit, amps);
        let least_s = if is_overridden { device.instant_s } else { 0.0 };
        curve.seconds(magnitude(amps)).map(|seconds| seconds.max(least_s))
    };
    let amps = currents(device, circuit, solution);
    let mut times: OperatingTimes = amps.iter().map(|&amps| time_s(&device.phase, amps)).collect();
    if device.kind == ProtectionKind::Fuse {
        return times;
    }
    let earth_amps = amps.iter().sum();
    times.push(time_s(&device.ground, earth_amps));
    // It has a timer of its own, so a current that passes it only briefly leaves the curves' sums alone.
    if device.phase.instant_a.or(device.ground.instant_a).is_some() {
        let has_picked_up = is_instant(&device.ground, earth_amps)
            || amps.iter().any(|&amps| is_instant(&device.phase, amps));
        times.push(has_picked_up.then_some(device.instant_s));
    }
    if let Some(direction) = device.direction
        && times.iter().any(Option::is_some)
        && is_forward(device, circuit, solution) != (direction == Direction::Forward)
    {
        times.fill(None);
    }
    if !(device.undervoltage.is_empty() && device.overvoltage.is_empty()) {
        let [low, high] = voltage_range(device, circuit, solution);
        times.extend(device.undervoltage.iter().map(|&[volts, s]| (low < volts).then_some(s)));
        times.extend(device.overvoltage.iter().map(|&[volts, s]| (high > volts).then_some(s)));
    }
    if let Some([kw, seconds]) = device.reverse_power {
        times.push((-solution.power(device.monitored).re > kw).then_some(seconds));
    }
    times
}
