//! Numbers as programs, vendors and spreadsheets write them.

use serde::{Deserialize, Serialize};

/// A plain decimal number such as `-1.5e-3`, rounded correctly. NaN and infinity are not numbers.
#[inline]
pub fn parse_number(text: impl AsRef<[u8]>) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite())
}

/// What separates the whole part of a number from its fraction. The other mark may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
    /// A bond price such as `99-16`, `99-16+` or `99'162`, whose fraction is in 32nds and eighths of those.
    #[serde(rename = "32nds")]
    ThirtySeconds,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Number {
    pub value: f64,
    /// The cell ended in `%` or `bp`, which `value` already accounts for.
    pub has_unit: bool,
}

const MISSING: &[&str] =
    &["", ".", "-", "--", "—", "–", "null", "none", "nan", "na", "n/a", "n.a.", "nd", "#n/a", "<na>"];
/// What may follow the digits, and the power of ten that it stands for.
const SUFFIXES: &[(&str, i8)] = &[
    ("%", -2),
    ("bps", -4),
    ("bp", -4),
    ("k", 3),
    ("K", 3),
    ("MM", 6),
    ("mm", 6),
    ("m", 6),
    ("mn", 6),
    ("M", 6),
    ("bn", 9),
];
const CURRENCY_SIGNS: &[char] = &['$', '€', '£', '¥', '₹', '₩', '₽', '₿'];
const CURRENCY_CODES: &[&str] =
    &["USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY", "HKD", "INR", "SEK", "US$", "R$"];

/// Whether a cell is one of the usual ways to say that there is no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    !cell.ends_with(|last: char| last.is_ascii_digit())
        && (MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(cell)) || cell.starts_with("#N/A "))
}

/// The middle of a quote. Vendors write an empty side of the book as zero, and then there is none.
pub(crate) fn mid(bid: f64, ask: f64) -> Option<f64> {
    (bid != 0.0 && ask != 0.0).then(|| bid.midpoint(ask))
}

/// A cell as a number with either decimal mark.
pub(crate) fn with_any_mark(cell: &str) -> Option<Number> {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell))
}

pub(crate) fn is_number(cell: &str) -> bool {
    with_any_mark(cell).is_some()
}

/// The sign or code of a currency that a cell or a name holds.
pub(crate) fn currency(text: &str) -> Option<&str> {
    let code = || CURRENCY_CODES.iter().copied().find(|code| text.contains(code));
    if parse_number(text).is_some() { None } else { text.matches(CURRENCY_SIGNS).next().or_else(code) }
}

impl DecimalMark {
    pub(crate) const DOUBT: &str =
        "its mark could be a decimal mark or group thousands: give --decimal point or --decimal comma";

    /// Also reads `$1,234.50`, `(12.5)`, `12.5-`, `1.2%`, `15bp` and `34.5k`.
    #[inline]
    pub(crate) fn parse(self, cell: &str) -> Option<Number> {
        match self {
            Self::Point if let Some(value) = parse_number(cell) => Some(Number { value, has_unit: false }),
            Self::Comma if ends_in_fraction(cell) => None,
            Self::ThirtySeconds => thirty_seconds(cell).map(|value| Number { value, has_unit: false }),
            _ => self.parse_decorated(cell),
        }
    }

    /// The mark that a cell must have, if it reads with one and not with the other.
    pub(crate) fn shown_by(cell: &str) -> Option<Self> {
        match (Self::Point.parse(cell), Self::Comma.parse(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    fn parse_decorated(self, cell: &str) -> Option<Number> {
        let minus = ['-', '−', '–'];
        let (mut rest, mut signs, mut power) = (cell, 0, 0);
        loop {
            rest = rest.trim_matches(|symbol: char| symbol.is_whitespace() || CURRENCY_SIGNS.contains(&symbol));
            let bracketed = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            if let Some(inner) = bracketed.or(rest.strip_prefix(minus)).or(rest.strip_suffix(minus)) {
                (rest, signs) = (inner, signs + 1);
            } else if power == 0
                && let Some(found) = without_suffix(rest)
            {
                (rest, power) = found;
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
        if power != 0 {
            plain += &format!("e{power}");
        }
        parse_number(&plain).map(|size| Number { value: if signs == 1 { -size } else { size }, has_unit: power < 0 })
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

fn without_suffix(text: &str) -> Option<(&str, i8)> {
    SUFFIXES.iter().find_map(|&(suffix, power)| Some((text.strip_suffix(suffix)?, power)))
}

fn thirty_seconds(cell: &str) -> Option<f64> {
    let (whole, fraction) = cell.split_once(['-', '\'']).unwrap_or((cell, "00"));
    let (parts, eighths) = fraction.split_at_checked(2)?;
    let eighths = match eighths {
        "" => 0,
        "+" => 4,
        digit => digit.parse::<u8>().ok().filter(|&eighths| eighths < 8)?,
    };
    let parts = parts.parse::<u8>().ok().filter(|&parts| parts < 32)?;
    Some(f64::from(whole.parse::<u32>().ok()?) + (f64::from(parts) + f64::from(eighths) / 8.0) / 32.0)
}

fn without_currency_code(text: &str) -> Option<&str> {
    CURRENCY_CODES.iter().find_map(|code| text.strip_prefix(code).or(text.strip_suffix(code)))
}
