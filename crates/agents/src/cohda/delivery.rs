//! Running the chosen schedules on the grid.

use gridloom_core::input::Diagnostic;
use gridloom_core::{AgentResult, Assembly, Context, Point, Time};

use super::spec::{CohdaSpec, DeliverySpec};
use crate::devices::{devices_of, select_devices};
use crate::overlay::Member;
use crate::placing::Group;

pub(super) struct Delivery {
    kw: Point,
    start: Time,
    interval: Time,
    intervals: u64,
}

impl Delivery {
    /// Sets the power of the present interval, and the timer for the next. Without a schedule, and
    /// after the last interval, the device is left to itself.
    pub fn follow(&self, ctx: &mut Context<'_>, watts: Option<&[i64]>, token: u64) -> AgentResult {
        if ctx.now() < self.start {
            ctx.at(self.start, token);
            return Ok(());
        }
        let present = (ctx.now() - self.start) / self.interval;
        if present < self.intervals {
            ctx.at(self.start + self.interval * (present + 1), token);
        }
        match watts.map(|watts| watts.get(present as usize)) {
            Some(Some(&watts)) => ctx.set(self.kw, watts as f64 / 1000.0),
            Some(None) => ctx.release(self.kw),
            None => Ok(()),
        }
    }
}

impl CohdaSpec {
    /// For each member, its device if the schedules are to be run.
    pub(super) fn deliveries(
        &self,
        group: Group<'_>,
        assembly: &mut Assembly,
        members: &[Member],
    ) -> Result<Vec<Option<Delivery>>, Diagnostic> {
        let Some(DeliverySpec { ref devices, start, interval }) = self.delivery else {
            return Ok(members.iter().map(|_| None).collect());
        };
        let key = &group.key.field("delivery");
        let devices = select_devices(assembly, Some(devices), &["generator", "storage", "load"]);
        let owned =
            key.at("devices", devices.and_then(|all| devices_of(assembly, members, all)))?;
        let mut deliveries = Vec::new();
        for (Member { name, agent, .. }, devices) in members.iter().zip(owned) {
            let rule = format!("hold one device at each node, and `{name}` has {}", devices.len());
            key.require("devices", devices.len() == 1, &rule)?;
            let kw = key.at("devices", assembly.point(*agent, &devices[0].name, "kw"))?;
            deliveries.push(Some(Delivery {
                kw,
                start,
                interval,
                intervals: self.target.len() as u64,
            }));
        }
        Ok(deliveries)
    }
}
