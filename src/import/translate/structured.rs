//! Ops with regions, windows or dimension numbers.

use rustc_hash::FxHashMap;

use super::node::{natural, naturals};
use super::{Node, Translator};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MOST_RANK;
use crate::import::Result;
use crate::import::text::attribute::CONVOLUTION_ROLES;
use crate::ir::{Block, Gather, Indexing, Op, Value, Values, ensure};
use crate::ops::{ConvolutionDimensions, DotDimensions, WindowDimension};
use crate::tensor::{BinaryOp, Dims, ElementType, Relation, Scalar, Shape, Strides};

/// The attributes that hold the fields of [`Indexing`], in order.
const GATHER_NAMES: [&str; 5] =
    ["offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims", "start_index_map"];
const SCATTER_NAMES: [&str; 5] = [
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
];

fn indexing(node: &Node<'_>, names: [&str; 5]) -> Result<Indexing> {
    Ok(Indexing {
        window_dims: node.dims(names[0])?,
        collapsed_dims: node.dims(names[1])?,
        operand_batching_dims: node.dims(names[2])?,
        indices_batching_dims: node.dims(names[3])?,
        index_map: node.dims(names[4])?,
        index_vector_dim: natural(node.integer_or("index_vector_dim", 0)?, "index_vector_dim")?,
    })
}

/// `dilations` names the attributes that hold those of the input and of the window.
fn window(
    node: &Node<'_>,
    sizes: &[usize],
    dilations: [&str; 2],
    padding: Option<Strides>,
) -> Result<Vec<WindowDimension>> {
    let rank = sizes.len();
    let steps = |name| naturals(&node.integers_or(name, rank, 1)?, name);
    let (strides, input_dilations, window_dilations) =
        (steps("window_strides")?, steps(dilations[0])?, steps(dilations[1])?);
    let padding = padding.map_or_else(|| node.integers_or("padding", 2 * rank, 0), Ok)?;
    ensure!(padding.len() == 2 * rank, "the padding must have two numbers for each of {rank} dimensions");
    let reversal = node.integers_or("window_reversal", rank, 0)?;
    let dimension = |d: usize| WindowDimension {
        size: sizes[d],
        stride: strides[d],
        padding: (padding[2 * d], padding[2 * d + 1]),
        input_dilation: input_dilations[d],
        window_dilation: window_dilations[d],
        reversed: reversal[d] != 0,
    };
    Ok((0..rank).map(dimension).collect())
}

fn pooling_window(node: &Node<'_>) -> Result<Vec<WindowDimension>> {
    window(node, &node.dims("window_dimensions")?, ["base_dilations", "window_dilations"], None)
}

impl<'p> Translator<'p> {
    pub(super) fn with_regions(&mut self, node: &Node<'p>, op: Op, operands: &[Value]) -> Result<Values> {
        let mut regions = Vec::new();
        for region in &node.operation.regions {
            regions.push(self.block(region)?);
        }
        Ok(self.emitter.push(op, operands, node.shapes.iter().cloned(), regions))
    }

    pub(super) fn case(&mut self, node: &Node<'p>) -> Result<Values> {
        let (selector, mut regions) = (node.first_operand()?, Vec::new());
        for (index, region) in node.operation.regions.iter().enumerate() {
            // HLO gives each branch an operand of its own.
            let argument = node.operation.operands.get(index + 1).map(|&operand| self.values[operand as usize].clone());
            regions.push(self.block_on(region, &argument.unwrap_or_default())?);
        }
        Ok(self.emitter.push(Op::Case, &[selector], node.shapes.iter().cloned(), regions))
    }

    /// Converts each operand to the type of the result that it goes into, which a region may make wider.
    fn promoted(&mut self, node: &Node<'p>, operands: &[Value]) -> Values {
        let elements = node.shapes.iter().map(Shape::element_type).cycle();
        operands.iter().zip(elements).map(|(&operand, element)| self.emitter.convert(operand, element)).collect()
    }

    pub(super) fn reduce(&mut self, node: &Node<'p>) -> Result<Values> {
        let op = match node.operation.kind {
            "reduce" => Op::Reduce { dimensions: node.dims("dimensions")? },
            _ => Op::ReduceWindow(pooling_window(node)?),
        };
        let operands = self.promoted(node, &node.operands);
        self.with_regions(node, op, &operands)
    }

