//! The media of one network, and the one place that names them.

use gridloom_core::input::Diagnostics;
use gridloom_core::network::NetworkChange;
use gridloom_core::{EffectId, Time};

use super::cell::Cells;
use super::ethernet::Ethernet;
use super::lorawan::Lorawan;
use super::medium::{Context, Frame, Medium, MediumId, Port};
use super::mesh;
use super::routing::Protocols;
use super::routing::aodv::Aodv;
use super::wifi::{self, Wifi};
use crate::Description;
use crate::impairments::Transition;

/// Makes the media that a network has, and the routing protocols that run on them. Between two
/// nodes that several media join at the same cost, routes take the one that is added first.
pub(super) fn build(
    description: &Description,
    seed: u64,
) -> Result<(Media, Protocols), Diagnostics> {
    // There is no `..`, so that a new table cannot be forgotten.
    let Description {
        links,
        wifi,
        cells,
        wisun,
        lorawan,
        plc,
        engine: _,
        convergence: _,
        ideal: _,
        tcp: _,
        added: _,
        sites: _,
        warnings: _,
        nodes: _,
        noise: _,
    } = description;
    let mut media = Media::default();
    let mut protocols = Protocols::default();
    if !links.is_empty() {
        media.add(Ethernet::new(description, seed));
    }
    if !wifi.is_empty() {
        let medium = media.add(Wifi::new(description, seed)?);
        let meshes = wifi::aodv_meshes(wifi);
        if !meshes.is_empty() {
            protocols.add(medium, Aodv::new(medium, wifi::MTU, &meshes, &description.nodes, seed));
        }
    }
    if !cells.is_empty() {
        media.add(Cells::new(description, seed)?);
    }
    if !wisun.is_empty() {
        mesh::wisun::build(description, seed)?.add_to(&mut media, &mut protocols);
    }
    if !plc.is_empty() {
        mesh::plc::build(description, seed)?.add_to(&mut media, &mut protocols);
    }
    if !lorawan.is_empty() {
        media.add(Lorawan::new(description, seed)?);
    }
    Ok((media, protocols))
}

/// Every medium, with the time of its next event.
#[derive(Default)]
pub(crate) struct Media {
    media: Vec<Attached>,
    pub cx: Context,
}

struct Attached {
    medium: Box<dyn Medium>,
    next_event: Time,
    carries_ip: bool,
}

impl Media {
    pub fn add(&mut self, mut medium: impl Medium + 'static) -> MediumId {
        let next_event = medium.next_event();
        let carries_ip = medium.mtu().is_some();
        self.media.push(Attached { medium: Box::new(medium), next_event, carries_ip });
        MediumId(self.media.len() as u8 - 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Medium> {
        self.media.iter().map(|attached| attached.medium.as_ref())
    }

    pub fn ids(&self) -> impl Iterator<Item = MediumId> + use<> {
        (0..self.media.len() as u8).map(MediumId)
    }

    pub fn get(&self, id: MediumId) -> &dyn Medium {
        self.media[id.index()].medium.as_ref()
    }

    /// The MTU by which every source fragments and chooses its MSS: the least of any medium's, so
    /// that a packet fits whatever route it is given.
    pub fn mtu(&self) -> u16 {
        self.iter().filter_map(Medium::mtu).min().unwrap_or(u16::MAX)
    }

    #[inline]
    pub fn carries_ip(&self, id: MediumId) -> bool {
        self.media[id.index()].carries_ip
    }

    #[inline]
    pub fn next_events(&self) -> impl Iterator<Item = (MediumId, Time)> {
        let media = self.media.iter().enumerate();
        media.map(|(index, attached)| (MediumId(index as u8), attached.next_event))
    }

    #[inline]
    pub fn send(&mut self, id: MediumId, port: Port, frame: Frame) {
        let attached = &mut self.media[id.index()];
        self.cx.medium = id;
        attached.next_event = attached.medium.accept(port, frame, &mut self.cx);
    }

    /// See [`Medium::run`].
    #[inline]
    pub fn run(&mut self, id: MediumId, limit: Time) {
        let attached = &mut self.media[id.index()];
        self.cx.medium = id;
        attached.next_event = attached.medium.run(limit, &mut self.cx);
    }

    /// Tells every medium of a change, which `cx.impairments` already reflects.
    pub fn change(&mut self, transition: Transition, effect: EffectId, change: &NetworkChange) {
        for (index, attached) in (0..).zip(&mut self.media) {
            self.cx.medium = MediumId(index);
            attached.medium.change(transition, effect, change, &mut self.cx);
            attached.next_event = attached.medium.next_event();
        }
    }
}
