//! The loop around every element-wise kernel, compiled once for the build's baseline and once for AVX2.

use super::{Operation, apply, table};
use crate::Isa;

/// Kernels work on whole blocks of this many elements, so that no element is rounded by a different path. The last
/// block may overlap the one before it.
pub const BLOCK: usize = 16;

pub(super) type Block<T> = [T; BLOCK];

/// Where the operands and the results of a [`Map`] are.
#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    /// The results.
    pub out: *mut u8,
    /// As many operands as the operation takes.
    pub inputs: [*const u8; 3],
    /// For each operand, all ones, or zero if it is one block that holds the same element throughout.
    pub masks: [usize; 3],
    /// The number of elements.
    pub count: usize,
}

pub(super) type Kernel = unsafe fn(&Arguments, &Operation);

/// An operation with its kernel.
#[derive(Clone, Copy, Debug)]
pub struct Map {
    kernel: Kernel,
    operation: Operation,
}

impl Map {
    /// The vector kernel for `operation`, if it has one.
    pub fn vector(operation: Operation) -> Option<Self> {
        table::kernel(&operation).map(|kernel| Self { kernel, operation })
    }

    /// The vector kernel, or else one that takes an element at a time.
    pub fn new(operation: Operation) -> Self {
        Self::vector(operation).unwrap_or(Self { kernel: by_element, operation })
    }

    /// Computes at least `count` results.
    ///
    /// # Safety
    ///
    /// The results and each unmasked operand are aligned, and valid for `count` elements, and for at least a block. The results
    /// overlap an operand only by being the same elements, and only if those are whole blocks. The operands are
    /// initialised.
    #[inline]
    pub unsafe fn run(&self, arguments: &Arguments) {
        // SAFETY: the kernel was chosen for this CPU and for these types, and the caller vouches for the memory.
        unsafe { (self.kernel)(arguments, &self.operation) }
    }
}

unsafe fn by_element(arguments: &Arguments, operation: &Operation) {
    let size = operation.result.size();
    let uniform = arguments.masks[..operation.kind.arity()].iter().all(|&mask| mask == 0);
    for index in 0..arguments.count {
        let [a, b, c] = std::array::from_fn(|position| {
            let offset = (index & arguments.masks[position]) * operation.operand_size(position);
            arguments.inputs[position].wrapping_add(offset)
        });
        // SAFETY: these are elements within `count`, for which the caller of `Map::run` vouches.
        unsafe {
            let out = arguments.out.add(index * size);
            if uniform && index > 0 { out.copy_from(arguments.out, size) } else { apply(operation, out, a, b, c) }
        }
    }
}

/// Makes a closure that captures nothing, so that a plain function can stand for it.
#[inline(always)]
pub(super) fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and every caller was given a value of it, which it may copy.
    unsafe { std::mem::zeroed() }
}

/// A loop that is inlined into a function for each instruction set.
pub(super) trait Body<A> {
    /// # Safety
    ///
    /// `arguments` describe valid memory, as the kernel's public entry point requires.
    unsafe fn run(arguments: &A);
}

/// `B`'s loop for `isa`. Every wider x86 set includes AVX2, and NEON is aarch64's baseline.
pub(super) fn compile<A, B: Body<A>>(isa: Isa) -> unsafe fn(&A, &Operation) {
    unsafe fn baseline<A, B: Body<A>>(arguments: &A, _: &Operation) {
        // SAFETY: the caller vouches for the memory.
        unsafe { B::run(arguments) }
    }
    compile_fused::<A, B>(isa).unwrap_or(baseline::<A, B>)
}

/// `B`'s loop, if `isa` has a fused multiply-add and this CPU has `isa`.
pub(super) fn compile_fused<A, B: Body<A>>(isa: Isa) -> Option<unsafe fn(&A, &Operation)> {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
    unsafe fn fused<A, B: Body<A>>(arguments: &A, _: &Operation) {
        // SAFETY: the caller vouches for the memory.
        unsafe { B::run(arguments) }
    }
    (crate::maths::has_fma(isa) && isa.is_supported()).then_some(fused::<A, B>)
}

/// A function of whole blocks. An operand that it does not take has the type `()`.
pub(super) trait BlockFunction {
    type A: Copy;
    type B: Copy;
    type C: Copy;
    type Out: Copy;

    fn call(a: Block<Self::A>, b: Block<Self::B>, c: Block<Self::C>) -> Block<Self::Out>;
}

impl<F: BlockFunction> Body<Arguments> for F {
    #[inline(always)]
    unsafe fn run(arguments: &Arguments) {
        let Arguments { out, inputs: [a, b, c], masks, count } = *arguments;
        let (mut index, last) = (0, count.saturating_sub(BLOCK));
        loop {
            // SAFETY: the block is among those that the caller vouches for. It is read before it is written.
            unsafe {
                let a = a.cast::<F::A>().add(index & masks[0]).cast::<Block<F::A>>().read_unaligned();
                let b = b.cast::<F::B>().add(index & masks[1]).cast::<Block<F::B>>().read_unaligned();
                let c = c.cast::<F::C>().add(index & masks[2]).cast::<Block<F::C>>().read_unaligned();
                out.cast::<F::Out>().add(index).cast::<Block<F::Out>>().write_unaligned(F::call(a, b, c));
            }
            if index == last {
                return;
            }
            index = last.min(index + BLOCK);
        }
    }
}

/// Applies the closure `F` to each lane of a block, which the compiler turns into vector instructions.
pub(super) struct EachLane<F, Types>(F, Types);

impl<A: Copy, B: Copy, C: Copy, Out: bytemuck::Pod, F> BlockFunction for EachLane<F, (A, B, C, Out)>
where
    F: Fn(A, B, C) -> Out + Copy,
{
    type A = A;
    type B = B;
    type C = C;
    type Out = Out;

    #[inline(always)]
    fn call(a: Block<A>, b: Block<B>, c: Block<C>) -> Block<Out> {
        let mut out = [Out::zeroed(); BLOCK];
        let mut lane = 0;
        while lane < BLOCK {
            out[lane] = conjure::<F>()(a[lane], b[lane], c[lane]);
            lane += 1;
        }
        out
    }
}

/// The kernel for a closure that captures nothing.
pub(super) fn lanes<A: Copy, B: Copy, C: Copy, Out: bytemuck::Pod, F>(isa: Isa, _: F) -> Option<Kernel>
where
    F: Fn(A, B, C) -> Out + Copy,
{
    Some(compile::<_, EachLane<F, (A, B, C, Out)>>(isa))
}

/// Like [`lanes`], for a closure that needs more than x86's baseline to be quick.
pub(super) fn fused_lanes<A: Copy, B: Copy, C: Copy, Out: bytemuck::Pod, F>(isa: Isa, _: F) -> Option<Kernel>
where
    F: Fn(A, B, C) -> Out + Copy,
{
    compile_fused::<_, EachLane<F, (A, B, C, Out)>>(isa)
}
