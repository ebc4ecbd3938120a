//! The `[[agents.scada]]` table.

use std::path::PathBuf;

use gridloom_core::Time;
use gridloom_core::input::{Diagnostic, Diagnostics, Key, Selection};
use gridloom_protocols::{Iec104Settings, Protocol, Settings, tls};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

/// A master that reads and commands outstations over a real protocol, byte for byte.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScadaSpec {
    /// The master's agent, and the name of its figures and of its flow.
    pub(super) name: String,
    /// The master's node.
    pub node: String,
    /// The protocol.
    pub(super) protocol: ProtocolName,
    /// The outstations' nodes.
    pub(super) outstations: Selection,
    /// A CSV point map with the columns `outstation,target,quantity,kind`, and optionally `address`,
    /// `scale`, `deadband` and `station`. By default it is derived from each outstation's buses.
    pub(super) points: Option<PathBuf>,
    /// The poll period; by default 1s for Modbus, and otherwise none. DNP3 polls for events, and
    /// the others read everything.
    pub(super) every: Option<Time>,
    /// How often everything is read.
    #[serde(default = "integrity_every")]
    pub(super) integrity_every: Time,
    /// The share of its rating by which a value must move to be reported unasked.
    /// By default 0.01, or 0.001 for a voltage that voltage control acts on.
    pub(super) deadband: Option<f64>,
    /// A CSV file of orders, as in `agents.dispatch`.
    pub(super) orders: Option<PathBuf>,
    /// Select a switch before operating it, where the protocol can.
    #[serde(default = "select")]
    pub(super) select: bool,
    /// How long an answer is waited for; by default `t1` for IEC 104, 5s for DNP3 and 3s for Modbus.
    pub(super) timeout: Option<Time>,
    /// How often an unanswered request is sent again before the connection is closed; by default
    /// 3 for Modbus and 0 for DNP3. IEC 104 repeats nothing.
    pub(super) retries: Option<u32>,
    /// The parameters of IEC 104.
    pub(super) iec104: Option<Iec104Spec>,
    /// The parameters of DNP3.
    pub(super) dnp3: Option<Dnp3Spec>,
    /// Adds the sizes and round trips of this version of TLS.
    pub(super) tls: Option<TlsVersion>,
}

/// A SCADA protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum ProtocolName {
    /// IEC 60870-5-104.
    Iec104,
    /// DNP3 over TCP.
    Dnp3,
    /// Modbus TCP.
    Modbus,
}

/// A version of TLS.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub(super) enum TlsVersion {
    /// Two round trips, and 29 bytes more for each frame.
    #[serde(rename = "1.2")]
    Tls12,
    /// One round trip, and 22 bytes more for each frame.
    #[serde(rename = "1.3")]
    Tls13,
}

/// A version without quotes is a number, as on a command line.
impl<'de> Deserialize<'de> for TlsVersion {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<TlsVersion, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected \"1.2\" or \"1.3\"")]
        enum Written {
            Text(String),
            Number(f64),
        }
        let text = match Written::deserialize(from)? {
            Written::Text(text) => text,
            Written::Number(number) => number.to_string(),
        };
        match text.as_str() {
            "1.2" => Ok(TlsVersion::Tls12),
            "1.3" => Ok(TlsVersion::Tls13),
            other => Err(de::Error::unknown_variant(other, &["1.2", "1.3"])),
        }
    }
}

/// The parameters of IEC 60870-5-104, which both ends share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Iec104Spec {
    /// How long a connection may take to open.
    t0: Time,
    /// How long a sent frame may stay unacknowledged before the connection is closed.
    t1: Time,
    /// How long a received frame may stay unacknowledged; by default 10s, or two thirds of a
    /// shorter `t1`.
    t2: Option<Time>,
    /// The silence after which a test frame is sent.
    t3: Time,
    /// The most sent frames that may be unacknowledged.
    k: u16,
    /// The most received frames that may be unacknowledged; by default 8, or two thirds of a
    /// smaller `k`.
    w: Option<u16>,
    /// Send states and switches as double points (types 3, 31 and 46).
    double_points: bool,
}

impl Default for Iec104Spec {
    fn default() -> Self {
        let Settings { connect_timeout: t0, iec104, .. } = Settings::new(Protocol::Iec104);
        let Iec104Settings { t1, t3, k, double_points, .. } = iec104;
        Iec104Spec { t0, t1, t2: None, t3, k, w: None, double_points }
    }
}

/// The parameters of DNP3.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Dnp3Spec {
    /// Give analogue events their time (variations 32.3 and 32.7), at six bytes each.
    event_times: bool,
}

