//! Sources of noise that are on for a share of each period.

use gridloom_core::{EffectId, Time};

use super::ether::Ether;
use super::phy::Phy;
use crate::packet::medium::Port;
use crate::radio::DutyCycle;

#[derive(Default)]
pub(super) struct Jammers(Vec<Jammer>);

struct Jammer {
    effect: EffectId,
    /// The radios that it reaches, and its level at each.
    victims: Vec<(Port, f32)>,
    cycle: DutyCycle,
    on: bool,
    retired: bool,
}

impl Jammers {
    pub fn add(&mut self, effect: EffectId, victims: Vec<(Port, f32)>, cycle: DutyCycle) {
        self.0.push(Jammer { effect, victims, cycle, on: false, retired: false });
    }

    /// The next [`switch`](Self::switch) turns this jammer off for good.
    pub fn retire(&mut self, effect: EffectId) {
        self.0.iter_mut().for_each(|jammer| jammer.retired |= jammer.effect == effect);
    }

    /// Brings every jammer to its state at `now`, and returns when the next one switches.
    pub fn switch(
        &mut self,
        now: Time,
        ether: &mut Ether,
        phy_of: impl Fn(Port) -> &'static Phy,
    ) -> Time {
        let mut next = Time::MAX;
        for jammer in &mut self.0 {
            let (on, until) =
                if jammer.retired { (false, Time::MAX) } else { jammer.cycle.state(now) };
            if std::mem::replace(&mut jammer.on, on) != on {
                for &(port, noise) in &jammer.victims {
                    ether.disturb(port, noise.into(), on, now, phy_of(port));
                }
            }
            next = next.min(until);
        }
        self.0.retain(|jammer| !jammer.retired);
        next
    }
}
