//! The `[[network.layout]]` table.

use gridloom_core::Time;
use gridloom_core::input::Selection;
use gridloom_core::units::{BitRate, Decibels, Frequency, Length, PowerLevel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AodvSpec, CellSpec, ConfiguredGrant, Grants, IdleSpec, LorawanSpec, PlcSpec, RateControl,
    Routing, Technology, WifiSpec, WifiStandard, WisunSpec,
};
use crate::radio::PropagationSpec;

/// A ready-made network that joins a hub to a feeder's buses, or to any number of nodes.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LayoutSpec {
    /// What joins the nodes.
    pub technology: LayoutTechnology,
    /// The group that the nodes form.
    #[serde(default = "default_name")]
    pub name: String,
    /// The buses that get a node of their name. `customers`, which holds if `nodes` is absent too,
    /// is each bus with a load, generator, PV system, store or vehicle. `switches` is the first bus
    /// of each switch, breaker and fuse, and a device such as `line.sw1` stands for its first bus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buses: Option<Selection>,
    /// Instead of `buses`: nodes, such as `meter{1..200}`. New ones are made, and those with no
    /// position are set out in a square around the hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Selection>,
    /// The node that all others are joined to. A new one is made at the bus of its name, or else
    /// at the feeder's source.
    #[serde(default = "default_hub")]
    pub hub: String,
    /// The unit of the feeder's coordinates.
    #[serde(default)]
    pub coordinates: Coordinates,
    /// With `nodes`, the distance between neighbours; 50 m if absent. With `buses`, the length of
    /// each line for which the feeder states none with a unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spacing: Option<Length>,
    /// Whether each node is fed by its bus, and each station or relay by the nearest such bus.
    #[serde(default)]
    pub powered: bool,
    /// How long a node runs on after its bus goes dark.
    #[serde(default)]
    pub battery: Time,
    /// How long a station or relay does.
    #[serde(default)]
    pub station_battery: Time,
    /// Whether a node of `[[network.node]]` that has the name of a station, relay or gateway is
    /// that site. If not, the layout skips the name.
    #[serde(default = "default_adopt_nodes")]
    pub adopt_nodes: bool,
    /// Ethernet: how the nodes are joined.
    #[serde(default)]
    pub shape: Shape,
    /// Ethernet: how many nodes hang from each one in a tree of `nodes`.
    #[serde(default = "default_fanout")]
    pub fanout: u32,
    /// Wi-Fi, Wi-SUN and PLC: gateways are added until no node is more hops than this from one.
    #[serde(default = "default_most_hops")]
    pub most_hops: u32,
    /// Cells and LoRaWAN: how many stations there are. If absent, enough to cover all nodes, with at most
    /// 1,000 for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stations: Option<u32>,
    /// Cells: what covers a node, without `stations`. Deployed: `attachment`; ns-3: `whole-channel`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_for: Option<SitePlan>,
    /// Cells and LoRaWAN: the height of a station's antenna.
    #[serde(default = "default_mast_height")]
    pub mast_height: Length,
    /// Each Ethernet link, and each backhaul from a station or gateway to the hub.
    #[serde(default)]
    pub link: WireSpec,
    /// Wi-Fi: the keys of `[[network.wifi]]` but `members` and `access_points`. Here `tx_power`
    /// is 20 dBm if absent, or 36 dBm under the ns-3 preset.
    #[serde(default, with = "MeshWifi")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub wifi: WifiSpec,
    /// Cells: the keys of `[[network.cell]]` but `technology`, `station` and `members`. Here, if
    /// absent, `frequency` is 900 MHz, `tx_power` 43 dBm and `antenna_gain` 15 dB.
    #[serde(default = "macro_cell", with = "MacroCell")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub cell: CellSpec,
    /// Wi-SUN: the keys of `[[network.wisun]]` but `members` and `border_routers`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub wisun: WisunSpec,
    /// LoRaWAN: the keys of `[[network.lorawan]]` but `members` and `gateways`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub lorawan: LorawanSpec,
    /// PLC: the keys of `[[network.plc]]` but `members` and `concentrators`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub plc: PlcSpec,
}

impl LayoutSpec {
    /// The keys that only some technologies read.
    pub(super) fn uses(&self) -> [super::unused::Use; 12] {
        use LayoutTechnology::{Ethernet, Lorawan, Lte, Nr, Plc, Wifi, Wimax, Wisun};
        let technology = self.technology;
        let is_cellular = matches!(self.technology, Lte | Nr | Wimax);
        let has_masts = is_cellular || technology == Lorawan;
        [
            ("shape", self.shape != Shape::default(), technology == Ethernet),
            ("fanout", self.fanout != default_fanout(), technology == Ethernet),
            (
                "most_hops",
                self.most_hops != default_most_hops(),
                matches!(technology, Wifi | Wisun | Plc),
            ),
            ("wifi", self.wifi.is_stated_in_layout(), technology == Wifi),
            ("plan_for", self.plan_for.is_some(), is_cellular),
            ("cell", self.cell.differs_from(&macro_cell()), is_cellular),
            ("stations", self.stations.is_some(), has_masts),
            ("mast_height", self.mast_height != default_mast_height(), has_masts),
            ("wisun", !is_default(&self.wisun), technology == Wisun),
            ("lorawan", !is_default(&self.lorawan), technology == Lorawan),
            ("plc", !is_default(&self.plc), technology == Plc),
            ("link", self.link != WireSpec::default(), technology != LayoutTechnology::None),
        ]
    }
}

