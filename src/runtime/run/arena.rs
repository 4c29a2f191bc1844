//! A runner's memory: one aligned block, touched before the first run.

use memmap2::MmapMut;

use super::backup::Backup;
use crate::codegen::Journal;
use crate::runtime::link::linked::{Linked, aliases};
use crate::runtime::link::state::Protection;
use crate::tensor::{ALIGNMENT, AllocationKind, Bytes, TensorError};
use crate::thunk::ScratchSpace;

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory that is reached only through pointers.
pub(super) struct Arena {
    start: *mut u8,
    _owner: Owner,
}

#[expect(dead_code, reason = "each is held only to be dropped")]
enum Owner {
    Heap(Bytes),
    Mapping(MmapMut),
}

// SAFETY: an arena owns its memory, and never reads or writes it once it is made.
unsafe impl Send for Arena {}
// SAFETY: a shared arena only gives out addresses, and touches no memory itself.
unsafe impl Sync for Arena {}

impl Arena {
    pub(super) fn new(size: usize) -> Result<Self, TensorError> {
        if size < HUGE_PAGE / 2 {
            let mut bytes = Bytes::zeroed(size)?;
            return Ok(Self { start: bytes.as_mut_ptr(), _owner: Owner::Heap(bytes) });
        }
        let too_much = || TensorError::OutOfMemory { bytes: size };
        // Whole huge pages on their own boundaries need up to one more at each end. The spare part is never touched.
        let mut mapping =
            MmapMut::map_anon(size.checked_add(2 * HUGE_PAGE).ok_or_else(too_much)?).map_err(|_| too_much())?;
        // A system that has no huge pages refuses, and ordinary ones serve.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        let skipped = mapping.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let used = &mut mapping[skipped..][..size];
        used.chunks_mut(PAGE).for_each(|page| page[0] = std::hint::black_box(0));
        Ok(Self { start: used.as_mut_ptr(), _owner: Owner::Mapping(mapping) })
    }

    /// Memory whose pages do not exist until they are used.
    fn untouched(size: usize) -> Result<Self, TensorError> {
        if size < PAGE {
            return Self::new(size);
        }
        let mut mapping = MmapMut::map_anon(size).map_err(|_| TensorError::OutOfMemory { bytes: size })?;
        Ok(Self { start: mapping.as_mut_ptr(), _owner: Owner::Mapping(mapping) })
    }

    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }
}

/// Where everything of a new runner is.
pub(super) struct Placement {
    /// The second is untouched, and holds the ports that were asked to be lazy.
    pub arenas: [Arena; 2],
    pub scratch: ScratchSpace,
    /// The address of each allocation on each local device. Devices share the allocations that are only read.
    pub bases: Vec<Vec<*mut u8>>,
    /// By allocation, the first device's memory for a donated input, which is apart so that it can change runners.
    pub donated: Vec<Option<Arena>>,
    /// What keeps each donated input through a failed run, with the input's allocation.
    pub backups: Vec<(usize, Backup)>,
}

impl Placement {
    pub(super) fn new(
        linked: &Linked,
        devices: usize,
        participants: usize,
        lazy_ports: bool,
        keeps_donated: bool,
    ) -> Result<Self, TensorError> {
        let allocations = &linked.allocations;
        let allocate_port = if lazy_ports { Arena::untouched } else { Arena::new };
        let mut donated: Vec<_> = allocations.iter().map(|_| None).collect();
        for (&number, _) in linked.inputs.iter().zip(&linked.signature.inputs).filter(|(_, port)| port.donated) {
            donated[number] = Some(allocate_port(allocations[number].size())?);
        }
        let aliases = aliases(&linked.protections);
        let mut is_journal = vec![false; allocations.len()];
        for protection in linked.protections.values() {
            if let Protection::Journal { allocation, .. } = *protection {
                is_journal[allocation] = true;
            }
        }
        let arena_of = |device: usize, number: usize| {
            let is_port = !matches!(allocations[number].kind(), AllocationKind::Temporary);
            usize::from(lazy_ports && is_port && (device == 0 || !linked.writable[number]))
        };
        let (mut packings, mut offsets) = (<[Packing; 2]>::default(), Vec::<Vec<usize>>::new());
        for device in 0..devices {
            let place = |number: usize| match allocations[number].kind() {
                AllocationKind::Constant(_) => 0,
                _ if device == 0 && donated[number].is_some() => 0,
                _ if aliases.contains_key(&number) => 0,
                // Only the first device's value is state, so the other journals are never opened.
                _ if is_journal[number] && !(device == 0 && keeps_donated) => packings[0].add(Journal::HEADER_BYTES),
                _ if device != 0 && !linked.writable[number] => offsets[0][number],
                _ => packings[arena_of(device, number)].add(allocations[number].size()),
            };
            offsets.push((0..allocations.len()).map(place).collect());
        }
        let (sizes, lanes) = (linked.flattened.scratch, (linked.flattened.width * devices).min(participants));
        let private = packings[0].add(sizes.private.saturating_mul(participants));
        let shared = packings[0].add(sizes.shared.saturating_mul(lanes));
        let arenas = [Arena::new(packings[0].size)?, Arena::untouched(packings[1].size)?];

        let base = |device: usize, number: usize| match (allocations[number].kind(), &donated[number]) {
            (AllocationKind::Constant(value), _) => value.bytes().as_ptr().cast_mut(),
            (_, Some(own)) if device == 0 => own.at(0),
            _ => arenas[arena_of(device, number)].at(offsets[device][number]),
        };
        let bases_on = |device| {
            (0..allocations.len()).map(|number| base(device, *aliases.get(&number).unwrap_or(&number))).collect()
        };
        let bases: Vec<Vec<_>> = (0..devices).map(bases_on).collect();
        let mut backups = Vec::new();
        for (&input, protection) in linked.protections.iter().filter(|_| keeps_donated) {
            backups.push((input, Backup::new(protection, allocations, &bases[0], allocate_port)?));
        }
        let scratch = ScratchSpace::new(arenas[0].at(private), arenas[0].at(shared), sizes, lanes, participants);
        Ok(Self { arenas, scratch, bases, donated, backups })
    }
}

/// Lays blocks out one after another. The size saturates, and an arena of that size is then refused.
#[derive(Default)]
struct Packing {
    size: usize,
}

impl Packing {
    /// Returns the offset of a new block.
    fn add(&mut self, bytes: usize) -> usize {
        // Blocks that are whole pages apart compete for cache sets, and their loads are mistaken for their stores.
        let stagger = if bytes >= PAGE { 5 * ALIGNMENT } else { 0 };
        let end = self.size.saturating_add(bytes).saturating_add(stagger);
        std::mem::replace(&mut self.size, end.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX))
    }
}
