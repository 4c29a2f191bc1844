//! What each step reads and writes.

use std::ops::Range;

use smallvec::SmallVec;

use super::{BufferId, LoopTest, View, Work};

/// Some bytes of a buffer that a step may touch. A write may read them too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Use {
    pub buffer: BufferId,
    pub bytes: Range<usize>,
    pub writes: bool,
}

/// Lists a work's own views, each with whether it is written, for shared or for exclusive access.
macro_rules! views {
    ($work:expr, $iter:ident, $($mutability:tt)?) => {{
        let mut views = SmallVec::new();
        match $work {
            Work::Copy { source, target } => views.extend([(source, false), (target, true)]),
            Work::Dot(dot) => {
                views.extend([(&$($mutability)? dot.lhs, false), (&$($mutability)? dot.rhs, false)]);
                views.extend(dot.epilogue.bias.$iter().map(|bias| (bias, false)));
                views.push((&$($mutability)? dot.output, true));
            }
            Work::Convolution(conv) => {
                views.extend([(&$($mutability)? conv.input, false), (&$($mutability)? conv.kernel, false)]);
                views.extend(conv.epilogue.bias.$iter().map(|bias| (bias, false)));
                views.push((&$($mutability)? conv.output, true));
            }
            Work::Sort(sort) => views.extend(sort.operands.$iter().map(|view| (view, true))),
            Work::Library(call) => {
                views.extend(call.operands.$iter().map(|view| (view, false)));
                views.extend(call.results.$iter().map(|view| (view, true)));
            }
            Work::External { operands, results, .. } => {
                views.extend(operands.$iter().map(|view| (view, false)));
                views.extend(results.$iter().map(|view| (view, true)));
            }
            Work::Save(save) => {
                views.push((&$($mutability)? save.state, false));
                views.extend(save.indices.$iter().map(|index| (&$($mutability)? index.values, false)));
                views.push((&$($mutability)? save.journal, true));
            }
            Work::While(repeat) => match &$($mutability)? repeat.test {
                LoopTest::Counted { counter, .. } => views.extend(counter.$iter().map(|counter| (counter, true))),
                LoopTest::Condition { flag, .. } => views.push((flag, false)),
            },
            Work::Conditional { selector, .. } => views.push((selector, false)),
            Work::Nest { .. } | Work::Rows(_) | Work::Region(_) | Work::Fail { .. } => {}
        }
        views
    }};
}

impl Work {
    /// The views that this work names itself, each with whether it is written. A routine takes them in this order.
    pub(crate) fn views(&self) -> SmallVec<[(&View, bool); 4]> {
        views!(self, iter,)
    }

    pub(crate) fn views_mut(&mut self) -> SmallVec<[(&mut View, bool); 4]> {
        views!(self, iter_mut, mut)
    }

    /// Visits the uses of this work but not those of its nested steps. Reads come first.
    pub(crate) fn for_each_own_use(&self, visit: &mut impl FnMut(Use)) {
        for (nest, buffers) in self.nests() {
            for (access, element, writes) in nest.accesses() {
                visit(Use { buffer: buffers[access.slot], bytes: access.span(&nest.extents, element), writes });
            }
        }
        for (view, writes) in self.views() {
            visit(Use { buffer: view.buffer, bytes: view.span(), writes });
        }
    }

    /// Visits every use, nested ones and repeats included.
    pub(crate) fn for_each_use(&self, visit: &mut impl FnMut(Use)) {
        self.for_each_own_use(visit);
        for step in self.sequences().into_iter().flatten() {
            step.work.for_each_use(visit);
        }
    }
}
