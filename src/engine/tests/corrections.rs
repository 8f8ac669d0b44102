//! Bad times, bad prints and splits, and the corrections that an operator makes.

use super::*;
use crate::returns::Split;

fn history(days: usize) -> Vec<f64> {
    prices(&regimes(1, &[(days, 0.01)]))
}

fn live(rules: Rules, records: Vec<Record<'_>>) -> Run {
    let mut run = Run::new(rules);
    records.into_iter().for_each(|record| run.post([record], day(5000)));
    run.tick(day(5000) + Span::MINUTE.times(2));
    run
}

/// Both have the same past, and the same figures from it.
#[track_caller]
fn assert_same(found: &Run, expected: &Run, name: &str) {
    let (found, expected) = (found.track(name), expected.track(name));
    let (moves, right) = (found.history().moves(), expected.history().moves());
    assert_eq!((moves.len(), found.count()), (right.len(), expected.count()));
    assert!(moves.iter().zip(&right).all(|(one, other)| one.matches(other, 0.01)));
    assert_close(found.forecast(0).unwrap().es, expected.forecast(0).unwrap().es);
    let [one, other] = [found, expected].map(|risk| &risk.monitors()[0]);
    assert!((one.cusum_ratio() - other.cusum_ratio()).abs() < 1e-4);
    let exceptions = |monitor: &Monitor| {
        [monitor.backtest(), monitor.forecast_backtest()].map(|it| it.overall(Level::DEFAULT).unwrap().exceptions)
    };
    assert_eq!(exceptions(one), exceptions(other));
}

#[test]
fn consistent_records_outvote_a_wrong_time() {
    let right = closes("A", &history(400));
    let expected = live(Rules::default(), right.clone());
    for (at, ahead, count) in [(350, 10, 1), (350, 20, 2), (350, 90, 3), (0, 20, 1), (0, 20, 2), (1, 700, 1)] {
        let wrong =
            (0..count).map(|index| Record { time: Some(weekday(at) + Span::DAY.times(ahead + index)), ..right[at] });
        let mut records = right.clone();
        records.splice(at..at, wrong.collect::<Vec<_>>());
        assert_same(&live(Rules::default(), records), &expected, "A");
    }
}

#[test]
fn the_real_close_after_a_wrong_date_is_a_shock_at_once() {
    let past = history(400);
    let ends = [price("A", weekday(400) + Span::DAY.times(10), past[400]), price("A", weekday(401), 0.8 * past[400])];
    let run = live(Rules::default(), closes("A", &past).into_iter().chain(ends).collect());
    assert_eq!(run.told("A", "tail_shock").last().unwrap().time, weekday(401));
    assert_eq!(run.warnings("A"), ["wrong_time"]);
}

#[test]
fn a_series_whose_records_are_refused_is_not_live() {
    let mut run = live(Rules::default(), closes("A", &history(400)));
    run.post((401..404).map(|index| record("A", weekday(index), 0.01)), day(5001));
    run.tick(day(5001));
    assert_eq!(run.series("A").stale_cause(), Some(StaleCause::Refused));
}

#[test]
fn a_print_that_is_reversed_leaves_the_window_and_a_real_crash_stays() {
    let right = history(500);
    for (factor, days) in [(1.5, 1), (0.5, 1), (2.0, 3), (0.66, 2)] {
        let (mut wrong, mut without) = (closes("A", &right), closes("A", &right));
        wrong[450..450 + days].iter_mut().for_each(|record| record.value *= factor);
        without.drain(450..450 + days);
        let run = live(desk(&[], &[("A", 1e7)]), wrong);
        let expected = live(desk(&[], &[("A", 1e7)]), without);
        ["A", "book"].into_iter().for_each(|name| assert_same(&run, &expected, name));
        assert_eq!(run.told("A", "event_withdrawn").len(), usize::from(factor < 1.0));
    }
    let mut crash = closes("A", &right);
    crash[450..].iter_mut().for_each(|record| record.value *= 0.5);
    let run = live(Rules::default(), crash);
    assert_eq!(run.told("A", "tail_shock").last().unwrap().time, weekday(450));
    assert!(run.track("A").history().newest(60).iter().any(|&loss| loss > 0.6));
}

