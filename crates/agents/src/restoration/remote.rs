//! What the controller knows of one switch, and what it has asked of it.

use gridloom_core::{AgentId, Payload, Time};

use super::report::Report;
use crate::inbox::{Latest, stamp};

/// How long the controller waits.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    pub retry: Time,
    pub timeout: Time,
    /// How long after a report the next one must have come.
    pub overdue: Time,
}

pub(super) struct RemoteSwitch {
    pub agent: AgentId,
    latest: Latest<()>,
    /// Its last report; before any, its state as built.
    pub state: Report,
    /// Whether someone else has closed it, and has not opened it since.
    pub adopted: bool,
    /// Its trips since a fault was last located or repaired.
    pub unexplained_trips: u32,
    request: Option<Request>,
}

/// All about a switch that time alone or a new request can change.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Standing {
    asked_at: Option<Time>,
    is_awaited: bool,
    is_overdue: bool,
    is_silent: bool,
}

/// A question that awaits its answer.
#[derive(Clone, Copy)]
struct Request {
    at: Time,
    wants: Command,
    /// When it is next sent.
    due: Time,
}

#[derive(Clone, Copy, PartialEq)]
enum Command {
    Closed(bool),
    ReportAfter(Time),
}

impl RemoteSwitch {
    pub fn new(agent: AgentId, state: Report) -> RemoteSwitch {
        let latest = Latest::default();
        RemoteSwitch { agent, latest, state, adopted: false, unexplained_trips: 0, request: None }
    }

    /// The time of its last report.
    pub fn reported_at(&self) -> Time {
        self.latest.time().unwrap_or(Time::ZERO)
    }

    pub fn has_reported_after(&self, time: Option<Time>) -> bool {
        Some(self.reported_at()) > time
    }

    /// Whether an order is unanswered, and so may or may not have been carried out.
    pub fn is_unconfirmed(&self) -> bool {
        self.request.is_some_and(|request| matches!(request.wants, Command::Closed(_)))
    }

    pub fn may_be_closed(&self) -> bool {
        self.state.closed || self.request.is_some_and(|it| it.wants == Command::Closed(true))
    }

    /// Whether an answer is still worth waiting for.
    pub fn is_awaited(&self, now: Time, timing: Timeouts) -> bool {
        self.request.is_some_and(|request| now < request.at + timing.timeout)
    }

    /// Whether it has left a request unanswered, or would have if the controller had been running.
    pub fn is_silent(&self, now: Time, timing: Timeouts) -> bool {
        (self.request.is_some() && !self.is_awaited(now, timing))
            || now >= self.reported_at() + timing.overdue + timing.timeout
    }

    pub fn is_overdue(&self, now: Time, timing: Timeouts) -> bool {
        now >= self.reported_at() + timing.overdue
    }

    pub fn standing(&self, now: Time, timing: Timeouts) -> Standing {
        Standing {
            asked_at: self.request.map(|request| request.at),
            is_awaited: self.is_awaited(now, timing),
            is_overdue: self.is_overdue(now, timing),
            is_silent: self.is_silent(now, timing),
        }
    }

    pub fn order(&mut self, now: Time, close: bool) {
        self.request = Some(Request { at: now, wants: Command::Closed(close), due: now });
    }

    /// Asks for a report, unless it has sent one after `time` or has been asked already.
    pub fn poll(&mut self, now: Time, time: Option<Time>) {
        if let Some(time) = time.filter(|_| !self.has_reported_after(time)) {
            self.request.get_or_insert(Request {
                at: now,
                wants: Command::ReportAfter(time),
                due: now,
            });
        }
    }

    /// Answers that came while the controller was down are lost, for which the switch is not to blame.
    pub fn forget_poll(&mut self) {
        self.request = self.request.filter(|_| self.is_unconfirmed());
    }

    /// When the controller must next ask it something.
    pub fn due(&self, timing: Timeouts) -> Time {
        self.request.map_or(self.reported_at() + timing.overdue, |request| request.due)
    }

    /// The request as a message, if it is due. A repeat bears the first time, so that an order is
    /// carried out once and lapses on time; after that it only asks for a report.
    pub fn message(&mut self, now: Time, timing: Timeouts) -> Option<Payload> {
        let request = self.request.as_mut().filter(|request| request.due <= now)?;
        let expires = request.at + timing.timeout;
        request.due =
            if now < expires { expires.min(now + timing.retry) } else { now + timing.timeout };
        Some(match request.wants {
            Command::Closed(close) if now < expires => {
                Payload::map([("at", stamp(request.at)), ("closed", close.into())])
            }
            _ => Payload::map([("at", stamp(now))]),
        })
    }

    /// Takes a report. If it says anything new or answers a request, gives the state before it.
    pub fn hear(&mut self, now: Time, payload: &Payload) -> Option<Report> {
        let mut report = Report::read(payload)?;
        if !self.latest.offer(now, payload, Some(())) {
            return None;
        }
        let before = self.state;
        // A falsified report must not make an old fault or trip count a second time.
        report.fault_at = report.fault_at.max(before.fault_at);
        report.tripped_at = report.tripped_at.max(before.tripped_at);
        let has_tripped = report.tripped_at > before.tripped_at;
        self.unexplained_trips += u32::from(has_tripped);
        if report.closed {
            self.adopted |= report.local;
        } else if before.closed && !has_tripped && !self.is_unconfirmed() {
            self.adopted = false;
        }
        self.state = report;
        let reported_at = self.reported_at();
        let answered = self.request.take_if(|request| match request.wants {
            Command::Closed(_) => report.heard >= Some(request.at),
            Command::ReportAfter(time) => reported_at > time,
        });
        (answered.is_some() || Report { heard: before.heard, ..report } != before).then_some(before)
    }
}
