//! The Schur, Hessenberg and tridiagonal forms, and the solver for inverse iteration.

use super::*;

/// The form, the vectors, the eigenvalues and `info`.
fn schur(element: ElementType, a: &Matrix, with_vectors: bool) -> (Matrix, Matrix, Vec<Complex64>, i32) {
    let (square, line) = ((element, a.rows, a.rows), (element, 1, a.rows));
    let plan = |planner: Planner| planner.schur(a.rows, with_vectors);
    if element.is_complex() {
        let [t, z, values, _, info] = solve(element, plan, &[(element, a)], [square, square, line, INFO, INFO]);
        return (t, z, values.values, info.integers()[0]);
    }
    let [t, z, re, im, _, info] = solve(element, plan, &[(element, a)], [square, square, line, line, INFO, INFO]);
    (t, z, re.map(|i, j, re| re + im[(i, j)] * Complex64::I).values, info.integers()[0])
}

#[test]
fn the_schur_form_is_similar_to_its_matrix_and_has_standard_blocks() {
    for element in TYPES {
        let random = |n| Matrix::random(element, n, n);
        let special = [
            Matrix::from_fn(5, 5, |i, j| f64::from((i + 1) % 5 == j)),
            Matrix::from_fn(3, 3, |_, _| 0.0),
            random(6).triangle(true),
            random(7).map(|_, _, value| value * 2_f64.powi(70)),
            random(7).map(|_, _, value| value * 2_f64.powi(-70)),
            Matrix::from_rows(&[[0.0, 1.0], [-1.0, 0.0]]),
            Matrix::from_rows(&[[1.0, 2.0], [-2.0, 0.0]]),
        ];
        // Blocks whose two values all but meet, so that rounding decides whether they are real.
        let close = (1..40).map(|k| f64::from(k as f32 / 7.0)).map(|x| {
            let below = if element.real() == F32 { (-(x * x) as f32).next_down().into() } else { (-x * x).next_down() };
            Matrix::from_rows(&[[x, 1.0], [below, -x]])
        });
        for a in [0, 1, 2, 3, 6, 21].map(random).into_iter().chain(special).chain(close) {
            let ((t, z, values, info), n) = (schur(element, &a, true), a.rows);
            assert_eq!(info, 0);
            assert_orthonormal(element, &z);
            assert_close(element, &(&(&z * &t) * &z.adjoint()), &a, 2.0 * a.greatest());
            for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|&at| t[at] != Complex64::ZERO) {
                assert!(!element.is_complex() && i == j + 1 && t[(i, i)] == t[(j, j)], "{t:?}");
                let square = -(t[(i, j)] * t[(j, i)]).re;
                assert!((values[j].im / square.sqrt() - 1.0).abs() < 1e-5 && values[i] == values[j].conj(), "{t:?}");
            }
            assert!((0..n).all(|k| values[k].re == t[(k, k)].re));
            assert_eq!(schur(element, &a, false).0, t);
        }
        let (t, .., info) = schur(element, &Matrix::from_rows(&[[1.0, f64::INFINITY], [2.0, 3.0]]), true);
        assert!(info != 0 && t.values.iter().all(|value| value.is_nan()));
    }
}

/// The product of the reflectors that are stored under the subdiagonal.
fn reflected_basis(packed: &Matrix, taus: &[Complex64]) -> Matrix {
    let n = packed.rows;
    taus.iter().enumerate().fold(Matrix::identity(n), |q, (k, tau)| {
        let v = Matrix::from_fn(n, 1, |i, _| if i > k + 1 { packed[(i, k)] } else { f64::from(i == k + 1).into() });
        let image = &q * &v;
        q.map(|i, j, value| value - tau * image[(i, 0)] * v[(j, 0)].conj())
    })
}

