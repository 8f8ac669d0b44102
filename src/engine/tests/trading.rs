//! A book's real loss is that of what it held at each moment, whatever comes afterwards.

use super::*;

const NAMES: [&str; 3] = ["A", "B", "C"];
const DAYS: usize = 300;

/// A live book of shares in three stocks, beside a naive account of what it has lost on each day.
struct Desk {
    run: Run,
    shares: [f64; 3],
    /// For each stock, every price since the history, with its day and the shares that were held up to it.
    prices: [Vec<(usize, f64, f64)>; 3],
    now: Time,
}

impl Desk {
    fn new() -> Self {
        let mut run = Run::new(desk(&["match = 'book'\nloss_limit = 1500"], &[("A", 0.0)]));
        run.apply(Self::trade_to([100.0; 3], weekday(0)));
        let history = |(seed, name)| {
            let path = prices(&regimes(seed, &[(DAYS, 0.01)]));
            closes(name, &path.iter().map(|price| 100.0 * price / path[DAYS]).collect::<Vec<_>>())
        };
        run.warm_start(in_time_order((1..).zip(NAMES).map(history)), weekday(DAYS + 1));
        run.events.clear();
        Self { run, shares: [100.0; 3], prices: [(); 3].map(|()| vec![(DAYS, 100.0, 0.0)]), now: weekday(DAYS + 1) }
    }

    fn trade_to(shares: [f64; 3], now: Time) -> Input {
        let units = |quantity| Position::Units(Units { quantity, multiplier: 1.0, fx: None });
        let positions = NAMES.iter().zip(shares).map(|(&name, shares)| (name.into(), units(shares))).collect();
        Input::Command(Command::SetPositions { book: "book".into(), positions }, Act::at(now))
    }

    fn trade(&mut self, shares: [f64; 3]) {
        self.shares = shares;
        self.run.apply(Self::trade_to(shares, self.now));
    }

    fn tick(&mut self, day: usize, stock: usize, value: f64) {
        self.now = (self.now + Span::SECOND).max(weekday(day) + Span::HOUR.times(14));
        self.prices[stock].push((day, value, self.shares[stock]));
        self.run.post([price(NAMES[stock], self.now, value)], self.now);
    }

    /// Each price comes often enough to be confirmed.
    fn quote(&mut self, day: usize, values: [f64; 3]) {
        (0..9).for_each(|index| self.tick(day, index % 3, values[index % 3]));
    }

    fn end_day(&mut self, day: usize) {
        self.now = weekday(day) + Span::HOUR.times(25);
        self.run.tick(self.now);
    }

    fn amend(&mut self, day: usize, stock: usize, value: f64) {
        let amend = Command::Amend { series: NAMES[stock].into(), time: weekday(day), kind: Kind::Price, value };
        self.run.apply(Input::Command(amend, Act::at(self.now)));
    }

    fn lost_on(&self, day: usize) -> f64 {
        let steps = self.prices.iter().flat_map(|prices| prices.windows(2)).filter(|step| step[1].0 == day);
        steps.map(|step| step[1].2 * (step[0].1 - step[1].1)).sum()
    }

    #[track_caller]
    fn assert_last_loss(&self, expected: f64) {
        let found = self.run.track("book").last_loss().unwrap().loss;
        assert!((found - expected).abs() < 1e-6, "{found} against {expected}");
    }

    /// Its shocks, withdrawals, breaches and their ends.
    fn told(&self) -> [usize; 4] {
        ["tail_shock", "event_withdrawn", "limit_breach", "limit_cleared"].map(|kind| self.run.told("book", kind).len())
    }
}

const TODAY: usize = DAYS + 1;

