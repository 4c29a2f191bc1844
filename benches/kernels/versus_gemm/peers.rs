//! The libraries that we race. Each computes `c = a × b` on row-major matrices.

use std::ffi::{c_int, c_void};
use std::num::NonZero;

use num_complex::Complex;

/// The sizes of a product: `a` is `m × k` and `b` is `k × n`.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// An element type that every peer multiplies.
pub trait Scalar: thunkrt_kernels::Element + faer::traits::ComplexField {
    const ZERO: Self;
    const ONE: Self;
    /// The name of the CBLAS function.
    const CBLAS: &[u8];
    /// How CBLAS takes its two factors.
    type Factor: Copy;

    fn factor(value: &Self) -> Self::Factor;
}

macro_rules! scalars {
    ($($scalar:ty: $zero:expr, $one:expr, $cblas:literal, $factor:ty, $pass:expr;)*) => {$(
        impl Scalar for $scalar {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const CBLAS: &[u8] = $cblas;
            type Factor = $factor;

            fn factor(value: &Self) -> $factor {
                $pass(value)
            }
        }
    )*};
}

fn address<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

scalars! {
    f32: 0.0, 1.0, b"cblas_sgemm", f32, Clone::clone;
    f64: 0.0, 1.0, b"cblas_dgemm", f64, Clone::clone;
    Complex<f32>: Complex::new(0.0, 0.0), Complex::new(1.0, 0.0), b"cblas_cgemm", *const c_void, address;
    Complex<f64>: Complex::new(0.0, 0.0), Complex::new(1.0, 0.0), b"cblas_zgemm", *const c_void, address;
}

pub fn faer<T: Scalar>(Size { m, n, k }: Size, a: &[T], b: &[T], c: &mut [T], threads: usize) {
    let parallelism = NonZero::new(threads).filter(|_| threads > 1).map_or(faer::Par::Seq, faer::Par::Rayon);
    faer::linalg::matmul::matmul(
        faer::MatMut::from_row_major_slice_mut(c, m, n),
        faer::Accum::Replace,
        faer::MatRef::from_row_major_slice(a, m, k),
        faer::MatRef::from_row_major_slice(b, k, n),
        T::ONE,
        parallelism,
    );
}

pub fn gemm<T: Scalar>(Size { m, n, k }: Size, a: &[T], b: &[T], c: &mut [T], threads: usize) {
    assert!(a.len() == m * k && b.len() == k * n && c.len() == m * n);
    let parallelism = if threads > 1 { gemm::Parallelism::Rayon(threads) } else { gemm::Parallelism::None };
    let (a, b, c, wide, deep) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), n as isize, k as isize);
    // SAFETY: the lengths were checked above.
    unsafe {
        gemm::gemm(
            m,
            n,
            k,
            c,
            1,
            wide,
            false,
            a,
            1,
            deep,
            b,
            1,
            wide,
            T::ZERO,
            T::ONE,
            false,
            false,
            false,
            parallelism,
        );
    }
}

/// OpenBLAS, loaded from the shared library that `OPENBLAS_LIB` names.
pub struct OpenBlas(libloading::Library);

#[rustfmt::skip]
type Cblas<T, F> = unsafe extern "C" fn(
    c_int, c_int, c_int, c_int, c_int, c_int, F, *const T, c_int, *const T, c_int, F, *mut T, c_int,
);

impl OpenBlas {
    pub fn load() -> Option<Self> {
        let path = std::env::var_os("OPENBLAS_LIB")?;
        // SAFETY: whoever runs the benchmark vouches that the file is OpenBLAS.
        Some(Self(unsafe { libloading::Library::new(path) }.expect("OPENBLAS_LIB names a shared library")))
    }

    /// Sets the library's number of threads, and returns its product.
    pub fn product<T: Scalar>(&self, threads: usize) -> impl Fn(Size, &[T], &[T], &mut [T]) {
        const ROW_MAJOR: c_int = 101;
        const AS_STORED: c_int = 111;
        // SAFETY: these are the signatures in OpenBLAS's headers.
        let product = unsafe {
            let set_threads = self.0.get::<unsafe extern "C" fn(c_int)>(b"openblas_set_num_threads");
            set_threads.expect("the library is OpenBLAS")(threads as c_int);
            self.0.get::<Cblas<T, T::Factor>>(T::CBLAS).expect("the library has CBLAS")
        };
        move |Size { m, n, k }, a, b, c| {
            assert!(a.len() == m * k && b.len() == k * n && c.len() == m * n);
            let (m, n, k, one, zero) = (m as c_int, n as c_int, k as c_int, T::ONE, T::ZERO);
            let (a, b, c, one, zero) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), T::factor(&one), T::factor(&zero));
            // SAFETY: the lengths were checked above.
            unsafe { product(ROW_MAJOR, AS_STORED, AS_STORED, m, n, k, one, a, k, b, n, zero, c, n) }
        }
    }
}
