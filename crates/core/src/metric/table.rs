//! The built-in figures. Whoever adds a figure adds its row here.

use std::borrow::Cow;

use super::Absent::{Never, NotApplicable, Zero};
use super::Combine::{self, Max, Min, Sum, Whole};
use super::Worse::{self, Higher, Lower, Neither};
use super::{MetricDef, Role};

/// Figures by name, in the order in which they are shown.
pub type Table = &'static [(&'static str, MetricDef)];

/// The row of `name`.
pub fn find(table: Table, name: &str) -> Option<&'static MetricDef> {
    table.iter().find(|(own, _)| *own == name).map(|(_, def)| def)
}

/// The figures of a built-in agent, by its table in a scenario, such as `metering`.
pub fn of_agent(kind: &str) -> Table {
    match kind {
        "cohda" => COHDA,
        "demand_response" => DEMAND_RESPONSE,
        "ev_charging" => EV_CHARGING,
        "frequency_control" => FREQUENCY_CONTROL,
        "metering" => METERING,
        "negotiation" => NEGOTIATION,
        "restoration" => RESTORATION,
        "scada" => SCADA,
        "teleprotection" => TELEPROTECTION,
        "voltage_control" => VOLTAGE_CONTROL,
        _ => &[],
    }
}

const fn row(label: &'static str, unit: &'static str, worse: Worse, combine: Combine) -> MetricDef {
    let (label, unit) = (Cow::Borrowed(label), Cow::Borrowed(unit));
    MetricDef {
        label,
        unit,
        worse,
        combine,
        absent: NotApplicable,
        role: Role::Result,
        ideal: None,
    }
}

/// A name, or a list of them.
const fn text(label: &'static str) -> MetricDef {
    row(label, "", Neither, Whole)
}

impl MetricDef {
    const fn detail(mut self) -> Self {
        self.role = Role::Detail;
        self
    }

    const fn ideal(mut self, value: f64) -> Self {
        self.ideal = Some(value);
        self
    }
}

/// At the top of the summary.
pub static RUN: Table = &[("simulated_s", row("Time simulated", "s", Neither, Whole))];

/// Under `messages`, and under each of `flows`. A run lists no flow or cause without messages.
pub static MESSAGES: Table = &[
    ("sent", row("Messages sent", "", Neither, Sum).absent(Zero)),
    ("delivered", row("Messages delivered", "", Lower, Sum).absent(Zero)),
    ("lost", row("Messages lost", "", Higher, Sum).absent(Zero).key()),
    ("in_flight", row("On their way at the end", "", Higher, Sum).absent(Zero)),
    ("attacked", row("Made or touched by an attacker", "", Higher, Sum).absent(Zero)),
    ("delivered_bytes", row("Payload delivered", "bytes", Lower, Sum).absent(Zero)),
    ("delivery_ratio", row("Share delivered", "", Lower, Whole)),
    ("delay_ms.min", row("Shortest delay", "ms", Higher, Min)),
    ("delay_ms.mean", row("Mean delay", "ms", Higher, Whole)),
    ("delay_ms.median", row("Median delay", "ms", Higher, Whole).key()),
    ("delay_ms.p95", row("Delay that 95 % stay within", "ms", Higher, Whole)),
    ("delay_ms.p99", row("Delay that 99 % stay within", "ms", Higher, Whole)),
    ("delay_ms.max", row("Longest delay", "ms", Higher, Max)),
    ("lost_by_cause", row("Messages lost", "", Higher, Sum).absent(Zero)),
];

