//! What the compiler is told about the machine.

/// The facts that steer how steps are grouped and buffered. A plan is right on every machine, whichever it was made for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// The size of a vector register.
    pub vector_bytes: usize,
    /// The most elements that a buffer can have if a region is to keep it in registers.
    pub register_elements: usize,
}
