//! Decimal numbers of a usual length, read eight characters at a time and with no branch on their sign.

use super::eight::ONES;

const ZEROS: u64 = ONES * b'0' as u64;
const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// `None` unless the text is 4 to 16 digits, of which one may be a point, after a minus sign or none.
#[inline(always)]
pub fn parse(text: &[u8]) -> Option<f64> {
    let is_negative = *text.first()? == b'-';
    let text = &text[usize::from(is_negative)..];
    let (digits, places) = match text.len() {
        len @ 4..=8 => {
            // The two halves agree where they overlap.
            let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes) ^ ZEROS as u32);
            word(half(text.last_chunk()?) << 32 | half(text.first_chunk()?) << (64 - 8 * len))?
        }
        len @ 9..=16 => {
            let whole = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes) ^ ZEROS;
            match (word(whole(text.first_chunk()?) << (128 - 8 * len))?, word(whole(text.last_chunk()?))?) {
                ((head, None), (tail, places @ Some(_))) => (head * 10_000_000 + tail, places),
                ((head, places), (tail, None)) => (head * 100_000_000 + tail, places.map(|places| places + 8)),
                _ => return None,
            }
        }
        _ => return None,
    };
    // With a point there are at most 15 digits, so both numbers are exact and the quotient is rounded once.
    let size = digits as i64 as f64 / POWERS[places.unwrap_or(0)];
    Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
}

/// Takes a digit's value in each byte, the last one highest. Gives their number, and how many follow a point.
#[inline(always)]
fn word(mut digits: u64) -> Option<(u64, Option<usize>)> {
    let others = (digits.wrapping_add(ONES * 0x76) | digits) & (ONES << 7);
    let mut places = None;
    if others != 0 {
        let point = others >> 7;
        digits ^= point * u64::from(b'.' ^ b'0');
        if !point.is_power_of_two() || digits & (point * 0xff) != 0 {
            return None;
        }
        // The digits before the point move up into its place.
        digits += (digits & (point - 1)) * 255;
        places = Some(7 - point.trailing_zeros() as usize / 8);
    }
    // Neighbours join: digits into pairs, those into fours, and those into one number.
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, places))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, seq::IndexedRandom};

    use super::*;
    use crate::record::parse_number;

    #[test]
    fn short_numbers_have_the_bits_that_the_standard_library_gives() {
        let (mut random, mut taken) = (crate::sim::generator(3), 0);
        for _ in 0..200_000 {
            let mut text: Vec<char> = (0..random.random_range(1..19)).map(|_| random.random_range('0'..='9')).collect();
            for _ in 0..random.random_range(0..3) {
                let mark =
                    *['.', '.', '.', '.', '-', '+', 'e', '/', ':', ' ', 'é', '\u{1e}'].choose(&mut random).unwrap();
                text.insert(random.random_range(0..=text.len()), mark);
            }
            let text: String = ["", "-"].choose(&mut random).unwrap().chars().chain(text).collect();
            let expected = text.parse::<f64>().ok().filter(|number| number.is_finite());
            assert_eq!(parse_number(&text).map(f64::to_bits), expected.map(f64::to_bits), "{text}");
            taken += usize::from(parse(text.as_bytes()).is_some());
        }
        assert!(taken > 50_000);
    }
}
