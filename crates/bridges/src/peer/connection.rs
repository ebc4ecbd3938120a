//! Frames over TCP: a 4-byte big-endian length, then that many bytes.

use std::fmt::Display;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gridloom_core::Monitor;

use super::{PeerError, Process, poll};

/// The most bytes that a frame may hold.
const LARGEST_FRAME: usize = 1 << 28;

/// How long a blocked read or write waits before it looks at the clock.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long a peer has to end by itself, or to answer once the run is interrupted.
const GRACE: Duration = Duration::from_secs(1);

/// How long to wait for a peer.
#[derive(Debug, Clone)]
pub struct WaitLimit {
    /// For the connection, and then for each frame.
    pub timeout: Duration,
    /// The run, whose interruption cuts the wait short.
    pub monitor: Arc<Monitor>,
}

impl WaitLimit {
    /// The error continues a sentence that begins with the peer's name.
    fn check(&self, began: Instant, awaited: &str) -> Result<(), PeerError> {
        let waited = began.elapsed();
        if waited >= self.timeout {
            Err(PeerError::Timeout(format!("did not {awaited} within {:?}", self.timeout)))
        } else if waited >= GRACE && self.monitor.is_interrupted() {
            self.monitor.note_cut_short();
            Err(PeerError::Interrupted(format!("had yet to {awaited} when the run was stopped")))
        } else {
            Ok(())
        }
    }
}

/// A connection to another program. Every error names the peer, and ends it if it is our child.
pub struct Connection {
    name: String,
    stream: BufReader<TcpStream>,
    wait_limit: WaitLimit,
    process: Option<Process>,
    frame: Vec<u8>,
}

