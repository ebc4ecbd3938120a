//! The grid's condition after each solve, for the report.

use std::collections::VecDeque;

use gridloom_core::Time;
use gridloom_core::grid::Condition;

use crate::collections::SegmentTree;
use crate::feeder::Feeder;
use crate::metrics::Measure;

/// A feeder that seldom solves is made to examine its few states once this many solves for each
/// feeder wait behind them.
const MOST_WAITING: usize = 16;

/// No feeder at all. `min` and `max` pass over NaN.
const NOTHING: Condition = Condition {
    at: Time::ZERO,
    v_min_pu: f64::NAN,
    v_max_pu: f64::NAN,
    loading_max: f64::NAN,
    loss_kw: 0.0,
    source_kw: 0.0,
    not_served_kw: 0.0,
    curtailed_kw: 0.0,
    frequency_hz: [f64::NAN; 2],
};

/// Puts the feeders' solves in order, once their limit monitors have caught up with them.
pub struct ConditionSeries {
    /// Each has its feeder's index, and still lacks what the limit monitor finds.
    solves: VecDeque<(usize, Condition)>,
    feeders: SegmentTree<Condition>,
}

impl ConditionSeries {
    /// Starts from each feeder's last solve.
    pub fn new(feeders: &mut [Feeder]) -> Self {
        let (solves, all) = (VecDeque::new(), SegmentTree::new(feeders.len(), NOTHING));
        let mut series = ConditionSeries { solves, feeders: all };
        let last_solves = feeders.iter_mut().map(|it| {
            it.limits.keep_findings(it.equipment.state(), it.engine.solution(), &it.phases)
        });
        if let Some(latest) = last_solves.max().flatten() {
            feeders.iter().enumerate().for_each(|(index, it)| series.note_solve(latest, index, it));
        }
        series
    }

    #[inline]
    pub fn note_solve(&mut self, at: Time, index: usize, feeder: &Feeder) {
        let [loss_kw, source_kw, not_served_kw, curtailed_kw] =
            feeder.integrals.powers().map(|it| it.value);
        let frequency_hz =
            feeder.dynamics().map_or(NOTHING.frequency_hz, |it| it.frequency_range());
        let condition = Condition {
            at,
            loss_kw,
            source_kw,
            not_served_kw,
            curtailed_kw,
            frequency_hz,
            ..NOTHING
        };
        self.solves.push_back((index, condition));
    }

    pub fn take(&mut self, feeders: &mut [Feeder], all: bool, out: &mut Vec<Condition>) {
        while let Some(&(index, condition)) = self.solves.front() {
            let urgent = all || self.solves.len() > MOST_WAITING * feeders.len();
            let limits = &mut feeders[index].limits;
            let Some(values) = limits.found_at(condition.at, urgent) else { return };
            let [v_min_pu, v_max_pu, loading_max] =
                [Measure::LowVoltage, Measure::HighVoltage, Measure::Loading]
                    .map(|it| values[it as usize]);
            self.feeders.set(
                index,
                Condition { v_min_pu, v_max_pu, loading_max, ..condition },
                together,
            );
            self.solves.pop_front();
            if self.solves.front().is_none_or(|next| next.1.at > condition.at) {
                out.push(self.feeders.result());
            }
        }
    }
}

fn together(a: Condition, b: Condition) -> Condition {
    Condition {
        at: a.at.max(b.at),
        v_min_pu: a.v_min_pu.min(b.v_min_pu),
        v_max_pu: a.v_max_pu.max(b.v_max_pu),
        loading_max: a.loading_max.max(b.loading_max),
        loss_kw: a.loss_kw + b.loss_kw,
        source_kw: a.source_kw + b.source_kw,
        not_served_kw: a.not_served_kw + b.not_served_kw,
        curtailed_kw: a.curtailed_kw + b.curtailed_kw,
        frequency_hz: [
            a.frequency_hz[0].min(b.frequency_hz[0]),
            a.frequency_hz[1].max(b.frequency_hz[1]),
        ],
    }
}
