//! UDP, with IP fragmentation (RFC 768, RFC 791). A datagram needs all its fragments.

use gridloom_core::network::{Envelope, Loss, LossCause, Notice, Outcomes};
use gridloom_core::{FlowId, MessageId, NodeId, Time};
use slab::Slab;

use super::store::{Body, Journey, Packet, Store};
use super::trail::Trail;

pub(crate) const IP_HEADER: u16 = 20;
pub(crate) const UDP_HEADER: u16 = 8;
const MTU: u16 = 1500;
const FRAGMENT_PAYLOAD: u16 = MTU - IP_HEADER;

#[derive(Default)]
pub(crate) struct Udp {
    datagrams: Slab<Datagram>,
}

struct Datagram {
    id: MessageId,
    flow: FlowId,
    sent: Time,
    /// The fragments still in the network. They travel on after one is lost.
    fragments: u8,
    lost: bool,
    retransmissions: u16,
}

pub(crate) type DatagramId = u32;

/// A datagram, or a part of one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fragment {
    pub datagram: DatagramId,
    pub span: Span,
}

/// Which part of a datagram a fragment holds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub offset: u16,
    /// The size of the whole datagram, with its UDP header.
    pub total: u16,
}

impl Span {
    /// The fragments of a payload.
    #[inline]
    pub fn all(payload: u32) -> impl ExactSizeIterator<Item = Span> {
        let total = payload as u16 + UDP_HEADER;
        let count = total.div_ceil(FRAGMENT_PAYLOAD);
        (0..count).map(move |index| Span { offset: index * FRAGMENT_PAYLOAD, total })
    }

    #[inline]
    pub fn ip_bytes(self) -> u16 {
        IP_HEADER + (self.total - self.offset).min(FRAGMENT_PAYLOAD)
    }

    pub fn is_last(self) -> bool {
        self.total - self.offset <= FRAGMENT_PAYLOAD
    }
}

impl Udp {
    /// Begins to keep account of a message's fragments.
    #[inline]
    pub fn open(&mut self, now: Time, envelope: &Envelope) -> DatagramId {
        let Envelope { id, flow, bytes, .. } = *envelope;
        let fragments = Span::all(bytes).len() as u8;
        let datagram = Datagram { id, flow, sent: now, fragments, lost: false, retransmissions: 0 };
        self.datagrams.insert(datagram) as DatagramId
    }

    #[inline]
    pub fn send(&mut self, now: Time, envelope: &Envelope, store: &mut Store) {
        let (datagram, ends) = (self.open(now, envelope), [envelope.from, envelope.to]);
        for span in Span::all(envelope.bytes) {
            store.push(|| {
                let trail = envelope.traced.then(|| Trail::new(now, now));
                let body = Body::Fragment(Fragment { datagram, span });
                Packet::new(ends, span.ip_bytes(), envelope.priority, body, trail)
            });
        }
    }

    /// What tells its fragments from those of other datagrams.
    pub fn identification(&self, datagram: DatagramId) -> u16 {
        self.datagrams[datagram as usize].id.0 as u16
    }

    /// The message and its flow, unless it is already lost.
    pub fn message(&self, datagram: DatagramId) -> Option<(MessageId, FlowId)> {
        let datagram = &self.datagrams[datagram as usize];
        (!datagram.lost).then_some((datagram.id, datagram.flow))
    }

    /// A fragment has reached its destination.
    #[inline]
    pub fn receive(
        &mut self,
        now: Time,
        datagram: DatagramId,
        journey: Journey,
        out: &mut Outcomes,
    ) {
        let whole = &mut self.datagrams[datagram as usize];
        whole.retransmissions = whole.retransmissions.saturating_add(journey.retries);
        if let Some(Datagram { id, sent, retransmissions, lost: false, .. }) = self.retire(datagram)
        {
            out.notices.push(Notice::delivered(id, journey.hops, retransmissions));
            if let Some(trail) = journey.trail {
                trail.report_delivered(id, sent, now, out);
            }
        }
    }

    /// A fragment has been dropped. The first such is the loss of the message.
    #[inline]
    pub fn lose(
        &mut self,
        at: Time,
        datagram: DatagramId,
        (cause, place): (LossCause, NodeId),
        trail: Option<&Trail>,
        out: &mut Outcomes,
    ) {
        let whole = &mut self.datagrams[datagram as usize];
        if !std::mem::replace(&mut whole.lost, true) {
            out.losses.push(Loss { id: whole.id, at, cause, place });
            trail.inspect(|trail| trail.report(whole.id, out));
        }
        self.retire(datagram);
    }

    /// Counts a fragment out of the network, and gives up the datagram with its last.
    #[inline]
    fn retire(&mut self, datagram: DatagramId) -> Option<Datagram> {
        let whole = &mut self.datagrams[datagram as usize];
        whole.fragments -= 1;
        (whole.fragments == 0).then(|| self.datagrams.remove(datagram as usize))
    }
}
