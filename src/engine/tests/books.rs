//! A book depends on its positions and its members' records, and on nothing else.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use super::*;

/// Correlated prices whose volatility quadruples for the last `crisis` steps.
fn market(seed: u64, members: usize, steps: usize, crisis: usize) -> Vec<Vec<f64>> {
    let stretches = [(steps - crisis, 0.007), (crisis, 0.028)];
    let common = regimes(seed, &stretches);
    let member = |index| {
        let own = regimes(100 * seed + index as u64 + 1, &stretches);
        prices(&common.iter().zip(own).map(|(common, own)| common + own).collect::<Vec<_>>())
    };
    (0..members).map(member).collect()
}

/// The losses from each date of `calendar` to the next, at each member's latest price by the end of the date.
fn naive(records: &[Record<'_>], held: &[(&str, f64)], calendar: &[Time]) -> Vec<f64> {
    let of =
        |name: &str| records.iter().filter(|it| it.series == name).map(|it| (it.time.unwrap(), it.value)).collect();
    let members: Vec<(BTreeMap<Time, f64>, f64)> = held.iter().map(|&(name, amount)| (of(name), amount)).collect();
    let loss = |dates: &[Time]| {
        let part = |(prices, amount): &(BTreeMap<Time, f64>, f64)| {
            let on = |date: Time| prices.range(..date + Span::DAY).next_back().map(|it| *it.1);
            on(dates[0]).zip(on(dates[1])).map_or(0.0, |(before, after)| amount * (1.0 - after / before))
        };
        members.iter().map(part).sum()
    };
    calendar.windows(2).map(loss).collect()
}

fn rises(run: &Run) -> Vec<Time> {
    let is_rise = |event: &&Event| matches!(&event.detail, Detail::EsBreak(found) if found.direction == Direction::Up);
    run.told("book", "es_break").into_iter().filter(is_rise).map(|event| event.time).collect()
}

#[test]
fn no_rearrangement_changes_a_books_figures_or_loses_its_alarm() {
    const DAYS: usize = 1400;
    for seed in 1..2 {
        let (mut random, paths) = (generator(seed), market(seed, 3, DAYS, 50));
        let held = [("A", 6e6), ("B", 3e6), ("C", -1e6), ("BTC", 3e5)];
        let mut by_series: Vec<_> = ["A", "B", "C"].iter().zip(&paths).map(|(name, path)| closes(name, path)).collect();
        // Stamps differ within the day, the lesser members have holidays, and a coin trades at weekends.
        for (records, hour) in by_series.iter_mut().zip([0, 16, 6]) {
            records.iter_mut().for_each(|record| record.time = record.time.map(|time| time + Span::HOUR.times(hour)));
            records.retain(|it| {
                hour == 0 || !(weekday(1)..weekday(DAYS - 1)).contains(&it.time.unwrap()) || random.random_ratio(24, 25)
            });
        }
        let coin = prices(&regimes(seed + 50, &[(DAYS / 5 * 7, 0.03)]));
        by_series.push(coin.iter().zip(5..).map(|(&value, index)| price("BTC", day(index), value)).collect());
        let records = in_time_order(by_series.clone());
        let expected = naive(&records, &held, &(0..=DAYS).map(weekday).collect::<Vec<_>>());
        let reference = Run::new(desk(&[], &held)).replay(records.clone());
        assert!(reference.has_alarm("book"));

        let mut split = desk(&[], &[("one", 1.0), ("other", 2.0), ("nothing", 0.0)]);
        split.books.insert("one".into(), positions(&[("A", 2e6), ("B", 3e6), ("X", 5.0)]));
        split.books.insert("other".into(), positions(&[("A", 2e6), ("C", -5e5), ("BTC", 1.5e5), ("X", -2.5)]));
        let mut runs = vec![("split", Run::new(split).replay(records.clone()))];
        let end = weekday(DAYS) + Span::DAY;
        for how in ["shuffled", "restarted", "same positions", "late member", "warm start", "member by member"] {
            let mut run = Run::new(desk(&[], &held));
            let mut order = records.clone();
            let delay =
                |record: &Record<'_>| Span::DAY.times(if how == "late member" && record.series == "B" { 9 } else { 0 });
            order.sort_by_key(|record| (record.time.unwrap() + delay(record)).floor(Span::DAY));
            let mut days: Vec<Vec<_>> = order
                .chunk_by(|a, b| {
                    (a.time.unwrap() + delay(a)).floor(Span::DAY) == (b.time.unwrap() + delay(b)).floor(Span::DAY)
                })
                .map(<[_]>::to_vec)
                .collect();
            match how {
                "warm start" => run.warm_start(days.drain(..1800).flatten(), end - Span::MINUTE),
                "member by member" => days = by_series.iter().rev().cloned().collect(),
                _ => days.iter_mut().for_each(|day| day.shuffle(&mut random)),
            }
            for (index, day) in days.iter().enumerate() {
                let size = if how == "member by member" { 2000 } else { random.random_range(1..5) };
                day.chunks(size).for_each(|chunk| run.post(chunk.to_vec(), end));
                match how {
                    "restarted" if index % 97 == 0 || index > 1920 => run.restart(),
                    "same positions" => {
                        run.command(Command::SetPositions { book: "book".into(), positions: positions(&held) })
                    }
                    _ => {}
                }
            }
            [1, 13].into_iter().for_each(|hours| run.tick(end + Span::HOUR.times(hours)));
            runs.push((how, run));
        }
        for (how, run) in runs {
            println!("seed {seed}, {how}");
            assert_risk(run.risk("book"), &expected[DAYS - 1000..], Level::DEFAULT);
            assert_close(run.track("book").forecast(0).unwrap().es, reference.track("book").forecast(0).unwrap().es);
            assert!(run.has_alarm("book"));
            if !["late member", "member by member"].contains(&how) {
                assert_eq!(rises(&run), rises(&reference));
            }
            let valuation = run.engine.exposure("book").unwrap().valuation();
            assert_close(valuation.holdings.iter().filter_map(|it| it.es_contributions[0]).sum(), run.risk("book").es);
        }
    }
}

#[test]
fn members_stamped_a_millisecond_apart_add_up_and_a_perfect_hedge_has_no_risk() {
    let (losses, names) = (regimes(1, &[(600, 1000.0)]), ["A", "B", "C", "D"]);
    let records = losses.iter().zip(0..).flat_map(|(&loss, minute)| {
        let time = move |offset| START + Span::MINUTE.times(minute) + Span::MILLISECOND.times(offset);
        names
            .into_iter()
            .zip(0..)
            .map(move |(name, offset)| Record { kind: Kind::Pnl, ..record(name, time(offset), loss) })
    });
    let sum = Run::new(desk(&[], &names.map(|name| (name, 1.0)))).replay(records.clone());
    assert_close(sum.risk("book").es, 4.0 * sum.risk("A").es);
    assert_eq!(Run::new(desk(&[], &[("A", 1.0), ("D", -1.0)])).replay(records).risk("book").es, 0.0);
}

#[test]
fn trading_every_day_of_a_crisis_neither_hides_its_break_nor_makes_one() {
    let paths = market(7, 2, 1400, 60);
    let records = in_time_order([closes("A", &paths[0]), closes("B", &paths[1])]);
    let mut run = Run::new(desk(&[], &[("A", 1e6), ("B", 1e6)]));
    run.warm_start(records[..2600].to_vec(), day(5000));
    for (index, pair) in records[2600..].chunks(2).enumerate() {
        let held = positions(&[("A", 1e6 * (1 + index % 7) as f64), ("B", 1e6)]);
        run.command(Command::SetPositions { book: "book".into(), positions: held });
        run.post(pair.to_vec(), day(9000));
    }
    assert!(
        matches!(rises(&run)[..], [first, ..] if first > weekday(1340)) && rises(&run).len() <= 2,
        "{:?}",
        rises(&run)
    );
    let since_break =
        |run: &Run| run.track("book").es_since_break(run.track("book").monitors()[0].alarm(Time::MAX).unwrap());
    run.command(Command::SetPositions { book: "book".into(), positions: positions(&[("A", 1e6)]) });
    let small = since_break(&run);
    run.command(Command::SetPositions { book: "book".into(), positions: positions(&[("A", 1e7)]) });
    assert_close(since_break(&run), 10.0 * small);
}

/// A live book of four members in minute bars, after `MINUTES` of them.
struct Floor {
    run: Run,
    prices: Vec<f64>,
}

const MINUTES: i64 = 600;
const MEMBERS: [(&str, f64); 4] = [("A", 4e6), ("B", 3e6), ("C", 2.5e6), ("D", 5e5)];

fn minute(index: i64) -> Time {
    weekday(0) + Span::MINUTE.times(index)
}

impl Floor {
    fn new(tables: &[&str]) -> Self {
        let paths: Vec<_> = (0..4).map(|seed| prices(&regimes(seed, &[(MINUTES as usize, 0.0005)]))).collect();
        let mut floor = Self { run: Run::new(desk(tables, &MEMBERS)), prices: Vec::new() };
        for index in 0..=MINUTES {
            floor.prices = paths.iter().map(|path| path[index as usize]).collect();
            floor.send(index, "ABCD", 1.0, minute(index + 1));
        }
        floor.run.events.clear();
        floor
    }

    fn send(&mut self, index: i64, names: &str, factor: f64, now: Time) {
        let moved = MEMBERS.iter().zip(&mut self.prices).filter(|(member, _)| names.contains(member.0));
        let records: Vec<_> = moved
            .map(|(member, value)| {
                *value *= factor;
                price(member.0, minute(index), *value)
            })
            .collect();
        self.run.post(records, now + Span::SECOND.times(3));
        self.run.tick(now + Span::SECOND.times(3));
    }

    fn shocks(&self) -> Vec<f64> {
        let loss = |event: &Event| if let Detail::TailShock(shock) = &event.detail { shock.loss } else { 0.0 };
        self.run.told("book", "tail_shock").into_iter().map(loss).collect()
    }
}

#[test]
fn a_members_crash_is_a_book_shock_however_late_it_comes() {
    for late_minutes in [0, 15] {
        let mut floor = Floor::new(&["stale_after = '1h'", "match = 'book'\nloss_limit = 4e5"]);
        (1..=1 + late_minutes).for_each(|later| floor.send(MINUTES + later, "ABD", 1.0, minute(MINUTES + later + 1)));
        let now = minute(MINUTES + 2 + late_minutes) + Span::SECOND.times(32);
        floor.run.tick(now + Span::SECOND.times(2));
        assert_eq!(floor.run.track("book").count(), (MINUTES + 1 + late_minutes) as u64);
        floor.send(MINUTES + 1, "C", 0.8, now);
        assert_close(floor.shocks().iter().sum(), 5e5);
        assert_eq!(floor.run.told("book", "limit_breach").len(), 1);
    }
}

#[test]
fn one_members_wrong_time_does_not_hide_the_crash_of_the_rest() {
    let mut floor = Floor::new(&[]);
    floor.send(MINUTES + 10, "D", 1.0, minute(MINUTES + 1));
    for (later, noise) in (1..40).zip(regimes(3, &[(39, 0.003)])) {
        floor.send(MINUTES + later, "ABC", if later == 1 { 0.9 } else { 1.0 - noise }, minute(MINUTES + later + 1));
    }
    assert_close(floor.shocks()[0], 9.5e5);
    assert!(floor.run.has_alarm("book"));
}

#[test]
fn a_gap_down_across_a_pause_is_a_book_shock_and_counts_against_the_loss_limit() {
    for pause in [20, 1000] {
        let mut floor = Floor::new(&["match = 'book'\nloss_limit = 5e5"]);
        let es = floor.run.risk("book").es;
        floor.send(MINUTES + pause, "ABCD", 0.89, minute(MINUTES + pause + 1));
        assert_close(floor.shocks().iter().sum(), 1.1e6);
        assert_eq!((floor.run.told("book", "limit_breach").len(), floor.run.risk("book").es), (1, es));
    }
}

#[test]
fn a_gap_down_that_comes_after_its_minute_has_closed_is_still_a_shock_and_a_breach() {
    let mut floor = Floor::new(&["stale_after = '1h'", "match = 'book'\nloss_limit = 4e5"]);
    (1..=22).for_each(|later| floor.send(MINUTES + later, "ABD", 1.0001, minute(MINUTES + later + 1)));
    floor.send(MINUTES + 20, "C", 0.7, minute(MINUTES + 23));
    assert_close(floor.shocks().iter().sum(), 7.5e5);
    assert_eq!(floor.run.told("book", "limit_breach").len(), 1);
}

#[test]
fn a_book_is_closed_or_stale_with_its_members_and_a_restart_does_not_revive_it() {
    let mut closing = Floor::new(&["match = '?'\nhours = { zone = 'UTC', open = '00:00', close = '10:00' }"]);
    closing.run.tick(minute(900));
    assert_eq!(closing.run.series("book").state(minute(900)), State::Closed);

    let mut silent = Floor::new(&[]).run;
    silent.restart();
    silent.tick(minute(MINUTES + 13));
    silent.restart();
    assert_eq!(
        (silent.series("book").state(minute(MINUTES + 13)), silent.told("book", "series_stale").len()),
        (State::Stale, 1)
    );
}

#[test]
fn a_close_that_is_missing_from_a_hedged_pair_is_a_doubt_and_no_loss() {
    for (missing, sizes) in [("A", [1e7, -1.02e7]), ("B", [1e7, -1.1e7])] {
        let mut losses = regimes(1, &[(500, 0.01)]);
        losses[498] = 0.129;
        let twin: Vec<f64> = losses.iter().zip(regimes(2, &[(500, 0.001)])).map(|(loss, own)| loss + own).collect();
        let mut records = in_time_order([closes("A", &prices(&losses)), closes("B", &prices(&twin))]);
        records.retain(|record| (record.series, record.time) != (missing, Some(weekday(499))));
        let mut run = Run::new(desk(&["match = 'book'\nloss_limit = 5e5"], &[("A", sizes[0]), ("B", sizes[1])]));
        run.warm_start(records[..998].to_vec(), day(5000));
        run.post([records[998]], day(5001));
        [1, 20].into_iter().for_each(|hours| run.tick(day(5001) + Span::HOUR.times(hours)));
        assert_eq!(run.series("book").doubts().collect::<Vec<_>>(), [Doubt::MissingHedge]);
        run.post(records[999..].to_vec(), day(5002));
        run.events.retain(|event| event.series == "book" && event.detail.name() != "end_of_day");
        assert!(run.events.is_empty() && run.series("book").doubts().next().is_none(), "{:?}", run.events);
        assert!(run.track("book").history().newest(5).iter().all(|loss| loss.abs() < 2e5));
    }
}

#[test]
fn a_books_open_loss_follows_its_members_marks_and_waits_for_a_hedge() {
    let paths = market(3, 1, 500, 0);
    let twin: Vec<f64> =
        paths[0].iter().zip(regimes(2, &[(501, 0.001)])).map(|(price, own)| price * (1.0 + own)).collect();
    for (amount, shocks) in [(1e7, 1), (-1e7, 0)] {
        let mut run = Run::new(desk(&["match = 'book'\nloss_limit = 9e5"], &[("A", 1e7), ("B", amount)]));
        run.warm_start(closes("A", &paths[0]).into_iter().chain(closes("B", &twin)), weekday(501));
        let mut send = |name, close: f64, factor: f64, seconds: std::ops::Range<i64>| {
            let time = |second| weekday(501) + Span::HOUR.times(15) + Span::SECOND.times(second);
            seconds.for_each(|second| run.post([price(name, time(second), close * factor)], time(second)));
        };
        send("A", paths[0][500], 1.0, 0..3);
        send("B", twin[500], 1.0, 0..3);
        send("A", paths[0][500], 0.5, 3..4);
        send("A", paths[0][500], 1.0, 4..6);
        send("A", paths[0][500], 0.85, 6..10);
        send("B", twin[500], 0.85, 6..10);
        assert!((run.series("book").open_loss() - 0.15 * (1e7 + amount)).abs() < 1e-3);
        assert_eq!([run.told("book", "tail_shock").len(), run.told("book", "limit_breach").len()], [shocks; 2]);
        run.tick(weekday(501) + Span::HOUR.times(25));
        assert_eq!((run.track("book").count(), run.series("book").open_loss()), (501, 0.0));
        assert_eq!(run.told("book", "tail_shock").len(), shocks);
    }
}

#[test]
fn a_trade_neither_clears_nor_makes_the_days_loss_and_a_small_one_hardly_moves_the_forecast() {
    let path = &market(3, 1, 1500, 20)[0];
    for (before, after, breaches) in [(1e7, 1e7 - 1.0, 1), (1e7, 1e5, 1), (1e7, 0.0, 1), (1e5, 1e7, 0)] {
        let mut run = Run::new(desk(&["match = 'book'\nloss_limit = 1e6"], &[("A", before)]));
        run.warm_start(closes("A", path), weekday(1501));
        let time = |second| weekday(1501) + Span::HOUR.times(15) + Span::SECOND.times(second);
        let send = |run: &mut Run, second| run.post([price("A", time(second), 0.7 * path[1500])], time(second));
        (0..3).for_each(|second| send(&mut run, second));
        let forecast = run.track("book").forecast(0).unwrap().es;
        let trade = Command::SetPositions { book: "book".into(), positions: positions(&[("A", after)]) };
        run.apply(Input::Command(trade, Act::at(time(3))));
        assert_close(run.track("book").forecast(0).unwrap().es, forecast * after / before);
        (4..6).for_each(|second| send(&mut run, second));
        assert_close(run.track("book").limited_value(Measure::Loss).unwrap(), 0.3 * before);
        run.restart();
        run.tick(time(6));
        assert_eq!([run.told("book", "limit_breach").len(), run.told("book", "limit_cleared").len()], [breaches, 0]);
        run.tick(weekday(1501) + Span::HOUR.times(25));
        assert_eq!((run.told("book", "limit_breach").len(), run.track("book").loss_offset()), (breaches, 0.0));
    }
}

#[test]
fn a_warm_start_breaches_at_once_and_only_real_risk_going_away_clears_it() {
    let mut run = Run::new(desk(&["match = 'book'\nes_limit = 1e5"], &[("A", 1e7)]));
    run.warm_start(closes("A", &market(1, 1, 500, 0)[0]), day(5000));
    assert_eq!(run.told("book", "limit_breach").len(), 1);
    for (held, unpriced) in [(&[("TYPO", 1e7)][..], 1.0), (&[("A", 1e6), ("TYPO", 9e6)], 0.9)] {
        run.command(Command::SetPositions { book: "book".into(), positions: positions(held) });
        assert_close(run.track("book").unpriced_share(), unpriced);
        assert_eq!(run.track("book").limit_state(Measure::Es), LimitState::Breached);
    }
    run.command(Command::SetPositions { book: "book".into(), positions: positions(&[]) });
    assert_eq!((run.risk("book"), run.told("book", "limit_cleared").len()), (Risk { var: 0.0, es: 0.0 }, 1));
    run.command(Command::SetPositions { book: "book".into(), positions: positions(&[("A", 1e7)]) });
    assert_eq!((run.track("book").history().losses.len(), run.told("book", "limit_breach").len()), (500, 2));
}

#[test]
fn going_flat_and_back_brings_the_alarm_back_and_is_not_charged_for_the_move_between() {
    let path = &market(5, 1, 1300, 40)[0];
    let mut run = Run::new(desk(&["match = 'book'\nloss_limit = 2e6"], &[("A", 1e7)]));
    run.warm_start(closes("A", path), weekday(1301));
    let time = |second| weekday(1301) + Span::HOUR.times(15) + Span::SECOND.times(second);
    let trade = |held: &[(&str, f64)], second| {
        Input::Command(Command::SetPositions { book: "book".into(), positions: positions(held) }, Act::at(time(second)))
    };
    assert!(run.has_alarm("book"));
    run.apply(trade(&[], 0));
    assert!(!run.has_alarm("book"));
    (1..4).for_each(|second| run.post([price("A", time(second), 0.7 * path[1300])], time(second)));
    run.apply(trade(&[("A", 1e7)], 5));
    assert!(run.has_alarm("book") && run.told("book", "limit_breach").is_empty());
}

#[test]
fn a_mistyped_child_or_a_members_unconfirmed_crash_leaves_a_book_unpriced() {
    let path = &market(1, 1, 300, 0)[0];
    assert_eq!(
        Run::new(desk(&[], &[("A", 1e7), ("RATE", 1.0)])).replay(closes("A", path)).track("book").unpriced_share(),
        1.0
    );
    let mut run = Run::new(desk(&[], &[("A", 1e7)]));
    run.warm_start(closes("A", path), day(5000));
    run.post([price("A", weekday(301), 0.11 * path[300])], day(5001));
    assert_eq!(run.track("book").unpriced_share(), 1.0);
    run.post([price("A", weekday(302), path[300])], day(5002));
    assert_eq!((run.track("book").unpriced_share(), run.told("A", "event_withdrawn").len()), (0.0, 1));
}

#[test]
fn a_sensitivity_without_a_feed_is_not_weighed_as_money() {
    let rules = desk(&["match = 'YIELD'\nreturns = 'difference'"], &[("A", 5e6), ("YIELD", 5e4)]);
    let run = Run::new(rules).replay(closes("A", &market(1, 1, 500, 0)[0]));
    assert_eq!(run.track("book").unpriced_share(), 1.0);
}

#[test]
fn a_book_of_quantities_has_each_days_real_loss_and_one_breach_for_each_day_over_its_limit() {
    let mut losses = regimes(7, &[(1600, 0.01)]);
    losses.extend([0.3, 0.3]);
    let values = prices(&losses);
    let (records, worth) = (closes("A", &values), values[1600]);
    let limits = format!("loss_limit = {}\nes_limit = {}", 0.1 * worth, 0.03 * worth);
    let mut rules = desk(&[&format!("match = 'book'\n{limits}")], &[]);
    rules.books.insert("book".into(), serde_json::from_str(r#"{"A": {"quantity": 1}}"#).unwrap());
    let mut run = Run::new(rules);
    run.warm_start(records[..1601].iter().copied(), weekday(1601));
    for day in [1601, 1602] {
        run.events.clear();
        run.post([records[day]], weekday(day) + Span::HOUR.times(22));
        run.restart();
        assert_close(run.track("book").last_loss().unwrap().loss, values[day - 1] - values[day]);
        assert_eq!((run.told("book", "limit_breach").len(), run.told("book", "limit_cleared").len()), (1, 0));
        assert_eq!(run.track("book").count(), day as u64);
    }
}

/// A book of 100 units of a coin beside a riskier amount of a stock, with closes up to and including today.
fn coin_desk() -> (Run, f64, Vec<f64>) {
    let (stock, coin) = (prices(&regimes(1, &[(600, 0.01)])), prices(&regimes(2, &[(600, 0.01)])));
    let worth = 100.0 * coin[599];
    let mut rules = desk(&[&format!("match = 'book'\nloss_limit = {}", 0.3 * worth)], &[]);
    let held = format!(r#"{{"STOCK": {}, "COIN": {{"quantity": 100}}}}"#, 2.0 * worth);
    rules.books.insert("book".into(), serde_json::from_str(&held).unwrap());
    let (mut run, records) = (Run::new(rules), in_time_order([closes("STOCK", &stock), closes("COIN", &coin)]));
    run.warm_start(records[..1200].to_vec(), weekday(600));
    run.post(records[1200..].to_vec(), weekday(600) + Span::HOUR.times(14));
    (run, 2.0 * worth * (1.0 - stock[600] / stock[599]), coin)
}

#[test]
fn marks_after_a_days_close_reopen_the_books_day_and_its_whole_loss_counts_once() {
    let (mut run, stock_loss, coin) = coin_desk();
    let time = |second| weekday(600) + Span::HOUR.times(15) + Span::SECOND.times(second);
    let send =
        |run: &mut Run, second, factor: f64| run.post([price("COIN", time(second), factor * coin[599])], time(second));
    let told = |run: &Run| ["tail_shock", "limit_breach", "limit_cleared"].map(|kind| run.told("book", kind).len());
    [(0, 0.5), (1, 1.0), (2, 1.0)].into_iter().for_each(|(second, factor)| send(&mut run, second, factor));
    assert_eq!(told(&run), [0; 3], "one bad tick");
    for (second, factor) in (3..).zip([0.5, 0.5, 0.49, 0.48]) {
        send(&mut run, second, factor);
        assert_close(run.series("book").open_loss(), stock_loss + 100.0 * coin[599] * (1.0 - factor));
        run.restart();
    }
    // The coin is the lesser part of the book, and its day still runs to the end.
    (4..9).for_each(|hours| run.tick(time(3600 * hours)));
    assert_eq!(run.track("book").count(), 599);
    run.tick(weekday(600) + Span::HOUR.times(25));
    assert_close(run.track("book").last_loss().unwrap().loss, stock_loss + 52.0 * coin[599]);
    assert_eq!((told(&run), run.track("book").count()), ([1, 1, 0], 600));
}

#[test]
fn corrections_of_the_latest_close_are_charged_to_the_quantities_as_they_were_worth_the_day_before() {
    let (mut run, stock_loss, coin) = coin_desk();
    for (factor, breaches, cleared) in [(0.5, 1, 0), (0.45, 1, 0), (0.55, 1, 0), (1.0, 1, 1)] {
        let (series, value) = ("COIN".into(), factor * coin[599]);
        let amend = Command::Amend { series, time: weekday(600), kind: Kind::Price, value };
        run.apply(Input::Command(amend, Act::at(weekday(600) + Span::HOUR.times(15))));
        run.restart();
        let lost = stock_loss + 100.0 * coin[599] * (1.0 - factor);
        assert_close(run.track("book").last_loss().unwrap().loss, lost);
        assert_close(run.track("book").limited_value(Measure::Loss).unwrap(), lost);
        assert_eq!([breaches, cleared], ["limit_breach", "limit_cleared"].map(|kind| run.told("book", kind).len()));
    }
}

#[test]
fn a_large_book_of_quantities_ends_a_replay_or_a_warm_start_with_its_real_loss() {
    let (paths, names) = (market(4, 25, 300, 0), (0..25).map(|index| format!("S{index}")).collect::<Vec<_>>());
    let units = Position::Units(Units { quantity: 1.0, multiplier: 1.0, fx: None });
    let mut rules = Rules::default();
    rules.books.insert("book".into(), names.iter().map(|name| (name.clone(), units.clone())).collect());
    let records = in_time_order(names.iter().zip(&paths).map(|(name, path)| closes(name, path)));
    let mut warm = Run::new(rules.clone());
    warm.warm_start(records.clone(), day(5000));
    for run in [warm, Run::new(rules).replay(records)] {
        assert_close(run.track("book").last_loss().unwrap().loss, paths.iter().map(|it| it[299] - it[300]).sum());
    }
}
