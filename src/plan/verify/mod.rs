//! Proves that a plan from any source can be linked and run without touching memory that is not its own.
//!
//! It checks that:
//! - buffers lie in their allocations, and every use lies in its buffer and is aligned;
//! - nothing writes to a constant, or to an argument that is not donated;
//! - nests are well typed, and keep the rules of [`super::Nest`] that let their points run at once;
//! - each library op has the shapes that its rule in [`crate::ops`] asks for;
//! - what a kernel writes overlaps neither itself nor the kernel's other buffers;
//! - control flow is well formed, and nests no deeper than [`MAX_PLAN_DEPTH`].
//!
//! Linking checks the rest: the ports, the types that each kernel takes, and the shapes of external steps. Nothing checks
//! that a plan computes what its source did, or that its loops end.
//!
//! It takes about linear time, whatever the plan: see [`budget`].

mod budget;
mod nest;
mod overlap;
#[cfg(test)]
mod tests;

use std::ops::Range;

use smallvec::SmallVec;

use self::budget::Budget;
use self::overlap::{Equation, Span, for_each_conflict};
use super::{BufferId, LoopTest, Plan, Rows, SortOrder, Step, View, Work};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::{MAX_DEVICES, MAX_PLAN_DEPTH};
use crate::tensor::{AllocationKind, ElementType, Shape, Slice};

/// Sets of axes are the bits of a word.
const MAX_RANK: usize = 64;

/// No stride is greater, even along a dimension of one element, so that sums of strides cannot overflow.
const MAX_STRIDE: u64 = 1 << 50;

type Checked<T = ()> = Result<T, String>;

/// Returns a message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
use require;

pub(crate) fn verify(plan: &Plan) -> Result<(), Diagnostic> {
    Verifier::new(plan).map_err(Diagnostic::new)?.sequence(&plan.steps, 0, false)
}

struct Verifier<'a> {
    plan: &'a Plan,
    /// For each allocation.
    writable: Vec<bool>,
    budget: Budget,
}

impl<'a> Verifier<'a> {
    fn new(plan: &'a Plan) -> Checked<Self> {
        let devices = plan.devices.replicas.saturating_mul(plan.devices.partitions);
        require!((1..=MAX_DEVICES).contains(&devices), "it runs on {devices} devices");
        let mut writable = Vec::new();
        for (number, allocation) in plan.allocations.iter().enumerate() {
            let size = allocation.size();
            require!(Shape::new(ElementType::U8, &[size]).is_ok(), "allocation {number} is too large to address");
            if let AllocationKind::Constant(value) = allocation.kind() {
                require!(value.bytes().len() >= size, "allocation {number} is larger than its constant");
            }
            writable.push(matches!(allocation.kind(), AllocationKind::Temporary));
        }
        for port in plan.signature.parameters.iter().chain(&plan.signature.results) {
            require!(port.allocation < writable.len(), "there is no allocation {} for a port", port.allocation);
        }
        for port in &plan.signature.results {
            writable[port.allocation] =
                !matches!(plan.allocations[port.allocation].kind(), AllocationKind::Constant(_));
        }
        for (number, buffer) in plan.buffers.iter().enumerate() {
            let end = buffer.offset().saturating_add(buffer.size());
            let inside = plan.allocations.get(buffer.allocation()).is_some_and(|allocation| end <= allocation.size());
            require!(inside, "buffer {number} lies outside allocation {}", buffer.allocation());
        }
        Ok(Self { plan, writable, budget: Budget::default() })
    }

    fn sequence(&self, steps: &[Step], depth: usize, in_region: bool) -> Result<(), Diagnostic> {
        for Step { work, origin } in steps {
            let checked =
                if depth > MAX_PLAN_DEPTH { Err("steps nest too deep".to_owned()) } else { self.work(work, in_region) };
            checked.map_err(|problem| Diagnostic::at(&origin.place, format!("step `{}`: {problem}", origin.op)))?;
            let in_region = in_region || matches!(work, Work::Region(_));
            for nested in work.sequences() {
                self.sequence(nested, depth + 1, in_region)?;
            }
        }
        Ok(())
    }

