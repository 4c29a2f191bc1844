//! The ops that have regions: control flow, reductions, scatters, sorts and maps.

use smallvec::smallvec;

use super::node::{OpNode, natural};
use super::walk::Translation;
use super::{indexing, window};
use crate::import::Result;
use crate::ir::{Block, Emitter, Op, Value, Values, ensure, expand};
use crate::tensor::Shape;

/// Emits one instruction, with the node's regions and results.
fn emit<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>, op: Op, operands: &[Value]) -> Result<Values> {
    let mut regions = Vec::new();
    for region in &node.operation.regions {
        regions.push(translation.block(region)?);
    }
    Ok(translation.emitter.push(op, operands, node.shapes.iter().cloned(), regions))
}

pub(super) fn while_loop<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    if !translation.is_polymorphic() {
        return emit(translation, node, Op::While, &node.operands);
    }
    // The regions' types may be open, and their parameters are like the loop's results.
    let mut regions = Vec::new();
    for region in &node.operation.regions {
        let parameters: Vec<_> = node.shapes.iter().map(|shape| translation.emitter.parameter(shape.clone())).collect();
        let block = translation.block_on(region, &parameters)?;
        regions.push(Block { parameters, ..block });
    }
    Ok(translation.emitter.push(Op::While, &node.operands, node.shapes.iter().cloned(), regions))
}

pub(super) fn case<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let (selector, mut regions) = (node.first_operand()?, Vec::new());
    // HLO gives each branch an operand of its own. They follow the selector.
    let mut arguments = node.operands_as_written().skip(1);
    for region in &node.operation.regions {
        regions.push(translation.block_on(region, arguments.next().unwrap_or_default())?);
    }
    let shapes = match regions.first().filter(|_| translation.is_polymorphic()) {
        Some(first) => first.results.iter().map(|&result| translation.emitter.shape(result).clone()).collect(),
        None => node.shapes.clone(),
    };
    Ok(translation.emitter.push(Op::Case, &[selector], shapes, regions))
}

pub(super) fn reduce<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let op = match node.operation.kind {
        "reduce" => Op::Reduce { dimensions: node.dims("dimensions")? },
        _ => Op::ReduceWindow(window::pooling(node)?),
    };
    let operands = promoted(&mut translation.emitter, node, &node.operands);
    emit(translation, node, op, &operands)
}

pub(super) fn scatter<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let count = node.shapes.len();
    ensure!(node.operands.len() == 2 * count + 1, "it takes an input and an update for each result, and indices");
    let mut operands = promoted(&mut translation.emitter, node, &node.operands[..count]);
    operands.push(node.operands[count]);
    operands.extend(promoted(&mut translation.emitter, node, &node.operands[count + 1..]));
    emit(translation, node, Op::Scatter(Box::new(indexing::of_scatter(node)?)), &operands)
}

pub(super) fn select_and_scatter<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let [operand, source, initial] = node.operands()?;
    let mut operands = promoted(&mut translation.emitter, node, &[source, initial]);
    operands.insert(0, operand);
    emit(translation, node, Op::SelectAndScatter(window::pooling(node)?), &operands)
}

pub(super) fn sort<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let (rank, dimension) =
        (translation.emitter.shape(node.first_operand()?).rank(), node.integer_or("dimension", -1)?);
    let dimension = natural(if dimension < 0 { dimension + rank as i64 } else { dimension }, "dimension")?;
    emit(translation, node, Op::Sort { dimension, stable: node.flag("is_stable")? }, &node.operands)
}

pub(super) fn map<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let body = translation.block(node.region()?)?;
    Ok(smallvec![expand::map::map(&mut translation.emitter, body, &node.operands, node.shape()?)?])
}

/// Converts each operand to the type of the result that it goes into, which a region may make wider.
fn promoted(emitter: &mut Emitter, node: &OpNode<'_>, operands: &[Value]) -> Values {
    let elements = node.shapes.iter().map(Shape::element_type).cycle();
    operands.iter().zip(elements).map(|(&operand, element)| emitter.convert(operand, element)).collect()
}
