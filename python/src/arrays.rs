//! NumPy's arrays as tensors. One that already fits is used where it lies.

use std::ffi::c_int;
use std::ptr::null_mut;

use numpy::npyffi::{self, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use thunkrt::Signature;
use thunkrt::tensor::{ElementType, Shape};

use crate::errors::{ArgumentError, raise};

/// NumPy's type for an element type. Each is looked up when it is first needed, since `bf16` and the small types import a package.
pub fn dtype(py: Python<'_>, element: ElementType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; ElementType::ALL.len()] = [const { PyOnceLock::new() }; _];
    let look_up = || -> PyResult<_> {
        Ok(py.import("thunkrt._arrays")?.call_method1("dtype_of", (element.name(),))?.cast_into()?.unbind())
    };
    Ok(DTYPES[element as usize].get_or_try_init(py, look_up)?.bind(py))
}

/// An array that is dense, row-major and aligned, and its size in bytes.
pub struct Dense<'py>(Bound<'py, PyUntypedArray>, usize);

impl<'py> Dense<'py> {
    /// A new array, whose elements have not been written.
    pub fn empty(py: Python<'py>, shape: &Shape) -> PyResult<Self> {
        let dtype = dtype(py, shape.element_type())?.clone().into_dtype_ptr();
        let (rank, dims) = (c_int::try_from(shape.rank())?, shape.dims().as_ptr().cast_mut().cast());
        // SAFETY: NumPy takes the reference to the type, only reads the lengths, and gives a new array or an exception.
        let array = unsafe {
            let class = npyffi::get_type_object(py, NpyTypes::PyArray_Type);
            let array =
                PY_ARRAY_API.PyArray_NewFromDescr(py, class, dtype, rank, dims, null_mut(), null_mut(), 0, null_mut());
            Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked()
        };
        Ok(Self(array, shape.byte_len()))
    }

    /// A new array with a copy of a tensor.
    pub fn copy_of(py: Python<'py>, shape: &Shape, bytes: &[u8]) -> PyResult<Self> {
        let array = Self::empty(py, shape)?;
        // SAFETY: nothing else has seen the array.
        unsafe { array.bytes_mut() }.copy_from_slice(bytes);
        Ok(array)
    }

    /// A value for an input whose shape is fixed.
    #[inline]
    pub fn argument(signature: &Signature, index: usize, value: &Bound<'py, PyAny>) -> PyResult<Self> {
        let shape = signature.inputs()[index].shape();
        if let Ok(array) = value.cast::<PyUntypedArray>()
            && array.dtype().is(dtype(value.py(), shape.element_type())?)
            && array.shape() == shape.dims()
            && array.is_c_contiguous()
            && array.is_aligned()
        {
            return Ok(Self(array.clone(), shape.byte_len()));
        }
        Ok(Self::converted(signature, index, value)?.0)
    }

    /// A value for any input, converted if need be, and its shape.
    #[cold]
    pub fn converted(signature: &Signature, index: usize, value: &Bound<'py, PyAny>) -> PyResult<(Self, Shape)> {
        let (py, port) = (value.py(), &signature.inputs()[index]);
        let (wanted, label) = (port.shape().element_type(), format!("argument {index} ({port})"));
        let array = py.import("thunkrt._arrays")?.call_method1("convert", (value, dtype(py, wanted)?, &label))?;
        let array = array.cast_into::<PyUntypedArray>()?;
        assert!(array.is_c_contiguous() && array.is_aligned(), "`convert` gives a dense array");
        for &element in std::iter::once(&wanted).chain(ElementType::ALL) {
            if array.dtype().is_equiv_to(dtype(py, element)?) {
                let shape = Shape::new(element, array.shape()).map_err(raise)?;
                signature.check_input(index, &shape).map_err(raise)?;
                return Ok((Self(array, shape.byte_len()), shape));
            }
        }
        Err(ArgumentError::new_err(format!("{label}: expected numbers, found an array of {}", array.dtype())))
    }

    fn data(&self) -> *mut u8 {
        // SAFETY: the pointer is to a live array. An empty one may have no data.
        if self.1 == 0 { std::ptr::dangling_mut() } else { unsafe { (*self.0.as_array_ptr()).fields.data.cast() } }
    }

    /// As with NumPy's own functions, it is for the user not to change the array on another thread meanwhile.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the array is dense with this many bytes, and cannot be freed or resized while we have a reference.
        unsafe { std::slice::from_raw_parts(self.data(), self.1) }
    }

    /// # Safety
    ///
    /// The array came from `empty`, and nothing else reaches it for as long as the bytes are used.
    #[expect(clippy::mut_from_ref, reason = "the memory is NumPy's")]
    pub unsafe fn bytes_mut(&self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the caller vouches that this is the only view. The bytes are written before they are read.
        unsafe { std::slice::from_raw_parts_mut(self.data(), self.1) }
    }

    pub fn into_any(self) -> Bound<'py, PyAny> {
        self.0.into_any()
    }
}
