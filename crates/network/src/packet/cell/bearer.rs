//! One direction between a station and a terminal: its buffer, the cutting of packets into
//! blocks, and their reassembly in order. This is RLC's unacknowledged mode (TS 36.322).

use std::collections::VecDeque;
use std::mem::take;

use gridloom_core::Time;

use super::Backlog;
use super::interface::Grant;
use super::scheduler::Demand;
use crate::packet::medium::{CLASSES, Frame};

#[derive(Default)]
pub(super) struct Bearer {
    /// A bearer at rest passes them on. That keeps memory, and the part of it in the cache, in
    /// proportion to the busy terminals.
    buffers: Option<Box<Buffers>>,
    pub queued: Backlog,
    first_block: u64,
    /// The uplink slot in which the terminal will next ask.
    pub next_opportunity: Option<u64>,
    /// The first uplink slot whose configured grant it has not used.
    pub next_configured: u64,
    pub demand: Demand,
}

#[derive(Default)]
pub(super) struct Buffers {
    /// By falling class, except that a packet that has been begun stays first.
    queue: VecDeque<Sdu>,
    begun: bool,
    /// Those not yet handed on, in the order filled.
    blocks: VecDeque<TransportBlock>,
    /// The packets that end in `blocks`.
    sent: VecDeque<Sdu>,
    /// What has befallen the first of those in blocks that are gone.
    so_far: HarqHistory,
}

/// The empty buffers of bearers at rest.
pub(super) type Spares = Vec<Box<Buffers>>;

#[derive(Debug, Clone, Copy)]
pub(super) struct Sdu {
    pub frame: Frame,
    pub since: Time,
    /// Its bytes, headers included, that are in no block yet.
    pub left: u32,
    /// How long it would wait for the air in an empty cell.
    pub access: Time,
}

/// A transport block, or a WiMAX burst.
#[derive(Debug, Clone, Copy)]
pub(super) struct TransportBlock {
    pub grant: Grant,
    /// The slot of its latest attempt, and its time on the air.
    pub slot: u64,
    pub span: [Time; 2],
    /// What its attempts have gathered.
    pub sinr: f64,
    pub history: HarqHistory,
    /// Whether it has been decoded or given up.
    pub finished: bool,
    /// How many packets end in it.
    completes: u32,
    /// Whether a packet goes on in the next block.
    open: bool,
}

/// What befell a block, or all the blocks of a packet.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct HarqHistory {
    pub blocks: u16,
    pub retries: u16,
    pub lost: bool,
    /// The time on the air of the first attempts.
    pub air_time: Time,
    /// When the last of the first attempts was decoded.
    pub due: Time,
}

impl HarqHistory {
    fn and(self, next: HarqHistory) -> HarqHistory {
        HarqHistory {
            blocks: self.blocks.saturating_add(next.blocks),
            retries: self.retries.saturating_add(next.retries),
            lost: self.lost || next.lost,
            air_time: self.air_time + next.air_time,
            due: self.due.max(next.due),
        }
    }
}

impl Bearer {
    pub fn push(&mut self, packet: Sdu, spares: &mut Spares) {
        let own = self.buffers.get_or_insert_with(|| spares.pop().unwrap_or_default());
        let class = packet.frame.class;
        self.queued[usize::from(class) % CLASSES] += packet.left;
        if own.queue.back().is_none_or(|last| last.frame.class >= class) {
            return own.queue.push_back(packet);
        }
        let begun = if own.begun { own.queue.pop_front() } else { None };
        own.queue.insert(own.queue.partition_point(|other| other.frame.class >= class), packet);
        if let Some(begun) = begun {
            own.queue.push_front(begun);
        }
    }

    /// Gives up its storage if it holds nothing.
    #[inline]
    pub fn release_storage(&mut self, spares: &mut Spares) {
        if self.is_at_rest() {
            spares.extend(self.buffers.take());
        }
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Sdu> {
        self.buffers.iter().flat_map(|own| &own.queue)
    }

    /// Whether nothing waits or is on the air.
    pub fn is_at_rest(&self) -> bool {
        self.buffers.as_ref().is_none_or(|own| own.queue.is_empty() && own.blocks.is_empty())
    }

    /// Counts the time that its packets wait until `first_chance` as access to the medium.
    pub fn count_as_access(&mut self, first_chance: Time) {
        for packet in self.buffers.iter_mut().flat_map(|own| &mut own.queue) {
            packet.access = first_chance.saturating_sub(packet.since);
        }
    }

    #[inline]
    pub fn has_data(&self) -> bool {
        self.buffers.as_ref().is_some_and(|own| !own.queue.is_empty())
    }

    /// Makes a block of what waits, if anything does, and gives its number. `left` is told of each
    /// packet that leaves the buffer.
    pub fn fill(&mut self, grant: Grant, mut left: impl FnMut(&Sdu)) -> Option<u64> {
        let own = &mut **self.buffers.as_mut()?;
        let (mut room, mut completes) = (grant.bytes, 0);
        while room > 0
            && let Some(packet) = own.queue.front_mut()
        {
            let taken = room.min(packet.left);
            room -= taken;
            packet.left -= taken;
            self.queued[usize::from(packet.frame.class) % CLASSES] -= taken;
            own.begun = packet.left > 0;
            if !own.begun {
                left(packet);
                own.sent.push_back(*packet);
                own.queue.pop_front();
                completes += 1;
            }
        }
        (room < grant.bytes).then(|| {
            own.blocks.push_back(TransportBlock {
                grant,
                slot: 0,
                span: [Time::ZERO; 2],
                sinr: 0.0,
                history: HarqHistory { blocks: 1, ..HarqHistory::default() },
                finished: false,
                completes,
                open: own.begun,
            });
            self.first_block + own.blocks.len() as u64 - 1
        })
    }

    /// A block, unless the bearer has been cleared since it was made.
    #[inline]
    pub fn block(&mut self, number: u64) -> Option<&mut TransportBlock> {
        self.buffers.as_mut()?.blocks.get_mut(number.checked_sub(self.first_block)? as usize)
    }

    /// The next packet whose blocks, and all before them, are finished.
    #[inline]
    pub fn release(&mut self) -> Option<(Sdu, HarqHistory)> {
        let own = &mut **self.buffers.as_mut()?;
        while let Some(block) = own.blocks.front_mut().filter(|block| block.finished) {
            let history = take(&mut own.so_far).and(block.history);
            if block.completes > 0 {
                block.completes -= 1;
                return own.sent.pop_front().map(|packet| (packet, history));
            }
            if block.open {
                own.so_far = history;
            }
            own.blocks.pop_front();
            self.first_block += 1;
        }
        None
    }

    /// Forgets everything, and gives up the packets that are on the air and those that wait.
    pub fn clear(&mut self, now: Time) -> (VecDeque<Sdu>, VecDeque<Sdu>) {
        let own = self.buffers.take().map(|own| *own).unwrap_or_default();
        self.first_block += own.blocks.len() as u64;
        self.queued = Backlog::default();
        self.demand.withdraw(now);
        (own.sent, own.queue)
    }
}
