//! One attempt at a frame: RTS, CTS, data and ACK, and what follows if an answer does not come.
#![expect(
    clippy::inline_always,
    reason = "together these save a Wi-Fi frame a twentieth of its time"
)]

use gridloom_core::Time;
use gridloom_core::network::LossCause;

use super::{PendingFrame, State, Station};
use crate::packet::medium::{Arrival, Context, Frame, Link, Port, Report};
use crate::packet::queue::Queued;
use crate::packet::wifi::Wifi;
use crate::packet::wifi::frame::{FrameKind, Transmission};
use crate::packet::wifi::phy::{CW_MAX, RTS_BYTES, WifiPhy};
use crate::radio::AirFrame;
use crate::spec::RateControl;

/// Attempts at an RTS, or at data without one.
const SHORT_RETRY_LIMIT: u8 = 7;
/// Attempts at data after a CTS.
const LONG_RETRY_LIMIT: u8 = 4;

impl Wifi {
    #[inline]
    pub(super) fn phy_of(&self, port: Port) -> &'static WifiPhy {
        self.stations[port as usize].phy
    }

    #[inline(always)]
    pub(super) fn prepare_data(&mut self, port: Port) {
        let station = &self.stations[port as usize];
        let Some(PendingFrame { queued: Queued { frame, .. }, propagation_delay, .. }) =
            station.current
        else {
            return;
        };
        let network = &self.networks[station.network];
        let phy = station.phy;
        let mode = match network.settings.rate_control {
            RateControl::Fixed => network.top_mode,
            RateControl::Aarf => station.rates.get(&frame.peer).map_or(0, |aarf| aarf.mode),
        };
        let acknowledgement = phy.sifs + phy.mode(mode).ack_time;
        self.channel.on_air[port as usize] = Transmission {
            kind: FrameKind::Data,
            mode,
            to: frame.peer,
            airtime: phy.airtime(mode, frame.bytes),
            propagation_delay,
            nav_duration: if frame.is_broadcast() { Time::ZERO } else { acknowledgement },
            ..Transmission::default()
        };
    }

    /// Puts the frame that `on_air` holds on the air.
    pub(super) fn transmit(&mut self, port: Port, cx: &mut Context) {
        let station = &mut self.stations[port as usize];
        let network = &mut self.networks[station.network];
        let phy = station.phy;
        let neighbourhood = self.coverage.prepare(port, &cx.impairments, cx.now);
        let frame = &mut self.channel.on_air[port as usize];
        frame.start = cx.now;
        if frame.to == Frame::BROADCAST {
            frame.propagation_delay = neighbourhood.farthest;
        }
        let kind = frame.kind;
        let to = frame.to;
        let end = frame.end();
        let arrives = frame.end() + frame.propagation_delay;
        station.state = State::Sending;
        station.counters.frames += u64::from(kind == FrameKind::Data);
        network.airtime += end.saturating_sub(network.sending_until.max(cx.now));
        network.sending_until = network.sending_until.max(end);
        self.channel.begin(port, &neighbourhood.listeners, phy);
        self.channel.timers.set(port, arrives);
        if matches!(kind, FrameKind::Ack | FrameKind::Cts) {
            let initiator = &mut self.stations[to as usize];
            let began = self.channel.radios[to as usize].receiver.receiving_since(port);
            let in_time = |at: Time| at + phy.payload_offset <= self.channel.timers.get(to);
            if initiator.state == State::AwaitingResponse && began.is_some_and(in_time) {
                initiator.state = State::ReceivingResponse;
                self.channel.timers.set(to, arrives + Time::TICK);
            }
        }
    }

    /// A frame's last bit has reached its addressee.
    pub(super) fn end_frame(&mut self, port: Port, cx: &mut Context) {
        let frame = self.channel.on_air[port as usize];
        if frame.to == Frame::BROADCAST {
            return self.end_broadcast(port, cx);
        }
        let station = &mut self.stations[port as usize];
        let phy = station.phy;
        let (listeners, mut received) = (&self.coverage.neighbourhood(port).listeners, false);
        self.channel.end(port, listeners, cx.now, phy, |_| received = true);
        if matches!(frame.kind, FrameKind::Data | FrameKind::Rts) {
            station.state = State::AwaitingResponse;
            let mut timeout = phy.response_timeout();
            let round_trip = frame.propagation_delay * 2;
            // Outdoor radios are set up for the length of their hops.
            if round_trip > phy.slot && self.networks[station.network].settings.extends_ack_timeout
            {
                timeout += round_trip;
            }
            self.channel.timers.set(port, (frame.end() + timeout).max(cx.now));
        } else {
            self.resume_contention(port, cx.now);
        }
        if received && passes_impairments(&mut self.stations, port, frame.to, cx) {
            match frame.kind {
                FrameKind::Data => self.on_data(port, &frame, cx),
                FrameKind::Rts => self.on_rts(port, &frame, cx),
                _ if self.stations[frame.to as usize].state != State::ReceivingResponse => {}
                FrameKind::Cts => self.on_cts(frame.to, cx),
                FrameKind::Ack => self.succeed(frame.to, cx.now),
            }
        }
    }

    fn end_broadcast(&mut self, port: Port, cx: &mut Context) {
        let frame = self.channel.on_air[port as usize];
        let (stations, now) = (&mut self.stations, cx.now);
        let station = &stations[port as usize];
        let current = station.current.expect("only data is broadcast");
        let from = station.node;
        let network = station.network;
        let packet = current.queued.frame.packet;
        let latency = current.latency(station.free_since, &frame, now);
        let phy = station.phy;
        self.channel.end(port, &self.coverage.neighbourhood(port).listeners, now, phy, |peer| {
            if stations[peer as usize].network == network
                && passes_impairments(stations, port, peer, cx)
            {
                let link = Link { from, to: stations[peer as usize].node, port, peer };
                cx.reports.push(Report::BroadcastReceived(Arrival {
                    packet,
                    link,
                    retries: 0,
                    latency,
                }));
            }
        });
        cx.reports.push(Report::BroadcastEnded { packet, from });
        self.succeed(port, now);
    }

    #[inline]
    fn on_data(&mut self, sender: Port, data: &Transmission, cx: &mut Context) {
        let to = self.stations[data.to as usize].node;
        let station = &mut self.stations[sender as usize];
        if let Some(current) = &mut station.current
            && !std::mem::replace(&mut current.arrived, true)
        {
            cx.reports.push(Report::Arrived(Arrival {
                packet: current.queued.frame.packet,
                link: Link { from: station.node, to, port: sender, peer: data.to },
                retries: current.retries,
                latency: current.latency(station.free_since, data, cx.now),
            }));
        }
        self.respond(FrameKind::Ack, sender, data, cx);
    }

    #[inline]
    fn on_rts(&mut self, sender: Port, rts: &Transmission, cx: &mut Context) {
        if self.channel.radios[rts.to as usize].mac.nav_is_clear(cx.now) {
            self.respond(FrameKind::Cts, sender, rts, cx);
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
    fn respond(
        &mut self,
        kind: FrameKind,
        initiator: Port,
        frame: &Transmission,
        cx: &mut Context,
    ) {
        match self.stations[frame.to as usize].state {
            State::Contending => {}
            State::AwaitingResponse | State::ReceivingResponse => self.fail(frame.to, cx),
            State::Sifs | State::Sending => return,
        }
        let phy = self.phy_of(frame.to);
        let (mode, airtime) = (phy.mode(frame.mode).control, phy.mode(frame.mode).ack_time);
        let (propagation_delay, nav_duration) =
            (frame.propagation_delay, frame.nav_duration.saturating_sub(phy.sifs + airtime));
        let blank = Transmission::default();
        let respond = Transmission {
            kind,
            mode,
            to: initiator,
            airtime,
            propagation_delay,
            nav_duration,
            ..blank
        };
        self.channel.on_air[frame.to as usize] = respond;
        self.send_after_sifs(frame.to, cx.now);
    }

    #[inline(always)]
    fn send_after_sifs(&mut self, port: Port, now: Time) {
        self.stations[port as usize].state = State::Sifs;
        self.channel.radios[port as usize].mac.armed = false;
        self.channel.timers.set(port, now + self.phy_of(port).sifs);
    }

    #[inline(always)]
    fn succeed(&mut self, port: Port, now: Time) {
        let station = &mut self.stations[port as usize];
        let network = &self.networks[station.network];
        let frame = station.current.take().expect("an ACK is for a frame").queued.frame;
        if network.settings.rate_control == RateControl::Aarf && !frame.is_broadcast() {
            station.rates.entry(frame.peer).or_default().succeed(network.top_mode);
        }
        station.cw = station.phy.cw_min;
        station.free_since = now;
        self.end_attempt(port, now);
    }

    /// The CTS or ACK has not come.
    pub(super) fn fail(&mut self, port: Port, cx: &mut Context) {
        let Transmission { kind, to: peer, .. } = self.channel.on_air[port as usize];
        let peer_node = self.stations[peer as usize].node;
        let station = &mut self.stations[port as usize];
        let network = &self.networks[station.network];
        if network.settings.rate_control == RateControl::Aarf && kind == FrameKind::Data {
            station.rates.entry(peer).or_default().fail();
        }
        let current = station.current.as_mut().expect("an answer is awaited for a frame");
        current.retries += 1;
        if kind == FrameKind::Data && current.protected {
            current.long_retries += 1
        } else {
            current.short_retries += 1
        }
        if current.short_retries < SHORT_RETRY_LIMIT && current.long_retries < LONG_RETRY_LIMIT {
            station.cw = (2 * station.cw + 1).min(CW_MAX);
        } else {
            let outage = cx.impairments.outage(station.node, peer_node);
            station.abandon(outage.unwrap_or((LossCause::RetryLimit, station.node)), port, cx);
            station.cw = station.phy.cw_min;
        }
        self.channel.radios[port as usize].mac.defer_until(cx.now);
        self.end_attempt(port, cx.now);
    }
}

/// The RTS that reserves the medium for `data`.
pub(super) fn request_to_send(data: &Transmission, phy: &WifiPhy) -> Transmission {
    let (mode, cts_time) = (phy.mode(data.mode).control, phy.mode(data.mode).ack_time);
    let until_data = phy.sifs * 2 + cts_time;
    Transmission {
        kind: FrameKind::Rts,
        mode,
        airtime: phy.airtime(mode, RTS_BYTES),
        nav_duration: until_data + data.airtime + data.nav_duration,
        nav_timeout: until_data + phy.payload_offset + phy.slot * 2,
        ..*data
    }
}

/// Whether a frame that has survived the air also gets past what is impaired.
#[inline]
fn passes_impairments(stations: &mut [Station], from: Port, to: Port, cx: &Context) -> bool {
    if !cx.impairments.any() {
        return true;
    }
    let [a, b] = [from, to].map(|port| stations[port as usize].node);
    let loss = cx.impairments.degradation(a, b).loss;
    cx.impairments.outage(a, b).is_none()
        && !(loss > 0.0 && stations[to as usize].random.chance(loss))
}
