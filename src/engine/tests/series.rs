//! One series: its estimates, alarms, limits and liveness.

use super::*;

#[test]
fn estimates_equal_a_sort_at_every_level_and_step() {
    for seed in 0..12 {
        let (window, levels) = (40 + 37 * seed as usize, [0.9, 0.975].map(|p| Level::new(p).unwrap()));
        let mut losses = regimes(seed, &[(500, 1.0), (400, 3.0)]);
        losses.iter_mut().filter(|_| seed % 2 == 0).for_each(|loss| *loss = loss.round());
        losses[60] = 1e12;
        let mut run =
            Run::new(rules(Overrides { window: Some(window), levels: Some(levels.to_vec()), ..Default::default() }));
        for end in 1..=losses.len() {
            run = run.daily(&losses[end - 1..end]);
            for monitor in run.track("A").monitors() {
                assert_eq!(monitor.risk().is_some(), end >= window.min(250));
                monitor
                    .risk()
                    .into_iter()
                    .for_each(|risk| assert_risk(risk, &losses[end.saturating_sub(window)..end], monitor.level()));
            }
        }
    }
}

#[test]
fn neither_batching_nor_storing_changes_any_event() {
    let losses = regimes(3, &[(1300, 1.0), (400, 3.0), (600, 1.0), (300, 4.0)]);
    let minute = |index: usize| START + Span::MINUTE.times(index as i64);
    let records: Vec<_> = losses
        .iter()
        .enumerate()
        .flat_map(|(index, &loss)| [record("A", day(index), loss), record("B", minute(index), -loss)])
        .collect();
    let mut whole = Run::new(Rules::default());
    whole.engine.ingest(&batch(records.clone()), &mut whole.events);
    assert!(whole.events.len() >= 8);

    let (mut pieces, mut random, mut rest) = (Run::new(Rules::default()), generator(1), &records[..]);
    while let Some(piece) =
        rest.split_off(..random.random_range(1..90).min(rest.len())).filter(|piece| !piece.is_empty())
    {
        pieces.engine.ingest(&batch(piece.to_vec()), &mut pieces.events);
        pieces.restart();
    }
    assert_eq!(pieces.events, whole.events);
}

#[test]
fn shards_change_neither_the_events_nor_their_order() {
    let names: Vec<String> = (0..40).map(|index| format!("S{index}")).collect();
    let (mut random, mut noise) = (generator(1), Model::t4().start(2));
    let records: Vec<_> = (0..40 * 600)
        .map(|index| {
            // Now and then a record is late, or of the wrong kind.
            let time = day(index / 40 + if random.random_ratio(1, 900) { 0 } else { 9 });
            let kind = if index > 40 && random.random_ratio(1, 900) { Kind::Price } else { Kind::Return };
            Record { kind, ..record(&names[index % 40], time, noise.draw() * if index / 40 > 500 { 6.0 } else { 1.0 }) }
        })
        .collect();
    let whole = Run::new(Rules::default()).replay(records.clone());
    let batches: Vec<_> = records.chunks(1000).map(|chunk| batch(chunk.to_vec())).collect();
    let mut expected = whole.events;
    for is_one_timeline in [true, false] {
        let (mut shards, mut events) = (Shards::new(&Rules::default(), is_one_timeline).unwrap(), Vec::new());
        batches.chunks(5).for_each(|round| _ = shards.ingest(round, &mut events, |_| ()).unwrap());
        let mut merged = shards.merge();
        merged.finish(&mut events);
        // Market-wide findings come at the end, if series may come one after another.
        expected.sort_by_key(|event| !is_one_timeline && event.series == EVERY_SERIES);
        assert!(expected.iter().any(|event| event.series == EVERY_SERIES) && merged.tally().rejected.len() == 2);
        assert!(events == expected && merged.tally() == whole.engine.tally());
        assert!(merged.roster().all().iter().map(|series| series.name()).eq(&names));
    }
}

#[test]
fn an_alarm_ends_by_time_by_a_fall_or_by_a_further_break() {
    let story = |clear_after, stretches: &[(usize, f64)]| {
        Run::new(rules(Overrides { clear_after: Some(clear_after), ..Default::default() }))
            .daily(&regimes(5, stretches))
            .story()
    };
    assert_eq!(story(100, &[(1200, 1.0), (600, 3.0)]), ["up", "NewBaseline"]);
    assert_eq!(story(5000, &[(1200, 1.0), (400, 4.0), (400, 1.0), (100, 4.0)]), ["up", "down", "FellBack", "up"]);
    assert_eq!(story(5000, &[(1200, 1.0), (300, 3.0), (200, 12.0)]), ["up", "Superseded", "up"]);
    assert_eq!(story(100, &[(1200, 1.0), (400, 0.3)]), ["down"]);
}

