//! Reflections and rotations of lines. Unless a loop says otherwise, each line is whole vectors, padded with zeros.

use super::{Block, Real, Vector, load, minus_product, store, vectors_across};

/// The lines that share one pass over a vector.
const GROUP: usize = 4;

/// The inner products of `v` with the lines from `first` on. Past the last line, it repeats that one.
#[inline(always)]
unsafe fn group_products<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, first: usize, v: Block<R>) -> [R; GROUP] {
    let starts: [_; GROUP] = std::array::from_fn(|line| lines.address((first + line).min(lines.rows() - 1), 0));
    let (vectors, v) = (lines.columns() / V::LANES, v.address(0, 0));
    let mut sums = [[V::zeroed(); GROUP]; 2];
    macro_rules! step {
        ($chain:expr, $vector:expr) => {
            let factor = load::<V>(v.add($vector * V::LANES));
            for line in 0..GROUP {
                sums[$chain][line] = factor.mul_add(load(starts[line].add($vector * V::LANES)), sums[$chain][line]);
            }
        };
    }
    for pair in 0..vectors / 2 {
        step!(0, 2 * pair);
        step!(1, 2 * pair + 1);
    }
    if vectors % 2 == 1 {
        step!(0, vectors - 1);
    }
    for line in 0..GROUP {
        sums[0][line] = sums[0][line].add(sums[1][line]);
    }
    V::sum_each(sums[0])
}

/// Takes a multiple of `v` from each of the lines from `first` on.
#[inline(always)]
unsafe fn subtract_group<R: Real, V: Vector<Scalar = R>>(
    lines: Block<R>,
    first: usize,
    factors: [R; GROUP],
    v: Block<R>,
) {
    let count = lines.rows() - first;
    for vector in 0..lines.columns() / V::LANES {
        let along = load::<V>(v.address(0, 0).add(vector * V::LANES));
        for line in 0..GROUP {
            if line < count {
                let at = lines.address(first + line, 0).add(vector * V::LANES);
                store(at, minus_product(load::<V>(at), V::splat(factors[line]), along));
            }
        }
    }
}

#[inline(always)]
fn groups<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, v: Block<R>) -> impl Iterator<Item = usize> {
    assert!(v.rows() == 1 && vectors_across::<R, V>(v) == vectors_across::<R, V>(lines));
    (0..lines.rows().div_ceil(GROUP)).map(|group| group * GROUP)
}

/// `products = v linesᵀ`
#[inline(always)]
pub(super) unsafe fn inner_products<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, v: Block<R>, products: Block<R>) {
    for first in groups::<R, V>(lines, v) {
        let found = group_products::<R, V>(lines, first, v);
        for line in 0..GROUP.min(lines.rows() - first) {
            products.set(0, first + line, found[line]);
        }
    }
}

/// Multiplies each line by `I − τ vᵀ v`.
#[inline(always)]
pub(super) unsafe fn reflect<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, v: Block<R>, tau: R) {
    for first in groups::<R, V>(lines, v) {
        let factors = group_products::<R, V>(lines, first, v).map(|product| tau * product);
        subtract_group::<R, V>(lines, first, factors, v);
    }
}

/// `lines -= scale factorsᵀ v`
#[inline(always)]
pub(super) unsafe fn subtract_outer<R: Real, V: Vector<Scalar = R>>(
    lines: Block<R>,
    factors: Block<R>,
    v: Block<R>,
    scale: R,
) {
    for first in groups::<R, V>(lines, v) {
        let factors = std::array::from_fn(|line| scale * factors.get(0, (first + line).min(lines.rows() - 1)));
        subtract_group::<R, V>(lines, first, factors, v);
    }
}

