//! One end of a connection: its handshake, timers and closing, and the messages it is sending.

use std::collections::VecDeque;
use std::ops::Range;

use gridloom_core::network::{Envelope, Loss, LossCause, Notice, Outcomes};
use gridloom_core::{NodeId, Time};

use super::receiver::Receiver;
use super::segment::{Sacks, Segment, SegmentKind, Socket};
use super::sender::Sender;
use crate::packet::store::{Body, Journey, Packet, Store};
use crate::packet::trail::Trail;
use crate::spec::TcpSpec;

/// The states of RFC 9293 that a model without half-closed streams needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Listen,
    SynSent,
    SynReceived,
    Established,
    /// It has closed first, and waits for the other's FIN.
    FinWait,
    /// It has answered a FIN with its own.
    LastAck,
    Closed,
}

pub(super) struct End {
    pub node: NodeId,
    peer_node: NodeId,
    peer: Socket,
    pub state: State,
    pub class: u8,
    /// It closes once its message is acknowledged.
    single_use: bool,
    /// Whether it has had a traced message.
    traces: bool,
    sender: Sender,
    pub receiver: Receiver,
    /// The messages not yet acknowledged, in order. The first `delivered` have arrived.
    messages: VecDeque<Message>,
    delivered: usize,
    opened: Time,
    /// How many SYNs it has sent, with or without an ACK.
    syns: u8,
    retransmit_at: Time,
    acknowledge_at: Time,
    /// Where a segment of this connection was last dropped, since this end last made progress.
    pub last_drop: Option<NodeId>,
}

pub(crate) struct Message {
    pub envelope: Envelope,
    sent: Time,
    /// Where it ends in the stream.
    end: u64,
    retransmissions: u16,
    /// For a traced message, the way of the latest segment to bring a part of it.
    trail: Option<Box<Trail>>,
}

/// What an end needs to act.
pub(super) struct Surroundings<'a> {
    pub now: Time,
    pub spec: &'a TcpSpec,
    pub store: &'a mut Store,
    pub out: &'a mut Outcomes,
}

impl End {
    pub fn new(nodes: [NodeId; 2], peer: Socket, spec: &TcpSpec) -> End {
        End {
            node: nodes[0],
            peer_node: nodes[1],
            peer,
            state: State::Listen,
            class: 0,
            single_use: false,
            traces: false,
            sender: Sender::new(spec),
            receiver: Receiver::default(),
            messages: VecDeque::new(),
            delivered: 0,
            opened: Time::ZERO,
            syns: 0,
            retransmit_at: Time::MAX,
            acknowledge_at: Time::MAX,
            last_drop: None,
        }
    }

    pub fn connect(&mut self, single_use: bool, at: &mut Surroundings) {
        (self.single_use, self.opened) = (single_use, at.now);
        self.enter(State::SynSent, at);
    }

    #[inline]
    pub fn wake_at(&self) -> Time {
        self.retransmit_at.min(self.acknowledge_at)
    }

    /// Whether it waits for nothing from the other end.
    pub fn is_idle(&self) -> bool {
        self.messages.is_empty() && self.retransmit_at == Time::MAX
    }

    #[inline]
    pub fn write(&mut self, envelope: &Envelope, at: &mut Surroundings) {
        self.traces |= envelope.traced;
        if at.spec.restart_after_idle {
            self.sender.restart_if_idle(at.now, at.spec.initial_window);
        }
        self.sender.written += u64::from(envelope.bytes);
        let (envelope, sent, end) = (*envelope, at.now, self.sender.written);
        self.messages.push_back(Message { envelope, sent, end, retransmissions: 0, trail: None });
        self.transmit(at);
    }

    /// The undelivered messages that have bytes in `data`.
    pub fn messages_in(&mut self, data: Range<u64>) -> impl Iterator<Item = &mut Message> {
        let first = self.messages.partition_point(|message| message.end <= data.start);
        let begins_in_time = move |m: &&mut Message| m.end - u64::from(m.envelope.bytes) < data.end;
        self.messages.range_mut(first.max(self.delivered)..).take_while(begins_in_time)
    }