/// Under `grid`, and under each of `grid.feeders`.
pub static GRID: Table = &[
    ("solves", row("Power flows solved", "", Neither, Sum).detail()),
    ("loss_kwh", row("Energy losses", "kWh", Higher, Sum).key()),
    ("source_kwh", row("Energy from the source", "kWh", Neither, Sum)),
    ("not_served_kwh", row("Energy not served", "kWh", Higher, Sum).key()),
    ("curtailed_kwh", row("Energy curtailed", "kWh", Higher, Sum).key()),
    ("ev_charged_kwh", row("Charge that vehicles got", "kWh", Lower, Sum)),
    ("ev_missed_kwh", row("Charge that vehicles missed", "kWh", Higher, Sum).key()),
    ("tap_operations", row("Tap operations", "", Higher, Sum)),
    ("capacitor_operations", row("Capacitor operations", "", Higher, Sum)),
    ("switch_operations", row("Switch operations", "", Higher, Sum)),
    ("protection_trips", row("Protection trips", "", Higher, Sum)),
    ("short_circuits", row("Short circuits", "", Neither, Sum)),
    ("fault_clearing_max_s", row("Longest time to clear a fault", "s", Higher, Max).key()),
    ("fault_on_s", row("Time with a fault fed", "s", Higher, Sum)),
    ("faults_uncleared", row("Faults not cleared", "", Higher, Sum)),
    ("fault_current_max_a", row("Highest fault current", "A", Higher, Max)),
    ("fault_v_min_pu", row("Lowest voltage during a fault", "pu", Lower, Min).ideal(1.0)),
    ("fuses_blown", row("Fuses blown", "", Higher, Sum).absent(Zero)),
    ("lockouts", row("Lock-outs", "", Higher, Sum).absent(Zero).key()),
    ("ride_through_trips", row("Units tripped by voltage", "", Higher, Sum).absent(Zero)),
    ("customers", row("Customers served", "", Neither, Sum).detail()),
    ("customer_minutes", row("Customer minutes interrupted", "min", Higher, Sum).absent(Zero)),
    ("saidi_min", row("SAIDI over the run", "min", Higher, Whole).absent(Zero)),
    ("saifi", row("SAIFI over the run", "", Higher, Whole).absent(Zero)),
    ("maifi", row("MAIFI over the run", "", Higher, Whole).absent(Zero)),
    ("caidi_min", row("CAIDI", "min", Higher, Whole)),
    ("saidi_min_per_year", row("SAIDI for a year", "min", Higher, Whole).key()),
    ("saifi_per_year", row("SAIFI for a year", "", Higher, Whole).key()),
    ("maifi_per_year", row("MAIFI for a year", "", Higher, Whole)),
    ("v_min_pu", row("Lowest voltage", "pu", Lower, Min).ideal(1.0).key()),
    ("v_min_at", text("Place of the lowest voltage").detail()),
    ("v_min_time_s", row("Time of the lowest voltage", "s", Neither, Whole).detail()),
    ("v_max_pu", row("Highest voltage", "pu", Higher, Max).ideal(1.0).key()),
    ("v_max_at", text("Place of the highest voltage").detail()),
    ("v_max_time_s", row("Time of the highest voltage", "s", Neither, Whole).detail()),
    ("voltage_outside_s", row("Time outside voltage limits", "s", Higher, Whole).key()),
    ("undervoltage_s", row("Time below the low limit", "s", Higher, Whole)),
    ("overvoltage_s", row("Time above the high limit", "s", Higher, Whole)),
    ("voltage_index", row("Voltage index", "pu²·s", Higher, Sum)),
    ("unbalance_max", row("Highest voltage unbalance", "", Higher, Max)),
    ("unbalance_max_at", text("Place of the highest unbalance").detail()),
    ("unbalance_max_time_s", row("Time of the highest unbalance", "s", Neither, Whole).detail()),
    ("unbalance_outside_s", row("Time above the unbalance limit", "s", Higher, Whole)),
    ("loading_max", row("Highest loading (1 is the rating)", "", Higher, Max).key()),
    ("loading_max_at", text("Place of the highest loading").detail()),
    ("loading_max_time_s", row("Time of the highest loading", "s", Neither, Whole).detail()),
    ("overload_s", row("Time overloaded", "s", Higher, Whole).key()),
    ("frequency_min_hz", row("Lowest frequency", "Hz", Lower, Min).key()),
    ("frequency_min_time_s", row("Time of the lowest frequency", "s", Neither, Whole).detail()),
    ("frequency_max_hz", row("Highest frequency", "Hz", Higher, Max).key()),
    ("frequency_max_time_s", row("Time of the highest frequency", "s", Neither, Whole).detail()),
    ("rocof_max_hz_per_s", row("Fastest change of frequency", "Hz/s", Higher, Max)),
    ("frequency_outside_s", row("Time outside frequency limits", "s", Higher, Whole).key()),
    ("frequency_settled_s", row("Frequency settled at", "s", Higher, Max).absent(Never)),
    ("sharing_error", row("Error in load sharing at the end", "pu", Higher, Max)),
    ("loads_shed", row("Loads shed on frequency", "", Higher, Sum)),
    ("collapses", row("Collapses", "", Higher, Sum).key()),
    ("dynamic_steps", row("Steps of integration", "", Neither, Sum).detail()),
];

