//! Queues what fuses, reclosers and relays do in a snapshot or in a script's solve.

use super::ControlRound;
use super::queue::{Action, Operation};
use crate::circuit::ProtectionKind;
use crate::protection::operating_times;

#[derive(Default)]
pub struct RelayState {
    /// The ticket of each phase's blowing, or of the opening and the reclosing.
    tickets: Vec<Option<u64>>,
    /// How many times it has reclosed.
    shots: usize,
}

impl RelayState {
    pub fn sample(&mut self, index: usize, round: &mut ControlRound<'_>) {
        let state = round.equipment.state();
        let device = &state.circuit().protection[index];
        let (monitored, switched) = (device.monitored.element, device.switched.element);
        if !(device.enabled && state.is_enabled(monitored) && state.is_enabled(switched)) {
            return;
        }
        let phases = state.circuit().element(switched).phases;
        let (times, delay_s) =
            (operating_times(device, state.circuit(), round.solver, self.shots), device.delay_s);
        let open = state.switch_mask(device.switched);
        let is_open = |phase: usize| open >> phase & 1 == 1;
        if device.kind == ProtectionKind::Fuse {
            for (phase, time_s) in times.into_iter().enumerate().take(phases) {
                let after_s = time_s.map(|time_s| time_s + delay_s).filter(|_| !is_open(phase));
                self.arm(phase, after_s, Action::Protect(index, Operation::Blow(phase)), round);
            }
        } else if !(0..phases).any(is_open) {
            let open_s = times.into_iter().flatten().reduce(f64::min).map(|it| it + delay_s);
            let interval_s = device.reclose_s.get(self.shots).copied();
            // What has tripped a voltage relay does not go away in a snapshot.
            let interval_s = interval_s.filter(|_| device.clears_faults());
            let reclose_s = open_s.zip(interval_s).map(|(open, interval)| open + interval);
            self.arm(0, open_s, Action::Protect(index, Operation::Open), round);
            self.arm(1, reclose_s, Action::Protect(index, Operation::Reclose), round);
        }
    }

    /// Queues an action once it has a time, and withdraws it when it no longer does.
    fn arm(
        &mut self,
        slot: usize,
        after_s: Option<f64>,
        action: Action,
        round: &mut ControlRound<'_>,
    ) {
        if after_s.is_some() && self.tickets.len() <= slot {
            self.tickets.resize(slot + 1, None);
        }
        let Some(ticket) = self.tickets.get_mut(slot) else { return };
        match (after_s, *ticket) {
            (Some(seconds), None) => *ticket = Some(round.queue_after(seconds, action)),
            (None, Some(waiting)) => {
                round.queue.withdraw(waiting);
                *ticket = None;
            }
            _ => {}
        }
    }

    pub fn operate(&mut self, index: usize, operation: Operation, round: &mut ControlRound<'_>) {
        let at = round.equipment.circuit().protection[index].switched;
        match operation {
            Operation::Blow(phase) => {
                self.tickets[phase] = None;
                round.equipment.switch_poles(at, 1 << phase, true);
            }
            Operation::Open => {
                self.tickets[0] = None;
                round.equipment.switch(at, true);
            }
            Operation::Reclose => {
                (self.tickets[1], self.shots) = (None, self.shots + 1);
                round.equipment.switch(at, false);
            }
        }
    }
}
