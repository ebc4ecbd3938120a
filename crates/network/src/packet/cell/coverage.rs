//! The stations and terminals, and the radio paths between them.

mod association;

use gridloom_core::input::{Diagnostic, Diagnostics};
use gridloom_core::network::{MediumKind, Served};
use gridloom_core::prefetch::Depth;
use gridloom_core::{NodeId, Random, Time};
use rustc_hash::FxHashMap;

use super::interface::{AirInterface, Direction, LinkConfig};
use super::mcs::NO_SIGNAL;
use crate::description::{CellNetwork, Description, NoiseSource};
use crate::impairments::Impairments;
use crate::packet::medium::{Link, Port, PortIndex};
use crate::radio::{Paths, Position, SpatialGrid, from_db, to_db};

const THERMAL_DBM_PER_HZ: f64 = -174.0;
/// A terminal looks for stations within this distance, and then in ever wider rings.
const FIRST_RING_METRES: f64 = 1000.0;
/// Of a terminal and of a station, as in ns-3's LTE.
const NOISE_FIGURES_DB: [f64; 2] = [9.0, 5.0];

pub(super) struct Coverage {
    pub carriers: Vec<Carrier>,
    pub stations: Vec<Station>,
    terminals: Vec<Terminal>,
    ports: PortIndex,
    /// For each terminal, the station and the attachment that it used last.
    serving: Vec<Option<(u32, u32)>>,
    /// First one for each station, which carries its broadcasts; then those of terminals.
    pub attachments: Vec<Attachment>,
    /// The attachments of terminals away from home, by terminal and station.
    visits: FxHashMap<[u32; 2], u32>,
    /// For each node, the attachments that end there.
    ending_at: Vec<Vec<u32>>,
    noise: Vec<NoiseSource>,
    /// Whether a change may have moved terminals that have sent nothing since.
    handovers_pending: bool,
}

/// What the stations of one `[[network.cell]]` table share.
pub(super) struct Carrier {
    pub network: CellNetwork,
    pub interface: AirInterface,
    pub paths: Paths,
    /// The least SINR at which each direction works.
    pub min_sinr: [f64; 2],
    masts: SpatialGrid,
    tallest_mast: f64,
}

pub(super) struct Station {
    pub node: NodeId,
    place: Position,
    pub carrier: u32,
    /// How many terminals it serves at present.
    pub members: u32,
    /// How many it has ever served.
    members_ever: u32,
    /// The [`Attachment::request_offset`] of its first terminal, if turns take room in the uplink.
    pub first_request_offset: u32,
    noise_mw: f64,
}

/// A node's radio for one technology.
struct Terminal {
    node: NodeId,
    place: Position,
    /// Those whose stations it may attach to.
    carriers: Vec<u32>,
    /// Its attachment in the unimpaired network, if it is in range.
    home: Option<u32>,
    random: Random,
}

/// A terminal in a station's cell. It outlives a handover, so that its buffers can drain.
pub(super) struct Attachment {
    down: Link,
    pub station: u32,
    pub carrier: u32,
    /// Its rank among the cell's terminals.
    pub member_index: u32,
    /// The number of an uplink slot in which it has an opportunity. The others follow from the period.
    pub request_offset: u32,
    /// Where each direction is received.
    pub receivers: [Position; 2],
    pub propagation_delay: Time,
    pub budget: LinkBudget,
    /// The running mean of what other cells have added to the noise of each direction.
    pub interference_mw: [f64; 2],
    /// For [`Mcs::bler`](super::mcs::Mcs::bler), by direction.
    pub last_bler: [(f64, f64); 2],
    pub random: Random,
}

/// The steady state of a path, by direction.
#[derive(Default)]
pub(super) struct LinkBudget {
    pub sent_dbm: [f64; 2],
    pub signal_mw: [f64; 2],
    pub noise_mw: [f64; 2],
    /// An added chance of losing each block.
    pub loss: f64,
}

impl Attachment {
    #[inline]
    pub fn link(&self, direction: Direction) -> Link {
        if direction == Direction::Down { self.down } else { self.down.reversed() }
    }

