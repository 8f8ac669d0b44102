//! The shipped vendor configs, against a local server that plays the vendors' messages over TLS.

use std::{
    net::{TcpListener, TcpStream},
    time::{Duration, Instant},
};

use rustls::{ServerConnection, StreamOwned};
use serde_json::json;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::*;

type Socket = tungstenite::WebSocket<StreamOwned<ServerConnection, TcpStream>>;

struct Vendor {
    listener: TcpListener,
    tls: tailwatch::internals::Tls,
    daemon: Daemon,
    _home: Scratch,
}

impl Vendor {
    fn new(name: &str) -> Self {
        let (listener, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
        let Certificate { certificate, key } = Certificate::new(&home);
        let local = |line: &str| match line {
            _ if line.starts_with("url = ") => format!(
                "url = 'wss://localhost:{}/?key=${{ALPACA_KEY}}'\nsilence_timeout = '3s'\n",
                listener.local_addr().unwrap().port()
            ),
            _ if line.starts_with("silence_timeout") => String::new(),
            _ => format!("{line}\n"),
        };
        let config: String = own_text(&format!("config/feeds/{name}.toml")).lines().map(local).collect();
        assert_eq!(config.matches("wss://").count(), config.matches("wss://localhost:").count());
        let environment =
            [("SSL_CERT_FILE", &*certificate), ("ALPACA_KEY", "key-123"), ("ALPACA_SECRET", "secret-456")];
        let daemon = Daemon::spawn(Daemon::command(&home, &config).envs(environment));
        Self {
            listener,
            tls: tailwatch::internals::Tls { certificate: certificate.into(), key: key.into() },
            daemon,
            _home: home,
        }
    }

    fn accept(&self) -> Socket {
        let session = ServerConnection::new(self.tls.load().unwrap()).unwrap();
        tungstenite::accept(StreamOwned::new(session, self.listener.accept().unwrap().0)).unwrap()
    }

    /// Takes a connection as far as its login.
    fn greet_as_alpaca(&self) -> Socket {
        let mut socket = self.accept();
        say(&mut socket, r#"[{"T":"success","msg":"connected"}]"#);
        assert_holds(&hear(&mut socket), &["auth", "key-123", "secret-456"]);
        socket
    }

    fn series(&self) -> Vec<String> {
        let views = self.daemon.json("/api/v1/series");
        views
            .as_array()
            .unwrap()
            .iter()
            .map(|view| format!("{} {}", view["series"].as_str().unwrap(), view["last_time"].as_str().unwrap()))
            .collect()
    }
}

fn say(socket: &mut Socket, text: &str) {
    socket.send(Message::text(text)).unwrap();
}

fn hear(socket: &mut Socket) -> String {
    socket.read().unwrap().into_text().unwrap().to_string()
}

/// The messages that a capture received, or the one message that a file is.
fn messages(file: &str) -> Option<Vec<String>> {
    let text = std::fs::read_to_string(shared_data(&format!("feeds/{file}"))?).unwrap();
    let received = |line: &str| {
        line.split_once(": ").filter(|(time, _)| time.parse::<f64>().is_ok()).map(|(_, message)| message.to_owned())
    };
    Some(if file.ends_with(".json") { vec![text] } else { text.lines().filter_map(received).collect() })
}

#[test]
fn each_vendors_trades_are_picked_out_from_its_other_messages() {
    let cases = [
        ("binance", "binance.capture", 0, 2, "NKNUSDT 2021-10-12T00:28:43.963Z"),
        ("coinbase", "coinbase.capture", 1, 97, "SKL-BTC 2021-04-17T16:4"),
        ("coinbase-advanced", "coinbase_ws_market_trades.json", 2, 2, "BTC-USD 2026-04-07T14:30:02.8Z"),
        ("kraken", "kraken_ws_trade_update.json", 1, 2, "BTC/USD 2023-10-06T17:35:56.123456Z"),
    ];
    for (name, file, openings, trades, latest) in cases {
        let Some(messages) = messages(file) else { return };
        let vendor = Vendor::new(name);
        let mut socket = vendor.accept();
        (0..openings).for_each(|_| assert_holds(&hear(&mut socket), &["subscribe"]));
        messages.iter().for_each(|message| say(&mut socket, message));
        vendor.daemon.await_metric("records_total", trades);
        assert_holds(&vendor.series().join("\n"), &[latest]);
        assert!(
            !vendor.daemon.log().contains("skipped")
                && vendor.daemon.metric(&format!("source_lag_seconds{{source=\"{name}\"}}")) > Some(0.0)
        );
    }
}

#[test]
fn a_login_is_repeated_after_a_refusal_a_drop_and_a_stall_and_never_logged() {
    let vendor = Vendor::new("alpaca");
    let mut refused = vendor.greet_as_alpaca();
    say(&mut refused, r#"[{"T":"error","code":402,"msg":"auth failed for secret-456"}]"#);
    vendor.daemon.await_log("auth failed for [secret]");

    let mut stalled = Vec::new();
    for (round, stalls) in [(1, false), (2, true), (3, true)] {
        let mut socket = vendor.greet_as_alpaca();
        say(&mut socket, r#"[{"T":"success","msg":"authenticated"}]"#);
        assert_holds(&hear(&mut socket), &["subscribe"]);
        socket.send(Message::Ping("still there?".into())).unwrap();
        assert_eq!(socket.read().unwrap(), Message::Pong("still there?".into()));
        let time = format!("2023-12-04T17:3{round}:36.428955792Z");
        say(
            &mut socket,
            &format!(
                r#"[{{"T":"q","S":"AAPL","p":1,"t":"{time}"}},{{"T":"t","S":"AAPL","p":188.57,"s":100,"t":"{time}"}}]"#
            ),
        );
        vendor.daemon.await_metric("records_total", round);
        assert_eq!(vendor.series(), [format!("AAPL {time}")]);
        stalled.extend(stalls.then_some(socket));
    }
    assert!(vendor.daemon.metric("source_reconnects_total{source=\"alpaca\"}") >= Some(3.0));
    let log = vendor.daemon.log();
    assert!(log.contains("gone silent") && !log.contains("key-123") && !log.contains("secret-456"), "{log}");
}

#[test]
fn a_refused_symbol_is_a_gap_and_costs_no_other() {
    let vendor = Vendor::new("kraken");
    let mut socket = vendor.accept();
    hear(&mut socket);
    let refusal =
        r#"{"error":"Currency pair not supported ETH/USD","method":"subscribe","success":false,"symbol":"ETH/USD"}"#;
    say(&mut socket, refusal);
    say(&mut socket, r#"{"method":"subscribe","result":{"channel":"trade","symbol":"BTC/USD"},"success":true}"#);
    vendor.daemon.await_log("Currency pair not supported ETH/USD");
    let trade = r#"{"symbol":"BTC/USD","price":26000.1,"timestamp":"2023-09-25T07:48:36.925533Z"}"#;
    assert_eq!(
        vendor.daemon.metric("source_up{source=\"kraken\"}"),
        Some(0.0),
        "nothing shows yet that any symbol works"
    );
    say(&mut socket, &format!(r#"{{"channel":"trade","type":"update","data":[{trade}]}}"#));
    vendor.daemon.await_metric("records_total", 1);
    assert!(vendor.daemon.gaps("kraken").contains(&("refused", 1)));

    drop(socket);
    until("the gap", || vendor.daemon.gaps("kraken") == [("disconnected", 1), ("refused", 1)]);
}

#[test]
fn a_bar_closes_on_the_last_fill_of_a_sweep_in_whichever_order_it_is_listed() {
    let vendor = Vendor::new("coinbase-advanced");
    let mut socket = vendor.accept();
    let mut send = |fills: &[(u32, f64)], minute: usize| {
        let time = format!("2026-04-07T{:02}:{:02}:20.5Z", minute / 60, minute % 60);
        let trade = |(id, price): &(u32, f64)| json!({ "trade_id": id.to_string(), "product_id": "BTC-USD", "price": price.to_string(), "time": time });
        let trades: Vec<_> = fills.iter().map(trade).collect();
        say(&mut socket, &json!({ "events": [{ "type": "update", "trades": trades }] }).to_string());
    };
    // Every sweep begins at 95, and they end at 100 and 90 in turn. The ids differ in length.
    for minute in (0..600).step_by(2) {
        send(&[(98, 95.0), (99, 100.0)], minute);
        send(&[(100, 90.0), (99, 95.0)], minute + 1);
    }
    vendor.daemon.await_metric("records_total", 1200);
    let var = vendor.daemon.json("/api/v1/series")[0]["levels"][0]["var"].as_f64().unwrap();
    assert!((var - 0.1).abs() < 0.006, "{var}");
}

#[test]
fn a_second_connection_that_the_vendor_refuses_is_down_and_says_why() {
    let vendor = Vendor::new("alpaca");
    let mut socket = vendor.greet_as_alpaca();
    say(&mut socket, r#"[{"T":"error","code":406,"msg":"connection limit exceeded"}]"#);
    vendor.daemon.await_log("connection limit exceeded");
    assert_eq!(vendor.daemon.metric("source_up{source=\"alpaca\"}"), Some(0.0));
}

/// A daemon with a feed of lines, which has these further keys, and the feed's listener.
fn feed_of_lines(home: &Scratch, keys: &str) -> (Daemon, impl Fn() -> tungstenite::WebSocket<TcpStream> + use<>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("[[websocket]]\nname = 'feed'\nurl = 'ws://{}'\n{keys}", listener.local_addr().unwrap());
    (Daemon::start(home, &config), move || tungstenite::accept(listener.accept().unwrap().0).unwrap())
}

#[test]
fn a_feed_whose_messages_are_all_rejected_reconnects_and_is_down_until_a_record_comes() {
    let home = Scratch::new();
    let (daemon, accept) = feed_of_lines(&home, "silence_timeout = '300ms'");
    let keep_saying = |text: &str, is_done: &dyn Fn() -> bool| {
        let (mut socket, began) = (accept(), Instant::now());
        while !is_done() {
            assert!(began.elapsed() < Duration::from_secs(120), "gave up");
            if socket.send(Message::text(text)).is_err() && !is_done() {
                socket = accept();
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        socket
    };
    let (unreadable, up) = ("{\"symbol\":\"A\"}\n".repeat(100), || daemon.metric("source_up{source=\"feed\"}"));
    keep_saying(&unreadable, &|| daemon.log().contains("its messages hold no records"));
    let lines = || daemon.metric("source_records_total{source=\"feed\"}");
    let before = lines().map(|count| count + 100.0);
    let socket = keep_saying(&unreadable, &|| lines() > before);
    assert_eq!((up(), daemon.gaps("feed")), (Some(0.0), vec![]));
    drop(socket);
    keep_saying(TICK, &|| up() == Some(1.0));
}

#[test]
fn the_awaited_message_keeps_its_records_and_a_greeting_is_no_bad_line() {
    let home = Scratch::new();
    let (daemon, accept) = feed_of_lines(&home, "open = [{ wait_for = 'hello' }, { send = 'go' }, { wait_for = 'A' }]");
    let mut socket = accept();
    for text in ["hello, client", TICK, &TICK.replace('A', "B")] {
        socket.send(Message::text(text)).unwrap();
    }
    until("the last record", || daemon.get("/api/v1/series").contains("\"B\""));
    assert_eq!(daemon.metric("records_total"), Some(2.0));
    assert!(!daemon.log().contains("skipped"));
}

#[test]
fn a_failure_that_holds_the_awaited_text_is_still_a_failure() {
    let vendor = Vendor::new("alpaca");
    let mut socket = vendor.greet_as_alpaca();
    say(&mut socket, r#"[{"T":"error","msg":"refused","authenticated":false}]"#);
    assert!(socket.read().is_err(), "it subscribed");
    vendor.daemon.await_log("refused");
}

/// Greets one connection and drops it, after the daemon has taken the greeting. Returns whether the feed was then up.
fn is_up_when_greeted(daemon: &Daemon, mut socket: tungstenite::WebSocket<TcpStream>, text: &str) -> bool {
    socket.send(Message::text(text)).unwrap();
    // The second answer comes after the turn of the daemon's loop that read the greeting.
    for _ in 0..2 {
        socket.send(Message::Ping("".into())).unwrap();
        socket.read().unwrap();
    }
    daemon.metric("source_up{source=\"feed\"}") == Some(1.0)
}

const MATCHES: &str = "fields = { series = 's', value = 'p', only = { type = 'match' } }\n";
const MATCH: &str = r#"{"type":"match","s":"A","p":1}"#;
const RENAMED: &str = r#"{"type":"trade","s":"A","p":1}"#;

#[test]
fn a_feed_that_greets_and_gives_no_record_is_down_until_one_comes_and_again_once_its_series_is_stale() {
    let home = Scratch::new();
    let (daemon, accept) = feed_of_lines(&home, &format!("{MATCHES}[[series]]\nmatch = 'A'\nstale_after = '2s'"));
    assert_eq!([RENAMED, RENAMED, MATCH].map(|text| is_up_when_greeted(&daemon, accept(), text)), [true, false, true]);
    until("the series to go stale", || daemon.event_log().contains("series_stale"));
    is_up_when_greeted(&daemon, accept(), RENAMED);
    assert!(!is_up_when_greeted(&daemon, accept(), RENAMED));
}

#[test]
fn a_feed_without_records_is_up_while_its_market_is_shut_or_its_series_is_not_stale() {
    let hour = jiff::Timestamp::now().as_second() / 3600;
    let [open, close] = [3, 4].map(|later| (hour + later) % 24);
    let shut = format!("hours = {{ zone = 'UTC', open = '{open:02}:00', close = '{close:02}:00' }}");
    for (settings, first) in [(&*shut, RENAMED), ("stale_after = '1h'", RENAMED), ("", MATCH)] {
        let home = Scratch::new();
        let (daemon, accept) = feed_of_lines(&home, &format!("{MATCHES}[defaults]\n{settings}"));
        assert!([first, RENAMED, RENAMED].iter().all(|text| is_up_when_greeted(&daemon, accept(), text)), "{settings}");
    }
}
