//! What loading is told of a program's inputs and outputs.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use thunkrt::tensor::{Shape, Tensor};
use thunkrt::{CompileOptions, Signature};

use crate::status::{Failure, Status, guard};
use crate::{bytes, c_text, destroy, required, utf8};

/// Shapes, frozen inputs and feeds, which are checked when a program is loaded with them. An input or an output is
/// given by its name or, if none has that name, by its number in decimal.
#[derive(Default)]
pub struct Options {
    shapes: Vec<(String, Vec<usize>)>,
    dimensions: Vec<(String, usize)>,
    frozen: Vec<(String, Vec<u8>)>,
    feeds: Vec<(String, String)>,
}

impl Options {
    pub(crate) fn for_program(&self, signature: &Signature) -> Result<CompileOptions, Failure> {
        let (mut options, mut given) = (CompileOptions::new(), vec![None; signature.inputs().len()]);
        for (key, dims) in &self.shapes {
            let index = signature.input_index(key.as_str())?;
            (options, given[index]) = (options.shape(index, dims), Some(&dims[..]));
        }
        for (name, len) in &self.dimensions {
            options = options.dimension(name, *len);
        }
        for (key, data) in &self.frozen {
            let index = signature.input_index(key.as_str())?;
            let port = &signature.inputs()[index];
            let Some(dims) = given[index].or((!port.is_open()).then(|| port.shape().dims())) else {
                return Err(Failure::argument(format_args!("input {index} ({port}) needs a shape to be frozen")));
            };
            let value = Shape::new(port.shape().element_type(), dims).and_then(|shape| Tensor::from_bytes(shape, data));
            let value =
                value.map_err(|error| Failure::argument(format_args!("cannot freeze input {index}: {error}")))?;
            options = options.freeze(index, value);
        }
        for (source, target) in &self.feeds {
            options =
                options.feed_back(signature.output_index(source.as_str())?, signature.input_index(target.as_str())?);
        }
        Ok(options)
    }
}

/// # Safety
///
/// `text` is null or a terminated string.
unsafe fn owned(text: *const c_char, name: &str) -> Result<String, Failure> {
    // SAFETY: the caller vouches for the string.
    utf8(unsafe { c_text(text, name) }?).map(str::to_owned)
}

/// Makes an empty set of options. It copies all that it is given, and may be used for any number of loads.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_options_create(options: Option<&mut MaybeUninit<Box<Options>>>) -> Status {
    guard(|| {
        required(options, "options")?.write(Box::default());
        Ok(())
    })
}

/// The executables that were loaded with it work on.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_options_destroy(options: Option<Box<Options>>) {
    destroy(options);
}

/// Gives the shape of an input whose dimensions the program leaves open. `dims` has `rank` lengths, outermost first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_shape(
    options: Option<&mut Options>,
    input: *const c_char,
    dims: *const usize,
    rank: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let input = unsafe { owned(input, "input") }?;
        required((rank == 0 || !dims.is_null()).then_some(()), "dims")?;
        // SAFETY: the caller vouches for `rank` lengths.
        let dims = (0..rank).map(|axis| unsafe { dims.add(axis).read() }).collect();
        required(options, "options")?.shapes.push((input, dims));
        Ok(())
    })
}

/// Gives the length of an open dimension that has a name, such as "batch", in every input that has it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_dimension(
    options: Option<&mut Options>,
    name: *const c_char,
    length: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let name = unsafe { owned(name, "name") }?;
        required(options, "options")?.dimensions.push((name, length));
        Ok(())
    })
}

/// Compiles an input in as a constant, which may decide a shape or a branch. `size` must be the input's. If its shape
/// is open, give that with `thunkrt_options_shape`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_freeze(
    options: Option<&mut Options>,
    input: *const c_char,
    data: *const c_void,
    size: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string and for the bytes.
        let (input, data) = unsafe { (owned(input, "input")?, bytes(data, size, "data")?) };
        required(options, "options")?.frozen.push((input, data.to_vec()));
        Ok(())
    })
}

/// Makes an output the next value of an input in every runner. An input that is only updated in slices is then also
/// donated, so that a run costs only those slices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_feed_back(
    options: Option<&mut Options>,
    output: *const c_char,
    input: *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the strings.
        let feed = unsafe { (owned(output, "output")?, owned(input, "input")?) };
        required(options, "options")?.feeds.push(feed);
        Ok(())
    })
}
