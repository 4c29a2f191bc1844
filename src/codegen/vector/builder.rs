//! Builds ops for a group of vectors at a time.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thunkrt_kernels::map::Operation;

use super::ir::{Neutral, Primitive, Shift, Width};
use super::program::{Lane, Op, ProgramBuilder, Shortcut, Value};
use crate::codegen::native::CallSignature;
use crate::tensor::ElementType;

/// The most vectors that are computed side by side.
pub(super) const MEMBERS: usize = 12;

/// The same quantity for each of the vectors that are computed side by side. Their instructions alternate, so that
/// their latencies overlap.
pub(super) type Group = [Value; MEMBERS];

pub(super) struct CodeBuilder {
    pub code: ProgramBuilder<Neutral>,
    /// The size of a lane in bytes.
    pub lane: usize,
    /// For each vector of the current group, the number of lanes in use.
    pub counts: SmallVec<[usize; MEMBERS]>,
    /// For each `f32` that is an `f16` from memory: the bits that it was stored as.
    pub stored_halves: FxHashMap<Value, Value>,
}

impl CodeBuilder {
    pub(super) fn new(bytes: usize, lane: usize) -> Self {
        let code = ProgramBuilder::new(bytes, lane);
        Self { code, lane, counts: SmallVec::new(), stored_halves: FxHashMap::default() }
    }

    pub(super) fn lanes(&self) -> usize {
        self.code.program.lanes()
    }

    pub(super) fn lane_width(&self) -> Width {
        Width::of(self.lane)
    }

    /// The width in which an element is held.
    pub(super) fn width(&self, element: ElementType) -> Width {
        Width::of(element.size().max(self.lane.min(4)))
    }

    /// The number that a group has throughout, if it is such a constant.
    pub(super) fn known_bits(&self, group: Group, width: Width) -> Option<u64> {
        let bits = self.code.program.repeated_bits(group[0]).filter(|_| group == [group[0]; MEMBERS])?;
        (bits == bits.rotate_left(width.bits().into())).then_some(bits >> (64 - width.bits()))
    }

    pub(super) fn splat(&mut self, bits: u64, width: Width) -> Group {
        [self.code.splat(bits, width.bytes()); MEMBERS]
    }

    pub(super) fn splat_float(&mut self, value: f64, width: Width) -> Group {
        self.splat(if width == Width::W64 { value.to_bits() } else { (value as f32).to_bits().into() }, width)
    }

    pub(super) fn truth(&mut self, truth: bool) -> Group {
        let zero = self.code.splat(0, 1);
        [self.one(Primitive::Truth(truth), self.lane_width(), &[zero]); MEMBERS]
    }

    pub(super) fn one(&mut self, primitive: Primitive, width: Width, operands: &[Value]) -> Value {
        debug_assert!(self.code.program.accepts(primitive, operands), "{primitive:?} is given the wrong types");
        self.code.compute((primitive, width), operands)
    }

    /// Builds a value for each vector of the group.
    pub(super) fn each(&mut self, mut build: impl FnMut(&mut Self, usize) -> Value) -> Group {
        let mut group = [build(self, 0); MEMBERS];
        for (member, value) in group.iter_mut().enumerate().take(self.counts.len()).skip(1) {
            *value = build(self, member);
        }
        group
    }

    pub(super) fn apply<const N: usize>(&mut self, primitive: Primitive, width: Width, operands: [Group; N]) -> Group {
        let mut last = None;
        self.each(|builder, member| {
            let operands = operands.map(|group| group[member]);
            let shared = last.filter(|&(before, _)| before == operands).map(|(_, value)| value);
            let value = shared.unwrap_or_else(|| builder.one(primitive, width, &operands));
            last = Some((operands, value));
            value
        })
    }

    /// Applies a primitive to a group and to a constant.
    pub(super) fn apply_bits(&mut self, primitive: Primitive, width: Width, group: Group, bits: u64) -> Group {
        let constant = self.splat(bits, width);
        self.apply(primitive, width, [group, constant])
    }

    /// A count of the width or more shifts every bit out.
    pub(super) fn shift(&mut self, shift: Shift, width: Width, group: Group, count: u64) -> Group {
        let last = u64::from(width.bits()) - 1;
        if count > last && shift != Shift::SignedRight {
            return self.splat(0, width);
        }
        self.apply(Primitive::Shift(shift, count.min(last) as u8), width, [group])
    }

    pub(super) fn choose(&mut self, width: Width, mask: Group, yes: Group, no: Group) -> Group {
        self.apply(Primitive::Select, width, [mask, yes, no])
    }

    /// Applies `MaskAnd`, `MaskOr` or `MaskXor`.
    pub(super) fn join_masks(&mut self, primitive: Primitive, masks: [Group; 2]) -> Group {
        self.apply(primitive, self.lane_width(), masks)
    }

    pub(super) fn invert(&mut self, mask: Group) -> Group {
        let truth = self.truth(true);
        self.join_masks(Primitive::MaskXor, [mask, truth])
    }

    pub(super) fn mask_bits(&mut self, mask: Group) -> Group {
        self.apply(Primitive::MaskBits, self.lane_width(), [mask])
    }

    /// `chosen` in the lanes that `lanes` holds for, and `other` in the rest. A lane has at least 32 bits.
    pub(super) fn blend(&mut self, other: Value, chosen: Value, lanes: impl Fn(usize) -> bool) -> Value {
        if (0..self.lanes()).all(&lanes) {
            return chosen;
        }
        let bits = (0..self.lanes()).fold(0, |bits, lane| bits | u16::from(lanes(lane)) << lane);
        self.one(Primitive::Blend(bits), self.lane_width(), &[other, chosen])
    }

    /// In each 64 bits, the low 32 of one group and the high 32 of another.
    pub(super) fn join_halves(&mut self, low: Group, high: Group) -> Group {
        self.apply(Primitive::Blend(0xaaaa), Width::W32, [low, high])
    }

    /// One lane in all of them.
    pub(super) fn repeat_lane(&mut self, value: Value, lane: usize) -> Value {
        self.code.pure(Op::Repeat(Lane { value, byte: (lane * self.lane) as u8 }), self.code.program.depth_of(value))
    }

    /// Runs the precompiled kernel of `operation` on elements as they are stored. With a mask and a value, it runs
    /// only if the mask is false in some lane.
    pub(super) fn call(&mut self, operation: Operation, operands: &[Group], usual: Option<(Group, Group)>) -> Group {
        self.each(|builder, member| {
            let (count, Operation { kind, operand, result, .. }) = (builder.counts[member], operation);
            let signature = CallSignature { kind, operand, result, lane: builder.lane, count };
            let calls = &mut builder.code.program.calls;
            let call = calls.iter().position(|&call| call == signature).unwrap_or_else(|| {
                calls.push(signature);
                calls.len() - 1
            });
            let shortcut = usual.map(|(usual, value)| {
                let truth = builder.truth(true)[0];
                Shortcut { usual: builder.blend(truth, usual[member], |lane| lane < count), value: value[member] }
            });
            let operands: [Value; 3] = std::array::from_fn(|at| operands.get(at).unwrap_or(&operands[0])[member]);
            let inputs = operands.into_iter().chain(shortcut.into_iter().flat_map(|one| [one.usual, one.value]));
            let depth = inputs.fold(0, |depth, value| depth.max(builder.code.program.depth_of(value)));
            builder.code.pure(Op::Call(call as u32, operands, shortcut), depth)
        })
    }
}