#[test]
fn the_hessenberg_form_multiplies_back() {
    for element in TYPES {
        for (n, active) in [(0, 0..0), (1, 0..1), (2, 0..2), (13, 0..13), (9, 2..7)] {
            let is_kept = |i: usize, j: usize| i <= j || (active.contains(&i) && active.contains(&j));
            let a = Matrix::random(element, n, n).map(|i, j, value| value * f64::from(is_kept(i, j)));
            let results = [(element, n, n), (element, 1, n.saturating_sub(1)), INFO];
            let plan = |planner: Planner| planner.hessenberg(n, active.clone());
            let [packed, taus, info] = solve(element, plan, &[(element, &a)], results);
            let (q, h) = (reflected_basis(&packed, &taus.values), packed.map(|i, j, x| x * f64::from(i <= j + 1)));
            assert_orthonormal(element, &q);
            assert_close(element, &(&(&q * &h) * &q.adjoint()), &a, 1.0);
            assert_eq!(info.integers(), [0]);
        }
    }
}

#[test]
fn the_tridiagonal_form_multiplies_back_from_either_triangle() {
    for (element, lower) in TYPES.into_iter().flat_map(|element| [(element, false), (element, true)]) {
        for n in [0_usize, 1, 2, 13] {
            let random = Matrix::random(element, n, n);
            let a = random.map(|i, j, value| value + random[(j, i)].conj());
            let (real, steps) = (element.real(), n.saturating_sub(1));
            let results = [(element, n, n), (real, 1, n), (real, 1, steps), (element, 1, steps), INFO];
            let operand = mark_other_triangle(&a, lower);
            let found = solve(element, |planner| planner.tridiagonal(n, lower), &[(element, &operand)], results);
            assert_eq!(mark_other_triangle(&found[0], lower), found[0]);
            let oriented =
                |m: Matrix| if lower { m } else { Matrix { values: m.values.into_iter().rev().collect(), ..m } };
            let [packed, diagonal, links, taus, _] = found.map(oriented);
            let t = Matrix::from_fn(n, n, |i, j| match i.abs_diff(j) {
                0 => diagonal.values[i],
                1 => links.values[i.min(j)],
                _ => Complex64::ZERO,
            });
            assert!((1..n).all(|i| packed[(i, i)] == t[(i, i)] && packed[(i, i - 1)] == t[(i, i - 1)]));
            let q = reflected_basis(&packed, &taus.values);
            assert_close(element, &(&(&q * &t) * &q.adjoint()), &oriented(a), 2.0);
        }
    }
}

#[test]
fn a_perturbed_solve_is_exact_if_it_can_be_and_else_finds_a_null_vector() {
    let perturbed = |element, bands: &Matrix, b: &Matrix| {
        let n = b.rows;
        let [below, diagonal, above] = [0, 1, 2].map(|band| Matrix::from_fn(1, n, |_, j| bands[(band, j)]));
        let operands = [&below, &diagonal, &above, b].map(|matrix| (element, matrix));
        let plan = |planner: Planner| planner.perturbed_tridiagonal_solve(n, b.columns);
        let [x] = solve(element, plan, &operands, [(element, n, b.columns)]);
        let a = Matrix::from_fn(n, n, |i, j| if i.abs_diff(j) < 2 { bands[(1 + j - i, i)] } else { 0.0.into() });
        assert!(x.values.iter().all(|value| value.is_finite()));
        assert_close(element, &(&a * &x), b, x.greatest());
        x
    };
    for element in TYPES {
        for (n, sides) in [(0, 2), (1, 1), (2, 3), (3, 0), (25, 2)] {
            perturbed(element, &Matrix::random(element, 3, n), &Matrix::random(element, n, sides));
        }
        let laplacian = Matrix::from_rows(&[[9.0, -1.0, -1.0], [1.0, 2.0, 1.0], [-1.0, -1.0, 9.0]]);
        assert!(perturbed(element, &laplacian, &Matrix::from_rows(&[[1.0]; 3])).greatest() > 1e6);
        perturbed(element, &Matrix::from_rows(&[[0.0; 2]; 3]), &Matrix::from_rows(&[[1.0], [100.0]]));
    }
}
