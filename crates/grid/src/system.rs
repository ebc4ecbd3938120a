//! The coordinator's [`Grid`]: all feeders, moved through time by profiles and their own events.

mod as_built;
mod disturbances;
mod electrical;
mod excursions;
mod fault_summary;
mod last_solve;
mod model;
mod pictures;
mod profiles;
mod series;
mod side_by_side;
mod summary;
mod watches;

use gridloom_core::feeder_model::FeederModel;
use gridloom_core::grid::{
    Condition, Crossing, Disturbance, Electrical, GridError, GridRecord, Inventory, Picture,
    PointInfo, Release, SetBy, Shortfall, SolveError,
};
use gridloom_core::input::Warnings;
use gridloom_core::prefetch::Depth;
use gridloom_core::threads::Workers;
use gridloom_core::units::LARGEST_NUMBER;
use gridloom_core::{Engine, Grid, MetricValues, PointId, Quantity, Time, WatchId};

pub use model::GridModel;
pub use profiles::ScheduledProfile;
pub use side_by_side::FEWEST_SHARED_BUSES;

use crate::collections::DueTimes;
use crate::holds::{HoldId, Holder};
use crate::options::ControlMode;
use crate::points::ProfileUse;
use crate::reading::Actuator;
use excursions::Excursions;
use series::ConditionSeries;
use side_by_side::Step;
use watches::{Watched, Watches};

pub struct PowerSystem {
    model: GridModel,
    schedules: Vec<ScheduledProfile>,
    /// Each schedule's next step.
    steps: DueTimes,
    /// Each feeder's next event, or the next instant at which its watches must look.
    events: DueTimes,
    watches: Watches,
    excursions: Option<Excursions>,
    /// Kept only once somebody has asked for it.
    series: Option<ConditionSeries>,
    /// What the solves have left to be recorded.
    records: Vec<GridRecord>,
    /// Room for the feeders whose events are due.
    due: Vec<usize>,
    workers: Workers,
}

impl PowerSystem {
    /// Gives every profile's followers their first values.
    pub fn start(
        mut model: GridModel,
        schedules: Vec<ScheduledProfile>,
    ) -> Result<Self, GridError> {
        let feeders = model.feeders.len();
        let (mut steps, mut events) = (DueTimes::new(schedules.len()), DueTimes::new(feeders));
        (0..schedules.len()).for_each(|index| steps.set(index, Time::ZERO));
        (0..feeders).for_each(|index| events.set(index, Time::ZERO));
        let watches = Watches::new(feeders + 1);
        let excursions = Excursions::new(&mut model.feeders);
        let mut system = PowerSystem {
            model,
            schedules,
            steps,
            events,
            watches,
            excursions,
            series: None,
            records: Vec::new(),
            due: Vec::new(),
            workers: Workers::default(),
        };
        system.run_events(Time::ZERO)?;
        Ok(system)
    }

    /// Brings each feeder's controls to rest on its first powers, and warns of any that cannot be.
    pub fn settle_controls(&mut self, warn: impl Fn(GridError)) -> Result<(), GridError> {
        for feeder in self.model.feeders.iter_mut().filter(|it| it.controls != ControlMode::Off) {
            if let Some(obstacle) =
                feeder.settle_controls().map_err(|error| feeder.locate(error))?
            {
                let why = format!("the run does not start in a steady state, since {obstacle}");
                warn(feeder.locate(SolveError::Other(why)));
            }
        }
        Ok(())
    }

    /// Has the grid stop where a swinging value of a group of watches passes its threshold. Any
    /// feeder's event has the watches on all feeders together checked.
    fn look_ahead(&mut self, now: Time, group: usize) {
        if let Some(&first) = self.model.dynamic.first() {
            let feeder = if group < self.model.feeders.len() { group } else { first };
            self.events.hasten(feeder, self.watches.look_ahead(&mut self.model, now, group));
        }
    }

    /// The feeder and the control of a point that others than a profile may set.
    #[inline]
    fn control(&self, point: PointId) -> Result<(usize, (Actuator, HoldId)), GridError> {
        if !self.model.points[point].info.settable {
            return Err(self.model.refusal(point, "can be read, but not set"));
        }
        self.model.control(point)
    }

    #[inline]
    fn check_number(&self, point: PointId, value: f64, use_: &str) -> Result<(), GridError> {
        if value.abs() <= LARGEST_NUMBER {
            return Ok(());
        }
        Err(self.model.refusal(point, &format!("cannot be {use_} {value:e}")))
    }
}

impl Grid for PowerSystem {
    fn engine(&self) -> Engine {
        self.model.feeders[0].engine.describe()
    }

