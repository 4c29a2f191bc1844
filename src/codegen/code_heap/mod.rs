//! The memory that generated code runs from. A page is writable or executable, and never both.

mod heap;
mod instruction_cache;
mod pages;

pub(super) use heap::CodeHeap;
