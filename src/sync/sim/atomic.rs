//! Atomics that charge the simulated thread for each access. They are as large as the real ones, so the same words share
//! a cache line. The simulated machine is sequentially consistent: orderings are for loom to check.

#![forbid(unsafe_code)]
#![allow(dead_code, reason = "each type has every operation, whichever the scheduler uses")]

use std::sync::atomic::{self, Ordering};

use super::{Access, machine, touch};

pub(crate) fn fence(order: Ordering) {
    if order == Ordering::SeqCst {
        machine::with(machine::Machine::fence);
    }
}

macro_rules! updates {
    ($value:ty: $($operation:ident)*) => {$(
        #[track_caller]
        pub(crate) fn $operation(&self, value: $value, order: Ordering) -> $value {
            touch(self, Access::Update);
            self.0.$operation(value, order)
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$target:ident>)?, $value:ty: $($operation:ident)*) => {
        #[derive(Debug)]
        pub(crate) struct $name$(<$target>)?(atomic::$name$(<$target>)?);

        impl$(<$target>)? Default for $name$(<$target>)? {
            fn default() -> Self {
                Self(Default::default())
            }
        }

        impl$(<$target>)? $name$(<$target>)? {
            pub(crate) const fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }

            #[inline]
            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                touch(self, Access::Load);
                self.0.load(order)
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                touch(self, if order == Ordering::SeqCst { Access::Update } else { Access::Store });
                self.0.store(value, order);
            }

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                touch(self, Access::Update);
                self.0.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
            pub(crate) fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
            pub(crate) fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut current = self.load(failure);
                while let Some(new) = change(current) {
                    match self.compare_exchange(current, new, success, failure) {
                        Ok(before) => return Ok(before),
                        Err(found) => current = found,
                    }
                }
                Err(current)
            }

            updates!($value: swap $($operation)*);
        }
    };
}

atomic!(AtomicBool, bool: fetch_and fetch_or);
atomic!(AtomicPtr<T>, *mut T:);
atomic!(AtomicU32, u32: fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_min fetch_max);
atomic!(AtomicU64, u64: fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_min fetch_max);
atomic!(AtomicUsize, usize: fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_min fetch_max);
