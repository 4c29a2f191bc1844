//! The sizes of the CPU's caches.

use std::sync::OnceLock;

/// The caches of one core, in bytes. They choose the sizes of blocks, but never change a result's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Caches {
    /// The first-level data cache.
    pub l1: usize,
    /// The second level.
    pub l2: usize,
}

impl Caches {
    /// The caches of this CPU, or typical ones if it does not say.
    pub fn detect() -> Self {
        static DETECTED: OnceLock<Caches> = OnceLock::new();
        // A larger second level is shared by a cluster of cores.
        *DETECTED.get_or_init(|| Self {
            l1: data_cache(1).unwrap_or(32 << 10).clamp(16 << 10, 128 << 10),
            l2: data_cache(2).unwrap_or(512 << 10).clamp(128 << 10, 2 << 20),
        })
    }
}

#[cfg(target_arch = "x86_64")]
fn data_cache(level: u32) -> Option<usize> {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    const INSTRUCTIONS: u32 = 2;
    // Intel and AMD describe their caches in the same form, under different leaves.
    let leaves = [4, 0x8000_001d].into_iter().filter(|&leaf| __cpuid(leaf & 0x8000_0000).eax >= leaf);
    let mut caches =
        leaves.flat_map(|leaf| (0..8).map(move |index| __cpuid_count(leaf, index)).take_while(|c| c.eax & 31 != 0));
    let cache = caches.find(|cache| cache.eax >> 5 & 7 == level && cache.eax & 31 != INSTRUCTIONS)?;
    let ways_partitions_line_sets = [cache.ebx >> 22, cache.ebx >> 12 & 0x3ff, cache.ebx & 0xfff, cache.ecx];
    ways_partitions_line_sets.iter().try_fold(1usize, |size, &less_one| size.checked_mul(less_one as usize + 1))
}

#[cfg(not(target_arch = "x86_64"))]
fn data_cache(level: u32) -> Option<usize> {
    (0..8).find_map(|index| {
        let read =
            |name| std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok();
        let wanted = read("level")?.trim().parse() == Ok(level) && read("type")?.trim() != "Instruction";
        let kibibytes: usize = read("size").filter(|_| wanted)?.trim().strip_suffix('K')?.parse().ok()?;
        kibibytes.checked_mul(1024)
    })
}
