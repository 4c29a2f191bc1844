//! The types that format 2 adds. The codes that it adds to older types are marked `since 2` in [`super::v1`].

use super::wire::{Code, Malformed, Reader, Wire, Writer, codes};
use crate::ops::Signs;

codes! {
    enum Signs { 0 since 2 => Add, 1 since 2 => Subtract, 2 since 2 => SubtractFrom }
}
