//! Horizons, marks and the end of the day.

use super::*;

const NEW_YORK: &str = "hours = { zone = 'America/New_York', open = '09:30', close = '16:00' }";

fn history(days: usize) -> Vec<f64> {
    prices(&regimes(1, &[(days, 0.01)]))
}

/// A record each minute from 14:30 UTC.
fn session(date: Time, values: impl IntoIterator<Item = f64>) -> Vec<Record<'static>> {
    values.into_iter().zip(870..).map(|(value, minute)| price("A", date + Span::MINUTE.times(minute), value)).collect()
}

fn wander(seed: u64, from: f64, minutes: usize) -> Vec<f64> {
    prices(&regimes(seed, &[(minutes, 0.0005)])).into_iter().skip(1).map(|price| price * from / 100.0).collect()
}

fn send_live(run: &mut Run, records: Vec<Record<'_>>) {
    for record in records {
        let now = record.time.unwrap() + Span::MILLISECOND;
        run.live(batch([record]), now);
        run.tick(now);
    }
}

#[test]
fn ticks_after_daily_history_are_marks_and_give_one_return_a_day() {
    for tables in [&[][..], &[NEW_YORK], &["bar = '1d'"], &["day_ends = { zone = 'America/New_York', at = '17:00' }"]] {
        let (mut all, mut run) = (history(1100), Run::new(desk(tables, &[])));
        run.warm_start(closes("A", &all), weekday(1101));
        for index in 1101..1104 {
            let (before, marks) = (all[index - 1], wander(index as u64, all[index - 1], 330));
            send_live(&mut run, session(weekday(index), marks.clone()));
            all.push(marks[329]);
            assert_eq!(run.track("A").count(), index as u64 - 1, "{tables:?}");
            assert_close(run.series("A").open_loss(), (before / marks[329]).ln());
        }
        run.tick(weekday(1103) + Span::HOUR.times(25));
        let losses: Vec<f64> = all.windows(2).map(|pair| (pair[0] / pair[1]).ln()).collect();
        assert_risk(run.risk("A"), &losses[103..], Level::DEFAULT);
        assert_eq!((run.track("A").horizon(), run.track("A@1m").horizon()), (Some(Span::DAY), Some(Span::MINUTE)));
        assert!(run.track("A@1m").is_warm() && run.warnings("A").is_empty() && run.told("A", "es_break").is_empty());
    }
}

#[test]
fn a_slide_raises_one_shock_and_breaches_the_loss_limit_and_one_bad_tick_does_neither() {
    let past = history(1100);
    for factor in [0.7, 0.4, 0.1] {
        let mut run = Run::new(desk(&["loss_limit = 0.05"], &[]));
        run.warm_start(closes("A", &past), weekday(1101));
        let (calm_forecast, mut marks) = (run.track("A").forecast(0).unwrap().es, wander(3, past[1100], 100));
        marks[50] *= factor;
        send_live(&mut run, session(weekday(1101), marks.clone()));
        assert!(run.events.iter().all(|event| event.series != "A"), "{:?}", run.events);
        assert!(run.track("A").forecast(0).unwrap().es < 1.1 * calm_forecast);

        let slide = (0..100).map(|minute| marks[99] * (1.0 - 0.003 * minute as f64));
        send_live(&mut run, session(weekday(1101) + Span::HOUR.times(2), slide));
        assert_eq!((run.told("A", "tail_shock").len(), run.told("A", "limit_breach").len()), (1, 1));
        assert!(run.track("A").forecast(0).unwrap().es > 1.3 * calm_forecast);
        run.tick(weekday(1101) + Span::HOUR.times(25));
        assert_eq!((run.track("A").count(), run.told("A", "tail_shock").len()), (1101, 1));
    }
}

#[test]
fn bad_ticks_at_the_open_or_in_a_row_do_not_use_up_the_days_shock() {
    let past = history(400);
    for (bad, false_shocks, withdrawn) in [(0..1, 1, 1), (10..13, 1, 0)] {
        let mut run = Run::new(Rules::default());
        run.warm_start(closes("A", &past), weekday(401));
        let mut marks = wander(3, past[400], 60);
        marks[bad].iter_mut().for_each(|mark| *mark *= 0.85);
        marks[40..].iter_mut().for_each(|mark| *mark *= 0.8);
        for record in session(weekday(401), marks) {
            run.post([record], record.time.unwrap());
            run.tick(record.time.unwrap() + Span::SECOND.times(30));
        }
        assert_eq!(
            [run.told("A", "tail_shock").len(), run.told("A", "event_withdrawn").len()],
            [1 + false_shocks, withdrawn]
        );
    }
}