#[test]
fn each_days_loss_is_that_of_a_naive_account_through_trades_flat_days_and_restarts() {
    for seed in 0..3 {
        let (mut random, mut desk, mut values) = (generator(seed), Desk::new(), [100.0; 3]);
        for day in TODAY..TODAY + 45 {
            for _ in 0..3 {
                values = values.map(|value| value * random.random_range(0.97..1.03));
                desk.quote(day, values);
                match random.random_range(0..8) {
                    0 => desk.trade([0.0; 3]),
                    1 | 2 => desk.trade([(); 3].map(|()| f64::from(random.random_range(-1..4) * 70))),
                    3 => desk.run.restart(),
                    _ => {}
                }
                let open = desk.run.series("book").open_loss() + desk.run.track("book").loss_offset();
                assert!((open - desk.lost_on(day)).abs() < 1e-6, "seed {seed}, day {day}: {open}");
            }
            desk.end_day(day);
            desk.assert_last_loss(desk.lost_on(day));
        }
    }
}

#[test]
fn an_amended_close_is_charged_to_what_was_held_on_its_day() {
    for after in [[0.0, 100.0, 100.0], [2000.0, 100.0, 100.0], [0.0; 3]] {
        let mut desk = Desk::new();
        desk.quote(TODAY, [99.0, 100.0, 100.0]);
        desk.end_day(TODAY);
        desk.trade(after);
        desk.run.restart();
        for (value, breaches, cleared) in [(98.0, 0, 0), (80.0, 1, 0), (99.0, 1, 1), (70.0, 2, 1)] {
            desk.amend(TODAY, 0, value);
            desk.assert_last_loss(100.0 * (100.0 - value));
            assert_eq!(desk.told()[2..], [breaches, cleared], "{after:?} at {value}");
        }
        let breaches = desk.run.told("book", "limit_breach");
        assert_ne!(breaches[0].id, breaches[1].id);
    }
}

#[test]
fn amending_yesterdays_close_does_not_move_the_price_of_todays_sale() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [99.0, 100.0, 100.0]);
    desk.quote(TODAY + 1, [97.0, 100.0, 100.0]);
    desk.trade([0.0, 100.0, 100.0]);
    desk.quote(TODAY + 1, [96.0, 100.0, 100.0]);
    desk.amend(TODAY, 0, 90.0);
    desk.assert_last_loss(1000.0);
    desk.end_day(TODAY + 1);
    desk.assert_last_loss(-700.0);
}

#[test]
fn a_close_that_comes_after_the_next_days_trade_is_charged_to_the_old_positions() {
    let mut desk = Desk::new();
    desk.run.post([price("B", weekday(TODAY), 100.0), price("C", weekday(TODAY), 101.0)], weekday(TODAY + 1));
    desk.now = weekday(TODAY + 1) + Span::HOUR.times(9);
    desk.trade([0.0, 100.0, 100.0]);
    desk.run.post([price("A", weekday(TODAY), 80.0)], desk.now);
    desk.assert_last_loss(1900.0);
    assert_eq!(desk.told(), [1, 0, 1, 0]);
}

#[test]
fn a_trade_after_one_wild_tick_is_at_the_price_that_the_next_tick_bears_out() {
    for (shares, next) in [(0.0, 80.0), (300.0, 80.0), (0.0, 100.0), (300.0, 100.0)] {
        let mut desk = Desk::new();
        desk.quote(TODAY, [100.0; 3]);
        desk.tick(TODAY, 0, 80.0);
        desk.trade([shares, 100.0, 100.0]);
        desk.quote(TODAY, [next, 100.0, 100.0]);
        desk.end_day(TODAY);
        desk.assert_last_loss(100.0 * (100.0 - next));
        assert_eq!(desk.told()[2], usize::from(next < 100.0), "{shares} at {next}");
    }
}

#[test]
fn selling_nearly_everything_makes_no_shock_of_an_ordinary_loss() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [99.0; 3]);
    desk.trade([1.0; 3]);
    desk.quote(TODAY, [99.0; 3]);
    desk.end_day(TODAY);
    desk.amend(TODAY, 0, 98.0);
    assert_eq!(desk.told(), [0; 4]);
}