    pub(super) fn scatter(&mut self, node: &Node<'p>) -> Result<Values> {
        let count = node.shapes.len();
        ensure!(node.operands.len() == 2 * count + 1, "it takes an input and an update for each result, and indices");
        let mut operands = self.promoted(node, &node.operands[..count]);
        operands.push(node.operands[count]);
        operands.extend(self.promoted(node, &node.operands[count + 1..]));
        self.with_regions(node, Op::Scatter(Box::new(indexing(node, SCATTER_NAMES)?)), &operands)
    }

    pub(super) fn select_and_scatter(&mut self, node: &Node<'p>) -> Result<Values> {
        let [operand, source, initial] = node.operands()?;
        let mut operands = self.promoted(node, &[source, initial]);
        operands.insert(0, operand);
        self.with_regions(node, Op::SelectAndScatter(pooling_window(node)?), &operands)
    }

    pub(super) fn sort(&mut self, node: &Node<'p>) -> Result<Values> {
        let (rank, dimension) = (self.emitter.shape(node.first_operand()?).rank(), node.integer_or("dimension", -1)?);
        let dimension = natural(if dimension < 0 { dimension + rank as i64 } else { dimension }, "dimension")?;
        self.with_regions(node, Op::Sort { dimension, stable: node.flag("is_stable")? }, &node.operands)
    }

    pub(super) fn map(&mut self, node: &Node<'p>) -> Result<Values> {
        let (body, shape) = (self.block(node.region()?)?, node.shape()?);
        let takes = |(&parameter, &operand)| {
            *self.emitter.shape(parameter) == Shape::scalar(self.emitter.element(operand))
                && self.emitter.shape(operand).dims() == shape.dims()
        };
        let fits =
            body.parameters.len() == node.operands.len() && body.parameters.iter().zip(&node.operands).all(takes);
        ensure!(fits && body.results.len() == 1, "its region must map an element of each operand to one result");
        let is_elementwise = body.instructions.iter().all(|instruction| {
            use Op::*;
            let scalars =
                instruction.operands.iter().chain(&instruction.results).all(|&v| self.emitter.shape(v).rank() == 0);
            scalars
                && matches!(
                    instruction.op,
                    Constant(_) | Unary(_) | Binary(_) | Compare(_) | Select | Fma | Convert | Bitcast
                )
        });
        let result = if is_elementwise { self.widen(body, node)? } else { self.map_by_loop(node)? };
        Ok(Values::from_slice(&[result]))
    }

    /// Applies a block of element-wise instructions on scalars to whole tensors.
    fn widen(&mut self, body: Block, node: &Node<'p>) -> Result<Value> {
        let (emitter, shape) = (&mut self.emitter, node.shape()?);
        let mut wide: FxHashMap<Value, Value> = body.parameters.into_iter().zip(node.operands.clone()).collect();
        for instruction in body.instructions {
            let widened = |value| wide.get(value).copied().map_or_else(|| emitter.spread(*value, shape.dims()), Ok);
            let operands = instruction.operands.iter().map(widened).collect::<Result<Values>>()?;
            let shapes: Vec<_> =
                instruction.results.iter().map(|&result| shape.with_element(emitter.element(result))).collect();
            wide.extend(instruction.results.into_iter().zip(emitter.push(
                instruction.op,
                &operands,
                shapes,
                Vec::new(),
            )));
        }
        wide.get(&body.results[0]).copied().map_or_else(|| emitter.spread(body.results[0], shape.dims()), Ok)
    }

