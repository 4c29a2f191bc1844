//! Instruction sets: which ones this CPU has, and the vector operations that differ between them.
//!
//! `wide` chooses its instructions when it is compiled, and users build with default flags. So a kernel is written
//! once over [`Vector`], with every function inlined, and [`Target::enter`] compiles it for each instruction set.

mod caches;
mod isa;
pub(crate) mod narrow;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

pub(crate) use caches::Caches;
pub use isa::{Isa, IsaError};

/// A loop over three pieces of memory, to be compiled for some [`Target`].
pub(crate) trait Kernel {
    /// The sizes and strides.
    type Call;

    /// Must be `#[inline(always)]`, so that it takes on the target's instructions.
    ///
    /// # Safety
    ///
    /// The CPU supports the kernel's vectors, and the memory is as the kernel documents.
    unsafe fn run(call: &Self::Call, a: *const u8, b: *const u8, c: *mut u8);
}

/// An instruction set, as a type.
pub(crate) trait Target {
    /// The number of vector registers.
    const REGISTERS: usize;
    /// Whether the largest tiles gain from being unrolled.
    const UNROLLS: bool = true;

    /// Runs a kernel with this set's instructions enabled.
    ///
    /// # Safety
    ///
    /// The CPU supports the set, and the conditions of [`Kernel::run`] hold.
    unsafe fn enter<K: Kernel>(call: &K::Call, a: *const u8, b: *const u8, c: *mut u8) {
        // SAFETY: this set enables no further instructions, so the kernel needs only its own conditions, which `enter` requires.
        unsafe { K::run(call, a, b, c) }
    }

    #[inline(always)]
    unsafe fn widen_halves(halves: [f16; 8]) -> [f32; 8] {
        let mut singles = [0.0; 8];
        halves.convert_to_f32_slice(&mut singles);
        singles
    }

    #[inline(always)]
    unsafe fn widen_brain_floats(values: [bf16; 8]) -> [f32; 8] {
        values.map(|value| f32::from_bits(u32::from(value.to_bits()) << 16))
    }

    #[inline(always)]
    unsafe fn widen_signed_bytes(bytes: [i8; 8]) -> [i32; 8] {
        bytes.map(i32::from)
    }

    #[inline(always)]
    unsafe fn signed_bytes_to_floats(bytes: [i8; 8]) -> [f32; 8] {
        bytes.map(f32::from)
    }

    #[inline(always)]
    unsafe fn widen_bytes(bytes: [u8; 8]) -> [i32; 8] {
        bytes.map(i32::from)
    }

    #[inline(always)]
    unsafe fn narrow_to_halves(singles: [f32; 8]) -> [f16; 8] {
        let mut halves = [f16::ZERO; 8];
        halves.convert_from_f32_slice(&singles);
        halves
    }
}

/// The lane of a [`Vector`]. Integer arithmetic wraps.
pub(crate) trait Scalar: Pod {
    fn from_f64(value: f64) -> Self;
    fn plus(self, other: Self) -> Self;
}

macro_rules! scalars {
    ($($scalar:ty: $plus:path),*) => {$(
        impl Scalar for $scalar {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
        }
    )*};
}

scalars!(f32: std::ops::Add::add, f64: std::ops::Add::add, i32: i32::wrapping_add, i64: i64::wrapping_add);

/// One vector register of a [`Target`].
///
/// Every method needs a CPU that supports the target. Pointers need no alignment beyond the scalar's.
pub(crate) trait Vector: Pod {
    type Target: Target;
    type Scalar: Scalar;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Scalar>();

    unsafe fn splat(value: Self::Scalar) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// `self × factor + sum`, fused if the target can.
    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self;
    /// The greater of each lane and +0. NaN stays.
    unsafe fn rectify(self) -> Self;