#[test]
fn a_day_whose_ticks_stop_is_in_doubt_and_within_trading_hours_stale() {
    for (tables, state, doubts) in [(&[][..], State::Live, &[Doubt::SilentTicks][..]), (&[NEW_YORK], State::Stale, &[])]
    {
        let (past, mut run) = (history(400), Run::new(desk(tables, &[("A", 1e6)])));
        run.warm_start(closes("A", &past), weekday(401));
        send_live(&mut run, session(weekday(401), wander(1, past[400], 30)));
        let now = weekday(401) + Span::HOUR.times(16);
        run.tick(now);
        assert_eq!((run.series("A").state(now), run.series("book").state(now)), (state, state));
        assert!(run.series("A").doubts().eq(doubts.iter().copied()) && run.series("book").doubts().next().is_some());
    }
}

#[test]
fn a_day_ends_at_its_local_time_across_summer_time() {
    let at = |text: &str| text.parse::<Time>().unwrap();
    let ticks = [
        ("2024-03-07T21:59:00Z", 100.0),
        ("2024-03-07T22:01:00Z", 50.0),
        ("2024-03-08T22:00:00Z", 101.0),
        ("2024-03-11T20:59:00Z", 103.0),
        ("2024-03-11T21:01:00Z", 60.0),
        ("2024-03-12T20:00:00Z", 106.0),
    ];
    let rules =
        desk(&["bar = '1d'\nreturns = 'difference'\nday_ends = { zone = 'America/New_York', at = '17:00' }"], &[]);
    let run = Run::new(rules).replay(ticks.map(|(time, value)| price("A", at(time), value)));
    assert_eq!(run.track("A").history().newest(9), [-1.0, -2.0, -3.0]);
}

#[test]
fn a_dated_close_and_the_same_days_ticks_make_one_return_in_either_order() {
    let past = history(400);
    let ticks = || session(weekday(400), wander(4, past[399], 60));
    let mut dated_first = Run::new(desk(&[NEW_YORK], &[]));
    dated_first.warm_start(closes("A", &past), weekday(400));
    send_live(&mut dated_first, ticks());
    assert_close(dated_first.series("A").open_loss(), (past[399] / ticks()[59].value).ln());
    dated_first.tick(weekday(401));

    let mut ticks_first = Run::new(desk(&[NEW_YORK], &[]));
    ticks_first.warm_start(closes("A", &past[..400]), weekday(400));
    send_live(&mut ticks_first, ticks());
    ticks_first.post([price("A", weekday(400), past[400])], weekday(400) + Span::HOUR.times(20));
    assert_close(ticks_first.track("A").history().last().unwrap().loss, (past[399] / past[400]).ln());
    assert_eq!([&dated_first, &ticks_first].map(|run| run.track("A").count()), [400, 400]);
}

#[test]
fn a_daily_close_counts_at_once_whatever_its_time_of_day() {
    for hour in [0, 21] {
        let (past, mut run) = (history(400), Run::new(Rules::default()));
        run.warm_start(closes("A", &past), weekday(401));
        let now = weekday(401) + Span::HOUR.times(22);
        run.post([price("A", weekday(401) + Span::HOUR.times(hour), 0.8 * past[400])], now);
        run.tick(now + Span::SECOND.times(4));
        assert_eq!(run.told("A", "tail_shock").len(), 1, "{hour}");
        run.tick(now + Span::HOUR.times(4));
        assert_eq!((run.track("A").count(), run.told("A", "tail_shock").len()), (401, 1));
    }
}

#[test]
fn records_that_turn_weekly_stay_out_of_the_window_and_are_warned_of() {
    let all = history(420);
    let weekly = (401..=420).map(|index| price("A", weekday(400 + 5 * (index - 400)), all[index]));
    let run = Run::new(Rules::default()).replay(closes("A", &all[..=400]).into_iter().chain(weekly));
    assert_eq!((run.track("A").count(), run.warnings("A")), (400, vec!["horizon_changed"]));
    assert_eq!(run.series("A").doubts().collect::<Vec<_>>(), [Doubt::CoarseRecords]);
}

#[test]
fn also_watch_gives_what_a_series_with_that_bar_would() {
    let ticks: Vec<_> = (0..12).flat_map(|index| session(weekday(index), wander(index as u64, 100.0, 390))).collect();
    let watched = Run::new(desk(&["also_watch = ['5m']"], &[])).replay(ticks.clone());
    let direct = Run::new(desk(&["bar = '5m'"], &[])).replay(ticks);
    assert_eq!(watched.risk("A@5m"), direct.risk("A"));
    assert_eq!(watched.engine.tally(), direct.engine.tally());
}