    #[inline]
    pub fn is_broadcast(&self) -> bool {
        self.down.port == self.down.peer
    }
}

fn own_noise_dbm(interface: &AirInterface, direction: Direction) -> f64 {
    THERMAL_DBM_PER_HZ + to_db(interface.noise_bandwidth_hz) + NOISE_FIGURES_DB[direction]
}

/// The greatest path loss at which both directions can use the whole channel.
pub(crate) fn whole_channel_loss_db(network: &CellNetwork) -> f64 {
    max_loss_db(network, |link| link.mcs_table[0].chosen_from)
}

/// The greatest path loss at which a terminal attaches.
pub(crate) fn attachment_loss_db(network: &CellNetwork) -> f64 {
    max_loss_db(network, LinkConfig::min_sinr)
}

fn max_loss_db(network: &CellNetwork, least_sinr: impl Fn(&LinkConfig) -> f64) -> f64 {
    let interface = AirInterface::new(network);
    let [down, up] = Direction::BOTH.map(|direction| {
        let needed = to_db(least_sinr(&interface.links[direction]));
        [network.tx_power_dbm, network.member_tx_power_dbm][direction]
            - (own_noise_dbm(&interface, direction) + needed)
    });
    down.min(up) + network.antenna_gain_db + network.member_antenna_gain_db
}

impl Carrier {
    /// An offset is far larger than any period, so that it falls evenly on the period's slots.
    fn draw_request_offset(&self, mut random: Random) -> Option<u32> {
        self.network.draws_request_offsets.then(|| random.below(1 << 31) as u32)
    }

    /// The gain of the antenna that receives a direction.
    pub fn gain_db(&self, direction: Direction) -> f64 {
        [self.network.member_antenna_gain_db, self.network.antenna_gain_db][direction]
    }

    /// What the receiver of a direction picks up of `dbm` that is radiated at `source`.
    pub fn received_mw(
        &self,
        dbm: f64,
        source: Position,
        at: Position,
        direction: Direction,
    ) -> f64 {
        from_db(dbm + self.gain_db(direction) - self.paths.loss_db(source, at))
    }

    fn noise_mw(&self, at: Position, direction: Direction, sources: &[NoiseSource]) -> f64 {
        let added = sources.iter().map(|s| self.received_mw(s.dbm, s.position, at, direction));
        from_db(own_noise_dbm(&self.interface, direction)) + added.sum::<f64>()
    }
}

impl Coverage {
    pub fn new(description: &Description, seed: u64) -> Result<Coverage, Diagnostics> {
        let mut coverage = Coverage {
            carriers: Vec::new(),
            stations: Vec::new(),
            terminals: Vec::new(),
            ports: PortIndex::default(),
            serving: Vec::new(),
            attachments: Vec::new(),
            visits: FxHashMap::default(),
            ending_at: vec![Vec::new(); description.nodes.len()],
            noise: description.noise.clone(),
            handovers_pending: false,
        };
        let mut radios = FxHashMap::default();
        for (carrier, network) in (0..).zip(&description.cells) {
            coverage.add_carrier(network, description, seed);
            let technology = network.waveform.technology();
            for &node in &network.members {
                let terminal = *radios.entry((node, technology)).or_insert_with(|| {
                    let described = &description.nodes[node.index()];
                    let owner = format!("{}/{}", technology.name(), described.name);
                    coverage.terminals.push(Terminal {
                        node,
                        place: described.place(),
                        carriers: Vec::new(),
                        home: None,
                        random: Random::new(seed, &owner),
                    });
                    coverage.terminals.len() - 1
                });
                coverage.terminals[terminal].carriers.push(carrier);
            }
        }
        let stations = coverage.stations.iter().map(|station| station.node);
        coverage.ports = PortIndex::new(stations.chain(coverage.terminals.iter().map(|t| t.node)));
        coverage.attach_all_at_home();
        let mut diagnostics = Diagnostics::default();
        for station in &coverage.stations {
            diagnostics.keep(
                coverage
                    .check_request_period(station, &description.nodes[station.node.index()].name),
            );
        }
        diagnostics.or(coverage)
    }