    fn inventory(&self) -> &Inventory {
        &self.model.directory.inventory
    }

    fn find_devices(&self, selector: &str) -> Vec<usize> {
        self.model.directory.find_devices(selector)
    }

    fn find_targets(&self, pattern: &str) -> Result<Vec<String>, GridError> {
        self.model
            .directory
            .find_targets(pattern, &self.model.feeders)
            .map_err(GridError::UnknownName)
    }

    fn as_built(&self, feeders: &[usize]) -> Result<Vec<Box<dyn FeederModel>>, GridError> {
        Ok(as_built::models(&self.model, &self.schedules, feeders))
    }

    fn electrical(&self) -> Result<&dyn Electrical, GridError> {
        Ok(&self.model)
    }

    fn electrical_mut(&mut self) -> Result<&mut dyn Electrical, GridError> {
        Ok(&mut self.model)
    }

    fn point(&mut self, target: &str, quantity: &str) -> Result<PointId, GridError> {
        self.model.point(target, quantity).map_err(GridError::UnknownName)
    }

    fn quantities(&mut self, target: &str) -> Vec<(Quantity, bool)> {
        self.model.quantities(target).unwrap_or_default()
    }

    fn describe(&self, point: PointId) -> &PointInfo {
        &self.model.points[point].info
    }

    fn set_as(
        &mut self,
        now: Time,
        point: PointId,
        value: f64,
        by: SetBy,
    ) -> Result<f64, GridError> {
        let (index, control) = self.control(point)?;
        self.check_number(point, value, "set to")?;
        let feeder = self.model.touch(index);
        let taken =
            feeder.set(now, control, by.into(), value).map_err(|error| feeder.locate(error))?;
        if now == Time::ZERO {
            self.model.points[point].note_profile(ProfileUse::Overridden);
        }
        Ok(taken)
    }

    fn release_as(&mut self, now: Time, point: PointId, by: SetBy) -> Result<Release, GridError> {
        let (index, control) = self.control(point)?;
        let feeder = self.model.touch(index);
        let release =
            feeder.release(now, control, by.into()).map_err(|error| feeder.locate(error))?;
        if release == Release::Free {
            self.model.points[point].note_profile(ProfileUse::Followed);
        }
        Ok(release)
    }

    fn holder(&self, point: PointId) -> Option<SetBy> {
        let (feeder, (_, id)) = self.model.control(point).ok()?;
        match self.model.feeders[feeder].holds.holder(id)? {
            Holder::Profile => None,
            Holder::Order => Some(SetBy::Order),
            Holder::Event(event) => Some(SetBy::Event(event)),
        }
    }

    fn shortfall(
        &mut self,
        now: Time,
        point: PointId,
        asked: f64,
        taken: f64,
    ) -> Option<Shortfall> {
        let (feeder, (actuator, _)) = self.model.control(point).ok()?;
        self.model.feeders[feeder].shortfall(now, actuator, asked, taken)
    }

    fn read(&mut self, now: Time, point: PointId) -> Result<f64, GridError> {
        self.model.value(now, point)
    }

    fn read_all(
        &mut self,
        now: Time,
        points: &[PointId],
        values: &mut [f64],
    ) -> Result<(), GridError> {
        let mut done = 0;
        while let Some(&point) = points.get(done) {
            let voltages = self.model.read_voltages(&points[done..], &mut values[done..]);
            if voltages == 0 {
                values[done] = self.model.value(now, point)?;
            }
            done += voltages.max(1);
        }
        Ok(())
    }

    fn read_last_solved(&mut self, now: Time, point: PointId) -> Result<f64, GridError> {
        self.model.last_solved_value(now, point)
    }

    fn prefetch(&self, points: &[PointId], depth: Depth) {
        for &point in points {
            self.model.prefetch(point, depth);
        }
    }

    fn watch(&mut self, now: Time, point: PointId, threshold: f64) -> Result<WatchId, GridError> {
        self.check_number(point, threshold, "watched for")?;
        let group = self.model.watch_group(point)?;
        let (watch, due) = self.watches.add(&mut self.model, now, group, point, threshold)?;
        if due < Time::MAX {
            self.events.hasten(group.0, due);
        }
        self.look_ahead(now, group.0);
        Ok(watch)
    }

    fn unwatch(&mut self, watch: WatchId) {
        self.watches.remove(watch);
    }

    fn next_event(&self) -> Time {
        self.steps.next_time().min(self.events.next_time())
    }

