//! Real matrices of several panels, with ragged edges, on every instruction set.

use thunkrt_kernels::routine::Routine;

use super::*;

/// One matrix of a type, on an instruction set.
#[derive(Clone, Copy)]
struct Setting(ElementType, Isa);

impl Setting {
    /// Both types on the best instruction set, and one each in turn on the others.
    fn all() -> impl Iterator<Item = Self> {
        let others = instruction_sets().filter(|&isa| isa != Isa::detect()).zip([F64, F32].into_iter().cycle());
        [Self(F32, Isa::detect()), Self(F64, Isa::detect())]
            .into_iter()
            .chain(others.map(|(isa, element)| Self(element, isa)))
    }

    /// The slowest setting, whose routines are cut into stages at the smallest sizes.
    const SHARED: Self = Self(F64, Isa::Portable);

    fn planner(self) -> Planner {
        Planner::new(self.0, 1, self.1).unwrap()
    }

    fn run<const N: usize>(
        self,
        routine: &Linalg,
        operands: &[&Matrix],
        results: [(ElementType, usize, usize); N],
    ) -> [Matrix; N] {
        let operands: Vec<_> = operands.iter().map(|&matrix| (self.0, vec![matrix])).collect();
        solve_batch(routine, &operands, results).remove(0)
    }

    fn cholesky(self, a: &Matrix, lower: bool) -> [Matrix; 2] {
        self.run(&self.planner().cholesky(a.rows, lower), &[a], [(self.0, a.rows, a.rows), INFO])
    }

    fn lu(self, a: &Matrix) -> [Matrix; 3] {
        let (m, n) = (a.rows, a.columns);
        self.run(&self.planner().lu(m, n), &[a], [(self.0, m, n), (I32, 1, m.min(n)), INFO])
    }

    fn svd(self, a: &Matrix, full: bool) -> [Matrix; 5] {
        let (m, n, k) = (a.rows, a.columns, a.rows.min(a.columns));
        let (p, q) = if full { (m, n) } else { (k, k) };
        let results = [(self.0, m, n), (self.0, 1, k), (self.0, m, p), (self.0, q, n), INFO];
        self.run(&self.planner().svd(m, n, true, full), &[a], results)
    }
}

#[test]
fn cholesky_of_several_panels() {
    let a = Matrix::positive(101, 0);
    for (setting, lower) in Setting::all().zip([true, false].into_iter().cycle()) {
        assert_cholesky(setting.0, &a, lower, &setting.cholesky(&mark_other_triangle(&a, lower), lower));
    }
}

#[test]
fn a_failure_in_a_later_panel_is_found_and_the_first_is_named() {
    let setting = Setting(F64, Isa::detect());
    let spoilt = |bad: f64| {
        Matrix::from_fn(100, 100, |i, j| if i == j && [50, 98].contains(&i) { bad } else { f64::from(i == j) })
    };
    for bad in [0.0, -1.0, f64::NAN] {
        assert_eq!(setting.cholesky(&spoilt(bad), true)[1].integers(), [51]);
    }
    let [packed, pivots, info] = setting.lu(&spoilt(0.0));
    assert_eq!((packed, pivots.integers(), info.integers()), (spoilt(0.0), (1..=100).collect(), vec![51]));
}

#[test]
fn lu_of_several_panels() {
    for (setting, (m, n)) in Setting::all().zip([(53, 110), (110, 53), (99, 99), (48, 49)]) {
        let a = Matrix::random(setting.0, m, n);
        let [packed, pivots, info] = setting.lu(&a);
        assert_lu(setting.0, &a, &packed, &pivots);
        assert_eq!(info.integers(), [0]);
    }
}

#[test]
fn lu_takes_the_first_of_equal_pivots() {
    let a =
        Matrix::from_fn(40, 40, |i, j| if j == 0 { f64::from([7, 10, 33].contains(&i)) } else { f64::from(i == j) });
    for setting in Setting::all() {
        assert_eq!(setting.lu(&a)[1].integers()[0], 8);
    }
}

