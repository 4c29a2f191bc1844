//! The large parts of the runtime that a plan may need.
//!
//! A linker reaches each only through this table. An object file names the parts that its plan needs by their symbols,
//! so the system's linker can leave the others out of a program that runs nothing else.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use thunkrt_kernels::Isa;
use thunkrt_kernels::map::{Map, Operation};

use super::library;
use crate::codegen::interpreter::{self, Interpreted};
use crate::codegen::native::{self, Maths};
use crate::codegen::prepare::Body;
use crate::codegen::{Linker, Routine};
use crate::diagnostic::Diagnostic;
use crate::ops::{FftKind, LinalgOp};
use crate::plan::{Convolution, Dot, LibraryCall, View};
use crate::tensor::{ElementType, Shape};

type Linked = Result<Arc<dyn Routine>, Diagnostic>;

/// What the symbol of a part holds.
#[cfg(feature = "ahead")]
pub(crate) type Installer = fn(&mut Parts);

macro_rules! parts {
    ($($name:ident, $symbol:ident: $type:ty = $function:expr;)*) => {
        #[derive(Default)]
        pub(crate) struct Parts {
            $($name: Option<$type>,)*
            /// The symbols of those that have been asked for.
            pub(super) used: RefCell<BTreeSet<&'static str>>,
        }

        impl Parts {
            pub(crate) fn all() -> Self {
                Self { $($name: Some($function),)* used: RefCell::default() }
            }

            $(pub(in crate::codegen) fn $name(&self) -> Result<$type, Diagnostic> {
                self.used.borrow_mut().insert(stringify!($symbol));
                self.$name.ok_or_else(|| Diagnostic::new(concat!("the object does not name ", stringify!($symbol))))
            })*
        }

        $(
            // SAFETY: the prefix is this crate's own, and no two parts have one name.
            #[cfg(feature = "ahead")]
            #[unsafe(no_mangle)]
            #[allow(non_upper_case_globals, reason = "it is a C symbol")]
            static $symbol: Installer = |parts| parts.$name = Some($function);
        )*
    };
}

parts! {
    dot, thunkrt_part_dot: fn(&Linker<'_>, &Dot) -> Linked =
        |linker, dot| library::dot::link(linker, dot, thunkrt_kernels::Dot::new);
    dot_f32, thunkrt_part_dot_f32: fn(&Linker<'_>, &Dot) -> Linked =
        |linker, dot| library::dot::link(linker, dot, thunkrt_kernels::Dot::of_f32);
    convolution, thunkrt_part_convolution: fn(&Linker<'_>, &Convolution) -> Linked = library::convolution::link;
    packed_dot, thunkrt_part_packed_dot: fn(&LibraryCall, Isa) -> Linked = library::packed_dot::link;
    fft, thunkrt_part_fft: fn(FftKind, &[usize], &Shape) -> Linked = library::fft::link;
    linalg, thunkrt_part_linalg: fn(LinalgOp, &[View], Isa) -> Linked = library::linalg::link;
    sparse, thunkrt_part_sparse: fn(&[View], Isa) -> Linked = library::sparse::link;
    maps, thunkrt_part_maps: fn(Operation) -> Map = Map::new;
    maths, thunkrt_part_maths: fn(Maths, ElementType, Isa) -> Option<*const ()> = native::address_of;
    interpreter, thunkrt_part_interpreter: fn(&Body<'_>) -> Box<dyn Interpreted> = interpreter::link;
}
