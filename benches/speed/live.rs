//! The durable daemon under load on 10,000 series, scraped every five seconds.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Stdio,
    sync::mpsc,
    time::{Duration, Instant},
};

use crate::{
    best_time,
    daemon::{Daemon, Load},
    report,
};

const SERIES: usize = 10_000;

fn while_scraping<T>(daemon: &Daemon, work: impl FnOnce() -> T) -> T {
    let (_working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let _working = _working;
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_secs(5)) == Err(mpsc::RecvTimeoutError::Timeout) {
                daemon.get("/metrics");
            }
        });
        work()
    })
}

/// Nanoseconds for each of `lines`, in a loop that only parses them.
pub fn parsing_time(lines: &str) -> f64 {
    #[derive(serde::Deserialize)]
    #[expect(dead_code, reason = "it is only parsed")]
    struct Borrowed<'a> {
        series: &'a str,
        time: i64,
        #[serde(alias = "price")]
        r#return: f64,
    }
    let parse = |line| _ = std::hint::black_box(serde_json::from_str::<Borrowed<'_>>(line).unwrap());
    best_time(|| lines.lines().for_each(parse)) / lines.lines().count() as f64 * 1e9
}

/// Nanoseconds of the daemon's CPU time for a record, and of parsing alone.
pub fn throughput() {
    const ROUNDS: usize = 2000;
    let (home, mut load) = (tempfile::tempdir().unwrap(), Load::daily(SERIES));
    let daemon = Daemon::start(home.path(), "", Stdio::null());
    report("parse", parsing_time(&load.rounds(100)));
    load.fill(&daemon, 1300);
    let mut connection = TcpStream::connect(&daemon.tcp).unwrap();
    for way in ["tcp", "http"] {
        let (cpu, began) = (daemon.cpu_seconds(), Instant::now());
        while_scraping(&daemon, || {
            for lines in (0..ROUNDS).map(|_| load.rounds(1)) {
                if way == "tcp" { connection.write_all(lines.as_bytes()).unwrap() } else { daemon.post(&lines) }
            }
            daemon.settle();
        });
        report(format_args!("live/{way}"), (daemon.cpu_seconds() - cpu) / (ROUNDS * SERIES) as f64 * 1e9);
        report(format_args!("rate/{way}"), (ROUNDS * SERIES) as f64 / began.elapsed().as_secs_f64());
    }
    assert_eq!(daemon.metric("records_total"), ((1300 + 2 * ROUNDS) * SERIES) as f64);
}

const SYNC_BOUNDS: [&str; 3] = ["0.001", "0.002", "+Inf"];

/// How many of the daemon's syncs took at most each of those many seconds.
fn sync_counts(daemon: &Daemon) -> [f64; 3] {
    SYNC_BOUNDS.map(|bound| daemon.metric(&format!("sync_duration_seconds_bucket{{le=\"{bound}\"}}")))
}

/// Milliseconds from sending a shock to reading its event, under half the load that one core's parsing quarter allows.
pub fn latency() {
    const SECONDS: f64 = 30.0;
    let rate: f64 = std::env::var("BENCH_RATE").map_or(2e6, |rate| rate.parse().unwrap());
    let (home, mut load) = (tempfile::tempdir().unwrap(), Load::daily(SERIES));
    let mut daemon = Daemon::start(home.path(), "[[series]]\nmatch = 'PROBE'\nbar = 'none'", Stdio::piped());
    let (seen, events) = mpsc::channel();
    let log = BufReader::new(daemon.child.stdout.take().unwrap()).lines().map_while(Result::ok);
    std::thread::spawn(move || {
        log.filter(|line| line.contains("PROBE") && line.contains("tail_shock"))
            .for_each(|_| _ = seen.send(Instant::now()))
    });
    load.fill(&daemon, 1300);
    let [mut bulk, mut probes] = [(); 2].map(|()| TcpStream::connect(&daemon.tcp).unwrap());
    probes.set_nodelay(true).unwrap();

    let (syncs_before, began) = (sync_counts(&daemon), Instant::now());
    let mut delays = while_scraping(&daemon, || {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut sent = 0.0;
                while sent < rate * SECONDS {
                    let lines = load.rounds(1);
                    for piece in lines.as_bytes().chunks(lines.len().div_ceil(20)) {
                        bulk.write_all(piece).unwrap();
                        sent += SERIES as f64 / 20.0;
                        std::thread::sleep(Duration::from_secs_f64(sent / rate).saturating_sub(began.elapsed()));
                    }
                }
            });
            // A price ten times the last is a shock at once, and the next price takes it back.
            let probe = |_| {
                let sent = Instant::now();
                probes.write_all(b"{\"series\":\"PROBE\",\"price\":1}\n{\"series\":\"PROBE\",\"price\":10}\n").unwrap();
                let delay = (events.recv().unwrap() - sent).as_secs_f64() * 1e3;
                std::thread::sleep(Duration::from_millis(10));
                delay
            };
            (0..).take_while(|_| began.elapsed().as_secs_f64() < SECONDS).map(probe).collect::<Vec<f64>>()
        })
    });
    let counts: Vec<f64> = sync_counts(&daemon).into_iter().zip(syncs_before).map(|(now, then)| now - then).collect();
    for (bound, count) in SYNC_BOUNDS.into_iter().zip(&counts).take(2) {
        report(format_args!("sync/beyond/{bound}"), 1.0 - count / counts[2]);
    }
    let mut file = std::fs::File::create(home.path().join("synced")).unwrap();
    let sync = |_| {
        file.write_all(&[1; 1 << 16]).unwrap();
        let began = Instant::now();
        file.sync_data().unwrap();
        began.elapsed().as_secs_f64() * 1e3
    };
    let mut syncs: Vec<f64> = (0..1000).map(sync).collect();
    for (name, values) in [("latency", &mut delays), ("sync", &mut syncs)] {
        values.sort_by(f64::total_cmp);
        [50, 99].into_iter().for_each(|percentile| {
            report(format_args!("{name}/p{percentile}"), values[values.len() * percentile / 100])
        });
    }
}

/// Ten minutes flat out, with one bad line in each round. The daemon inherits any cap on this process' memory.
pub fn soak() {
    let (home, mut load) = (tempfile::tempdir().unwrap(), Load::new(SERIES, 6 * 3600));
    let daemon = Daemon::start(home.path(), "", Stdio::null());
    let (mut connection, mut sent, began) = (TcpStream::connect(&daemon.tcp).unwrap(), 0, Instant::now());
    while_scraping(&daemon, || {
        for minute in 1..=10 {
            while began.elapsed().as_secs() < 60 * minute {
                connection.write_all((load.rounds(1) + "bad\n").as_bytes()).unwrap();
                sent += SERIES + 1;
            }
            report(format_args!("soak/mebibytes/{minute}"), daemon.resident_kibibytes() / 1024.0);
        }
    });
    daemon.settle();
    report("soak/sent", sent as f64);
    assert_eq!(daemon.metric("records_total") + daemon.metric("records_rejected_total"), sent as f64);
}
