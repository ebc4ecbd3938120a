//! The signals that ask a command to stop.

use super::Failure;

/// Calls `interrupt` on Ctrl-C, on a request to terminate, and when the terminal hangs up.
pub fn on_interrupt(interrupt: impl Fn() + Clone + Send + 'static) -> Result<(), Failure> {
    #[cfg(unix)]
    on_termination(interrupt.clone()).map_err(|error| Failure::Failed(error.to_string()))?;
    ctrlc::set_handler(interrupt).map_err(|error| Failure::Failed(error.to_string()))
}

#[cfg(unix)]
fn on_termination(interrupt: impl Fn() + Send + 'static) -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGTERM, SIGXFSZ};
    use std::io::IsTerminal;

    // Caught, this signal turns a limit on file size into an error like that of a full disk.
    signal_hook::flag::register(SIGXFSZ, std::sync::Arc::default())?;
    // `nohup` ignores SIGHUP and leaves no terminal on standard error; a handler would undo that.
    let hang_up = std::io::stderr().is_terminal().then_some(SIGHUP);
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM].into_iter().chain(hang_up))?;
    std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| interrupt())).map(drop)
}
