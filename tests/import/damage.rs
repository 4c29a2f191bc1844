//! No damage to a file makes a reader panic.

use thunkrt::Program;

use crate::{read, refusal};

/// More rounds can be asked for with `THUNKRT_DAMAGE_ROUNDS`.
fn rounds() -> usize {
    std::env::var("THUNKRT_DAMAGE_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap())
}

const FILES: &[&str] = &[
    "tour/program.mlir",
    "tour/program.generic.mlir",
    "tour/program.hlo",
    "tour/program.mlirbc",
    "linear_algebra/program.exported",
    "signature/program.exported",
    "callbacks/program.debug.mlir",
    "collectives/program.mlir",
    "collectives/program.hlo",
    "collectives/program.exported",
];

#[test]
fn a_truncated_file_says_so() {
    for file in [
        "tour/program.mlir",
        "tour/program.generic.mlir",
        "tour/program.hlo",
        "tour/program.mlirbc",
        "tour/program.exported",
    ] {
        let bytes = read(file);
        for len in (40..bytes.len() - 200).step_by(bytes.len() / 61) {
            let message = refusal(&bytes[..len]);
            assert!(message.contains("truncated"), "{file}, cut to {len} bytes: {message}");
        }
    }
}

#[test]
fn changed_bytes_give_a_verified_program_or_an_error() {
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    for file in FILES {
        let (whole, mut refused) = (read(file), 0);
        let digits: Vec<usize> = (0..whole.len()).filter(|&position| whole[position].is_ascii_digit()).collect();
        for round in 0..rounds() {
            let mut bytes = whole.clone();
            // Changes to numbers get past the syntax, to the checks behind it.
            let (anywhere, digit) = (below(bytes.len()), digits[below(digits.len())]);
            match below(5) {
                0 => bytes[anywhere] = below(256) as u8,
                1 => bytes[anywhere] ^= 1 << below(8),
                2 => drop(bytes.drain(anywhere..whole.len().min(anywhere + below(9)))),
                3 => bytes[digit] = b'0' + below(10) as u8,
                _ => {
                    drop(bytes.splice(
                        digit..=digit,
                        ["-1", "9223372036854775807", "4294967296", "0, 0", ""][below(5)].bytes(),
                    ))
                }
            }
            let outcome = std::panic::catch_unwind(|| Program::parse(&bytes).is_err());
            refused += usize::from(outcome.unwrap_or_else(|_| panic!("round {round} of {file} panicked")));
        }
        assert!(refused > rounds() / 4, "the changes to {file} did little damage");
    }
}
