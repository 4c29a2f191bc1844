//! What is left of a factorisation or a solve once products have done the rest: a few rows that depend on each other.

use super::{Block, Real, Vector, divide, load, minus_product, store, vectors_across};

/// The most rows in a strip.
pub(in crate::linalg) const STRIP: usize = 8;

/// What the diagonal of a triangular matrix holds.
#[derive(Clone, Copy)]
pub(in crate::linalg) enum Diagonal {
    /// Nothing: it is taken to be ones.
    Unit,
    Divisors,
    Reciprocals,
}

/// Replaces a strip `x`, whose columns are adjacent, with `l⁻¹ x`.
#[inline(always)]
pub(super) unsafe fn substitute<R: Real, V: Vector<Scalar = R>>(l: Block<R>, diagonal: Diagonal, x: Block<R>) {
    let (rows, columns) = (x.rows(), x.columns());
    assert!(rows <= STRIP && (l.rows(), l.columns(), x.strides().1) == (rows, rows, 1));
    let mut weights = [[R::zero(); STRIP]; STRIP];
    unrolled!(for i in 0..STRIP {
        if i < rows {
            for j in 0..i {
                weights[i][j] = -*l.address(i, j);
            }
            weights[i][i] = match diagonal {
                Diagonal::Unit => R::one(),
                Diagonal::Divisors => (*l.address(i, i)).recip(),
                Diagonal::Reciprocals => *l.address(i, i),
            };
        }
    });
    macro_rules! solve {
        ($column:expr, $load:ident, $store:ident $(, $count:expr)?) => {
            let mut solved = [V::zeroed(); STRIP];
            unrolled!(for i in 0..STRIP {
                if i < rows {
                    let mut rest = V::$load(x.address(i, $column).cast() $(, $count)?);
                    for j in 0..i {
                        rest = V::splat(weights[i][j]).mul_add(solved[j], rest);
                    }
                    solved[i] = rest.mul(V::splat(weights[i][i]));
                    solved[i].$store(x.address(i, $column).cast() $(, $count)?);
                }
            });
        };
    }
    let (whole, rest) = (columns / V::LANES, columns % V::LANES);
    for vector in 0..whole {
        solve!(vector * V::LANES, load, store);
    }
    if rest > 0 {
        solve!(whole * V::LANES, load_first, store_first, rest);
    }
}

/// Finishes some rows of Cholesky's `U`, the first of which meets the diagonal at column `first`. What lies left of the
/// diagonal becomes meaningless. A pivot that is not positive leaves zero or NaN on the diagonal.
#[inline(always)]
pub(super) unsafe fn cholesky_strip<R: Real, V: Vector<Scalar = R>>(strip: Block<R>, first: usize) {
    let vectors = vectors_across::<R, V>(strip);
    assert!(first + strip.rows() <= strip.columns());
    for i in 0..strip.rows() {
        let at = first + i;
        let mut pivot = *strip.address(i, at);
        for k in 0..i {
            pivot -= *strip.address(k, at) * *strip.address(k, at);
        }
        let root = pivot.sqrt();
        let inverse = V::splat(root.recip());
        for vector in at / V::LANES..vectors {
            let mut rest = load::<V>(strip.address(i, vector * V::LANES));
            for k in 0..i {
                rest = minus_product(rest, V::splat(*strip.address(k, at)), load(strip.address(k, vector * V::LANES)));
            }
            store(strip.address(i, vector * V::LANES), rest.mul(inverse));
        }
        *strip.address(i, at) = root;
    }
}

/// Eliminates with partial pivoting in a strip of columns, each of which is a line that ends in zeros. `pivots` gets the
/// row that each step chose, as an index.
#[inline(always)]
pub(super) unsafe fn lu_strip<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, pivots: Block<R>) {
    let (count, vectors) = (lines.rows(), vectors_across::<R, V>(lines));
    assert!(count <= STRIP && pivots.columns() <= count.min(lines.columns()));
    // The rows of `U` wait here, with zeros in their place, so that every loop can start at a whole vector.
    let mut finished = [[R::zero(); STRIP]; STRIP];
    for k in 0..pivots.columns() {
        let best = greatest::<R, V>(lines.address(k, 0), k, vectors);
        pivots.set(0, k, R::from_index(best));
        for j in 0..count {
            finished[k][j] = *lines.address(j, best);
            *lines.address(j, best) = *lines.address(j, k);
            *lines.address(j, k) = R::zero();
        }
        let divisor = V::splat(if finished[k][k].is_zero() { R::one() } else { finished[k][k] });
        for at in (k / V::LANES..vectors).map(|vector| vector * V::LANES) {
            let multipliers = divide(load::<V>(lines.address(k, at)), divisor);
            store(lines.address(k, at), multipliers);
            for j in k + 1..count {
                let rest = minus_product(load::<V>(lines.address(j, at)), V::splat(finished[k][j]), multipliers);
                store(lines.address(j, at), rest);
            }
        }
    }
    for k in 0..pivots.columns() {
        for j in 0..count {
            *lines.address(j, k) = finished[k][j];
        }
    }
}

/// The position of the first of the greatest magnitudes from `first` on, or `first` if none exceeds zero. Only zeros and
/// NaN come before it.
#[inline(always)]
unsafe fn greatest<R: Real, V: Vector<Scalar = R>>(line: *mut R, first: usize, vectors: usize) -> usize {
    let mut sizes = V::zeroed();
    for vector in first / V::LANES..vectors {
        let mut next = load::<V>(line.add(vector * V::LANES));
        for lane in 0..V::LANES {
            let (size, best) = (next.lanes_mut()[lane].abs(), sizes.lanes_mut()[lane]);
            sizes.lanes_mut()[lane] = if size > best { size } else { best };
        }
    }
    // Only the lanes that hold the greatest size are searched.
    let mut sizes = std::hint::black_box(sizes);
    let size = sizes.lanes_mut().iter().fold(R::zero(), |best, &size| if size > best { size } else { best });
    let mut found = usize::MAX;
    for lane in 0..V::LANES {
        if sizes.lanes_mut()[lane] == size && !size.is_zero() {
            let mut positions = (first / V::LANES..vectors).map(|vector| vector * V::LANES + lane);
            found = found.min(positions.find(|&at| at >= first && (*line.add(at)).abs() == size).unwrap_or(found));
        }
    }
    if found == usize::MAX { first } else { found }
}