#[test]
fn a_break_dates_its_change_and_sizes_the_new_risk() {
    let run = Run::new(Rules::default()).daily(&regimes(7, &[(1200, 1.0), (90, 3.0)]));
    let alarm = run.track("A").monitors()[0].alarm(Time::MAX).unwrap();
    let evidence = &alarm.evidence;
    assert!(
        (day(1185)..day(1215)).contains(&evidence.change_time) && evidence.statistic > evidence.threshold,
        "{evidence:?}"
    );
    assert!(
        (2.2..3.5).contains(&evidence.es_before) && (6.0..11.5).contains(&run.track("A").es_since_break(alarm)),
        "{evidence:?}"
    );
    assert!(evidence.worst_losses.is_sorted_by(|left, right| left.loss >= right.loss));
}

#[test]
fn a_short_alarm_is_shown_for_five_minutes_and_silence_never_ends_an_open_one() {
    for (len, is_shown_later) in [(400, false), (60, true)] {
        let (mut run, now) = (Run::new(Rules::default()), day(5000));
        run.live(
            batch(
                regimes(5, &[(1200, 1.0), (len, 4.0)])
                    .into_iter()
                    .zip(0..)
                    .map(|(loss, index)| record("A", day(index), loss)),
            ),
            now,
        );
        let is_shown = |run: &Run, time| {
            run.engine.roster().get("A").is_some_and(|it| it.track().monitors()[0].alarm(time).is_some())
        };
        assert!(is_shown(&run, now + Span::SECOND.times(299)));
        assert_eq!(is_shown(&run, now + Span::SECOND.times(301)), is_shown_later);
        [6, 200]
            .into_iter()
            .for_each(|days| run.apply(Input::Clock { now: now + Span::DAY.times(days), caught_up: true }));
        assert_eq!(run.engine.roster().get("A").is_some(), is_shown_later, "only a series without an alarm expires");
    }
}

#[test]
fn a_peg_raises_nothing_until_it_moves_and_then_a_shock_at_once() {
    let run = Run::new(Rules::default()).daily(&[0.0; 3000]);
    assert!(run.events.is_empty() && run.risk("A") == Risk { var: 0.0, es: 0.0 });
    let run = run.daily(&[1e-4]);
    assert!(matches!(&run.events[..], [Event { detail: Detail::TailShock(_), observation: 3001, .. }]));
    assert_eq!(run.daily(&regimes(2, &[(900, 1e-3)])).story(), ["up", "NewBaseline"]);
}

#[test]
fn the_daily_shape_causes_no_breaks_and_hides_no_midday_doubling() {
    let play = |seed: u64, days: usize, doubled_from: usize| {
        let tick = |(loss, index): (f64, usize)| {
            let minute = (index % 390) as f64;
            let shape = 1.0 + 2.0 * (-minute / 25.0).exp() + 0.6 * (-(389.0 - minute) / 20.0).exp();
            record(
                "A",
                day(index / 390) + Span::MINUTE.times(810 + minute as i64),
                loss * shape * if index >= doubled_from { 2.0 } else { 1.0 },
            )
        };
        let mut run = Run::new(Rules::default());
        run.engine.ingest(&batch(Model::t4().start(seed).zip(0..390 * days).map(tick)), &mut run.events);
        let is_rise =
            |event: &&Event| matches!(&event.detail, Detail::EsBreak(found) if found.direction == Direction::Up);
        run.events.iter().filter(is_rise).map(|event| event.observation as usize - 1).collect::<Vec<_>>()
    };
    let quiet: Vec<usize> = (0..10).flat_map(|seed| play(seed, 200, usize::MAX)).collect();
    assert!(quiet.len() <= 78, "{} false breaks", quiet.len());
    assert!(quiet.iter().filter(|&&index| index % 390 < 35).count() * 3 <= quiet.len().max(12), "{quiet:?}");
    let midday = 40 * 390 + 150;
    let found = (20..40).filter(|&seed| play(seed, 41, midday).iter().any(|&index| index >= midday)).count();
    assert!(found >= 18, "{found} of 20");
}

