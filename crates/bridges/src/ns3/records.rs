//! The records of `adapters/ns3/model.h`, and the keys that they cannot express.
//!
//! Each table is taken apart with no `..`, so that a new key cannot pass unnoticed.

use gridloom_core::Time;
use gridloom_core::input::{Diagnostics, Key};
use gridloom_core::network::Edge;
use gridloom_network::description::{AodvSettings, TcpSettings, WifiNetwork};
use gridloom_network::radio::{PathLossModel, Propagation};
use gridloom_network::spec::{
    Congestion, NodeKind, RateControl, Routing, TcpSpec, TcpTimers, WifiStandard,
};
use gridloom_network::{Description, NetworkSpec};

use crate::external::wire::{Nodes, record};

/// The records so far, and what has been refused.
#[derive(Default)]
pub struct RecordWriter {
    pub records: String,
    diagnostics: Diagnostics,
}

/// `edges` are the packet engine's, and tell who is in which cell.
pub fn write(
    spec: &NetworkSpec,
    network: &Description,
    edges: &[Edge],
) -> Result<String, Diagnostics> {
    // Nodes, links and convergence travel in the protocol's own records, and `cells` reads the cells.
    // What is `added` is refused for every adapter.
    let Description {
        engine: _,
        convergence: _,
        ideal: _,
        tcp,
        added: _,
        sites: _,
        warnings: _,
        nodes: _,
        links,
        wifi,
        cells: _,
        wisun,
        lorawan,
        plc,
        noise,
    } = network;
    let (key, mut writer) = (Key::new("network"), RecordWriter::default());
    writer.require(&key, "noise", noise.is_empty(), "be left out");
    writer.tcp(&key.field("tcp"), &spec.tcp, *tcp);
    for (table, count) in [("wisun", wisun.len()), ("lorawan", lorawan.len()), ("plc", plc.len())] {
        if count > 0 {
            let why = format!("the ns-3 engine has no `{table}` network; use the packet engine");
            writer.diagnostics.push(key.field("engine").error(why));
        }
    }
    // The media of layouts follow those that are listed.
    let key_of = |table: &str, index: usize, listed: usize| {
        if index < listed { key.field(table).index(index) } else { key.field("layout") }
    };
    for (index, link) in links.iter().enumerate() {
        let whole = (link.rate_bps - link.rate_bps.round()).abs() <= 1e-9 * link.rate_bps;
        let key = key_of("link", index, spec.link.len());
        writer.require(&key, "rate", whole, "be a whole number of bit/s");
    }
    writer.cells(network, edges);
    for (index, wifi) in wifi.iter().enumerate() {
        writer.wifi(&key_of("wifi", index, spec.wifi.len()), wifi, network);
    }
    writer.diagnostics.or(writer.records)
}

/// What every refusal of a preset's value advises.
pub const USE_PRESET: &str = "`network.preset = \"ns3\"` gives ns-3's defaults";

/// Why ns-3 cannot carry TCP with these settings. It is an error only once a message goes by TCP.
pub fn tcp_refusal(tcp: TcpSettings) -> Option<String> {
    (tcp.restart_after_idle || tcp.timers == TcpTimers::Linux).then(|| {
        format!("ns-3's TCP has neither Linux's timers nor a restart after idle; {USE_PRESET}")
    })
}

impl RecordWriter {
    pub fn require(&mut self, key: &Key, field: &str, holds: bool, rule: &str) {
        if !holds {
            self.diagnostics
                .push(key.field(field).error(format!("on ns-3, `{field}` must {rule}")));
        }
    }

    /// The exponent and the loss at one metre.
    pub fn path_loss(&mut self, key: &Key, propagation: &Propagation) -> (f64, f64) {
        let key = key.field("propagation");
        let Propagation { law, shadowing_db, fading } = propagation;
        self.require(&key, "shadowing", *shadowing_db == 0.0, "be 0dB");
        self.require(&key, "fading", fading.is_none(), "be \"none\"");
        let PathLossModel::LogDistance { exponent, reference_loss_db } = *law else {
            self.require(&key, "model", false, "be \"log-distance\" or \"free-space\"");
            return Default::default();
        };
        (exponent, reference_loss_db)
    }

