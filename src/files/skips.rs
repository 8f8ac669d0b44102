//! When so many rows were skipped for one reason that the rest cannot stand for the file.

use anyhow::{Result, bail};

use crate::record::Reason;

/// The share of all rows that one reason may cost.
const MOST_SKIPPED: f64 = 0.02;

/// `skipped` has the count for each reason, beside `accepted` records.
pub fn refuse_many_skips(skipped: impl Iterator<Item = (Reason, u64)> + Clone, accepted: u64) -> Result<()> {
    let all = accepted + skipped.clone().map(|(_, count)| count).sum::<u64>();
    for (reason, count) in skipped {
        let (least, advice) = match reason {
            // These lose nothing, or only what the settings leave out.
            Reason::Duplicate | Reason::OutsideHours => continue,
            // A footer can be a dozen lines that are no rows.
            Reason::Malformed => (20, "mend them"),
            Reason::Conflict => (
                3,
                "give --bar 1d or the like to sum the rows of each period, --series-column if they are of several series, \
                 or --zone if the clocks went back",
            ),
            Reason::BadTime => (5, "say how times are written with --time-format"),
            Reason::BadValue => (5, "give --decimal, or --missing for a word that stands for no value"),
            Reason::NonPositivePrice => (5, "give --kind return or --kind pnl, --returns difference, or --missing 0"),
            Reason::Late => (5, "give the file's path and not a pipe, so that its rows can be sorted"),
            _ => (5, "mend them"),
        };
        if count >= least && count as f64 > MOST_SKIPPED * all as f64 {
            bail!(
                "{count} of {all} records were skipped as {}, which is too many to trust the rest: {advice}, or go on \
                 without them with --allow-skips",
                reason.name()
            );
        }
    }
    Ok(())
}
