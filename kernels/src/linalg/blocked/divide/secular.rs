//! The roots of `1 + Σ weightⱼ / (poleⱼ − λ)`, whose weights are positive. One lies above each pole.
//!
//! A root is kept as its distance from the nearer pole, so that its distance from every pole is known to full precision.

use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::loops::Loops;

/// A root takes about four steps. This is enough for the halvings that a pole of almost no weight can force.
const MOST_STEPS: usize = 200;

/// What stands for a pole: itself, or for singular values its square root.
#[derive(Clone, Copy)]
pub(super) struct Poles {
    pub squared: bool,
}

impl Poles {
    #[inline(always)]
    pub fn gap<R: Real>(self, pole: R, origin: R) -> R {
        (pole - origin) * if self.squared { pole + origin } else { R::one() }
    }

    /// What stands for the root at `offset` from a pole.
    pub fn root<R: Real>(self, origin: R, offset: R) -> R {
        if self.squared { (origin * origin + offset).sqrt() } else { origin + offset }
    }
}

/// An equation whose poles are distinct, in any order, and like its weights of about 1 at most.
pub(super) struct Equation<'a, R: Real> {
    pub loops: &'static Loops<R>,
    pub kind: Poles,
    pub poles: &'a [R],
    /// Padded with zeros to whole vectors.
    pub weights: Block<R>,
    /// Room for as many distances from a pole, and for four sums.
    pub gaps: Block<R>,
    pub sums: Block<R>,
}

impl<R: Real> Equation<'_, R> {
    /// The nearer pole and the offset of the root between two neighbouring poles, or above the greatest.
    pub fn solve(&self, below: R, above: Option<R>) -> (R, R) {
        let (zero, half, two) = (R::zero(), R::of(0.5), R::of(2.0));
        self.measure_from(below);
        let width = above.map(|above| self.kind.gap(above, below));
        let total = || (0..self.poles.len()).fold(zero, |total, at| total + self.weights.get(0, at));
        let mut distance = width.map_or_else(total, |width| half * width);
        let mut sums = self.evaluate(distance);
        // Seen from the upper pole, with all signs changed, the equation has the same form.
        let (mut origin, mut sign) = (below, R::one());
        if let Some(above) = above.filter(|_| R::one() + sums[0] + sums[1] < zero) {
            (origin, sign) = (above, -sign);
            self.measure_from(origin);
            (sums[2], sums[3]) = (-sums[2], -sums[3]);
        }
        let (mut least, mut most) = (zero, distance);
        for _ in 0..MOST_STEPS {
            let [lower, upper, lower_slope, upper_slope] = sums;
            let value = sign * (R::one() + lower + upper);
            if value.abs() <= R::of(4.0) * R::epsilon() * (R::one() + upper - lower) {
                break;
            }
            *if value > zero { &mut most } else { &mut least } = distance;
            // Li's "middle way": each side's sum is modelled, with its slope, by a constant and the pole on that side.
            let (near, far) = if sign > zero { (lower_slope, upper_slope) } else { (-upper_slope, -lower_slope) };
            let near_weight = near * distance;
            let next = match width {
                None => near_weight / (value + near),
                Some(width) => {
                    let far_term = far * ((width - distance) / distance);
                    let (far_weight, constant) = (far_term * (width - distance), value + near - far_term);
                    let linear = constant * width + near_weight + far_weight;
                    let root = (linear - two * near_weight).length(two * near_weight.sqrt() * far_weight.sqrt());
                    if linear > zero {
                        two * near_weight / (linear + root) * width
                    } else {
                        (linear - root) / (two * constant)
                    }
                }
            };
            let next = if least < next && next < most { next } else { half * (least + most) };
            if !(least < next && next < most) {
                break;
            }
            distance = next;
            sums = self.evaluate(sign * distance);
        }
        (origin, sign * distance)
    }

    fn measure_from(&self, origin: R) {
        // SAFETY: the slice is gone before any view is used again.
        let (gaps, padding) = unsafe { self.gaps.elements() }.split_at_mut(self.poles.len());
        gaps.iter_mut().zip(self.poles).for_each(|(gap, &pole)| *gap = self.kind.gap(pole, origin));
        padding.fill(R::infinity());
    }

    fn evaluate(&self, offset: R) -> [R; 4] {
        self.loops.secular_sums(self.gaps, self.weights, offset, self.sums);
        std::array::from_fn(|at| self.sums.get(0, at))
    }
}
