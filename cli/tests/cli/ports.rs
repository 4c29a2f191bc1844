//! `--shape`, `--dim` and `--feed-back`.

use serde_json::json;

use super::*;

/// Adds `x` to a running total. Both have the dimension `n`, which JAX names only in the text of its assertions.
const TOTAL: &str = r#"func.func @main(%x: tensor<?xf32> loc("x"), %total: tensor<?xf32> loc("total"))
    -> (tensor<?xf32> {jax.result_info = "next"}) {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %fits = stablehlo.compare GE, %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%fits, %n) {has_side_effect = true, error_message =
    "n is {0}. Using the following polymorphic shapes specifications: args[0].shape = (n,),args[1].shape = (n,)."}
    : (tensor<i1>, tensor<i32>) -> ()
  %next = stablehlo.add %total, %x : tensor<?xf32>
  return %next : tensor<?xf32>
}"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("total.mlir", TOTAL);
    folder
}

#[test]
fn inspect_shows_an_open_program_without_compiling_it() {
    let folder = folder();
    let shown = folder.run("inspect total.mlir");
    assert!(["f32[n]  total", "f32[?]  next", "--dim n=N"].iter().all(|part| shown.contains(part)), "{shown}");
    let open = folder.json("inspect total.mlir --json");
    assert_eq!([&open["arguments"][0]["dims"], &open["results"][0]["dims"]], [&json!(["n"]), &json!([null])]);
    assert!(open["thunks"].is_null() && open["needs"].as_array().unwrap().len() == 2);
    for option in ["--dim n=3", "--shape total=3", "--shape 0=[3]", "-i x=1,2,3"] {
        assert_eq!(folder.json(&format!("inspect total.mlir --json {option}"))["results"][0]["dims"], json!([3]));
    }
}

#[test]
fn sizes_that_are_missing_or_do_not_fit_are_refused() {
    let folder = folder();
    folder.refuses("bench total.mlir", &["`n` is open", "--dim n=N"]);
    folder.refuses("inspect total.mlir --dim m=3", &["no dimension `m`"]);
    folder.refuses("inspect total.mlir --dim n=0", &["n is 0"]);
    folder.refuses("inspect total.mlir --dim n", &["batch=1"]);
    folder.refuses("inspect total.mlir --shape y=3", &["--shape y", "no argument named `y`"]);
    folder.refuses("run total.mlir -i x=1,2 -i total=1,2,3", &["`n` is 3", "but 2"]);
    folder.refuses("run total.mlir -i x=1,2 -i total=1,2 --shape x=3", &["two shapes"]);
    folder.refuses("inspect layer.mlir --dim n=3", &["no dimension `n`"]);
    folder.refuses("inspect total.mlir --dim n=3 --feed-back sum=total", &["--feed-back sum=total", "no result named"]);
}

#[test]
fn state_is_fed_back_and_a_saved_executable_remembers_it() {
    let (folder, expected) = (folder(), "result 0 (next): f32[2]\n[3, 6]\n");
    assert_eq!(folder.run("run total.mlir -i x=1,2 --feed-back next=total --runs 3"), expected);
    folder.run("compile total.mlir --dim n=2 --feed-back 0=1 -o total.thunkrt");
    assert_eq!(folder.run("run total.thunkrt -i x=1,2 -n 3"), expected);
    assert_eq!(folder.run("run total.thunkrt -i x=1,2 -i total=2,4"), expected);
    assert_eq!(folder.json("inspect total.thunkrt --json")["arguments"][1]["fed_by"], 0);
    assert_eq!(folder.json("bench total.mlir --dim n=64 --feed-back next=total -n 5 --json")["allocations_per_run"], 0);
}

#[test]
fn every_command_takes_an_onnx_model_by_its_content() {
    let folder = Folder::new();
    folder.write("gate", include_bytes!("../../../examples/gate.onnx"));
    assert!(folder.run("inspect gate").contains("f32[samples,channels]  audio"));
    assert!(folder.run("graph gate --shape audio=64x2").starts_with("digraph"));
    assert_eq!(folder.json("bench gate --dim samples=8 --dim channels=2 -n 3 --json")["allocations_per_run"], 0);
    folder.run("compile gate --shape audio=2,1 --feed-back next_level=level -o gate.thunkrt");
    let streamed = folder.run("run gate.thunkrt -i audio=0.1,0.1 --runs 2");
    let whole = folder.run("run gate -i audio=[[0.1],[0.1],[0.1],[0.1]] -i level=0");
    let level = |printed: &str| printed.lines().last().unwrap().trim_matches(['[', ']']).parse::<f32>().unwrap();
    assert!(level(&whole) > 0.005 && (level(&streamed) - level(&whole)).abs() < 1e-6, "{streamed} {whole}");
}

#[test]
fn trees_are_frozen_and_fed_back_whole_and_results_saved_by_name() {
    let folder = Folder::new();
    folder.write("tracker.mlir", include_str!("../../../examples/tracker.mlir"));
    folder.run("compile tracker.mlir -i alpha=0.5 -i beta=0.25 --freeze params --feed-back state=state -o saved");
    let printed = folder.run("run saved -i measured=4,8 -n 2");
    assert!(printed.contains("(result['state']['position']): f32[2]\n[3.5,   7]"), "{printed}");

    for (file, name) in [("out.npz", "result['state']['speed'].npy"), ("out.safetensors", "result['error']")] {
        folder.run(&format!("run saved -i measured=4,8 --named -o {file}"));
        assert!(String::from_utf8_lossy(&folder.read(file)).contains(name));
    }
    folder.refuses("run saved --named", &["--output"]);
    folder.refuses("run tracker.mlir --feed-back error=state", &["argument 2 (state['position']) has no counterpart"]);
    folder.refuses("run tracker.mlir -i params=1", &["`params` is a tree of arguments"]);
}
