//! Reflections, rotations and sums along lines. Unless a loop says otherwise, each line is whole vectors, padded with zeros.

use super::{Block, Real, Vector, divide, load, minus_product, store, vectors_across};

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

/// `total += factors lines`
#[inline(always)]
pub(super) unsafe fn add_combination<R: Real, V: Vector<Scalar = R>>(
    lines: Block<R>,
    factors: Block<R>,
    total: Block<R>,
) {
    for first in groups::<R, V>(lines, total) {
        let count = lines.rows() - first;
        let factors: [R; GROUP] = std::array::from_fn(|line| factors.get(0, first + line.min(count - 1)));
        for at in (0..lines.columns() / V::LANES).map(|vector| vector * V::LANES) {
            let mut sum = load::<V>(total.address(0, 0).add(at));
            for line in 0..GROUP {
                if line < count {
                    sum = V::splat(factors[line]).mul_add(load(lines.address(first + line, 0).add(at)), sum);
                }
            }
            store(total.address(0, 0).add(at), sum);
        }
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

/// `(x, y) = (cos x + sin y, cos y − sin x)`, for two lines of any length.
#[inline(always)]
pub(super) unsafe fn rotate<R: Real, V: Vector<Scalar = R>>(x: Block<R>, y: Block<R>, cos: R, sin: R) {
    let (len, whole) = (x.adjacent_len(), x.columns() / V::LANES);
    assert!(x.rows() == 1 && y.adjacent_len() == len);
    let (x, y) = (x.address(0, 0), y.address(0, 0));
    for at in (0..whole).map(|vector| vector * V::LANES) {
        let (first, second, cos, sin) = (load::<V>(x.add(at)), load::<V>(y.add(at)), V::splat(cos), V::splat(sin));
        store(x.add(at), cos.mul_add(first, sin.mul(second)));
        store(y.add(at), minus_product(cos.mul(second), sin, first));
    }
    for at in whole * V::LANES..len {
        (*x.add(at), *y.add(at)) = (cos * *x.add(at) + sin * *y.add(at), cos * *y.add(at) - sin * *x.add(at));
    }
}

/// The sums of the negative and of the positive terms `weight / (gap − offset)`, and then their slopes times `offset`,
/// which unlike the slopes cannot overflow.
#[inline(always)]
pub(super) unsafe fn secular_sums<R: Real, V: Vector<Scalar = R>>(
    gaps: Block<R>,
    weights: Block<R>,
    offset: R,
    sums: Block<R>,
) {
    assert!(gaps.rows() == 1 && weights.adjacent_len() == gaps.columns());
    let (one, mut totals) = (V::splat(R::one()), [V::zeroed(); 4]);
    for at in (0..vectors_across::<R, V>(gaps)).map(|vector| vector * V::LANES) {
        let inverse = divide(one, load::<V>(gaps.address(0, 0).add(at)).add(V::splat(-offset)));
        let (term, ratio) = (load::<V>(weights.address(0, 0).add(at)).mul(inverse), V::splat(offset).mul(inverse));
        let (positive, negative) = (term.rectify(), minus_product(term, term.rectify(), one));
        totals = [
            totals[0].add(negative),
            totals[1].add(positive),
            negative.mul_add(ratio, totals[2]),
            positive.mul_add(ratio, totals[3]),
        ];
    }
    for (at, sum) in V::sum_each(totals).into_iter().enumerate() {
        sums.set(0, at, sum);
    }
}
