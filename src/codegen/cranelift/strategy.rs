//! Chooses how each step is compiled, and which buffers live in registers.

use std::borrow::Cow;
use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::scalars::{is_half, is_native, is_supported};
use crate::codegen::link::region::for_each_step;
use crate::codegen::prepare::prepare;
use crate::plan::{
    Access, Affine, BufferId, BufferTable, Expr, Nest, Node, NodeId, Region, Step, Store, StoreMode, View, Work,
};
use crate::tensor::ElementType;

/// The most elements that a buffer in registers has, and that an unrolled nest stores.
const MAX_CELLS: usize = crate::codegen::TARGET.register_elements;

/// The most points that an unrolled reduction has.
const MAX_UNROLLED_POINTS: usize = 64;

/// A nest of this many points is unrolled whatever its size.
const FEW_POINTS: usize = 4;

/// What calling a routine costs, in scalar instructions: the call, the spills around it, and the trip through memory.
const CALL_INSTRUCTIONS: u64 = 200;

/// The longest copy that is made with inline vector moves.
const MAX_MOVED_BYTES: usize = 256;

pub(super) const MOVE_BYTES: usize = 16;

/// The most elements that are out of memory under [`Holding::Little`].
const FEW_CELLS: usize = 256;

/// How much the code carries from one step to the next outside memory. What finds no register goes to the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holding {
    /// Every small buffer, and every value that a later step computes again.
    Everything,
    /// Only the small buffers that are used most. The others stay in the arena, which is no slower than the stack.
    Little,
}

pub(super) enum Strategy<'a> {
    /// Scalar code for every point.
    Unrolled(Cow<'a, Nest>, Cow<'a, [BufferId]>),
    /// Scalar code in loops, for a nest whose points cannot be computed side by side.
    Looped(Cow<'a, Nest>, &'a [BufferId]),
    Moved {
        source: &'a View,
        target: &'a View,
    },
    Called,
    /// A loop, a branch or a failure.
    Control,
}

impl<'a> Strategy<'a> {
    pub(super) fn of(work: &'a Work, fuses: bool) -> Self {
        match work {
            Work::While(_) | Work::Conditional { .. } | Work::Fail { .. } => Self::Control,
            Work::Nest { nest, buffers } => match scalar_form(nest, fuses) {
                Some(nest) if is_worth_unrolling(&nest) => Self::Unrolled(nest, Cow::Borrowed(buffers)),
                Some(nest) if is_serial(&nest) => Self::Looped(nest, buffers),
                _ => Self::Called,
            },
            Work::Copy { source, target } => {
                let part = source.shape.element_type().real();
                if (1..=MAX_CELLS).contains(&(source.shape.byte_len() / part.size()))
                    && (is_native(part) || is_half(part))
                    && let Some(nest) = scalar_form(&copying_nest(source, target), fuses)
                {
                    Self::Unrolled(Cow::Owned(nest.into_owned()), Cow::Owned(vec![source.buffer, target.buffer]))
                } else if source.is_dense() && (MOVE_BYTES..=MAX_MOVED_BYTES).contains(&source.shape.byte_len()) {
                    Self::Moved { source, target }
                } else {
                    Self::Called
                }
            }
            _ => Self::Called,
        }
    }

    /// Visits each access of a step's own: the buffer, whether it is written, and the type of the elements if the code
    /// names them one by one.
    pub(super) fn for_each_access(&self, work: &Work, mut visit: impl FnMut(BufferId, bool, Option<ElementType>)) {
        match self {
            Self::Unrolled(nest, buffers) => {
                for (access, element, writes) in nest.accesses() {
                    visit(buffers[access.slot], writes, access.indirect.is_empty().then_some(element));
                }
            }
            Self::Control => {
                for (view, writes) in work.views() {
                    visit(view.buffer, writes, Some(view.shape.element_type()));
                }
            }
            _ => work.for_each_own_use(&mut |used| visit(used.buffer, used.writes, None)),
        }
    }
}

/// The nest as scalar code takes it, if there is an instruction or a function for all that it does.
fn scalar_form(nest: &Nest, fuses: bool) -> Option<Cow<'_, Nest>> {
    // Vector code rounds all its lanes to 16 bits in the time that scalar code takes for one.
    let suits = |nest: &Nest| nest.points() <= FEW_POINTS || !nest.nodes.iter().any(|node| is_half(node.element));
    Some(prepare(nest, fuses)).filter(|nest| suits(nest) && is_supported(nest, fuses))
}

