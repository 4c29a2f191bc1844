//! Copy, sort, top-k, FFT, sparse products and linear algebra, each against a plain reference.

mod fft;
mod harness;
mod linalg;
mod packed_dot;
#[path = "../../../tests/support/random.rs"]
mod random;
mod sort;
mod sparse;
mod transpose;