#[test]
fn silence_and_a_frozen_value_make_a_series_stale_until_it_moves() {
    let mut run = Run::new(Rules::default());
    let second = |index: i64| START + Span::SECOND.times(index);
    let tick = |run: &mut Run, index: i64, loss: Option<f64>| {
        loss.into_iter().for_each(|loss| run.live(batch([record("A", second(index), loss)]), second(index)));
        run.apply(Input::Clock { now: second(index), caught_up: true });
    };
    (0..20).for_each(|index| tick(&mut run, index, Some(index as f64 % 3.0)));
    tick(&mut run, 48, None);
    assert!(run.events.is_empty() && !run.engine.is_due(second(48)) && run.engine.is_due(second(50)));
    tick(&mut run, 50, None);
    (60..200).for_each(|index| tick(&mut run, index, Some(5.0)));
    assert_eq!(run.engine.roster().get("A").unwrap().stale_cause(), Some(StaleCause::Frozen));
    tick(&mut run, 200, Some(1.0));
    let story: Vec<_> = run.story().into_iter().filter(|name| name != "warning").collect();
    assert_eq!(story, ["series_stale", "series_resumed", "series_stale", "series_resumed"]);
}

#[test]
fn a_closed_market_is_not_stale() {
    let hours = toml::from_str("zone = 'UTC'\nopen = '09:00'\nclose = '17:00'").unwrap();
    let mut run = Run::new(rules(Overrides { hours: Some(hours), window: Some(50), ..Default::default() }));
    let minute = |index: i64| day(0) + Span::MINUTE.times(index);
    (900..1020)
        .zip(Model::t4().start(1))
        .for_each(|(index, loss)| run.live(batch([record("A", minute(index), loss)]), minute(index)));
    for (index, state) in [(1021, State::Closed), (1900, State::Closed), (1985, State::Live), (1995, State::Stale)] {
        run.apply(Input::Clock { now: minute(index), caught_up: true });
        assert_eq!(run.engine.roster().get("A").unwrap().state(minute(index)), state, "minute {index}");
    }
}

#[test]
fn a_new_window_or_level_is_warm_at_once_and_a_void_leaves_no_trace() {
    let mut losses = regimes(4, &[(1200, 1.0)]);
    losses[1100] = 500.0;
    let (mut run, level) = (Run::new(Rules::default()).daily(&losses), Level::new(0.99).unwrap());
    run.command(Command::Configure(
        rules(Overrides { window: Some(600), levels: Some(vec![level]), ..Default::default() }).into(),
    ));
    assert_risk(run.risk("A"), &losses[600..], level);
    run.command(Command::Void { series: "A".into(), time: day(1100) });
    losses.remove(1100);
    assert_risk(run.risk("A"), &losses[599..], level);
    assert_eq!(run.story(), ["observation_voided", "event_withdrawn"]);
}

#[test]
fn a_limit_warns_breaches_and_clears_only_well_below_itself() {
    let overrides = Overrides {
        window: Some(10),
        levels: Some(vec![Level::new(0.9).unwrap()]),
        es_limit: Some(100.0),
        ..Default::default()
    };
    let mut run = Run::new(rules(Overrides { budget: Some(1e9), fall_budget: Some(1e9), ..overrides }));
    let mut told = Vec::new();
    for worst in [70.0, 85.0, 101.0, 99.0, 101.0, 94.0] {
        run = run.daily(&[0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 4.0, -4.0, worst]);
        told.push(
            run.events
                .drain(..)
                .filter(|event| event.detail.name().starts_with("limit"))
                .map(|event| event.detail.name())
                .collect::<String>(),
        );
    }
    assert_eq!(told, ["", "limit_warning", "limit_breach", "", "", "limit_cleared"]);
}

#[test]
fn a_running_total_sent_as_pnl_is_flagged() {
    let totals = Model::t4().start(1).scan(0.0, |total, step| Some(*total + step).inspect(|sum| *total = *sum));
    let mut run = Run::new(Rules::default());
    run.engine.ingest(
        &batch(totals.zip(0..200).map(|(total, index)| Record { kind: Kind::Pnl, ..record("A", day(index), total) })),
        &mut run.events,
    );
    assert!(
        matches!(&run.events[..], [Event { detail: Detail::Warning { cause, .. }, .. }] if cause == "looks_cumulative")
    );
}

#[test]
fn past_the_series_limit_new_names_are_refused_and_old_ones_carry_on() {
    let mut run = Run::new(Rules { max_series: 2, ..Rules::default() });
    let refused = Record { kind: Kind::Price, ..record("never", day(0), 1.0) };
    let records = ["A", "B", "C", "A"].into_iter().zip(0..).map(|(name, index)| record(name, day(index), 1.0));
    run.engine.ingest(&batch([refused].into_iter().chain(records)), &mut run.events);
    assert_eq!(
        (run.engine.tally().accepted, run.engine.tally().rejected[&Reason::SeriesLimit], run.track("A").count()),
        (3, 1, 2)
    );
}