    fn add_carrier(&mut self, network: &CellNetwork, description: &Description, seed: u64) {
        let (index, first) = (self.carriers.len() as u32, self.stations.len() as u32);
        let place_of = |node: &NodeId| description.nodes[node.index()].place();
        let interface = AirInterface::new(network);
        let carrier = Carrier {
            network: network.clone(),
            paths: network.propagation.draw(seed),
            min_sinr: interface.links.each_ref().map(|link| link.min_sinr()),
            interface,
            masts: SpatialGrid::new(
                (first..).zip(network.stations.iter().map(place_of)),
                FIRST_RING_METRES,
            ),
            tallest_mast: network.stations.iter().map(|n| place_of(n).0[2]).fold(0.0, f64::max),
        };
        for (station, &node) in (first..).zip(&network.stations) {
            let place = place_of(&node);
            let noise_mw = carrier.noise_mw(place, Direction::Up, &self.noise);
            let (technology, name) =
                (network.waveform.technology().name(), &description.nodes[node.index()].name);
            let random = Random::new(seed, &format!("request offset/{technology}/{name}"));
            self.stations.push(Station {
                node,
                place,
                carrier: index,
                members: 0,
                members_ever: 0,
                first_request_offset: carrier.draw_request_offset(random).unwrap_or(0),
                noise_mw,
            });
            self.ending_at[node.index()].push(station);
            self.attachments.push(Attachment {
                down: Link { from: node, to: node, port: station, peer: station },
                station,
                carrier: index,
                member_index: 0,
                request_offset: 0,
                receivers: [place; 2],
                propagation_delay: Time::ZERO,
                budget: LinkBudget { sent_dbm: [network.tx_power_dbm; 2], ..LinkBudget::default() },
                interference_mw: [0.0; 2],
                last_bler: [NO_SIGNAL; 2],
                random: Random::new(seed, "broadcast"),
            });
        }
        self.carriers.push(carrier);
    }

    /// Refuses a period that the scenario states and the cell cannot keep.
    fn check_request_period(&self, station: &Station, name: &str) -> Result<(), Diagnostic> {
        let Carrier { network, interface, .. } = &self.carriers[station.carrier as usize];
        let (opportunities, members) = (&interface.opportunities, station.members);
        let field = if opportunities.carries_data { "configured_grant" } else { "request_period" };
        let stated = opportunities.carries_data || network.request_period.is_some();
        if !stated || opportunities.period_among(members) == opportunities.period {
            return Ok(());
        }
        let cycle = network.waveform.cycle();
        let slots = interface.links[Direction::Up].frame_structure.slots_in(cycle);
        Err(network.key.field(field).error(format!(
            "the uplink of `{name}` has no room to give each of its {members} terminals a turn this \
             often; the period must be at least {}",
            cycle * opportunities.period_among(members).div_ceil(slots)
        )))
    }

    #[inline]
    pub fn view(&self, attachment: u32) -> (&Attachment, &Carrier) {
        let attachment = &self.attachments[attachment as usize];
        (attachment, &self.carriers[attachment.carrier as usize])
    }

    #[inline]
    pub fn carrier_of(&self, station: u32) -> &Carrier {
        &self.carriers[self.stations[station as usize].carrier as usize]
    }

    /// A station's technology.
    pub fn kind(&self, station: u32) -> MediumKind {
        self.carrier_of(station).network.waveform.technology().kind()
    }

    /// The terminal behind a port, unless that is a station's.
    #[inline]
    pub fn terminal_at(&self, port: Port) -> Option<u32> {
        port.checked_sub(self.stations.len() as u32)
    }

    pub fn port_count(&self) -> Port {
        (self.stations.len() + self.terminals.len()) as Port
    }

    pub fn node(&self, port: Port) -> NodeId {
        match self.terminal_at(port) {
            Some(terminal) => self.terminals[terminal as usize].node,
            None => self.stations[port as usize].node,
        }
    }

