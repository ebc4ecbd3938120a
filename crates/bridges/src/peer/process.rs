//! A child process that does not outlive its owner.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use super::poll;

/// The ids of the processes that have not been dropped.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// How much of a process's output is kept, from the end.
const KEPT_BYTES: usize = 2000;

/// A running program. Dropping it ends it, and whatever it has started in turn.
pub struct Process {
    child: Child,
    output: mpsc::Receiver<String>,
}

impl Process {
    /// Starts `command` with no input, and keeps the end of its output.
    pub fn start(mut command: Command) -> io::Result<Process> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // In a group of its own it is spared the terminal's Ctrl-C, so the run can end in order.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.spawn()?;
        running().push(child.id());
        let (keep, output) = mpsc::channel();
        std::thread::spawn(move || keep.send(tail(reader)));
        Ok(Process { child, output })
    }

    /// How it ended, if it does so within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        poll(timeout, || self.child.try_wait().ok().flatten())
    }

    /// Ends it, and gives the end of what it wrote.
    pub fn last_words(mut self) -> String {
        self.kill();
        self.output.recv_timeout(Duration::from_secs(1)).unwrap_or_default()
    }

    fn kill(&mut self) {
        let mut running = running();
        if let Some(index) = running.iter().position(|&id| id == self.child.id()) {
            kill_group(running.swap_remove(index));
            drop(running);
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Ends every [`Process`], for a program that is about to exit without dropping them.
pub fn end_all_processes() {
    running().iter().copied().for_each(kill_group);
}

fn running() -> MutexGuard<'static, Vec<u32>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn kill_group(leader: u32) {
    use nix::sys::signal::{Signal, killpg};
    let _ = killpg(nix::unistd::Pid::from_raw(leader.cast_signed()), Signal::SIGKILL);
}

#[cfg(not(unix))]
fn kill_group(_leader: u32) {}

fn tail(mut output: PipeReader) -> String {
    let (mut kept, mut chunk) = (VecDeque::new(), [0; 8192]);
    while let Ok(count @ 1..) = output.read(&mut chunk) {
        kept.extend(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
    String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
}