    /// [`Self::mul_add`], where every lane of `self` is the same.
    #[inline(always)]
    unsafe fn uniform_mul_add(self, factor: Self, sum: Self) -> Self {
        // SAFETY: the conditions are the same.
        unsafe { self.mul_add(factor, sum) }
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller has a whole vector there.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the caller has a whole vector there.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// Loads one scalar into every lane.
    #[inline(always)]
    unsafe fn broadcast(from: *const u8) -> Self {
        // SAFETY: the caller has a scalar there.
        unsafe { Self::splat(from.cast::<Self::Scalar>().read_unaligned()) }
    }

    /// Loads fewer scalars than there are lanes, and zeroes the rest. It touches no other memory.
    #[inline(always)]
    unsafe fn load_first(from: *const u8, count: usize) -> Self {
        let mut vector = Self::zeroed();
        for lane in 0..Self::LANES - 1 {
            if lane < count {
                // SAFETY: the caller has `count` scalars there.
                vector.lanes_mut()[lane] = unsafe { from.cast::<Self::Scalar>().add(lane).read_unaligned() };
            }
        }
        vector
    }

    /// Stores fewer scalars than there are lanes. It touches no other memory.
    #[inline(always)]
    unsafe fn store_first(mut self, to: *mut u8, count: usize) {
        for lane in 0..Self::LANES - 1 {
            if lane < count {
                // SAFETY: the caller has `count` scalars there.
                unsafe { to.cast::<Self::Scalar>().add(lane).write_unaligned(self.lanes_mut()[lane]) };
            }
        }
    }

    /// `even` in the even lanes and `odd` in the others.
    #[inline(always)]
    fn alternate(even: f64, odd: f64) -> Self {
        let mut vector = Self::zeroed();
        for lane in 0..Self::LANES {
            vector.lanes_mut()[lane] = Self::Scalar::from_f64(if lane % 2 == 0 { even } else { odd });
        }
        vector
    }

    /// Exchanges each even lane with the next.
    #[inline(always)]
    unsafe fn swap_pairs(mut self) -> Self {
        for pair in 0..Self::LANES / 2 {
            self.lanes_mut().swap(2 * pair, 2 * pair + 1);
        }
        self
    }

    /// The sum of each vector's lanes. All four are added in the same order.
    #[inline(always)]
    unsafe fn sum_each(mut vectors: [Self; 4]) -> [Self::Scalar; 4] {
        let mut sums = [<Self::Scalar as bytemuck::Zeroable>::zeroed(); 4];
        for (sum, vector) in sums.iter_mut().zip(&mut vectors) {
            let lanes = vector.lanes_mut();
            for level in (0..Self::LANES.ilog2()).rev() {
                for lane in 0..1 << level {
                    lanes[lane] = lanes[lane].plus(lanes[lane + (1 << level)]);
                }
            }
            *sum = lanes[0];
        }
        sums
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [Self::Scalar] {
        // SAFETY: a vector is plain data made of `LANES` scalars.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(self).cast(), Self::LANES) }
    }
}

/// A vector of `f32` that can work on the bits of its lanes.
#[cfg(feature = "internals")]
pub(crate) trait Bits: Vector<Scalar = f32> {
    unsafe fn and(self, other: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    /// Shifts each lane down by 16 bits.
    unsafe fn upper_half(self) -> Self;
}

/// A vector that can transpose squares of its scalars, whatever their bits mean.
pub(crate) trait Transpose: Vector {
    /// The side of a square.
    const SIDE: usize;
    /// What to use when a matrix is too thin for this square.
    type Smaller: Transpose;

    /// The strides are those between rows, in bytes.
    unsafe fn transpose(from: *const u8, from_stride: isize, to: *mut u8, to_stride: isize);
}

/// Asks for a cache line. The address need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Hides how an offset was computed. The optimiser would otherwise reach each row of a tile by adding to the address of
/// the last, and that chain of additions takes longer than the tile's multiply-adds.
#[inline(always)]
pub(crate) fn opaque(#[allow(unused_mut, reason = "other architectures")] mut offset: isize) -> isize {
    // SAFETY: there is no instruction.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) offset, options(pure, nomem, nostack, preserves_flags));
    }
    offset
}