#[test]
fn history_fills_in_the_past_of_a_live_series_and_reading_it_again_changes_nothing() {
    let all = history(1110);
    let expected = Run::new(Rules::default()).replay(closes("A", &all));
    for live_from in [1108, 1100, 700] {
        let mut run = Run::new(Rules::default());
        run.post(closes("A", &all).split_off(live_from), weekday(1111));
        run.warm_start(closes("A", &all[..1105.max(live_from)]), weekday(1111) + Span::HOUR);
        assert_close(run.risk("A").es, expected.risk("A").es);
        assert_eq!(run.track("A").count(), 1110, "{live_from}");
        let (progress, told) = (run.series("A").progress(), run.events.len());
        run.warm_start(closes("A", &all[..1105.max(live_from)]), weekday(1111) + Span::HOUR.times(2));
        assert_eq!((run.series("A").progress(), run.events.len()), (progress, told));
    }
}

#[test]
fn daily_history_turns_a_series_of_ticks_into_a_daily_one_whose_companion_keeps_the_minutes() {
    let (past, mut run) = (history(1100), Run::new(Rules::default()));
    let marks = wander(1, past[1100], 330);
    send_live(&mut run, session(weekday(1101), marks.clone()));
    let minutes = run.risk("A");
    run.warm_start(closes("A", &past), weekday(1101) + Span::HOUR.times(20));
    assert_eq!((run.track("A").horizon(), run.track("A").count(), run.risk("A@1m")), (Some(Span::DAY), 1100, minutes));
    assert_close(run.series("A").open_loss(), (past[1100] / marks[329]).ln());
}

#[test]
fn a_window_that_came_with_days_and_minutes_is_in_doubt_until_history_parts_them() {
    let (past, mut old) = (history(400), Run::new(Rules::default()));
    send_live(&mut old, session(weekday(401), wander(1, past[400], 330)));
    let (mut facts, minutes) = (old.series("A").facts(), old.risk("A"));
    let days = (1..=400).map(|day| TimedLoss { time: weekday(day), loss: 0.01 });
    (facts.past, facts.cache) = (facts::Past::of(days.chain(facts.past.timed_losses())), None);
    (facts.count, facts.records.daily_until) = (facts.count + 400, Some(weekday(400)));
    facts.records.first_close = None;

    let mut run = Run::new(Rules::default());
    run.apply(Input::Adopt(vec![facts], weekday(401) + Span::HOUR.times(20)));
    assert!(run.series("A").doubts().eq([Doubt::MixedHorizons]));
    run.warm_start(closes("A", &past), weekday(401) + Span::HOUR.times(21));
    assert_eq!((run.track("A").horizon(), run.track("A").count(), run.risk("A@1m")), (Some(Span::DAY), 400, minutes));
    assert!(["A", "A@1m"].iter().all(|name| run.series(name).doubts().all(|it| it != Doubt::MixedHorizons)));
}

#[test]
fn a_warm_start_that_ends_in_a_crisis_has_its_alarm_and_its_breach_but_sends_no_old_event() {
    let mut run = Run::new(desk(&["forecast_es_limit = 0.05"], &[]));
    run.warm_start(closes("A", &prices(&regimes(5, &[(1200, 0.01), (60, 0.04)]))), weekday(1261));
    assert!(run.has_alarm("A"));
    assert_eq!(run.story(), ["limit_breach"]);
}

#[test]
fn neither_history_nor_a_close_that_comes_the_next_morning_is_late() {
    let (mut run, records) = (Run::new(Rules::default()), closes("A", &wander(1, 100.0, 102)));
    run.warm_start(records[..100].iter().copied(), weekday(130));
    assert_eq!(run.series("A").record_delay(), None);
    let mut run = Run::new(Rules::default());
    run.post(records[..101].iter().copied(), weekday(101) + Span::HOUR.times(7));
    assert_eq!(run.series("A").record_delay(), Some(Span::ZERO));
    run.post([records[101]], weekday(101) + Span::DAY.times(7));
    assert_eq!(run.series("A").record_delay(), Some(Span::DAY.times(2)));
}

#[test]
fn a_feed_that_is_hours_behind_loses_no_tick() {
    let mut run = Run::new(Rules::default());
    let values = wander(2, 100.0, 400);
    for (index, &value) in (0..).zip(&values) {
        let time = day(1) + Span::SECOND.times(15 * index + 1);
        run.live(batch([price("A", time, value)]), time + Span::HOUR.times(3));
        [6, 12].into_iter().for_each(|wait| run.tick(time + Span::HOUR.times(3) + Span::SECOND.times(wait)));
    }
    assert_eq!((run.engine.tally().accepted, run.track("A").count()), (400, 98));
    assert_close(run.track("A").history().newest(1)[0], (values[391] / values[395]).ln());
    assert_eq!(run.series("A").record_delay(), Some(Span::HOUR.times(3)));
}

