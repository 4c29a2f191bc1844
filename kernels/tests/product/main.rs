//! Products and convolutions against a plain reference, on every instruction set that this CPU has.

mod dot;
mod harness;
mod reference;
mod refusals;
mod tensor;
