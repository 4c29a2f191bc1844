//! Copy, sort, top-k, FFT and linear algebra, each against a plain reference.

mod fft;
mod harness;
mod linalg;
mod sort;
mod transpose;
