//! The call frame that a handler is given, built once with everything but the addresses of its buffers.

use std::any::Any;
use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use super::Stage;
use super::abi::{self, CallFrame, Header};
use super::api::API;
use super::context::Context;
use super::error::{HandlerError, outcome};
use super::future::Pending;
use crate::Error;
use crate::tensor::ElementType;

/// Owns the lists that a frame points at, which never move.
#[derive(Default)]
pub(super) struct Arena(Vec<Box<dyn Any>>);

impl Arena {
    pub(super) fn keep<T: 'static>(&mut self, mut items: Vec<T>) -> *mut T {
        let start = items.as_mut_ptr();
        self.0.push(Box::new(items));
        start
    }
}

pub(super) fn data_type(element: ElementType) -> Result<c_int, Error> {
    abi::data_type(element).ok_or_else(|| Error::argument(format!("a handler of XLA's cannot be passed {element}")))
}

/// What a frame says of a buffer or a token, besides its address.
pub(super) struct Description {
    pub data_type: c_int,
    pub dims: Vec<i64>,
}

pub(super) struct Frame {
    raw: NonNull<CallFrame>,
    /// The arguments, and then the results.
    buffers: NonNull<[abi::Buffer]>,
    _arena: Arena,
}

// SAFETY: a frame owns the plain data that it points at, apart from its attributes, which nothing writes.
unsafe impl Send for Frame {}

impl Frame {
    /// Every address starts as null.
    pub(super) fn new(arguments: &[Description], results: &[Description], attributes: abi::Attributes) -> Self {
        let mut arena = Arena::default();
        let buffer = |Description { data_type, dims }: &Description| abi::Buffer {
            header: Header::of::<abi::Buffer>(),
            data_type: *data_type,
            data: null_mut(),
            rank: dims.len() as i64,
            dims: arena.keep(dims.clone()),
        };
        let buffers: Vec<_> = arguments.iter().chain(results).map(buffer).collect();
        let (count, first) = (buffers.len(), arena.keep(buffers));
        let [arguments, results] = [0..arguments.len(), arguments.len()..count].map(|range| abi::Buffers {
            header: Header::of::<abi::Buffers>(),
            len: range.len() as i64,
            kinds: arena.keep(vec![abi::BUFFER; range.len()]),
            buffers: arena.keep(range.map(|position| first.wrapping_add(position)).collect()),
        });
        let (header, context, future) = (Header::of_size(CallFrame::SIZE), std::ptr::null(), null_mut());
        let raw = CallFrame { header, api: &API, context, stage: 0, arguments, results, attributes, future };
        let [raw, first] = [arena.keep(vec![raw]).cast::<u8>(), first.cast()]
            .map(|address| NonNull::new(address).expect("a vector's address is not null"));
        Self { raw: raw.cast(), buffers: NonNull::slice_from_raw_parts(first.cast(), count), _arena: arena }
    }

    /// The addresses of the arguments and then of the results, to be set.
    pub(super) fn addresses(&mut self) -> impl Iterator<Item = &mut *mut u8> {
        // SAFETY: the arena owns them, and no handler is using the frame while it is borrowed like this.
        unsafe { self.buffers.as_mut() }.iter_mut().map(|buffer| &mut buffer.data)
    }

    /// Calls one function of a handler, which may leave its work pending.
    ///
    /// # Safety
    ///
    /// The frame's attributes are alive, and its addresses are as the stage needs them. All of that, the frame and the
    /// context stay as they are until the work has finished.
    pub(super) unsafe fn call(
        &mut self,
        function: abi::Handler,
        stage: Stage,
        context: &Context,
    ) -> Result<Option<Pending>, Box<HandlerError>> {
        let raw = self.raw.as_ptr();
        // SAFETY: the frame is ours and complete, and whoever registered the function vouched for it.
        unsafe {
            ((*raw).stage, (*raw).context, (*raw).future) = (stage as c_int, context, null_mut());
            outcome(function(raw))?;
            Ok(Pending::new((*raw).future))
        }
    }

    /// As [`Self::call`], and waits for the work.
    ///
    /// # Safety
    ///
    /// As for [`Self::call`].
    pub(super) unsafe fn call_and_wait(
        &mut self,
        function: abi::Handler,
        stage: Stage,
        context: &Context,
    ) -> Result<(), Box<HandlerError>> {
        // SAFETY: the conditions are the same.
        outcome(unsafe { self.call(function, stage, context) }?.and_then(Pending::wait))
    }

    /// Asks a function which version of the interface it was compiled for.
    pub(super) fn version_of(function: abi::Handler, stage: Stage) -> Result<(c_int, c_int), Box<HandlerError>> {
        let version = abi::Version { header: Header::of::<abi::Version>(), major: 0, minor: 0 };
        let mut metadata = abi::Metadata { size: size_of::<abi::Metadata>(), version, traits: 0, state_type: 0 };
        let mut extension = abi::MetadataExtension {
            size: size_of::<abi::MetadataExtension>(),
            kind: abi::METADATA_EXTENSION,
            next: null_mut(),
            metadata: &raw mut metadata,
        };
        let frame = Self::new(&[], &[], abi::Attributes::EMPTY);
        let raw = frame.raw.as_ptr();
        // SAFETY: the frame is ours. Given this extension, a handler only fills it in, and needs no context.
        unsafe {
            ((*raw).header.extension, (*raw).stage) = ((&raw mut extension).cast(), stage as c_int);
            outcome(function(raw))?;
        }
        Ok((metadata.version.major, metadata.version.minor))
    }
}
