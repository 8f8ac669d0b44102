//! The largest losses of a window, split at VaR, which leave in the order they came.

use super::sum::Sum;

const TAIL: usize = 0;
/// Holds its losses negated, so that both heaps have their smallest key on top.
const RESERVE: usize = 1;

#[derive(Debug, Clone, Copy)]
struct Node {
    key: f64,
    slot: u32,
}

#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    arrival: u64,
    heap: u32,
    position: u32,
}

/// Two binary heaps that meet at VaR, and a circular queue that finds each candidate in them.
#[derive(Debug, Clone, Default)]
pub struct Candidates {
    heaps: [Vec<Node>; 2],
    queue: Vec<Slot>,
    front: usize,
    tail_sum: Sum,
}

impl Candidates {
    pub fn len(&self) -> usize {
        self.heaps[TAIL].len() + self.heaps[RESERVE].len()
    }

    pub fn oldest(&self) -> Option<u64> {
        (self.len() > 0).then(|| self.queue[self.front].arrival)
    }

    /// Each candidate's arrival and loss.
    pub fn oldest_first(&self) -> Vec<(u64, f64)> {
        let (newer, older) = self.queue.split_at(self.front);
        let entry = |slot: &Slot| {
            let key = self.heaps[slot.heap as usize][slot.position as usize].key;
            (slot.arrival, if slot.heap as usize == TAIL { key } else { -key })
        };
        older.iter().chain(newer).take(self.len()).map(entry).collect()
    }

    /// Replaces the candidates by `entries`, oldest first, with room for `capacity` in all.
    pub fn refill(&mut self, entries: &[(u64, f64)], tail_len: usize, capacity: usize) {
        let mut nodes: Vec<Node> = (0..).zip(entries).map(|(slot, entry)| Node { key: entry.1, slot }).collect();
        // A sorted array is a heap, and trending input arrives nearly sorted.
        nodes.sort_unstable_by(|left, right| left.key.total_cmp(&right.key));
        let (reserve, tail) = nodes.split_at(nodes.len() - tail_len);
        self.heaps = [Vec::with_capacity(tail_len + 1), Vec::with_capacity(capacity - tail_len)];
        self.heaps[TAIL].extend(tail);
        self.heaps[RESERVE].extend(reserve.iter().rev().map(|node| Node { key: -node.key, ..*node }));
        self.queue = vec![Slot::default(); capacity];
        self.front = 0;
        for (heap, nodes) in (0..).zip(&self.heaps) {
            for (position, node) in (0..).zip(nodes) {
                self.queue[node.slot as usize] = Slot { arrival: entries[node.slot as usize].0, heap, position };
            }
        }
        self.sum_afresh();
    }

    pub fn insert(&mut self, arrival: u64, loss: f64, tail_len: usize) {
        if self.len() == self.queue.len() {
            self.widen_queue();
        }
        let slot = self.wrap(self.front + self.len());
        self.queue[slot].arrival = arrival;
        let node = Node { key: loss, slot: slot as u32 };
        let (tail, reserve) = (&self.heaps[TAIL], &self.heaps[RESERVE]);
        if tail.len() < tail_len {
            if reserve.first().is_some_and(|best| loss < -best.key) {
                self.push(RESERVE, negated(node));
            } else {
                self.tail_sum.add(loss);
                self.push(TAIL, node);
            }
        } else if loss > tail[0].key {
            let displaced = tail[0];
            self.tail_sum.add(loss);
            self.tail_sum.add(-displaced.key);
            self.sink(TAIL, 0, node);
            self.push(RESERVE, negated(displaced));
        } else {
            self.push(RESERVE, negated(node));
        }
    }

    pub fn remove_oldest(&mut self) {
        let Slot { heap, position, .. } = self.queue[self.front];
        self.front = self.wrap(self.front + 1);
        let node = self.remove(heap as usize, position as usize);
        if heap as usize == TAIL {
            self.tail_sum.add(-node.key);
        }
    }

    /// Tops the tail up to `tail_len`, and returns its least loss and its total excess over that.
    pub fn var_and_excess(&mut self, tail_len: usize) -> (f64, f64) {
        while self.heaps[TAIL].len() < tail_len {
            let node = negated(self.remove(RESERVE, 0));
            self.tail_sum.add(node.key);
            self.push(TAIL, node);
        }
        if self.tail_sum.has_residue() {
            self.sum_afresh();
        }
        // Adding zero turns −0 into 0, so that the result does not depend on which of two equal losses is on top.
        let var = self.heaps[TAIL][0].key + 0.0;
        (var, self.tail_sum.excess_over(var, tail_len).max(0.0))
    }

    fn sum_afresh(&mut self) {
        self.tail_sum = Sum::of(self.heaps[TAIL].iter().map(|node| node.key));
    }

    #[cold]
    fn widen_queue(&mut self) {
        let (entries, tail_len) = (self.oldest_first(), self.heaps[TAIL].len());
        self.refill(&entries, tail_len, entries.len() + entries.len() / 4 + 8);
    }

    fn wrap(&self, slot: usize) -> usize {
        if slot >= self.queue.len() { slot - self.queue.len() } else { slot }
    }

    fn push(&mut self, heap: usize, node: Node) {
        self.heaps[heap].push(node);
        self.lift(heap, self.heaps[heap].len() - 1, node);
    }

    fn remove(&mut self, heap: usize, position: usize) -> Node {
        let removed = self.heaps[heap].swap_remove(position);
        match self.heaps[heap].get(position) {
            Some(&moved) if moved.key < removed.key => self.lift(heap, position, moved),
            Some(&moved) => self.sink(heap, position, moved),
            None => {}
        }
        removed
    }

    fn lift(&mut self, heap: usize, mut position: usize, node: Node) {
        let (nodes, queue) = (&mut self.heaps[heap][..], &mut self.queue[..]);
        while position > 0 && node.key < nodes[(position - 1) / 2].key {
            let parent = (position - 1) / 2;
            place(nodes, queue, heap, position, nodes[parent]);
            position = parent;
        }
        place(nodes, queue, heap, position, node);
    }

    fn sink(&mut self, heap: usize, mut position: usize, node: Node) {
        let (nodes, queue) = (&mut self.heaps[heap][..], &mut self.queue[..]);
        while 2 * position + 1 < nodes.len() {
            let left = 2 * position + 1;
            let child = left + usize::from(left + 1 < nodes.len() && nodes[left + 1].key < nodes[left].key);
            if nodes[child].key >= node.key {
                break;
            }
            place(nodes, queue, heap, position, nodes[child]);
            position = child;
        }
        place(nodes, queue, heap, position, node);
    }
}

#[inline]
fn place(nodes: &mut [Node], queue: &mut [Slot], heap: usize, position: usize, node: Node) {
    nodes[position] = node;
    let slot = &mut queue[node.slot as usize];
    (slot.heap, slot.position) = (heap as u32, position as u32);
}

fn negated(node: Node) -> Node {
    Node { key: -node.key, ..node }
}
