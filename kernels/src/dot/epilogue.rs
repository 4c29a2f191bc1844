//! What happens to a product before it is stored: `activation(product × scale + bias)`.

use std::ops::Range;

use super::calls::{Buffer, Sink};
use super::matrix::Matrix;
use super::micro::depthwise::Epilogue;
use super::micro::{Call, KernelFn, Strides};
use super::pack::{Block, Mover};
use super::{Activation, Aligned, Settings};
use crate::ElementType;

/// Where [`Buffer::Owned`] keeps the scale, and a bias of −0 that changes no value.
const SCALE: isize = 0;
const NO_BIAS: isize = 8;

pub(crate) struct Finisher {
    kernel: KernelFn,
    rectify: bool,
    bias: Option<Mover>,
    /// Whether the kernel can read the bias where it is.
    in_place: bool,
    /// The contents of [`Buffer::Owned`].
    pub constants: Aligned,
}

impl Finisher {
    /// Returns `None` if there is nothing to do.
    pub fn new(bias: Matrix, settings: &Settings) -> Option<Self> {
        let &Settings { accumulator, scale, biased, activation, .. } = settings;
        if scale == 1.0 && !biased && activation.is_none() {
            return None;
        }
        let mut constants = Aligned::zeroed(16)?;
        for (at, value) in [(SCALE, scale), (NO_BIAS, -0.0)] {
            let bytes = encode(value, accumulator);
            constants.bytes_mut()[at as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        let uniform = bias.columns.stride == 0 && !accumulator.is_complex();
        let rectify = activation == Some(Activation::Relu);
        Some(Self {
            kernel: settings.kernels().finish[usize::from(rectify)],
            rectify,
            in_place: bias.is_usable(accumulator) && (uniform || bias.is_contiguous(&bias.columns)),
            bias: biased.then(|| Mover::reader(bias, settings)),
            constants,
        })
    }

    pub fn needs_scratch(&self) -> bool {
        self.bias.is_some() && !self.in_place
    }

    /// Whether any bias is one row of adjacent elements, so that a depthwise kernel can apply all this in its registers.
    pub fn is_by_column(&self) -> bool {
        self.bias.as_ref().is_none_or(|Mover { matrix, .. }| {
            self.in_place && matrix.rows.stride == 0 && matrix.is_contiguous(&matrix.columns)
        })
    }

    /// The epilogue for such a kernel, given where the bias is.
    pub fn by_column(&self, bias: *const u8) -> Epilogue {
        let scale = self.constants.address().wrapping_offset(SCALE);
        Epilogue { scale, bias: self.bias.is_some().then_some(bias), rectify: self.rectify }
    }

    /// Applies the epilogue to `c`, which holds these rows and columns. `scratch` has room for as many.
    pub fn apply(&self, sink: &mut impl Sink, rows: Range<usize>, columns: Range<usize>, c: Block, scratch: Block) {
        let call = Call { rows: rows.len(), columns: columns.len(), c: c.strides, ..Call::default() };
        let bias = match &self.bias {
            None => Block { start: Buffer::Owned.at(NO_BIAS), strides: Strides::default() },
            Some(bias) if self.in_place => bias.in_place(Buffer::Bias).from(rows.start, columns.start),
            Some(bias) if bias.matrix.rows.is_even() && bias.matrix.rows.stride == 0 => {
                bias.transfer(sink, Buffer::Bias.at(0), 0..1, columns, scratch);
                Block { strides: Strides { row: 0, ..scratch.strides }, ..scratch }
            }
            Some(bias) => {
                bias.transfer(sink, Buffer::Bias.at(0), rows, columns, scratch);
                scratch
            }
        };
        sink.call(self.kernel, &Call { a: bias.strides, ..call }, [bias.start, Buffer::Owned.at(SCALE), c.start]);
    }
}

/// The bytes of a real number in the scalar type of an accumulator. Integers wrap.
pub(crate) fn encode(value: f64, accumulator: ElementType) -> Vec<u8> {
    match accumulator.real() {
        ElementType::F32 => (value as f32).to_ne_bytes().to_vec(),
        ElementType::F64 => value.to_ne_bytes().to_vec(),
        ElementType::I32 => (value as i64 as i32).to_ne_bytes().to_vec(),
        _ => (value as i64).to_ne_bytes().to_vec(),
    }
}