/// Whether native code would do more than call a few routines one after another.
pub(super) fn is_worthwhile(steps: &[Step]) -> bool {
    steps.iter().any(|step| !matches!(Strategy::of(&step.work, true), Strategy::Called | Strategy::Moved { .. }))
}

fn is_worth_unrolling(nest: &Nest) -> bool {
    let points = nest.points();
    let stored = |store: &Store| {
        let axes = nest.extents.iter().zip(&store.target.position.strides);
        axes.filter(|(_, stride)| **stride != 0).map(|(extent, _)| extent).product::<usize>()
    };
    if points > MAX_UNROLLED_POINTS || nest.stores.iter().any(|store| stored(store) > MAX_CELLS) {
        return false;
    }
    let vectors = (points / nest.width() * nest.width().div_ceil(4)) as u64;
    points <= FEW_POINTS || points as u64 * nest.instructions() <= CALL_INSTRUCTIONS + vectors * nest.instructions()
}

fn is_serial(nest: &Nest) -> bool {
    let scatters_singly = |store: &Store| {
        matches!(store.mode, StoreMode::Scatter { .. })
            && store.target.position.strides.last().is_none_or(|&stride| stride != 1)
    };
    let reduces = nest.stores.iter().any(|store| matches!(store.mode, StoreMode::Reduce { .. }));
    !reduces
        && ((nest.ordered > 0 && nest.width() < 4)
            || (nest.instructions() <= 24 && nest.stores.iter().any(scatters_singly)))
}

fn copying_nest(source: &View, target: &View) -> Nest {
    let access = |slot, view: &View| Access {
        slot,
        position: Affine { offset: view.offset as i64, strides: view.strides.clone() },
        indirect: Vec::new(),
    };
    Nest {
        extents: source.shape.dims().into(),
        ordered: 0,
        nodes: vec![Node { element: source.shape.element_type(), expr: Expr::Load(access(0, source)) }],
        stores: vec![Store { target: access(1, target), value: NodeId(0), mode: StoreMode::Assign }],
    }
}

#[derive(Clone, Copy)]
pub(super) struct BufferTraits {
    /// The type and number of its elements, if they can be held in registers.
    pub cells: Option<(ElementType, usize)>,
    /// Whether memory has to be kept up to date too.
    pub is_backed: bool,
    /// Whether it holds anything before the region's own first use.
    pub is_local: bool,
    /// The position of the last step that uses it.
    pub last_use: usize,
    uses: usize,
    is_written: bool,
    is_mixed: bool,
}

pub(super) fn survey(
    region: &Region,
    table: BufferTable<'_>,
    fuses: bool,
    holding: Holding,
) -> FxHashMap<BufferId, BufferTraits> {
    let mut traits = FxHashMap::default();
    let mut position = 0;
    for_each_step(&region.steps, &mut |Step { work, .. }| {
        position += 1;
        Strategy::of(work, fuses).for_each_access(work, |buffer, writes, element| {
            let is_local = region.locals.binary_search(&buffer).is_ok();
            let fresh = BufferTraits {
                cells: None,
                is_backed: !is_local,
                is_local,
                last_use: 0,
                uses: 0,
                is_written: false,
                is_mixed: false,
            };
            let known = traits.entry(buffer).or_insert(fresh);
            known.last_use = position;
            known.uses += 1;
            known.is_written |= writes;
            match element.map(|element| (element, table.buffers[buffer.index()].size() / element.size())) {
                Some(cells) => known.is_mixed |= *known.cells.get_or_insert(cells) != cells,
                None => known.is_backed = true,
            }
        });
    });
    let mut room = if holding == Holding::Little { FEW_CELLS } else { usize::MAX };
    let mut by_use: Vec<_> = traits.iter_mut().collect();
    by_use.sort_unstable_by_key(|(buffer, known)| (Reverse(known.uses), **buffer));
    for (_, known) in by_use {
        known.cells = known.cells.filter(|&(_, count)| count <= MAX_CELLS.min(room) && !known.is_mixed);
        if known.is_written {
            room -= known.cells.map_or(0, |(_, count)| count);
        }
        known.is_backed |= known.cells.is_none();
    }
    traits
}
