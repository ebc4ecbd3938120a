//! The columns of each table, beside the row that fills them.

use gridloom_core::live::LiveInput;
use gridloom_core::network::{CapturedFrame, Hop, Usage};
use gridloom_core::record::{Action, EventRecord, Fate, MessageRecord, SeriesName};
use gridloom_core::telemetry::{Mapping, RemotePoint};
use gridloom_core::{MessageId, Names, NodeId, Time};

use super::SiteRecord;
use crate::table::{Cell, Kind};

/// A table's name and columns.
pub(super) struct Layout<const N: usize>(pub &'static str, pub [(&'static str, Kind); N]);

fn node(names: &Names, node: NodeId) -> Cell<'_> {
    Cell::Text(names.nodes.name(node.index()))
}

fn id(id: Option<MessageId>) -> Cell<'static> {
    id.map_or(Cell::Empty, |id| Cell::Count(id.0))
}

pub(super) const MESSAGES: Layout<14> = Layout(
    "messages",
    [
        ("id", Kind::Count),
        ("flow", Kind::Text),
        ("from", Kind::Text),
        ("to", Kind::Text),
        ("bytes", Kind::Count),
        ("sent_s", Kind::Seconds),
        ("received_s", Kind::Seconds),
        ("fate", Kind::Text),
        ("cause", Kind::Text),
        ("place", Kind::Text),
        ("hops", Kind::Count),
        ("retransmissions", Kind::Count),
        ("parent", Kind::Count),
        ("attack", Kind::Text),
    ],
);

pub(super) fn message<'a>(
    name_of: impl Fn(NodeId) -> &'a str,
    flow: &'a str,
    message: &MessageRecord,
) -> [Cell<'a>; 14] {
    use Cell::{Count, Empty, Seconds, Text};
    let [received, fate, cause, place, hops, retransmissions] = match message.fate {
        Fate::Delivered { at, hops, retransmissions } => {
            let [hops, again] =
                [hops, retransmissions].map(|it| it.map_or(Empty, |n| Count(n.into())));
            [Seconds(at), Text("delivered"), Empty, Empty, hops, again]
        }
        Fate::Lost { cause, place, .. } => {
            [Empty, Text("lost"), Text(cause.name()), Text(name_of(place)), Empty, Empty]
        }
        Fate::InFlight => [Empty, Text("in_flight"), Empty, Empty, Empty, Empty],
    };
    let envelope = &message.envelope;
    [
        Count(envelope.id.0),
        Text(flow),
        Text(name_of(envelope.from)),
        Text(name_of(envelope.to)),
        Count(envelope.bytes.into()),
        Seconds(message.sent),
        received,
        fate,
        cause,
        place,
        hops,
        retransmissions,
        id(message.parent),
        message.mark.map_or(Empty, |mark| Text(mark.name())),
    ]
}

pub(super) const ACTIONS: Layout<6> = Layout(
    "actions",
    [
        ("time_s", Kind::Seconds),
        ("agent", Kind::Text),
        ("device", Kind::Text),
        ("quantity", Kind::Text),
        ("value", Kind::Number),
        ("message_id", Kind::Count),
    ],
);

pub(super) fn action<'a>(names: &'a Names, action: &Action<'a>) -> [Cell<'a>; 6] {
    [
        Cell::Seconds(action.at),
        action.agent.map_or(Cell::Empty, |agent| Cell::Text(names.agents.name(agent.index()))),
        Cell::Text(&action.point.target),
        Cell::Text(action.point.quantity.name()),
        Cell::Number(action.value),
        id(action.message),
    ]
}

pub(super) const SERIES: Layout<4> = Layout(
    "series",
    [
        ("time_s", Kind::Seconds),
        ("agent", Kind::Text),
        ("name", Kind::Text),
        ("value", Kind::Number),
    ],
);