#[test]
fn a_small_amendment_leaves_a_shock_standing_and_a_crash_that_moves_a_day_is_reported_there() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [100.0; 3]);
    desk.quote(TODAY + 1, [80.0, 100.0, 100.0]);
    desk.end_day(TODAY + 1);
    desk.trade([0.0, 5000.0, 100.0]);
    desk.amend(TODAY + 1, 2, 99.99);
    assert_eq!(desk.told(), [1, 0, 1, 0]);
    desk.trade([100.0; 3]);
    desk.amend(TODAY, 0, 80.0);
    assert_eq!(desk.told(), [2, 1, 2, 1]);
}

#[test]
fn a_new_desk_is_charged_with_the_day_so_far_only_if_the_firm_held_its_positions_already() {
    for (firm, lost) in [([("book", 1.0), ("new", 1.0)], 0.0), ([("book", 0.0), ("new", 1.0)], 2000.0)] {
        let mut desk = Desk::new();
        let mut rules = desk.run.engine.rules().clone();
        rules.books.insert("firm".into(), positions(&[("book", 1.0)]));
        desk.run.apply(Input::Command(Command::Configure(rules.clone().into()), Act::at(desk.now)));
        desk.quote(TODAY, [80.0, 100.0, 100.0]);
        rules.books.insert("new".into(), desk.run.engine.books()[0].positions().clone());
        rules.books.insert("firm".into(), positions(&firm));
        desk.run.apply(Input::Command(Command::Configure(rules.into()), Act::at(desk.now)));
        desk.end_day(TODAY);
        assert!((desk.run.track("new").last_loss().unwrap().loss - lost).abs() < 1e-6);
    }
}

#[test]
fn es_at_the_previous_close_is_exact_after_a_warm_start() {
    let desk = Desk::new();
    let change = desk.run.engine.exposure("book").unwrap().valuation().es_change.unwrap();
    let paths = [1, 2, 3].map(|seed| prices(&regimes(seed, &[(DAYS, 0.01)])));
    let worth = |path: &Vec<f64>| 1e4 * path[DAYS - 1] / path[DAYS];
    let loss = |day: usize| paths.iter().map(|path| worth(path) * (1.0 - path[day] / path[day - 1])).sum();
    assert_close(change.es_then, Risk::of(&mut (1..DAYS).map(loss).collect::<Vec<f64>>(), Level::DEFAULT).unwrap().es);
}

#[test]
fn a_stop_loss_that_flattens_the_book_on_the_first_tick_does_not_hide_the_crash() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [100.0; 3]);
    desk.tick(TODAY, 0, 80.0);
    desk.trade([0.0; 3]);
    desk.tick(TODAY, 0, 80.0);
    assert_eq!(desk.told(), [1, 0, 1, 0]);
    desk.end_day(TODAY);
    desk.quote(TODAY + 1, [70.0; 3]);
    desk.end_day(TODAY + 1);
    assert_eq!(desk.told(), [1, 0, 1, 1]);
}

#[test]
fn positions_that_were_far_too_large_for_a_moment_do_not_hide_a_shock() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [100.0; 3]);
    desk.trade([1e4; 3]);
    desk.trade([100.0; 3]);
    desk.quote(TODAY, [80.0, 100.0, 100.0]);
    assert_eq!(desk.told(), [1, 0, 1, 0]);
}

#[test]
fn a_correction_before_a_split_is_charged_to_the_old_shares() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [80.0, 100.0, 100.0]);
    desk.end_day(TODAY);
    let split = serde_json::from_value(serde_json::json!({"date": weekday(TODAY + 1).brief(), "ratio": 4})).unwrap();
    desk.run.apply(Input::Command(Command::DeclareSplit { series: "A".into(), split }, Act::at(desk.now)));
    desk.trade([400.0, 100.0, 100.0]);
    desk.quote(TODAY + 1, [20.0, 100.0, 100.0]);
    desk.amend(TODAY, 1, 99.0);
    desk.assert_last_loss(2100.0);
    assert_eq!(desk.told()[..2], [1, 0]);
}

