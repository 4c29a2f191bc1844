//! Where a linker gets machine code from.

#![forbid(unsafe_code)]

use std::any::Any;

use thunkrt_kernels::Isa;
use thunkrt_kernels::maths::has_fma;

#[cfg(feature = "object")]
use super::Code;
use super::Linkage;
use crate::codegen::link::region::layout::Layout;
use crate::codegen::prepare::Body;
#[cfg(feature = "jit")]
use crate::codegen::{code_heap::CodeHeap, generate::generate};
use crate::diagnostic::Diagnostic;
use crate::plan::Region;

/// The CPUs that code is generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodeTarget {
    pub isa: Isa,
    /// The most bytes that a vector may have.
    pub vector_bytes: usize,
    /// Whether the code is for this very process, and not for any Linux machine that has the instruction set.
    pub is_host: bool,
}

/// What one function is made of.
#[derive(Clone, Copy)]
pub(in crate::codegen) enum Subject<'a> {
    Piece(&'a Body<'a>),
    Region(&'a Region, &'a Layout<'a>),
}

impl Subject<'_> {
    /// Its sizes, which are the same wherever the plan is linked.
    #[cfg(any(feature = "object", feature = "ahead"))]
    fn outline(self) -> Vec<usize> {
        match self {
            Self::Piece(body) => body.nest.extents.iter().copied().chain([body.nodes.len()]).collect(),
            Self::Region(region, layout) => vec![0, region.steps.len(), layout.addresses.len()],
        }
    }
}

/// What an object file has for a subject. Linking a plan asks for the same subjects in the same order every time.
#[cfg(any(feature = "object", feature = "ahead"))]
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Entry<C> {
    pub outline: Vec<usize>,
    /// `None` if no code could be generated.
    pub code: Option<C>,
}

/// Code in this process's memory.
pub(in crate::codegen) struct Placed {
    pub(super) start: usize,
    pub linkage: Linkage,
    /// What keeps it mapped.
    pub(super) pages: Option<Box<dyn Any + Send + Sync>>,
}

impl Placed {
    pub(in crate::codegen) fn addresses(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.linkage.len
    }
}

pub(crate) enum CodeSource {
    /// Everything runs on kernels and the interpreter.
    None,
    #[cfg(feature = "jit")]
    Heap(CodeTarget, CodeHeap),
    /// Code is generated and kept for an object file. What the linker gives must never run.
    #[cfg(feature = "object")]
    Recording(CodeTarget, Vec<Entry<Code>>),
    /// An object file's code: its address, and each function's offset from that.
    #[cfg(feature = "ahead")]
    Object(usize, std::vec::IntoIter<Entry<(usize, Linkage)>>),
}

impl CodeSource {
    /// Generates code with vectors of up to this many bytes, where the build and the system allow that.
    #[cfg_attr(not(feature = "jit"), expect(unused_variables))]
    pub(crate) fn host(isa: Isa, vector_bytes: usize) -> Self {
        #[cfg(feature = "jit")]
        if let Some(heap) = CodeHeap::new() {
            return Self::Heap(CodeTarget { isa, vector_bytes, is_host: true }, heap);
        }
        Self::None
    }

    /// Whether the code has fused multiply-adds, given the kernels' instruction set.
    pub(in crate::codegen) fn fuses(&self, kernels: Isa) -> bool {
        #[cfg(feature = "object")]
        if let Self::Recording(target, _) = self {
            return has_fma(target.isa);
        }
        has_fma(kernels)
    }

    pub(in crate::codegen) fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    #[cfg_attr(not(any(feature = "jit", feature = "ahead")), expect(unused_variables))]
    pub(in crate::codegen) fn find(&mut self, subject: Subject<'_>) -> Result<Option<Placed>, Diagnostic> {
        match self {
            Self::None => Ok(None),
            #[cfg(feature = "jit")]
            Self::Heap(target, heap) => {
                let Some(code) = generate(subject, *target)? else { return Ok(None) };
                let pages =
                    heap.add(&code.bytes).map_err(|error| Diagnostic::new(format!("cannot generate code: {error}")))?;
                Ok(Some(Placed { start: pages.address(), linkage: code.linkage, pages: Some(Box::new(pages)) }))
            }
            #[cfg(feature = "object")]
            Self::Recording(target, entries) => {
                let code = generate(subject, *target)?;
                let placed = code.as_ref().map(|code| Placed { start: 0, linkage: code.linkage.clone(), pages: None });
                entries.push(Entry { outline: subject.outline(), code });
                Ok(placed)
            }
            #[cfg(feature = "ahead")]
            Self::Object(text, entries) => {
                let entry = entries.next().filter(|entry| entry.outline == subject.outline()).ok_or_else(|| {
                    Diagnostic::new("the object's code does not fit its plan: compile it with this build of thunkrt")
                })?;
                Ok(entry.code.map(|(offset, linkage)| Placed { start: *text + offset, linkage, pages: None }))
            }
        }
    }

    /// Makes all that was generated executable.
    pub(in crate::codegen) fn seal(self) -> Result<(), Diagnostic> {
        #[cfg(feature = "jit")]
        if let Self::Heap(_, heap) = self {
            heap.seal().map_err(|error| Diagnostic::new(format!("cannot make generated code executable: {error}")))?;
        }
        Ok(())
    }
}
