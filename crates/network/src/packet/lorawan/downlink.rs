//! From the network to a device: in the two receive windows after its uplink or, in class C, as
//! soon as the gateway may send.

use std::collections::VecDeque;

use gridloom_core::Time;
use gridloom_core::network::LossCause;

use super::phy::{ACK_BYTES, Direction, HEADERS, SpreadingFactor};
use super::reception::{FIRST_WINDOW_OFFSET, SECOND_WINDOW_CHANNEL};
use super::uplink::next_start;
use super::{Event, Lorawan};
use crate::impairments::Impairments;
use crate::packet::medium::{Arrival, Context, Counters, Frame, HopLatency, Medium, Port, Report};
use crate::radio::Burst;
use crate::spec::DeviceClass;

/// RECEIVE_DELAY1 and RECEIVE_DELAY2.
const FIRST_WINDOW_DELAY: Time = Time::from_secs(1);
pub(super) const SECOND_WINDOW_DELAY: Time = Time::from_secs(2);
/// That of the sub-band around 869.525 MHz.
const SECOND_WINDOW_DUTY_CYCLE: f64 = 0.1;
/// CLASS_C_RESP_TIMEOUT.
const CLASS_C_TIMEOUT: Time = Time::from_secs(8);
const DEMODULATORS: usize = 8;

#[derive(Default)]
pub(super) struct Gateway {
    /// The devices whose strongest gateway it is, as built.
    pub members: Vec<Port>,
    /// When each is free again.
    demodulators: [Time; DEMODULATORS],
    /// It has missed a part of every uplink that began before this, by sending or by failing.
    pub deaf_until: Time,
    /// Its last downlink.
    burst: Burst,
    /// When the duty cycle lets it send again, by [`Window`].
    free_at: [Time; 2],
    /// What it is to send to class C devices.
    downlinks: Downlinks,
    /// Whether an event is set for those.
    is_woken: bool,
    pub counters: Counters,
}

impl Gateway {
    /// Gives an uplink a demodulator, and tells whether it could.
    #[inline]
    pub fn lock(&mut self, burst: &Burst) -> bool {
        let is_listening = self.deaf_until <= burst.start;
        let free =
            self.demodulators.iter_mut().find(|until| is_listening && **until <= burst.start);
        free.map(|until| *until = burst.end).is_some()
    }

    fn ready_at(&self, window: Window) -> Time {
        self.free_at[window as usize].max(self.burst.end)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Window {
    First,
    Second,
}

/// The receive windows after an uplink that was heard.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    uplink_end: Time,
    uplink_channel: u32,
    /// The gateway that owes an acknowledgement.
    acknowledger: Option<Port>,
    /// Whether an event is set for one of them. With nothing to send, none is.
    is_planned: bool,
}

impl Windows {
    pub fn after(uplink: &Burst, acknowledger: Option<Port>) -> Windows {
        Windows {
            uplink_end: uplink.end,
            uplink_channel: uplink.channel,
            acknowledger,
            is_planned: false,
        }
    }