#[test]
fn triangular_solves_of_several_panels() {
    let (order, sides) = (45, 101);
    for (flags, setting) in (0..8).chain([16, 23]).zip(Setting::all().collect::<Vec<_>>().into_iter().cycle()) {
        let (triangle, element) = (triangle(flags), setting.0);
        let (m, n) = if triangle.left { (order, sides) } else { (sides, order) };
        let a = Matrix::random(element, order, order).map(|i, j, value| value / 4.0 + f64::from(i == j));
        let (b, routine) = (Matrix::random(element, m, n), setting.planner().triangular_solve(m, n, triangle));
        assert!(routine.stages()[0].chunks > 1);
        let [x] = setting.run(&routine, &[&a, &b], [(element, m, n)]);
        assert_solves(element, triangle, &a, &b, &x);
    }
}

#[test]
fn qr_and_its_reflectors_in_several_panels() {
    for (index, (setting, (m, n))) in Setting::all().zip([(35, 101), (70, 51), (65, 65), (51, 60)]).enumerate() {
        let (element, planner, k) = (setting.0, setting.planner(), m.min(n));
        let a = Matrix::random(element, m, n);
        let [packed, taus] = setting.run(&planner.qr(m, n), &[&a], [(element, m, n), (element, 1, k)]);
        let square = Matrix::from_fn(m, m, |i, j| if j < k { packed[(i, j)] } else { 7.0.into() });
        let [q] = setting.run(&planner.form_q(m, m, k), &[&square, &taus], [(element, m, m)]);
        assert_orthonormal(element, &q);
        assert_close(element, &(&q * &packed.triangle(false)), &a, 1.0);

        let (left, adjoint) = (index & 1 == 0, index & 2 == 0);
        let size = if left { (m, 50) } else { (50, m) };
        let (c, q) = (Matrix::random(element, size.0, size.1), if adjoint { q.adjoint() } else { q });
        let routine = planner.apply_q(size, (n, k), left, adjoint);
        let [product] = setting.run(&routine, &[&packed, &taus, &c], [(element, size.0, size.1)]);
        assert_close(element, &product, &if left { &q * &c } else { &c * &q }, 1.0);
    }
}

#[test]
fn eigenvectors_of_several_panels() {
    let (n, a) = (53, Matrix::positive(53, 0));
    for (setting, lower) in Setting::all().zip([true, false].into_iter().cycle()) {
        let (element, routine) = (setting.0, setting.planner().eigh(n, lower, true));
        let [vectors, values, info] =
            setting.run(&routine, &[&a.triangle(lower)], [(element, n, n), (element, 1, n), INFO]);
        assert_eq!(info.integers(), [0]);
        assert_orthonormal(element, &vectors);
        assert_close(element, &(&a * &vectors), &(&vectors * &Matrix::diagonal(n, n, &values)), values.greatest());
        assert!(values.values.is_sorted_by_key(|value| value.re));
    }
}

#[test]
fn singular_vectors_of_several_panels_and_of_bands() {
    let best = Setting(F64, Isa::detect());
    let cases = Setting::all().zip([(50, 66, true), (49, 49, false), (60, 51, false), (40, 20, true)]);
    for (setting, (m, n, full)) in cases.chain([(best, (9901, 5, false))]) {
        let (element, a) = (setting.0, Matrix::random(setting.0, m, n));
        let [_, values, u, vh, info] = setting.svd(&a, full);
        assert_eq!(info.integers(), [0]);
        assert_close(element, &(&u.adjoint() * &u), &Matrix::identity(u.columns), 2.0);
        assert_orthonormal(element, &vh.adjoint());
        assert_close(element, &(&(&u * &Matrix::diagonal(u.columns, vh.rows, &values)) * &vh), &a, values.greatest());
        assert!(values.values.iter().map(|value| -value.re).chain([0.0]).is_sorted());
    }
}

#[test]
fn values_that_are_not_finite_fail() {
    let setting = Setting(F32, Isa::detect());
    for (bad, (m, n)) in [(f64::NAN, (20, 20)), (f64::INFINITY, (30, 17)), (f64::NAN, (17, 30))] {
        let a = Matrix::random(F32, m, n).map(|i, j, value| if (i, j) == (m - 1, 3) { bad.into() } else { value });
        let [_, values, u, vh, info] = setting.svd(&a, true);
        assert_eq!(info.integers(), [-4]);
        let routine = setting.planner().eigh(m.min(n), true, true);
        let square = Matrix::from_fn(m.min(n), m.min(n), |i, j| a[(i + m - m.min(n), j)]);
        let [vectors, spectrum, info] =
            setting.run(&routine, &[&square], [(F32, square.rows, square.rows), (F32, 1, square.rows), INFO]);
        assert_eq!(info.integers(), [1]);
        assert!(
            [values, u, vh, vectors, spectrum].iter().flat_map(|matrix| &matrix.values).all(|value| value.is_nan())
        );
    }
}

