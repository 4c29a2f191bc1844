//! Links a convolution.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::{Convolution, ConvolutionDimensions};

use super::dot::{layout, options};
use crate::codegen::{Linker, Routine};
use crate::diagnostic::Diagnostic;
use crate::ops::WindowDimension;
use crate::plan;

pub(crate) fn link(linker: &Linker<'_>, convolution: &plan::Convolution) -> Result<Arc<dyn Routine>, Diagnostic> {
    let plan::Convolution { input, kernel, output, dimensions: roles, epilogue } = convolution;
    fn each<T>(window: &[WindowDimension], field: impl Fn(&WindowDimension) -> T) -> Vec<T> {
        window.iter().map(field).collect()
    }
    let dimensions = ConvolutionDimensions::new(&roles.input, &roles.kernel, &roles.output)
        .strides(&each(&roles.window, |window| window.stride))
        .padding(&each(&roles.window, |window| window.padding))
        .input_dilation(&each(&roles.window, |window| window.input_dilation))
        .kernel_dilation(&each(&roles.window, |window| window.window_dilation))
        .reversed(&each(&roles.window, |window| window.reversed))
        .feature_groups(roles.feature_groups)
        .batch_groups(roles.batch_groups);
    let options = options(linker, [input, kernel], epilogue)?;
    let routine = Convolution::new(&layout(input)?, &layout(kernel)?, &layout(output)?, &dimensions, &options)
        .map_err(|error| Diagnostic::new(format!("cannot plan this convolution: {error}")))?;
    Ok(Arc::new(routine))
}
