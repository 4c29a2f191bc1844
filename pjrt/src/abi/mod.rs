//! The PJRT C API's calling convention, declared from `xla/pjrt/c/pjrt_c_api.h`.
//!
//! Each function takes one struct that starts with its own size. [`call`] copies as much of it as both sides know,
//! so an older caller's struct is never overrun and a newer caller's extra fields are left alone.
//!
//! The pointer types here have no constructors that could dangle: a readable value comes only from a caller, through
//! [`call`], whose contract makes it valid. That is why the functions behind the table need almost no `unsafe`.

pub mod arguments;
mod values;

use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

pub use values::{NamedValue, Setting, element_type, type_code};

use crate::error::{Code, Error, Result};

/// The start of every struct of arguments.
#[repr(C)]
pub struct Header {
    pub struct_size: usize,
    pub extension_start: *const c_void,
}

impl Header {
    /// The header of a `T` that has no extension.
    pub const fn of<T>() -> Self {
        Self { struct_size: size_of::<T>(), extension_start: ptr::null() }
    }
}

/// An extension of the interface: `PJRT_Extension_Base`, and then its functions.
#[repr(C)]
pub struct Extension<F> {
    struct_size: usize,
    kind: i32,
    next: Lent<c_void>,
    functions: F,
}

impl<F> Extension<F> {
    /// `kind` is its `PJRT_Extension_Type`.
    pub const fn new(kind: i32, next: *const c_void, functions: F) -> Self {
        Self { struct_size: size_of::<Self>(), kind, next: Lent(next), functions }
    }
}

/// The fields that follow a [`Header`].
///
/// # Safety
///
/// The type is `repr(C)`, aligned no more than a pointer, and valid for any bits.
pub unsafe trait Arguments: Sized {
    /// How many bytes a caller must have. Fields beyond those that it has read as zeros.
    const REQUIRED: usize = size_of::<Self>();
}

/// Calls `function` on the caller's struct. An error or a panic becomes a `PJRT_Error`, and success is null.
///
/// # Safety
///
/// `header` is null or starts a writable struct of `struct_size` bytes that is laid out as `A` as far as both go. Its
/// pointers are null or valid as the PJRT C API describes.
pub unsafe fn call<A: Arguments>(name: &str, header: *mut Header, function: fn(&mut A) -> Result<()>) -> *mut Error {
    let attempt = || {
        // SAFETY: the caller's struct starts with a header.
        let found = unsafe { header.as_ref() }.map_or(0, |header| header.struct_size);
        let required = size_of::<Header>() + A::REQUIRED;
        if found < required {
            return Err(Error::invalid(format!(
                "the arguments of PJRT_{name} have {found} bytes, and thunkrt needs {required}: the caller is too old"
            )));
        }
        let shared = size_of::<A>().min(found - size_of::<Header>());
        let mut arguments = MaybeUninit::<A>::zeroed();
        // SAFETY: `shared` bytes follow the header, and fit in an `A`, for which any bits are valid.
        unsafe {
            let theirs = header.add(1).cast::<u8>();
            ptr::copy_nonoverlapping(theirs, arguments.as_mut_ptr().cast(), shared);
            function(arguments.assume_init_mut())?;
            ptr::copy_nonoverlapping(arguments.as_ptr().cast(), theirs, shared);
        }
        Ok(())
    };
    let result = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(Code::Internal, format!("thunkrt panicked in PJRT_{name}: {}", text.unwrap_or("no message"))))
    });
    result.err().map_or(ptr::null_mut(), Error::into_raw)
}

/// A pointer from the caller to one `T`.
#[repr(transparent)]
pub struct Handle<T>(*const T);

impl<T> Handle<T> {
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: by `call`'s contract the pointer is null or valid until the call returns.
        unsafe { self.0.as_ref() }
    }

    pub fn address(&self) -> usize {
        self.0.addr()
    }

    pub fn get(&self) -> Result<&T> {
        self.optional().ok_or_else(|| Error::invalid("a required pointer is null"))
    }
}

/// An object that the caller gives back to be destroyed.
#[repr(transparent)]
pub struct Returned<T>(*mut T);

// SAFETY: it is one pointer.
unsafe impl<T> Arguments for Returned<T> {}

/// Any `PJRT_*_Destroy` of an object that [`Given::new`] made.
pub fn destroy<T>(object: &mut Returned<T>) -> Result<()> {
    if let Some(object) = NonNull::new(std::mem::take(&mut object.0)) {
        // SAFETY: by `call`'s contract it came from `Given::new`, and nobody uses it again.
        drop(unsafe { Box::from_raw(object.as_ptr()) });
    }
    Ok(())
}

/// An object that the caller now owns.
#[repr(transparent)]
pub struct Given<T>(*mut T);

impl<T> Given<T> {
    pub fn new(object: T) -> Self {
        Self(Box::into_raw(Box::new(object)))
    }
}

/// A pointer for the caller to something that we keep alive. This side never follows it.
#[repr(transparent)]
pub struct Lent<T>(*const T);

// SAFETY: the pointer is never followed in Rust.
unsafe impl<T> Send for Lent<T> {}
// SAFETY: sharing it gives access to the address alone.
unsafe impl<T> Sync for Lent<T> {}

impl<T> Clone for Lent<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Lent<T> {}

impl<T> Lent<T> {
    pub const NULL: Self = Self(ptr::null());

    pub const fn new(address: *const T) -> Self {
        Self(address)
    }
}

/// An array from the caller, and its length.
#[repr(C)]
pub struct List<T> {
    start: *const T,
    len: usize,
}

impl<T> List<T> {
    pub fn get(&self) -> &[T] {
        // SAFETY: by `call`'s contract the array is valid until the call returns.
        unsafe { slice_or_empty(self.start, self.len) }
    }
}

