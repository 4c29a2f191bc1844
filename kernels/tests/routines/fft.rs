use num_complex::Complex64;
use thunkrt_kernels::ElementType::{C64, C128};
use thunkrt_kernels::fft::{Transform, plan};

use crate::harness::{Random, decode, encode, run};

/// The forward transform of the trailing dimensions, by its definition.
fn reference(signal: &[Complex64], lengths: &[usize]) -> Vec<Complex64> {
    let (mut values, mut stride) = (signal.to_vec(), 1);
    for &len in lengths.iter().rev() {
        let bin = |index: usize| {
            let frequency = index / stride % len;
            let turn = |time| Complex64::cis(-std::f64::consts::TAU * (time * frequency % len) as f64 / len as f64);
            (0..len).map(|time| values[index - frequency * stride + time * stride] * turn(time)).sum()
        };
        values = (0..values.len()).map(bin).collect();
        stride *= len;
    }
    values
}

#[test]
fn every_kind_agrees_with_the_definition() {
    let mut random = Random(6);
    let shapes: [&[usize]; 12] =
        [&[1], &[2], &[7], &[64], &[97], &[150], &[1, 6], &[6, 1], &[5, 19], &[12, 20], &[3, 4, 5], &[4, 1, 18]];
    for (lengths, batch) in shapes.into_iter().zip([1, 3].into_iter().cycle()).chain([(&[4, 6][..], 300)]) {
        let (points, last) = (lengths.iter().product::<usize>(), lengths[lengths.len() - 1]);
        let signal = random.values(C64, batch * points);
        let real: Vec<_> = signal.iter().map(|value| value.re.into()).collect();
        let spectrum = reference(&signal, lengths);
        let half: Vec<_> = reference(&real, lengths).chunks(last).flat_map(|row| row[..=last / 2].to_vec()).collect();
        for (complex, tolerance) in [(C64, 1e-5), (C128, 1e-13)] {
            for (transform, (from, input), (to, expected)) in [
                (Transform::Forward, (complex, &signal), (complex, &spectrum)),
                (Transform::Inverse, (complex, &spectrum), (complex, &signal)),
                (Transform::RealToComplex, (complex.real(), &real), (complex, &half)),
                (Transform::ComplexToReal, (complex, &half), (complex.real(), &real)),
            ] {
                let buffers = [encode(from, input), vec![0; expected.len() * to.size()]];
                let after = run(&*plan(transform, complex == C128, batch, lengths), &buffers);
                assert!(after[0] == buffers[0], "the operand changed");
                let close = |(found, expected): (&Complex64, &Complex64)| {
                    (found - expected).norm() < tolerance * (points as f64).sqrt()
                };
                assert!(decode(to, &after[1]).iter().zip(expected).all(close), "{transform:?} {complex} {lengths:?}");
            }
        }
    }
}

#[test]
fn an_empty_transform_has_nothing_to_do() {
    assert!(plan(Transform::RealToComplex, false, 3, &[4, 0]).stages().is_empty());
    assert!(plan(Transform::Inverse, true, 0, &[4]).stages().is_empty());
}