    fn run_events(&mut self, now: Time) -> Result<(), GridError> {
        while let Some(index) = self.steps.due(now) {
            let schedule = &mut self.schedules[index];
            schedule.step(&mut self.model, now)?;
            self.steps.set(index, schedule.profile.next_change(now));
        }
        self.due.clear();
        while let Some(index) = self.events.due(now) {
            self.events.set(index, Time::MAX);
            self.due.push(index);
        }
        let feeders = &mut self.model.feeders;
        let mut step = Step::begin(feeders, &self.due, &self.workers, |it| it.run_events(now));
        for &index in &self.due {
            let feeder = self.model.touch(index);
            step.finish(index, feeder).map_err(|error| feeder.locate(error))?;
        }
        Ok(())
    }

    fn solve(&mut self, now: Time, crossings: &mut Vec<Crossing>) -> Result<bool, GridError> {
        let (model, earlier) = (&mut self.model, crossings.len());
        let mut solved = false;
        model.points.note_start();
        let unsolved = model.unsolved.waiting();
        let mut step = Step::begin(&mut model.feeders, unsolved, &self.workers, |it| it.solve(now));
        while let Some(index) = model.unsolved.pop() {
            let feeder = &mut model.feeders[index];
            if step.finish(index, feeder).map_err(|error| feeder.locate(error))? {
                solved = true;
                if let Some(series) = &mut self.series {
                    series.note_solve(now, index, feeder);
                }
                if let Some(excursions) = &mut self.excursions {
                    excursions.note_solve(&mut model.feeders, now);
                }
            }
            let feeder = &mut model.feeders[index];
            if feeder.has_records() {
                feeder.take_records(None, &mut self.records);
            }
            let mut due = feeder.next_event();
            model.totals.mark_changed(index);
            if self.watches.any_in(index) {
                let epochs = feeder.epochs();
                due = due.min(self.watches.check(model, now, index, epochs, crossings)?);
            }
            self.events.set(index, due);
            if self.watches.any_in(index) && model.feeders[index].is_dynamic {
                self.events.hasten(index, self.watches.look_ahead(model, now, index));
            }
        }
        let whole = model.feeders.len();
        if self.watches.any_in(whole) {
            self.watches.check(model, now, whole, Default::default(), crossings)?;
            self.look_ahead(now, whole);
        }
        if crossings.len() > earlier + 1 {
            crossings[earlier..].sort_by_key(|crossing| crossing.watch);
        }
        Ok(solved)
    }

    fn figures(&self, now: Time) -> MetricValues {
        summary::metrics(&self.model.feeders, self.excursions.as_ref(), now)
    }

    fn add_disturbance(
        &mut self,
        what: Disturbance<'_>,
    ) -> Result<Vec<(String, PointId)>, GridError> {
        let added = match what {
            Disturbance::ShortCircuit(spec) => self.model.add_short_circuits(spec),
            Disturbance::Storm(spec) => self.model.add_storms(spec),
        };
        added.map_err(GridError::Refused)
    }

    fn take_records(&mut self, ended: Option<Time>) -> Vec<GridRecord> {
        if ended.is_some() {
            self.model.feeders.iter_mut().for_each(|it| it.take_records(ended, &mut self.records));
        }
        std::mem::take(&mut self.records)
    }

    fn warnings(&self, now: Time) -> Warnings {
        let mut warnings: Warnings = self
            .model
            .feeders
            .iter()
            .flat_map(|feeder| feeder.switching_warnings().chain(feeder.fault_warnings(now)))
            .collect();
        warnings.append(self.model.feeders.iter().flat_map(|it| it.dynamic_warnings()).collect());
        self.schedules
            .iter()
            .for_each(|schedule| schedule.add_warnings(&self.model, &mut warnings));
        warnings
    }

    fn restart_figures(&mut self, now: Time) {
        for feeder in &mut self.model.feeders {
            feeder.restart_integrals(now);
            feeder.limits.restart(now);
        }
        self.excursions = Excursions::new(&mut self.model.feeders);
    }

    fn count_as_one_iteration(&mut self, span: Time) {
        self.model.feeders.iter_mut().for_each(|feeder| feeder.limits.iteration = span);
    }

    fn take_conditions(&mut self, all: bool, out: &mut Vec<Condition>) {
        let (feeders, first) = (&mut self.model.feeders, self.series.is_none());
        self.series.get_or_insert_with(|| ConditionSeries::new(feeders)).take(
            feeders,
            all || first,
            out,
        );
    }

    fn picture(&mut self, _: Time) -> Picture {
        self.model.picture()
    }

    fn extreme_pictures(&mut self, now: Time) -> Vec<(Time, Picture)> {
        self.model.extreme_pictures(now)
    }

    fn dynamic_units(&self) -> Vec<usize> {
        self.model.dynamic_units()
    }
}
