//! Products and convolutions against a plain reference, on every instruction set that this CPU has.

mod bytes;
mod convolution;
mod dot;
mod extremes;
mod harness;
mod reference;
mod refusals;
mod tensor;