const METERS: MetricDef = row("Meters", "", Neither, Sum);
const READINGS_SENT: MetricDef = row("Readings sent", "", Neither, Sum);
const ORDERS_SENT: MetricDef = row("Orders sent", "", Neither, Sum);
const ORDERS_APPLIED: MetricDef = row("Orders applied", "", Lower, Sum);
const FALLBACK: MetricDef = row("Time without a valid order, summed", "s", Higher, Sum);

/// Of `[[agents.teleprotection]]`.
pub static TELEPROTECTION: Table = &[
    ("trips", row("Trips ordered", "", Neither, Sum)),
    ("unwanted_trips", row("Unwanted trips", "", Higher, Sum).key()),
    ("signal_delay_max_ms", row("Longest time until a signal was heard", "ms", Higher, Max).key()),
    ("channel_failures", row("Times that the channel was found dead", "", Higher, Sum)),
    ("channel_down_s", row("Time out of service", "s", Higher, Max).key()),
    ("refused_messages", row("Messages refused as old", "", Higher, Sum)),
];

/// Of `[[agents.cohda]]`.
pub static COHDA: Table = &[
    ("units", row("Units", "", Neither, Whole)),
    ("agreeing", row("Units that agree", "", Lower, Whole)),
    ("agreed", row("Agreed", "", Lower, Whole).key()),
    ("finished_s", row("Finished after", "s", Higher, Max).absent(Never).key()),
    ("deviation_kw", row("Deviation from the target", "kW", Higher, Whole)),
    ("deviation_percent", row("Deviation as a share of the target", "%", Higher, Whole).key()),
    ("decisions", row("Decisions", "", Neither, Sum)),
    ("left_out", text("Units taken for dead")),
    ("total_kw", row("Sum of the chosen schedules", "kW", Neither, Whole)),
    ("choices", text("Chosen schedule")),
];

/// Of `[[agents.demand_response]]`.
pub static DEMAND_RESPONSE: Table = &[
    ("customers", row("Customers", "", Neither, Sum)),
    ("plans", row("Plans made", "", Neither, Sum)),
    ("customer_plans_out_of_bounds", row("Customers' plans out of bounds", "", Higher, Sum)),
    ("cost", row("Cost at rated wind's price", "kWh", Higher, Sum)),
    ("cost_without_control", row("Cost without control", "kWh", Neither, Sum)),
    ("saving_percent", row("Saving", "%", Lower, Whole).key()),
    ("energy_kwh", row("Energy used", "kWh", Neither, Sum)),
    ("energy_without_control_kwh", row("Energy without control", "kWh", Neither, Sum)),
    ("planned_kwh", row("Energy planned", "kWh", Neither, Sum)),
    ("gap_kwh", row("Distance from the plan", "kWh", Higher, Sum)),
    ("gap_percent", row("Distance as a share of the plan", "%", Higher, Whole)),
];

/// Of `[[agents.ev_charging]]`.
pub static EV_CHARGING: Table = &[
    ("chargers", row("Chargers", "", Neither, Sum)),
    ("orders_sent", ORDERS_SENT),
    ("orders_applied", ORDERS_APPLIED),
    ("fallback_s", FALLBACK),
];

