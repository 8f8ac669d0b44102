//! The command line.

mod backup;
mod calibrate;
mod check;
mod history;
mod markets;
mod replay;
mod report;
mod run;
mod study;
mod test;
mod test_options;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  tailwatch demo                              A simulated market, on http://127.0.0.1:19750
  tailwatch replay SPY.csv --report spy.html  VaR, ES and breaks of a price history
  tailwatch test SPY.csv --from 2007-01-01    Did ES change, and when?
  tailwatch run --config desk.toml            Watch live feeds";

/// Live tail-risk surveillance: rolling VaR and Expected Shortfall, with confidence bands and alarms for breaks.
#[derive(Parser)]
#[command(name = "tailwatch", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon on a simulated market, which needs no file and leaves none
    Demo(run::Demo),
    /// Run the daemon
    Run(run::Run),
    /// Run history through the same engine, and sum it up
    Replay(replay::Replay),
    /// Test whether the risk in a history changed, and when
    Test(test::Test),
    /// Validate a config, and report every fault
    Check(check::Check),
    /// Copy a state directory consistently, also while the daemon runs
    Backup(backup::Backup),
    /// Rerun the simulations behind the published figures, or score the alarm on your own prices
    Study(study::Study),
    /// Simulate a table or search for constants that the statistics use
    #[command(hide = true, subcommand)]
    Calibrate(calibrate::Calibrate),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  tailwatch completions bash > ~/.local/share/bash-completion/completions/tailwatch"
    )]
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    fn run(self) -> Result<()> {
        match self.command {
            Command::Demo(demo) => demo.run(),
            Command::Run(run) => run.run(),
            Command::Replay(replay) => replay.run(),
            Command::Test(test) => test.run(),
            Command::Study(study) => study.run(),
            Command::Calibrate(calibrate) => calibrate.run(),
            Command::Backup(backup) => backup.run(),
            Command::Check(check) => check.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tailwatch", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// One object on each line
    Json,
}

/// Runs the `tailwatch` program on the arguments of this process.
pub fn run_command_line() -> ExitCode {
    match Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has had enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("tailwatch: {error:#}");
            ExitCode::FAILURE
        }
    }
}
