//! Faults, attacks and control: checks a change, and passes it to all that it concerns.

use gridloom_core::network::NetworkChange;
use gridloom_core::{EffectId, NodeId};

use super::PacketNetwork;
use super::forwarding::Errand;
use crate::description::Link;
use crate::impairments::Turn;
use crate::radio::{Position, TX_POWERS_DBM};

impl PacketNetwork {
    pub(super) fn check(&self, change: &NetworkChange) -> Result<(), String> {
        check_values(change)?;
        let name = |node: NodeId| &self.names[node.index()];
        let lacking = match *change {
            NetworkChange::Route { node, to, .. } if node == to => {
                return Err(format!("`{}` needs no route to itself", name(node)));
            }
            NetworkChange::Route { node, via, .. } => {
                return match self.routes.can_override(node, via, &self.media) {
                    true => Ok(()),
                    false => Err(format!("`{}` is not a neighbour of `{}`", name(via), name(node))),
                };
            }
            NetworkChange::Cut([a, b]) | NetworkChange::Degrade { between: [a, b], .. } => {
                let hop = match *change {
                    NetworkChange::Degrade { rate_bps: Some(_), .. } => {
                        "wired link, whose rate could change,"
                    }
                    NetworkChange::Degrade { attenuation_db: 0.0, .. } | NetworkChange::Cut(_) => {
                        "link or radio hop"
                    }
                    _ => "radio hop, which could be attenuated,",
                };
                format!("there is no {hop} between `{}` and `{}`", name(a), name(b))
            }
            NetworkChange::TxPower { node, .. } => format!("`{}` has no radio", name(node)),
            NetworkChange::Jam { .. } => "the network has no radio to jam".to_owned(),
            _ => return Ok(()),
        };
        let possible = self.media.iter().any(|medium| medium.is_subject_to(change));
        if possible { Ok(()) } else { Err(lacking) }
    }

    pub(super) fn apply(&mut self, turn: Turn, effect: EffectId, change: &NetworkChange) {
        let now = self.cx.now;
        self.compromises.apply(turn, effect, change);
        self.routes.set_override(turn, effect, change, &self.media);
        // Routes count hops, so a hop that is only slower or lossier leaves them alone.
        if self.cx.impairments.apply(turn, effect, change)
            && !matches!(change, NetworkChange::Degrade { attenuation_db: 0.0, .. })
        {
            let errand = Errand::Converge(turn, effect, Box::new(change.clone()));
            self.errands.push(now + self.convergence, errand);
        }
        for medium in &mut self.media {
            medium.change(turn, effect, change, &mut self.cx);
        }
        self.ask_media();
        if let (Turn::Begin, &NetworkChange::Disconnect(node)) = (turn, change) {
            self.aodv.switch_off(now, node);
        }
    }
}

/// Tells why a rate, power or place is beyond what links and radios have.
pub fn check_values(change: &NetworkChange) -> Result<(), String> {
    let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
    let power =
        |dbm| require(TX_POWERS_DBM.contains(dbm), "a power must be from -100dBm to 100dBm");
    match change {
        NetworkChange::Degrade { rate_bps: Some(rate), .. } => {
            require(Link::RATES_BPS.contains(rate), "a rate must be from 1bps to 10000Gbps")
        }
        NetworkChange::TxPower { dbm, .. } => power(dbm),
        NetworkChange::Jam { position, dbm, .. } => {
            Position::from_coordinates(position).and(power(dbm))
        }
        _ => Ok(()),
    }
}
