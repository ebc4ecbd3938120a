//! What every bridge needs of another program: to find it, start it, talk to it and end it.

mod connection;
mod process;
#[cfg(test)]
mod tests;
mod wheel;

use std::time::{Duration, Instant};

pub use connection::{Connection, LARGEST_FRAME, Patience};
pub use process::Process;
pub use wheel::wheel_library;

/// Why another program cannot be used, in a sentence that names it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PeerError(pub String);

/// Asks until there is an answer or the time is up. Only starting and ending wait this way, since
/// `accept` and `wait` take no time-out; an exchange blocks on its socket.
fn poll<T>(timeout: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let (answer, waited) = (ask(), began.elapsed());
        if answer.is_some() || waited >= timeout {
            return answer;
        }
        std::thread::sleep((waited / 20).min(Duration::from_millis(20)));
    }
}
