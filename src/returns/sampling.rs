//! The settings that decide which losses a series' records give.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{DailyReset, Hours, Split};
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
    pub daily_reset: Option<DailyReset>,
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
            from: Time::MIN,
            to: Time::MAX,
        }
    }
}

impl Sampling {
    #[inline]
    pub fn bar_length(&self, kind: Kind) -> Option<Span> {
        match self.bar {
            Some(Bar::Every(length)) => Some(length),
            None if kind == Kind::Price => Some(Span::MINUTE),
            None | Some(Bar::None) => None,
        }
    }

    /// The money made per unit held long, for a loss that these settings gave.
    pub fn unit_gain(&self, kind: Kind, loss: f64) -> f64 {
        let change = self.side.loss(loss);
        if kind == Kind::Price && self.returns == ReturnKind::Log { change.exp_m1() } else { change }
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ReturnKind {
    Log,
    Simple,
    /// For yields, spreads and prices that can be negative.
    Difference,
}

impl ReturnKind {
    #[inline]
    pub fn between(self, earlier: f64, later: f64) -> f64 {
        match self {
            Self::Log if (later / earlier).is_normal() => (later / earlier).ln(),
            Self::Log => later.ln() - earlier.ln(),
            Self::Simple => ((later - earlier) / earlier).min(MAX_MAGNITUDE),
            Self::Difference => later - earlier,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Long,
    Short,
}

impl Side {
    /// No change gives 0, never −0.
    #[inline]
    pub fn loss(self, change: f64) -> f64 {
        match self {
            Self::Long => 0.0 - change,
            Self::Short => 0.0 + change,
        }
    }
}