/// Of `[[agents.scada]]`.
pub static SCADA: Table = &[
    ("outstations", row("Outstations", "", Neither, Sum).detail()),
    ("orders", row("Orders given", "", Neither, Sum)),
    ("orders_confirmed", row("Orders confirmed", "", Lower, Sum).key()),
    ("orders_refused", row("Orders refused", "", Higher, Sum)),
    ("orders_unanswered", row("Orders sent and not answered", "", Higher, Sum)),
    ("orders_unsent", row("Orders never sent", "", Higher, Sum)),
    ("orders_superseded", row("Set-points replaced by newer ones", "", Higher, Sum).detail()),
    ("commands_carried_out", row("Commands carried out, from any master", "", Neither, Sum)),
    ("polls", row("Polls answered", "", Lower, Sum).detail()),
    ("values_received", row("Values received", "", Lower, Sum).detail()),
    ("links_lost", row("Links to outstations lost", "", Higher, Sum).key()),
    ("first_link_lost_s", row("First link lost at", "s", Lower, Min).absent(Never)),
    ("offline_s", row("Time offline, over all outstations", "s", Higher, Sum)),
    ("close_reasons", text("Why the master closed connections")),
];

/// Of `[[agents.frequency_control]]`.
pub static FREQUENCY_CONTROL: Table = &[
    ("units", row("Units", "", Neither, Sum)),
    ("updates", row("Offsets taken by the units", "", Lower, Sum)),
    ("offset_max_hz", row("Largest frequency offset", "Hz", Neither, Max)),
];

/// Of `[[agents.metering]]`.
pub static METERING: Table = &[
    ("meters", METERS),
    ("readings_sent", READINGS_SENT),
    ("readings_received", row("Readings received", "", Lower, Sum)),
    ("mean_age_s", row("Mean age of the readings", "s", Higher, Whole).key()),
    ("max_age_s", row("Greatest age of a reading", "s", Higher, Max)),
    ("outages_heard", row("Outages heard of", "", Lower, Sum)),
    ("first_outage_heard_s", row("First outage heard of at", "s", Higher, Min).absent(Never)),
];

/// Of `[[agents.negotiation]]`.
pub static NEGOTIATION: Table = &[
    ("finished_s", row("First solution after", "s", Higher, Min).absent(Never).key()),
    ("solutions", row("Solution", "W", Neither, Whole)),
    ("known", text("Offers held")),
];

/// Of `[[agents.restoration]]`. What the controller only believes is not judged.
pub static RESTORATION: Table = &[
    ("trips", text("Trips heard of")),
    ("faulted_buses", text("Buses kept isolated")),
    ("silent_switches", text("Switches that owe an answer")),
    ("rejected_ties", text("Switches that a check kept open")),
    ("switching_orders", row("Switching orders", "", Neither, Sum)),
    ("manual_switchings", row("Switches that the crew moved by hand", "", Higher, Sum)),
    ("restored_s", row("Restored at", "s", Higher, Max).absent(Never).key()),
    ("dark_kw", row("Load not known to be fed", "kW", Neither, Whole)),
];

/// Of `[[agents.voltage_control]]`.
pub static VOLTAGE_CONTROL: Table = &[
    ("meters", METERS),
    ("inverters", row("Inverters", "", Neither, Sum)),
    ("readings_sent", READINGS_SENT),
    ("orders_sent", ORDERS_SENT),
    ("orders_applied", ORDERS_APPLIED),
    ("highest_seen_pu", row("Highest voltage that the controller saw", "pu", Neither, Max)),
    ("fallback_s", FALLBACK),
];

/// `steps` of the agent that steps mosaik's simulators, for each of them.
pub const MOSAIK_STEPS: MetricDef = row("Steps", "", Neither, Whole);
/// `messages_ignored` of the agents that stand for mosaik's entities.
pub const MOSAIK_IGNORED: MetricDef = row("Messages that no connection took", "", Higher, Sum);
