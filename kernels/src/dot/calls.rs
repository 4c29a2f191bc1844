//! Where the kernel calls of a product go: straight to the CPU, or into a list that is played back.
//!
//! The loops over blocks cost more than a tiny product does. So they run once, when planning, into a [`Recording`].

use super::micro::{Call, KernelFn};

/// The pieces of memory that a product works on. The first four are in the order of [`super::matrix::Matrices`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Buffer {
    A,
    B,
    Bias,
    C,
    Scratch,
    /// What the plan owns: the scale, and packed constants.
    Owned,
}

/// The address of each [`Buffer`].
pub(crate) type Bases = [*mut u8; 6];

/// An address, before the buffers are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub buffer: Buffer,
    pub offset: isize,
}

impl Buffer {
    #[inline]
    pub fn at(self, offset: isize) -> Place {
        Place { buffer: self, offset }
    }
}

impl Place {
    #[inline]
    pub fn plus(self, bytes: isize) -> Self {
        self.buffer.at(self.offset + bytes)
    }
}

pub(crate) trait Sink {
    fn call(&mut self, kernel: KernelFn, call: &Call, places: [Place; 3]);

    /// The bytes from one place to another, as a hint for prefetching.
    fn distance(&self, from: Place, to: Place) -> isize;
}

/// Makes each call at once.
pub(crate) struct Immediate(Bases);

impl Immediate {
    /// # Safety
    ///
    /// The CPU supports every kernel that will be called, and each call's memory lies in these buffers.
    #[inline(always)]
    pub unsafe fn new(bases: Bases) -> Self {
        Self(bases)
    }

    #[inline(always)]
    pub fn address(&self, place: Place) -> *mut u8 {
        self.0[place.buffer as usize].wrapping_offset(place.offset)
    }
}

impl Sink for Immediate {
    #[inline(always)]
    fn call(&mut self, kernel: KernelFn, call: &Call, [a, b, c]: [Place; 3]) {
        // SAFETY: promised to `new`.
        unsafe { kernel(call, self.address(a), self.address(b), self.address(c)) }
    }

    #[inline(always)]
    fn distance(&self, from: Place, to: Place) -> isize {
        self.address(to).addr().wrapping_sub(self.address(from).addr()) as isize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Recorded {
    pub kernel: KernelFn,
    pub call: Call,
    pub places: [Place; 3],
}

#[derive(Default)]
pub(crate) struct Recording(pub Vec<Recorded>);

impl Sink for Recording {
    fn call(&mut self, kernel: KernelFn, call: &Call, places: [Place; 3]) {
        self.0.push(Recorded { kernel, call: *call, places });
    }

    fn distance(&self, from: Place, to: Place) -> isize {
        if from.buffer == to.buffer { to.offset - from.offset } else { 0 }
    }
}

impl Recording {
    /// The call, if there is just one and it starts at the start of `a`, `b` and `c`.
    pub fn only_call(&self) -> Option<Recorded> {
        let plain =
            |recorded: &Recorded| recorded.places == [Buffer::A, Buffer::B, Buffer::C].map(|buffer| buffer.at(0));
        self.0.first().copied().filter(|recorded| self.0.len() == 1 && plain(recorded))
    }

    #[inline(always)]
    pub fn play(&self, sink: &mut Immediate) {
        for recorded in &self.0 {
            sink.call(recorded.kernel, &recorded.call, recorded.places);
        }
    }
}
