//! Messages over time, and node by node.

use std::collections::BTreeMap;

use gridloom_core::names::Registry;
use gridloom_core::record::{Fate, Mark, MessageRecord};
use gridloom_core::{NodeId, Time};
use serde::{Deserialize, Serialize};

use super::first_by;
use super::map::round_period;

const MOST_INTERVALS: u64 = 1000;
/// With more flows than this, a chart of each would be unreadable, and all are counted together.
const MOST_FLOWS: usize = 10;
const WORST_NODES: usize = 10;
/// Each node's messages are counted in up to this many intervals, and in fewer if all nodes together
/// would have more than `NODE_TALLIES`.
const NODE_INTERVALS: usize = 60;
const NODE_TALLIES: usize = 30_000;
/// How an interval grows from 1 ms so that it stays round: to 1 s, 1 min, 1 h and a day.
const GROWTH: [u64; 15] = [5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 3, 4, 6, 4];

/// The intervals in which a message was sent, and what became of those messages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct MessageIntervals {
    /// When each interval begins.
    pub time_s: Vec<f64>,
    /// How many were sent in it.
    pub sent: Vec<u64>,
    /// How many of them were lost.
    pub lost: Vec<u64>,
    /// The mean delay of those that arrived.
    pub mean_delay_ms: Vec<Option<f32>>,
    /// The longest.
    pub max_delay_ms: Vec<Option<f32>>,
}

/// What became of the messages to and from one node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeMetrics {
    /// The node.
    pub name: String,
    /// The messages to it or from it.
    pub messages: u64,
    /// How many of them were lost, anywhere.
    pub lost: u64,
    /// How many messages, anyone's, were lost at it.
    pub lost_here: u64,
    /// The longest delay to it or from it, if any message arrived.
    pub max_delay_ms: Option<f64>,
}

/// The same for each node of the map, in equal intervals by when the messages were sent. Each list
/// has one node's intervals after another's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeCourses {
    pub interval_s: f64,
    pub messages: Vec<u64>,
    pub lost: Vec<u64>,
    pub lost_here: Vec<u64>,
    pub max_delay_ms: Vec<Option<f32>>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Interval {
    sent: u64,
    lost: u64,
    delivered: u64,
    longest: Time,
    total_nanos: u128,
}

impl Interval {
    fn absorb(&mut self, other: &Interval) {
        self.sent += other.sent;
        self.lost += other.lost;
        self.delivered += other.delivered;
        self.longest = self.longest.max(other.longest);
        self.total_nanos += other.total_nanos;
    }
}

/// The intervals of one flow; with no name, of all floods or of all other flows.
#[derive(Debug)]
struct FlowIntervals {
    name: String,
    is_flood: bool,
    intervals: Vec<Interval>,
}

/// Counts messages in intervals, which grow with the run.
#[derive(Debug)]
pub(super) struct Timeline {
    /// One for each flow. Once there are too many, one for the real messages and one for floods.
    lanes: Vec<FlowIntervals>,
    /// By twice the flow's number, plus one for a flood.
    lane_of_flow: Vec<Option<u8>>,
    is_merged: bool,
    width: u64,
    growths: usize,
    /// The start and index of the latest message's interval, which spares a division.
    recent: (u64, usize),
}

impl Default for Timeline {
    fn default() -> Timeline {
        let (lanes, lane_of_flow, width) = (Vec::new(), Vec::new(), Time::from_millis(1).nanos());
        Timeline { lanes, lane_of_flow, is_merged: false, width, growths: 0, recent: (0, 0) }
    }
}

impl Timeline {
    /// `flow` numbers the flow that is called `name`.
    pub fn count(&mut self, flow: usize, name: &str, message: &MessageRecord) {
        if message.sent.nanos().wrapping_sub(self.recent.0) >= self.width {
            self.move_to(message.sent.nanos());
        }
        let is_flood = message.mark == Some(Mark::Flood);
        let flow = 2 * flow + usize::from(is_flood);
        let lane = match self.lane_of_flow.get(flow) {
            _ if self.is_merged => is_flood.into(),
            Some(&Some(lane)) => lane.into(),
            _ => self.add_lane(flow, name, is_flood),
        };
        let (intervals, index) = (&mut self.lanes[lane].intervals, self.recent.1);
        if index >= intervals.len() {
            intervals.resize(index + 1, Interval::default());
        }
        let interval = &mut intervals[index];
        interval.sent += 1;
        match message.fate {
            Fate::Delivered { at, .. } => {
                interval.delivered += 1;
                interval.longest = interval.longest.max(at - message.sent);
                interval.total_nanos += u128::from((at - message.sent).nanos());
            }
            Fate::Lost { .. } => interval.lost += 1,
            Fate::InFlight => {}
        }
    }

