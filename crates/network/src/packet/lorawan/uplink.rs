//! From a device to whichever gateways hear it: pure ALOHA, within a duty cycle.

use gridloom_core::Time;
use gridloom_core::network::LossCause;

use super::downlink::{SECOND_WINDOW_DELAY, Windows};
use super::phy::{Direction, SpreadingFactor};
use super::{Event, Lorawan};
use crate::packet::medium::{Arrival, Context, Frame, HopLatency, Medium, Port, Report};
use crate::packet::queue::{FrameQueue, Queued};
use crate::radio::Burst;

/// A receive window stays open for this many symbols, to find a preamble.
const WINDOW_SYMBOLS: u64 = 8;
/// ACK_TIMEOUT: a confirmed uplink is repeated 1 to 3 s after its second window.
const MIN_ACK_TIMEOUT: Time = Time::from_secs(1);
const ACK_TIMEOUT_SPREAD: Time = Time::from_secs(2);

/// The message that a device is sending.
pub(super) struct Uplink {
    frame: Frame,
    state: State,
    /// When it came to the head of the queue, and when its present attempt did.
    first_ready: Time,
    attempt_start: Time,
    retries: u8,
    has_arrived: bool,
}

#[derive(Clone, Copy)]
enum State {
    /// For the duty cycle.
    Waiting,
    /// `locked` has a bit for each of the device's gateways that gave the frame a demodulator.
    Sending {
        burst: Burst,
        locked: u64,
    },
    AwaitingAck,
}

/// The earliest start of a radio's next frame, if it may send for `duty_cycle` of the time.
pub(super) fn next_start(burst: &Burst, duty_cycle: f64) -> Time {
    burst
        .end
        .max(burst.start + Time::from_secs_f64((burst.end - burst.start).secs_f64() / duty_cycle))
}

impl Lorawan {
    fn uplink(&mut self, port: Port) -> &mut Uplink {
        self.device_mut(port).uplink.as_mut().expect("only a sending device has a timer")
    }

    fn queue(&mut self, port: Port) -> &mut FrameQueue {
        &mut self.queues[port as usize - self.gateways.len()]
    }

    fn set_timer(&mut self, port: Port, at: Time) {
        self.events.push(at, Event::Uplink(port, self.device(port).timer));
    }

    pub(super) fn enqueue_uplink(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        if self.device(port).uplink.is_none() {
            self.begin_uplink(port, frame, cx);
        } else if self.queue(port).len_of(frame.class) >= self.settings(port).queue {
            self.report_drop(port, frame, LossCause::QueueFull, cx);
        } else {
            self.queue(port).push(frame, cx.now);
            let waiting = self.queue(port).len();
            let counters = self.counters(port);
            counters.max_queue = counters.max_queue.max(waiting);
        }
    }

    fn begin_uplink(&mut self, port: Port, frame: Frame, cx: &Context) {
        self.device_mut(port).uplink = Some(Uplink {
            frame,
            state: State::Waiting,
            first_ready: cx.now,
            attempt_start: cx.now,
            retries: 0,
            has_arrived: false,
        });
        self.transmit_when_ready(port, cx);
    }

    pub(super) fn on_uplink_timer(&mut self, port: Port, cx: &mut Context) {
        match self.uplink(port).state {
            State::Waiting => self.transmit_when_ready(port, cx),
            State::Sending { burst, locked } => self.on_uplink_ended(port, burst, locked, cx),
            State::AwaitingAck => self.on_ack_timeout(port, cx),
        }
    }

    fn transmit_when_ready(&mut self, port: Port, cx: &Context) {
        let (now, device) = (cx.now, self.device(port));
        let ready_at = device.ready_at.max(device.receiving_until);
        if ready_at > now {
            return self.set_timer(port, ready_at);
        }
        let (factor, network) = (device.factor, self.network(port));
        let (first_channel, channels, duty_cycle) =
            (network.first_channel, network.settings.channels, network.settings.duty_cycle);
        let window =
            SpreadingFactor::new(network.settings.rx2_spreading_factor).symbol() * WINDOW_SYMBOLS;
        let frame = self.uplink(port).frame;
        let end = now + factor.time_on_air(frame.bytes, Direction::Up);
        let device = self.device_mut(port);
        let channel = first_channel + device.random.below(channels.into()) as u32;
        let burst =
            Burst { channel, sender: port, start: now, end, reserved_until: end, mode: factor.0 };
        device.ready_at = next_start(&burst, duty_cycle).max(end + SECOND_WINDOW_DELAY + window);
        (device.sent_until, device.windows) = (end, None);
        self.bursts.add(burst, now);
        let counters = self.counters(port);
        counters.frames += 1;
        counters.busy += end - now;
        self.uplink(port).state = State::Sending { burst, locked: self.lock_gateways(&burst, cx) };
        let propagation =
            self.budgets.place(port).propagation_delay(self.budgets.place(frame.peer));
        self.set_timer(port, end + propagation);
    }

    /// Each gateway that detects the frame gives it a demodulator, if it has one free.
    fn lock_gateways(&mut self, burst: &Burst, cx: &Context) -> u64 {
        let (port, mut locked) = (burst.sender, 0);
        let device = &self.devices[port as usize - self.gateways.len()];
        let is_steady = !cx.impairments.any() && self.budgets.paths(port).fading().is_none();
        let max_loss_db = self.budgets.radios[port as usize].tx_power_dbm
            - device.factor.gateway_sensitivity_dbm();
        for (index, &(gateway, loss_db)) in device.gateways.iter().enumerate() {
            if is_steady && f64::from(loss_db) > max_loss_db {
                break;
            }
            let is_detected = is_steady || {
                let dbm = self.budgets.launched_dbm(port, gateway, &cx.impairments)
                    - f64::from(loss_db)
                    + self.budgets.fade_db(port, gateway, burst.start);
                !cx.impairments.is_down(self.node(gateway))
                    && dbm >= device.factor.gateway_sensitivity_dbm()
            };
            if is_detected && self.gateways[gateway as usize].lock(burst) {
                locked |= 1 << index;
            }
        }
        locked
    }

