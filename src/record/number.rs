//! Numbers as programs, vendors and spreadsheets write them.

use serde::{Deserialize, Serialize};

use super::short_number;

/// A plain decimal number such as `-1.5e-3`, rounded correctly. NaN and infinity are not numbers.
#[inline(always)]
pub fn parse_number(text: impl AsRef<[u8]>) -> Option<f64> {
    match short_number::parse(text.as_ref()) {
        None => fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite()),
        number => number,
    }
}

/// What separates the whole part of a number from its fraction. The other mark may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Number {
    pub value: f64,
    /// The cell had a percent sign, which `value` already accounts for.
    pub percent: bool,
}

const MISSING: &[&str] =
    &["", ".", "-", "--", "—", "–", "null", "none", "nan", "na", "n/a", "n.a.", "nd", "#n/a", "<na>"];
const CURRENCY_SIGNS: &[char] = &['$', '€', '£', '¥', '₹', '₩', '₽', '₿'];
const CURRENCY_CODES: &[&str] =
    &["USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY", "HKD", "INR", "SEK", "US$", "R$"];

/// Whether a cell is one of the usual ways to say that there is no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    !cell.ends_with(|last: char| last.is_ascii_digit())
        && (MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(cell)) || cell == "#N/A N/A")
}

impl DecimalMark {
    /// Also reads `$1,234.50`, `(12.5)`, `12.5-` and `1.2%`.
    #[inline(always)]
    pub(crate) fn parse(self, cell: &str) -> Option<Number> {
        match self {
            Self::Point if let Some(value) = parse_number(cell) => Some(Number { value, percent: false }),
            Self::Comma if ends_in_fraction(cell) => None,
            _ => self.parse_decorated(cell),
        }
    }

    fn parse_decorated(self, cell: &str) -> Option<Number> {
        let minus = ['-', '−', '–'];
        let (mut rest, mut signs, mut percent) = (cell, 0, false);
        loop {
            rest = rest.trim_matches(|symbol: char| symbol.is_whitespace() || CURRENCY_SIGNS.contains(&symbol));
            let bracketed = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            if let Some(inner) = bracketed.or(rest.strip_prefix(minus)).or(rest.strip_suffix(minus)) {
                (rest, signs) = (inner, signs + 1);
            } else if let Some(inner) = rest.strip_suffix('%').filter(|_| !percent) {
                (rest, percent) = (inner, true);
            } else if let Some(inner) = without_currency_code(rest) {
                rest = inner;
            } else {
                break;
            }
        }
        let mut plain = self.without_grouping(rest.strip_prefix('+').unwrap_or(rest))?;
        if signs > 1 || !plain.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return None;
        }
        // Moving the point in the text gives exactly the number that the fraction, written out, would.
        if percent {
            plain.push_str("e-2");
        }
        parse_number(&plain).map(|size| Number { value: if signs == 1 { -size } else { size }, percent })
    }

    /// `None` unless the groups are whole thousands (or Indian lakhs), so that `1,5` is never fifteen.
    fn without_grouping(self, digits: &str) -> Option<String> {
        let (decimal, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
        let groups: Vec<&str> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        if let [first, middle @ .., last] = &groups[..] {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            let digits_only = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
            if !(leads && digits_only && last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3))) {
                return None;
            }
        }
        Some(if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) })
    }
}

/// Whether it ends in a point and digits that cannot be a group of three.
fn ends_in_fraction(cell: &str) -> bool {
    let before_digits = cell.trim_end_matches(|symbol: char| symbol.is_ascii_digit());
    before_digits.ends_with('.') && cell.len() - before_digits.len() != 3
}

fn without_currency_code(text: &str) -> Option<&str> {
    CURRENCY_CODES.iter().find_map(|code| text.strip_prefix(code).or(text.strip_suffix(code)))
}