    fn move_to(&mut self, nanos: u64) {
        while nanos / self.width >= MOST_INTERVALS {
            let factor = GROWTH.get(self.growths).copied().unwrap_or(2);
            self.width *= factor;
            self.growths += 1;
            for FlowIntervals { intervals, .. } in &mut self.lanes {
                *intervals = intervals.chunks(factor as usize).map(sum).collect();
            }
        }
        let index = nanos / self.width;
        self.recent = (index * self.width, index as usize);
    }

    #[cold]
    fn add_lane(&mut self, flow: usize, name: &str, is_flood: bool) -> usize {
        let is_own = |lane: &FlowIntervals| lane.name == name && lane.is_flood == is_flood;
        let lane = self.lanes.iter().position(is_own).unwrap_or_else(|| {
            self.lanes.push(FlowIntervals {
                name: name.to_owned(),
                is_flood,
                intervals: Vec::new(),
            });
            self.lanes.len() - 1
        });
        if lane == MOST_FLOWS {
            let merged = [false, true].map(|is_flood| {
                let intervals = self.together(|lane| lane.is_flood == is_flood);
                FlowIntervals { name: String::new(), is_flood, intervals }
            });
            self.lanes = merged.into();
            self.is_merged = true;
            return is_flood.into();
        }
        self.lane_of_flow.resize(self.lane_of_flow.len().max(flow + 1), None);
        self.lane_of_flow[flow] = Some(lane as u8);
        lane
    }

    fn together(&self, is_wanted: impl Fn(&FlowIntervals) -> bool) -> Vec<Interval> {
        let wanted = || self.lanes.iter().filter(|it| is_wanted(it)).map(|lane| &lane.intervals);
        let length = wanted().map(Vec::len).max().unwrap_or(0);
        let across = |index| sum(wanted().filter_map(|intervals| intervals.get(index)));
        (0..length).map(across).collect()
    }

    pub fn interval(&self) -> Time {
        Time::from_nanos(self.width)
    }

    pub fn all(&self) -> MessageIntervals {
        self.course(&self.together(|_| true))
    }

    /// `None` if there were no floods.
    pub fn without_floods(&self) -> Option<MessageIntervals> {
        let has_floods = self.lanes.iter().any(|it| it.is_flood && !it.intervals.is_empty());
        has_floods.then(|| self.course(&self.together(|lane| !lane.is_flood)))
    }

    pub fn flows(&self) -> BTreeMap<String, MessageIntervals> {
        let names = self.lanes.iter().filter(|_| !self.is_merged).map(|lane| &lane.name);
        let course = |name: &String| self.course(&self.together(|lane| lane.name == *name));
        names.map(|name| (name.clone(), course(name))).collect()
    }

    fn course(&self, intervals: &[Interval]) -> MessageIntervals {
        let mut course = MessageIntervals::default();
        for (index, interval) in (0..).zip(intervals).filter(|(_, interval)| interval.sent > 0) {
            let millis = |nanos: f64| (interval.delivered > 0).then_some((nanos / 1e6) as f32);
            let mean = interval.total_nanos as f64 / interval.delivered as f64;
            course.time_s.push(Time::from_nanos(index * self.width).secs_f64());
            course.sent.push(interval.sent);
            course.lost.push(interval.lost);
            course.mean_delay_ms.push(millis(mean));
            course.max_delay_ms.push(millis(interval.longest.nanos() as f64));
        }
        course
    }
}

fn sum<'a>(intervals: impl IntoIterator<Item = &'a Interval>) -> Interval {
    let mut total = Interval::default();
    intervals.into_iter().for_each(|interval| total.absorb(interval));
    total
}

#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    messages: u64,
    lost: u64,
    lost_here: u64,
    /// In nanoseconds plus one, and 0 while nothing has arrived.
    longest: u64,
}