    /// The gateway that passes a frame on: the one of its route if that has it, or else the strongest
    /// that has. If none has, why the one of its route has not.
    fn receiving_gateway(
        &mut self,
        burst: &Burst,
        locked: u64,
        peer: Port,
        cx: &Context,
    ) -> Result<Port, LossCause> {
        let (port, gateways) = (burst.sender, &self.device(burst.sender).gateways);
        let routed = gateways.iter().position(|&(gateway, _)| gateway == peer);
        let others =
            (0..gateways.len()).filter(|&index| Some(index) != routed && locked >> index & 1 == 1);
        let mut first_cause = None;
        for index in routed.into_iter().chain(others) {
            let gateway = self.device(port).gateways[index].0;
            let has_listened = locked >> index & 1 == 1
                && self.gateways[gateway as usize].deaf_until <= burst.start;
            let added_loss = cx.impairments.added_loss(self.node(port), self.node(gateway));
            let cause = match self.decode(burst, gateway, &cx.impairments) {
                Err(cause) => cause,
                Ok(()) if !has_listened => LossCause::ReceiverBusy,
                Ok(()) if added_loss > 0.0 && self.device_mut(port).random.chance(added_loss) => {
                    LossCause::RandomLoss
                }
                Ok(()) => return Ok(gateway),
            };
            first_cause.get_or_insert(cause);
        }
        Err(first_cause.unwrap_or(LossCause::NotHeard))
    }

    fn on_uplink_ended(&mut self, port: Port, burst: Burst, locked: u64, cx: &mut Context) {
        let (frame, confirmed) = (self.uplink(port).frame, self.settings(port).confirmed);
        match self.receiving_gateway(&burst, locked, frame.peer, cx) {
            Ok(gateway) => {
                let (link, uplink) = (self.link(port, gateway), self.uplink(port));
                if !std::mem::replace(&mut uplink.has_arrived, true) {
                    let latency = HopLatency {
                        access: burst.start - uplink.attempt_start,
                        transmission: burst.end - burst.start,
                        propagation: cx.now - burst.end,
                        recovery: uplink.attempt_start - uplink.first_ready,
                    };
                    let retries = uplink.retries.into();
                    cx.reports.push(Report::Arrived(Arrival {
                        packet: frame.packet,
                        link,
                        retries,
                        latency,
                    }));
                }
                self.device_mut(port).windows =
                    Some(Windows::after(&burst, confirmed.then_some(gateway)));
                self.plan_window(port, cx.now);
            }
            Err(cause) if !confirmed => self.report_drop(port, frame, cause, cx),
            Err(_) => {}
        }
        if confirmed {
            self.uplink(port).state = State::AwaitingAck;
            let timeout =
                MIN_ACK_TIMEOUT + self.device_mut(port).random.time_below(ACK_TIMEOUT_SPREAD);
            self.set_timer(port, cx.now + SECOND_WINDOW_DELAY + timeout);
        } else {
            self.finish_uplink(port, cx);
        }
    }

    fn on_ack_timeout(&mut self, port: Port, cx: &mut Context) {
        let (receiving_until, max_retries) =
            (self.device(port).receiving_until, self.settings(port).retries);
        if receiving_until > cx.now {
            return self.set_timer(port, receiving_until);
        }
        let uplink = self.uplink(port);
        if uplink.retries < max_retries {
            uplink.retries += 1;
            (uplink.state, uplink.attempt_start) = (State::Waiting, cx.now);
            // The duty cycle would release devices that collided at the same instant again.
            let device = self.device_mut(port);
            if device.ready_at > cx.now {
                device.ready_at += device.random.time_below(ACK_TIMEOUT_SPREAD);
            }
            return self.transmit_when_ready(port, cx);
        }
        if let &mut Uplink { frame, has_arrived: false, .. } = uplink {
            self.report_drop(port, frame, LossCause::RetryLimit, cx);
        }
        self.finish_uplink(port, cx);
    }

    /// A device has heard the acknowledgement of its last uplink.
    pub(super) fn on_ack(&mut self, port: Port, cx: &Context) {
        if let Some(Uplink { state: State::AwaitingAck, has_arrived: true, .. }) =
            self.device(port).uplink
        {
            self.device_mut(port).timer += 1;
            self.finish_uplink(port, cx);
        }
    }

    fn finish_uplink(&mut self, port: Port, cx: &Context) {
        self.device_mut(port).uplink = None;
        if let Some(Queued { frame, since }) = self.queue(port).pop() {
            self.counters(port).add_wait(cx.now - since);
            self.begin_uplink(port, frame, cx);
        }
    }

    /// A device has gone down, and loses its uplinks. Its downlinks wait in the network.
    pub(super) fn switch_off_device(&mut self, port: Port, cx: &mut Context) {
        let device = self.device_mut(port);
        device.timer += 1;
        device.windows = None;
        if let Some(Uplink { frame, state, has_arrived, .. }) = device.uplink.take() {
            if let State::Sending { burst, .. } = state {
                self.bursts.cut_short(&burst, cx.now);
            }
            if !has_arrived {
                self.report_drop(port, frame, LossCause::NodeDown, cx);
            }
        }
        while let Some(Queued { frame, since }) = self.queue(port).pop() {
            self.counters(port).add_wait(cx.now - since);
            self.report_drop(port, frame, LossCause::NodeDown, cx);
        }
    }
}