/// What joins the nodes of a layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LayoutTechnology {
    /// Wired links.
    Ethernet,
    /// An 802.11 mesh, with relays across gaps.
    Wifi,
    /// LTE cells.
    Lte,
    /// 5G NR cells.
    #[serde(alias = "5g")]
    Nr,
    /// WiMAX cells.
    Wimax,
    /// A Wi-SUN mesh, with border routers, and relays across gaps.
    Wisun,
    /// LoRaWAN gateways on masts.
    Lorawan,
    /// G3-PLC along the feeder, with concentrators.
    Plc,
    /// Nothing: the nodes are only made and placed, for other tables to join.
    None,
}

/// What a layout takes as the range of a mast.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SitePlan {
    /// As far as a terminal attaches. LTE and NR get the same sites.
    Attachment,
    /// As far as a terminal can send over the whole channel, with 6 dB to spare.
    WholeChannel,
}

/// How an Ethernet layout joins its nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// Each to the hub.
    #[default]
    Star,
    /// One after another, from the hub and back to it; a ring for each feeder.
    Ring,
    /// Each to the next node on its way to the feeder's source. `nodes` form a balanced tree.
    Tree,
}

/// The unit of a feeder's coordinates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Coordinates {
    /// Whatever makes them agree with the lengths of the lines. A drawing that is not to scale is left aside.
    #[default]
    Auto,
    /// The same, but any drawing is used.
    Fitted,
    /// Metres.
    M,
    /// Kilometres.
    Km,
    /// Feet.
    Ft,
    /// Thousands of feet.
    Kft,
    /// Miles.
    Mi,
    /// Longitude, then latitude.
    Degrees,
    /// None: they are left aside, and the buses are set out by the lengths of the lines.
    Ignored,
}

/// The wired links of a layout.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WireSpec {
    /// The rate each way.
    pub rate: BitRate,
    /// A delay on top of the 5 µs that light takes through each kilometre of fibre.
    pub delay: Time,
    /// Each frame is later by a uniform time up to this.
    pub jitter: Time,
    /// The chance of losing a frame.
    pub loss: f64,
    /// How many frames of each traffic class can wait in each direction.
    pub queue: u32,
}

impl Default for WireSpec {
    fn default() -> Self {
        let (delay, jitter) = (Time::ZERO, Time::ZERO);
        WireSpec { rate: BitRate { bps: 1e9 }, delay, jitter, loss: 0.0, queue: 10_000 }
    }
}

fn is_default<T: Default + PartialEq>(table: &T) -> bool {
    *table == T::default()
}

fn default_name() -> String {
    "members".into()
}

fn default_hub() -> String {
    "control".into()
}

fn default_adopt_nodes() -> bool {
    true
}

fn default_fanout() -> u32 {
    4
}

fn default_most_hops() -> u32 {
    8
}

fn default_mast_height() -> Length {
    Length { metres: 30.0 }
}

fn macro_cell() -> CellSpec {
    CellSpec {
        frequency: Some(Frequency { hz: 900e6 }),
        tx_power: PowerLevel { dbm: 43.0 },
        antenna_gain: Decibels { db: 15.0 },
        ..CellSpec::default()
    }
}

/// Reads a [`WifiSpec`] without its nodes. The compiler keeps the fields in step.
#[derive(Deserialize, Serialize)]
#[serde(remote = "WifiSpec", default = "WifiSpec::default", deny_unknown_fields)]
struct MeshWifi {
    #[serde(skip)]
    members: Selection,
    #[serde(skip)]
    access_points: Option<Selection>,
    name: Option<String>,
    standard: WifiStandard,
    channel: Option<u8>,
    rate: Option<BitRate>,
    rate_control: RateControl,
    rts_threshold: Option<u32>,
    tx_power: Option<PowerLevel>,
    propagation: PropagationSpec,
    routing: Routing,
    #[serde(skip_serializing_if = "AodvSpec::is_empty")]
    aodv: AodvSpec,
    min_signal: Option<PowerLevel>,
    queue: u32,
    queue_lifetime: Time,
}

/// Likewise a [`CellSpec`], with a layout's defaults.
#[derive(Deserialize, Serialize)]
#[serde(remote = "CellSpec", default = "macro_cell", deny_unknown_fields)]
struct MacroCell {
    #[serde(skip)]
    technology: Option<Technology>,
    #[serde(skip)]
    station: Selection,
    #[serde(skip)]
    members: Selection,
    bandwidth: Frequency,
    frequency: Option<Frequency>,
    tx_power: PowerLevel,
    member_tx_power: PowerLevel,
    antenna_gain: Decibels,
    member_antenna_gain: Decibels,
    propagation: PropagationSpec,
    shared_channel: Option<bool>,
    core_delay: Option<Time>,
    idle: Option<IdleSpec>,
    request_period: Option<Time>,
    grants: Option<Grants>,
    configured_grant: Option<ConfiguredGrant>,
    buffer: u32,
    numerology: Option<u8>,
    pattern: Option<String>,
    frame: Option<Time>,
    downlink_share: Option<f64>,
}
