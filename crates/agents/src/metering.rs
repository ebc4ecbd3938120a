//! `[[agents.metering]]`: meters send periodic readings to a head-end, which measures the age of
//! what it knows, as in an advanced metering infrastructure (AMI).

use gridloom_core::input::{Diagnostic, Diagnostics, Key, Selection, Tables};
use gridloom_core::prefetch::prefetch;
use gridloom_core::{Agent, AgentId, AgentResult, Assembly, Context, Message, Time, Transport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Application;
use crate::inbox::Latest;
use crate::meter::{Meters, Reading};
use crate::overlay::Member;
use crate::placing::{Group, Positions};
use crate::schedule::Schedule;

/// Meters send their voltage and load to a head-end, or to agents of your own, in each period, and
/// at once when their bus goes dark or comes back.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MeteringSpec {
    /// The name of its figures and of its flow.
    pub name: String,
    /// The head-end's node. Give this, or `to`, or both.
    pub node: Option<String>,
    /// Agents of your own, which each get every reading.
    pub to: Option<Selection>,
    /// With `to`: what else a reading has. By default `phase_kw` and `phase_kvar`; or `kvar`,
    /// `v_volts`, `angle_deg` and any quantity of a bus.
    pub quantities: Option<Vec<String>>,
    /// With `to`: further points as `quantity:target`, each sent by the meter at its first bus.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// The buses with a meter; by default all with a load or a PV system. Each needs a node at it.
    pub meters: Option<Selection>,
    /// The period.
    #[serde(default = "every")]
    pub every: Time,
    /// A meter reads at a uniform moment up to this far into each period; by default a whole one.
    pub jitter: Option<Time>,
    /// How the readings travel.
    #[serde(default)]
    pub transport: Transport,
    /// A reading's bytes; by default 100, and 8 for each number that `quantities` and `values` add.
    pub size: Option<u32>,
}

crate::defaults! {
    every: Time = Time::from_secs(60);
}

impl Application for MeteringSpec {
    fn build(&self, key: &Key, _: &dyn Tables, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        if self.to.is_none() { self.add(key, assembly) } else { Ok(()) }
    }
}

/// The same table, in its turn after the user's agents, which `to` names.
pub(crate) struct ToUsers<'a>(pub &'a MeteringSpec);

impl Application for ToUsers<'_> {
    fn build(&self, key: &Key, _: &dyn Tables, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        if self.0.to.is_some() { self.0.add(key, assembly) } else { Ok(()) }
    }
}

impl MeteringSpec {
    /// The agents that `to` names.
    fn users(&self, key: &Key, assembly: &Assembly) -> Result<Vec<Member>, Diagnostic> {
        let Some(to) = &self.to else {
            key.require("quantities", self.quantities.is_none(), "come with `to`")?;
            key.require("values", self.values.is_empty(), "come with `to`")?;
            let why = "give the head-end's `node`, or name agents of your own in `to`";
            return self.node.as_ref().map(|_| Vec::new()).ok_or_else(|| key.error(why));
        };
        let registry = &assembly.names().agents;
        let agents = key.at("to", to.expand(|selector| registry.select(selector)))?;
        key.require("to", !agents.is_empty(), "name an agent")?;
        let member = |agent: AgentId| Member {
            name: registry.name(agent.index()).into(),
            agent,
            node: assembly.node_of(agent),
        };
        Ok(agents.into_iter().map(member).collect())
    }

    fn add(&self, key: &Key, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let mut receivers = diagnostics.keep(self.users(key, assembly)).unwrap_or_default();
        diagnostics.keep(key.require_period("every", self.every, assembly.duration()));
        diagnostics.keep(key.require(
            "jitter",
            self.jitter <= Some(self.every),
            "not exceed `every`",
        ));
        let size = self.size.map(|size| self.transport.check_size(size.into()));
        diagnostics.keep(key.at("size", size.transpose()));
        diagnostics.keep(key.at("name", assembly.add_group(&self.name, None)));
        diagnostics.or(())?;

        let group = Group { key, name: &self.name, transport: self.transport };
        let place = |node| group.place_centre(assembly, "head-end", node);
        let centre = self.node.as_deref().map(place).transpose()?;
        let head_end = centre.as_ref().map(|centre| centre.agent);
        receivers.extend(centre);
        let schedule = Schedule::endless(self.every, self.jitter.unwrap_or(self.every));
        let usual = ["phase_kw", "phase_kvar"].map(String::from);
        let quantities = self.quantities.as_deref().unwrap_or(&usual);
        let extras = self.to.is_some().then_some([quantities, &self.values]);
        let meters = Meters { buses: self.meters.as_ref(), schedule, size: self.size, extras };
        let meters = meters.add(group, assembly, &receivers)?;
        let Some(place) = head_end else { return Ok(()) };
        let head_end = HeadEnd {
            accounts: meters.iter().map(|_| MeterAge::default()).collect(),
            index: Positions::new(&meters),
            samples: Schedule::endless(self.every, Time::ZERO),
            received: 0,
            outages: 0,
            first_outage: None,
        };
        assembly.install(place, Box::new(head_end));
        Ok(())
    }
}