/// The harness runs the chunks of each stage in both orders.
#[test]
fn large_factorisations_are_shared_and_small_ones_are_not() {
    let (setting, planner) = (Setting::SHARED, Setting::SHARED.planner());
    let is_shared = |routine: &Linalg| routine.stages().iter().any(|stage| stage.chunks > 1);
    assert!(![planner.cholesky(60, true), planner.lu(60, 60), planner.qr(50, 50)].iter().any(is_shared));
    assert!([planner.cholesky(220, true), planner.lu(180, 180), planner.qr(150, 130)].iter().all(is_shared));

    // Multiplying by one vector checks the factors in much less time than multiplying them out.
    let (a, x) = (Matrix::positive(220, 0), Matrix::random(F64, 220, 1));
    let l = setting.cholesky(&a, true)[0].triangle(true);
    assert_close(F64, &(&l * &(&l.adjoint() * &x)), &(&a * &x), a.greatest());

    let (a, x) = (Matrix::random(F64, 180, 180), Matrix::random(F64, 180, 1));
    let ([packed, pivots, _], mut expected) = (setting.lu(&a), &a * &x);
    pivots.integers().into_iter().enumerate().for_each(|(row, pivot)| expected.values.swap(row, pivot as usize - 1));
    let l = packed.triangle(true).map(|i, j, value| if i == j { 1.0.into() } else { value });
    assert_close(F64, &(&l * &(&packed.triangle(false) * &x)), &expected, 10.0);

    let (a, x) = (Matrix::random(F64, 150, 130), Matrix::random(F64, 130, 1));
    let r = setting.run(&planner.qr(150, 130), &[&a], [(F64, 150, 130), (F64, 1, 130)])[0].triangle(false);
    assert_close(F64, &(&r.adjoint() * &(&r * &x)), &(&a.adjoint() * &(&a * &x)), 100.0);

    // The eigenvectors' merges are shared too.
    let (a, routine) = (Matrix::positive(100, 0), planner.eigh(100, true, true));
    assert!(is_shared(&routine));
    let [vectors, values, _] = setting.run(&routine, &[&a], [(F64, 100, 100), (F64, 1, 100), INFO]);
    assert_close(F64, &(&a * &vectors), &vectors.map(|_, j, value| value * values.values[j]), values.greatest());
}

/// Repeated and clustered values make a merge finish lines early, and graded ones give it poles of every size.
#[test]
fn hard_spectra_survive_two_levels_of_merges() {
    let n = 43;
    for element in [F32, F64] {
        let setting = Setting(element, Isa::detect());
        let band = |diagonal: &dyn Fn(usize) -> f64, link: &dyn Fn(usize) -> f64| {
            Matrix::from_fn(n, n, |i, j| if i == j { diagonal(i) } else { f64::from(i + 1 == j) * link(i) })
        };
        let bands = [
            band(&|i| i.abs_diff(n / 2) as f64, &|_| 1.0),
            band(&|i| (i % 11).abs_diff(5) as f64, &|i| if i % 11 == 10 { 0.5_f64.powi(18) } else { 1.0 }),
            band(&|_| 1.0, &|_| 0.5_f64.powi(if element == F32 { 19 } else { 48 })),
        ];
        for a in super::spectra::samples(element, n, n).into_iter().chain(bands) {
            let [_, values, u, vh, info] = setting.svd(&a, false);
            assert_eq!(info.integers(), [0]);
            assert_orthonormal(element, &u);
            assert_orthonormal(element, &vh.adjoint());
            assert_close(element, &(&u.map(|_, j, value| value * values.values[j]) * &vh), &a, values.greatest());

            let (symmetric, routine) = (a.map(|i, j, value| value + a[(j, i)]), setting.planner().eigh(n, true, true));
            let [vectors, values, info] =
                setting.run(&routine, &[&symmetric], [(element, n, n), (element, 1, n), INFO]);
            assert_eq!(info.integers(), [0]);
            assert_orthonormal(element, &vectors);
            let scaled = vectors.map(|_, j, value| value * values.values[j]);
            assert_close(element, &(&symmetric * &vectors), &scaled, values.greatest());
        }
    }
}
