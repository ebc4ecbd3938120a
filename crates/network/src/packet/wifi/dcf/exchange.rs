//! One attempt at a frame: RTS, CTS, data and ACK, and what follows if an answer does not come.

use gridloom_core::Time;
use gridloom_core::network::LossCause;

use super::{Current, Phase, Station};
use crate::packet::medium::{Arrival, Context, Frame, Port, Report, Way};
use crate::packet::queue::Queued;
use crate::packet::wifi::Wifi;
use crate::packet::wifi::ether::{Kind, Transmission};
use crate::packet::wifi::phy::{DATA_OVERHEAD, MAX_WINDOW, Phy, RTS_BYTES};
use crate::spec::RateControl;

/// Attempts at an RTS, or at data without one.
const SHORT_RETRY_LIMIT: u8 = 7;
/// Attempts at data after a CTS.
const LONG_RETRY_LIMIT: u8 = 4;

impl Wifi {
    #[inline(always)]
    pub(super) fn phy_of(&self, port: Port) -> &'static Phy {
        self.stations[port as usize].phy
    }

    #[inline(always)]
    pub(super) fn prepare_data(&mut self, port: Port) {
        let station = &self.stations[port as usize];
        let Some(Current { queued: Queued { frame, .. }, flight, .. }) = station.current else {
            return;
        };
        let network = &self.networks[station.network];
        let phy = station.phy;
        let mode = match network.settings.rate_control {
            RateControl::Fixed => network.top_mode,
            RateControl::Aarf => station.rates.get(&frame.peer).map_or(0, |aarf| aarf.mode),
        };
        let acknowledgement = phy.sifs + phy.mode(mode).ack_time;
        self.ether.on_air[port as usize] = Transmission {
            kind: Kind::Data,
            mode,
            to: frame.peer,
            airtime: phy.airtime(mode, frame.bytes + DATA_OVERHEAD),
            flight,
            reserves: if frame.is_broadcast() { Time::ZERO } else { acknowledgement },
            ..Transmission::default()
        };
    }

    /// Puts the frame that `on_air` holds on the air.
    pub(super) fn transmit(&mut self, port: Port, cx: &mut Context) {
        let station = &mut self.stations[port as usize];
        let network = &mut self.networks[station.network];
        let phy = station.phy;
        let audience = self.coverage.prepare(port, &cx.impairments, cx.now);
        let frame = &mut self.ether.on_air[port as usize];
        frame.start = cx.now;
        if frame.to == Frame::EVERYONE {
            frame.flight = audience.farthest;
        }
        let (kind, to, end, arrives) =
            (frame.kind, frame.to, frame.end(), frame.end() + frame.flight);
        station.phase = Phase::Sending;
        station.meter.frames += u64::from(kind == Kind::Data);
        network.airtime += end.saturating_sub(network.sending_until.max(cx.now));
        network.sending_until = network.sending_until.max(end);
        self.ether.begin(port, &audience.listeners, phy);
        self.ether.timers.set(port, arrives);
        if matches!(kind, Kind::Ack | Kind::Cts) {
            let asker = &mut self.stations[to as usize];
            let began = self.ether.ears[to as usize].receiving_since(port);
            let in_time = |at: Time| at + phy.payload_offset <= self.ether.timers.get(to);
            if asker.phase == Phase::Waiting && began.is_some_and(in_time) {
                asker.phase = Phase::Answered;
                self.ether.timers.set(to, arrives + Time::TICK);
            }
        }
    }

    /// A frame's last bit has reached its addressee.
    pub(super) fn end_frame(&mut self, port: Port, cx: &mut Context) {
        let frame = self.ether.on_air[port as usize];
        if frame.to == Frame::EVERYONE {
            return self.end_broadcast(port, cx);
        }
        let station = &mut self.stations[port as usize];
        let phy = station.phy;
        let (listeners, mut received) = (&self.coverage.audience(port).listeners, false);
        self.ether.end(port, listeners, cx.now, phy, |_| received = true);
        if matches!(frame.kind, Kind::Data | Kind::Rts) {
            station.phase = Phase::Waiting;
            self.ether.timers.set(port, (frame.end() + phy.answer_timeout()).max(cx.now));
        } else {
            self.become_free(port, cx.now);
        }
        if received && passes(&mut self.stations, port, frame.to, cx) {
            match frame.kind {
                Kind::Data => self.on_data(port, &frame, cx),
                Kind::Rts => self.on_rts(port, &frame, cx),
                _ if self.stations[frame.to as usize].phase != Phase::Answered => {}
                Kind::Cts => self.on_cts(frame.to, cx),
                Kind::Ack => self.succeed(frame.to, cx.now),
            }
        }
    }

    #[inline(never)]
    fn end_broadcast(&mut self, port: Port, cx: &mut Context) {
        let frame = &{ self.ether.on_air[port as usize] };
        let (stations, now) = (&mut self.stations, cx.now);
        let station = &stations[port as usize];
        let current = station.current.expect("only data is broadcast");
        let (from, network, packet) = (station.node, station.network, current.queued.frame.packet);
        let passage = current.passage(station.free_since, frame, now);
        let phy = station.phy;
        self.ether.end(port, &self.coverage.audience(port).listeners, now, phy, |peer| {
            if stations[peer as usize].network == network && passes(stations, port, peer, cx) {
                let way = Way { from, to: stations[peer as usize].node, port, peer };
                cx.reports.push(Report::Heard(Arrival { packet, way, retries: 0, passage }));
            }
        });
        cx.reports.push(Report::BroadcastEnded { packet, from });
        self.succeed(port, now);
    }

    #[inline(always)]
    fn on_data(&mut self, sender: Port, data: &Transmission, cx: &mut Context) {
        let to = self.stations[data.to as usize].node;
        let station = &mut self.stations[sender as usize];
        if let Some(current) = &mut station.current
            && !std::mem::replace(&mut current.arrived, true)
        {
            cx.reports.push(Report::Arrived(Arrival {
                packet: current.queued.frame.packet,
                way: Way { from: station.node, to, port: sender, peer: data.to },
                retries: current.retries,
                passage: current.passage(station.free_since, data, cx.now),
            }));
        }
        self.answer(Kind::Ack, sender, data, cx);
    }

    #[inline(always)]
    fn on_rts(&mut self, sender: Port, rts: &Transmission, cx: &mut Context) {
        if self.ether.ears[rts.to as usize].nav_is_clear(cx.now) {
            self.answer(Kind::Cts, sender, rts, cx);
        }
    }

    fn on_cts(&mut self, port: Port, cx: &mut Context) {
        let current = self.stations[port as usize].current.as_mut().expect("an RTS is for a frame");
        current.short_retries = 0;
        self.prepare_data(port);
        self.send_after_sifs(port, cx.now);
    }

    /// Has the addressee of `frame` answer it.
    #[inline(always)]
    fn answer(&mut self, kind: Kind, asker: Port, frame: &Transmission, cx: &mut Context) {
        match self.stations[frame.to as usize].phase {
            Phase::Free => {}
            Phase::Waiting | Phase::Answered => self.fail(frame.to, cx),
            Phase::Pausing | Phase::Sending => return,
        }
        let phy = self.phy_of(frame.to);
        let (mode, airtime) = (phy.mode(frame.mode).control, phy.mode(frame.mode).ack_time);
        let (flight, reserves) = (frame.flight, frame.reserves.saturating_sub(phy.sifs + airtime));
        let blank = Transmission::default();
        let answer = Transmission { kind, mode, to: asker, airtime, flight, reserves, ..blank };
        self.ether.on_air[frame.to as usize] = answer;
        self.send_after_sifs(frame.to, cx.now);
    }

    #[inline(always)]
    fn send_after_sifs(&mut self, port: Port, now: Time) {
        self.stations[port as usize].phase = Phase::Pausing;
        self.ether.ears[port as usize].armed = false;
        self.ether.timers.set(port, now + self.phy_of(port).sifs);
    }

    #[inline(always)]
    fn succeed(&mut self, port: Port, now: Time) {
        let station = &mut self.stations[port as usize];
        let network = &self.networks[station.network];
        let frame = station.current.take().expect("an ACK is for a frame").queued.frame;
        if network.settings.rate_control == RateControl::Aarf && !frame.is_broadcast() {
            station.rates.entry(frame.peer).or_default().succeed(network.top_mode);
        }
        (station.window, station.free_since) = (station.phy.min_window, now);
        self.end_attempt(port, now);
    }

    /// The CTS or ACK has not come.
    pub(super) fn fail(&mut self, port: Port, cx: &mut Context) {
        let Transmission { kind, to: peer, .. } = self.ether.on_air[port as usize];
        let peer_node = self.stations[peer as usize].node;
        let station = &mut self.stations[port as usize];
        let network = &self.networks[station.network];
        if network.settings.rate_control == RateControl::Aarf && kind == Kind::Data {
            station.rates.entry(peer).or_default().fail();
        }
        let current = station.current.as_mut().expect("an answer is awaited for a frame");
        current.retries += 1;
        match kind == Kind::Data && current.protected {
            true => current.long_retries += 1,
            false => current.short_retries += 1,
        }
        if current.short_retries < SHORT_RETRY_LIMIT && current.long_retries < LONG_RETRY_LIMIT {
            station.window = (2 * station.window + 1).min(MAX_WINDOW);
        } else {
            let barrier = cx.impairments.barrier(station.node, peer_node);
            station.abandon(barrier.unwrap_or((LossCause::RetryLimit, station.node)), port, cx);
            station.window = station.phy.min_window;
        }
        self.ether.ears[port as usize].defer_until(cx.now);
        self.end_attempt(port, cx.now);
    }
}

/// The RTS that reserves the medium for `data`.
pub(super) fn request_to_send(data: &Transmission, phy: &Phy) -> Transmission {
    let (mode, cts_time) = (phy.mode(data.mode).control, phy.mode(data.mode).ack_time);
    let until_data = phy.sifs * 2 + cts_time;
    Transmission {
        kind: Kind::Rts,
        mode,
        airtime: phy.airtime(mode, RTS_BYTES),
        reserves: until_data + data.airtime + data.reserves,
        reserves_tentatively: until_data + phy.payload_offset + phy.slot * 2,
        ..*data
    }
}

/// Whether a frame that has survived the air also gets past what is impaired.
#[inline(always)]
fn passes(stations: &mut [Station], from: Port, to: Port, cx: &Context) -> bool {
    if !cx.impairments.any() {
        return true;
    }
    let [a, b] = [from, to].map(|port| stations[port as usize].node);
    let loss = cx.impairments.degradation(a, b).loss;
    cx.impairments.barrier(a, b).is_none()
        && !(loss > 0.0 && stations[to as usize].random.chance(loss))
}