/// In one pass over the lines from about `first` on, takes `vᵀ w + wᵀ v` from a symmetric matrix and adds `u` times the
/// result to `y`. The order is whole cache lines, and each row is kept from the cache line of its diagonal on.
#[inline(always)]
pub(super) unsafe fn update_symmetric<R: Real, V: Vector<Scalar = R>>(
    lines: Block<R>,
    first: usize,
    vectors: [Block<R>; 4],
) {
    let (n, unit) = (lines.rows(), Block::<R>::LINE);
    assert!(n.is_multiple_of(unit) && lines.columns() == n && lines.strides().1 == 1);
    assert!(vectors.iter().all(|vector| (vector.rows(), vector.columns(), vector.strides().1) == (1, n, 1)));
    let [v, w, u, y] = vectors.map(|vector| vector.address(0, 0));
    for top in (first / GROUP..n / GROUP).map(|group| group * GROUP) {
        let starts: [_; GROUP] = std::array::from_fn(|line| lines.address(top + line, 0));
        let mut factors = [[V::zeroed(); 3]; GROUP];
        for line in 0..GROUP {
            factors[line] =
                [V::splat(-*w.add(top + line)), V::splat(-*v.add(top + line)), V::splat(*u.add(top + line))];
        }
        let mut sums = [V::zeroed(); GROUP];
        macro_rules! pass {
            ($columns:expr, $mirrored:expr) => {
                for at in ($columns.start / V::LANES..$columns.end / V::LANES).map(|vector| vector * V::LANES) {
                    let (v, w, u) = (load::<V>(v.add(at)), load::<V>(w.add(at)), load::<V>(u.add(at)));
                    let mut total = load::<V>(y.add(at));
                    for line in 0..GROUP {
                        let [of_v, of_w, weight] = factors[line];
                        let updated = of_w.mul_add(w, of_v.mul_add(v, load(starts[line].add(at))));
                        store(starts[line].add(at), updated);
                        total = weight.mul_add(updated, total);
                        if $mirrored {
                            sums[line] = updated.mul_add(u, sums[line]);
                        }
                    }
                    store(y.add(at), total);
                }
            };
        }
        let corner = top / unit * unit;
        pass!(corner..corner + unit, false);
        pass!(corner + unit..n, true);
        let mirrored = V::sum_each(sums);
        for line in 0..GROUP {
            *y.add(top + line) += mirrored[line];
        }
    }
}

/// `(first, second) = (cos first + sin second, cos second − sin first)`. If the lines are one, it gets the second value.
#[derive(Clone, Copy)]
#[repr(C)]
pub(in crate::linalg) struct Turn<R> {
    pub first: u32,
    pub second: u32,
    pub cos: R,
    pub sin: R,
}

impl<R> Turn<R> {
    /// The elements that a turn takes up in a log.
    pub const LEN: usize = size_of::<Self>() / size_of::<R>();
    /// The vectors across the lines that [`replay`] turns at once.
    pub const VECTORS: usize = 4;
}

/// Turns two lines of any length.
#[inline(always)]
pub(super) unsafe fn rotate<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, turn: Turn<R>) {
    let Turn { first, second, cos, sin } = turn;
    assert!((first.max(second) as usize) < lines.rows() && lines.strides().1 == 1);
    let (first, second, whole) =
        (lines.address(first as usize, 0), lines.address(second as usize, 0), lines.columns() / V::LANES);
    for at in (0..whole).map(|vector| vector * V::LANES) {
        let (x, y) = turned(load::<V>(first.add(at)), load(second.add(at)), V::splat(cos), V::splat(sin));
        store(first.add(at), x);
        store(second.add(at), y);
    }
    for at in whole * V::LANES..lines.columns() {
        let (x, y) = (*first.add(at), *second.add(at));
        *first.add(at) = cos * x + sin * y;
        *second.add(at) = cos * y - sin * x;
    }
}

#[inline(always)]
unsafe fn turned<R: Real, V: Vector<Scalar = R>>(x: V, y: V, cos: V, sin: V) -> (V, V) {
    (cos.mul_add(x, sin.mul(y)), minus_product(cos.mul(y), sin, x))
}

/// Applies a log, each row of which is a turn, to a few vectors of every line at a time. In a sweep each turn starts at
/// the line where the last one ended, so that line stays in registers.
#[inline(always)]
pub(super) unsafe fn replay<R: Real, V: Vector<Scalar = R>>(lines: Block<R>, log: Block<R>) {
    const WIDTH: usize = Turn::<f32>::VECTORS;
    let vectors = vectors_across::<R, V>(lines);
    assert!(
        vectors.is_multiple_of(WIDTH) && lines.rows() > 0 && (log.columns(), log.strides().1) == (Turn::<R>::LEN, 1)
    );
    for column in (0..vectors / WIDTH).map(|strip| strip * WIDTH * V::LANES) {
        let line = |line: u32| lines.row(line as usize).address(0, column).cast::<[V; WIDTH]>();
        let (mut at, mut held) = (0, line(0).read_unaligned());
        for entry in 0..log.rows() {
            let Turn { first, second, cos, sin } = log.address(entry, 0).cast::<Turn<R>>().read();
            if first != at || first == second {
                line(at).write_unaligned(held);
                held = line(first).read_unaligned();
            }
            let (done, next) = (line(first).cast::<V>(), line(second).cast::<V>());
            for index in 0..WIDTH {
                let (x, y) = turned(held[index], next.add(index).read_unaligned(), V::splat(cos), V::splat(sin));
                done.add(index).write_unaligned(x);
                held[index] = y;
            }
            at = second;
        }
        line(at).write_unaligned(held);
    }
}