impl Tally {
    fn plus(self, other: &Tally) -> Tally {
        Tally {
            messages: self.messages + other.messages,
            lost: self.lost + other.lost,
            lost_here: self.lost_here + other.lost_here,
            longest: self.longest.max(other.longest),
        }
    }

    fn max_delay_ms(&self) -> Option<f64> {
        self.longest.checked_sub(1).map(|nanos| nanos as f64 / 1e6)
    }
}

/// Counts messages at the nodes at both their ends.
#[derive(Debug)]
pub(super) struct NodeTallies {
    names: Registry<NodeId>,
    interval: Time,
    /// For each interval, each node's.
    tallies: Vec<Vec<Tally>>,
    /// The interval of the last message, and when it begins.
    latest: (usize, Time),
}

impl NodeTallies {
    pub fn new(names: &Registry<NodeId>, duration: Time) -> NodeTallies {
        let nodes = names.iter().len();
        let interval =
            round_period(duration, (NODE_TALLIES / nodes.max(1)).clamp(1, NODE_INTERVALS) as u64);
        let count = (duration.saturating_sub(Time::TICK) / interval) as usize + 1;
        let tallies = vec![vec![Tally::default(); nodes]; count];
        NodeTallies { names: names.clone(), interval, tallies, latest: (0, Time::ZERO) }
    }

    pub fn count(&mut self, message: &MessageRecord) {
        if message.mark == Some(Mark::Flood) {
            return;
        }
        // A division for each message would be much of the report's cost.
        if message.sent < self.latest.1 || message.sent - self.latest.1 >= self.interval {
            let index = (message.sent / self.interval).min(self.tallies.len() as u64 - 1);
            self.latest = (index as usize, self.interval * index);
        }
        let tallies = &mut self.tallies[self.latest.0];
        let (lost, longest) = match message.fate {
            Fate::Delivered { at, .. } => (0, (at - message.sent).nanos() + 1),
            Fate::Lost { place, .. } => {
                tallies[place.index()].lost_here += 1;
                (1, 0)
            }
            Fate::InFlight => (0, 0),
        };
        let mut count_at = |node: NodeId| {
            let tally = &mut tallies[node.index()];
            tally.messages += 1;
            tally.lost += lost;
            tally.longest = tally.longest.max(longest);
        };
        count_at(message.envelope.from);
        if message.envelope.to != message.envelope.from {
            count_at(message.envelope.to);
        }
    }

    fn of_node(&self, node: usize) -> impl Iterator<Item = &Tally> {
        self.tallies.iter().map(move |interval| &interval[node])
    }

    /// `drawn` has each node's number on the map, if it is there.
    pub fn courses(&self, drawn: &[Option<u32>]) -> NodeCourses {
        let nodes = || drawn.iter().enumerate().filter(|(_, number)| number.is_some());
        let all = || nodes().flat_map(|(node, _)| self.of_node(node));
        NodeCourses {
            interval_s: self.interval.secs_f64(),
            messages: all().map(|it| it.messages).collect(),
            lost: all().map(|it| it.lost).collect(),
            lost_here: all().map(|it| it.lost_here).collect(),
            max_delay_ms: all().map(|it| it.max_delay_ms().map(|ms| ms as f32)).collect(),
        }
    }

    pub fn worst(&self) -> Vec<NodeMetrics> {
        let total = |node| self.of_node(node).fold(Tally::default(), Tally::plus);
        let totals: Vec<_> = (0..self.names.iter().len()).map(total).collect();
        let used = totals.iter().enumerate().filter(|(_, it)| it.messages + it.lost_here > 0);
        // A router that only forwards has no messages of its own, and is judged by its drops.
        let lost = |it: &Tally| it.lost.max(it.lost_here);
        let share = |it: &Tally| lost(it) as f64 / it.messages.max(lost(it)).max(1) as f64;
        let worst = first_by(used.collect(), WORST_NODES, |(i, a), (j, b)| {
            let rest = (b.lost_here, b.longest, i).cmp(&(a.lost_here, a.longest, j));
            lost(b).cmp(&lost(a)).then(share(b).total_cmp(&share(a))).then(rest)
        });
        let metrics = |(node, tally): (usize, &Tally)| NodeMetrics {
            name: self.names.name(node).to_owned(),
            messages: tally.messages,
            lost: tally.lost,
            lost_here: tally.lost_here,
            max_delay_ms: tally.max_delay_ms(),
        };
        worst.into_iter().map(metrics).collect()
    }
}
