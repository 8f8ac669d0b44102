use std::process::ExitCode;

/// Its large pages spare the engine most of the address translation that many interleaved series would cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tailwatch::run_command_line()
}