pub(super) fn series(now: Time, series: &SeriesName, value: f64) -> [Cell<'_>; 4] {
    [Cell::Seconds(now), Cell::Text(&series.owner), Cell::Text(&series.name), Cell::Number(value)]
}

pub(super) const EVENTS: Layout<4> = Layout(
    "events",
    [
        ("time_s", Kind::Seconds),
        ("kind", Kind::Text),
        ("target", Kind::Text),
        ("change", Kind::Text),
    ],
);

pub(super) fn event<'a>(now: Time, event: &EventRecord<'a>) -> [Cell<'a>; 4] {
    let change = if event.begins { "begin" } else { "end" };
    [Cell::Seconds(now), Cell::Text(event.kind), Cell::Text(event.target), Cell::Text(change)]
}

pub(super) const HOPS: Layout<9> = Layout(
    "hops",
    [
        ("message_id", Kind::Count),
        ("from", Kind::Text),
        ("to", Kind::Text),
        ("start_s", Kind::Seconds),
        ("queueing_s", Kind::Seconds),
        ("access_s", Kind::Seconds),
        ("transmission_s", Kind::Seconds),
        ("propagation_s", Kind::Seconds),
        ("recovery_s", Kind::Seconds),
    ],
);

pub(super) fn hop<'a>(names: &'a Names, hop: &Hop) -> [Cell<'a>; 9] {
    [
        Cell::Count(hop.id.0),
        node(names, hop.from),
        node(names, hop.to),
        Cell::Seconds(hop.start),
        Cell::Seconds(hop.queueing),
        Cell::Seconds(hop.access),
        Cell::Seconds(hop.transmission),
        Cell::Seconds(hop.propagation),
        Cell::Seconds(hop.recovery),
    ]
}

pub(super) const LINKS: Layout<7> = Layout(
    "links",
    [
        ("kind", Kind::Text),
        ("name", Kind::Text),
        ("utilisation", Kind::Number),
        ("mean_queue", Kind::Number),
        ("max_queue", Kind::Count),
        ("frames", Kind::Count),
        ("drops", Kind::Count),
    ],
);

pub(super) fn link(usage: &Usage) -> [Cell<'_>; 7] {
    [
        Cell::Text(usage.kind.name()),
        Cell::Text(&usage.name),
        Cell::Number(usage.utilisation),
        Cell::Number(usage.mean_queue),
        Cell::Count(usage.max_queue),
        Cell::Count(usage.frames),
        Cell::Count(usage.drops),
    ]
}

pub(super) const LABELS: Layout<4> = Layout(
    "labels",
    [
        ("frame", Kind::Count),
        ("time_s", Kind::Seconds),
        ("message_id", Kind::Count),
        ("attack", Kind::Text),
    ],
);

pub(super) fn label(number: u64, frame: &CapturedFrame) -> [Cell<'static>; 4] {
    let attack = frame.mark.map_or(Cell::Empty, |mark| Cell::Text(mark.name()));
    [Cell::Count(number), Cell::Seconds(frame.at), id(frame.message), attack]
}

pub(super) const POINTS: Layout<9> = Layout(
    "points",
    [
        ("scada", Kind::Text),
        ("outstation", Kind::Text),
        ("target", Kind::Text),
        ("quantity", Kind::Text),
        ("kind", Kind::Text),
        ("address", Kind::Count),
        ("scale", Kind::Number),
        ("deadband", Kind::Number),
        ("station", Kind::Count),
    ],
);

pub(super) fn point<'a>(names: &'a Names, point: &'a RemotePoint, at: &Mapping) -> [Cell<'a>; 9] {
    [
        Cell::Text(&point.scada),
        node(names, at.outstation),
        Cell::Text(&point.target),
        Cell::Text(&point.quantity),
        Cell::Text(at.kind),
        Cell::Count(at.address.into()),
        at.scale.map_or(Cell::Empty, Cell::Number),
        at.deadband.map_or(Cell::Empty, Cell::Number),
        Cell::Count(at.station.into()),
    ]
}