    /// The attachment that the terminal behind a port used last, once that has been fetched.
    pub fn prefetch(&self, port: Port, depth: &mut Depth) -> Option<u32> {
        let (_, attachment) = (*depth.follow(&self.serving[self.terminal_at(port)? as usize])?)?;
        depth.fetch(&self.attachments[attachment as usize]);
        Some(attachment)
    }

    pub fn downlink(&self, station: u32, terminal: u32) -> Link {
        Link {
            from: self.stations[station as usize].node,
            to: self.terminals[terminal as usize].node,
            port: station,
            peer: self.stations.len() as u32 + terminal,
        }
    }

    pub fn has_station(&self, node: NodeId) -> bool {
        self.ports.at(node).any(|port| self.terminal_at(port).is_none())
    }

    /// The terminals of the stations of one technology at a node, by their downlink.
    pub fn served_by(&self, node: NodeId, kind: MediumKind) -> Option<Served> {
        let is_station =
            |port: &Port| self.terminal_at(*port).is_none() && self.kind(*port) == kind;
        let mut stations = self.ports.at(node).filter(is_station).peekable();
        stations.peek()?;
        let budgets = stations.flat_map(|it| self.listeners(it)).map(|it| &self.view(it).0.budget);
        Some(budgets.map(|budget| to_db(budget.signal_mw[Direction::Down])).collect())
    }

    /// The end of a hop at which fewer attachments end. The hop's own are among them.
    pub fn quieter_end<'a>(&self, [a, b]: &'a [NodeId; 2]) -> &'a NodeId {
        std::cmp::min_by_key(a, b, |node| self.ending_at[node.index()].len())
    }

    pub fn has_radio(&self, node: NodeId) -> bool {
        self.ports.at(node).len() > 0
    }

    /// Whether one of the nodes is a terminal that may attach to the other.
    pub fn may_join(&self, [a, b]: [NodeId; 2]) -> bool {
        let serves = |station: Port, terminal: Port| {
            let Some(station) = self.stations.get(station as usize) else { return false };
            let terminal = self.terminal_at(terminal).map(|index| &self.terminals[index as usize]);
            terminal.is_some_and(|terminal| terminal.carriers.contains(&station.carrier))
        };
        self.ports.at(a).any(|a| self.ports.at(b).any(|b| serves(a, b) || serves(b, a)))
    }

    fn budget(&self, station: u32, terminal: u32, impairments: &Impairments) -> LinkBudget {
        let (carrier, station) = (self.carrier_of(station), &self.stations[station as usize]);
        let (network, terminal) = (&carrier.network, &self.terminals[terminal as usize]);
        let worse = impairments.degradation(station.node, terminal.node);
        let loss_db = carrier.paths.loss_db(station.place, terminal.place) + worse.attenuation_db
            - network.antenna_gain_db
            - network.member_antenna_gain_db;
        let sent_dbm = [
            impairments.tx_power_dbm(station.node, network.tx_power_dbm),
            impairments.tx_power_dbm(terminal.node, network.member_tx_power_dbm),
        ];
        let at_terminal = carrier.noise_mw(terminal.place, Direction::Down, &self.noise);
        let signal_mw = sent_dbm.map(|dbm| from_db(dbm - loss_db));
        LinkBudget {
            sent_dbm,
            signal_mw,
            noise_mw: [at_terminal, station.noise_mw],
            loss: worse.loss,
        }
    }

    /// Works out anew, and lists, the attachments that end at these nodes.
    pub fn refresh(&mut self, nodes: &[NodeId], impairments: &Impairments) -> Vec<u32> {
        let touched: Vec<u32> =
            nodes.iter().flat_map(|node| &self.ending_at[node.index()]).copied().collect();
        for &index in &touched {
            let (Attachment { down, station, .. }, carrier) = self.view(index);
            self.attachments[index as usize].budget = match self.terminal_at(down.peer) {
                Some(terminal) => self.budget(*station, terminal, impairments),
                None => {
                    let dbm = impairments.tx_power_dbm(down.from, carrier.network.tx_power_dbm);
                    LinkBudget { sent_dbm: [dbm; 2], ..LinkBudget::default() }
                }
            };
        }
        self.handovers_pending = true;
        touched
    }
}