crate::defaults! {
    integrity_every: Time = Time::from_secs(900);
    select: bool = true;
}

/// Shorter timers would make the protocol's own frames the work of the run.
const SHORTEST_TIMER: Time = Time::from_millis(1);

impl ScadaSpec {
    pub(super) fn tls(&self) -> Option<tls::Version> {
        self.tls.map(|version| match version {
            TlsVersion::Tls12 => tls::Version::Tls12,
            TlsVersion::Tls13 => tls::Version::Tls13,
        })
    }

    /// The keys that this protocol has no use for. They are allowed, so that a sweep can vary it.
    pub(super) fn idle_keys(&self, key: &Key) -> impl Iterator<Item = Diagnostic> {
        let is = |protocol| self.protocol == protocol;
        let keys = [
            ("deadband", is(ProtocolName::Modbus) && self.deadband.is_some()),
            ("retries", is(ProtocolName::Iec104) && self.retries > Some(0)),
            ("iec104", !is(ProtocolName::Iec104) && self.iec104.is_some()),
            ("dnp3", !is(ProtocolName::Dnp3) && self.dnp3.is_some()),
        ];
        let idle = keys.into_iter().filter(|(_, is_idle)| *is_idle);
        idle.map(|(name, _)| {
            key.field(name).error(format!("`{name}` has no effect with this protocol"))
        })
    }

    pub(super) fn settings(
        &self,
        key: &Key,
        duration: Time,
        epoch_ms: i64,
    ) -> Result<Settings, Diagnostics> {
        let protocol = match self.protocol {
            ProtocolName::Iec104 => Protocol::Iec104,
            ProtocolName::Dnp3 => Protocol::Dnp3,
            ProtocolName::Modbus => Protocol::Modbus,
        };
        let (mut settings, mut diagnostics) = (Settings::new(protocol), Diagnostics::default());
        if let Some(table) = self.iec104 {
            let mut applied = settings;
            diagnostics.keep(table.apply(&key.field("iec104"), &mut applied));
            if protocol == Protocol::Iec104 {
                settings = applied;
            }
        }
        let settings = Settings {
            poll_every: self.every.or(settings.poll_every),
            integrity_every: self.integrity_every,
            select: self.select,
            timeout: self.timeout.unwrap_or(settings.timeout),
            retries: self
                .retries
                .filter(|_| protocol != Protocol::Iec104)
                .unwrap_or(settings.retries),
            dnp3_event_times: self.dnp3.is_some_and(|table| table.event_times),
            epoch_ms,
            ..settings
        };
        diagnostics.keep(self.every.map_or(Ok(()), |it| key.require_period("every", it, duration)));
        diagnostics.keep(key.require_period("integrity_every", self.integrity_every, duration));
        for (field, holds, rule) in [
            (
                "deadband",
                self.deadband.is_none_or(|it| (0.0..=1.0).contains(&it)),
                "be from 0 to 1",
            ),
            ("timeout", self.timeout.is_none_or(|it| it >= SHORTEST_TIMER), "be at least 1ms"),
            ("retries", self.retries.is_none_or(|it| it <= 100), "be at most 100"),
        ] {
            diagnostics.keep(key.require(field, holds, rule));
        }
        diagnostics.or(settings)
    }
}

impl Iec104Spec {
    fn apply(self, key: &Key, settings: &mut Settings) -> Result<(), Diagnostics> {
        let Iec104Spec { t0, t1, t3, k, double_points, .. } = self;
        let t2 = self.t2.unwrap_or(settings.iec104.t2.min(t1 * 2 / 3));
        let w = self.w.unwrap_or((k.min(settings.iec104.k) * 2 / 3).max(1));
        let mut diagnostics = Diagnostics::default();
        for (field, time) in [("t0", t0), ("t1", t1), ("t2", self.t2.unwrap_or(t1)), ("t3", t3)] {
            diagnostics.keep(key.require(field, time >= SHORTEST_TIMER, "be at least 1ms"));
        }
        diagnostics.keep(key.require("t2", t2 < t1 || self.t2.is_none(), "be shorter than `t1`"));
        diagnostics.keep(key.require("k", (1..=32_767).contains(&k), "be from 1 to 32767"));
        diagnostics.keep(key.require("w", (1..=k.max(1)).contains(&w), "be from 1 to `k`"));
        settings.iec104 = Iec104Settings { t1, t2, t3, k, w, double_points };
        (settings.connect_timeout, settings.timeout) = (t0, t1);
        diagnostics.or(())
    }
}
