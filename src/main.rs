use std::{io, process::ExitCode};

use clap::Parser;
use tailwatch::commands::Cli;

/// Its large pages spare the engine most of the address translation that many interleaved series would cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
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
