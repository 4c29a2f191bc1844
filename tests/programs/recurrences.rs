//! Loops of a few scalars, whose native code holds them in registers, give the bits that they give without it.

use half::{bf16, f16};
use thunkrt::tensor::{ElementType, Shape, Tensor};

use crate::random::Random;
use crate::rounding::results;

/// A scan over `%xs`, with a state `%s` that starts at `%first`. `step` makes `%next` of `%s` and `%x`, and that is also the output.
fn scan(element: &str, length: usize, step: &str) -> String {
    format!(
        "(%first: T<E>, %xs: T<NxE>) -> T<NxE> {{
          %zero = $constant dense<0> : T<i32>
          %r:3 = $while(%i = %zero, %s = %first, %ys = %xs) : T<i32>, T<E>, T<NxE>
          cond {{
            %n = $constant dense<{length}> : T<i32>
            %more = $compare LT, %i, %n : (T<i32>, T<i32>) -> T<i1>
            $return %more : T<i1>
          }} do {{
            %row = $dynamic_slice %xs, %i, sizes = [1] : (T<NxE>, T<i32>) -> T<1xE>
            %x = $reshape %row : (T<1xE>) -> T<E>
            {step}
            %y = $reshape %next : (T<E>) -> T<1xE>
            %new = $dynamic_update_slice %ys, %y, %i : (T<NxE>, T<1xE>, T<i32>) -> T<NxE>
            %one = $constant dense<1> : T<i32>
            %j = $add %i, %one : T<i32>
            $return %j, %next, %new : T<i32>, T<E>, T<NxE>
          }}
          return %r#2 : T<NxE> }}"
    )
    .replace("Nx", &format!("{length}x"))
    .replace("E>", &format!("{element}>"))
}

#[track_caller]
fn assert_same(function: &str, inputs: &[Tensor]) -> Vec<f64> {
    let [native, stepped] = results(function, inputs).map(|mut outputs| outputs.remove(0));
    for (at, (a, b)) in native.iter().zip(&stepped).enumerate() {
        assert!(a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()), "{a:e} at {at}, not {b:e}, in {function}");
    }
    native
}

fn singles(first: f32, xs: &[f32]) -> [Tensor; 2] {
    [Tensor::from_slice(&[], &[first]).unwrap(), Tensor::from_slice(&[xs.len()], xs).unwrap()]
}

#[test]
fn a_state_that_decays_keeps_its_subnormals_and_recovers() {
    let mut random = Random(3);
    let tiny = |_| f32::from_bits((random.below(1 << 25) >> random.below(25)) as u32) * random.pick(&[1.0, -1.0]);
    let xs: Vec<f32> = [vec![0.0; 700], (0..700).map(tiny).collect(), vec![1.0; 101]].concat();
    let steps = [
        "%p = $multiply %s, %c : T<E>\n%next = $add %p, %x : T<E>",
        "%p = $add %s, %x : T<E>\n%next = $multiply %p, %c : T<E>",
        "%p = $subtract %x, %s : T<E>\n%d = $add %c, %c : T<E>\n%next = $divide %p, %d : T<E>",
    ];
    for step in steps {
        let function = scan("f32", xs.len(), &format!("%c = $constant dense<0.83> : T<E>\n{step}"));
        let ys = assert_same(&function, &singles(1.0, &xs));
        assert!(ys.iter().filter(|&&y| (y as f32).is_subnormal()).count() > 100 && ys[1500].abs() > 0.1);
    }
}

/// Each product falls short of half a unit by less than an `f64` sum can hold, so that rounding twice would add one.
#[test]
fn a_multiply_add_of_a_tiny_state_is_rounded_once() {
    let (state, x) = (f32::from_bits(0x0200_0001), 2.0 * f32::MIN_POSITIVE * (1.0 - f32::EPSILON));
    let factor = 4.0 * f32::EPSILON * (1.0 + f32::EPSILON) / 2.0;
    assert_ne!((f64::from(x) * f64::from(factor) + f64::from(state)) as f32, x.mul_add(factor, state));
    let step = format!(
        "%c = $constant dense<{:#010X}> : T<E>\n%p = $multiply %x, %c : T<E>\n%q = $add %p, %s : T<E>\n%next = $abs %q : T<E>",
        factor.to_bits()
    );
    assert_same(&scan("f32", 100, &step), &singles(state, &[x; 100]));
}

#[test]
fn a_state_of_16_bits_is_rounded_at_each_step() {
    let mut random = Random(5);
    let steps = [
        // The state is thrown away once it is not finite, so that every kind of number goes on being met.
        "%sum = $add %s, %x : T<E>\n%big = $multiply %sum, %x : T<E>\n%fine = $is_finite %s : (T<E>) -> T<i1>
         %next = $select %fine, %big, %x : T<i1>, T<E>",
        "%low = $compare LT, %x, %s : (T<E>, T<E>) -> T<i1>\n%q = $divide %x, %s : T<E>
         %next = $select %low, %q, %x : T<i1>, T<E>",
    ];
    let edges = [0.0, -0.0, 65504.0, 16.0, 15.99, 6e-8, 6.1e-5, f32::INFINITY, f32::NAN, f32::MAX];
    for (name, element) in [("f16", ElementType::F16), ("bf16", ElementType::BF16)] {
        let bits = |edge| if name == "f16" { f16::from_f32(edge).to_bits() } else { bf16::from_f32(edge).to_bits() };
        let draw = |_| if random.below(8) == 0 { bits(random.pick(&edges)) } else { random.below(1 << 16) as u16 };
        let bytes: Vec<u8> = (0..3000).map(draw).flat_map(u16::to_le_bytes).collect();
        let tensor = |dims: &[usize], bytes| Tensor::from_bytes(Shape::new(element, dims).unwrap(), bytes).unwrap();
        for step in steps {
            assert_same(&scan(name, 3000, step), &[tensor(&[], &bytes[..2]), tensor(&[3000], &bytes)]);
        }
    }
}

#[test]
fn an_index_that_comes_from_the_state_counts_from_the_end_and_is_clamped() {
    let xs: Vec<f32> =
        (0..40).map(|at| [3.0, -1.0, -40.0, -41.0, 39.0, 40.0, 3e9, -3e9, 0.0, -17.0][at % 10]).collect();
    for integer in ["i32", "i64"] {
        let step = "%sum = $add %s, %x : T<E>
            %k = $convert %sum : (T<E>) -> T<I>
            %least = $constant dense<0> : T<I>
            %length = $constant dense<40> : T<I>
            %back = $add %k, %length : T<I>
            %negative = $compare LT, %k, %least : (T<I>, T<I>) -> T<i1>
            %wrapped = $select %negative, %back, %k : T<i1>, T<I>
            %table = $iota dim = 0 : T<NxE>
            %a = $dynamic_slice %table, %wrapped, sizes = [1] : (T<NxE>, T<I>) -> T<1xE>
            %b = $dynamic_slice %ys, %k, sizes = [1] : (T<NxE>, T<I>) -> T<1xE>
            %c = $dynamic_slice %xs, %wrapped, sizes = [1] : (T<NxE>, T<I>) -> T<1xE>
            %d = $minimum %a, %b : T<1xE>
            %e = $maximum %c, %d : T<1xE>
            %next = $reshape %e : (T<1xE>) -> T<E>";
        assert_same(&scan("f32", 40, &step.replace("I>", &format!("{integer}>"))), &singles(0.0, &xs));
    }
}