struct HeadEnd {
    accounts: Vec<MeterAge>,
    index: Positions,
    samples: Schedule,
    received: u64,
    outages: u64,
    first_outage: Option<Time>,
}

/// What is known of one meter. Its age is the time since the newest reading was taken, or since
/// the start of the run.
#[derive(Default)]
struct MeterAge {
    /// Whether its bus is energised, and what its loads draw.
    reading: Latest<(bool, f64)>,
    counted_to: Time,
    /// The integral of the age, in square seconds.
    age_integral: f64,
    peak_age: Time,
}

impl MeterAge {
    fn age(&self, now: Time) -> Time {
        now - self.reading.time().unwrap_or(Time::ZERO)
    }

    /// Since the last count the age has grown in a straight line.
    fn count_to(&mut self, now: Time) {
        let (span, age) = ((now - self.counted_to).secs_f64(), self.age(now));
        self.age_integral += span * (age.secs_f64() - span / 2.0);
        self.counted_to = now;
        self.peak_age = self.peak_age.max(age);
    }

    fn is_dark(&self) -> bool {
        self.reading.get().is_some_and(|(energised, _)| !energised)
    }
}

impl Agent for HeadEnd {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.samples.begin(ctx, 0);
        Ok(())
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let Some(meter) = self.index.of(message.sender()) else { return Ok(()) };
        let (account, payload) = (&mut self.accounts[meter], &message.payload);
        let (was_dark, held) = (account.is_dark(), account.reading.time());
        account.count_to(ctx.now());
        let reading = Reading::read(payload).map(|reading| (reading.energised, reading.kw));
        account.reading.offer(ctx.now(), payload, reading);
        self.received += u64::from(account.reading.time() > held || account.is_dark() != was_dark);
        if account.is_dark() && !was_dark {
            self.outages += 1;
            self.first_outage.get_or_insert(ctx.now());
        }
        Ok(())
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        let now = ctx.now();
        let ages = || self.accounts.iter().map(|account| account.age(now).secs_f64());
        let readings = self.accounts.iter().filter_map(|account| account.reading.get());
        for (name, value) in [
            ("mean_age_s", ages().sum::<f64>() / self.accounts.len() as f64),
            ("max_age_s", ages().fold(0.0, f64::max)),
            ("known_kw", readings.fold(0.0, |sum, (_, kw)| sum + kw)),
            ("known_dark", self.accounts.iter().filter(|a| a.is_dark()).count() as f64),
        ] {
            let series = ctx.group_series(name);
            ctx.record(series, value)?;
        }
        self.samples.repeat(ctx, 0);
        Ok(())
    }

    fn prefetch(&self, sender: AgentId) {
        self.index.of(sender).into_iter().for_each(|meter| prefetch(&self.accounts[meter]));
    }

    fn restart_metrics(&mut self, now: Time) -> bool {
        for account in &mut self.accounts {
            account.counted_to = now;
            account.age_integral = 0.0;
            account.peak_age = Time::ZERO;
        }
        self.received = 0;
        self.outages = 0;
        self.first_outage = None;
        true
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.accounts.iter_mut().for_each(|account| account.count_to(ctx.now()));
        let integral: f64 = self.accounts.iter().map(|account| account.age_integral).sum();
        let peak = self.accounts.iter().map(|account| account.peak_age).max();
        let span = ctx.now().saturating_sub(ctx.warm_up()).secs_f64() * self.accounts.len() as f64;
        ctx.report("readings_received", self.received);
        ctx.report("mean_age_s", (span > 0.0).then(|| integral / span));
        ctx.report("max_age_s", peak.map(Time::secs_f64));
        ctx.report("outages_heard", self.outages);
        ctx.report("first_outage_heard_s", self.first_outage.map(Time::secs_f64));
        Ok(())
    }
}
