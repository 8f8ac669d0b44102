//! What a column's values are, and in what unit, by its name and the user's options.

use anyhow::{Result, anyhow, bail};

use super::{
    Planner,
    names::{self, Meaning},
};
use crate::record::{Kind, Unit};

impl Planner<'_> {
    /// `None` if neither the user nor the header says. A name that speaks against prices is never overruled unasked.
    pub(super) fn kind(&self, index: usize, among_symbols: bool) -> Result<Option<Kind>> {
        let (options, name) = (self.options, self.label(index));
        let doubt = |advice: &str| Err(anyhow!("{name} {advice}"));
        let meaning = names::meaning(&self.columns[index].name, among_symbols);
        let is_quote = [names::BIDS, names::ASKS].iter().any(|&side| names::is_quote(&self.columns[index].key, side));
        match (meaning, options.kind) {
            (Some(Meaning::Loss), kind) if options.divide_by.is_none() && kind != Some(Kind::Price) => doubt(
                "may count a loss as positive: give --divide-by=-1 if it does, or --divide-by 1 if a loss is negative",
            ),
            (_, Some(kind)) | (Some(Meaning::Kind(kind)), _) => Ok(Some(kind)),
            (Some(Meaning::Loss), _) => Ok(Some(Kind::Pnl)),
            (Some(Meaning::Yield), _) if options.returns_are_set => Ok(Some(Kind::Price)),
            (Some(Meaning::Yield), _) => {
                doubt(&format!("looks like a yield, not a price. {}", self.advice_on_yields()))
            }
            (Some(Meaning::Total), _) => doubt(
                "may be a running total: give --kind cumulative_pnl if it is and does not start again within these rows, \
                 or --kind pnl if each row stands alone. If it starts again, write each row's own P&L instead",
            ),
            (Some(Meaning::CumulativeReturn), _) => doubt(
                "is a cumulative return: give --kind price --add 1, or just --kind price if it begins at 1 or 100",
            ),
            (Some(Meaning::Change), _) => doubt("is a change: give --kind return or --kind pnl"),
            (Some(Meaning::Amount), _) => doubt("is no price: choose another with --column, or give --kind"),
            (None, _) => Ok((is_quote && !among_symbols).then_some(Kind::Price)),
        }
    }

    /// How returns are made is a setting of the series, which only a command line can give beside the file.
    pub(super) fn advice_on_yields(&self) -> String {
        let settings = match self.origin.is_history {
            true => "give --returns difference --side short",
            false => "set returns = \"difference\" and side = \"short\" for the series in the config",
        };
        format!(
            "For yields, whose rise is a bond's loss, {settings}, and give --kind price. For prices, give only --kind price"
        )
    }

    pub(super) fn unit(&self, index: usize, kind: Kind) -> Result<Unit> {
        match (self.options.unit, names::unit(&self.columns[index].name, kind)) {
            (Some(Unit::Percent), Some(Unit::Bps)) => {
                bail!("{} is in basis points by its name, not in percent: give --unit bps", self.label(index))
            }
            (given, named) => Ok(given.or(named).unwrap_or(Unit::Fraction)),
        }
    }
}
