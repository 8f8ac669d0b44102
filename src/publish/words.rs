//! Figures and events in plain words.

use crate::{
    engine::{
        BreadthEvidence, BreakEvidence, Correction, DaemonFault, Detail, Doubt, Event, LimitReading, Measure, Outcome,
        Settings, Shock, StaleCause,
    },
    record::Kind,
    returns::ReturnKind,
    stats::{Level, detector::Direction},
    time::{Span, Time},
};

/// How a series' losses are shown.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Percent,
    Amount,
}

impl Unit {
    /// Only a return worked out from prices is known to be a fraction.
    pub fn new(kind: Kind, returns: ReturnKind) -> Self {
        if kind == Kind::Price && returns != ReturnKind::Difference { Self::Percent } else { Self::Amount }
    }

    pub fn of(kind: Kind, settings: &Settings) -> Self {
        Self::new(kind, settings.sampling.returns)
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Percent => significant(100.0 * value, 3) + "%",
            Self::Amount => significant(value, 4),
        }
    }
}

/// To about that many digits, with thousands grouped.
pub fn significant(value: f64, digits: i32) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    if !(1e-7..1e15).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let decimals = (digits - 1 - value.abs().log10().floor() as i32).max(0) as usize;
    let mut text = format!("{value:.decimals$}");
    let (start, end) = (usize::from(value < 0.0), text.find('.').unwrap_or(text.len()));
    (start + 1..end.saturating_sub(2)).rev().step_by(3).for_each(|at| text.insert(at, ','));
    text
}

/// In UTC, to the second, or as a date where that says all.
pub fn moment(time: Time) -> String {
    time.floor(Span::SECOND).brief().replace('T', " ").replace('Z', "")
}

pub fn count(number: u64) -> String {
    significant(number as f64, 1)
}

pub fn level(level: Level) -> String {
    format!("{}%", (level.get() * 1e6).round() / 1e4)
}

pub fn measure(measure: Measure) -> &'static str {
    ["VaR", "ES", "Forecast VaR", "Forecast ES", "Loss"][measure as usize]
}

pub fn doubt(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::CoarseRecords => {
            "its records have become coarser than its horizon, so its figures are not being updated"
        }
        Doubt::SuspectedSplit => "a move that looks like a split was kept out, and nobody has confirmed it",
        Doubt::Unpriced => "its figures leave out a material part of its risk",
        Doubt::MissingHedge => "one side of a hedge has moved, and the other has no record yet",
        Doubt::UnconfirmedPrice => "its latest price is so wild that it waits for the next record to confirm it",
        Doubt::SilentTicks => "the day's ticks have stopped, so its loss so far stands still",
        Doubt::SplitQuantity => "it holds a quantity of shares that have split since its positions were set",
        Doubt::MixedHorizons => "its window holds both daily returns and finer ones",
    }
}

/// A name with its control characters escaped, so that it cannot forge a line or steer a terminal.
pub fn printable(name: &str) -> String {
    let escape = |letter: char| {
        if letter.is_control() || letter == '\\' { letter.escape_debug().collect() } else { letter.to_string() }
    };
    name.chars().map(escape).collect()
}

