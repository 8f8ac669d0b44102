//! State as facts: with a cache, with one of other algorithms, and in increments.

use super::*;

fn losses() -> Vec<f64> {
    regimes(3, &[(1300, 1.0), (300, 4.0), (500, 1.0), (100, 5.0)])
}

fn restored(facts: facts::SeriesFacts) -> Run {
    let mut run = Run::new(Rules::default());
    run.apply(Input::Adopt(vec![through_bytes(&facts)], day(0)));
    run
}

#[test]
fn a_cache_of_other_algorithms_is_rebuilt_and_no_alarm_is_lost_or_repeated() {
    let all = losses();
    let whole = Run::new(Rules::default()).daily(&all[..1400]);
    for cut in [1290, 1305, 1320, 1360] {
        let before = Run::new(Rules::default()).daily(&all[..cut]);
        let mut facts = before.series("A").facts();
        facts.cache.as_mut().unwrap().fingerprint = "an older detector".into();
        let after = restored(facts);
        assert_eq!((after.risk("A"), after.has_alarm("A")), (before.risk("A"), before.has_alarm("A")));
        let after = after.daily(&all[cut..1400]);
        assert_eq!([before.story(), after.story()].concat(), whole.story(), "{cut}");
    }
}

#[test]
fn a_break_that_only_the_new_algorithm_finds_is_reported_at_the_next_loss() {
    let all = losses();
    let blind = Run::new(Rules::default()).daily(&all[..1360]);
    let mut facts = facts::SeriesFacts { cache: None, ..blind.series("A").facts() };
    facts.levels[0] = facts::LevelRecord::new(Level::DEFAULT);
    assert_eq!(restored(facts).daily(&all[1360..1361]).story(), ["up"]);
}

#[test]
fn increments_add_up_to_the_whole_and_their_size_follows_the_new_losses() {
    let (all, mut run) = (losses(), Run::new(Rules::default()).daily(&losses()[..1250]));
    let (mut facts, mut progress) = (run.series("A").facts(), run.series("A").progress());
    for chunk in all[1250..2050].chunks(50) {
        run = run.daily(chunk);
        let increment = run.series("A").facts_since(progress).unwrap();
        assert!(rmp_serde::to_vec_named(&increment).unwrap().len() < 5000);
        facts.append(through_bytes(&increment));
        progress = run.series("A").progress();
    }
    run.events.clear();
    assert_eq!(restored(facts).daily(&all[2050..]).events, run.daily(&all[2050..]).events);
}
