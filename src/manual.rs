//! Makes the examples of the README and the manual doctests. `tests/source.rs` checks that no page is left out.

#[doc = include_str!("../docs/closure-graphs.md")]
struct ClosureGraphs;

#[cfg(feature = "tensor")]
#[doc = include_str!("../docs/thunks.md")]
struct Thunks;

#[cfg(feature = "tensor")]
#[doc = include_str!("../docs/foreign-functions.md")]
struct ForeignFunctions;

#[cfg(feature = "onnx")]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(feature = "onnx")]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;

#[cfg(feature = "compiler")]
#[doc = include_str!("../docs/compiler-interface.md")]
struct CompilerInterface;

#[cfg(feature = "mpi")]
#[doc = include_str!("../docs/collectives.md")]
struct Collectives;
