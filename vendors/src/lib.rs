#![doc = include_str!("../README.md")]

mod fusion;
mod loading;
mod onednn;
mod product;
#[cfg(test)]
mod tests;
mod xnnpack;

pub use fusion::{Fusion, FusionState};
pub use onednn::OneDnn;
pub use xnnpack::Xnnpack;
