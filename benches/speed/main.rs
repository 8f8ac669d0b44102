//! Times tailwatch, through its library and its binary, and prints one `name value` line for each figure.
//!
//! `benches/run.sh` puts the peers' figures beside these. Arguments choose groups: `cargo bench -- window engine`.

mod daemon;
mod engine;
mod firm;
mod library;
mod live;
mod scaling;

use std::time::Instant;

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The seconds that the best of three runs takes.
fn best_time<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut once = || {
        let began = Instant::now();
        std::hint::black_box(work());
        began.elapsed().as_secs_f64()
    };
    once().min(once()).min(once())
}

fn report(name: impl std::fmt::Display, value: f64) {
    println!("{name} {value}");
}

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let groups: [(&str, fn()); 10] = [
        ("window", library::window),
        ("engine", engine::per_record),
        ("single", library::single_change),
        ("live", live::throughput),
        ("latency", live::latency),
        ("scrape", scaling::scrape),
        ("upgrade", scaling::upgrade),
        ("scaling", scaling::growth),
        ("firm", firm::firm),
        ("soak", live::soak),
    ];
    for (name, run) in groups {
        if wanted.iter().any(|wanted| wanted == name) || wanted.is_empty() && name != "soak" {
            run();
        }
    }
}
