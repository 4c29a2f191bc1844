//! The part of `xnnpack.h` that is used, as it was in February 2022.

use std::ffi::{OsStr, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use thunkrt::{Error, ErrorKind};

use crate::loading::{Shared, functions};

/// How far past its end an input may be read.
pub(super) const EXTRA_BYTES: usize = 16;

type Raw = *mut c_void;

/// With no pool of threads, all work is done by the caller.
const NO_POOL: Raw = null_mut();

/// XNNPACK has no version number. These functions came with changes to the parameters of those below.
const NEWER_FUNCTIONS: [&str; 3] =
    ["xnn_init_code_cache", "xnn_create_runtime_v3", "xnn_reshape_convolution2d_nhwc_f32"];

functions! {
    Api, "xnn_";
    fn initialize(Raw) -> c_int;
    fn create_fully_connected_nc_f32(usize, usize, usize, usize, *const f32, *const f32, f32, f32, u32, *mut Raw) -> c_int;
    fn setup_fully_connected_nc_f32(Raw, usize, *const f32, *mut f32, Raw) -> c_int;
    fn create_convolution2d_nhwc_f32(
        u32, u32, u32, u32, u32, u32, u32, u32, u32, u32, u32, usize, usize, usize, usize,
        *const f32, *const f32, f32, f32, u32, *mut Raw
    ) -> c_int;
    fn setup_convolution2d_nhwc_f32(Raw, usize, usize, usize, *const f32, *mut f32, Raw) -> c_int;
    fn run_operator(Raw, Raw) -> c_int;
    fn delete_operator(Raw) -> c_int;
}

impl Api {
    /// # Safety
    ///
    /// As for [`super::Xnnpack::load`].
    pub(super) unsafe fn load(path: &OsStr) -> Result<Self, Error> {
        let advice = "Install Debian 12's `libxnnpack0`, or give the path of the library";
        // SAFETY: the caller vouches for the file.
        let shared = unsafe { Shared::open("XNNPACK", path, advice) }?;
        if let Some(newer) = NEWER_FUNCTIONS.iter().find(|name| shared.has(name)) {
            let why = format!("it has `{newer}`, so its interface is newer than that of February 2022. {advice}");
            return Err(shared.refusal(why));
        }
        // SAFETY: an XNNPACK that lacks the newer functions has these types.
        let api = unsafe { Self::find(&shared) }?;
        // SAFETY: a null allocator is the default one, and the call may be repeated.
        check(unsafe { (api.initialize)(null_mut()) }, "start").map_err(|error| shared.refusal(error))?;
        Ok(api)
    }
}

fn check(status: c_int, action: &str) -> Result<(), Error> {
    let (kind, why) = match status {
        0 => return Ok(()),
        5 => (ErrorKind::Unavailable, "it does not support this CPU"),
        6 => (ErrorKind::Memory, "memory ran out"),
        _ => (ErrorKind::Thunk, "it does not accept the parameters"),
    };
    Err(Error::new(kind, format!("XNNPACK could not {action}: {why} (status {status})")))
}

/// How a window of `size` moves along `len` positions of the input.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub len: usize,
    pub size: u32,
    pub stride: u32,
    pub dilation: u32,
    pub padding: [u32; 2],
}

impl Slide {
    /// The height of a convolution in one dimension.
    pub(super) const SINGLE: Self = Self { len: 1, size: 1, stride: 1, dilation: 1, padding: [0; 2] };
}

/// A convolution if it slides, and otherwise a matrix product. Channels come last in the input and the output.
pub(super) struct Layer {
    pub batch: usize,
    /// Those of the input and of the output, over all groups.
    pub features: [usize; 2],
    pub groups: u32,
    pub slides: Option<[Slide; 2]>,
    /// By output feature, position in the window, and input feature of the group.
    pub weights: Vec<f32>,
    pub bias: Option<Vec<f32>>,
    pub relu: bool,
}

/// A layer with its weights packed.
pub(super) struct Operator {
    api: Arc<Api>,
    raw: Raw,
    batch: usize,
    slides: Option<[Slide; 2]>,
}

// SAFETY: an operator is plain memory that belongs to no thread.
unsafe impl Send for Operator {}

impl Operator {
    pub(super) fn new(api: &Arc<Api>, layer: &Layer) -> Result<Self, Error> {
        let &Layer { batch, features: [from, to], groups, slides, .. } = layer;
        let taps: usize = slides.iter().flatten().map(|slide| slide.size as usize).product();
        let (each_from, each_to) = (from / groups as usize, to / groups as usize);
        assert!(layer.weights.len() == to * taps * each_from && layer.bias.iter().all(|bias| bias.len() == to));
        let (weights, bias) = (layer.weights.as_ptr(), layer.bias.as_ref().map_or(null(), Vec::as_ptr));
        let (least, most, mut raw) = (if layer.relu { 0.0 } else { f32::NEG_INFINITY }, f32::INFINITY, null_mut());
        // SAFETY: the weights and the bias have the lengths that the sizes give, and are copied by the call.
        #[rustfmt::skip]
        let status = unsafe {
            match slides {
                None => (api.create_fully_connected_nc_f32)(from, to, from, to, weights, bias, least, most, 0, &mut raw),
                Some([y, x]) => (api.create_convolution2d_nhwc_f32)(
                    y.padding[0], x.padding[1], y.padding[1], x.padding[0],
                    y.size, x.size, y.stride, x.stride, y.dilation, x.dilation,
                    groups, each_from, each_to, from, to, weights, bias, least, most, 0, &mut raw,
                ),
            }
        };
        check(status, "pack the weights").map(|()| Self { api: api.clone(), raw, batch, slides })
    }

    /// # Safety
    ///
    /// Both hold the layer's elements, and [`EXTRA_BYTES`] after the input can be read.
    pub(super) unsafe fn run(&mut self, input: *const f32, output: *mut f32) -> Result<(), Error> {
        let Self { ref api, raw, batch, slides } = *self;
        // SAFETY: the operator is of the kind that `slides` says, and the caller vouches for the memory.
        unsafe {
            let status = match slides {
                None => (api.setup_fully_connected_nc_f32)(raw, batch, input, output, NO_POOL),
                Some([y, x]) => (api.setup_convolution2d_nhwc_f32)(raw, batch, y.len, x.len, input, output, NO_POOL),
            };
            check(status, "set up an operator")?;
            check((api.run_operator)(raw, NO_POOL), "run an operator")
        }
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        // SAFETY: this is the operator's only owner.
        unsafe { (self.api.delete_operator)(self.raw) };
    }
}
