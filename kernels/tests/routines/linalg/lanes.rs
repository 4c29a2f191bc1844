//! Batches of different small problems, which fill some groups of lanes and leave the last one part empty.

use super::*;

const BATCH: usize = 19;

fn planners() -> impl Iterator<Item = (ElementType, Planner)> {
    instruction_sets().flat_map(|isa| [F32, F64].map(|element| (element, Planner::new(element, BATCH, isa).unwrap())))
}

fn randoms(element: ElementType, rows: usize, columns: usize) -> Vec<Matrix> {
    (0..BATCH).map(|seed| Matrix::random(element, rows + seed, columns).corner(rows, columns)).collect()
}

#[test]
fn a_cholesky_that_fails_spoils_no_other() {
    for ((element, planner), (n, lower)) in planners().zip([(4, true), (11, false), (13, true)].into_iter().cycle()) {
        let bad = |problem: usize| {
            [(2, 0, 0.0), (9, n - 1, -1.0), (17, 2, f64::NAN)].into_iter().find(|bad| bad.0 == problem)
        };
        let matrix = |problem: usize| {
            let spoil =
                |i, j, value| bad(problem).filter(|bad| (i, j) == (bad.1, bad.1)).map_or(value, |bad| bad.2.into());
            Matrix::positive(n, problem).map(spoil)
        };
        let marked: Vec<_> = (0..BATCH).map(|problem| mark_other_triangle(&matrix(problem), lower)).collect();
        let results =
            solve_batch(&planner.cholesky(n, lower), &[(element, marked.iter().collect())], [(element, n, n), INFO]);
        for (problem, result) in results.iter().enumerate() {
            match bad(problem) {
                Some((_, at, _)) => assert_eq!(result[1].integers(), [at as i32 + 1]),
                None => assert_cholesky(element, &matrix(problem), lower, result),
            }
        }
    }
}

#[test]
fn each_lu_has_its_own_pivots() {
    for ((element, planner), n) in planners().zip([4, 7, 13].into_iter().cycle()) {
        let mut all = randoms(element, n, n);
        all[5] = all[5].map(|_, j, value| value * f64::from(j != 2));
        let results =
            solve_batch(&planner.lu(n, n), &[(element, all.iter().collect())], [(element, n, n), (I32, 1, n), INFO]);
        for (problem, (a, [packed, pivots, info])) in all.iter().zip(results).enumerate() {
            assert_lu(element, a, &packed, &pivots);
            assert_eq!(info.integers(), [if problem == 5 { 3 } else { 0 }]);
        }
    }
}

#[test]
fn triangular_solves_of_every_kind() {
    let planners = planners().collect::<Vec<_>>().into_iter().cycle();
    for (index, (flags, (element, planner))) in (0..8).chain(16..24).zip(planners).enumerate() {
        let (triangle, order, sides) = (triangle(flags), 11, [1, 2, 5][index % 3]);
        let (m, n) = if triangle.left { (order, sides) } else { (sides, order) };
        let steady = |a: Matrix| a.map(|i, j, value| value / 4.0 + f64::from(i == j));
        let (a, b): (Vec<_>, _) =
            (randoms(element, order, order).into_iter().map(steady).collect(), randoms(element, m, n));
        let operands = [(element, a.iter().collect()), (element, b.iter().collect())];
        let results = solve_batch(&planner.triangular_solve(m, n, triangle), &operands, [(element, m, n)]);
        for ((a, b), [x]) in a.iter().zip(&b).zip(results) {
            assert_solves(element, triangle, a, b, &x);
        }
    }
}
