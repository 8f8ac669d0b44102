//! A firm's questions: quantities, currencies and sensitivities in a tree of books, what-if and stress.

use super::*;

const DAYS: usize = 1400;

/// A foreign stock, its currency, a yield and a coin.
fn paths() -> [Vec<f64>; 4] {
    [(1, 0.015), (2, 0.005), (3, 0.002), (4, 0.03)].map(|(seed, scale)| prices(&regimes(seed, &[(DAYS, scale)])))
}

fn firm() -> Run {
    let books = r#"
        book = { EQUITIES = 1, MACRO = 1 }
        EQUITIES = { SAP = { quantity = 2000, multiplier = 5, fx = "EURUSD" } }
        MACRO = { YIELD = 50000, COIN = { quantity = 3000 } }
    "#;
    let (from, to) = (weekday(50).brief(), weekday(99).brief());
    let scenarios = [
        format!("name = 'then'\nfrom = '{from}'\nto = '{to}'"),
        "name = 'if'\nmoves = { 'S*' = -0.2, EURUSD = -0.1, YIELD = 2 }".into(),
    ];
    let rules = Rules {
        books: toml::from_str(books).unwrap(),
        scenarios: scenarios.iter().map(|text| toml::from_str(text).unwrap()).collect(),
        ..desk(&["match = 'YIELD'\nreturns = 'difference'\nside = 'short'"], &[])
    };
    let mut run = Run::new(rules);
    let records = in_time_order(
        ["SAP", "EURUSD", "YIELD", "COIN"].into_iter().zip(paths()).map(|(name, path)| closes(name, &path)),
    );
    run.warm_start(records[..4 * (DAYS - 5)].to_vec(), day(5000));
    records[4 * (DAYS - 5)..].chunks(4).for_each(|closes| run.post(closes.to_vec(), day(5001)));
    run
}

/// The loss of today's stock, bond and coin from one close to another.
fn parts(paths: &[Vec<f64>; 4], from: usize, to: usize) -> [f64; 3] {
    let [stock, rate, bond, coin] = paths;
    [
        1e4 * stock[DAYS] * rate[DAYS] * (1.0 - stock[to] * rate[to] / (stock[from] * rate[from])),
        5e4 * (bond[to] - bond[from]),
        3000.0 * coin[DAYS] * (1.0 - coin[to] / coin[from]),
    ]
}

fn window(span: usize, pick: impl Fn([f64; 3]) -> f64) -> Vec<f64> {
    let paths = paths();
    (DAYS - 1000..=DAYS - span).map(|from| pick(parts(&paths, from, from + span))).collect()
}

fn es(mut losses: Vec<f64>) -> f64 {
    Risk::of(&mut losses, Level::DEFAULT).unwrap().es
}

#[test]
fn every_figure_of_a_firm_equals_a_naive_calculation_before_and_after_a_restart() {
    let mut run = firm();
    for _ in 0..2 {
        let total = window(1, |parts| parts.iter().sum());
        let (equities, macro_) = (window(1, |parts| parts[0]), window(1, |parts| parts[1] + parts[2]));
        for (name, losses) in [("book", &total), ("EQUITIES", &equities), ("MACRO", &macro_)] {
            assert_risk(run.risk(name), losses, Level::DEFAULT);
        }
        let valuation = run.engine.exposure("book").unwrap().valuation();
        let mut worst: Vec<usize> = (0..1000).collect();
        worst.sort_by(|&left, &right| total[right].total_cmp(&total[left]));
        let in_tail = |losses: &[f64]| worst[..25].iter().map(|&index| losses[index]).sum::<f64>() / 25.0;
        let holding = &valuation.holdings[0];
        assert_close(holding.es_contributions[0].unwrap(), in_tail(&equities));
        assert_close(holding.incremental_es.unwrap(), es(total.clone()) - es(macro_.clone()));
        assert_close(valuation.instruments[2].marginal_es.unwrap(), in_tail(&window(1, |parts| parts[1])) / 5e4);
        assert_close(valuation.diversification.unwrap(), es(equities.clone()) + es(macro_) - es(total.clone()));
        assert_close(valuation.ten_periods[0].es, es(window(10, |parts| parts.iter().sum())));
        let forecast: f64 = valuation.holdings.iter().filter_map(|it| it.forecast_es_contributions[0]).sum();
        assert_close(forecast, run.track("book").forecast(0).unwrap().es);
        assert_eq!(valuation.worst_periods[0].time, weekday(DAYS - 999 + worst[0]));
        assert_close(valuation.worst_periods[0].parts.iter().map(|part| part.loss).sum(), total[worst[0]]);

        let (paths, [then, supposed]) = (paths(), &valuation.stress[..]) else { panic!("two scenarios") };
        assert_close(then.loss.unwrap(), parts(&paths, 49, 99).iter().sum());
        assert_close(then.es.unwrap(), es((49..99).map(|from| parts(&paths, from, from + 1).iter().sum()).collect()));
        assert_close(supposed.loss.unwrap(), 1e4 * paths[0][DAYS] * paths[1][DAYS] * 0.28 + 1e5);
        assert_eq!((&then.without_data[..], &supposed.without_data[..]), (&[][..], &["COIN".into()][..]));
        run.restart();
    }
}

