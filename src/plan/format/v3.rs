//! The types that format 3 adds. What it adds to older types is marked `since 3` in [`super::v1`].

use super::v1::Dims;
use super::wire::{Code, Malformed, Reader, Wire, Writer, choices, codes, records};

records! {
    struct Convention { operands: Vec<Passing>, results: Vec<Passing> }
}

choices! {
    enum Passing { 0 since 3 => Token, 1 since 3 => RowMajor, 2 since 3 => Permuted { minor_to_major: Dims } }
}
