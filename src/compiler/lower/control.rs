//! Lowers loops and branches.

use super::Lowering;
use super::task::{Body, Job, Test, Transfer};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Instruction, Op};
use crate::plan::BufferId;

type Lowered = Result<(Job, Vec<Transfer>), Diagnostic>;

impl<'f> Lowering<'f> {
    /// The loop's results are its state, and so are its regions' parameters.
    pub(super) fn repeat(&mut self, repeat: &'f Instruction, state: &[BufferId]) -> Lowered {
        for region in &repeat.regions {
            region
                .parameters
                .iter()
                .zip(state)
                .for_each(|(parameter, &buffer)| self.stored[parameter.index()] = Some(buffer));
        }
        self.depth += 1;
        let (test, body) = match (&repeat.op, &repeat.regions[..]) {
            (&Op::For { trips }, [body]) => {
                let trip = body.parameters[state.len()];
                let lowered = self.block(body, state)?;
                // The trip's number has a buffer only if the body has asked for one.
                let counter = self.stored[trip.index()].map(|_| self.whole_view(trip));
                (Test::Counted { trips, counter }, lowered)
            }
            (_, regions) => {
                let body = self.block(&regions[1], state)?;
                (self.condition(&regions[0])?, body)
            }
        };
        self.depth -= 1;
        let transfers = repeat.operands.iter().zip(state).map(|(&initial, &to)| self.transfer(initial, to)).collect();
        Ok((Job::While { test, body }, transfers))
    }

    fn condition(&mut self, condition: &'f Block) -> Result<Test, Diagnostic> {
        let mut flag = None;
        let body = self.block_ending(condition, |lowering| {
            flag = Some(lowering.whole_view(condition.results[0]));
            Vec::new()
        })?;
        Ok(Test::Condition { body, flag: flag.expect("every block has an end") })
    }

    pub(super) fn case(&mut self, case: &'f Instruction, results: &[BufferId]) -> Lowered {
        let selector = self.whole_view(case.operands[0]);
        self.depth += 1;
        let branches =
            case.regions.iter().map(|branch| self.block(branch, results)).collect::<Result<Vec<Body>, _>>()?;
        self.depth -= 1;
        // A result that some branch passes on, or updates in place, would best stay in the buffer that it came in.
        let mut offers: Vec<Transfer> = Vec::new();
        for starts in branches.iter().map(Body::chain_starts) {
            let outer =
                starts.into_iter().zip(results).filter(|&(from, _)| self.buffers[from.index()].depth <= self.depth);
            offers.extend(outer.map(|(from, &to)| Transfer { from, to }));
        }
        offers.sort_by_key(|offer| offer.to);
        offers.dedup_by_key(|offer| offer.to);
        Ok((Job::Case { selector, branches }, offers))
    }
}
