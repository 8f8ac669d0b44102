//! The settings that decide which losses a series' records give.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Calendar, DailyTime, Hours, Split};
use crate::{
    record::{Kind, MAX_MAGNITUDE},
    time::{Span, Time},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Sampling {
    /// `None` samples prices to one minute and leaves other kinds as they come.
    pub bar: Option<Bar>,
    /// How long after its end a bar still takes records.
    pub lateness: Span,
    pub returns: ReturnKind,
    pub side: Side,
    /// A change that spans more than this many usual spacings is a gap.
    pub gap_multiple: u32,
    pub hours: Option<Hours>,
    pub splits: Vec<Split>,
    pub daily_reset: Option<DailyTime>,
    /// When a day ends for a series without `hours`.
    pub day_ends: Option<DailyTime>,
    /// Losses before this are discarded, and records after `to` are ignored.
    pub from: Time,
    pub to: Time,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            bar: None,
            lateness: Span::SECOND.times(2),
            returns: ReturnKind::Log,
            side: Side::Long,
            gap_multiple: 15,
            hours: None,
            splits: Vec::new(),
            daily_reset: None,
            day_ends: None,
            from: Time::MIN,
            to: Time::MAX,
        }
    }
}

impl Sampling {
    pub fn bar_length(&self, kind: Kind) -> Option<Span> {
        match self.bar {
            Some(Bar::Every(length)) => Some(length),
            None if kind == Kind::Price => Some(Span::MINUTE),
            None | Some(Bar::None) => None,
        }
    }

    /// The length of a bar, if the settings name one.
    pub fn stated_bar(&self) -> Option<Span> {
        self.bar_length(Kind::Return)
    }

    /// Whether a loss is a relative change of price, so that prices must be above zero.
    pub fn is_relative(&self, kind: Kind) -> bool {
        kind == Kind::Price && self.returns != ReturnKind::Difference
    }

    pub fn calendar(&self, kind: Kind) -> Calendar<'_> {
        match (&self.hours, &self.day_ends, &self.daily_reset) {
            (Some(hours), ..) => Calendar::Hours(hours),
            (_, Some(end), _) => Calendar::DayEnds(end),
            (.., Some(reset)) if kind == Kind::CumulativePnl => Calendar::Reset(reset),
            _ => Calendar::Utc,
        }
    }

    /// Undoes [`Self::additive_change`].
    pub fn loss_of(&self, kind: Kind, change: f64) -> f64 {
        self.side.loss(if kind == Kind::Price && self.returns == ReturnKind::Simple { change.exp_m1() } else { change })
    }

    /// The change behind `loss`, in a form that adds up over time: a relative change of price is logarithmic.
    #[inline]
    pub fn additive_change(&self, kind: Kind, loss: f64) -> f64 {
        let change = self.side.loss(loss);
        if kind == Kind::Price && self.returns == ReturnKind::Simple {
            change.max(-1.0 + 1e-15).ln_1p()
        } else {
            change
        }
    }

    /// [`Self::additive_change`] for each of `losses`.
    pub fn make_additive(&self, kind: Kind, losses: &mut [f64]) {
        losses.iter_mut().for_each(|loss| *loss = self.additive_change(kind, *loss));
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Bar {
    None,
    Every(Span),
}

impl FromStr for Bar {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            _ if text == "none" => Ok(Self::None),
            Ok(Span::ZERO) => Err("a bar cannot be empty: write \"none\" for no bars".to_owned()),
            Ok(length) => Ok(Self::Every(length)),
            Err(error) => Err(format!("{error}, or \"none\"")),
        }
    }
}

impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Every(length) => length.fmt(f),
        }
    }
}

impl TryFrom<String> for Bar {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Bar> for String {
    fn from(bar: Bar) -> Self {
        bar.to_string()
    }
}

/// How two prices make a return.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReturnKind {
    Log,
    Simple,
    /// For yields, spreads and prices that can be negative.
    Difference,
}

impl ReturnKind {
    pub fn between(self, earlier: f64, later: f64) -> f64 {
        match self {
            Self::Log if (later / earlier).is_normal() => (later / earlier).ln(),
            Self::Log => later.ln() - earlier.ln(),
            Self::Simple => ((later - earlier) / earlier).min(MAX_MAGNITUDE),
            Self::Difference => later - earlier,
        }
    }

    /// The price from which `change` led to `later`.
    pub fn before(self, later: f64, change: f64) -> f64 {
        match self {
            Self::Log => later / change.exp(),
            Self::Simple => later / (1.0 + change),
            Self::Difference => later - change,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Long,
    Short,
}

impl Side {
    /// No change gives 0, never −0.
    pub fn loss(self, change: f64) -> f64 {
        match self {
            Self::Long => 0.0 - change,
            Self::Short => 0.0 + change,
        }
    }
}

macro_rules! parsed_by_name {
    ($($choice:ty),*) => {$(
        impl FromStr for $choice {
            type Err = serde::de::value::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::deserialize(serde::de::value::StrDeserializer::new(text))
            }
        }
    )*};
}
parsed_by_name!(ReturnKind, Side);
