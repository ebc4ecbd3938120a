//! Whether a frame survives noise and the other frames on its channel.

use gridloom_core::Time;
use gridloom_core::network::LossCause;

use super::Lorawan;
use super::phy::{DEVICE_NOISE_DBM, GATEWAY_NOISE_DBM, SpreadingFactor};
use crate::impairments::Impairments;
use crate::packet::medium::{Medium, Port};
use crate::radio::{Burst, from_db, to_db};

/// Within a band, the channel of the second receive window.
pub(super) const SECOND_WINDOW_CHANNEL: u32 = super::CHANNELS_IN_A_BAND - 1;
/// Downlinks have their chirps inverted, so they meet no uplink. The first window's channel is
/// therefore numbered this much above the uplink's.
pub(super) const FIRST_WINDOW_OFFSET: u32 = SECOND_WINDOW_CHANNEL / 2;

impl Lorawan {
    /// The weakest frame that a port can take, with its steady noise and `jamming_mw` more.
    #[inline]
    pub(super) fn sensitivity_dbm(
        &self,
        port: Port,
        factor: SpreadingFactor,
        jamming_mw: f64,
    ) -> f64 {
        let (quiet_dbm, floor_dbm) = if self.is_gateway(port) {
            (factor.gateway_sensitivity_dbm(), GATEWAY_NOISE_DBM)
        } else {
            (factor.device_sensitivity_dbm(), DEVICE_NOISE_DBM)
        };
        match self.budgets.steady_noise_mw(port) + jamming_mw {
            0.0 => quiet_dbm,
            noise_mw => quiet_dbm + to_db(1.0 + noise_mw / from_db(floor_dbm)),
        }
    }

    /// The power of a frame at `port`.
    #[inline]
    fn dbm(&self, burst: &Burst, port: Port, impairments: &Impairments) -> f64 {
        let dbm = self.budgets.dbm(burst.sender, port, burst.start, impairments);
        if burst.channel % super::CHANNELS_IN_A_BAND != SECOND_WINDOW_CHANNEL {
            return dbm;
        }
        let settings = self.settings(burst.sender);
        let power_dbm = |built_dbm| impairments.tx_power_dbm(self.node(burst.sender), built_dbm);
        dbm - power_dbm(settings.tx_power_dbm) + power_dbm(settings.rx2_tx_power_dbm)
    }

    /// Why `port`, which has listened to all of a frame, does not have it.
    ///
    /// Interference counts by its energy during the frame, for each spreading factor apart.
    pub(super) fn decode(
        &self,
        burst: &Burst,
        port: Port,
        impairments: &Impairments,
    ) -> Result<(), LossCause> {
        let (factor, duration) =
            (SpreadingFactor(burst.mode), (burst.end - burst.start).secs_f64());
        let (dbm, mut jamming_mw) = (self.dbm(burst, port, impairments), 0.0);
        self.budgets.jamming(port, [burst.start, burst.end], |[start, end]: [Time; 2], mw| {
            jamming_mw += mw * (end - start).secs_f64() / duration;
        });
        if impairments.is_down(self.node(port))
            || dbm < self.sensitivity_dbm(port, factor, jamming_mw)
        {
            return Err(LossCause::NotHeard);
        }
        let mut interference_mw = [0.0; SpreadingFactor::ALL.len()];
        for other in self.bursts.overlapping(burst) {
            let other_dbm = self.dbm(other, port, impairments);
            let is_rival =
                other.mode == burst.mode && other_dbm >= self.sensitivity_dbm(port, factor, 0.0);
            if is_rival && !self.settings(port).capture {
                return Err(LossCause::Collision);
            }
            interference_mw[usize::from(other.mode)] +=
                from_db(other_dbm) * other.overlap(burst).secs_f64() / duration;
        }
        let destroys = |(other, mw): (SpreadingFactor, f64)| {
            mw > 0.0 && dbm - to_db(mw) < factor.isolation_db(other)
        };
        if SpreadingFactor::ALL.into_iter().zip(interference_mw).any(destroys) {
            return Err(LossCause::Collision);
        }
        Ok(())
    }
}
