//! A mixing desk's graph: tasks of several kinds, whose costs differ and change from block to block.
//!
//! Each of 64 tracks is a clip and up to eight effects. The tracks feed eight buses and four reverbs, and those the master.

use super::Random;

const TRACKS: usize = 64;

/// What a task does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Clip,
    Delay,
    Equaliser,
    Compressor,
    Saturator,
    /// It gathers four blocks, and transforms them in the fourth.
    Convolver,
    Reverb,
    Sum,
}

pub struct Mix {
    pub kinds: Vec<Kind>,
    /// Each task's predecessors, which all have lower ids.
    pub predecessors: Vec<Vec<usize>>,
}

impl Mix {
    pub fn new() -> Self {
        use Kind::*;
        let (mut mix, mut random) = (Self { kinds: Vec::new(), predecessors: Vec::new() }, Random(7));
        let mut tracks = Vec::new();
        for _ in 0..TRACKS {
            let mut kinds = vec![Clip];
            for _ in 0..=random.below(8) {
                kinds.push([Delay, Equaliser, Compressor, Saturator, Convolver][random.below(5)]);
            }
            tracks.push(mix.add_chain(Vec::new(), &kinds));
        }
        let mut buses: Vec<_> = tracks.chunks(8).map(|group| mix.add_chain(group.into(), &[Sum, Compressor])).collect();
        for send in 0..4 {
            buses.push(mix.add_chain(tracks.iter().copied().skip(send).step_by(4).collect(), &[Sum, Reverb]));
        }
        mix.add_chain(buses, &[Sum, Equaliser, Compressor]);
        mix
    }

    /// Adds tasks that follow one another, and returns the last.
    fn add_chain(&mut self, mut inputs: Vec<usize>, kinds: &[Kind]) -> usize {
        for &kind in kinds {
            self.predecessors.push(std::mem::replace(&mut inputs, vec![self.kinds.len()]));
            self.kinds.push(kind);
        }
        self.kinds.len() - 1
    }

    /// A task's mean cost in nanoseconds: about what its kind takes for 256 stereo frames.
    pub fn mean_cost(&self, task: usize) -> u32 {
        match self.kinds[task] {
            Kind::Clip => 200,
            Kind::Delay => 1_000,
            Kind::Equaliser => 3_000,
            Kind::Compressor => 4_000,
            Kind::Saturator => 5_000,
            Kind::Convolver => 6_000,
            Kind::Reverb => 8_000,
            Kind::Sum => 100 * self.predecessors[task].len() as u32,
        }
    }

    /// Whether the convolvers do their work in this block.
    pub fn is_heavy(block: usize) -> bool {
        block % 4 == 3
    }

    /// A task's cost in one block, which is from half to one and a half times what is usual for such a block.
    pub fn varying_cost(&self, task: usize, block: usize) -> u32 {
        let usual = match self.kinds[task] {
            Kind::Convolver if Self::is_heavy(block) => self.mean_cost(task) * 37 / 10,
            Kind::Convolver => self.mean_cost(task) / 10,
            _ => self.mean_cost(task),
        };
        usual * (50 + Random((block << 16 | task) as u64).below(101) as u32) / 100
    }
}
