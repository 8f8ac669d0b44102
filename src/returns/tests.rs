use rand::RngExt;

use super::*;
use crate::{
    record::{Kind, Reason, Record},
    sim::generator,
    time::{Span, Time},
};

struct Run {
    sampler: Sampler,
    sampling: Sampling,
    arrival: Option<Time>,
    steps: Vec<Step>,
    rejected: Vec<Reason>,
}

fn at(seconds: i64) -> Time {
    Time(seconds * Span::SECOND.0)
}

fn seconds(text: &str) -> i64 {
    text.parse::<jiff::Timestamp>().unwrap().as_second()
}

fn differences() -> Sampling {
    Sampling { returns: ReturnKind::Difference, ..Sampling::default() }
}

impl Run {
    fn new(kind: Kind, sampling: Sampling) -> Self {
        Self {
            sampler: Sampler::new(kind, Default::default()),
            sampling,
            arrival: None,
            steps: Vec::new(),
            rejected: Vec::new(),
        }
    }

    fn push(mut self, ticks: impl IntoIterator<Item = (i64, f64)>) -> Self {
        for (second, value) in ticks {
            let record = Record { series: "A", time: Some(at(second)), kind: self.sampler.kind(), value, line: 1 };
            let pushed = self.sampler.push(record, self.arrival, &self.sampling, &mut self.steps);
            self.rejected.extend(pushed.err().map(|rejection| rejection.reason));
        }
        self
    }

    fn flush(mut self) -> Self {
        self.sampler.flush(&self.sampling, &mut self.steps);
        self
    }

    fn pick<T>(&self, pick: impl Fn(&Step) -> Option<T>) -> Vec<T> {
        self.steps.iter().filter_map(pick).collect()
    }

    fn losses(&self) -> Vec<f64> {
        self.pick(|step| if let Step::Loss(loss) = step { Some(loss.loss) } else { None })
    }

    fn gaps(&self) -> Vec<f64> {
        self.pick(|step| if let Step::Gap(gap) = step { Some(gap.loss.loss) } else { None })
    }

    fn discarded(&self) -> Vec<Reason> {
        self.pick(|step| if let Step::Discarded(rejection) = step { Some(rejection.reason) } else { None })
    }
}

fn minutes(values: &[f64]) -> Vec<(i64, f64)> {
    (0..).step_by(60).zip(values.iter().copied()).collect()
}

#[test]
fn slightly_shuffled_ticks_give_the_last_price_of_each_traded_minute() {
    let mut random = generator(5);
    let mut ticks: Vec<(i64, f64)> =
        (0..20_000).filter(|second| second / 60 % 7 != 3).map(|second| (second, 0.0)).collect();
    ticks.retain(|_| random.random_bool(0.4));
    ticks.iter_mut().for_each(|tick| tick.1 = random.random_range(90.0..110.0));
    let closes: Vec<f64> = ticks.chunk_by(|a, b| a.0 / 60 == b.0 / 60).map(|bar| bar[bar.len() - 1].1).collect();
    for index in (1..ticks.len()).step_by(2) {
        if ticks[index].0 - ticks[index - 1].0 <= 2 {
            ticks.swap(index - 1, index);
        }
    }
    let run = Run::new(Kind::Price, Sampling::default()).push(ticks).flush();
    assert_eq!(run.rejected, []);
    assert_eq!(run.losses(), closes.windows(2).map(|pair| -(pair[1] / pair[0]).ln()).collect::<Vec<_>>());
}

#[test]
fn a_tick_past_the_allowance_is_late() {
    let run = Run::new(Kind::Price, differences()).push([(0, 1.0), (61, 2.0), (59, 5.0), (62, 3.0), (59, 9.0)]).flush();
    assert_eq!((run.losses(), run.rejected), (vec![2.0], vec![Reason::Late]));
}

#[test]
fn without_bars_a_series_has_one_record_per_time() {
    let run = Run::new(Kind::Return, Sampling::default()).push([(1, 0.1), (1, 0.1), (1, 0.2), (0, 0.3), (2, -0.4)]);
    assert_eq!(run.losses(), [-0.1, 0.4]);
    assert_eq!(run.rejected, [Reason::Duplicate, Reason::Conflict, Reason::Late]);
}

#[test]
fn pnl_is_summed_in_a_bar_and_a_short_side_loses_on_a_rise() {
    let sampling = Sampling { bar: Some(Bar::Every(Span::MINUTE)), side: Side::Short, ..Sampling::default() };
    assert_eq!(Run::new(Kind::Pnl, sampling).push([(0, 1.0), (30, 2.0), (60, -4.0)]).flush().losses(), [3.0, -4.0]);
}

#[test]
fn a_long_pause_is_a_gap_and_a_long_weekend_is_not() {
    let intraday =
        Run::new(Kind::Price, differences()).push(minutes(&[1.0; 20])).push([(7200, 4.0), (7260, 5.0)]).flush();
    assert_eq!((intraday.gaps(), intraday.losses().len()), (vec![-3.0], 20));
    let daily = Run::new(Kind::Price, differences()).push((0..20).chain([26]).map(|day| (day * 86_400, 1.0))).flush();
    assert_eq!((daily.gaps().len(), daily.losses().len()), (0, 20));
}

