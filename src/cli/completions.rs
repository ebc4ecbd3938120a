//! `gridloom completions`.

use crate::examples::{self, Example};
use clap::builder::PossibleValuesParser;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Command, Failure, print};

#[derive(Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<(), Failure> {
        let names = examples::all().map(Example::name).chain([examples::OMNETPP]);
        let names = PossibleValuesParser::new(names);
        let mut command = Command::command().mut_subcommand("new", |new| {
            new.mut_args(|arg| {
                if arg.get_id() == "example" { arg.value_parser(names.clone()) } else { arg }
            })
        });
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "gridloom", &mut script);
        print(script)
    }
}
