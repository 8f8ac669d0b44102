//! From a series' name to its position.

use foldhash::HashMap;
use smol_str::SmolStr;

/// Most names fit in two words, which are hashed and compared in a few instructions.
type Packed = (u64, u64);

#[derive(Debug, Default)]
pub struct Index {
    short: HashMap<Packed, u32>,
    long: HashMap<SmolStr, u32>,
    /// By position. No name packs to zeros, which stand for a long one.
    packed: Vec<Packed>,
    names: Vec<SmolStr>,
}

impl Index {
    pub fn get(&self, name: &str) -> Option<u32> {
        self.get_near(name, 0)
    }

    /// Files and polls mostly go round their series in one order, or stay on one, which spares a trip to the table.
    #[inline(always)]
    pub fn get_near(&self, name: &str, last: u32) -> Option<u32> {
        let mut guesses = [last.wrapping_add(1), last].into_iter();
        match packed(name.as_bytes()) {
            Some(words) => guesses
                .find(|&guess| self.packed.get(guess as usize) == Some(&words))
                .or_else(|| self.short.get(&words).copied()),
            None => guesses
                .find(|&guess| self.names.get(guess as usize).is_some_and(|known| known == name))
                .or_else(|| self.long.get(name).copied()),
        }
    }

    /// Gives a new name the next position.
    pub fn push(&mut self, name: &SmolStr) {
        self.packed.push(packed(name.as_bytes()).unwrap_or_default());
        self.names.push(name.clone());
        self.enter(self.names.len() - 1);
    }

    /// The last name takes the position of the one that goes.
    pub fn swap_remove(&mut self, name: &str) -> Option<u32> {
        let position = match packed(name.as_bytes()) {
            Some(words) => self.short.remove(&words),
            None => self.long.remove(name),
        }?;
        self.packed.swap_remove(position as usize);
        self.names.swap_remove(position as usize);
        self.enter(position as usize);
        Some(position)
    }

    fn enter(&mut self, position: usize) {
        match self.packed.get(position) {
            Some((0, 0)) => self.long.insert(self.names[position].clone(), position as u32),
            Some(&words) => self.short.insert(words, position as u32),
            None => None,
        };
    }
}

/// The length, and pieces from both ends that between them cover every byte.
#[inline(always)]
fn packed(name: &[u8]) -> Option<Packed> {
    let len = name.len();
    let (head, tail) = match len {
        1..4 => (u64::from(name[0]) << 8 | u64::from(name[len / 2]), name[len - 1].into()),
        4..8 => (u32::from_le_bytes(*name.first_chunk()?).into(), u32::from_le_bytes(*name.last_chunk()?).into()),
        8..16 => (u64::from_le_bytes(*name.first_chunk()?), u64::from_le_bytes(*name.last_chunk()?) >> 8),
        _ => return None,
    };
    Some((head, tail << 8 | len as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_one_byte_or_in_length_are_told_apart() {
        let with_one_b =
            |len: usize| (0..=len).map(move |at| (0..len).map(|i| if i == at { 'b' } else { 'a' }).collect());
        let (mut names, mut index): (Vec<SmolStr>, _) = ((1..30).flat_map(with_one_b).collect(), Index::default());
        names.iter().for_each(|name| index.push(name));
        while !names.is_empty() {
            for (name, position) in names.iter().zip(0u32..) {
                for last in [position.wrapping_sub(1), position, position + 1] {
                    assert_eq!(index.get_near(name, last), Some(position));
                }
            }
            let position = names.len() / 3;
            let gone = names.swap_remove(position);
            assert_eq!(
                (index.swap_remove(&gone), index.get_near(&gone, position as u32)),
                (Some(position as u32), None)
            );
        }
    }
}
