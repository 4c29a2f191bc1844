use super::*;

fn cholesky(element: ElementType, a: &Matrix, lower: bool) -> [Matrix; 2] {
    solve(element, |planner| planner.cholesky(a.rows, lower), &[(element, a)], [(element, a.rows, a.rows), INFO])
}

fn lu(element: ElementType, a: &Matrix) -> [Matrix; 3] {
    let (m, n) = (a.rows, a.columns);
    solve(element, |planner| planner.lu(m, n), &[(element, a)], [(element, m, n), (I32, 1, m.min(n)), INFO])
}

#[test]
fn cholesky_reads_and_replaces_one_triangle() {
    for (element, n) in TYPES.into_iter().flat_map(|element| (0..10).chain([21, 70]).map(move |n| (element, n))) {
        let root = Matrix::random(element, n, n);
        let a = (&root * &root.adjoint()).map(|i, j, value| value + f64::from(i == j));
        for lower in [true, false] {
            assert_cholesky(element, &a, lower, &cholesky(element, &mark_other_triangle(&a, lower), lower));
        }
    }
}

#[test]
fn cholesky_names_the_first_minor_that_is_not_positive() {
    for (element, n) in [(F32, 4), (F64, 12), (C64, 4)] {
        for bad in [0.0, -1.0, f64::NAN] {
            let a = Matrix::identity(n).map(|i, j, value| if i == j && i >= 2 { bad.into() } else { value });
            assert_eq!(cholesky(element, &a, true)[1].integers(), [3]);
        }
    }
    let [factor, info] = cholesky(F32, &Matrix::from_rows(&[[0.5_f64.powi(140)]]), true);
    assert_eq!((factor.values[0].re, info.integers()), (0.5_f64.powi(70), vec![0]));
}

#[test]
fn lu_pivots_and_multiplies_back() {
    let shapes = (0..10).map(|n| (n, n)).chain([(0, 3), (3, 0), (1, 5), (5, 1), (7, 19), (19, 7), (70, 70)]);
    for (element, (m, n)) in TYPES.into_iter().flat_map(|element| shapes.clone().map(move |shape| (element, shape))) {
        let a = Matrix::random(element, m, n);
        let [packed, pivots, info] = lu(element, &a);
        assert_lu(element, &a, &packed, &pivots);
        assert_eq!(info.integers(), [0]);
    }
}

#[test]
fn lu_goes_on_past_a_zero_pivot() {
    let a = Matrix::from_rows(&[[1.0, 2.0, 1.0], [2.0, 4.0, 4.0], [-2.0, -4.0, 3.0]]);
    for element in TYPES {
        let [packed, pivots, info] = lu(element, &a);
        assert_eq!(packed, Matrix::from_rows(&[[2.0, 4.0, 4.0], [0.5, 0.0, -1.0], [-1.0, 0.0, 7.0]]));
        assert_eq!((pivots.integers(), info.integers()), (vec![2, 2, 3], vec![2]));
    }
}

#[test]
fn triangular_solves_of_every_kind() {
    let shapes = (0..10).map(|n| (n, 10 - n)).chain([(3, 0), (40, 1), (1, 40), (11, 67)]);
    for (element, (m, n)) in TYPES.into_iter().flat_map(|element| shapes.clone().map(move |shape| (element, shape))) {
        for flags in (0..32).filter(|flags| element.is_complex() || flags & 8 == 0).step_by(1 + m * n / 200) {
            let triangle = triangle(flags);
            let order = if triangle.left { m } else { n };
            let a = Matrix::random(element, order, order).map(|i, j, value| value / 4.0 + f64::from(i == j));
            let b = Matrix::random(element, m, n);
            let plan = |planner: Planner| planner.triangular_solve(m, n, triangle);
            let [x] = solve(element, plan, &[(element, &a), (element, &b)], [(element, m, n)]);
            assert_solves(element, triangle, &a, &b, &x);
        }
    }
}

