use std::fmt::Debug;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::*;
use crate::plan::{Attribute, External, Origin, Work};
use crate::tensor::{BinaryOp, ElementType, Relation, UnaryOp};
use crate::{CompileOptions, Pool, Program};

/// Written by the first release. It is never written again: every later release has to run it.
const FORMAT_1: &[u8] = include_bytes!("../../../tests/saved/format-1.thunkrt");

fn tour_input() -> Tensor {
    let elements: Vec<_> = (0..144).map(|index| (index * index % 31) as f32 / 16.0 - 1.0).collect();
    Tensor::from_slice(&[12, 12], &elements).unwrap()
}

fn run_tour(executable: &Executable) -> Vec<f32> {
    let mut runner = executable.runner(&Pool::inline()).unwrap();
    runner.set_inputs(&[tour_input()]).unwrap();
    runner.run().unwrap();
    runner.output::<f32>(0).unwrap().to_vec()
}

fn refusal(bytes: &[u8]) -> String {
    read(&mut &*bytes, bytes.len() as u64, &Limits::new()).unwrap_err().message
}

/// Changes the header or the description, and mends the checksums.
fn forged(change: impl FnOnce(&mut Header, &mut [u8])) -> Vec<u8> {
    let mut file = FORMAT_1.to_vec();
    let (front, rest) = file.split_at_mut(size_of::<Header>());
    let mut header: Header = bytemuck::pod_read_unaligned(front);
    let description = &mut rest[..header.description_len as usize];
    change(&mut header, description);
    header.description_checksum = crc32fast::hash(description);
    header.checksum = header.expected_checksum();
    front.copy_from_slice(bytemuck::bytes_of(&header));
    file
}

#[test]
fn a_file_of_format_1_gives_the_results_of_jax() {
    let expected: Vec<f32> =
        include_str!("../../../tests/saved/tour.txt").lines().map(|line| line.parse().unwrap()).collect();
    let found = run_tour(&Executable::from_bytes(FORMAT_1).unwrap());
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4 * (1.0 + b.abs())), "{found:?}");
}

#[test]
fn operations_and_types_keep_their_numbers() {
    fn names<T: DeserializeOwned + Debug>() -> String {
        (0..128)
            .map_while(|number| postcard::from_bytes::<T>(&[number]).ok())
            .map(|kind| format!("{kind:?} "))
            .collect()
    }
    let found = [names::<ElementType>(), names::<UnaryOp>(), names::<BinaryOp>(), names::<Relation>()];
    let kept: Vec<_> = include_str!("../../../tests/saved/numbers.txt").lines().collect();
    assert_eq!(kept.len(), found.len());
    assert!(found.iter().zip(kept).all(|(found, kept)| found.starts_with(kept)), "{found:?}");
}

#[cfg(feature = "compiler")]
#[test]
fn saving_keeps_the_bits_and_the_frozen_inputs() {
    let program = Program::parse(include_bytes!("../../../tests/saved/tour.mlir")).unwrap();
    for (options, frozen) in [(CompileOptions::new(), false), (CompileOptions::new().freeze(0, tour_input()), true)] {
        let (original, mut file) = (program.clone().compile(&options).unwrap(), Vec::new());
        original.write_to(&mut file).unwrap();
        let loaded = Executable::from_bytes(&file).unwrap();
        assert_eq!((loaded.signature(), loaded.signature().inputs()[0].is_frozen()), (original.signature(), frozen));
        assert_eq!(run_tour(&loaded), run_tour(&original));
    }
}

#[test]
fn a_truncated_damaged_or_newer_file_says_so() {
    for position in (1..FORMAT_1.len()).filter(|position| *position < 40 || position % 7 == 0) {
        assert!(refusal(&FORMAT_1[..position]).contains("truncated"), "at {position}");
    }
    for position in (0..FORMAT_1.len()).filter(|position| *position < 40 || position % 61 == 0) {
        let mut file = FORMAT_1.to_vec();
        file[position] ^= 4;
        assert!(refusal(&file).contains("damaged"), "at {position}");
    }
    assert!(refusal(&[FORMAT_1, b"\n"].concat()).contains("follow its end"));
    assert!(refusal(&forged(|header, _| header.format = FORMAT + 1)).contains("newer"));
    assert!(refusal(&forged(|header, _| header.description_len = u32::MAX)).contains("longer than the file"));
}

#[test]
fn deep_nesting_is_refused_while_it_is_read() {
    let call = |work, _| Work::Call(vec![Step { work, origin: Origin::default() }]);
    let attributes =
        vec![(String::new(), (0..250).fold(Attribute::Bool(true), |inner, _| Attribute::Array(vec![inner])))];
    let op = External::CustomCall { target: String::new(), attributes };
    let external = Work::External { op, operands: Vec::new(), results: Vec::new(), ordered: false };
    for work in [(0..250).fold(Work::Call(Vec::new()), call), external] {
        let (mut plan, _) = read(&mut &*FORMAT_1, FORMAT_1.len() as u64, &Limits::new()).unwrap();
        plan.steps[0].work = work;
        let mut file = Vec::new();
        write(&plan, &[], &mut file).unwrap();
        assert!(refusal(&file).contains("description is malformed"));
    }
}

#[test]
fn a_changed_plan_with_good_checksums_is_refused_or_runs() {
    let rounds: usize = std::env::var("THUNKRT_FORGERIES").map_or(150, |rounds| rounds.parse().unwrap());
    let (options, mut ran) = (CompileOptions::new(), 0);
    for round in 0..rounds {
        let file = forged(|_, description| {
            let byte = &mut description[round * 7919 % description.len()];
            *byte = byte.wrapping_add([1, 255, 2, 254, 12, 128, 64][round % 7]);
        });
        let Ok(executable) = Program::parse(&file).and_then(|program| program.compile(&options)) else { continue };
        let mut runner = executable.runner(&Pool::inline()).unwrap();
        runner.set_deadline(Instant::now() + Duration::from_millis(100));
        // A changed loop may never end, so an error is as good as a result.
        let _ = runner.run();
        ran += 1;
    }
    assert!(0 < ran && ran < rounds, "{ran} of {rounds} ran");
}