#[test]
fn the_sale_of_a_sensitivity_keeps_its_price_when_the_close_before_is_amended() {
    let mut run = Run::new(desk(&["match = 'A'\nreturns = 'difference'\nside = 'short'"], &[("A", 1e4)]));
    let history: Vec<f64> = regimes(1, &[(DAYS, 0.02)]).iter().map(|noise| 4.0 + noise).chain([4.0]).collect();
    run.warm_start(closes("A", &history), weekday(TODAY));
    let time = |second| weekday(TODAY) + Span::HOUR.times(15) + Span::SECOND.times(second);
    let act = |run: &mut Run, command, second| run.apply(Input::Command(command, Act::at(time(second))));
    (0..3).for_each(|second| run.post([price("A", time(second), 4.1)], time(second)));
    act(&mut run, Command::SetPositions { book: "book".into(), positions: positions(&[("A", 0.0)]) }, 3);
    run.post([price("A", time(4), 4.2)], time(4));
    act(&mut run, Command::Amend { series: "A".into(), time: weekday(DAYS), kind: Kind::Price, value: 4.05 }, 5);
    assert_close(run.track("book").loss_offset(), 500.0);
}

#[test]
fn a_dated_close_after_the_days_ticks_values_the_holding_and_moves_no_sales_price() {
    for ticks_follow in [false, true] {
        let mut desk = Desk::new();
        desk.quote(TODAY, [99.0, 100.0, 100.0]);
        desk.trade([1000.0, 100.0, 100.0]);
        ticks_follow.then(|| desk.quote(TODAY, [97.0, 100.0, 100.0]));
        let closes =
            NAMES.into_iter().zip([94.0, 100.0, 100.0]).map(|(name, value)| price(name, weekday(TODAY), value));
        desk.run.post(closes, desk.now);
        desk.assert_last_loss(100.0 + 5000.0);
        assert_close(desk.run.engine.exposure("book").unwrap().valuation().holdings[0].amount, 94_000.0);
    }
}

#[test]
fn an_amendment_between_a_trade_and_the_next_tick_does_not_move_the_trades_price() {
    let mut desk = Desk::new();
    desk.quote(TODAY, [100.0; 3]);
    desk.quote(TODAY + 1, [97.0, 100.0, 100.0]);
    desk.trade([3000.0, 100.0, 100.0]);
    desk.amend(TODAY, 0, 103.0);
    desk.quote(TODAY + 1, [97.0, 100.0, 100.0]);
    desk.end_day(TODAY + 1);
    desk.assert_last_loss(600.0);
    assert_eq!(desk.told(), [0; 4]);
}

#[test]
fn a_stop_out_counts_though_no_further_tick_comes() {
    let mut desk = Desk::new();
    desk.trade([500.0, 0.0, 0.0]);
    desk.quote(TODAY, [100.0; 3]);
    desk.tick(TODAY, 0, 96.0);
    desk.trade([0.0; 3]);
    desk.run.tick(desk.now + Span::SECOND.times(6));
    assert_close(desk.run.track("book").limited_value(Measure::Loss).unwrap(), 2000.0);
    assert_eq!(desk.told()[2], 1);
}

#[test]
fn each_day_over_the_limit_is_a_breach_whether_it_comes_as_history_or_lacks_a_small_member() {
    for is_history in [true, false] {
        let mut desk = Desk::new();
        desk.trade([100.0, 100.0, 1.0]);
        for (day, value) in [(TODAY, 90.0), (TODAY + 1, 80.0), (TODAY + 2, 80.0)] {
            let (closes, now) = (NAMES.map(|name| price(name, weekday(day), value)), weekday(day + 9));
            if is_history {
                desk.run.warm_start(closes, now)
            } else {
                desk.run.post(closes[..2].to_vec(), weekday(TODAY + 9))
            }
        }
        assert_eq!(desk.told()[2], 2, "{is_history}");
    }
}
