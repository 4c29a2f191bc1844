//! Programs of many separate scalars, whose maths functions the compiler gathers into vectors.

use std::fmt::Write;

use thunkrt::Pool;
use thunkrt::tensor::Tensor;

use crate::generator::{Case, Output, joined};
use crate::random::Random;
use crate::{SETTINGS, fault};

/// The operand types, with their dimensions.
const KINDS: [(&str, &[usize]); 3] = [("tensor<f64>", &[]), ("tensor<2xf64>", &[2]), ("tensor<1x3xf64>", &[1, 3])];

/// Values of a few shapes pass through layers of functions, in an order that mixes the layers. No function makes a
/// small difference much larger.
fn tangle(seed: u64) -> Case {
    let mut random = Random(seed);
    let mut values: Vec<usize> = (0..30).map(|_| random.pick(&[0, 0, 0, 1, 2])).collect();
    let input = |&kind: &usize| {
        let numbers: Vec<_> = (0..=kind).map(|_| random.between(-100, 100) as f64 / 64.0).collect();
        Tensor::from_slice(KINDS[kind].1, &numbers).unwrap()
    };
    let inputs: Vec<_> = values.iter().map(input).collect();
    let parameters = joined(values.iter().enumerate(), |(number, &kind)| format!("%{number}: {}", KINDS[kind].0));
    let mut body = String::new();
    for number in values.len()..250 {
        let first = random.below(number);
        let alike: Vec<_> = (0..number).filter(|&other| values[other] == values[first]).collect();
        let (second, kind) = (random.pick(&alike), KINDS[values[first]].0);
        match random.word("tanh tanh tanh sine sine subtract maximum atan2") {
            op @ ("tanh" | "sine") => writeln!(body, "%{number} = stablehlo.{op} %{first} : {kind}"),
            // Far from the origin and from the cut, where it is smooth.
            "atan2" => writeln!(
                body,
                "%e{number} = stablehlo.cosine %{second} : {kind}\n%p{number} = stablehlo.exponential %e{number} : {kind}\n\
                 %{number} = stablehlo.atan2 %{first}, %p{number} : {kind}"
            ),
            op => writeln!(body, "%{number} = stablehlo.{op} %{first}, %{second} : {kind}"),
        }
        .unwrap();
        values.push(values[first]);
    }
    let (names, types) = (joined(0..values.len(), |n| format!("%{n}")), joined(&values, |&kind| KINDS[kind].0.into()));
    let outputs = (0..values.len()).map(|number| Output { name: format!("%{number}"), is_rounded: true }).collect();
    Case {
        text: format!("func.func @main({parameters}) -> ({types}) {{\n{body}return {names} : {types}\n}}"),
        inputs,
        outputs,
    }
}

#[test]
fn gathering_the_functions_of_separate_scalars_keeps_their_results() {
    let pools = [1, 2].map(|threads| Pool::builder().threads(threads).build().unwrap());
    for seed in 0..6 {
        let case = tangle(seed);
        assert!(fault(&case, &SETTINGS, &pools).inspect(|fault| println!("{fault:?}")).is_none(), "{}", case.text);
    }
}
