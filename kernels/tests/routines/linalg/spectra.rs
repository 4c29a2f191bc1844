use super::*;

/// Random matrices, and those that stall or overflow a careless iteration.
pub(super) fn samples(element: ElementType, m: usize, n: usize) -> Vec<Matrix> {
    let random = Matrix::random(element, m, n);
    let extreme = 2.0_f64.powi(if element.real() == F32 { 100 } else { 900 });
    vec![
        random.map(|_, _, _| 0.0),
        random.map(|_, _, _| 1.0),
        random.map(|i, j, _| f64::from((i + 1) % m == j)),
        random.map(|i, j, _| f64::from(i == j || i == j + 1)),
        random.map(|i, j, _| f64::from(i + 1 == j)),
        random.map(|i, j, _| (i % 3 * j % 4) as f64 - 1.0),
        random.map(|i, j, value| value * 0.125_f64.powi((i + j) as i32)),
        random.map(|i, j, value| value * 0.125_f64.powi((m + n - i - j) as i32)),
        random.map(|i, j, value| value * f64::from((i * 5 + j * 3) % 7 < 2)),
        // One value is repeated in all but one direction, and rounding scatters its copies into the complex plane.
        random.map(|i, j, _| f64::from(i == j) + random[(i, 0)] * random[(0, j)] / 8.0),
        random.map(|i, j, _| random[(i, 0)] * random[(0, j)]),
        random.map(|_, _, value| value * extreme),
        random.map(|_, _, value| value / extreme),
        random,
    ]
}

fn eigh(element: ElementType, a: &Matrix, lower: bool, vectors: bool) -> [Matrix; 3] {
    let n = a.rows;
    solve(
        element,
        |planner| planner.eigh(n, lower, vectors),
        &[(element, a)],
        [(element, n, n), (element.real(), 1, n), INFO],
    )
}

/// The values, `u`, `vh` and `info`.
fn svd(element: ElementType, a: &Matrix, vectors: bool, full: bool) -> [Matrix; 4] {
    let (m, n, k) = (a.rows, a.columns, a.rows.min(a.columns));
    let (p, q) = if full { (m, n) } else { (k, k) };
    let results = [(element, m, n), (element.real(), 1, k), (element, m, p), (element, q, n), INFO];
    let [_, results @ ..] = solve(element, |planner| planner.svd(m, n, vectors, full), &[(element, a)], results);
    results
}

/// The values, the left and the right vectors, and `info`.
fn eig(element: ElementType, a: &Matrix, vectors: bool) -> [Matrix; 4] {
    let n = a.rows;
    let (values, side) = ((element, 1, n), (if element.real() == F32 { C64 } else { C128 }, n, n));
    let plan = |planner: Planner| planner.eig(n, vectors, vectors);
    if element.is_complex() {
        return solve(element, plan, &[(element, a)], [values, side, side, INFO]);
    }
    let [re, im, left, right, info] = solve(element, plan, &[(element, a)], [values, values, side, side, INFO]);
    [re.map(|i, j, re| re + im[(i, j)] * Complex64::I), left, right, info]
}

#[test]
fn hermitian_eigenvectors_are_orthonormal_and_their_values_ascend() {
    for (element, n) in TYPES.into_iter().flat_map(|element| [0, 1, 2, 3, 4, 7, 20].map(|n| (element, n))) {
        for (sample, lower) in samples(element, n, n).into_iter().zip([true, false].into_iter().cycle()) {
            let a = sample.map(|i, j, value| value + sample[(j, i)].conj());
            let [vectors, values, info] = eigh(element, &a.triangle(lower), lower, true);
            assert_eq!(info.integers(), [0]);
            assert_orthonormal(element, &vectors);
            assert_close(element, &(&a * &vectors), &(&vectors * &Matrix::diagonal(n, n, &values)), values.greatest());
            assert!(values.values.is_sorted_by_key(|value| value.re));
            assert_eq!(eigh(element, &a, lower, false)[1], values);
        }
    }
}

