//! Packs generated functions onto pages, and keeps those for as long as any of the functions is in use.

#![forbid(unsafe_code)]

use std::io;
use std::sync::{Arc, OnceLock};

use super::instruction_cache;
use super::pages::{ExecutablePages, WritablePages};
use crate::codegen::Code;

/// Small functions share a mapping of this size, so that a program's code covers few pages.
const MAPPING_BYTES: usize = 256 << 10;

/// A function's machine code. Its pages are unmapped when the last function on them is dropped.
#[derive(Clone, Debug)]
pub(crate) struct MachineCode {
    address: usize,
    _pages: Arc<OnceLock<ExecutablePages>>,
}

impl MachineCode {
    /// That of the first byte. It can be called once [`CodeHeap::seal`] has succeeded.
    pub(crate) fn address(&self) -> usize {
        self.address
    }
}

struct Mapping {
    writable: WritablePages,
    used: usize,
    sealed: Arc<OnceLock<ExecutablePages>>,
}

pub(crate) struct CodeHeap {
    mappings: Vec<Mapping>,
}

impl CodeHeap {
    /// `None` where the system forbids generated code, or we know no way to make it visible to every core.
    pub(crate) fn new() -> Option<Self> {
        let allowed = instruction_cache::CAN_FLUSH && WritablePages::are_allowed();
        allowed.then(|| Self { mappings: Vec::new() })
    }

    /// Stores position-independent code, aligned to a cache line.
    pub(crate) fn add(&mut self, code: &[u8]) -> io::Result<MachineCode> {
        let mut mapping = match self.mappings.pop_if(|last| last.used + code.len() <= last.writable.len()) {
            Some(mapping) => mapping,
            None => Mapping {
                writable: WritablePages::new(code.len().max(MAPPING_BYTES))?,
                used: 0,
                sealed: Arc::default(),
            },
        };
        let start = mapping.writable.write(mapping.used, code);
        let added = MachineCode { address: start.expose_provenance(), _pages: mapping.sealed.clone() };
        mapping.used = (mapping.used + code.len()).next_multiple_of(Code::ALIGNMENT);
        self.mappings.push(mapping);
        Ok(added)
    }

    /// Makes everything that was added executable.
    pub(crate) fn seal(self) -> io::Result<()> {
        for mapping in self.mappings {
            let pages = mapping.writable.seal()?;
            instruction_cache::flush(&pages[..mapping.used.min(pages.len())]);
            mapping.sealed.get_or_init(|| pages);
        }
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// The permissions of the mapping that holds an address, such as `r-xp`.
    fn permissions(address: usize) -> String {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let holds = |line: &&str| {
            let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
            (usize::from_str_radix(start, 16).unwrap()..usize::from_str_radix(end, 16).unwrap()).contains(&address)
        };
        maps.lines().find(holds).unwrap().split(' ').nth(1).unwrap().to_owned()
    }

    #[test]
    fn code_is_writable_then_executable_and_goes_with_its_last_function() {
        let mut heap = CodeHeap::new().unwrap();
        let (small, large) = (heap.add(&[0; 10]).unwrap(), heap.add(&vec![0; MAPPING_BYTES + 1]).unwrap());
        assert_eq!([permissions(small.address), permissions(large.address)], ["rw-p", "rw-p"]);
        heap.seal().unwrap();
        assert_eq!([permissions(small.address), permissions(large.address)], ["r-xp", "r-xp"]);

        let pages = Arc::downgrade(&small._pages);
        drop(small);
        assert!(pages.upgrade().is_none());
    }
}
