//! The ops that make random numbers.

use super::node::OpNode;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::ir::expand::random::{BitGenerator, Distribution};
use crate::ir::{Emitter, Value, Values, ensure, expand};

const GENERATORS: &[(&str, BitGenerator)] =
    &[("THREE_FRY", BitGenerator::Threefry), ("PHILOX", BitGenerator::Philox), ("DEFAULT", BitGenerator::Philox)];

const DISTRIBUTIONS: &[(&str, Distribution)] = &[("UNIFORM", Distribution::Uniform), ("NORMAL", Distribution::Normal)];

pub(super) fn rng_bit_generator(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Values> {
    let [state] = node.operands()?;
    let [_, shape] = &node.shapes[..] else { return Err(Diagnostic::new("it has two results")) };
    expand::random::bits(emitter, node.choice("rng_algorithm", GENERATORS)?, state, shape)
}

pub(super) fn rng(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    ensure!(matches!(node.operands.len(), 2 | 3), "it takes two parameters and a shape");
    let distribution = node.choice("rng_distribution", DISTRIBUTIONS)?;
    expand::random::sample(emitter, distribution, [node.operands[0], node.operands[1]], node.shape()?)
}
