//! What each command does beyond reading its files.

use serde_json::{Value, json};

use crate::{Folder, LAYER};

#[test]
fn a_bad_program_is_reported_with_its_place() {
    let folder = Folder::new();
    let text = String::from_utf8(folder.read("layer.mlir")).unwrap();
    folder.write("bad.mlir", text.replace("stablehlo.add", "stablehlo.frobnicate"));
    folder.refuses("run bad.mlir -i ordered.npz", &["bad.mlir:5:", "frobnicate"]);
    folder.refuses("run missing.mlir", &["missing.mlir"]);
    folder.refuses("run layer.mlir -i ordered.npz --threads 0", &["--threads", "from 1 up"]);
    folder.refuses("run layer.mlir -i ordered.npz --spin sometimes", &["such as 1ms", "`always`"]);
    folder.refuses("run layer.mlir", &["no value for argument 0", "pass --inputs FILE"]);
}

#[cfg(target_os = "linux")]
#[test]
fn pinning_takes_in_the_calling_thread() {
    let folder = Folder::new();
    let mut command = folder.command("bench layer.mlir -i ordered.npz --threads 1 --pin --period 10ms --seconds 60");
    let mut bench = command.spawn().unwrap();
    let has_one_core = |status: String| {
        status
            .lines()
            .any(|line| line.strip_prefix("Cpus_allowed_list:").is_some_and(|list| !list.contains([',', '-'])))
    };
    while !has_one_core(std::fs::read_to_string(format!("/proc/{}/status", bench.id())).unwrap()) {
        assert!(bench.try_wait().unwrap().is_none(), "it ended without pinning itself");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    bench.kill().unwrap();
    bench.wait().unwrap();
}

#[test]
fn a_timeout_ends_an_endless_run() {
    let folder = Folder::new();
    let endless = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = stablehlo.while(%y = %x) : tensor<2xf32> cond {
        %same = stablehlo.compare EQ, %y, %y : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
        %first = stablehlo.slice %same [0:1] : (tensor<2xi1>) -> tensor<1xi1>
        %go = stablehlo.reshape %first : (tensor<1xi1>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        %z = stablehlo.negate %y : tensor<2xf32>
        stablehlo.return %z : tensor<2xf32>
      }
      return %0 : tensor<2xf32>
    }";
    folder.write("endless.mlir", endless);
    folder.refuses("run endless.mlir -i x.npy --timeout 5ms", &["deadline"]);
}

#[test]
fn bench_counts_its_runs_and_their_allocations() {
    let folder = Folder::new();
    let report = folder.json("bench layer.mlir -i ordered.npz --threads 2 --runs 50 --freeze 0..2 --json");
    assert_eq!([&report["runs"], &report["threads"], &report["allocations_per_run"]], [50, 2, 0]);
    let figures =
        ["min_ns", "p50_ns", "p90_ns", "p99_ns", "p999_ns", "max_ns"].map(|key| report[key].as_u64().unwrap());
    assert!(figures.is_sorted() && report["compile_ns"].as_u64().is_some(), "{report}");
    assert_eq!(folder.json("bench layer.mlir --runs 3 --period 1ns --json")["missed"], 3);

    let profile = &folder.json("bench layer.mlir -i ordered.npz --runs 4 --profile --json")["profile"][0];
    assert!(
        profile["calls_per_run"] == 1.0 && profile["location"].as_str().unwrap().contains("layer.py:3:12"),
        "{profile}"
    );
    let text = folder.run("bench layer.mlir -i ordered.npz --seconds 0.01 --profile");
    assert!(["p99.9", "####", "layer.py:3:12"].iter().all(|part| text.contains(part)), "{text}");
    folder.refuses("bench layer.mlir --period 5", &["such as 1ms"]);
    folder.refuses("bench layer.mlir --runs 1 --seconds 1", &["cannot be used with"]);
}

#[test]
fn a_saved_executable_keeps_its_frozen_arguments() {
    let folder = Folder::new();
    folder.run("compile layer.mlir -o plain");
    assert_eq!(folder.run("run plain -i named.npz --no-native"), LAYER);
    folder.run("compile layer.mlir -i weights.safetensors --freeze w --freeze 1 -o frozen");
    assert_eq!(folder.run("run frozen -i x.npy"), LAYER);
    assert_eq!(folder.run("run frozen -i ordered.npz"), LAYER);
    folder.write("cut", &folder.read("frozen")[..100]);
    folder.refuses("run cut -i x.npy", &["cut", "truncated"]);
    folder.refuses("compile layer.mlir --freeze ..2 -o out", &["no value for argument 0"]);
    folder.refuses("compile layer.mlir -i ordered.npz --freeze 1..4 -o out", &["only 3 arguments"]);
}

#[test]
fn a_custom_call_can_be_left_for_the_embedder() {
    let folder = Folder::new();
    let call = "%0 = stablehlo.custom_call @mine(%x) : (tensor<2xf32>) -> tensor<2xf32>";
    folder.write(
        "call.mlir",
        format!("func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{ {call}\n return %0 : tensor<2xf32> }}"),
    );
    folder.refuses("compile call.mlir -o saved", &["mine"]);
    folder.run("compile call.mlir --custom-call mine -o saved");
    folder.refuses("run saved -i x.npy --custom-call mine", &["no handler"]);
}

#[test]
fn compiling_can_be_shown_stopped_and_resumed() {
    let folder = Folder::new();
    let phases =
        |text: String| text.lines().filter_map(|line| line.strip_prefix("// after ")).collect::<Vec<_>>().join(" ");
    assert_eq!(phases(folder.run("compile layer.mlir --phases inline,simplify --emit -o partial")), "inline simplify");
    assert!(phases(folder.run("compile partial --emit")).starts_with("weights "));
    assert_eq!(folder.run("run partial -i ordered.npz"), LAYER);
    folder.refuses("compile layer.mlir --phases polish --emit", &["polish", "simplify"]);
    folder.refuses("compile layer.mlir", &["--output", "--emit"]);
}

#[test]
fn folding_can_be_switched_off_by_flag_or_by_environment() {
    let (folder, command) =
        (Folder::new(), "compile layer.mlir -i ordered.npz --freeze .. --phases inline,simplify --emit");
    let unfolded = folder.run(&format!("{command} --no-fold"));
    let with = |value| folder.command(command).env("THUNKRT_NO_FOLD", value).output().unwrap().stdout;
    assert!(with("1") == unfolded.as_bytes() && with("0") != unfolded.as_bytes());
}

#[test]
fn inspect_graph_and_trace_show_the_same_thunks() {
    let folder = Folder::new();
    let layer = folder.json("inspect layer.mlir -i ordered.npz --freeze w --json");
    let first = json!({ "name": "params['w']", "type": "f32", "dims": [2, 3], "frozen": true, "donated": false });
    assert_eq!((&layer["arguments"][0], &layer["memory_bytes"]["inputs"]), (&first, &json!(20)));
    assert!(folder.run("inspect layer.mlir").contains("1  f32[3]    params['b']\n"));

    let kinds = folder.json("inspect types.mlir --json");
    let thunks: u64 = kinds["thunks"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
    folder.run("run types.mlir -i types.npz --trace trace.json");
    let trace: Value = serde_json::from_slice(&folder.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["cat"] == "task").count() as u64, thunks, "{trace}");
    folder.run("graph types.mlir -o graph.dot");
    assert_eq!(folder.run("graph types.mlir").as_bytes(), folder.read("graph.dot"));
    assert!(folder.read("graph.dot").starts_with(b"digraph"));
}
