//! Searches of a few bytes, eight at a time. Cells and fields are too short for `memchr` to pay.

pub const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The position of the next `byte`, or the end.
#[inline(always)]
pub fn find(bytes: &[u8], at: usize, byte: u8) -> usize {
    first_of(bytes, at, [byte], 0)
}

/// The position of the next byte that is `wanted`, or is below `least`, which is at most 128. Or else the end.
#[inline(always)]
pub fn first_of<const N: usize>(bytes: &[u8], mut at: usize, wanted: [u8; N], least: u8) -> usize {
    // Marks the first byte that is below the limit, and perhaps later ones.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    while let Some(word) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes) {
        let marks =
            wanted.iter().fold(below(word, least), |marks, &byte| marks | below(word ^ (ONES * u64::from(byte)), 1));
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    bytes[at..]
        .iter()
        .position(|byte| wanted.iter().any(|it| it == byte) || *byte < least)
        .map_or(bytes.len(), |offset| at + offset)
}
