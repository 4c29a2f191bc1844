//! Loading a program, and asking what it takes and gives.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;

use thunkrt::{Limits, Program, Signature};

use crate::element::{self, Type, check_type};
use crate::options::Options;
use crate::status::{Failure, Status, guard};
use crate::{bytes, c_path, destroy, required, text};

/// A flag for loading: generate no native code.
pub const THUNKRT_NO_NATIVE_CODE: u32 = 1;

/// A flag for loading: drop the Python callbacks that return no data, such as `jax.debug.print`.
pub const THUNKRT_DROP_CALLBACKS: u32 = 2;

/// An input or an output. The library owns it, and later versions may add fields at its end.
#[repr(C)]
pub struct Port {
    /// NULL if the program does not name it.
    pub name: *const c_char,
    pub element_type: Type,
    pub rank: usize,
    /// Outermost first.
    pub dims: *const usize,
    /// In bytes.
    pub size: usize,
    /// Whether the input was fixed when the program was compiled, so that it cannot be set.
    pub frozen: bool,
    /// Whether a run overwrites the input.
    pub donated: bool,
    /// Whether the program feeds an output back to the input, in every runner.
    pub fed_back: bool,
}

/// A program that is ready to run.
pub struct Executable {
    pub(crate) inner: thunkrt::Executable,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    warnings: Vec<CString>,
    /// What the ports' names point to.
    _names: Vec<CString>,
}

/// A program that `thunkrt compile --object` has made, and that is linked in. Its header declares it.
pub struct Object {
    _opaque: [u8; 0],
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

fn compile(program: Program, flags: u32, options: Option<&Options>) -> Result<Box<Executable>, Failure> {
    if flags & !(THUNKRT_NO_NATIVE_CODE | THUNKRT_DROP_CALLBACKS) != 0 {
        return Err(Failure::argument(format_args!("`flags` is {flags:#x}, which has an unknown bit")));
    }
    let options = options
        .unwrap_or(&Options::default())
        .for_program(&program.signature())?
        .native_code(flags & THUNKRT_NO_NATIVE_CODE == 0)
        .drop_callbacks(flags & THUNKRT_DROP_CALLBACKS != 0);
    wrap(program.compile(&options)?)
}

fn wrap(inner: thunkrt::Executable) -> Result<Box<Executable>, Failure> {
    let mut names = Vec::new();
    let mut describe = |port: &thunkrt::Port| {
        let shape = port.shape();
        Ok(Port {
            name: port.name().map_or(null(), |name| names.push_mut(c_string(name)).as_ptr()),
            element_type: Type::of(shape.element_type())?,
            rank: shape.rank(),
            dims: shape.dims().as_ptr(),
            size: shape.byte_len(),
            frozen: port.is_frozen(),
            donated: port.is_donated(),
            fed_back: port.fed_by().is_some(),
        })
    };
    let inputs = inner.signature().inputs().iter().map(&mut describe).collect::<Result<_, Failure>>()?;
    let outputs = inner.signature().outputs().iter().map(&mut describe).collect::<Result<_, Failure>>()?;
    let warnings = inner.warnings().iter().map(|warning| c_string(&warning.to_string())).collect();
    Ok(Box::new(Executable { inner, inputs, outputs, warnings, _names: names }))
}

/// Reads and compiles a program in any form. `flags` is 0, or flags for loading joined with `|`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_load(
    path: *const c_char,
    flags: u32,
    executable: Option<&mut MaybeUninit<Box<Executable>>>,
) -> Status {
    // SAFETY: the caller vouches for the string.
    unsafe { thunkrt_executable_load_with(path, flags, None, executable) }
}

/// As `thunkrt_executable_load`, with options, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_load_with(
    path: *const c_char,
    flags: u32,
    options: Option<&Options>,
    executable: Option<&mut MaybeUninit<Box<Executable>>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let path = unsafe { c_path(path) }?;
        required(executable, "executable")?.write(compile(
            Program::read_with(path, Limits::from_env()?)?,
            flags,
            options,
        )?);
        Ok(())
    })
}