    fn work(&self, work: &Work, in_region: bool) -> Checked {
        let views = work.views();
        let mut spans = SmallVec::<[Span; 4]>::new();
        for &(view, writes) in &views {
            spans.push(self.view(view, writes)?);
        }
        work.check_shapes().map_err(|problem| problem.message)?;
        let is_one =
            |view: &View, types: &[ElementType]| view.shape.len() == 1 && types.contains(&view.shape.element_type());
        match work {
            Work::Region(_) | Work::External { .. } if in_region => {
                return Err("a region cannot hold external work or another region".to_owned());
            }
            // Its thunk declares each buffer, and the runtime decides which of them may overlap.
            Work::External { .. } => return Ok(()),
            Work::Nest { nest, buffers } => return self.nest(nest, buffers),
            Work::Rows(rows) => return self.rows(rows),
            Work::Sort(sort) => {
                if let SortOrder::Comparator(comparator) = &sort.order {
                    nest::check_body(comparator)?;
                }
            }
            Work::Region(region) => {
                require!(region.locals.is_sorted_by(|a, b| a < b), "the local buffers are out of order");
                for &local in &region.locals {
                    let kind = self.plan.allocations[self.buffer(local)?.allocation()].kind();
                    require!(matches!(kind, AllocationKind::Temporary), "local buffer {} is no temporary", local.0);
                }
            }
            Work::While(repeat) => match &repeat.test {
                LoopTest::Counted { counter: None, .. } => {}
                LoopTest::Counted { trips, counter: Some(counter) } => {
                    let counts = |element, most: u64| is_one(counter, &[element]) && *trips <= most;
                    require!(
                        counts(ElementType::I32, i32::MAX as u64) || counts(ElementType::I64, i64::MAX as u64),
                        "{} cannot count {trips} trips",
                        counter.shape
                    );
                }
                LoopTest::Condition { flag, .. } => {
                    require!(is_one(flag, &[ElementType::Bool]), "a loop's flag cannot be {}", flag.shape);
                }
            },
            Work::Conditional { selector, branches } => {
                require!(
                    is_one(selector, &[ElementType::Bool, ElementType::I32]),
                    "a selector cannot be {}",
                    selector.shape
                );
                let fits =
                    if selector.shape.element_type() == ElementType::Bool { 2..=2 } else { 1..=i32::MAX as usize };
                require!(
                    fits.contains(&branches.len()),
                    "{} cannot select from {} branches",
                    selector.shape,
                    branches.len()
                );
            }
            Work::Save(_) => return Err("only linking may add a save".to_owned()),
            Work::Copy { .. } | Work::Dot(_) | Work::Convolution(_) | Work::Library(_) | Work::Fail { .. } => {}
        }
        for_each_conflict(&spans, &self.budget, |first, second| {
            let meet = self.share_a_byte([first, second].map(|number| (views[number].0, spans[number].bytes)))?;
            require!(!meet, "its buffers {first} and {second} overlap");
            Ok(())
        })
    }

    fn rows(&self, rows: &Rows) -> Checked {
        let mut uses = Vec::new();
        for (nest, buffers) in &rows.nests {
            self.nest(nest, buffers)?;
            uses.extend(nest.accesses().map(|(access, _, writes)| (buffers[access.slot], writes)));
        }
        require!(!rows.nests.is_empty() && rows.pitches().is_some(), "its nests do not keep to their rows");
        // The nests take turns, block by block, so no buffer is finished with early enough to pass its memory on.
        uses.sort_unstable();
        uses.dedup();
        let spans: Vec<_> =
            uses.iter().map(|&(buffer, writes)| Span { bytes: self.plan.buffers[buffer.index()], writes }).collect();
        for_each_conflict(&spans, &self.budget, |written, other| {
            let (written, other) = (uses[written].0, uses[other].0);
            require!(written == other, "buffer {} overlaps another", written.0);
            Ok(())
        })
    }

    fn buffer(&self, id: BufferId) -> Checked<Slice> {
        self.plan.buffers.get(id.index()).copied().ok_or_else(|| format!("there is no buffer {}", id.0))
    }

    /// Checks a use of some bytes of a buffer, and returns where they are.
    fn place(&self, id: BufferId, bytes: Range<usize>, element: ElementType, writes: bool) -> Checked<Span> {
        self.budget.count_access();
        let (buffer, number) = (self.buffer(id)?, id.0);
        require!(bytes.end <= buffer.size(), "it reaches outside the {} bytes of buffer {number}", buffer.size());
        if !bytes.is_empty() {
            require!(
                buffer.offset().is_multiple_of(element.real().size()),
                "buffer {number} is misaligned for {element}"
            );
            require!(!writes || self.writable[buffer.allocation()], "it writes to buffer {number}, which is read-only");
        }
        Ok(Span { bytes: Slice::new(buffer.allocation(), buffer.offset() + bytes.start, bytes.len()), writes })
    }

    fn view(&self, view: &View, writes: bool) -> Checked<Span> {
        let View { shape, strides, .. } = view;
        require!(shape.rank() <= MAX_RANK, "a tensor has {} dimensions", shape.rank());
        let sound = strides.len() == shape.rank() && strides.iter().all(|&stride| stride as u64 <= MAX_STRIDE);
        require!(sound, "{strides:?} are not strides of {shape}");
        let span = self.place(view.buffer, view.span(), shape.element_type(), writes)?;
        if writes && !shape.is_empty() {
            let mut equation = Equation::default();
            for (&dim, &stride) in shape.dims().iter().zip(strides) {
                equation.add_difference(stride.into(), dim);
            }
            let repeats = equation.has_solution_between_points(&self.budget)?;
            require!(!repeats, "it writes {shape} with strides {strides:?}, which overlap");
        }
        Ok(span)
    }

    /// Whether two checked views, each with the bytes that it spans, have elements that share a byte.
    fn share_a_byte(&self, views: [(&View, Slice); 2]) -> Checked<bool> {
        let sizes = views.map(|(view, _)| view.shape.element_type().size());
        let mut equation = Equation::sharing_a_byte(views.map(|(_, bytes)| bytes.offset() as i128), sizes);
        for ((view, _), scale) in views.into_iter().zip([sizes[0] as i128, -(sizes[1] as i128)]) {
            self.budget.spend(view.shape.rank())?;
            for (&dim, &stride) in view.shape.dims().iter().zip(&view.strides) {
                equation.add_index(scale * i128::from(stride), dim);
            }
        }
        equation.has_solution(&self.budget)
    }
}
