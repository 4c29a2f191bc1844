//! Programs that JAX exported with symbolic dimensions.
//!
//! Such a program measures its arguments, checks the sizes with assertions, and passes them down as integers to every
//! function and every op that needs one. Once the arguments have shapes, those integers are constants. So the walk
//! inlines each call, [`folding`] works the integers out as they are emitted, and [`shapes`] gives each op's results
//! the lengths that their types leave open. From there on the op is translated as any other.

pub(super) mod custom_calls;
pub(super) mod folding;
pub(super) mod interface;
pub(super) mod shapes;
