//! Finds the loops whose state may decay to subnormal numbers, as a filter's does in silence.
//!
//! On x86 such a loop is compiled twice. It looks at its state now and then, and while any of that is tiny, it runs the
//! copy whose products are [widened](super::scalars::Scalars::widens_products).

use super::scalars::is_product;
use super::strategy::Strategy;
use crate::plan::Step;

/// How many trips pass between two looks at the state. A shorter loop is not worth the first.
pub(super) const TRIPS_BETWEEN_LOOKS: i64 = 64;

/// The second copy is several times the size of the first, so this bounds what it adds to the time of compiling.
const MAX_INSTRUCTIONS: u64 = 128;

/// Whether the body of a loop is a little scalar code that has products of `f32`.
pub(super) fn is_small_recurrence(body: &[Step], fuses: bool) -> bool {
    let (mut instructions, mut multiplies) = (0, false);
    for step in body {
        let Strategy::Unrolled(nest, _) = Strategy::of(&step.work, fuses) else { return false };
        instructions += nest.points() as u64 * nest.instructions();
        multiplies |= nest.nodes.iter().any(is_product);
    }
    multiplies && instructions <= MAX_INSTRUCTIONS
}
