//! Copy, sort, top-k, FFT and linear algebra, each against a plain reference.

mod harness;
mod transpose;
