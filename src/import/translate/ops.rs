//! Sends each operation to its translation, and translates those that move data.

use smallvec::smallvec;

use super::audit::refuse_unread;
use super::node::{natural, naturals};
use super::{Node, Translator, elementwise, precision};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MOST_RANK;
use crate::import::Result;
use crate::import::syntax::{Attribute, Type, dense_integers, field};
use crate::ir::{Op, Value, Values, ensure};
use crate::ops::{External, FftKind, LibraryOp};
use crate::tensor::{BinaryOp, Dims, ElementType, Scalar, Strides};

const FFT_KINDS: &[(&str, FftKind)] = &[
    ("FFT", FftKind::Forward),
    ("IFFT", FftKind::Inverse),
    ("RFFT", FftKind::RealToComplex),
    ("IRFFT", FftKind::ComplexToReal),
];

impl<'p> Translator<'p> {
    /// Ops with regions are kept apart from the rest, so that nesting takes little stack.
    pub(super) fn op(&mut self, node: &Node<'p>) -> Result<Values> {
        if node.operation.kind != "call" {
            self.note_platform(node, &node.operands);
        }
        match node.operation.kind {
            "while" => self.with_regions(node, Op::While, &node.operands),
            _ if let Some(branch) = self.platform_branch(node) => self.inline(&node.operation.regions[branch], &[]),
            "case" | "if" => self.case(node),
            "reduce" | "reduce_window" => self.reduce(node),
            "scatter" => self.scatter(node),
            "select_and_scatter" => self.select_and_scatter(node),
            "sort" => self.sort(node),
            "map" => self.map(node),
            "all_reduce" | "reduce_scatter" => self.collective(node),
            "sdy.manual_computation" => self.manual_computation(node),
            "sdy.named_computation" => self.inline(node.region()?, &node.operands),
            _ => {
                let results = self.op_without_regions(node)?;
                ensure!(node.operation.regions.is_empty(), "it takes no regions");
                Ok(results)
            }
        }
    }

    /// One instruction, with the node's operands and results.
    pub(super) fn direct(&mut self, node: &Node<'p>, op: Op) -> Values {
        self.emitter.push(op, &node.operands, node.shapes.iter().cloned(), Vec::new())
    }

    /// One instruction with the node's result, on its first `count` operands. The others only state that result's shape.
    fn on_first(&mut self, node: &Node<'p>, op: Op, count: usize) -> Result<Values> {
        ensure!(node.operands.len() == count + 1, "it takes {} operands", count + 1);
        if let Some(stated) = self.known_integers(node.operands[count], 0) {
            let shape = node.shape()?;
            ensure!(
                stated.iter().map(|&len| len as usize).eq(shape.dims().iter().copied()),
                "{shape} is not of the sizes {stated:?}"
            );
        }
        Ok(smallvec![self.emitter.one(op, &node.operands[..count], node.shape()?.clone())])
    }

