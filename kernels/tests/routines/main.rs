//! Copy, sort, top-k, FFT and linear algebra, each against a plain reference.

mod fft;
mod harness;
mod linalg;
#[path = "../../../tests/support/random.rs"]
mod random;
mod sort;
mod transpose;
