//! What loading is told of a program's inputs and outputs.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use thunkrt::tensor::{ElementType, Shape, Tensor};
use thunkrt::thunk::Handlers;
use thunkrt::{CompileOptions, Signature};

use crate::element::{self, Type};
use crate::status::{Failure, Status, guard};
use crate::{bytes, destroy, items, required};

/// Shapes, frozen inputs, feeds and handlers, which are checked when a program is loaded with them. An input or an output is
/// given by its name or, if none has that name, by its number in decimal.
#[derive(Default)]
pub struct Options {
    shapes: Vec<(String, Vec<usize>)>,
    dimensions: Vec<(String, usize)>,
    /// Each has its element type, if that was given.
    frozen: Vec<(String, Option<ElementType>, Vec<u8>)>,
    feeds: Vec<(String, String)>,
    pub(crate) handlers: Handlers,
}

const ADVICE: &str = "register one with `thunkrt_options_custom_call`, or with `thunkrt_options_ffi_handler` if it was \
    written for jax.ffi";

impl Options {
    /// An object has no signature until it has been loaded, and is refused if any input is frozen, whatever the value.
    pub(crate) fn for_object(&self) -> Result<CompileOptions, Failure> {
        let mut options = self.apart_from_frozen();
        for (key, _, data) in &self.frozen {
            let value = Tensor::from_slice(&[data.len()], data).map_err(Failure::memory)?;
            options = options.freeze(key.as_str(), value);
        }
        Ok(options)
    }

    pub(crate) fn for_program(&self, signature: &Signature) -> Result<CompileOptions, Failure> {
        let (mut options, mut given) = (self.apart_from_frozen(), vec![None; signature.inputs().len()]);
        for (key, dims) in &self.shapes {
            given[signature.input_index(key.as_str())?] = Some(&dims[..]);
        }
        for (key, element, data) in &self.frozen {
            let index = signature.input_index(key.as_str())?;
            let port = &signature.inputs()[index];
            let Some(dims) = given[index].or((!port.is_open()).then(|| port.shape().dims())) else {
                return Err(Failure::argument(format_args!("input {index} ({port}) needs a shape to be frozen")));
            };
            let value = Shape::new(element.unwrap_or(port.shape().element_type()), dims)
                .and_then(|shape| Tensor::from_bytes(shape, data));
            let value =
                value.map_err(|error| Failure::argument(format_args!("cannot freeze input {index}: {error}")))?;
            options = options.freeze(index, value);
        }
        Ok(options)
    }

    fn apart_from_frozen(&self) -> CompileOptions {
        let mut options = CompileOptions::new().handlers(Handlers::new().advice(ADVICE)).handlers(&self.handlers);
        for (key, dims) in &self.shapes {
            options = options.shape(key.as_str(), dims);
        }
        for (name, len) in &self.dimensions {
            options = options.dimension(name, *len);
        }
        for (source, target) in &self.feeds {
            options = options.feed_back(source.as_str(), target.as_str());
        }
        options
    }
}

/// # Safety
///
/// `text` is null or a terminated string.
unsafe fn owned(text: *const c_char, name: &str) -> Result<String, Failure> {
    // SAFETY: the caller vouches for the string.
    unsafe { crate::text(text, name) }.map(str::to_owned)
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
        // SAFETY: the caller vouches for the string and for `rank` lengths.
        let (input, dims) = unsafe { (owned(input, "input")?, items(dims, rank, "dims")?.to_vec()) };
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
        required(options, "options")?.frozen.push((input, None, data.to_vec()));
        Ok(())
    })
}

/// As `thunkrt_options_freeze`, with `count` elements whose type must be the input's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_freeze_as(
    options: Option<&mut Options>,
    input: *const c_char,
    element_type: MaybeUninit<Type>,
    data: *const c_void,
    count: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string, and has passed a number.
        let (input, element) = unsafe { (owned(input, "input")?, element::element_type(element_type)?) };
        let size = Shape::new(element, &[count]).map_err(Failure::argument)?.byte_len();
        // SAFETY: the caller vouches for the elements.
        let data = unsafe { bytes(data, size, "data") }?;
        required(options, "options")?.frozen.push((input, Some(element), data.to_vec()));
        Ok(())
    })
}

/// Makes an output the next value of an input in every runner. An input that is only updated in slices is then also
/// donated, so that a run costs only those slices. The names may be those of whole trees, such as "result[0]" and "state".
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