    /// The other end has taken new `data`, and now has `received` bytes in order.
    #[inline]
    pub fn note_arrival(
        &mut self,
        data: Range<u64>,
        journey: &Journey,
        received: u64,
        at: &mut Surroundings,
    ) {
        if journey.retries > 0 || journey.trail.is_some() {
            for message in self.messages_in(data) {
                message.retransmissions = message.retransmissions.saturating_add(journey.retries);
                message.trail = journey.trail.clone().filter(|_| message.envelope.traced);
            }
        }
        while let Some(message) =
            self.messages.get_mut(self.delivered).filter(|m| m.end <= received)
        {
            let (id, retransmissions) = (message.envelope.id, message.retransmissions);
            at.out.notices.push(Notice::delivered(id, journey.hops, retransmissions));
            if let Some(trail) = message.trail.take() {
                trail.report_delivered(id, message.sent, at.now, at.out);
            }
            self.delivered += 1;
        }
    }

    /// Takes a segment. Returns whether it brought new data.
    #[inline]
    pub fn on_segment(&mut self, segment: &Segment, at: &mut Surroundings) -> bool {
        if (self.state, segment.kind) != (State::Established, SegmentKind::Plain)
            && !self.on_control(segment, at)
        {
            return false;
        }
        if self.sender.on_ack(segment, at.now) {
            self.on_progress(at.now);
        }
        let (new, urgent) = match segment.len {
            0 => (false, false),
            _ => self.receiver.accept(segment.data()),
        };
        if urgent {
            self.emit_empty(SegmentKind::Plain, at);
        } else if new {
            self.acknowledge_at = at.now + at.spec.delayed_ack;
        }
        self.transmit(at);
        if self.single_use && self.messages.is_empty() {
            self.enter(State::FinWait, at);
        }
        new
    }

    /// Opening and closing. Returns whether the segment also counts in an established connection.
    #[inline(never)]
    fn on_control(&mut self, segment: &Segment, at: &mut Surroundings) -> bool {
        use {SegmentKind::*, State::*};
        match (self.state, segment.kind) {
            (Closed | Listen, Reset) => {}
            (_, Reset) => self.abort(LossCause::ConnectionReset, at),
            (Closed, _) => self.emit_empty(Reset, at),
            (Listen, Syn) => {
                self.opened = at.now;
                self.enter(SynReceived, at);
            }
            (SynReceived, Syn) => self.emit_empty(SynAck, at),
            (SynSent, SynAck) | (SynReceived, Plain) => {
                self.sender.on_handshake(self.syns, at.now - self.opened);
                self.enter(Established, at);
                if segment.kind == SynAck {
                    self.emit_empty(Plain, at);
                }
                return true;
            }
            (Established, SynAck) => self.emit_empty(Plain, at),
            // A FIN takes a place in the stream (RFC 9293, 3.4).
            (Established, Fin) => {
                self.receiver.next += 1;
                self.enter(LastAck, at);
            }
            (LastAck, Fin) => self.emit_empty(Fin, at),
            (FinWait, Fin) => {
                self.receiver.next += 1;
                self.sender.sent += 1;
                self.emit_empty(Plain, at);
                self.enter(Closed, at);
            }
            (LastAck, Plain) if segment.ack > self.sender.sent => self.enter(Closed, at),
            _ => {}
        }
        false
    }

    fn enter(&mut self, state: State, at: &mut Surroundings) {
        (self.state, self.last_drop) = (state, None);
        (self.retransmit_at, self.acknowledge_at) = (Time::MAX, Time::MAX);
        self.sender.timeout.restart();
        self.send_control(at);
    }

    /// Sends the SYN or FIN that the state calls for, and waits for its answer.
    fn send_control(&mut self, at: &mut Surroundings) {
        let timeout = &self.sender.timeout;
        let (kind, wait) = match self.state {
            State::SynSent => (SegmentKind::Syn, timeout.for_syn(at.spec.syn_timeout)),
            State::SynReceived => (SegmentKind::SynAck, timeout.for_syn(at.spec.syn_timeout)),
            State::FinWait | State::LastAck => (SegmentKind::Fin, timeout.current()),
            State::Listen | State::Established | State::Closed => return,
        };
        self.emit_empty(kind, at);
        self.retransmit_at = at.now + wait;
    }

