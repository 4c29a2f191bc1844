//! Choosing cores, and pinning threads to them.

#![forbid(unsafe_code)]

use super::PoolError;

/// A core for each of `threads` threads: the `given` ones, or else those that the calling thread may use.
pub(super) fn choose_cores(given: Option<&[usize]>, threads: usize) -> Result<Vec<usize>, PoolError> {
    let cores = match given {
        Some(cores) => {
            check_cores(cores)?;
            cores.to_vec()
        }
        None => core_affinity::get_core_ids().unwrap_or_default().iter().map(|core| core.id).collect(),
    };
    if cores.len() < threads {
        return Err(PoolError::TooFewCores { threads, cores: cores.len() });
    }
    Ok(cores)
}

/// Refuses a core that is given twice or cannot be had.
fn check_cores(cores: &[usize]) -> Result<(), PoolError> {
    /// `core_affinity` panics on an id that does not fit the system's mask.
    const MASK_BITS: usize = if cfg!(target_os = "linux") { 1024 } else { usize::BITS as usize };
    let try_each = || {
        for (index, &core) in cores.iter().enumerate() {
            if cores[..index].contains(&core) {
                return Err(PoolError::RepeatedCore(core));
            }
            if core >= MASK_BITS || pin(core).is_err() {
                return Err(PoolError::CoreNotAllowed(core));
            }
        }
        Ok(())
    };
    // Only pinning a thread tells whether a core can be had, and the building thread must stay where it is.
    std::thread::scope(|scope| {
        let probe = std::thread::Builder::new().spawn_scoped(scope, try_each).map_err(PoolError::Spawn)?;
        probe.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub(super) fn pin(core: usize) -> Result<(), PoolError> {
    let pinned = core_affinity::set_for_current(core_affinity::CoreId { id: core });
    pinned.then_some(()).ok_or(PoolError::PinRefused(core))
}
