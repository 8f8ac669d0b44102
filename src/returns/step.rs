//! What a record, or the passing of time, leads to.

use crate::{
    record::Rejection,
    stats::forecast::Marks,
    time::{Span, Time},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// The record with this time was taken. For a held record this comes later.
    Accepted(Time),
    /// A period has closed.
    Loss(Loss),
    Gap(Gap),
    /// The open period has a new mark.
    Mark,
    Jump(Jump),
    /// The [`Jump`] at this time was a bad print.
    Refuted(Time),
    /// An earlier record, which was held, turned out to be wrong.
    Discarded(Box<Rejection>),
    /// The losses after this time no longer stand.
    Retracted(Time),
    /// The latest period, which closed with the record at `time`, is open again and now ends at `end`.
    Reopened {
        time: Time,
        end: Time,
    },
    Notice(Notice),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Loss {
    pub time: Time,
    pub loss: f64,
    /// Tells its period from the others.
    pub period: Time,
    /// Whether it was reported as a [`Jump`] already.
    pub announced: bool,
    /// The size of the series' usual move before this one, or zero if that is not known yet.
    pub usual_move: f64,
    /// The moves within the period, if it had several records and is at least a day long.
    pub marks: Option<Marks>,
}

impl Loss {
    /// A loss about which nothing more is known.
    pub fn plain(time: Time, loss: f64) -> Self {
        Self { time, loss, period: time, announced: false, usual_move: 0.0, marks: None }
    }
}

/// A loss that spans too long to stand beside the others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gap {
    pub loss: Loss,
    pub since: Time,
    /// A running total went back to about zero on a new day, though no reset is set.
    pub looks_like_reset: bool,
}

/// The loss so far in a period that has not closed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OpenLoss {
    /// Of the latest record.
    pub time: Time,
    pub period: Time,
    pub latest: f64,
    /// The loss that one wrong mark cannot make, or `None` if the period has only one mark.
    pub confirmed: Option<f64>,
    /// The period has had so few records that a shock in it rested on its first.
    pub is_young: bool,
    /// The close that it is measured from, if that lies across a gap.
    pub gap_since: Option<Time>,
    pub announced: bool,
    pub marks: Option<Marks>,
}

/// A suspect price, reported before the next record can confirm it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Jump {
    pub time: Time,
    pub loss: f64,
    /// New shares per old share, if the move looks like a split.
    pub split_ratio: Option<f64>,
}

/// Something about the records that a person should know.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Notice {
    /// The records since that close have been coarser than the horizon.
    Coarser {
        since: Time,
        time: Time,
        spacing: Span,
    },
    /// Records have become finer than a horizon of more than a day, and are now its marks.
    Finer {
        time: Time,
    },
    /// The records are coarser than `bar`, or were until now.
    BarMismatch {
        time: Time,
        spacing: Span,
        bar: Span,
        has_ended: bool,
    },
    /// That many records from `wrong` on were contradicted by the ones after them, and dropped.
    WrongTime {
        time: Time,
        wrong: Time,
        dropped: usize,
    },
    SuspectedSplit {
        time: Time,
        ratio: f64,
    },
}
