use super::*;

const TAIL: f64 = 0.025;

/// A fleet of 200 after `periods` in which each tenth period has `beyond` series beyond VaR and the others none.
fn settled(beyond: u32, periods: u32) -> Breadth {
    let mut breadth = Breadth::default();
    for period in 0..periods {
        assert_eq!(breadth.observe(if period % 10 == 0 { beyond } else { 0 }, 200, 0, TAIL), None);
    }
    breadth
}

/// How many such periods it takes to bring `turn`.
fn wait_for(turn: Turn, breadth: &mut Breadth, beyond: u32, watched: u32) -> Option<u32> {
    (1..=200).find(|_| breadth.observe(beyond, watched, 0, TAIL) == Some(turn))
}

#[test]
fn one_bad_period_is_no_finding_and_two_are() {
    assert_eq!(wait_for(Turn::Began, &mut settled(30, 3000), 200, 200), Some(2));
}

#[test]
fn a_fleet_that_moves_together_needs_more() {
    let (mut loose, mut tight) = (settled(30, 3000), settled(70, 3000));
    assert!(tight.threshold() > loose.threshold() + 0.1);
    assert!(wait_for(Turn::Began, &mut loose, 50, 200).is_some());
    assert_eq!(wait_for(Turn::Began, &mut tight, 50, 200), None);
}

#[test]
fn shocks_across_the_fleet_count_at_once_and_last_several_periods() {
    for mut breadth in [Breadth::default(), settled(30, 3000), settled(70, 3000)] {
        assert_eq!(breadth.clone().observe(200, 200, 60, TAIL), None);
        assert_eq!(breadth.observe(200, 200, 190, TAIL), Some(Turn::Began));
        assert!(breadth.is_active() && breadth.share() >= breadth.threshold());
        assert!((8..20).contains(&wait_for(Turn::Ended, &mut breadth, 5, 200).unwrap()));
    }
}

#[test]
fn a_long_crisis_is_one_finding_and_leaves_the_threshold_alone() {
    let mut breadth = settled(30, 3000);
    let before = breadth.threshold();
    wait_for(Turn::Began, &mut breadth, 120, 200).unwrap();
    assert!((0..300).all(|period| breadth.observe(if period % 5 == 0 { 150 } else { 0 }, 200, 0, TAIL).is_none()));
    assert!(breadth.threshold() < before + 0.01);
}

#[test]
fn a_bad_weekend_of_a_few_series_is_not_market_wide() {
    let mut breadth = settled(30, 3000);
    assert!((0..3).all(|_| breadth.observe(8, 8, 8, TAIL).is_none()));
}

#[test]
fn a_handful_of_series_neither_begins_a_finding_nor_ends_one() {
    assert_eq!(wait_for(Turn::Began, &mut Breadth::default(), 4, 4), None);
    for beyond in [0, 3] {
        let mut breadth = Breadth::default();
        breadth.observe(200, 200, 200, TAIL);
        let share = breadth.share();
        assert_eq!((wait_for(Turn::Ended, &mut breadth, beyond, 3), breadth.share()), (None, share));
    }
}
