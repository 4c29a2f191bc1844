//! No damage to a file makes a reader, the compiler or a run panic.

use crate::fuzzing::{Form, Random, Reached, mend_checksums, trial};
use crate::{compile, read, refusal};

/// More rounds can be asked for with `THUNKRT_DAMAGE_ROUNDS`.
fn rounds() -> usize {
    std::env::var("THUNKRT_DAMAGE_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap())
}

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

/// The seeded counterpart of the fuzz target for this form.
fn survives_changes(form: Form, files: &[Vec<u8>]) {
    let (random, mut counts) = (&mut Random(form as u64), [0; 4]);
    for (number, whole) in files.iter().enumerate() {
        for round in 0..rounds() {
            let mut file = whole.clone();
            form.mutate(&mut file, random, &mut scramble);
            if form == Form::Saved {
                mend_checksums(&mut file);
            }
            let reached = std::panic::catch_unwind(|| trial(&file));
            counts[reached.unwrap_or_else(|_| panic!("round {round} of file {number} panicked")) as usize] += 1;
        }
    }
    assert!(
        counts[Reached::Refused as usize] > 0 && counts[Reached::Ran as usize] > 0,
        "the changes reached {counts:?}"
    );
}

fn scramble(bytes: &mut Vec<u8>, random: &mut Random) {
    let position = random.below(bytes.len());
    let range = position..bytes.len().min(position + random.below(3));
    bytes.splice(range, (0..random.below(3)).map(|_| random.bits() as u8));
}

fn fixtures(names: &[&str], extension: &str) -> Vec<Vec<u8>> {
    names.iter().map(|name| read(&format!("{name}/program.{extension}"))).collect()
}

#[test]
fn changed_stablehlo_is_refused_or_runs() {
    let mut files = fixtures(&["tour", "collectives", "approximate_top_k"], "mlir");
    files.push(read("symbolic/network.mlir"));
    files.extend(["tour/program.generic.mlir", "callbacks/program.debug.mlir"].map(read));
    survives_changes(Form::StableHlo, &files);
}

#[test]
#[cfg(feature = "onnx")]
fn changed_onnx_is_refused_or_runs() {
    survives_changes(Form::Onnx, &crate::onnx::RUNNING.map(crate::onnx::model));
}

#[test]
fn changed_hlo_is_refused_or_runs() {
    survives_changes(Form::Hlo, &fixtures(&["tour", "collectives", "signature", "random_bits"], "hlo"));
}

#[test]
fn changed_bytecode_is_refused_or_runs() {
    survives_changes(Form::Bytecode, &fixtures(&["tour"], "mlirbc"));
}

#[test]
fn a_changed_export_is_refused_or_runs() {
    survives_changes(Form::Exported, &fixtures(&["linear_algebra", "signature", "collectives"], "exported"));
}

#[test]
fn a_changed_executable_with_good_checksums_is_refused_or_runs() {
    let save = |program: &Vec<u8>| {
        let mut file = Vec::new();
        compile(program).unwrap().write_to(&mut file).unwrap();
        file
    };
    let programs = fixtures(&["tour", "linear_algebra", "collectives", "approximate_top_k"], "exported");
    survives_changes(Form::Saved, &programs.iter().map(save).collect::<Vec<_>>());
}
