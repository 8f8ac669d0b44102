//! Faults that lie in a config's values rather than in its form.

use std::collections::BTreeSet;

use super::{ANONYMOUS, Config, SERVER_TOKEN_USER, document::Document};
use crate::{
    engine::{Resolver, position_faults},
    record::MAX_NAME_BYTES,
};

pub fn rules(config: &Config, document: &mut Document<'_>) {
    let rules = config.rules();
    let mut resolver = Resolver::new(rules.clone());
    let mut seen: BTreeSet<String> = config.default_settings().conflicts().collect();
    seen.iter().for_each(|conflict| document.fault("defaults", 0, "window", conflict));
    config.defaults.faults().into_iter().for_each(|(key, message)| document.fault("defaults", 0, key, message));
    if config.defaults.pattern.is_some() {
        document.fault("defaults", 0, "match", "[defaults] applies to every series: put `match` in a [[series]]");
    }
    for (index, overrides) in config.series.iter().enumerate() {
        overrides.faults().into_iter().for_each(|(key, message)| document.fault("series", index, key, message));
        let Some(pattern) = &overrides.pattern else {
            document.fault("series", index, "match", "[[series]] needs `match`, such as match = \"BTC*\"");
            continue;
        };
        // A pattern is itself a name that it matches.
        for conflict in resolver.settings(pattern).conflicts().filter(|conflict| seen.insert(conflict.clone())) {
            document.fault("series", index, "window", conflict);
        }
    }
    let mut names = BTreeSet::new();
    for (index, book) in config.book.iter().enumerate() {
        if !names.insert(&book.name) || !(1..=MAX_NAME_BYTES).contains(&book.name.len()) {
            document.fault(
                "book",
                index,
                "name",
                format!("each book needs a name of its own, of 1 to {MAX_NAME_BYTES} bytes"),
            );
        }
        if book.positions.is_some() == book.positions_file.is_some() && !document.has_faults_from("book", index) {
            document.fault("book", index, "name", "a book needs either `positions` or `positions_file`");
        }
        let faults = position_faults(&book.name, &|name| rules.books.get(name));
        faults.into_iter().for_each(|fault| document.fault("book", index, "positions", fault));
    }
    let mut names = BTreeSet::new();
    for (index, scenario) in config.scenario.iter().enumerate() {
        let repeated = (!names.insert(&scenario.name)).then_some("each scenario needs a name of its own");
        scenario.fault().or(repeated).into_iter().for_each(|fault| document.fault("scenario", index, "name", fault));
    }
    if config.server.max_series == 0 {
        document.fault("server", 0, "max_series", "max_series must be at least 1");
    }
}

fn kafka_group(config: &Config, document: &mut Document<'_>) {
    let sharded = config.is_sharded();
    let faults = [
        (
            sharded && !config.book.is_empty(),
            "book",
            "an instance of a group sees only some of a book's members: run books on an instance without [kafka.group]",
        ),
        (
            sharded && (config.sources().len() > 1 || !config.history.is_empty() || config.server.tcp.is_some()),
            "kafka",
            "an instance of a group takes records from its topic alone: send history and other feeds to that topic",
        ),
    ];
    faults.into_iter().filter(|fault| fault.0).for_each(|(_, table, message)| document.fault(table, 0, "", message));
}

/// The journal names who acted, so a name and a token must each point to one user.
fn users(config: &Config, document: &mut Document<'_>) {
    const RESERVED: [&str; 3] = [ANONYMOUS, SERVER_TOKEN_USER, "config"];
    let mut names = BTreeSet::from(RESERVED);
    let mut tokens = BTreeSet::from_iter(config.server.token().ok().flatten());
    for (index, user) in config.user.iter().enumerate() {
        let is_printable = (1..=64).contains(&user.name.len()) && !user.name.contains(char::is_control);
        if !is_printable || !names.insert(user.name.trim()) {
            let reserved = RESERVED.join(", ");
            let message = format!("each user needs a name of their own, of 1 to 64 bytes, and none of: {reserved}");
            document.fault("user", index, "name", message);
        }
        match user.token.reveal().map(|token| tokens.insert(token)) {
            Ok(true) => {}
            Ok(false) => document.fault("user", index, "token", "another user, or the server, has the same token"),
            Err(error) => document.fault("user", index, "token", error),
        }
    }
}

pub fn daemon(config: &Config, document: &mut Document<'_>) {
    kafka_group(config, document);
    super::webhook::validate(&config.webhook, document);
    users(config, document);
    let server = &config.server;
    let ranges = [
        ("max_connections", server.max_connections, 1_000_000),
        ("max_body_megabytes", server.max_body_megabytes, 512),
        ("journal_megabytes", server.journal_megabytes, 100_000),
    ];
    for (key, value, most) in ranges.into_iter().filter(|&(_, value, most)| !(1..=most).contains(&value)) {
        document.fault("server", 0, key, format!("{key} is {value}, but must be from 1 to {most}"));
    }
    if server.idle_timeout.0 == 0 {
        document.fault("server", 0, "idle_timeout", "idle_timeout must be above zero");
    }
    let mut check = |table, index, key, outcome: anyhow::Result<()>| {
        outcome.unwrap_or_else(|error| document.fault(table, index, key, format!("{error:#}")));
    };
    check("server", 0, "token", server.token().and_then(|_| config.check_tcp()));
    check("server", 0, "tls", server.tls.iter().try_for_each(|tls| tls.load().map(drop)));
    for (index, history) in config.history.iter().enumerate() {
        history
            .files
            .iter()
            .for_each(|path| check("history", index, "files", crate::files::probe(path, &history.read)));
    }

    let feeds = config.sources();
    let mut names = BTreeSet::from(["http", "tcp", "stdin", "kafka", "kafka-events"]);
    for (index, feed) in
        feeds.chunk_by(|left, right| left.table() == right.table()).flat_map(|same| same.iter().enumerate())
    {
        check(feed.table(), index, "", feed.build().map(drop));
        let Some(name) = feed.name() else { continue };
        let is_plain =
            !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        if !is_plain || !names.insert(name) {
            check(
                feed.table(),
                index,
                "name",
                Err(anyhow::anyhow!("each source needs a name of its own, in letters, digits and -_.")),
            );
        }
    }
}