#[test]
fn trading_hours_keep_out_other_ticks_and_the_overnight_move() {
    let hours = "zone = 'America/New_York'\nopen = '09:30'\nclose = '16:00'\nholidays = ['2024-03-11']";
    let sampling = Sampling { hours: Some(toml::from_str(hours).unwrap()), ..differences() };
    let ticks = [
        ("2024-03-08T20:59:00Z", 10.0),
        ("2024-03-08T21:00:00Z", 11.0),
        ("2024-03-08T21:05:00Z", 50.0),
        ("2024-03-09T15:00:00Z", 50.0),
        ("2024-03-11T15:00:00Z", 50.0),
        ("2024-03-12T13:30:00Z", 8.0),
        ("2024-03-12T13:31:00Z", 10.0),
    ];
    let run = Run::new(Kind::Price, sampling).push(ticks.map(|(time, price)| (seconds(time), price))).flush();
    assert_eq!((run.losses(), run.gaps()), (vec![-1.0, -2.0], vec![3.0]));
    assert_eq!(run.rejected, [Reason::OutsideHours; 3]);
}

#[test]
fn a_market_open_round_the_clock_has_a_gap_only_at_the_weekend() {
    let hours = "zone = 'America/New_York'\nopen = '17:00'\nclose = '17:00'";
    let sampling = Sampling { hours: Some(toml::from_str(hours).unwrap()), gap_multiple: 1000, ..differences() };
    let start = seconds("2024-01-08T00:30:00Z");
    let run = Run::new(Kind::Price, sampling).push((0..240).map(|hour| (start + 3600 * hour, hour as f64))).flush();
    assert_eq!((run.gaps(), run.rejected.len()), (vec![-49.0], 48));
}

#[test]
fn a_wild_price_is_reported_at_once_and_dropped_when_reversed() {
    let run = Run::new(Kind::Price, Sampling::default()).push(minutes(&[100.0, 100.0, 20.0]));
    assert!(matches!(run.steps.last(), Some(Step::Jump(jump)) if jump.loss == -(0.2f64.ln())));
    let run = run.push([(120, 20.0), (180, 100.0)]).flush();
    assert_eq!((run.losses(), run.discarded()), (vec![0.0, 0.0], vec![Reason::BadPrint]));
}

#[test]
fn a_wild_price_that_lasts_enters_once_without_a_second_report() {
    let run = Run::new(Kind::Price, Sampling::default()).push(minutes(&[100.0, 10.0, 10.0])).flush();
    let entered = run.pick(|step| if let Step::Loss(loss) = step { Some((loss.loss, loss.announced)) } else { None });
    assert_eq!(entered, [(-(0.1f64.ln()), true), (0.0, false)]);
}

#[test]
fn a_declared_split_is_no_loss_and_an_undeclared_one_is_recognized() {
    let split = toml::from_str("date = '1970-01-01T00:02:00Z'\nratio = 10").unwrap();
    let sampling = Sampling { splits: vec![split], ..Sampling::default() };
    let run = Run::new(Kind::Price, sampling).push(minutes(&[100.0, 100.0, 10.0, 10.0])).flush();
    assert_eq!(run.losses(), [0.0; 3]);
    assert!(!run.steps.iter().any(|step| matches!(step, Step::Jump(_))));
    let resembling = |(price_ratio, usual): (f64, f64)| Ratio::resembling(price_ratio.ln(), usual).map(Ratio::get);
    let moves = [(0.253, 0.01), (9.8, 0.01), (0.8, 0.001), (0.65, 0.01), (0.65, 0.025)];
    assert_eq!(moves.map(resembling), [Some(4.0), Some(0.1), None, Some(1.5), None]);
}

#[test]
fn a_far_future_time_does_not_freeze_its_series() {
    let history = Run::new(Kind::Return, Sampling::default()).push(minutes(&[0.1; 10]));
    let history = history.push([(4_000_000_000, 0.5), (600, 0.2)]);
    assert_eq!((history.losses().len(), history.discarded()), (11, vec![Reason::Future]));

    let live = Run { arrival: Some(at(600)), ..history };
    let live = live.push([(4_000_000_000, 0.5), (4_000_000_060, 0.5), (7200, 0.5), (660, 0.3)]);
    assert_eq!((live.losses().len(), live.discarded().len()), (12, 2));
    assert_eq!(live.rejected, [Reason::Future; 2]);
}

#[test]
fn monthly_records_all_count() {
    let run = Run::new(Kind::Return, Sampling::default()).push((0..12).map(|month| (month * 31 * 86_400, 0.1)));
    assert_eq!(run.losses().len(), 12);
}

#[test]
fn a_running_total_is_differenced_across_its_reset() {
    let ticks = || minutes(&[100.0; 1440]).into_iter().chain([(86_400, 5.0), (86_460, 3.0)]);
    let reset = toml::from_str("zone = 'UTC'\nat = '00:00'").unwrap();
    let stated =
        Run::new(Kind::CumulativePnl, Sampling { daily_reset: Some(reset), ..Sampling::default() }).push(ticks());
    assert_eq!(stated.losses()[1438..], [0.0, -5.0, 2.0]);
    let unstated = Run::new(Kind::CumulativePnl, Sampling::default()).push(ticks());
    assert_eq!((&unstated.losses()[1438..], unstated.gaps()), (&[0.0, 2.0][..], vec![95.0]));
}

#[test]
fn the_clock_closes_a_delayed_feeds_bar_only_when_its_own_time_has_run_out() {
    let mut run = Run::new(Kind::Price, differences()).push([(10, 1.0), (70, 2.0), (75, 4.0)]);
    let heard = at(75 + 900);
    assert_eq!(run.sampler.deadline(heard, &run.sampling), Some(at(122 + 900)));
    run.sampler.advance(at(121 + 900), heard, &run.sampling, &mut run.steps);
    assert!(run.losses().is_empty());
    run.sampler.advance(at(122 + 900), heard, &run.sampling, &mut run.steps);
    assert_eq!(run.losses(), [-3.0]);
}
