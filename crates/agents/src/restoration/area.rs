//! The controller's work on one feeder: it polls until it knows the state, then orders one step.

use gridloom_core::{AgentResult, Context, Payload, Sending, Time};

use super::RestorationSpec;
use super::estimate::Estimate;
use super::limits::Limits;
use super::map::Map;
use super::outage::Outages;
use super::planner::Plan;
use super::remote::{RemoteSwitch, Standing, Timeouts};
use super::sequence::{SwitchingStep, next_step};

pub(super) struct Area {
    map: Map,
    limits: Limits,
    remotes: Vec<RemoteSwitch>,
    outages: Outages,
    plan: Option<Plan>,
    timing: Timeouts,
    compute_time: Time,
    size: u32,
    /// The time of the latest change that any switch has told of.
    changed_at: Option<Time>,
    /// That of the latest fault current, trip or loss of voltage.
    disturbed_at: Option<Time>,
    /// That of a crew's latest clearance.
    cleared_at: Option<Time>,
    /// The sections that the last plan took to hold a fault.
    located: Vec<bool>,
    /// The sections that have been seen dark, and not live since.
    interrupted: Vec<bool>,
    /// The switches' standings and the load not known to be fed, when a review last changed nothing.
    /// Until either a report or a time-out comes, another would change nothing either.
    settled: Option<(Vec<Standing>, f64)>,
    pub log: Log,
}

/// What the controller has heard and done.
#[derive(Default)]
pub(super) struct Log {
    /// Each trip's switch, and when it was heard of.
    pub trips: Vec<(Time, String)>,
    /// For each switch that a check has kept from feeding a dark section, the last reason.
    pub rejected: std::collections::BTreeMap<String, String>,
    pub orders: u64,
    /// When it last learnt that dark load had voltage again.
    pub restored: Option<Time>,
}

impl Area {
    pub fn new(
        spec: &RestorationSpec,
        map: Map,
        limits: Limits,
        remotes: Vec<RemoteSwitch>,
    ) -> Area {
        // Two unasked reports can be almost two periods apart.
        let overdue = spec.every.period().map_or(Time::MAX, |every| every + every + spec.timeout);
        Area {
            outages: Outages::new(&map),
            located: vec![false; map.sections.len()],
            interrupted: vec![false; map.sections.len()],
            map,
            limits,
            remotes,
            plan: None,
            timing: Timeouts { retry: spec.retry, timeout: spec.timeout, overdue },
            compute_time: spec.compute_time,
            size: spec.size,
            changed_at: None,
            disturbed_at: None,
            cleared_at: None,
            settled: None,
            log: Log::default(),
        }
    }

    pub fn remotes(&self) -> &[RemoteSwitch] {
        &self.remotes
    }

    fn name(&self, switch: usize) -> &str {
        &self.limits.topology().branches[self.map.switches[switch].branch].name
    }

