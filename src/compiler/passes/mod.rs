//! The passes on the IR. Each takes a verified function, and leaves one that computes the same.

mod axes;
mod batch;
mod contract;
mod dead_code;
mod distribute;
mod fold;
mod inline;
mod layout;
mod legalize;
mod pack;
mod running;
mod simplify;
mod small_types;
mod tile;
mod weights;

pub(super) use batch::batch_maths;
pub(super) use contract::contract;
pub(super) use distribute::{cut_batched_loops, distribute_loops};
pub(crate) use fold::Evaluator;
pub(super) use fold::Folder;
pub(super) use inline::inline;
pub(super) use layout::{put_batches_last, put_channels_last};
pub(super) use legalize::legalize;
pub(super) use running::running_dimension;
pub(super) use simplify::simplify;
pub(super) use small_types::spell_out_conversions;
pub(super) use tile::tile_attention;
pub(super) use weights::fold_into_weights;