    #[inline(never)]
    fn op_without_regions(&mut self, node: &Node<'p>) -> Result<Values> {
        let op = match node.operation.kind {
            "constant" | "chlo.constant" | "sdy.constant" | "arith.constant" => {
                let dense = |value: &'p Attribute<'p>| {
                    if let Attribute::Dense(shape, data) = value { Some((shape, data)) } else { None }
                };
                let (shape, data) = node.required("value", dense)?;
                return Ok(smallvec![self.emitter.one(Op::Constant(data.clone()), &node.operands, shape.clone())]);
            }
            "broadcast_in_dim" => Op::Broadcast { dimensions: node.dims("broadcast_dimensions")? },
            "reshape" => Op::Reshape,
            "convert" => Op::Convert,
            "call" => return self.call(node),
            "iota" => Op::Iota { dimension: node.natural("iota_dimension")? },
            "transpose" => Op::Transpose { permutation: node.dims("permutation")? },
            "reverse" => Op::Reverse { dimensions: node.dims("dimensions")? },
            "concatenate" => Op::Concatenate { dimension: node.natural("dimension")? },
            "dynamic_update_slice" => Op::DynamicUpdateSlice,
            "dynamic_slice" => {
                ensure!(
                    node.shape()?.dims() == &node.dims("slice_sizes")?[..],
                    "the result must have the slice's sizes"
                );
                Op::DynamicSlice
            }
            "fft" => Op::Library(LibraryOp::Fft {
                kind: node.choice("fft_type", FFT_KINDS)?,
                lengths: node.dims("fft_length")?,
            }),
            "broadcast" => {
                let (added, dims) = (node.dims("broadcast_sizes")?, node.shape()?.dims());
                ensure!(dims.starts_with(&added), "the result must start with the broadcast sizes");
                Op::Broadcast { dimensions: (added.len()..dims.len()).collect() }
            }
            "dynamic_broadcast_in_dim" => {
                return self.on_first(node, Op::Broadcast { dimensions: node.dims("broadcast_dimensions")? }, 1);
            }
            "dynamic_reshape" => return self.on_first(node, Op::Reshape, 1),
            "dynamic_iota" => return self.on_first(node, Op::Iota { dimension: node.natural("iota_dimension")? }, 0),
            "replica_id" => external(External::ReplicaId, false),
            "partition_id" => {
                self.partitioning.tells_devices_apart = true;
                external(External::PartitionId, false)
            }
            "infeed" => external(External::Infeed, true),
            "outfeed" => external(External::Outfeed, true),
            "tuple"
            | "after_all"
            | "create_token"
            | "unrealized_conversion_cast"
            | "sdy.sharding_constraint"
            | "sdy.reshard"
            | "sdy.propagation_barrier"
            | "sdy.data_flow_edge"
            | "copy" => return Ok(node.operands.clone()),
            "sdy.sharding_group" => return Ok(Values::new()),
            "get_tuple_element" => return self.tuple_element(node),
            "optimization_barrier" => {
                let barrier = |&operand| self.emitter.retyped(Op::Barrier, &[operand], self.emitter.element(operand));
                return Ok(node.operands.iter().map(barrier).collect());
            }
            "composite" => return self.composite(node),
            "custom_call" => return self.custom_call(node),
            "chlo.top_k" | "topk" => return self.top_k(node, node.natural("k")?, node.integer_or("largest", 1)? != 0),
            "rng_bit_generator" => return self.rng_bit_generator(node),
            "batch_norm_inference" | "batch_norm_training" | "batch_norm_grad" => return self.batch_norm(node),
            "all_gather" | "all_to_all" | "collective_permute" | "collective_broadcast" | "cross-replica-sum" => {
                return self.collective(node);
            }
            _ => return Ok(smallvec![self.single_result(node)?]),
        };
        Ok(self.direct(node, op))
    }

    fn single_result(&mut self, node: &Node<'p>) -> Result<Value> {
        match node.operation.kind {
            "slice" => {
                let [operand] = node.operands()?;
                let ranges =
                    [node.integers("start_indices")?, node.integers("limit_indices")?, node.integers("strides")?];
                self.slice(operand, ranges)
            }
            "bitcast_convert" => elementwise::bitcast(&mut self.emitter, node),
            "real_dynamic_slice" => self.real_dynamic_slice(node),
            "pad" => {
                let [low, high] = [node.integers("edge_padding_low")?, node.integers("edge_padding_high")?];
                self.pad(node.operands()?, [low, high, node.integers("interior_padding")?])
            }
            "dynamic_pad" => {
                let [operand, fill, low, high, interior] = node.operands()?;
                self.pad([operand, fill], [self.constant(low)?, self.constant(high)?, self.constant(interior)?])
            }
            "get_dimension_size" => {
                let len = self.emitter.dim(node.first_operand()?, node.natural("dimension")?)?;
                self.emitter.splat(Scalar::from_integer(ElementType::I32, len as i128), &[])
            }
            "gather" => self.gather(node, node.operands()?, node.dims("slice_sizes")?),
            "dynamic_gather" => {
                let [operand, indices, sizes] = node.operands()?;
                self.gather(node, [operand, indices], naturals(&self.constant(sizes)?, "slice_sizes")?)
            }
            "dot_general" | "dot" => self.dot_by_algorithm(node),
            "convolution" | "dynamic_conv" => precision::check_levels(node).and_then(|()| self.convolution(node)),
            "cholesky" => self.cholesky(node),
            "triangular_solve" => self.triangular_solve(node),
            "rng" => self.rng(node),
            kind => {
                if matches!(kind, "compare" | "chlo.broadcast_compare") {
                    precision::check_comparison(node, self.emitter.element(node.first_operand()?))?;
                }
                self.within_accuracy(node, |translator, node| {
                    let result = elementwise::translate(&mut translator.emitter, node, kind)?;
                    result.ok_or_else(|| Diagnostic::new(refusal(kind)))
                })
            }
        }
    }