    /// New data has been acknowledged (RFC 6298, 5.2 and 5.3).
    #[inline]
    fn on_progress(&mut self, now: Time) {
        while self.messages.pop_front_if(|message| message.end <= self.sender.acked).is_some() {
            self.delivered -= 1;
        }
        let outstanding = self.sender.sent > self.sender.acked;
        self.retransmit_at =
            if outstanding { now + self.sender.timeout.current() } else { Time::MAX };
        self.last_drop = None;
    }

    pub fn on_timer(&mut self, at: &mut Surroundings) {
        if self.acknowledge_at <= at.now {
            self.emit_empty(SegmentKind::Plain, at);
        }
        if self.retransmit_at > at.now {
            return;
        }
        let (retries, cause) = match self.state {
            State::SynSent | State::SynReceived => (at.spec.syn_retries, LossCause::ConnectTimeout),
            _ => (at.spec.retries, LossCause::RetransmitTimeout),
        };
        if self.sender.timeout.backoffs() >= retries {
            self.abort(cause, at);
        } else if self.state == State::Established {
            self.sender.on_timeout();
            self.retransmit_at = Time::MAX;
            self.transmit(at);
        } else {
            self.sender.timeout.back_off();
            self.send_control(at);
            for message in &mut self.messages {
                message.retransmissions = message.retransmissions.saturating_add(1);
            }
        }
    }

    /// Its node has lost power. An end that no SYN has reached has only its messages to lose.
    pub fn wipe(&mut self, at: &mut Surroundings) {
        if self.state != State::Listen || !self.messages.is_empty() {
            self.last_drop = None;
            self.abort(LossCause::NodeDown, at);
        }
    }

    /// Gives up, and tells the senders of all unacknowledged messages.
    pub fn abort(&mut self, cause: LossCause, at: &mut Surroundings) {
        let place = self.last_drop.unwrap_or(self.node);
        for (rank, Message { envelope, .. }) in self.messages.drain(..).enumerate() {
            if rank >= self.delivered {
                at.out.losses.push(Loss { id: envelope.id, at: at.now, cause, place });
            }
            at.out.notices.push(Notice::Failed { envelope, cause });
        }
        self.delivered = 0;
        self.enter(State::Closed, at);
    }

    /// Sends what the window allows.
    #[inline(always)]
    fn transmit(&mut self, at: &mut Surroundings) {
        if self.sender.sent < self.sender.written || self.sender.acked < self.sender.sent {
            self.transmit_data(at);
        }
    }

    fn transmit_data(&mut self, at: &mut Surroundings) {
        while self.state == State::Established
            && let Some(departure) = self.sender.next_departure(at.now)
        {
            let (data, mut trail) = (departure.data, None);
            if departure.resends.is_some() || self.traces {
                for message in self.messages_in(data.clone()) {
                    let resent = u16::from(departure.resends.is_some());
                    message.retransmissions = message.retransmissions.saturating_add(resent);
                    if message.envelope.traced {
                        let first_sent = departure.resends.unwrap_or(at.now);
                        trail = Some(Trail::new(first_sent, at.now));
                    }
                }
            }
            self.emit(SegmentKind::Plain, data, Sacks::default(), trail, at);
            if self.retransmit_at == Time::MAX {
                self.retransmit_at = at.now + self.sender.timeout.current();
            }
        }
    }

    #[inline]
    fn emit_empty(&mut self, kind: SegmentKind, at: &mut Surroundings) {
        if matches!(kind, SegmentKind::Syn | SegmentKind::SynAck) {
            self.syns = self.syns.saturating_add(1);
        }
        self.emit(kind, self.sender.sent..self.sender.sent, self.receiver.sacks(), None, at);
    }

    #[inline(always)]
    fn emit(
        &mut self,
        kind: SegmentKind,
        data: Range<u64>,
        sacks: Sacks,
        trail: Option<Box<Trail>>,
        at: &mut Surroundings,
    ) {
        self.acknowledge_at = Time::MAX;
        let (socket, ack) = (self.peer, self.receiver.acknowledge());
        let (sequence, len) = (data.start, (data.end - data.start) as u16);
        let segment = Segment { socket, kind, sequence, len, ack, sacks };
        let (ends, body) = ([self.node, self.peer_node], Body::Segment(segment));
        at.store.push(|| Packet::new(ends, segment.ip_bytes(), self.class, body, trail));
    }
}
