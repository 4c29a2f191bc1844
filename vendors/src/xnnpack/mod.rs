//! XNNPACK's fully connected and convolution operators.

mod api;

use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;

use thunkrt::tensor::ElementType;
use thunkrt::thunk::{Library, Subgraph, ThunkContext, ThunkKind};
use thunkrt::{Error, RunError};

use self::api::{Api, EXTRA_BYTES, Layer, Operator, Slide};
use crate::fusion::{Fusion, Session, check_memory};
use crate::product::{Axis, Form, Operand, Product};

/// No system has smaller pages.
const PAGE_BYTES: usize = 4096;

/// XNNPACK, as a [`Library`]. It claims `f32` products and convolutions whose weights and bias are constants.
#[derive(Clone)]
pub struct Xnnpack(Arc<Api>);

impl Xnnpack {
    /// The name under which the system's loader finds it.
    pub const FILE: &str = "libXNNPACK.so.0";

    /// Loads the shared library with this path or name. It is never unloaded.
    ///
    /// # Errors
    ///
    /// If the file cannot be loaded, is not XNNPACK, or has another interface than that of February 2022.
    ///
    /// # Safety
    ///
    /// The file's code is run, so it must be sound: if it has XNNPACK's functions, they must be XNNPACK's.
    pub unsafe fn load(path: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the conditions are the caller's.
        unsafe { Api::load(path.as_ref()) }.map(|api| Self(Arc::new(api)))
    }
}

impl Library for Xnnpack {
    type Fusion = Fusion;

    fn kind(&self) -> ThunkKind {
        ThunkKind::Other("xnnpack-fusion")
    }

    fn claim(&self, subgraph: &Subgraph) -> Result<Option<Fusion>, Error> {
        let Some(product) = Product::of(subgraph, &[ElementType::F32])? else { return Ok(None) };
        let Some(layer) = layer(&product) else { return Ok(None) };
        let (api, lens) =
            (self.0.clone(), [&product.input, &product.output].map(|operand| operand.buffer.shape().len()));
        // An operator holds its packed weights together with the addresses of a call, so runners cannot share one.
        Ok(Some(Fusion::new(self.kind(), &product, move || Running::new(Operator::new(&api, &layer)?, lens))))
    }
}

impl fmt::Debug for Xnnpack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("XNNPACK")
    }
}

fn layer(product: &Product<'_>) -> Option<Layer> {
    let Product { input, weights, output, .. } = product;
    let order = product.channels_last();
    if !input.is_dense(order.clone()) || !output.is_dense(order.clone()) {
        return None;
    }
    let channels = product.channel_axis();
    let bias = match &product.bias {
        Some(bias) if product.is_by_channel(bias) => Some(gather(bias, [channels], 1.0)?),
        Some(_) => return None,
        None => None,
    };
    let scale = product.scale.unwrap_or(1.0);
    let (weights, slides, groups) = match product.form {
        Form::Dot if weights.axes.len() == 2 => (gather(weights, [1, 0], scale)?, None, 1),
        Form::Convolution { windows: windows @ ([_] | [_, _]), groups } => {
            let mut slides = [Slide::SINGLE; 2];
            for (at, window) in windows.iter().enumerate() {
                let small = |size: usize| u32::try_from(size).ok();
                slides[at + 2 - windows.len()] = Slide {
                    len: input.axes[2 + at].len,
                    size: small(weights.axes[2 + at].len)?,
                    stride: small(window.stride)?,
                    dilation: small(window.kernel_dilation)?,
                    padding: [window.padding.0.try_into().ok()?, window.padding.1.try_into().ok()?],
                };
            }
            (gather(weights, order, scale)?, Some(slides), groups.try_into().ok()?)
        }
        _ => return None,
    };
    let features = [input.axes[channels].len, output.axes[channels].len];
    Some(Layer { batch: input.axes[0].len, features, groups, slides, weights, bias, relu: product.relu })
}

/// The elements of a constant along these axes, the slowest first, times a number.
fn gather(operand: &Operand<'_>, order: impl IntoIterator<Item = usize>, scale: f32) -> Option<Vec<f32>> {
    fn walk(elements: &[[u8; 4]], axes: &[Axis], scale: f32, all: &mut Vec<f32>) {
        match axes {
            [] => all.push(f32::from_ne_bytes(elements[0]) * scale),
            [axis, rest @ ..] => (0..axis.len).for_each(|at| walk(&elements[at * axis.stride..], rest, scale, all)),
        }
    }
    let (axes, mut all) = (order.into_iter().map(|axis| operand.axes[axis]).collect::<Vec<_>>(), Vec::new());
    walk(operand.constant?.as_chunks().0, &axes, scale, &mut all);
    Some(all)
}

struct Running {
    operator: Operator,
    /// The numbers of elements in the input and in the output.
    lens: [usize; 2],
    /// Room for the input and for what XNNPACK may read after it.
    padded: Vec<f32>,
}

impl Running {
    fn new(mut operator: Operator, lens: [usize; 2]) -> Result<Self, Error> {
        let (padded, mut output) = (vec![0.0; lens[0] + EXTRA_BYTES / 4], vec![0.0; lens[1]]);
        // The first call allocates a convolution's table of windows, which is better done now.
        // SAFETY: both have the lengths of the layer, and the input is padded.
        unsafe { operator.run(padded.as_ptr(), output.as_mut_ptr()) }?;
        Ok(Self { operator, lens, padded })
    }
}

impl Session for Running {
    fn run(&mut self, mut context: ThunkContext<'_>) -> Result<(), RunError> {
        let (reads, mut writes) = context.buffers();
        check_memory(reads.bytes(0)?, 4 * self.lens[0], 4)?;
        check_memory(writes.bytes(0)?, 4 * self.lens[1], 4)?;
        let (mut input, output) = (reads.get::<f32>(0)?, writes.get::<f32>(0)?);
        // Its kernels load a few bytes past the input and ignore them, which can fault only on another page.
        let last = input.as_ptr_range().end.addr() - 1;
        if last / PAGE_BYTES != last.wrapping_add(EXTRA_BYTES) / PAGE_BYTES {
            self.padded[..input.len()].copy_from_slice(input);
            input = &self.padded;
        }
        // SAFETY: both have the lengths of the layer, and the bytes after the input are mapped.
        unsafe { self.operator.run(input.as_ptr(), output.as_mut_ptr()) }.map_err(RunError::from_error)
    }
}