    fn composite(&mut self, node: &Node<'p>) -> Result<Values> {
        let name = node.text("name")?;
        let attributes = node.operation.get("composite_attributes").map_or(&[][..], Attribute::fields);
        // The IR's own op stands in for the decomposition only if every attribute is accounted for.
        let others = attributes.iter().map(|(key, _)| *key).filter(|key| (name, *key) != ("chlo.top_k", "k"));
        let is_plain = refuse_unread(name, others).is_ok();
        if let ("chlo.top_k", true, Some(k)) = (name, is_plain, field(attributes, "k").and_then(Attribute::integer)) {
            return self.top_k(node, natural(k, "k")?, true);
        }
        if let Some(op) = name.strip_prefix("chlo.").filter(|_| is_plain)
            && let Some(native) = elementwise::native(&mut self.emitter, node, op)
        {
            return Ok(smallvec![native]);
        }
        let callee = self.callee(node.text("decomposition")?)?;
        Ok(self.direct(node, Op::Call(callee)))
    }

    fn tuple_element(&self, node: &Node<'p>) -> Result<Values> {
        let index = node.natural("index")?;
        match node.operation.operands.iter().map(|&operand| self.type_of(operand)).collect::<Vec<_>>()[..] {
            [Type::Tuple(members)] if index < members.len() => {
                let start: usize = members[..index].iter().map(Type::leaves).sum();
                Ok(Values::from_slice(&node.operands[start..][..members[index].leaves()]))
            }
            _ => Err(Diagnostic::new(format!("it takes a tuple that has an element {index}"))),
        }
    }

    fn slice(&mut self, operand: Value, [starts, limits, strides]: [Strides; 3]) -> Result<Value> {
        let (starts, mut strides) = (naturals(&starts, "start_indices")?, naturals(&strides, "strides")?);
        let mut dims = self.emitter.dims(operand);
        ensure!(
            [starts.len(), limits.len(), strides.len()] == [dims.len(); 3],
            "it needs one range for each dimension"
        );
        for (dimension, len) in dims.iter_mut().enumerate() {
            let (start, limit, stride) =
                (starts[dimension], natural(limits[dimension], "limit_indices")?, strides[dimension]);
            ensure!(
                start <= limit && limit <= *len && stride > 0,
                "{start}:{limit}:{stride} is not a range of a dimension of size {len}"
            );
            *len = (limit - start).div_ceil(stride);
            if *len <= 1 {
                strides[dimension] = 1;
            }
        }
        self.emitter.resized(Op::Slice { starts, strides }, &[operand], &dims)
    }

    fn real_dynamic_slice(&mut self, node: &Node<'p>) -> Result<Value> {
        let [operand, starts, limits, strides] = node.operands()?;
        let strides = self.constant(strides)?;
        if let (Some(starts), Some(limits)) = (self.known_integers(starts, 0), self.known_integers(limits, 0)) {
            return self.slice(operand, [starts, limits, strides]);
        }
        ensure!(
            strides.iter().all(|&stride| stride == 1),
            "a slice whose start is not a constant must have strides of 1"
        );
        let mut operands = vec![operand];
        for dimension in 0..self.emitter.shape(operand).rank() {
            let start = self.emitter.narrow(starts, 0, dimension, 1)?;
            operands.push(self.emitter.reshape(start, &[])?);
        }
        Ok(self.emitter.one(Op::DynamicSlice, &operands, node.shape()?.clone()))
    }

