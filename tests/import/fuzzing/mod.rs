//! What the fuzzers in `fuzz/` share with the seeded tests: ways to damage each form, and what must survive it.

mod binary;
mod text;
mod trial;

pub use binary::mend_checksums;
pub use trial::{Reached, trial};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    StableHlo,
    Hlo,
    Bytecode,
    Exported,
    Saved,
}

/// Changes bytes blindly, and perhaps their number.
pub type Scramble<'a> = &'a mut dyn FnMut(&mut Vec<u8>, &mut Random);

impl Form {
    /// Makes one change. Most keep to the form's syntax, so as to reach the checks and the compiler behind it.
    pub fn mutate(self, file: &mut Vec<u8>, random: &mut Random, scramble: Scramble<'_>) {
        let changed = match self {
            _ if random.below(16) == 0 => None,
            Self::StableHlo | Self::Hlo => text::mutate(file, self, random),
            Self::Bytecode => binary::mutate_bytecode(file, random, scramble),
            Self::Exported => binary::mutate_exported(file, random, scramble),
            Self::Saved => binary::mutate_saved(file, random, scramble),
        };
        if changed.is_none() {
            scramble(file, random);
        }
    }
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// It is zero if `bound` is.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound.max(1) as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len())).cloned()
    }

    /// A number close to `old`, a small one, or one at the edge of some type.
    pub fn number_near(&mut self, old: i64) -> i64 {
        let step = self.below(3) as i64 - 1;
        match self.below(10) {
            0..=2 => old.wrapping_add(step | 1),
            3..=5 => self.below(5) as i64,
            6 => self.below(70) as i64,
            7 => -(self.below(4) as i64),
            _ => {
                let edge = 1_i64 << [7, 8, 12, 15, 16, 24, 30, 31, 31, 32, 47, 49, 62, 63, 63][self.below(15)];
                edge.wrapping_mul([1, 1, -1][self.below(3)]).wrapping_add(step)
            }
        }
    }
}