impl Connection {
    /// Starts the program that `command` makes, which must connect to the given loopback address.
    pub fn start(
        name: &str,
        wait_limit: WaitLimit,
        command: impl FnOnce(SocketAddr) -> Command,
    ) -> Result<Connection, PeerError> {
        let unheard = |error| PeerError::Unavailable(format!("cannot listen for {name}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(unheard)?;
        let command = command(listener.local_addr().map_err(unheard)?);
        let program = command.get_program().display().to_string();
        let process = Process::start(command).map_err(|error| {
            PeerError::Unavailable(format!("cannot start {name} as `{program}`: {error}"))
        })?;
        Connection::await_on(name, wait_limit, &listener, Some(process))
    }

    /// Waits for a program to connect.
    pub fn accept(
        name: &str,
        wait_limit: WaitLimit,
        listener: &TcpListener,
    ) -> Result<Connection, PeerError> {
        Connection::await_on(name, wait_limit, listener, None)
    }

    /// Connects to `host:port`, waiting for the program to listen there.
    pub fn connect(
        name: &str,
        wait_limit: WaitLimit,
        address: &str,
    ) -> Result<Connection, PeerError> {
        let addresses: Vec<_> = (address.to_socket_addrs())
            .map_err(|error| {
                PeerError::Unavailable(format!("cannot find {name} at `{address}`: {error}"))
            })?
            .collect();
        let (began, awaited) = (Instant::now(), format!("listen at {address}"));
        let attempt = |address| TcpStream::connect_timeout(address, GRACE).ok();
        let stream = poll(Duration::MAX, || match addresses.iter().find_map(attempt) {
            Some(stream) => Some(Ok(stream)),
            None => wait_limit.check(began, &awaited).err().map(Err),
        });
        Connection::over(name, wait_limit, stream.expect("the limit ends the wait"), None)
    }

    fn await_on(
        name: &str,
        wait_limit: WaitLimit,
        listener: &TcpListener,
        mut process: Option<Process>,
    ) -> Result<Connection, PeerError> {
        let began = Instant::now();
        let stream = poll(Duration::MAX, || {
            let ended = process.as_mut().and_then(|process| process.wait(Duration::ZERO));
            match listener.set_nonblocking(true).and_then(|()| listener.accept()) {
                Ok((stream, _)) => Some(Ok(stream)),
                Err(error) if !is_transient(&error) => {
                    Some(Err(PeerError::Unavailable(format!("cannot connect: {error}"))))
                }
                Err(_) if ended.is_some() => {
                    Some(Err(PeerError::Disconnected("ended before it connected".into())))
                }
                Err(_) => wait_limit.check(began, "connect").err().map(Err),
            }
        });
        Connection::over(name, wait_limit, stream.expect("the limit ends the wait"), process)
    }

    fn over(
        name: &str,
        wait_limit: WaitLimit,
        stream: Result<TcpStream, PeerError>,
        mut process: Option<Process>,
    ) -> Result<Connection, PeerError> {
        let configure = |stream: TcpStream| -> io::Result<_> {
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(POLL_INTERVAL))?;
            // Windows does not tell how much of a write that timed out was sent.
            let patience = if cfg!(windows) { wait_limit.timeout } else { Duration::ZERO };
            stream.set_write_timeout(Some(patience.max(POLL_INTERVAL)))?;
            Ok(BufReader::new(stream))
        };
        let stream = stream
            .and_then(|stream| {
                configure(stream)
                    .map_err(|error| PeerError::Disconnected(format!("is cut off: {error}")))
            })
            .map_err(|cause| name_peer(name, cause, process.take()))?;
        Ok(Connection { name: name.into(), stream, wait_limit, process, frame: Vec::new() })
    }

    /// The same connection, with another time-out for each frame.
    pub fn with_timeout(mut self, timeout: Duration) -> Connection {
        self.wait_limit.timeout = timeout;
        self
    }

    /// What errors call the peer.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sends one frame.
    pub fn send(&mut self, body: &[u8]) -> Result<(), PeerError> {
        if body.len() > LARGEST_FRAME {
            let cause = format!("cannot be sent more than {LARGEST_FRAME} bytes at once");
            return Err(self.fail(cause));
        }
        self.frame.clear();
        self.frame.extend((body.len() as u32).to_be_bytes());
        self.frame.extend(body);
        self.transfer(Instant::now(), "read", |stream, rest| stream.get_mut().write(rest))
    }

    /// Whether the peer has begun to send, or has hung up. It does not wait.
    pub fn is_readable(&mut self) -> bool {
        if !self.stream.buffer().is_empty() {
            return true;
        }
        let stream = self.stream.get_ref();
        let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
        // The next read names any failure.
        stream.set_nonblocking(false).is_err() || !peeked.is_err_and(|error| is_transient(&error))
    }

    /// Waits for the next frame.
    pub fn receive(&mut self) -> Result<&[u8], PeerError> {
        let began = Instant::now();
        self.frame.resize(4, 0);
        self.transfer(began, "answer", read)?;
        let length = u32::from_be_bytes(self.frame[..].try_into().expect("4 bytes")) as usize;
        if length > LARGEST_FRAME {
            let cause =
                format!("announced a frame of {length} bytes; the limit is {LARGEST_FRAME}");
            return Err(self.fail(cause));
        }
        self.frame.resize(length, 0);
        self.transfer(began, "answer", read)?;
        Ok(&self.frame)
    }

    /// Gives up on a peer that has broken the protocol. `cause` continues a sentence that begins
    /// with its name.
    pub fn fail(&mut self, cause: impl Display) -> PeerError {
        self.abort(PeerError::Protocol(cause.to_string()))
    }

    /// Like [`fail`](Self::fail), for any kind of `cause`.
    pub fn abort(&mut self, cause: PeerError) -> PeerError {
        let _ = self.stream.get_ref().shutdown(std::net::Shutdown::Both);
        name_peer(&self.name, cause, self.process.take())
    }

    /// Hangs up, and gives a child the whole time-out to write its own results and end.
    pub fn close(&mut self) -> Result<(), PeerError> {
        let _ = self.stream.get_ref().shutdown(std::net::Shutdown::Write);
        let Some(process) = &mut self.process else { return Ok(()) };
        match process.wait(self.wait_limit.timeout) {
            Some(status) if status.success() => Ok(()),
            Some(_) => Err(self.abort(PeerError::Failed("failed as it ended".into()))),
            None => Err(self.abort(PeerError::Timeout(format!(
                "did not end within {:?}",
                self.wait_limit.timeout
            )))),
        }
    }

    /// Moves all of `frame` in or out.
    fn transfer(
        &mut self,
        began: Instant,
        awaited: &str,
        mut step: impl FnMut(&mut BufReader<TcpStream>, &mut [u8]) -> io::Result<usize>,
    ) -> Result<(), PeerError> {
        let mut done = 0;
        while done < self.frame.len() {
            match step(&mut self.stream, &mut self.frame[done..]) {
                Ok(count @ 1..) => done += count,
                Err(error) if is_transient(&error) => {}
                _ => {
                    // Its socket closes a moment before its exit status can be had.
                    if let Some(process) = &mut self.process {
                        process.wait(GRACE);
                    }
                    return Err(self.abort(PeerError::Disconnected("closed the connection".into())));
                }
            }
            if done < self.frame.len() {
                self.wait_limit.check(began, awaited).map_err(|cause| self.abort(cause))?;
            }
        }
        Ok(())
    }
}

/// On Windows a read that times out may lose what arrives at that moment, and a peek cannot.
fn read(stream: &mut BufReader<TcpStream>, into: &mut [u8]) -> io::Result<usize> {
    if cfg!(windows) && stream.buffer().is_empty() {
        stream.get_ref().peek(&mut [0])?;
    }
    stream.read(into)
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

/// Puts the peer's name before `cause`, and how it ended after.
fn name_peer(name: &str, cause: PeerError, process: Option<Process>) -> PeerError {
    let mut ending = String::new();
    if let Some(mut process) = process {
        if let Some(status) = process.wait(Duration::ZERO) {
            ending += &format!(" ({status})");
        }
        let output = process.output_tail();
        if !output.is_empty() {
            ending += &format!("; its output ends:\n{output}");
        }
    }
    cause.reword(|cause| format!("{name} {cause}{ending}"))
}
