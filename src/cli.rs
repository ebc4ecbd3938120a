//! The command line: its arguments, and its exit status.

mod baseline;
mod charts;
mod check;
mod compare;
mod completions;
mod conform;
mod experiments;
mod explain;
mod faults;
mod flow;
mod mosaik;
mod new;
mod opendss_host;
mod progress;
mod report;
mod run;
mod schema;
mod signals;
mod summary;
mod verify;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::{InputError, Scenario};
use clap::{Args, Parser};

/// Simulates a distribution grid, its communication network and their controllers on one clock.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run a scenario and write its results
    Run(run::Run),
    /// List every error in a scenario, without running it
    Check(check::Check),
    /// Run a scenario for many values of its keys, each with many seeds
    Sweep(experiments::SweepCommand),
    /// Find how far one key can go before a condition fails
    Limit(experiments::LimitCommand),
    /// Fail each network node and link in turn, and rank them by the harm
    Rank(experiments::RankCommand),
    /// Solve one snapshot of a feeder and print its voltages
    Flow(flow::Flow),
    /// Print the bolted short-circuit currents at every node of a feeder
    Faults(faults::Faults),
    /// Write the report of a run or a sweep again
    Report(report::Report),
    /// Set the results of two or more runs, or sweeps, side by side
    Compare(compare::Compare),
    /// Save every chart of a page as SVG, and its data as CSV
    Charts(charts::Charts),
    /// Compare a scenario's results with those of OpenDSS and ns-3
    Verify(verify::Verify),
    /// Tell one message's way and the set-point it caused, or follow a trip back to its message
    Explain(explain::Explain),
    /// Check that a network adapter keeps to the protocol
    Conform(conform::Conform),
    /// Be the network or the grid in a mosaik world
    Mosaik(mosaik::Mosaik),
    /// Copy an example into a folder, or list the examples
    New(new::New),
    /// Print the JSON Schema of scenario files, for editors
    Schema(schema::Schema),
    /// Print a script that completes commands in a shell
    Completions(completions::Completions),
    #[command(name = crate::opendss::HOST_COMMAND, hide = true)]
    OpenDssHost(opendss_host::OpenDssHost),
}

/// A scenario file and the changes to it.
#[derive(Args)]
struct ScenarioArgs {
    /// The scenario file
    scenario: PathBuf,
    /// Replace the scenario's seed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// Change a dotted key, such as network.engine=ideal
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as duration=60s")?;
    Ok((key.into(), value.into()))
}

impl ScenarioArgs {
    fn load(&self) -> Result<Scenario, InputError> {
        let mut scenario = Scenario::load(&self.scenario)?;
        self.set.iter().try_for_each(|(key, value)| scenario.set_from_text(key, value))?;
        self.seed.map(|seed| scenario.set("seed", seed)).transpose()?;
        Ok(scenario)
    }
}

/// Why a command did not succeed.
enum Failure {
    /// Exit status 2.
    BadInput(InputError),
    /// Exit status 1.
    Failed(String),
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Failure {
        Failure::BadInput(error)
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, if that is still there.
fn tell(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Runs the command, whose own name is the first of `args`, and gives its exit status. It takes
/// over the process: it catches signals, and exits at once on `--help` or a wrong argument.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let result = match Command::parse_from(args) {
        Command::Run(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Sweep(command) => command.run(),
        Command::Limit(command) => command.run(),
        Command::Rank(command) => command.run(),
        Command::Flow(command) => command.run(),
        Command::Faults(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Charts(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Conform(command) => command.run(),
        Command::Mosaik(command) => command.run(),
        Command::New(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::OpenDssHost(command) => command.run(),
    };
    let (error, status) = match result {
        Ok(()) => return 0,
        Err(Failure::BadInput(error)) => (error, 2),
        Err(Failure::Failed(message)) => (InputError::plain(message), 1),
    };
    tell(&error.coloured());
    status
}
