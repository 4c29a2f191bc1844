//! Makes code that has just been written visible to the instruction fetch of every core.

/// Whether [`flush`] is enough on this platform. Where it is not, no code is generated.
pub(super) const CAN_FLUSH: bool =
    cfg!(any(target_arch = "x86_64", all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))));

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
pub(super) fn flush(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped and readable, and the call changes no memory.
    unsafe { __clear_cache(range.start, range.end) };

    // A worker that has spun since it ran other code at these addresses may have fetched ahead. This interrupts each
    // core that runs one of our threads. Kernels before 4.16 refuse, and nothing else can be done there.
    for command in
        [libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE]
    {
        // SAFETY: the call takes no pointer.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    }
}

#[cfg(all(target_arch = "aarch64", target_os = "macos"))]
pub(super) fn flush(code: &[u8]) {
    unsafe extern "C" {
        fn sys_icache_invalidate(start: *const u8, len: usize);
    }
    // SAFETY: the range is mapped and readable, and the call changes no memory.
    unsafe { sys_icache_invalidate(code.as_ptr(), code.len()) }
}

/// x86 keeps its instruction cache coherent by itself.
#[cfg(not(all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))))]
pub(super) fn flush(_code: &[u8]) {}