/// What happened, without the series' name or the time.
pub fn describe(event: &Event) -> String {
    let unit = Unit::new(event.settings.kind, event.settings.returns);
    let against = |reading: &LimitReading, relation: &str| {
        let limit =
            reading.limit.map_or("its former limit".to_owned(), |limit| format!("its limit of {}", unit.show(limit)));
        format!("{} of {} is {relation} {limit}", measure(reading.measure), unit.show(reading.value))
    };
    match &event.detail {
        Detail::EsBreak(evidence) => describe_break(evidence, unit),
        Detail::EsBreakCleared { outcome, es_before, es_after, .. } => {
            let (before, after) = (unit.show(*es_before), unit.show(*es_after));
            match outcome {
                Outcome::FellBack => format!("The alarm ended: risk fell back towards its earlier ES of {before}"),
                Outcome::NewBaseline => {
                    format!("The alarm ended: an ES of about {after}, up from {before}, is the new baseline")
                }
                Outcome::Superseded => "The alarm gave way to a further break".to_owned(),
                Outcome::Unwatched => "The alarm ended because its level is no longer watched".to_owned(),
                Outcome::Withdrawn => "The alarm is withdrawn: it rested on a record that no longer stands".to_owned(),
                Outcome::Closed => "An operator closed the alarm as false".to_owned(),
            }
        }
        Detail::TailShock(shock) => describe_shock(shock, unit),
        Detail::Gap { loss, since } => {
            format!("A {} over the pause since {} stays out of the window", movement(*loss, unit), moment(*since))
        }
        Detail::LimitWarning(reading) => against(reading, "nearing"),
        Detail::LimitBreach(reading) => against(reading, "above"),
        Detail::LimitCleared(reading) => against(reading, "back within"),
        Detail::SeriesStale { last_time, cause: StaleCause::Silent } => {
            format!("No data since {}: its figures are out of date", moment(*last_time))
        }
        Detail::SeriesStale { cause: StaleCause::Refused, .. } => "Records still come, but they are refused".to_owned(),
        Detail::SeriesStale { .. } => "Records still come, but the value has stopped changing".to_owned(),
        Detail::SeriesResumed { .. } => "Fresh data has come again".to_owned(),
        Detail::SeriesRemoved { expired: true } => "Removed after a long silence".to_owned(),
        Detail::SeriesRemoved { .. } => "Removed by an operator".to_owned(),
        Detail::Warning { advice, .. } => format!("Warning: {advice}"),
        Detail::ObservationVoided { voided_time, loss } => {
            format!("An operator voided the {} at {}", movement(*loss, unit), moment(*voided_time))
        }
        &Detail::RecordCorrected { correction, corrected_time, old_value, new_value } => {
            let (time, old, new) =
                (moment(corrected_time), old_value.unwrap_or_default(), new_value.unwrap_or_default());
            match correction {
                Correction::Amended => format!("An operator amended the record at {time} from {old} to {new}"),
                Correction::Added => format!("An operator added a record of {new} at {time}"),
                Correction::Split => format!("An operator declared a split of {new} new shares per old at {time}"),
                Correction::History => format!("The history files changed the past from {time} on"),
            }
        }
        Detail::EventWithdrawn { .. } => "A shock is withdrawn: it rested on a record that no longer stands".to_owned(),
        Detail::PositionsChanged { positions, es_before, es_after, .. } => {
            let show = |es: &Option<f64>| es.map_or("none".to_owned(), |es| unit.show(es));
            let (number, before, after) = (positions.len(), show(es_before), show(es_after));
            format!("The positions changed, and now number {number}. ES went from {before} to {after}")
        }
        Detail::ForecastBacktestRed { level: at, exceptions, expected } => format!(
            "The {} forecast's backtest is red: {exceptions} exceptions against {expected:.1} expected",
            level(*at)
        ),
        Detail::Breadth(evidence) => describe_breadth(evidence),
        Detail::BreadthCleared { .. } => "Tail losses are no longer market-wide".to_owned(),
        Detail::Acknowledged { note, .. } => format!("Acknowledged: {}", printable(note)),
        Detail::LimitRaised { measure: limited, old_limit, raised } => format!(
            "The limit on {} goes from {} to {} until {}",
            measure(*limited),
            unit.show(*old_limit),
            unit.show(raised.limit),
            moment(raised.until)
        ),
        Detail::ConfigChanged { changes } => {
            let more = if changes.len() > 3 { format!(", and {} more", changes.len() - 3) } else { String::new() };
            format!("The config changed: {}{more}", printable(&changes[..changes.len().min(3)].join("; ")))
        }
        Detail::DaemonFault { cause, subject, detail } => printable(&match cause {
            DaemonFault::SourceDown => format!("The source {subject} is down: {detail}"),
            DaemonFault::RecordsLost => format!("The source {subject} has lost records: {detail}"),
            DaemonFault::PositionsRefused => format!("The books of {subject} run on older positions: {detail}"),
            DaemonFault::StateLost => {
                format!("A loss of state in {subject} was accepted, so check the positions: {detail}")
            }
        }),
        Detail::DaemonFaultCleared { cause, subject } => printable(&match cause {
            DaemonFault::PositionsRefused => format!("The positions file {subject} is no longer refused"),
            _ => format!("The source {subject} is no longer down"),
        }),
        Detail::EndOfDay(day) => {
            let show = |es: Option<f64>| es.map_or("none".to_owned(), |es| unit.show(es));
            format!(
                "At the end of the day the forecast ES was {} and the rolling ES {}",
                show(day.forecast_es),
                show(day.es)
            )
        }
    }
}

fn describe_breadth(BreadthEvidence { beyond, watched, worst, .. }: &BreadthEvidence) -> String {
    let names: Vec<String> = worst.iter().take(3).map(|it| printable(&it.series)).collect();
    format!(
        "Tail losses are market-wide: {beyond} of {watched} series lost more than their VaR, worst {}",
        names.join(", ")
    )
}

pub fn describe_break(evidence: &BreakEvidence, unit: Unit) -> String {
    format!(
        "{} ES {} from {} to about {}, over {} observations since {}",
        level(evidence.level),
        if evidence.direction == Direction::Up { "rose" } else { "fell" },
        unit.show(evidence.es_before),
        unit.show(evidence.es_after),
        count(evidence.es_after_count as u64),
        moment(evidence.change_time),
    )
}

fn describe_shock(shock: &Shock, unit: Unit) -> String {
    let mut text = format!("A {}", movement(shock.loss, unit));
    if shock.gap {
        text += " over a pause";
    }
    if shock.open {
        text += " so far in the open period";
    }
    if let Some(es) = shock.es {
        text += &format!(", against an ES of {}", unit.show(es));
    }
    if shock.unconfirmed {
        text += ". The price is unconfirmed until the next record";
    }
    if let Some(split) = &shock.split_like {
        text += &format!(". It looks like a {split} split, which `splits` can declare");
    }
    text
}

fn movement(loss: f64, unit: Unit) -> String {
    format!("{} of {}", if loss < 0.0 { "gain" } else { "loss" }, unit.show(loss.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_rounded_and_grouped() {
        let cases = [
            (0.051543, "0.05154"),
            (-1234567.8, "-1,234,568"),
            (123.456, "123.5"),
            (-999.0, "-999.0"),
            (1000.0, "1,000"),
        ];
        for (value, text) in cases {
            assert_eq!(significant(value, 4), text);
        }
    }
}
