use serde::de::value::{Error as NameError, StrDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::*;
use crate::plan::*;
use crate::tensor::{BinaryOp, ElementType, Relation, UnaryOp};
use crate::{CompileOptions, Pool, Program, thunk};

/// Written by the first release. It is never written again: every later release has to run it.
fn format_1() -> &'static [u8] {
    std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-1.thunkrt")).unwrap().leak()
}

fn tour_input() -> Tensor {
    let elements: Vec<_> = (0..144).map(|index| (index * index % 31) as f32 / 16.0 - 1.0).collect();
    Tensor::from_slice(&[12, 12], &elements).unwrap()
}

/// With the handler that the tour calls.
fn options() -> CompileOptions {
    CompileOptions::new().custom_call("scale", |mut context, attributes| {
        assert!(attributes.boolean("on")? && attributes.text("unit")? == "m" && attributes.get("more").is_some());
        let factor = attributes.float("factor")? as f32 * attributes.integer("times")? as f32;
        let (reads, mut writes) = context.buffers();
        writes.get::<f32>(0)?.iter_mut().zip(reads.get::<f32>(0)?).for_each(|(y, x)| *y = factor * x);
        Ok(thunk::Step::Done)
    })
}

fn load(file: &[u8]) -> Executable {
    Program::parse(file).unwrap().compile(&options()).unwrap()
}

fn run_tour(executable: &Executable) -> Vec<f32> {
    let (mut runner, mut pair) = (executable.runner(&Pool::inline()).unwrap(), [0_f32; 2]);
    runner.set_inputs(&[tour_input()]).unwrap();
    assert!(runner.infeed(0).unwrap().try_send(&[0_f32, 0.5]).unwrap());
    runner.run().unwrap();
    assert!(runner.outfeed(0).unwrap().try_receive(&mut pair).unwrap());
    assert!((pair[0] - 0.817_574_5).abs() < 1e-6 && (pair[1] - 0.5).abs() < 1e-6, "{pair:?}");
    runner.output::<f32>(0).unwrap().to_vec()
}

fn refusal(bytes: &[u8]) -> String {
    read(&mut &*bytes, bytes.len() as u64, &Limits::new()).unwrap_err().message
}

/// Changes the header or the description, and mends the checksums.
fn forged(change: impl FnOnce(&mut Header, &mut [u8])) -> Vec<u8> {
    let mut file = format_1().to_vec();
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
    let found = run_tour(&load(format_1()));
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4 * (1.0 + b.abs())), "{found:?}");
}

/// A variant that changes its number or its fields then fails the test above. A new one needs a new format.
#[test]
fn the_file_of_the_current_format_holds_every_variant() {
    /// Each variant as it is printed after `prefix`. Serde lists them when it is given a name that is none.
    fn variants<T: DeserializeOwned>(prefix: &str) -> Vec<String> {
        let name: StrDeserializer<'_, NameError> = "?".into_deserializer();
        let refusal = T::deserialize(name).err().unwrap().to_string();
        let names: Vec<_> = refusal.split('`').skip(3).step_by(2).map(|name| format!("{prefix}{name}")).collect();
        assert!(!names.is_empty(), "{refusal}");
        names
    }
    let all = [
        variants::<Work>("work: "),
        variants::<LoopTest>("test: "),
        variants::<External>("op: "),
        variants::<CollectiveKind>("kind: "),
        variants::<Attribute>("\", "),
        variants::<Expr>("expr: "),
        variants::<UnaryOp>("Unary("),
        variants::<BinaryOp>("Binary("),
        variants::<Relation>("relation: "),
        variants::<ElementType>("element: "),
        variants::<StoreMode>("mode: "),
        variants::<Activation>("activation: Some("),
        variants::<SortOrder>("order: "),
        variants::<FftKind>("kind: "),
        variants::<LinalgOp>("op: "),
        variants::<Transposition>("transposition: "),
        variants::<Kind>("kind: "),
    ];
    let (plan, warnings) = read(&mut format_1(), format_1().len() as u64, &Limits::new()).unwrap();
    let printed = format!("{plan:?}");
    let is_held = |name: &&String| {
        printed.match_indices(*name).any(|(start, _)| !printed.as_bytes()[start + name.len()].is_ascii_alphanumeric())
    };
    assert_eq!(all.iter().flatten().filter(|name| !is_held(name)).collect::<Vec<_>>(), [""; 0]);
    assert!(FORMAT == 1 && !warnings.is_empty() && printed.contains("scale: Some") && printed.contains("bias: Some"));
}

#[cfg(feature = "compiler")]
#[test]
fn saving_keeps_the_bits_and_the_frozen_inputs() {
    let program = Program::parse(include_bytes!("../../../tests/saved/tour.mlir")).unwrap();
    for (options, frozen) in [(options(), false), (options().freeze(0, tour_input()), true)] {
        let (original, mut file) = (program.clone().compile(&options).unwrap(), Vec::new());
        original.write_to(&mut file).unwrap();
        let loaded = load(&file);
        assert_eq!((loaded.signature(), loaded.signature().inputs()[0].is_frozen()), (original.signature(), frozen));
        assert_eq!(run_tour(&loaded), run_tour(&original));
    }
}

#[test]
fn a_truncated_damaged_or_newer_file_says_so() {
    for position in (1..format_1().len()).filter(|position| *position < 40 || position % 97 == 0) {
        assert!(refusal(&format_1()[..position]).contains("truncated"), "at {position}");
    }
    for position in (0..format_1().len()).filter(|position| *position < 40 || position % 211 == 0) {
        let mut file = format_1().to_vec();
        file[position] ^= 4;
        assert!(refusal(&file).contains("damaged"), "at {position}");
    }
    assert!(refusal(&[format_1(), b"\n"].concat()).contains("follow its end"));
    assert!(refusal(&forged(|header, _| header.format = FORMAT + 1)).contains("newer"));
    assert!(refusal(&forged(|header, _| header.description_len = u32::MAX)).contains("longer than the file"));
}

#[test]
fn deep_nesting_is_refused_while_it_is_read() {
    let region =
        |work, _| Work::Region(Region { steps: vec![Step { work, origin: Origin::default() }], locals: Vec::new() });
    let attributes =
        vec![(String::new(), (0..250).fold(Attribute::Bool(true), |inner, _| Attribute::Array(vec![inner])))];
    let op = External::CustomCall { target: String::new(), attributes };
    let external = Work::External { op, operands: Vec::new(), results: Vec::new(), ordered: false };
    for work in [(0..250).fold(Work::Fail { message: String::new() }, region), external] {
        let (mut plan, _) = read(&mut format_1(), format_1().len() as u64, &Limits::new()).unwrap();
        plan.steps[0].work = work;
        let mut file = Vec::new();
        write(&plan, &[], &mut file).unwrap();
        assert!(refusal(&file).contains("description is malformed"));
    }
}