    fn tcp(&mut self, key: &Key, given: &TcpSpec, tcp: TcpSettings) {
        // `tcp_refusal` sees to the two that ns-3 lacks, where they come from the preset.
        let TcpSettings {
            congestion,
            initial_window,
            delayed_ack,
            min_timeout,
            syn_timeout,
            syn_retries,
            retries,
            restart_after_idle: _,
            timers: _,
        } = tcp;
        self.require(key, "restart_after_idle", given.restart_after_idle != Some(true), "be false");
        self.require(key, "timers", given.timers != Some(TcpTimers::Linux), "be \"rfc6298\"");
        self.require(key, "syn_retries", syn_retries <= 20, "be at most 20, or the wait overflows");
        let congestion = match congestion {
            Congestion::NewReno => "newreno",
            Congestion::Cubic => "cubic",
        };
        let [ack, least, syn] = [delayed_ack, min_timeout, syn_timeout].map(Time::nanos);
        record!(
            &mut self.records,
            "tcp {congestion} {initial_window} {ack} {least} {syn} {syn_retries} {retries}"
        );
    }

    fn wifi(&mut self, key: &Key, wifi: &WifiNetwork, network: &Description) {
        let WifiNetwork {
            name: _,
            members,
            access_points,
            standard,
            channel_index,
            rate_kbps,
            rate_control,
            rts_threshold,
            extends_ack_timeout,
            tx_power_dbm,
            propagation,
            routing,
            aodv: AodvSettings { route_timeout, ttl_start },
            min_signal_dbm,
            queue,
            queue_lifetime,
        } = wifi;
        self.require(key, "access_points", access_points.is_empty(), "be left out: all is ad hoc");
        let alone =
            network.wifi.iter().filter(|other| other.channel_index == *channel_index).count() == 1;
        self.require(key, "channel", alone, "differ from the other networks'");
        // Light goes so far and back in the slot of 802.11a, which is the shortest.
        let too_long = 1349.0..propagation.law.reach(tx_power_dbm - min_signal_dbm, [0.0; 2]);
        let places = || members.iter().map(|node| network.nodes[node.index()].place());
        let is_near = too_long.is_empty()
            || places().all(|one| places().all(|other| !too_long.contains(&one.distance(other))));
        let rule =
            format!("make no hop over 1.35 km, since its ACK time-out is fixed; {USE_PRESET}");
        self.require(key, "tx_power", is_near || !extends_ack_timeout, &rule);
        let control = match rate_control {
            RateControl::Fixed => "fixed",
            RateControl::Aarf => {
                let unbounded = standard.rates_kbps().last() == Some(rate_kbps);
                let rule = "be \"fixed\", unless it is 802.11a or b with no `rate`";
                self.require(key, "rate_control", unbounded && *standard != WifiStandard::G, rule);
                "aarf"
            }
        };
        let routing = match routing {
            Routing::Static => "static",
            Routing::Aodv => {
                let media = network.links.len() + network.wifi.len() + network.cells.len();
                let forwards = network.nodes.iter().all(|node| node.kind != NodeKind::Host);
                let rule = "be \"static\", unless this is the only medium and every node forwards";
                self.require(key, "routing", media == 1 && forwards, rule);
                record!(&mut self.records, "aodv {} {ttl_start}", route_timeout.nanos());
                "aodv"
            }
        };
        let standard = match standard {
            WifiStandard::A => 'a',
            WifiStandard::B => 'b',
            WifiStandard::G => 'g',
        };
        let rts = rts_threshold.unwrap_or(u32::MAX).min(u16::MAX.into());
        let (exponent, reference) = self.path_loss(key, propagation);
        record!(
            &mut self.records,
            "wifi {standard} {rate_kbps} {control} {rts} {tx_power_dbm} {exponent} {reference} \
             {routing} {min_signal_dbm} {queue} {}{}",
            queue_lifetime.nanos(),
            Nodes(members)
        );
    }
}