#[test]
fn tridiagonal_solves_pivot_and_report_singularity() {
    let gtsv = |element, bands: &Matrix, b: &Matrix| {
        let n = b.rows;
        let [below, diagonal, above] = [0, 1, 2].map(|band| Matrix::from_fn(1, n, |_, j| bands[(band, j)]));
        let (operands, band) = ([&below, &diagonal, &above, b].map(|matrix| (element, matrix)), (element, 1, n));
        let results = [band, band, band, (element, n, b.columns), INFO];
        let [.., x, info] = solve(element, |planner| planner.tridiagonal_solve(n, b.columns), &operands, results);
        (x, info.integers()[0])
    };
    for element in TYPES {
        for (n, sides) in [(0, 2), (1, 1), (2, 3), (3, 0), (25, 2)] {
            let (bands, b) = (Matrix::random(element, 3, n), Matrix::random(element, n, sides));
            let a = Matrix::from_fn(n, n, |i, j| if i.abs_diff(j) < 2 { bands[(1 + j - i, i)] } else { 0.0.into() });
            let (x, info) = gtsv(element, &bands, &b);
            assert_close(element, &(&a * &x), &b, x.greatest());
            assert_eq!(info, 0);
        }
        assert_eq!(gtsv(element, &Matrix::from_rows(&[[1.0; 2]; 3]), &Matrix::identity(2)).1, 2);
    }
}

fn form_q(element: ElementType, packed: &Matrix, taus: &Matrix, n: usize) -> Matrix {
    let (m, k) = (packed.rows, taus.columns);
    let packed = Matrix::from_fn(m, n, |i, j| if j < k { packed[(i, j)] } else { 7.0.into() });
    let [q] =
        solve(element, |planner| planner.form_q(m, n, k), &[(element, &packed), (element, taus)], [(element, m, n)]);
    q
}

#[test]
fn qr_and_its_reflectors() {
    for element in TYPES {
        for (m, n) in [(0, 2), (2, 0), (1, 1), (3, 3), (5, 2), (4, 9), (41, 13)] {
            let (a, k) = (Matrix::random(element, m, n), m.min(n));
            let [packed, taus] =
                solve(element, |planner| planner.qr(m, n), &[(element, &a)], [(element, m, n), (element, 1, k)]);
            let q = form_q(element, &packed, &taus, m);
            assert_orthonormal(element, &q);
            assert_close(element, &(&q * &packed.triangle(false)), &a, 1.0);
            assert_eq!(form_q(element, &packed, &taus, k), q.corner(m, k));

            for (left, adjoint) in [(true, true), (true, false), (false, true), (false, false)] {
                let size = if left { (m, 3) } else { (3, m) };
                let (c, q) = (Matrix::random(element, size.0, size.1), if adjoint { q.adjoint() } else { q.clone() });
                let plan = |planner: Planner| planner.apply_q(size, (n, k), left, adjoint);
                let [product] = solve(
                    element,
                    plan,
                    &[&packed, &taus, &c].map(|matrix| (element, matrix)),
                    [(element, size.0, size.1)],
                );
                assert_close(element, &product, &if left { &q * &c } else { &c * &q }, 1.0);
            }
        }
    }
}

#[test]
fn qr_has_lapacks_signs_at_any_scale() {
    for scale in [1.0, 0.5_f64.powi(135), 2.0_f64.powi(120)] {
        let a = Matrix::from_rows(&[[3.0 * scale], [4.0 * scale]]);
        let [packed, taus] = solve(F32, |planner| planner.qr(2, 1), &[(F32, &a)], [(F32, 2, 1), (F32, 1, 1)]);
        assert_eq!((packed, taus.values[0].re as f32), (Matrix::from_rows(&[[-5.0 * scale], [0.5]]), 1.6));
    }
}

#[test]
fn pivoted_qr_orders_the_free_columns_by_norm() {
    for (element, (m, n)) in TYPES.into_iter().zip([(6, 6), (12, 5), (4, 7), (9, 9)]) {
        let (a, fixed) = (Matrix::random(element, m, n), Matrix::from_fn(1, n, |_, j| f64::from(j == 3)));
        let results = [(element, m, n), (I32, 1, n), (element, 1, m.min(n))];
        let [packed, order, taus] =
            solve(element, |planner| planner.pivoted_qr(m, n), &[(element, &a), (I32, &fixed)], results);
        let (q, order) = (form_q(element, &packed, &taus, m), order.integers());
        assert_close(element, &(&q * &packed.triangle(false)), &a.map(|i, j, _| a[(i, order[j] as usize - 1)]), 1.0);
        assert_eq!(order[0], 4);
        assert!((1..m.min(n)).map(|k| -packed[(k, k)].norm()).is_sorted());
    }
}