    fn opening(&self, window: Window) -> Time {
        self.uplink_end
            + if window == Window::First { FIRST_WINDOW_DELAY } else { SECOND_WINDOW_DELAY }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Downlink {
    gateway: Port,
    frame: Frame,
    since: Time,
    /// When its present attempt began to wait.
    attempt_start: Time,
    retries: u8,
}

/// By traffic class, and then by age.
#[derive(Default)]
pub(super) struct Downlinks(VecDeque<Downlink>);

impl Downlinks {
    fn insert(&mut self, new: Downlink) -> u32 {
        let order = |it: &Downlink| (std::cmp::Reverse(it.frame.class), it.since);
        self.0.insert(self.0.partition_point(|other| order(other) <= order(&new)), new);
        self.0.len() as u32
    }

    fn take_if(&mut self, is_taken: impl Fn(&Downlink) -> bool) -> Vec<Downlink> {
        let taken = self.0.iter().copied().filter(&is_taken).collect();
        self.0.retain(|downlink| !is_taken(downlink));
        taken
    }
}

/// A frame on its way to a device.
pub(super) struct Transmission {
    burst: Burst,
    device: Port,
    downlink: Option<Downlink>,
    acknowledges: bool,
}

/// Waiting.
impl Lorawan {
    pub(super) fn enqueue_downlink(&mut self, gateway: Port, frame: Frame, cx: &mut Context) {
        let settings = self.settings(gateway);
        let (waiting, devices) = match settings.class {
            DeviceClass::A => (&self.device(frame.peer).downlinks, 1),
            DeviceClass::C => {
                (&self.gateways[gateway as usize].downlinks, settings.membership.members.len())
            }
        };
        if waiting.0.len() >= devices * settings.queue as usize {
            return self.report_drop(gateway, frame, LossCause::QueueFull, cx);
        }
        self.hold(
            Downlink { gateway, frame, since: cx.now, attempt_start: cx.now, retries: 0 },
            cx,
        );
    }

    /// Keeps a downlink until it can be sent.
    pub(super) fn hold(&mut self, downlink: Downlink, cx: &mut Context) {
        let Downlink { gateway, frame, since, .. } = downlink;
        if cx.impairments.is_down(self.node(gateway)) {
            return self.report_drop(gateway, frame, LossCause::NodeDown, cx);
        }
        let waiting = if self.settings(gateway).class == DeviceClass::A {
            let waiting = self.device_mut(frame.peer).downlinks.insert(downlink);
            self.plan_expiry(frame.peer, since, cx.now);
            self.plan_window(frame.peer, cx.now);
            waiting
        } else {
            self.wake_gateway(gateway, cx.now);
            self.gateways[gateway as usize].downlinks.insert(downlink)
        };
        let counters = self.counters(gateway);
        counters.max_queue = counters.max_queue.max(waiting);
    }

    fn drop_waiting(&mut self, downlinks: Vec<Downlink>, cause: LossCause, cx: &mut Context) {
        for Downlink { gateway, frame, attempt_start, .. } in downlinks {
            self.counters(gateway).add_wait(cx.now - attempt_start);
            self.report_drop(gateway, frame, cause, cx);
        }
    }

    fn plan_expiry(&mut self, port: Port, since: Time, now: Time) {
        if !std::mem::replace(&mut self.device_mut(port).has_expiry, true) {
            self.events
                .push(now.max(since + self.settings(port).downlink_lifetime), Event::Expiry(port));
        }
    }

    pub(super) fn on_expiry(&mut self, port: Port, cx: &mut Context) {
        let (lifetime, device) = (self.settings(port).downlink_lifetime, self.device_mut(port));
        device.has_expiry = false;
        let expired = device.downlinks.take_if(|downlink| downlink.since + lifetime <= cx.now);
        if let Some(oldest) = device.downlinks.0.iter().map(|downlink| downlink.since).min() {
            self.plan_expiry(port, oldest, cx.now);
        }
        self.drop_waiting(expired, LossCause::QueueExpired, cx);
    }

    /// A gateway has gone down, with the downlinks that were routed through it.
    pub(super) fn switch_off_gateway(&mut self, port: Port, cx: &mut Context) {
        let gateway = &mut self.gateways[port as usize];
        self.bursts.cut_short(&gateway.burst, cx.now);
        gateway.burst.end = gateway.burst.end.min(cx.now);
        gateway.deaf_until = cx.now;
        let mut lost = gateway.downlinks.take_if(|_| true);
        for device in &mut self.devices {
            lost.extend(device.downlinks.take_if(|downlink| downlink.gateway == port));
        }
        self.drop_waiting(lost, LossCause::NodeDown, cx);
    }
}

/// Choosing the moment.
impl Lorawan {
    /// Sets an event for a device's next receive window, if there is one and something to send in it.
    pub(super) fn plan_window(&mut self, port: Port, now: Time) {
        let device = self.device_mut(port);
        let Some(windows) = device.windows.as_mut().filter(|windows| !windows.is_planned) else {
            return;
        };
        if windows.acknowledger.is_some() || !device.downlinks.0.is_empty() {
            let next =
                [Window::First, Window::Second].into_iter().find(|&it| windows.opening(it) >= now);
            if let Some(window) = next {
                windows.is_planned = true;
                let at = windows.opening(window);
                self.events.push(at, Event::Window(port, window));
            }
        }
    }

    /// The first window has the uplink's spreading factor, to which a device is less sensitive.
    pub(super) fn reaches_in_first_window(
        &self,
        gateway: Port,
        port: Port,
        impairments: &Impairments,
    ) -> bool {
        self.budgets.mean_dbm(gateway, port, impairments)
            >= self.sensitivity_dbm(port, self.device(port).factor, 0.0)
    }

    pub(super) fn on_window(&mut self, port: Port, window: Window, cx: &mut Context) {
        let (device, network) = (self.device(port), self.network(port));
        let Some(windows) = device.windows.filter(|it| it.opening(window) == cx.now) else {
            return;
        };
        let (factor, channel) = match window {
            Window::First => (device.factor, windows.uplink_channel + FIRST_WINDOW_OFFSET),
            Window::Second => (
                SpreadingFactor::new(network.settings.rx2_spreading_factor),
                network.first_channel + SECOND_WINDOW_CHANNEL,
            ),
        };
        let can_send = |&gateway: &Port| {
            self.gateways[gateway as usize].ready_at(window) <= cx.now
                && !cx.impairments.is_down(self.node(gateway))
                && (window == Window::Second
                    || self.reaches_in_first_window(gateway, port, &cx.impairments))
        };
        let fitting = device
            .downlinks
            .0
            .front()
            .filter(|it| it.frame.bytes <= HEADERS + factor.max_payload());
        let carrier = fitting.map(|downlink| downlink.gateway).filter(can_send);
        let Some(gateway) = carrier.or(windows.acknowledger.filter(can_send)) else {
            if window == Window::First {
                self.events
                    .push(windows.opening(Window::Second), Event::Window(port, Window::Second));
            }
            return;
        };
        let device = self.device_mut(port);
        device.windows = None;
        let downlink = carrier.and_then(|_| device.downlinks.0.pop_front());
        let burst = Burst { channel, sender: gateway, mode: factor.0, ..Burst::default() };
        let acknowledges = windows.acknowledger.is_some();
        let end = self.transmit(
            Transmission { burst, device: port, downlink, acknowledges },
            window,
            cx.now,
        );
        self.device_mut(port).receiving_until = end;
    }

    fn wake_gateway(&mut self, port: Port, now: Time) {
        let gateway = &mut self.gateways[port as usize];
        if !std::mem::replace(&mut gateway.is_woken, true) {
            self.events.push(now.max(gateway.ready_at(Window::Second)), Event::GatewayReady(port));
        }
    }

    pub(super) fn on_gateway_ready(&mut self, port: Port, cx: &mut Context) {
        let network = self.network(port);
        let (channel, lifetime) =
            (network.first_channel + SECOND_WINDOW_CHANNEL, network.settings.downlink_lifetime);
        let mode = SpreadingFactor::new(network.settings.rx2_spreading_factor).0;
        let gateway = &mut self.gateways[port as usize];
        gateway.is_woken = false;
        if gateway.ready_at(Window::Second) <= cx.now
            && let Some(downlink) = gateway.downlinks.0.pop_front()
        {
            if downlink.since + lifetime <= cx.now {
                self.drop_waiting(vec![downlink], LossCause::QueueExpired, cx);
            } else {
                let burst = Burst { channel, sender: port, mode, ..Burst::default() };
                let (device, downlink) = (downlink.frame.peer, Some(downlink));
                self.transmit(
                    Transmission { burst, device, downlink, acknowledges: false },
                    Window::Second,
                    cx.now,
                );
            }
        }
        if !self.gateways[port as usize].downlinks.0.is_empty() {
            self.wake_gateway(port, cx.now);
        }
    }
}

/// Sending.
impl Lorawan {
    /// Gives the frame its times and sends it. Returns when it has all reached the device.
    fn transmit(&mut self, mut transmission: Transmission, window: Window, now: Time) -> Time {
        let Transmission { burst, device, downlink, .. } = &mut transmission;
        let bytes = downlink.map_or(ACK_BYTES, |downlink| downlink.frame.bytes);
        let end = now + SpreadingFactor(burst.mode).time_on_air(bytes, Direction::Down);
        (burst.start, burst.end, burst.reserved_until) = (now, end, end);
        let mut duty_cycle = self.settings(burst.sender).duty_cycle;
        if window == Window::Second {
            duty_cycle = duty_cycle.max(SECOND_WINDOW_DUTY_CYCLE);
        }
        let gateway = &mut self.gateways[burst.sender as usize];
        gateway.free_at[window as usize] = next_start(burst, duty_cycle);
        (gateway.burst, gateway.deaf_until, gateway.demodulators) =
            (*burst, end, [now; DEMODULATORS]);
        gateway.counters.frames += 1;
        gateway.counters.busy += end - now;
        gateway.counters.add_wait(downlink.map_or(Time::ZERO, |it| now - it.attempt_start));
        self.bursts.add(*burst, now);
        let at =
            end + self.budgets.place(burst.sender).propagation_delay(self.budgets.place(*device));
        self.events.push(at, Event::DownlinkEnded(Box::new(transmission)));
        at
    }

    pub(super) fn on_downlink_ended(&mut self, transmission: Transmission, cx: &mut Context) {
        let Transmission { burst, device, downlink, acknowledges } = transmission;
        let link = self.link(burst.sender, device);
        let added_loss = cx.impairments.added_loss(link.from, link.to);
        let last = self.gateways[burst.sender as usize].burst;
        let was_cut_short = last.start == burst.start && last.end < burst.end;
        let outcome = match self.decode(&burst, device, &cx.impairments) {
            _ if was_cut_short => Err(LossCause::NodeDown),
            Ok(()) if self.device(device).sent_until > burst.start => Err(LossCause::ReceiverBusy),
            Ok(()) if added_loss > 0.0 && self.device_mut(device).random.chance(added_loss) => {
                Err(LossCause::RandomLoss)
            }
            outcome => outcome,
        };
        if acknowledges && outcome.is_ok() {
            self.on_ack(device, cx);
        }
        let Some(downlink @ Downlink { gateway, frame, since, attempt_start, retries }) = downlink
        else {
            return;
        };
        let settings = self.settings(gateway);
        match outcome {
            Ok(()) => {
                let latency = HopLatency {
                    access: burst.start - attempt_start,
                    transmission: burst.end - burst.start,
                    propagation: cx.now - burst.end,
                    recovery: attempt_start - since,
                };
                cx.reports.push(Report::Arrived(Arrival {
                    packet: frame.packet,
                    link,
                    retries: retries.into(),
                    latency,
                }));
            }
            Err(_) if retries < settings.retries => {
                let wait =
                    if settings.class == DeviceClass::C { CLASS_C_TIMEOUT } else { Time::ZERO };
                let again =
                    Downlink { attempt_start: cx.now + wait, retries: retries + 1, ..downlink };
                self.events.push(again.attempt_start, Event::Unanswered(Box::new(again)));
            }
            Err(_) if settings.confirmed => {
                self.report_drop(gateway, frame, LossCause::RetryLimit, cx)
            }
            Err(cause) => self.report_drop(gateway, frame, cause, cx),
        }
    }
}
