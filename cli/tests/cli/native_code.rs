//! How steps run, and object files. `tests/ahead/check` links and runs those.

use serde_json::Value;

use crate::Folder;

const WAVE: &str = r#"func.func @main(%x: tensor<500xf32> loc("x")) -> tensor<500xf32> {
  %0 = stablehlo.sine %x : tensor<500xf32> loc("wave.py":2:4)
  return %0 : tensor<500xf32>
}"#;

fn tiers(report: &Value) -> Vec<&str> {
    report["steps"].as_array().unwrap().iter().map(|step| step["runs"].as_str().unwrap()).collect()
}

#[test]
fn inspect_says_how_each_step_runs() {
    let folder = Folder::new();
    folder.write("wave.mlir", WAVE);
    assert_eq!(tiers(&folder.json("inspect wave.mlir --json")), ["generated"]);
    assert_eq!(tiers(&folder.json("inspect wave.mlir --json --vector-bits 128")), ["generated"]);
    assert_eq!(tiers(&folder.json("inspect wave.mlir --json --no-native")), ["interpreted"]);
    let names_the_step = |options| folder.run(&format!("inspect wave.mlir{options}")).contains("wave.py:2:4");
    assert_eq!(["", " --steps", " --no-native"].map(names_the_step), [false, true, true]);
    folder.refuses("inspect wave.mlir --vector-bits 100", &["100", "128"]);
}

#[test]
fn an_object_is_for_the_target_that_is_named_and_always_the_same() {
    let folder = Folder::new();
    folder.write("wave.mlir", WAVE);
    for (target, machine) in [("x86_64", 62), ("aarch64-unknown-linux-gnu", 183)] {
        let compile = || {
            folder.run(&format!("compile wave.mlir --object --target {target} -o 2-waves.o"));
            folder.read("2-waves.o")
        };
        let object = compile();
        assert_eq!((&object[..4], object[18]), (&b"\x7fELF"[..], machine));
        assert!(object == compile(), "the object depends on the process that wrote it");
    }
    let header = String::from_utf8(folder.read("2-waves.h")).unwrap();
    assert!(header.contains(" program_2_waves_object;") && header.contains("_INPUT_X 0 "), "{header}");
}

#[test]
fn an_object_is_refused_for_a_bad_target_or_name_and_spares_a_header_of_the_user() {
    let folder = Folder::new();
    folder.refuses("compile layer.mlir --object --target aarch64-apple-darwin -o a.o", &["aarch64-apple-darwin"]);
    folder.refuses("compile layer.mlir --object --name a-b -o a.o", &["`a-b`", "identifier"]);
    folder.refuses("compile layer.mlir --object -o a.h", &["a.h"]);
    folder.refuses("compile layer.mlir --target aarch64 -o a.o", &["--object"]);
    folder.write("a.h", "int mine;");
    folder.refuses("compile layer.mlir --object -o a.o", &["a.h", "move it"]);
    assert!(folder.read("a.h") == b"int mine;" && !folder.path("a.o").exists());
}
