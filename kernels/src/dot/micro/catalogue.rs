//! The kernels that planning may choose among. A program that names only a small catalogue links only its kernels.

use super::{KernelFn, Kernels, NarrowKernels, choose, converter};
use crate::dot::Settings;
use crate::{ElementType, Isa};

#[derive(Debug)]
pub(crate) struct Catalogue {
    pub kernels: fn(Isa, ElementType) -> &'static Kernels,
    pub narrow: fn(ElementType, ElementType, &Settings) -> Option<NarrowKernels>,
    pub converter: fn(Isa, ElementType, ElementType) -> Option<KernelFn>,
}

impl Catalogue {
    pub const ALL: &Self = &Self { kernels: Kernels::get, narrow: NarrowKernels::get, converter };

    /// For products of which every tensor is `f32`.
    pub const F32: &Self = &Self { kernels: choose::<_, false>, narrow: |_, _, _| None, converter: |_, _, _| None };
}
