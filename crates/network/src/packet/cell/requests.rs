//! How the station learns of data in a terminal: scheduling requests, polls and buffer reports.
//!
//! Each terminal has an opportunity in every so many uplink slots. An unused opportunity has no event.

use gridloom_core::Time;

use super::coverage::Station;
use super::frame_structure::instant;
use super::interface::Direction;
use super::{Backlog, BearerId, Cells, Event};
use crate::spec::Grants;

/// What a terminal's buffer held at one moment.
pub(super) struct BufferReport {
    made: Time,
    queued: Backlog,
    /// [`Demand::spent`](super::scheduler::Demand::spent) at that moment.
    spent: u64,
}

impl Cells {
    /// The uplink slots between a terminal's opportunities.
    #[inline]
    fn opportunity_period(&self, station: u32) -> u64 {
        let members = self.coverage.stations[station as usize].members;
        self.coverage.carrier_of(station).interface.opportunities.period_among(members)
    }

    /// The units at the head of an uplink slot that are set aside for opportunities.
    #[inline]
    pub(super) fn units_for_opportunities(&self, station: u32, slot: u64) -> u32 {
        let units = self.coverage.carrier_of(station).interface.opportunities.units;
        if units == 0 {
            return 0;
        }
        let Station { members, first_request_offset, .. } =
            self.coverage.stations[station as usize];
        let period = self.opportunity_period(station);
        let first_member = (slot + period - u64::from(first_request_offset) % period) % period;
        u64::from(members).saturating_sub(first_member).div_ceil(period) as u32 * units
    }

    /// Makes sure that the terminal takes its next opportunity. Gives the time at which data that comes
    /// at `now` would go on the air in an empty cell.
    pub(super) fn await_opportunity(&mut self, id: BearerId, now: Time) -> Time {
        let slot = self.book_opportunity(id, now);
        let interface = &self.coverage.view(id.attachment).1.interface;
        let up = &interface.links[Direction::Up];
        let opportunity = up.frame_structure.slot(slot);
        if interface.opportunities.carries_data {
            return instant(opportunity.starts);
        }
        let granted =
            up.frame_structure.first_decided_after(instant(opportunity.ends) + up.decoding);
        instant(up.frame_structure.slot(granted).starts)
    }

    /// The slot of the terminal's first opportunity from `now`.
    fn book_opportunity(&mut self, id: BearerId, now: Time) -> u64 {
        if let Some(slot) = id.of(&mut self.bearers).next_opportunity {
            return slot;
        }
        let (attachment, carrier) = self.coverage.view(id.attachment);
        let (opportunities, up) =
            (&carrier.interface.opportunities, &carrier.interface.links[Direction::Up]);
        let (period, member_index) =
            (self.opportunity_period(attachment.station), u64::from(attachment.member_index));
        // A terminal takes its time from the downlink, and polls come one after another.
        let place = (member_index / period) as u32 % opportunities.max_per_slot;
        let lag = attachment.propagation_delay + up.offset_of(place * opportunities.units);
        let mut slot = up.frame_structure.first_to_ask_in(now, lag);
        if opportunities.carries_data {
            slot = slot.max(id.of(&mut self.bearers).next_configured);
        }
        slot += (u64::from(attachment.request_offset) % period + period - slot % period) % period;
        let at = instant(up.frame_structure.slot(slot).asked + lag.nanos() as i64);
        self.events.push(at, Event::SchedulingRequest { id, slot });
        id.of(&mut self.bearers).next_opportunity = Some(slot);
        slot
    }

    pub(super) fn use_opportunity(&mut self, id: BearerId, slot: u64, now: Time) {
        if id
            .of(&mut self.bearers)
            .next_opportunity
            .take_if(|opportunity| *opportunity == slot)
            .is_none()
        {
            return;
        }
        let view = self.coverage.view(id.attachment);
        let (opportunities, up) =
            (view.1.interface.opportunities, &view.1.interface.links[Direction::Up]);
        if opportunities.carries_data {
            let sinr = self.channel.measure(view, id.direction, now).unwrap_or(0.0);
            let mcs = up.select_mcs(sinr * up.concentration(opportunities.units));
            let grant = up.grant(mcs, opportunities.units, &up.frame_structure.slot(slot));
            self.count_use(id, grant.units);
            self.fill(id, slot, 0, grant, now);
            let bearer = id.of(&mut self.bearers);
            bearer.next_configured = slot + 1;
            if !bearer.has_data() {
                return;
            }
            self.book_opportunity(id, now);
        }
        self.report(id, slot, now);
    }

    /// A terminal that has just filled a grant need not wait for its opportunity to say what is left
    /// (TS 36.321, clauses 5.4.4 and 5.4.5).
    pub(super) fn report_with_data(&mut self, id: BearerId, slot: u64, now: Time) {
        let interface = &self.coverage.view(id.attachment).1.interface;
        let bearer = id.of(&mut self.bearers);
        if interface.reports_with_data
            && bearer.next_opportunity.is_some_and(|opportunity| opportunity > slot)
        {
            if !interface.opportunities.carries_data {
                bearer.next_opportunity = None;
            }
            self.report(id, slot, now);
        }
    }

    /// Sends the state of the buffer in an uplink slot.
    fn report(&mut self, id: BearerId, slot: u64, now: Time) {
        let interface = &self.coverage.view(id.attachment).1.interface;
        let (up, sizes) = (&interface.links[Direction::Up], &interface.report_sizes);
        let rounded = |bytes: u32| match bytes {
            0 => 0,
            _ => sizes.get(sizes.partition_point(|&size| size < bytes)).copied().unwrap_or(bytes),
        };
        let heard = instant(up.frame_structure.slot(slot).ends).max(now) + up.decoding;
        let bearer = id.of(&mut self.bearers);
        let (queued, spent) = (bearer.queued.map(rounded), bearer.demand.spent);
        let report = BufferReport { made: now, queued, spent };
        self.events
            .push(heard, Event::BufferStatus { id, report: self.buffer_reports.insert(report) });
    }

    pub(super) fn on_buffer_status(&mut self, id: BearerId, report: usize, now: Time) {
        let report = self.buffer_reports.remove(report);
        let demand = &mut id.of(&mut self.bearers).demand;
        if report.made < demand.informed {
            return;
        }
        demand.backlog = report.queued;
        demand.informed = report.made;
        if self.coverage.view(id.attachment).1.network.grants == Grants::Fitted {
            // Grants that had not come due when the report was made will carry part of it.
            demand.deduct(u32::try_from(demand.granted - report.spent).unwrap_or(u32::MAX));
        }
        self.update_candidate(id, now);
    }
}