#[test]
fn a_what_if_shows_what_booking_the_trade_would_and_books_nothing() {
    let mut run = firm();
    let (before, trade) = (run.risk("book").es, positions(&[("YIELD", 2e5), ("SAP", -1e5)]));
    let wanted = run.engine.positions_after("MACRO", &trade).unwrap();
    let after = run.engine.what_if("MACRO", wanted.clone()).unwrap().after(day(9000)).unwrap();
    assert_eq!(run.risk("book").es, before);
    run.command(Command::SetPositions { book: "MACRO".into(), positions: wanted });
    for (exposure, name) in after.iter().zip(["MACRO", "book"]) {
        assert_eq!(
            (&**exposure.series.name(), exposure.series.track().forecast(0)),
            (name, run.track(name).forecast(0))
        );
    }
    let change = run.engine.exposure("book").unwrap().valuation().es_change.unwrap();
    assert_close(change.from_trades, run.risk("book").es - before);
    assert_close(change.from_markets, before - change.es_then);
    assert_eq!(change.since, weekday(DAYS - 1));
}

#[test]
fn a_what_if_on_a_parent_trades_the_contract_that_its_child_holds() {
    let (run, trade) = (firm(), serde_json::from_str(r#"{"SAP": {"quantity": -2000}}"#).unwrap());
    let wanted = run.engine.positions_after("book", &trade).unwrap();
    let after = run.engine.what_if("book", wanted).unwrap().after(day(9000)).unwrap();
    assert_close(after[0].series.track().monitors()[0].risk().unwrap().es, run.risk("MACRO").es);
}

#[test]
fn a_new_side_turns_the_losses_that_are_kept_only_for_a_scenario() {
    let mut run = firm();
    let loss = |run: &Run| run.engine.exposure("EQUITIES").unwrap().valuation().stress[0].loss.unwrap();
    let (long, mut rules) = (loss(&run), run.engine.rules().clone());
    rules.overrides.push(toml::from_str("match = 'SAP'\nside = 'short'\nreturns = 'simple'").unwrap());
    run.command(Command::Configure(rules.into()));
    assert_close(loss(&run), -long);
}

#[test]
fn a_cycle_is_refused_by_name_and_changes_nothing() {
    let mut run = firm();
    let cycle = Command::SetPositions { book: "MACRO".into(), positions: positions(&[("book", 1.0)]) };
    let refusal = run.engine.apply(&Input::Command(cycle, Act::at(day(9000))), &mut run.events).unwrap_err();
    assert_eq!(refusal.to_string(), "a book cannot hold itself: MACRO holds book holds MACRO");
    assert_eq!(run.engine.books()[1].positions().len(), 2);
}

#[test]
fn each_books_state_is_journalled_once_a_day() {
    let mut run = firm();
    (0..50).for_each(|hour| run.tick(day(5001) + Span::HOUR.times(hour)));
    let [first, _] = run.told("book", "end_of_day")[..] else { panic!("two days have ended") };
    assert!(matches!(&first.detail, Detail::EndOfDay(day) if day.es == Some(run.risk("book").es)));
}
