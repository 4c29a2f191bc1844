//! Lowers loops and branches.

use crate::compiler::lower::blocks::{lower_block, lower_block_ending};
use crate::compiler::lower::builder::PlanBuilder;
use crate::compiler::lower::task::{Job, TaskBlock, Test, Transfer};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Instruction, Op};
use crate::plan::BufferId;

type Lowered = Result<(Job, Vec<Transfer>), Diagnostic>;

/// The loop's results are its state, and so are its regions' parameters.
pub(in crate::compiler::lower) fn lower_loop(
    builder: &mut PlanBuilder,
    repeat: &Instruction,
    state: &[BufferId],
) -> Lowered {
    for region in &repeat.regions {
        for (&parameter, &buffer) in region.parameters.iter().zip(state) {
            builder.bind(parameter, buffer);
        }
    }
    let job = builder.nested(|builder| {
        let body = lower_block(builder, &repeat.regions[repeat.regions.len() - 1], state)?;
        let test = match repeat.op {
            Op::For { trips } => {
                // The trip's number has a buffer only if the body has asked for one.
                let trip = repeat.regions[0].parameters[state.len()];
                let counter = builder.buffers().buffer_of(trip).map(|_| builder.whole_view(trip));
                Test::Counted { trips, counter }
            }
            _ => lower_condition(builder, &repeat.regions[0])?,
        };
        Ok::<_, Diagnostic>(Job::While { test, body })
    })?;
    Ok((job, repeat.operands.iter().zip(state).map(|(&initial, &to)| builder.transfer(initial, to)).collect()))
}

fn lower_condition(builder: &mut PlanBuilder, condition: &Block) -> Result<Test, Diagnostic> {
    let mut flag = None;
    let body = lower_block_ending(builder, condition, |builder| {
        flag = Some(builder.whole_view(condition.results[0]));
        Vec::new()
    })?;
    Ok(Test::Condition { body, flag: flag.expect("every block has an end") })
}

pub(in crate::compiler::lower) fn lower_case(
    builder: &mut PlanBuilder,
    case: &Instruction,
    results: &[BufferId],
) -> Lowered {
    let selector = builder.whole_view(case.operands[0]);
    let branches: Result<Vec<TaskBlock>, _> =
        builder.nested(|builder| case.regions.iter().map(|branch| lower_block(builder, branch, results)).collect());
    let branches = branches?;
    // A result that some branch passes on, or updates in place, would best stay in the buffer that it came in.
    let mut offers: Vec<Transfer> = Vec::new();
    for starts in branches.iter().map(TaskBlock::chain_starts) {
        let is_outer = |from: BufferId| builder.buffers().buffer(from).depth <= builder.depth();
        let outer = starts.into_iter().zip(results).filter(|&(from, _)| is_outer(from));
        offers.extend(outer.map(|(from, &to)| Transfer { from, to }));
    }
    offers.sort_by_key(|offer| offer.to);
    offers.dedup_by_key(|offer| offer.to);
    Ok((Job::Case { selector, branches }, offers))
}