    fn pad(&mut self, [operand, fill]: [Value; 2], [low, high, interior]: [Strides; 3]) -> Result<Value> {
        let (mut dims, interior) = (self.emitter.dims(operand), naturals(&interior, "interior_padding")?);
        ensure!([low.len(), high.len(), interior.len()] == [dims.len(); 3], "it needs padding for each dimension");
        for (dimension, len) in dims.iter_mut().enumerate() {
            let gaps = len.saturating_sub(1) as i128 * interior[dimension] as i128;
            let padded = i128::from(low[dimension]) + *len as i128 + gaps + i128::from(high[dimension]);
            *len = usize::try_from(padded)
                .map_err(|_| Diagnostic::new(format!("dimension {dimension} is padded to {padded}")))?;
        }
        self.emitter.resized(Op::Pad { low, interior }, &[operand, fill], &dims)
    }

    /// The elements of an operand that says how large something is.
    pub(super) fn constant(&self, value: Value) -> Result<Strides> {
        let refusal = "its sizes must be constants: export with fixed sizes in place of symbolic dimensions";
        self.known_integers(value, 0).ok_or_else(|| Diagnostic::new(refusal))
    }

    /// Follows the short chains of integer arithmetic from which exporters build shapes.
    pub(super) fn known_integers(&self, value: Value, depth: usize) -> Option<Strides> {
        const MAX_STEPS: usize = 6;
        let shape =
            Some(self.emitter.shape(value)).filter(|shape| shape.len() <= 2 * MOST_RANK && depth < MAX_STEPS)?;
        let instruction = self.emitter.definition(value).filter(|found| found.operands.len() <= shape.len().max(2))?;
        // Nothing has been verified yet, so operands may be far more than their result has room for.
        let given = instruction.operands.iter().map(|&operand| self.emitter.shape(operand).len());
        if given.fold(0, usize::saturating_add) > 2 * shape.len() {
            return None;
        }
        let operands = instruction.operands.iter().map(|&operand| self.known_integers(operand, depth + 1));
        let wrapped = |value: i64| Some(Scalar::from_integer(shape.element_type(), value.into()).integer()? as i64);
        match &instruction.op {
            Op::Constant(data) => dense_integers(shape, data),
            Op::Reshape | Op::Convert | Op::Concatenate { dimension: 0 } => {
                operands.collect::<Option<Vec<_>>>()?.into_iter().flatten().map(wrapped).collect()
            }
            Op::Binary(
                op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Minimum | BinaryOp::Maximum),
            ) => {
                let apply = match op {
                    BinaryOp::Add => i64::wrapping_add,
                    BinaryOp::Subtract => i64::wrapping_sub,
                    BinaryOp::Minimum => i64::min,
                    BinaryOp::Maximum => i64::max,
                    _ => i64::wrapping_mul,
                };
                let [lhs, rhs]: [Strides; 2] = operands.collect::<Option<Vec<_>>>()?.try_into().ok()?;
                lhs.into_iter().zip(rhs).map(|(lhs, rhs)| wrapped(apply(lhs, rhs))).collect()
            }
            _ => None,
        }
    }
}

pub(super) fn external(op: External, ordered: bool) -> Op {
    Op::External { op: Box::new(op), ordered }
}

fn refusal(kind: &str) -> &'static str {
    match kind {
        "send" | "recv" => "host transfers are not supported: use arguments and results, or infeed and outfeed",
        "uniform_quantize" | "uniform_dequantize" => "quantised types are not supported: apply the scales explicitly",
        "bitcast" => "this is HLO that XLA has compiled and laid out: save `lower(...).as_text(\"hlo\")` instead",
        "set_dimension_size" => "dynamic shapes are not supported: export with fixed sizes",
        "einsum" | "unary_einsum" | "torch_index_select" => "this op is obsolete: use `dot_general` or `gather`",
        _ if kind.starts_with("sdy.") => "automatic partitioning is not supported: use `jax.shard_map`",
        _ => {
            "this op is not supported: export for the CPU with `jax.export`, or replace it with a custom call and register a handler"
        }
    }
}

/// The dimensions in `0..rank` that are not in `dimensions`.
pub(super) fn other_dimensions(rank: usize, dimensions: &[usize]) -> Dims {
    (0..rank).filter(|dimension| !dimensions.contains(dimension)).collect()
}
