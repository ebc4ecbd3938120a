//! A child process that does not outlive its owner.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::poll;

/// How much of a process's output is kept, from the end.
const KEPT_BYTES: usize = 2000;

/// Spares a peer the console's Ctrl-C, so that the run can end in order.
#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// A running program. It ends when it is dropped. On Unix so does whatever it has started in turn,
/// and also when this process ends in any way.
pub struct Process {
    child: Child,
    #[cfg(unix)]
    _group: Group,
    output: mpsc::Receiver<String>,
}

impl Process {
    /// Starts `command` with no input, and keeps the end of its output.
    pub fn start(mut command: Command) -> io::Result<Process> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        #[cfg(unix)]
        let _group = Group::around(&mut command)?;
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            CREATE_NEW_PROCESS_GROUP,
        );
        let child = command.spawn()?;
        let (keep, output) = mpsc::channel();
        std::thread::spawn(move || keep.send(tail(reader)));
        Ok(Process {
            child,
            #[cfg(unix)]
            _group,
            output,
        })
    }

    /// How it ended, if it does so within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        poll(timeout, || self.child.try_wait().ok().flatten())
    }

    /// Ends it, and gives the end of what it wrote.
    pub fn output_tail(mut self) -> String {
        let output = std::mem::replace(&mut self.output, mpsc::channel().1);
        drop(self);
        output.recv_timeout(Duration::from_secs(1)).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A process group of its own spares a peer the terminal's Ctrl-C, so that the run can end in
/// order. But then no signal that ends this process reaches the peer. So the group's leader waits
/// on a pipe, which closes however this process ends, and then ends the group.
#[cfg(unix)]
struct Group {
    leader: Child,
}

#[cfg(unix)]
impl Group {
    fn around(command: &mut Command) -> io::Result<Group> {
        use std::os::unix::process::CommandExt;
        let leader = Command::new("/bin/sh")
            .args(["-c", "read line; kill -s KILL 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        command.process_group(leader.id().cast_signed());
        Ok(Group { leader })
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        use nix::sys::signal::{Signal, killpg};
        // The leader has not been waited for, so its id cannot have gone to another process.
        let _ = killpg(nix::unistd::Pid::from_raw(self.leader.id().cast_signed()), Signal::SIGKILL);
        let _ = self.leader.wait();
    }
}

fn tail(mut output: PipeReader) -> String {
    let (mut kept, mut chunk) = (VecDeque::new(), [0; 8192]);
    while let Ok(count @ 1..) = output.read(&mut chunk) {
        kept.extend(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
    String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
}
