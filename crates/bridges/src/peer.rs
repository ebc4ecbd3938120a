//! What every bridge needs of another program: to find it, start it, talk to it and end it.

mod connection;
mod library;
mod process;
#[cfg(test)]
mod tests;
mod wheel;

use std::time::{Duration, Instant};

pub use connection::{Connection, WaitLimit};
pub use gridloom_core::PeerError;
pub(crate) use library::load_library;
use process::Process;
pub(crate) use wheel::wheel_library;

/// On Windows a virtual environment has no `python3`.
pub(crate) const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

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