    fn estimate(&self, now: Time) -> Estimate<'_> {
        Estimate::new(&self.map, &self.remotes, self.outages.faulted(&self.map), now, self.timing)
    }

    pub fn restart(&mut self) {
        self.settled = None;
        self.remotes.iter_mut().for_each(RemoteSwitch::forget_poll);
    }

    /// Takes a switch's report, and tells whether there is something to think about.
    pub fn hear(&mut self, now: Time, switch: usize, payload: &Payload) -> bool {
        self.settled = None;
        let news = self.remotes[switch].hear(now, payload);
        self.outages.hear(switch, &self.remotes[switch]);
        let (Some(before), state) = (news, self.remotes[switch].state) else { return false };
        if let Some(at) = state.fault_at.filter(|_| state.fault_at > before.fault_at) {
            self.outages.begin(at, &self.remotes);
        }
        if state.tripped_at > before.tripped_at {
            self.log.trips.push((now, self.name(switch).to_owned()));
        }
        let has_lost_voltage =
            state.voltages.iter().zip(before.voltages).any(|(is, was)| *is < was);
        let lost_at = state.changed_at.filter(|_| has_lost_voltage);
        self.disturbed_at =
            self.disturbed_at.max(state.fault_at).max(state.tripped_at).max(lost_at);
        self.changed_at = self.changed_at.max(state.changed_at).max(self.disturbed_at);
        for (section, at) in self.map.switches[switch].ends.into_iter().zip(state.cleared) {
            if self.outages.clear(section, at) {
                self.cleared_at = self.cleared_at.max(at);
                self.remotes.iter_mut().for_each(|remote| remote.unexplained_trips = 0);
            }
        }
        true
    }

    /// Does what is due. Gives the load that is not known to be fed, and when to come back.
    pub fn advance(&mut self, ctx: &mut Context<'_>) -> AgentResult<(f64, Time)> {
        let (now, timing) = (ctx.now(), self.timing);
        let unserved_kw = match &self.settled {
            Some((before, kw)) if self.standings(now).eq(before.iter().copied()) => *kw,
            _ => self.review(ctx),
        };
        for remote in &mut self.remotes {
            if let Some(message) = remote.message(now, timing) {
                ctx.send_with(remote.agent, message, Sending::sized(self.size))?;
            }
        }
        Ok((unserved_kw, self.remotes.iter().fold(Time::MAX, |due, it| due.min(it.due(timing)))))
    }

    fn standings(&self, now: Time) -> impl Iterator<Item = Standing> {
        self.remotes.iter().map(move |remote| remote.standing(now, self.timing))
    }

    /// Works out what to ask and to order, and gives the load that is not known to be fed.
    fn review(&mut self, ctx: &mut Context<'_>) -> f64 {
        let (now, timing) = (ctx.now(), self.timing);
        let (standings, located) = (Vec::from_iter(self.standings(now)), self.located.clone());
        self.poll(now);
        if !self.remotes.iter().any(|remote| remote.is_awaited(now, timing)) {
            self.review_faults(now);
            self.poll(now);
        }
        let unserved_kw = self.note_supply(now);
        if !self.remotes.iter().any(|remote| remote.is_awaited(now, timing)) {
            self.switch(ctx);
        }
        let is_settled =
            self.located == located && self.standings(now).eq(standings.iter().copied());
        self.settled = is_settled.then_some((standings, unserved_kw));
        unserved_kw
    }

    /// Asks all after a disturbance, and otherwise those that are overdue or may be out of date.
    fn poll(&mut self, now: Time) {
        let estimate = self.estimate(now);
        let wanted_after = |(switch, remote): (usize, &RemoteSwitch)| {
            let is_overdue = remote.is_overdue(now, self.timing);
            let isolates = self.map.switches[switch].ends.iter().any(|&it| estimate.faulted[it]);
            (self.disturbed_at)
                .max(self.changed_at.filter(|_| estimate.contradicts(switch)))
                .max(self.cleared_at.filter(|_| isolates))
                .max(is_overdue.then(|| remote.reported_at()))
        };
        let times: Vec<_> = self.remotes.iter().enumerate().map(wanted_after).collect();
        self.remotes.iter_mut().zip(times).for_each(|(remote, time)| remote.poll(now, time));
    }

    /// A section that has voltage again holds no fault, whether or not a crew has said so.
    fn review_faults(&mut self, now: Time) {
        let estimate = self.estimate(now);
        let is_live =
            |&it: &usize| estimate.faulted[it] && estimate.is_seen_live(it, self.disturbed_at);
        let live: Vec<_> = (0..self.map.sections.len()).filter(is_live).collect();
        let seen_at = self.disturbed_at.map(|at| at + Time::TICK);
        live.into_iter().for_each(|section| _ = self.outages.clear(section, seen_at));
        self.outages.forget_cleared(&self.map);
        let faulted = self.outages.faulted(&self.map);
        if faulted != self.located {
            self.remotes.iter_mut().for_each(|remote| remote.unexplained_trips = 0);
        }
        self.located = faulted;
    }

    /// Notes which sections have come back, and gives the load that is not known to be fed.
    fn note_supply(&mut self, now: Time) -> f64 {
        let mut interrupted = std::mem::take(&mut self.interrupted);
        let (estimate, mut restored) = (self.estimate(now), self.log.restored);
        for (section, is_out) in interrupted.iter_mut().enumerate() {
            if *is_out && estimate.is_seen_live(section, self.changed_at) {
                restored = restored.max((self.map.sections[section].load_kw > 0.0).then_some(now));
                *is_out = false;
            }
            *is_out |= estimate.is_seen_dark(section);
        }
        let unserved_kw = estimate.unserved_kw(self.changed_at);
        self.interrupted = interrupted;
        self.log.restored = restored;
        unserved_kw
    }

    /// Plans anew if anything but its own switching has changed, and orders the next step.
    fn switch(&mut self, ctx: &mut Context<'_>) {
        let (map, now) = (&self.map, ctx.now());
        let estimate = Estimate::new(map, &self.remotes, self.located.clone(), now, self.timing);
        let constraints = estimate.constraints();
        let standing = self.plan.take().filter(|plan| plan.constraints == constraints);
        let plan = standing.unwrap_or_else(|| {
            let plan = Plan::new(map, constraints, &estimate.links, &mut self.limits);
            for (hop, reason) in &plan.rejected {
                let branch = map.switches[map.links[hop.link].switches[0]].branch;
                let name = self.limits.topology().branches[branch].name.clone();
                self.log.rejected.insert(name, reason.clone());
            }
            plan
        });
        let step = next_step(map, self.plan.insert(plan), &estimate, &mut self.limits);
        let (links, close) = match step {
            Some(SwitchingStep::Open(links)) => (links, false),
            Some(SwitchingStep::Close(link)) => (vec![link], true),
            None => return,
        };
        ctx.compute(self.compute_time);
        for &switch in links.iter().flat_map(|&link| &map.links[link].switches) {
            if self.remotes[switch].state.closed != close {
                self.remotes[switch].order(now, close);
                self.log.orders += 1;
            }
        }
    }

    pub fn unserved_kw(&self, now: Time) -> f64 {
        self.estimate(now).unserved_kw(self.changed_at)
    }

    pub fn isolated_buses(&self, now: Time) -> Vec<&str> {
        let isolated = self.estimate(now).isolated();
        let buses = self.limits.topology().buses.iter().zip(&self.map.section_of_bus);
        buses.filter(|&(_, &section)| isolated.contains(section)).map(|(bus, _)| &**bus).collect()
    }

    pub fn silent_switches(&self, now: Time) -> impl Iterator<Item = &str> {
        let is_silent = move |&switch: &usize| self.remotes[switch].is_silent(now, self.timing);
        (0..self.remotes.len()).filter(is_silent).map(|switch| self.name(switch))
    }

    /// Why no tie could be checked, if that is so.
    pub fn obstacle(&self) -> Option<&str> {
        self.limits.obstacle()
    }
}
