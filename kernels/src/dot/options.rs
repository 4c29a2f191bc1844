//! The choices that products and convolutions share, and the checks on them.

use super::layout::{Contents, Extent};
use super::micro::{Catalogue, Kernels};
use super::{Layout, ProductError};
use crate::simd::Caches;
use crate::{Element, ElementType, Isa};

/// A function applied to each element of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// The maximum with zero. NaN stays NaN.
    Relu,
}

/// The optional parts of a product or a convolution. The result is `activation(product × scale + bias)`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ProductOptions<'a> {
    scale: Option<f64>,
    pub(crate) bias: Option<Layout>,
    activation: Option<Activation>,
    isa: Option<Isa>,
    caches: Option<Caches>,
    without_quads: bool,
    constants: [Option<Contents<'a>>; 2],
}

impl<'a> ProductOptions<'a> {
    /// A plain product, on the instruction set of [`Isa::try_current`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the product by a number, which must be whole if the product is of integers.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Adds a tensor of the output's dimensions. Give it strides of zero to add one row or one column throughout.
    pub fn bias(self, bias: Layout) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Applies a function last.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation: Some(activation), ..self }
    }

    /// Plans for this instruction set.
    pub fn isa(self, isa: Isa) -> Self {
        Self { isa: Some(isa), ..self }
    }

    /// Promises that the left operand, or a convolution's input, always holds `contents`, so that the plan may keep
    /// a packed copy. Every run must still pass the same values.
    pub fn constant_lhs<T: Element>(mut self, contents: &'a [T]) -> Self {
        self.constants[0] = Some(Contents::new(contents));
        self
    }

    /// Like [`Self::constant_lhs`], for the right operand or a convolution's kernel.
    pub fn constant_rhs<T: Element>(mut self, contents: &'a [T]) -> Self {
        self.constants[1] = Some(Contents::new(contents));
        self
    }

    /// Sets the constant contents of either operand, as bytes.
    #[cfg(feature = "internals")]
    #[doc(hidden)]
    pub fn constant_bytes(self, element: [ElementType; 2], bytes: [Option<&'a [u8]>; 2]) -> Self {
        Self { constants: [0, 1].map(|at| bytes[at].map(|bytes| Contents { element: element[at], bytes })), ..self }
    }

    /// Blocks for other caches than the CPU's, which lets a small test cross the edges of blocks.
    #[cfg(feature = "internals")]
    #[doc(hidden)]
    pub fn caches(self, l1: usize, l2: usize) -> Self {
        Self { caches: Some(Caches { l1: l1.min(1 << 24), l2: l2.min(1 << 24) }), ..self }
    }

    /// Plans as for a CPU that cannot multiply four bytes in a lane, so that any CPU can test the other kernels.
    #[cfg(feature = "internals")]
    #[doc(hidden)]
    pub fn without_quads(self) -> Self {
        Self { without_quads: true, ..self }
    }

    /// Checks all that does not depend on the roles of dimensions.
    pub(crate) fn check(
        &self,
        names: [&'static str; 2],
        layouts: [&Layout; 3],
        catalogue: &'static Catalogue,
    ) -> Result<Checked, ProductError> {
        let [lhs, rhs, output] = layouts;
        let operands = [lhs.check(names[0])?, rhs.check(names[1])?];
        let bias = self.bias.as_ref().map(|bias| bias.check("bias")).transpose()?;
        let extents = Extents { operands, bias, output: output.check_output()? };
        if let Some(bias) = self.bias.as_ref().filter(|bias| bias.dims != output.dims) {
            let message = format!("the bias has dimensions {:?}, but the output has {:?}", bias.dims, output.dims);
            return Err(ProductError::Shape(message));
        }
        let mut constants = [None; 2];
        for (at, contents) in self.constants.iter().enumerate() {
            // Packing would spell out every repetition of an operand that is broadcast.
            let layout = layouts[at];
            let repeats = (0..layout.dims.len()).any(|index| layout.dims[index] > 1 && layout.stride(index) == 0);
            constants[at] = contents.map(|contents| contents.address(&operands[at])).transpose()?.filter(|_| !repeats);
        }
        let types = [lhs.element, rhs.element, self.bias.as_ref().unwrap_or(output).element, output.element];
        let settings = Settings {
            isa: self.isa.map_or_else(Isa::try_current, Isa::supported)?,
            quads: !self.without_quads,
            accumulator: self.accumulator(types, lhs.dims.iter().product())?,
            caches: self.caches.unwrap_or_else(Caches::detect),
            scale: self.scale.unwrap_or(1.0),
            biased: bias.is_some(),
            activation: self.activation,
            catalogue,
        };
        Ok(Checked { settings, types, extents, constants })
    }

    /// The type in which a product is summed. It has at most `terms` terms.
    fn accumulator(&self, types: [ElementType; 4], terms: usize) -> Result<ElementType, ProductError> {
        use ElementType::*;
        let refuse = |message: String| Err(ProductError::Type(message));
        let output = types[3];
        if let Some(small) = types.into_iter().find(|element| element.is_small()) {
            return refuse(format!("a product cannot take or give {small}: convert it"));
        }
        let kind = |element: ElementType| (element.is_float(), element.is_complex());
        // Quantised weights are converted as they are read.
        let is_converted = |at: usize| at < 2 && matches!(types[at], I8 | U8) && output == F32;
        let misfits = |other: &ElementType| kind(*other) != kind(output) || other.size() > output.size();
        if let Some(other) = (0..types.len()).filter(|&at| !is_converted(at)).map(|at| types[at]).find(misfits) {
            return refuse(format!("an output of {output} cannot hold a product with {other}: convert one of them"));
        }
        if output.is_complex() && self.activation.is_some() {
            return refuse(format!("an activation cannot be applied to {output}"));
        }
        if !output.is_float() && !output.is_complex() {
            if self.scale.is_some_and(|scale| scale.fract() != 0.0 || scale.abs() >= 2f64.powi(63)) {
                return refuse(format!("the scale of a product of {output} must be a whole number"));
            }
            if self.activation.is_some() && !matches!(output, I32 | I64) {
                return refuse(format!("of the integers, only i32 and i64 take an activation, and not {output}"));
            }
        }
        Ok(match output {
            F16 | BF16 => F32,
            F32 | F64 | C64 | C128 => output,
            // A count of true terms must not wrap to zero.
            Bool if terms >= i32::MAX as usize => I64,
            I64 | U64 => I64,
            _ => I32,
        })
    }
}

/// The options, resolved.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// The CPU supports it.
    pub isa: Isa,
    /// Whether to multiply four bytes in a lane if the CPU can.
    pub quads: bool,
    pub accumulator: ElementType,
    pub caches: Caches,
    pub scale: f64,
    pub biased: bool,
    pub activation: Option<Activation>,
    pub catalogue: &'static Catalogue,
}

impl Settings {
    pub fn kernels(&self) -> &'static Kernels {
        (self.catalogue.kernels)(self.isa, self.accumulator)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Extents {
    pub operands: [Extent; 2],
    pub bias: Option<Extent>,
    pub output: Extent,
}

pub(crate) struct Checked {
    pub settings: Settings,
    /// Of the operands, the bias and the output.
    pub types: [ElementType; 4],
    pub extents: Extents,
    /// Each points to the whole of its operand, for as long as the options live.
    pub constants: [Option<*const u8>; 2],
}
