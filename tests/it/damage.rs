//! Seeded mutations of stored state.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use tailwatch::{
    engine::{Arrival, Input},
    internals::{Decoder, Filter, Format, Ledger, SharedJournal, Snapshot, StateDir, Store, recover},
    record::Batch,
};

use crate::{fuzz::mutations, support::*};

type Files = BTreeMap<String, Vec<u8>>;

fn resume(home: &Scratch) -> anyhow::Result<Store> {
    recover(StateDir::open(home.path("state").as_ref())?, false)?.resume(1)
}

/// Format 1 as a kill left it, and the same after an upgrade, with input before and after its newest snapshot.
fn sound_states() -> [Files; 2] {
    let old = read_folder(&own_file("tests/fixtures/format-1/killed"));
    let (home, later) = (home_with(&old), own_text("tests/fixtures/format-1/later.jsonl"));
    for (index, half) in later.split_inclusive('\n').collect::<Vec<_>>().chunks(230).enumerate() {
        let Store { dir, ledger, mut log, mut journal, .. } = resume(&home).unwrap();
        if index == 1 {
            log.rotate().unwrap();
            Snapshot::take(&ledger, log.number()).write(&dir, journal.sync().unwrap()).unwrap();
        }
        for lines in half.chunks(20) {
            let mut batch = Batch::default();
            Decoder::new(Format::Json).feed(lines.concat().as_bytes(), &mut batch);
            let arrival = Arrival::at("2027-02-01".parse().unwrap());
            log.append(&Input::Records { batch, arrival, settle: true }.into()).unwrap();
        }
        log.syncer().sync().unwrap();
    }
    resume(&home).unwrap().journal.sync().unwrap();
    [old, read_folder(&home.folder().join("state"))]
}

fn home_with_one_replaced(files: &Files, name: &str, bytes: &[u8]) -> Scratch {
    let home = home_with(files);
    home.write(&format!("state/{name}"), bytes);
    home
}

/// Each series' count, VaR and ES, and its losses.
fn figures(ledger: &Ledger) -> BTreeSet<String> {
    let all = ledger.engine.roster().all().iter().map(|series| series.track());
    all.map(|it| format!("{} {} {:?} {:?}", it.name(), it.count(), it.monitors()[0].risk(), it.history().all()))
        .collect()
}

#[test]
fn damaged_state_is_recovered_or_refused_and_never_empty() {
    let [_, files] = sound_states();
    let open = |files: &Files, name: &str, bytes: &[u8]| {
        let home = home_with_one_replaced(files, name, bytes);
        let Store { ledger, journal, .. } = resume(&home)?;
        let events = SharedJournal::from(journal).search(Filter::default())?;
        anyhow::Ok((figures(&ledger), events.events().count()))
    };
    let whole = open(&files, "lock", b"").unwrap();
    assert!(whole.0.len() > 10 && whole.1 > 11);
    let mut refused = 0;
    for (name, sound) in &files {
        mutations(std::slice::from_ref(sound), |bytes, random| {
            if random.random_ratio(1, 100) {
                match open(&files, name, bytes) {
                    Ok(found) => assert!(found == whole, "damage to {name} changed the state in silence"),
                    Err(error) => {
                        assert!(!name.starts_with("snapshot"), "the other snapshot should serve: {error:#}");
                        refused += 1;
                    }
                }
            }
        });
    }
    assert!(refused > 10);
}

#[test]
fn state_with_sound_checksums_and_wrong_contents_never_crashes_a_decoder() {
    let open = |files: &Files, name: &str, bytes: &[u8]| {
        let home = home_with_one_replaced(files, name, bytes);
        recover(StateDir::open(home.path("state").as_ref())?, false).map(|recovery| figures(&recovery.ledger))
    };
    for files in sound_states() {
        let whole = open(&files, "lock", b"").unwrap();
        for kind in ["snapshot", "log"] {
            let (name, sound) = files.iter().rfind(|(name, _)| name.starts_with(kind)).unwrap();
            let (frames, mut changed, mut not_understood) = (frames(sound), 0, 0);
            mutations(&[Vec::new()], |_, random| {
                if !random.random_ratio(1, 15) {
                    return;
                }
                let mut frames = frames.clone();
                let index = random.random_range(0..frames.len());
                edit_frame(&mut frames[index], |payload| {
                    let at = random.random_range(0..payload.len());
                    payload[at] =
                        if random.random() { random.random() } else { payload[at] ^ 1 << random.random_range(0..8) };
                });
                match open(&files, name, &frames.concat()) {
                    Ok(found) => changed += usize::from(found != whole),
                    Err(error) => not_understood += usize::from(error.to_string().contains("cannot be understood")),
                }
            });
            assert!(changed > 0, "no mutation of {name} got past the decoders");
            assert!(kind == "snapshot" || not_understood > 0, "no mutation of {name} was refused by a decoder");
        }
    }
}