#[test]
fn a_recognized_split_is_a_shock_and_a_doubt_but_no_loss_until_an_operator_says_that_it_was_real() {
    let (right, rules) = (closes("A", &history(452)), || desk(&[], &[("A", 1e7)]));
    let mut split = right.clone();
    split[450..].iter_mut().for_each(|record| record.value /= 10.0);
    let mut run = live(rules(), split);
    ["A", "book"].into_iter().for_each(|name| assert_same(&run, &live(rules(), right.clone()), name));
    assert_eq!(
        (run.told("A", "tail_shock").last().unwrap().time, run.warnings("A")),
        (weekday(450), vec!["suspected_split"])
    );
    assert_eq!(run.series("book").doubts().collect::<Vec<_>>(), [Doubt::Unpriced]);

    run.command(Command::DeclareSplit {
        series: "A".into(),
        split: Split { date: weekday(450), ratio: 1.0.try_into().unwrap() },
    });
    assert!(run.track("book").history().newest(3)[0] > 8.9e6 && run.series("book").doubts().next().is_none());
}

#[test]
fn three_days_in_pence_leave_no_trace() {
    let right = closes("A", &history(500));
    let mut pence = right.clone();
    pence[450..453].iter_mut().for_each(|record| record.value *= 100.0);
    assert_same(&live(Rules::default(), pence), &live(Rules::default(), right), "A");
}

#[test]
fn after_any_correction_everything_is_what_it_would_have_been() {
    let mut random = generator(8);
    for case in 0..24 {
        let table = ["", "returns = 'simple'\nside = 'short'", "returns = 'difference'"][case % 3];
        let rules = || desk(&[table], &[("A", 1e6), ("B", 9e6)]);
        let (mut right, other) = (closes("A", &history(600)), closes("B", &prices(&regimes(2, &[(600, 0.01)]))));
        let at = [0, 600, 599].get(case / 4).copied().unwrap_or_else(|| random.random_range(1..600));
        let (mut wrong, series, time) = (right.clone(), "A".to_owned(), weekday(at));
        let amend = Command::Amend { series: series.clone(), time, kind: Kind::Price, value: right[at].value };
        let command = match case % 4 {
            0 => {
                wrong[at].value *= 0.9;
                amend
            }
            1 if (1..600).contains(&at) => {
                wrong.remove(at);
                amend
            }
            2 => {
                wrong[at].value *= 0.9;
                right.remove(at);
                Command::Void { series, time }
            }
            _ => {
                wrong[at..].iter_mut().for_each(|record| record.value /= 2.0);
                right.iter_mut().for_each(|record| record.value /= if case % 3 == 2 { 1.0 } else { 2.0 });
                if case % 3 == 2 {
                    continue;
                }
                Command::DeclareSplit { series, split: Split { date: time, ratio: 2.0.try_into().unwrap() } }
            }
        };
        let mut run = live(rules(), in_time_order([wrong, other.clone()]));
        let last = right.last().unwrap().value;
        let mut expected = live(rules(), in_time_order([right, other]));
        run.command(command);
        for run in [&mut run, &mut expected] {
            run.post([price("A", weekday(601), 1.01 * last), price("B", weekday(601), 100.0)], day(9001));
        }
        println!("case {case} at {at}");
        ["A", "book"].into_iter().for_each(|name| assert_same(&run, &expected, name));
    }
}

#[test]
fn a_correction_to_a_long_history_gives_the_forecast_that_it_would_have_had() {
    let right = regimes(6, &[(2900, 1.0), (30, 4.0)]);
    let mut wrong = right.clone();
    wrong[2700] = 30.0;
    let mut run = Run::new(Rules::default()).daily(&wrong);
    for value in [5.0, -right[2700]] {
        run.restart();
        run.command(Command::Amend { series: "A".into(), time: day(2700), kind: Kind::Return, value });
    }
    let amend = |value| Command::Amend { series: "A".into(), time: day(2700), kind: Kind::Return, value };
    [-30.0, -right[2700]].into_iter().for_each(|value| run.command(amend(value)));
    let shocks: Vec<_> = run.told("A", "tail_shock").into_iter().filter(|shock| shock.time == day(2700)).collect();
    assert!(matches!(shocks[..], [first, again] if first.id != again.id));
    assert_eq!(run.track("A").forecast(0), Run::new(Rules::default()).daily(&right).track("A").forecast(0));
}

#[test]
fn an_acknowledged_breach_that_grows_is_a_new_one() {
    let mut run = live(desk(&["match = 'book'\nes_limit = 1e5"], &[("A", 1e7)]), closes("A", &history(300)));
    let event = run.told("book", "limit_breach")[0].id.clone();
    run.command(Command::Acknowledge { event, series: Some("book".into()), note: String::new(), close: false });
    for (amount, breaches) in [(1.1e7, 1), (2e7, 2)] {
        run.command(Command::SetPositions { book: "book".into(), positions: positions(&[("A", amount)]) });
        assert_eq!(run.told("book", "limit_breach").len(), breaches);
    }
}

