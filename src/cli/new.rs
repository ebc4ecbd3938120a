//! `gridloom new`.

use std::path::{Path, PathBuf};

use crate::examples::OMNETPP;
use crate::{InputError, Starter, examples};
use clap::Args;

use super::{Failure, print};

#[derive(Args)]
#[command(override_usage = "gridloom new [EXAMPLE [DIR]]\n       gridloom new --feeder FEEDER DIR")]
pub struct New {
    /// The example to copy; without it, the examples are listed
    example: Option<String>,
    /// The folder to write into [default: the example's name]
    #[arg(value_name = "DIR", conflicts_with = "feeder")]
    folder: Option<PathBuf>,
    /// Instead of an example: write a commented study of this feeder
    #[arg(long, value_name = "FEEDER")]
    feeder: Option<PathBuf>,
}

impl New {
    pub fn run(self) -> Result<(), Failure> {
        match (self.feeder, self.example) {
            // With a feeder, the one plain argument is the folder.
            (Some(feeder), Some(folder)) => start_study(&feeder, folder.as_ref()),
            (Some(_), None) => {
                Err(InputError::plain("name a folder for the study, after the feeder").into())
            }
            (None, Some(name)) => {
                copy_example(&name, self.folder.as_deref().unwrap_or(name.as_ref()))
            }
            (None, None) => list_examples(),
        }
    }
}

fn list_examples() -> Result<(), Failure> {
    let entries: String =
        examples::all().map(|it| format!("{}\n    {}\n", it.name(), it.question())).collect();
    print(format!(
        "{entries}{OMNETPP}\n    The negotiation on your own OMNeT++, with the adapter's source.\n\n\
         Copy one with `gridloom new EXAMPLE DIR`, or start from your own feeder with\n\
         `gridloom new --feeder FEEDER DIR`.\n"
    ))
}

fn copy_example(name: &str, folder: &Path) -> Result<(), Failure> {
    let copied = match name {
        OMNETPP => examples::copy_omnetpp_to(folder),
        _ => examples::find(name).map_err(InputError::plain)?.copy_to(folder),
    };
    copied.map_err(|error| cannot_write(folder, &error))?;
    print(format!("Copied to {}; its README.md says what to run.\n", folder.display()))
}

fn start_study(feeder: &Path, folder: &Path) -> Result<(), Failure> {
    Starter::for_feeder(feeder)?.write_to(folder).map_err(|error| cannot_write(folder, &error))?;
    print(format!(
        "Wrote {}; its first lines say what to run.\n",
        folder.join("study.toml").display()
    ))
}

fn cannot_write(folder: &Path, error: &std::io::Error) -> InputError {
    InputError::plain(format!("cannot write into {}: {error}", folder.display()))
}
