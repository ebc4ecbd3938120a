//! AODV's messages (RFC 3561, section 5).

use gridloom_core::Time;

use crate::packet::medium::Port;
use crate::packet::udp::{IP_HEADER, UDP_HEADER};

#[derive(Debug, Clone)]
pub(crate) enum Message {
    Request(Request),
    Reply(Reply),
    /// A reply about the sender itself, for its neighbours.
    Hello {
        sequence: u32,
    },
    /// Destinations that the sender can no longer reach, with their sequence numbers.
    Error(Vec<(Port, u32)>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Request {
    pub id: u32,
    pub origin: Port,
    pub origin_sequence: u32,
    pub destination: Port,
    pub destination_sequence: Option<u32>,
    pub hops: u8,
    pub time_to_live: u8,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Reply {
    /// Who asked.
    pub origin: Port,
    pub destination: Port,
    pub sequence: u32,
    pub hops: u8,
    pub lifetime: Time,
}

impl Message {
    /// So many destinations fit one error in one frame.
    pub const MOST_UNREACHABLE: usize = 183;

    /// Each router sends a packet of its own, so only a request needs more than one hop.
    pub fn time_to_live(&self) -> u8 {
        if let Message::Request(request) = self { request.time_to_live } else { 1 }
    }

    pub fn ip_bytes(&self) -> u16 {
        let bytes = match self {
            Message::Request(_) => 24,
            Message::Reply(_) | Message::Hello { .. } => 20,
            Message::Error(unreachable) => 4 + 8 * unreachable.len() as u16,
        };
        IP_HEADER + UDP_HEADER + bytes
    }
}
