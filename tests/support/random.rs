//! The tests' random numbers. They are SplitMix64's, so that a seed means the same case for ever.
#![allow(dead_code, reason = "each test uses a part")]

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// It is zero if `bound` is.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound.max(1) as u64) as usize
    }

    /// Both ends are included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        low + self.below((high - low + 1) as usize) as i64
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn try_pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len())).cloned()
    }

    /// A range within `0..len`, sometimes empty.
    pub fn range(&mut self, len: usize, longest: usize) -> std::ops::Range<usize> {
        let start = self.below(len);
        start..len.min(start + self.below(longest + 1))
    }

    pub fn word<'a>(&mut self, words: &'a str) -> &'a str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut items: Vec<usize> = (0..len).collect();
        (1..len).for_each(|last| items.swap(last, self.below(last + 1)));
        items
    }

    /// `count` numbers below `len`, in order.
    pub fn choose(&mut self, len: usize, count: usize) -> Vec<usize> {
        let mut chosen = self.permutation(len)[..count].to_vec();
        chosen.sort_unstable();
        chosen
    }

    pub fn subset(&mut self, len: usize) -> Vec<usize> {
        (0..len).filter(|_| self.one_in(2)).collect()
    }
}
