//! A stable counting sort.

/// Items in order of their small keys, and otherwise in the order in which they came.
pub struct Groups<T> {
    pub items: Vec<T>,
    /// Where each key's items begin, and where one more key's would.
    starts: Vec<u32>,
}

impl<T: Copy> Groups<T> {
    /// Every key is below `keys`.
    pub fn of(keys: usize, keyed: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; keys + 2];
        keyed.clone().for_each(|(key, _)| starts[key + 2] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = keyed.clone().next().map_or(Vec::new(), |(_, any)| vec![any; total as usize]);
        // Each key's start is one place too far on, and ends up as the next key's.
        keyed.for_each(|(key, item)| {
            items[starts[key + 1] as usize] = item;
            starts[key + 1] += 1;
        });
        Self { items, starts }
    }

    /// The items with a key in that range.
    pub fn with(&self, keys: std::ops::Range<usize>) -> &[T] {
        &self.items[self.starts[keys.start] as usize..self.starts[keys.end] as usize]
    }
}