#[test]
fn an_acknowledged_loss_does_not_cover_the_next_days() {
    let mut run = Run::new(desk(&["loss_limit = 1.0"], &[])).daily(&[0.1, 3.0]);
    let event = run.told("A", "limit_breach")[0].id.clone();
    run.command(Command::Acknowledge { event, series: Some("A".into()), note: String::new(), close: false });
    assert_eq!(run.daily(&[2.0]).told("A", "limit_breach").len(), 2);
}

#[test]
fn an_alarm_that_rested_on_wrong_records_is_withdrawn_by_an_event() {
    let (right, wrong) = (regimes(5, &[(1440, 1.0)]), regimes(5, &[(1400, 1.0), (40, 5.0)]));
    let mut run = Run::new(Rules::default()).daily(&wrong);
    assert!(run.has_alarm("A"));
    for (index, loss) in right.iter().enumerate().skip(1400) {
        run.command(Command::Amend { series: "A".into(), time: day(index), kind: Kind::Return, value: -loss });
    }
    assert!(!run.has_alarm("A") && run.story().contains(&"Withdrawn".to_owned()));
    assert_risk(run.risk("A"), &right[440..], Level::DEFAULT);
}

#[test]
fn an_edited_history_file_corrects_the_past_but_not_an_operators_amendment() {
    let (right, mut run) = (closes("A", &history(600)), Run::new(Rules::default()));
    let mut file = right.clone();
    [300, 400].into_iter().for_each(|index| file[index].value *= 0.95);
    run.warm_start(file.clone(), day(5000));
    run.command(Command::Amend { series: "A".into(), time: weekday(400), kind: Kind::Price, value: right[400].value });
    file[300] = right[300];
    run.warm_start(file, day(9001));
    assert_same(&run, &Run::new(Rules::default()).replay(right), "A");
    assert_eq!(run.told("A", "record_corrected").len(), 2);
}

#[test]
fn new_returns_or_a_new_side_restate_the_past_and_only_a_new_bar_discards_it() {
    let records = closes("A", &history(600));
    let mut run = live(Rules::default(), records.clone());
    for table in ["returns = 'simple'", "side = 'short'", "returns = 'difference'", "bar = '1d'"] {
        assert_eq!(run.engine.discards(&desk(&[table], &[])), [""; 0]);
        run.command(Command::Configure(desk(&[table], &[]).into()));
        assert_close(run.risk("A").es, Run::new(desk(&[table], &[])).replay(records.clone()).risk("A").es);
    }
    assert_eq!(run.engine.discards(&desk(&["bar = '7d'"], &[])).len(), 1);
    let usurper = Rules { books: [("A".to_owned(), positions(&[]))].into(), ..Rules::default() };
    assert_eq!(run.engine.discards(&usurper).len(), 1);
}

#[test]
fn acts_are_signed_and_a_raised_limit_lapses() {
    let mut run = Run::new(desk(&["es_limit = 1.0"], &[])).daily(&regimes(5, &[(1200, 1.0), (60, 4.0)]));
    let (alarm, breach) = (run.told("A", "es_break")[0].id.clone(), run.told("A", "limit_breach")[0].id.clone());
    let acknowledge =
        |event, close| Command::Acknowledge { event, series: Some("A".into()), note: "seen".into(), close };
    run.command(acknowledge(breach, false));
    assert!(run.track("A").limit_status(Measure::Es).unwrap().acknowledged_share.is_some());
    let act = Act { time: day(9000), actor: Some("ana".into()), reason: Some("a test".into()) };
    run.apply(Input::Command(acknowledge(alarm, true), act));
    assert!(!run.has_alarm("A") && run.events.last().unwrap().actor.as_deref() == Some("ana"));

    let raised = RaisedLimit { limit: 100.0, until: day(9001) };
    run.command(Command::RaiseLimit { series: "A".into(), measure: Measure::Es, raised });
    assert_eq!(run.track("A").limit_state(Measure::Es), LimitState::Within);
    run.restart();
    run.apply(Input::Clock { now: day(9001), caught_up: false });
    assert_eq!(run.told("A", "limit_breach").len(), 2);
    run.command(Command::Configure(desk(&["es_limit = 5e6"], &[]).into()));
    let changes = vec!["defaults es_limit: 1.0 to 5000000.0".to_owned()];
    assert_eq!(run.told("*", "config_changed")[0].detail, Detail::ConfigChanged { changes });
}