#[test]
fn a_crash_that_reaches_the_series_one_after_another_is_market_wide() {
    let names: Vec<String> = (0..40).map(|index| format!("S{index}")).collect();
    let series = |(name, seed): (_, u64)| {
        let mut losses = regimes(seed, &[(330, 0.01)]);
        losses[300 + seed as usize % 10] = 0.2;
        closes(name, &prices(&losses))
    };
    let run = Run::new(Rules::default()).replay(in_time_order(names.iter().map(String::as_str).zip(0..).map(series)));
    assert_eq!(run.told("*", "breadth").len(), 1);
}

#[test]
fn tail_losses_across_many_series_are_one_finding() {
    let names: Vec<String> = (0..40).map(|index| format!("S{index}")).collect();
    let series = |(name, seed)| {
        let mut losses = regimes(seed, &[(700, 0.01)]);
        losses[500] = 0.2;
        closes(name, &prices(&losses))
    };
    let by_series: Vec<_> = names.iter().map(String::as_str).zip(0..).map(series).collect();
    let mut live = Run::new(Rules::default());
    for day in in_time_order(by_series.clone()).chunks(40) {
        let now = day[0].time.unwrap() + Span::HOUR.times(22);
        live.post(day.to_vec(), now);
        [1, 9].into_iter().for_each(|wait| live.tick(now + Span::SECOND.times(wait)));
    }
    for run in [live, Run::new(Rules::default()).replay(by_series.concat())] {
        let [Event { time, detail: Detail::Breadth(found), .. }] = run.told("*", "breadth")[..] else {
            panic!("not one")
        };
        assert_eq!(
            (*time, found.beyond, found.worst.len(), run.told("*", "breadth_cleared").len()),
            (weekday(501), 40, 10, 1)
        );
    }
}

#[test]
fn a_finding_outlasts_a_weekend_of_a_few_series_and_ends_when_its_fleet_has_gone() {
    let names: Vec<String> = (0..40).map(|index| format!("S{index}")).collect();
    let hour = |index: usize| START + Span::HOUR.times(index as i64);
    let series = |(name, seed)| {
        let mut losses = regimes(seed, &[(if seed < 3 { 1000 } else { 501 }, 0.01)]);
        losses[500] = 0.5;
        losses.into_iter().enumerate().map(|(index, loss)| record(name, hour(index), loss)).collect()
    };
    let run = Run::new(Rules::default()).replay(in_time_order(names.iter().map(String::as_str).zip(0..).map(series)));
    let times = |kind| run.told("*", kind).iter().map(|event| event.time).collect::<Vec<_>>();
    assert_eq!([times("breadth"), times("breadth_cleared")], [[hour(500)], [hour(500 + 240)]]);
}

#[test]
fn a_small_fleet_that_is_never_quiet_keeps_a_bounded_number_of_periods() {
    let (mut run, second) = (Run::new(Rules::default()), |index: usize| START + Span::SECOND.times(index as i64));
    let names: Vec<String> = (0..10).map(|index| format!("S{index}")).collect();
    run.live(batch(names.iter().map(|name| record(name, START, 0.01))), START);
    for (index, losses) in regimes(1, &[(30_000, 0.01)]).chunks(1000).enumerate() {
        let now = second(1000 * (index + 1));
        run.live(batch(losses.iter().zip(1000 * index..).map(|(&loss, at)| record("A", second(at), loss))), now);
        run.tick(now);
    }
    assert!((1..20_000).contains(&run.engine.facts().fleets[0].open.len()));
}

#[test]
fn one_tick_stamped_tomorrow_does_not_end_the_day_of_ticks_that_have_no_time() {
    let path = prices(&regimes(1, &[(300, 0.01)]));
    let mut run = Run::new(Rules::default());
    run.warm_start(closes("A", &path), weekday(301));
    let tomorrow = Some(weekday(301) + Span::MINUTE.times(24 * 60 + 30));
    for (second, (time, factor)) in (0..).zip([(None, 0.97), (None, 0.97), (tomorrow, 0.97), (None, 0.9), (None, 0.9)])
    {
        let now = weekday(301) + Span::HOUR.times(15) + Span::SECOND.times(second);
        run.post([Record { time, ..price("A", now, factor * path[300]) }], now);
    }
    assert_close(run.series("A").open_loss(), -f64::ln(0.9));
    assert_eq!(run.track("A").count(), 300);
}

#[test]
fn an_alarm_in_rows_that_were_added_to_the_history_is_told_once() {
    let records = closes("A", &prices(&regimes(1, &[(600, 0.01), (30, 0.06)])));
    let mut run = Run::new(desk(&[], &[("A", 1e6)]));
    for (start, rows) in [600, 631, 631].into_iter().enumerate() {
        run.warm_start(records[..rows].to_vec(), day(5000 + start));
        run.restart();
    }
    for name in ["A", "book"] {
        let [told] = run.told(name, "es_break")[..] else { panic!("{:?}", run.events) };
        assert_eq!(told.id, run.track(name).monitors()[0].alarm(Time::MAX).unwrap().id);
    }
}