/// # Safety
///
/// `start` is null, or leads to `len` values that stay as they are for `'a`.
pub unsafe fn slice_or_empty<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller says so.
    if start.is_null() || len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// An array for the caller that we keep alive, and its length.
#[repr(C)]
pub struct LentList<T> {
    start: Lent<T>,
    len: usize,
}

impl<T> LentList<T> {
    pub const fn new(items: &[T]) -> Self {
        Self { start: Lent(items.as_ptr()), len: items.len() }
    }
}

/// A string for the caller.
pub type Text = LentList<u8>;

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::new(text.as_bytes())
    }
}

/// Strings that we keep for the caller, with the arrays of their addresses and lengths that it asks for.
pub struct Strings {
    strings: Vec<Vec<u8>>,
    starts: Vec<Lent<u8>>,
    lens: Vec<usize>,
}

impl Strings {
    pub fn lend(&self) -> LentStrings {
        let starts = if self.strings.is_empty() { Lent::NULL } else { Lent(self.starts.as_ptr()) };
        LentStrings { items: Counted { len: self.strings.len(), start: starts }, lens: Lent(self.lens.as_ptr()) }
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let strings: Vec<_> = strings.into_iter().map(|string| string.as_ref().to_vec()).collect();
        let (starts, lens) = strings.iter().map(|string| (Lent(string.as_ptr()), string.len())).unzip();
        Self { strings, starts, lens }
    }
}

#[repr(C)]
pub struct LentStrings {
    items: Counted<Lent<u8>>,
    lens: Lent<usize>,
}

/// A [`LentList`] whose length comes first.
#[repr(C)]
pub struct Counted<T> {
    len: usize,
    start: Lent<T>,
}

impl<T> Counted<T> {
    pub const fn new(items: &[T]) -> Self {
        Self { len: items.len(), start: Lent(items.as_ptr()) }
    }
}

/// Bytes for the caller, with the means to free them.
#[repr(C)]
pub struct GivenBytes {
    bytes: LentList<u8>,
    owner: Given<Vec<u8>>,
    deleter: Option<extern "C" fn(Returned<Vec<u8>>)>,
}

impl GivenBytes {
    pub fn new(bytes: Vec<u8>) -> Self {
        extern "C" fn delete(mut owner: Returned<Vec<u8>>) {
            let _ = destroy(&mut owner);
        }
        Self { bytes: LentList::new(&bytes), owner: Given::new(bytes), deleter: Some(delete) }
    }
}

/// The arguments of the many functions that take one object and give one answer.
#[repr(C)]
pub struct Query<H, T> {
    pub object: Handle<H>,
    pub answer: T,
}

/// What a [`Query`] can be answered with.
///
/// # Safety
///
/// As for [`Arguments`].
pub unsafe trait Answer {}

macro_rules! answers {
    ($($name:ident $(<$parameter:ident>)?),*) => {
        // SAFETY: each is an integer, or is made of integers and pointers that may be null.
        $(unsafe impl$(<$parameter>)? Answer for $name$(<$parameter>)? {})*
    };
}
answers!(u8, i32, u64, usize, Given<T>, Lent<T>, LentList<T>, Counted<T>, LentStrings, GivenBytes);

// SAFETY: a pointer is followed by an `Answer`.
unsafe impl<H, T: Answer> Arguments for Query<H, T> {
    // The caller's size leaves out the padding at the end.
    const REQUIRED: usize = offset_of!(Self, answer) + size_of::<T>();
}

// SAFETY: it is one pointer.
unsafe impl<T> Arguments for Handle<T> {}
// SAFETY: it is a pointer and an integer.
unsafe impl<T> Arguments for LentList<T> {}
// SAFETY: it has no bits.
unsafe impl Arguments for () {}

/// Every event has already succeeded, so one object stands for all.
pub struct Event(#[expect(dead_code, reason = "it gives the object an address of its own")] u8);

impl Event {
    pub const READY: Lent<Self> = Lent::new(&Self(0));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Arguments whose second field is newer than some callers.
    #[repr(C)]
    struct Grown {
        old: usize,
        new: usize,
    }

    // SAFETY: it is two integers.
    unsafe impl Arguments for Grown {
        const REQUIRED: usize = size_of::<usize>();
    }

    /// Calls with the fields 1, 2 and 3, of which the caller claims to have `fields`.
    fn call_with(fields: usize, function: fn(&mut Grown) -> Result<()>) -> Result<[usize; 3]> {
        let mut words = [(2 + fields) * size_of::<usize>(), 0, 1, 2, 3];
        // SAFETY: the words are a header and three integers.
        let error = unsafe { call("Test", words.as_mut_ptr().cast(), function) };
        // SAFETY: an error is a box that the caller owns.
        if error.is_null() { Ok([words[2], words[3], words[4]]) } else { Err(*unsafe { Box::from_raw(error) }) }
    }

    fn sum(arguments: &mut Grown) -> Result<()> {
        (arguments.old, arguments.new) = (10 + arguments.old + arguments.new, 20);
        Ok(())
    }

    #[test]
    fn only_the_fields_that_both_sides_have_are_read_and_written() {
        assert_eq!(call_with(1, sum).unwrap(), [11, 2, 3]);
        assert_eq!(call_with(2, sum).unwrap(), [13, 20, 3]);
        assert_eq!(call_with(3, sum).unwrap(), [13, 20, 3]);
    }

    #[test]
    fn a_struct_without_a_required_field_is_refused() {
        assert!(call_with(0, sum).unwrap_err().to_string().contains("the caller is too old"));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let error = call_with(2, |arguments| panic!("lost {}", arguments.old)).unwrap_err();
        assert_eq!(error.to_string(), "thunkrt panicked in PJRT_Test: lost 1");
    }
}