pub(super) const PICTURE: Layout<8> = Layout(
    "picture",
    [
        ("time_s", Kind::Seconds),
        ("scada", Kind::Text),
        ("target", Kind::Text),
        ("quantity", Kind::Text),
        ("true_value", Kind::Number),
        ("seen_value", Kind::Number),
        ("age_s", Kind::Seconds),
        ("quality", Kind::Text),
    ],
);

pub(super) fn picture(now: Time, point: &RemotePoint, truth: f64) -> [Cell<'_>; 8] {
    [
        Cell::Seconds(now),
        Cell::Text(&point.scada),
        Cell::Text(&point.target),
        Cell::Text(&point.quantity),
        Cell::Solved(truth),
        if point.value.is_nan() { Cell::Empty } else { Cell::Solved(point.value) },
        point.age(now).map_or(Cell::Empty, Cell::Seconds),
        Cell::Text(point.quality.name()),
    ]
}

pub(super) const LIVE: Layout<5> = Layout(
    "live",
    [
        ("time_s", Kind::Seconds),
        ("socket", Kind::Count),
        ("client", Kind::Count),
        ("event", Kind::Text),
        ("data", Kind::Text),
    ],
);

/// `data` is the bytes in hexadecimal.
pub(super) fn live<'a>(input: &LiveInput, data: &'a str) -> [Cell<'a>; 5] {
    let LiveInput { at, socket, client, ref event } = *input;
    [
        Cell::Seconds(at),
        Cell::Count(socket),
        Cell::Count(client),
        Cell::Text(event.name()),
        Cell::Text(data),
    ]
}

pub(super) const SITES: Layout<10> = Layout(
    "sites",
    [
        ("name", Kind::Text),
        ("role", Kind::Text),
        ("technology", Kind::Text),
        ("x_m", Kind::Number),
        ("y_m", Kind::Number),
        ("height_m", Kind::Number),
        ("powered_by", Kind::Text),
        ("battery_s", Kind::Seconds),
        ("members", Kind::Count),
        ("weakest_dbm", Kind::Number),
    ],
);

pub(super) fn site(site: &SiteRecord) -> [Cell<'_>; 10] {
    let [x, y, height] = site.position.map(Cell::Number);
    [
        Cell::Text(&site.name),
        Cell::Text(site.role.name()),
        Cell::Text(site.kind.name()),
        x,
        y,
        height,
        site.supply.as_ref().map_or(Cell::Empty, |(bus, _)| Cell::Text(bus)),
        site.supply.as_ref().map_or(Cell::Empty, |&(_, battery)| Cell::Seconds(battery)),
        site.served.map_or(Cell::Empty, |served| Cell::Count(served.members)),
        site.served.and_then(|served| served.weakest_dbm).map_or(Cell::Empty, Cell::Number),
    ]
}

pub(super) const PROTECTION: Layout<3> = Layout(
    "protection",
    [("time_s", Kind::Seconds), ("device", Kind::Text), ("action", Kind::Text)],
);

pub(super) const PICKUPS: Layout<4> = Layout(
    "pickups",
    [
        ("time_s", Kind::Seconds),
        ("device", Kind::Text),
        ("amps", Kind::Number),
        ("earth_amps", Kind::Number),
    ],
);

pub(super) const CURVES: Layout<4> = Layout(
    "curves",
    [
        ("device", Kind::Text),
        ("curve", Kind::Text),
        ("amps", Kind::Number),
        ("seconds", Kind::Number),
    ],
);

pub(super) const OUTAGES: Layout<6> = Layout(
    "outages",
    [
        ("start_s", Kind::Seconds),
        ("load", Kind::Text),
        ("customers", Kind::Count),
        ("end_s", Kind::Seconds),
        ("minutes", Kind::Number),
        ("kind", Kind::Text),
    ],
);
