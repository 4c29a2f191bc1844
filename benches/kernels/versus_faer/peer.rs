//! faer's decompositions on one thread, in its own column-major layout, with all scratch space reserved ahead.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::{evd, svd, triangular_solve};
use faer::{Mat, Par};

/// One run of the named routine on the row-major, symmetric `a` of order `n`. Like ours, it leaves `a` as it was.
pub fn prepare(routine: &str, n: usize, a: &[f64]) -> Box<dyn FnMut()> {
    let a = Mat::from_fn(n, n, |i, j| a[i * n + j]);
    let (mut first, mut second, mut values) = (a.clone(), a.clone(), Diag::<f64>::zeros(n));
    match routine {
        "cholesky" => {
            let mut scratch = MemBuffer::new(llt::cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
            Box::new(move || {
                first.copy_from(&a);
                let stack = MemStack::new(&mut scratch);
                llt::cholesky_in_place(first.as_mut(), Default::default(), Par::Seq, stack, Default::default())
                    .unwrap();
            })
        }
        "solve" => Box::new(move || {
            first.copy_from(&a);
            triangular_solve::solve_lower_triangular_in_place(a.as_ref(), first.as_mut(), Par::Seq);
        }),
        "lu" => {
            let mut scratch = MemBuffer::new(lu::lu_in_place_scratch::<u32, f64>(n, n, Par::Seq, Default::default()));
            let (mut order, mut inverse) = (vec![0u32; n], vec![0u32; n]);
            Box::new(move || {
                first.copy_from(&a);
                let stack = MemStack::new(&mut scratch);
                lu::lu_in_place(first.as_mut(), &mut order, &mut inverse, Par::Seq, stack, Default::default());
            })
        }
        "qr" => {
            let block = qr::recommended_block_size::<f64>(n, n);
            let mut scratch = MemBuffer::new(qr::qr_in_place_scratch::<f64>(n, n, block, Par::Seq, Default::default()));
            let mut factors = Mat::zeros(block, n);
            Box::new(move || {
                first.copy_from(&a);
                let stack = MemStack::new(&mut scratch);
                qr::qr_in_place(first.as_mut(), factors.as_mut(), Par::Seq, stack, Default::default());
            })
        }
        "eigh" => {
            let wanted = evd::ComputeEigenvectors::Yes;
            let mut scratch =
                MemBuffer::new(evd::self_adjoint_evd_scratch::<f64>(n, wanted, Par::Seq, Default::default()));
            Box::new(move || {
                let (vectors, stack) = (Some(first.as_mut()), MemStack::new(&mut scratch));
                evd::self_adjoint_evd(a.as_ref(), values.as_mut(), vectors, Par::Seq, stack, Default::default())
                    .unwrap();
            })
        }
        _ => {
            let thin = svd::ComputeSvdVectors::Thin;
            let mut scratch = MemBuffer::new(svd::svd_scratch::<f64>(n, n, thin, thin, Par::Seq, Default::default()));
            Box::new(move || {
                let (u, v, stack) = (Some(first.as_mut()), Some(second.as_mut()), MemStack::new(&mut scratch));
                svd::svd(a.as_ref(), values.as_mut(), u, v, Par::Seq, stack, Default::default()).unwrap();
            })
        }
    }
}