/// Compiles a program that is in memory. The bytes are not needed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_from_bytes(
    data: *const c_void,
    size: usize,
    flags: u32,
    executable: Option<&mut MaybeUninit<Box<Executable>>>,
) -> Status {
    // SAFETY: the caller vouches for the bytes.
    unsafe { thunkrt_executable_from_bytes_with(data, size, flags, None, executable) }
}

/// As `thunkrt_executable_from_bytes`, with options, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_from_bytes_with(
    data: *const c_void,
    size: usize,
    flags: u32,
    options: Option<&Options>,
    executable: Option<&mut MaybeUninit<Box<Executable>>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the bytes.
        let data = unsafe { bytes(data, size, "data") }?;
        required(executable, "executable")?.write(compile(
            Program::parse_with(data, Limits::from_env()?)?,
            flags,
            options,
        )?);
        Ok(())
    })
}

/// Makes an executable of an object, which must stay loaded while anything that is made of it is in use. No code is
/// generated. The options may be NULL, and may hold only handlers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_from_object(
    object: *const Object,
    options: Option<&Options>,
    executable: Option<&mut MaybeUninit<Box<Executable>>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches that it is an object's symbol, and that the object stays loaded.
        let object = required(unsafe { object.cast::<thunkrt::Object>().as_ref() }, "object")?;
        let options = options.unwrap_or(&Options::default()).for_object()?;
        required(executable, "executable")?.write(wrap(thunkrt::Executable::from_object(object, &options)?)?);
        Ok(())
    })
}

/// Its runners work on, but its ports and warnings go with it.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_executable_destroy(executable: Option<Box<Executable>>) {
    destroy(executable);
}

/// How many inputs there are. NULL has none.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_executable_input_count(executable: Option<&Executable>) -> usize {
    executable.map_or(0, |executable| executable.inputs.len())
}

/// How many outputs there are. NULL has none.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_executable_output_count(executable: Option<&Executable>) -> usize {
    executable.map_or(0, |executable| executable.outputs.len())
}

/// Describes an input, or returns NULL if there is no such input.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_executable_input(executable: Option<&Executable>, index: usize) -> Option<&Port> {
    executable?.inputs.get(index)
}

/// Describes an output, or returns NULL if there is no such output.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_executable_output(executable: Option<&Executable>, index: usize) -> Option<&Port> {
    executable?.outputs.get(index)
}

/// Checks that a port has this element type, for code that goes on to copy or to lend bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_port_check_type(port: Option<&Port>, element_type: MaybeUninit<Type>) -> Status {
    guard(|| {
        let port = required(port, "port")?;
        // SAFETY: the library made the port, whose name is null or terminated, and C has passed a number.
        unsafe {
            let name = if port.name.is_null() { "the port" } else { text(port.name, "name")? };
            check_type(element::element_type(MaybeUninit::new(port.element_type))?, element_type, name)
        }
    })
}

/// One of the warnings that loading gave, or NULL after the last.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_executable_warning(executable: Option<&Executable>, index: usize) -> *const c_char {
    executable.and_then(|executable| executable.warnings.get(index)).map_or(null(), |warning| warning.as_ptr())
}

/// # Safety
///
/// `name` is null or a terminated string.
unsafe fn find(
    executable: Option<&Executable>,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
    search: fn(&Signature, &str) -> Result<usize, thunkrt::Error>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let name = unsafe { text(name, "name") }?;
        required(index, "index")?.write(search(required(executable, "executable")?.inner.signature(), name)?);
        Ok(())
    })
}

/// Finds the number of the input with this name or path: `dense.w` finds `params['dense'].w` if that is unambiguous.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_find_input(
    executable: Option<&Executable>,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
) -> Status {
    // SAFETY: the caller vouches for the string.
    unsafe { find(executable, name, index, |signature, name| signature.input_index(name)) }
}

/// Finds the number of the output with this name or path: `action` finds `result['action']` if that is unambiguous.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_executable_find_output(
    executable: Option<&Executable>,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
) -> Status {
    // SAFETY: the caller vouches for the string.
    unsafe { find(executable, name, index, |signature, name| signature.output_index(name)) }
}