    fn map_by_loop(&mut self, node: &Node<'p>) -> Result<Value> {
        let (shape, len) = (node.shape()?, node.shape()?.len());
        let zeros = self.emitter.splat(Scalar::zero(shape.element_type()), &[len])?;
        if len == 0 {
            return self.emitter.reshape(zeros, shape.dims());
        }
        let first = self.emitter.splat(Scalar::zero(ElementType::I64), &[])?;
        let carried = [first, zeros].map(|value| self.emitter.shape(value).clone());
        let condition = self.emitter.block(carried.clone(), |emitter, state| {
            let end = emitter.integer_like(state[0], len as i128)?;
            Ok(vec![emitter.compare(Relation::Less, state[0], end)])
        })?;
        let inputs =
            node.operands.iter().map(|&operand| self.emitter.reshape(operand, &[len])).collect::<Result<Values>>()?;
        let [index, output] = carried.clone().map(|shape| self.emitter.parameter(shape));
        let start = self.emitter.open_block();
        let mut elements = Values::new();
        for input in inputs {
            let element = self.emitter.resized(Op::DynamicSlice, &[input, index], &[1])?;
            elements.push(self.emitter.reshape(element, &[])?);
        }
        let mapped = self.inline(node.region()?, &elements)?[0];
        let mapped = self.emitter.reshape(mapped, &[1])?;
        let updated = self.emitter.resized(Op::DynamicUpdateSlice, &[output, mapped, index], &[len])?;
        let results = vec![self.emitter.with_integer(BinaryOp::Add, index, 1)?, updated];
        let body = Block { parameters: vec![index, output], instructions: self.emitter.close_block(start), results };
        let output = self.emitter.push(Op::While, &[first, zeros], carried, vec![condition, body])[1];
        self.emitter.reshape(output, shape.dims())
    }

    pub(super) fn gather(&mut self, node: &Node<'p>, operands: [Value; 2], mut slice_sizes: Dims) -> Result<Value> {
        let (indexing, shape) = (indexing(node, GATHER_NAMES)?, node.shape()?);
        // The specification leaves it open what is gathered from an empty slice.
        if self.emitter.shape(operands[0]).is_empty() && !shape.is_empty() {
            return self.emitter.splat(Scalar::zero(self.emitter.element(operands[0])), shape.dims());
        }
        for &dimension in indexing.collapsed_dims.iter().chain(&indexing.operand_batching_dims) {
            slice_sizes
                .get_mut(dimension)
                .into_iter()
                .filter(|size| **size == 0 && !shape.is_empty())
                .for_each(|size| *size = 1);
        }
        Ok(self.emitter.one(Op::Gather(Box::new(Gather { indexing, slice_sizes })), &operands, shape.clone()))
    }

    pub(super) fn dot(&mut self, node: &Node<'p>) -> Result<Value> {
        let [lhs, rhs] = node.operands()?;
        let mut dimensions = DotDimensions {
            lhs_batch: node.dims("lhs_batching_dimensions")?,
            rhs_batch: node.dims("rhs_batching_dimensions")?,
            lhs_contracting: node.dims("lhs_contracting_dimensions")?,
            rhs_contracting: node.dims("rhs_contracting_dimensions")?,
        };
        if node.operation.kind == "dot" {
            dimensions.lhs_contracting.push(self.emitter.shape(lhs).rank().saturating_sub(1));
            dimensions.rhs_contracting.push(0);
        }
        Ok(self.emitter.one(Op::Dot(Box::new(dimensions)), &[lhs, rhs], node.shape()?.clone()))
    }

    pub(super) fn convolution(&mut self, node: &Node<'p>) -> Result<Value> {
        let (operands, padding) = match node.operation.kind {
            "convolution" => (node.operands()?, None),
            _ => node
                .operands()
                .and_then(|[input, kernel, padding]| Ok(([input, kernel], Some(self.constant(padding)?))))?,
        };
        let [input, kernel, output] = CONVOLUTION_ROLES.map(|(_, [first, second, spatial])| {
            let special = [node.natural(first)?, node.natural(second)?];
            Ok::<Dims, Diagnostic>(special.into_iter().chain(node.dims(spatial)?).collect())
        });
        let (input, kernel, output) = (input?, kernel?, output?);
        ensure!(kernel.len() <= MOST_RANK, "it has too many spatial dimensions");
        let sizes =
            kernel[2..].iter().map(|&dimension| self.emitter.dim(operands[1], dimension)).collect::<Result<Dims>>()?;
        let window = window(node, &sizes, ["lhs_dilation", "rhs_dilation"], padding)?;
        let count = |name| natural(node.integer_or(name, 1)?, name);
        let (feature_groups, batch_groups) = (count("feature_group_count")?, count("batch_group_count")?);
        let dimensions = ConvolutionDimensions { input, kernel, output, window, feature_groups, batch_groups };
        Ok(self.emitter.one(Op::Convolution(Box::new(dimensions)), &operands, node.shape()?.clone()))
    }
}
