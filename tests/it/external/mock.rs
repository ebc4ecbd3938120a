//! A network adapter on loopback, which can be given one flaw.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const FEATURES: &str = "udp tcp tcp-per-message broadcast losses checks disconnect cut partition \
                        degrade compromise wipe";

/// From this instant on, an adapter that has a [`Flaw::Says`] or the like shows it.
pub const TURNS_BAD: u64 = 3_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    None,
    /// No flaws, but other ways to keep to the protocol.
    Instant,
    AnswersInParts,
    StrandsFirst,
    Hello(&'static str),
    Says(&'static str),
    Stalls,
    HangsUp,
    RunsAtHorizon,
    RunsOn,
    HidesNextEvent,
    Ignores(&'static str),
    ForgetsOverlap,
    NeverRepairs,
    HidesLosses,
    HidesPicks,
    OutlivesWipe,
    Unrepeatable,
    FeelsHorizons,
}

pub struct Mock {
    pub address: String,
    /// Every frame that it was sent.
    pub heard: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// A message takes 5 ms and 1 ns for each byte. Node 2 cannot be reached, nor cut off.
    pub fn start(flaw: Flaw) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Mock { address: listener.local_addr().unwrap().to_string(), heard: Arc::default() };
        let heard = mock.heard.clone();
        std::thread::spawn(move || {
            for (session, stream) in (0..).zip(listener.incoming()) {
                let (queue, changes) = Default::default();
                let _ = Model { flaw, session, queue, changes }.serve(stream.unwrap(), &heard);
            }
        });
        mock
    }
}

struct Model {
    flaw: Flaw,
    session: u64,
    /// By arrival and id.
    queue: BTreeSet<(u64, u64)>,
    /// The kind of each effect. Every change blocks every message.
    changes: BTreeMap<u64, String>,
}

impl Model {
    fn serve(&mut self, mut stream: TcpStream, heard: &Mutex<Vec<String>>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut answer = match self.flaw {
            Flaw::Hello(hello) => hello.to_owned(),
            _ => format!("hello 1 mock 0.9%20beta {FEATURES}"),
        };
        loop {
            answer.push('\n');
            stream
                .write_all(&[&(answer.len() as u32).to_be_bytes(), answer.as_bytes()].concat())?;
            let (mut length, mut frame) = ([0; 4], String::new());
            stream.read_exact(&mut length)?;
            (&stream).take(u32::from_be_bytes(length).into()).read_to_string(&mut frame)?;
            heard.lock().unwrap().push(frame.clone());
            let records: Vec<Vec<&str>> = frame.lines().map(|l| l.split(' ').collect()).collect();
            answer = match records[0][..] {
                ["start", ..] => "reached never 0".into(),
                ["check", "routes", "2"] => "no-route 0 it%20is%20an%20island\nchecked".into(),
                ["check", "routes", "0"] if self.flaw == Flaw::StrandsFirst => {
                    "no-route 1 it%20is%20a%20switch\nchecked".into()
                }
                ["check", "change", "disconnect", "2"] => {
                    "refuse it%20has%20no%20plug\nchecked".into()
                }
                ["check", ..] => "checked".into(),
                ["advance", now, horizon] => match (self.flaw, number(now) >= TURNS_BAD) {
                    (Flaw::Says(nonsense), true) => nonsense.into(),
                    (Flaw::Stalls, true) => return stream.read_exact(&mut length),
                    (Flaw::HangsUp, true) => return Ok(()),
                    _ => self.advance(number(now), number(horizon), &records[1..]),
                },
                _ => return Ok(()),
            };
        }
    }

    fn advance(&mut self, now: u64, mut horizon: u64, requests: &[Vec<&str>]) -> String {
        let (flaw, mut answer) = (self.flaw, String::new());
        for request in requests {
            match request[..] {
                ["broadcast", _] if flaw == Flaw::Ignores("broadcast") => break,
                _ if matches!(flaw, Flaw::Ignores(word) if request.contains(&word)) => {}
                ["send", id, _, _, bytes, ..] => {
                    let delay = match flaw {
                        Flaw::Instant => 0,
                        Flaw::Unrepeatable => 5_000_000 + self.session,
                        Flaw::FeelsHorizons => 5_000_000 + u64::from(horizon - now < 5_000_000),
                        _ => 5_000_000 + number(bytes),
                    };
                    self.queue.insert((now + delay, number(id)));
                }
                ["begin", effect, kind, ..] => _ = self.changes.insert(number(effect), kind.into()),
                ["end", _] if flaw == Flaw::NeverRepairs => {}
                ["end", _] if flaw == Flaw::ForgetsOverlap => self.changes.clear(),
                ["end", effect] => _ = self.changes.remove(&number(effect)),
                ["wipe", _] if flaw == Flaw::OutlivesWipe => {
                    self.queue = self.queue.iter().map(|(at, id)| (at + TURNS_BAD, *id)).collect();
                }
                ["wipe", _] => {
                    for (_, id) in std::mem::take(&mut self.queue) {
                        answer += &format!("lost {now} {id} node_down 0\n");
                    }
                }
                ["broadcast", _] => {}
                _ => return "error unknown%20request".into(),
            }
        }
        horizon += u64::from(flaw == Flaw::RunsAtHorizon);
        if flaw == Flaw::AnswersInParts {
            horizon = horizon.min(now + 1_000_000);
        }
        while let Some(&(at, id)) = self.queue.first().filter(|(at, _)| *at < horizon) {
            self.queue.pop_first();
            let blocking = self.changes.first_key_value();
            let picks =
                blocking.filter(|(_, kind)| *kind == "compromise" && flaw != Flaw::HidesPicks);
            answer.extend(picks.map(|(effect, _)| format!("touched {at} {id} {effect}\n")));
            match blocking {
                Some(_) if flaw == Flaw::HidesLosses => {}
                Some(_) => answer += &format!("lost {at} {id} node_down 1\n"),
                None => answer += &format!("delivered {at} {id} 2 1\n"),
            }
            if (blocking.is_none() || picks.is_some()) && flaw != Flaw::RunsOn {
                horizon = at + 1;
            }
        }
        let next = match self.queue.first() {
            Some(_) if flaw == Flaw::AnswersInParts => horizon.to_string(),
            Some((at, _)) if flaw != Flaw::HidesNextEvent => at.to_string(),
            _ => "never".into(),
        };
        answer + &format!("reached {next} 0")
    }
}

fn number(field: &str) -> u64 {
    field.parse().unwrap()
}
