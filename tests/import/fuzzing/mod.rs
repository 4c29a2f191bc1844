//! What the fuzzers in `fuzz/` share with the seeded tests: ways to damage each form, and what must survive it.

mod binary;
mod protobuf;
#[path = "../../support/random.rs"]
mod random;
mod text;
mod trial;

pub use binary::mend_checksums;
pub use random::Random;
pub use trial::{Reached, trial};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    StableHlo,
    Hlo,
    Bytecode,
    Exported,
    Saved,
    #[allow(dead_code, reason = "only a build with the importer makes one")]
    Onnx,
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
            Self::Onnx => protobuf::mutate(file, random, scramble),
            Self::Saved => binary::mutate_saved(file, random, scramble),
        };
        if changed.is_none() {
            scramble(file, random);
        }
    }
}

impl Random {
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