#[test]
fn singular_vectors_are_orthonormal_and_their_values_descend() {
    for element in TYPES {
        for (m, n) in [(0, 2), (2, 0), (1, 1), (2, 2), (3, 3), (1, 4), (6, 3), (5, 12), (18, 17), (16, 19)] {
            for (a, full) in samples(element, m, n).into_iter().zip([true, false].into_iter().cycle()) {
                let [values, u, vh, info] = svd(element, &a, true, full);
                assert_eq!(info.integers(), [0]);
                assert_orthonormal(element, &u);
                assert_orthonormal(element, &vh.adjoint());
                assert_close(
                    element,
                    &(&(&u * &Matrix::diagonal(u.columns, vh.rows, &values)) * &vh),
                    &a,
                    values.greatest(),
                );
                assert!(values.values.iter().map(|value| -value.re).chain([0.0]).is_sorted());
                assert_eq!(svd(element, &a, false, false)[0], values);
            }
        }
    }
}

#[test]
fn general_eigenvectors_on_both_sides() {
    for (element, n) in TYPES.into_iter().flat_map(|element| [0, 1, 2, 3, 4, 7, 14, 24].map(|n| (element, n))) {
        for a in samples(element, n, n) {
            let [values, left, right, info] = eig(element, &a, true);
            assert_eq!(info.integers(), [0]);
            let (diagonal, left) = (Matrix::diagonal(n, n, &values), left.adjoint());
            let scale = 2.0 * values.greatest().max(a.greatest());
            assert_close(element, &(&a * &right), &(&right * &diagonal), scale);
            assert_close(element, &(&left * &a), &(&diagonal * &left), scale);
            for gram in [&right.adjoint() * &right, &left * &left.adjoint()] {
                assert_close(element, &gram.triangle(true).triangle(false), &Matrix::identity(n), 1.0);
            }
            let trace =
                |matrix: &Matrix| Matrix::from_fn(1, 1, |_, _| (0..n).map(|k| matrix[(k, k)]).sum::<Complex64>());
            assert_close(element, &trace(&diagonal), &trace(&a), scale * n as f64);
            assert_eq!(eig(element, &a, false)[0], values);
        }
    }
}

#[test]
fn a_real_matrix_has_exact_pairs_and_balancing_keeps_small_elements() {
    let [values, _, right, _] =
        eig(F64, &Matrix::from_rows(&[[0.0, -2.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 3.0]]), true);
    assert_eq!(values.values, [Complex64::new(0.0, 2.0), Complex64::new(0.0, -2.0), 3.0.into()]);
    assert!((0..3).all(|i| right[(i, 0)] == right[(i, 1)].conj() && right[(i, 2)].im == 0.0));

    let even = Matrix::random(F32, 5, 5);
    let uneven = even.map(|i, j, value| value * 64.0_f64.powi(i as i32 - j as i32));
    let [expected, found] = [even, uneven].map(|a| {
        let [mut values, ..] = eig(F32, &a, false);
        values.values.sort_by(|a, b| a.re.total_cmp(&b.re));
        values
    });
    assert_close(F32, &found, &expected, 4.0);
}

#[test]
fn values_that_are_not_finite_fail_at_once() {
    for (element, bad) in TYPES.into_iter().zip([f64::NAN, f64::INFINITY].into_iter().cycle()) {
        let a = Matrix::random(element, 5, 5).map(|i, j, value| if (i, j) == (3, 1) { bad.into() } else { value });
        let ([_, hermitian, first], [singular, .., second]) =
            (eigh(element, &a, true, true), svd(element, &a, true, true));
        let [general, .., third] = eig(element, &a, true);
        assert_eq!([first, second, third].map(|info| info.integers()[0]), [1, -4, -4]);
        assert!([hermitian, singular, general].iter().flat_map(|values| &values.values).all(|value| value.is_nan()));
    }
}
