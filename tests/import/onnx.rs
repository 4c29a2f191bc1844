//! ONNX models, good and bad. `tests/fixtures/onnx_models.py` writes them.

use std::path::Path;

use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Error, Executable, Program};

use crate::{assert_close, compile, first_result, fixture, read, refusal, run, tensors};

/// The models that come with inputs and with ONNX Runtime's results.
pub const RUNNING: [&str; 12] = [
    "opset_7",
    "opset_10",
    "recurrent",
    "windows",
    "products",
    "quantised_products",
    "quantised_windows",
    "four_bits",
    "small_floats",
    "control",
    "functions",
    "partly_known",
];

pub fn model(name: &str) -> Vec<u8> {
    read(&format!("models/{name}.onnx"))
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}

#[test]
fn models_give_the_results_of_onnx_runtime() {
    for name in RUNNING {
        let executable = compile(&model(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        let inputs = tensors(&format!("models/{name}.inputs.bin"), executable.signature().inputs());
        let expected = tensors(&format!("models/{name}.results.bin"), executable.signature().outputs());
        assert_close(&run(&executable, &inputs).unwrap(), &expected, name);
    }
}

#[test]
fn weights_of_four_bits_and_two_stay_packed_if_their_zero_points_are_whole() {
    let executable = compile(&model("four_bits")).unwrap();
    assert_eq!(executable.steps().iter().filter(|step| step.op() == "packed_dot").count(), 5);
}

#[test]
fn a_confident_prediction_keeps_its_small_loss() {
    let found = first_result(model("log_softmax"), &[&[0.0, -20.0, 3.0, 3.0]]);
    let expected = [-(-20.0_f32).exp(), -20.0, -std::f32::consts::LN_2, -std::f32::consts::LN_2];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-5), "{found:?}");
}

#[test]
fn an_index_that_is_out_of_range_fails_the_run_and_names_its_node() {
    let executable = compile(&model("indexed")).unwrap();
    let with = |rows: [i64; 2], at: [i64; 2], start: i64| {
        let x = Tensor::from_slice(&[3, 2], &[0.0_f32, 1.0, 2.0, 3.0, 4.0, 5.0]);
        let indices =
            [(&[2][..], &rows[..]), (&[1, 2], &at), (&[1], &[start])].map(|(dims, at)| Tensor::from_slice(dims, at));
        run(&executable, &[x].into_iter().chain(indices).map(Result::unwrap).collect::<Vec<_>>())
    };
    let results = with([-3, 2], [2, -2], 1).unwrap();
    let found: Vec<_> = results.iter().map(|result| result.elements::<f32>().unwrap()).collect();
    assert_eq!(found, [&[0.0, 1.0, 4.0, 5.0][..], &[0.0, 1.0, 2.0, 3.0, 1.0, 5.0], &[1.0, 8.0, 9.0]]);
    let faults =
        [("take", with([0, 3], [0, 0], 0)), ("take", with([-4, 0], [0, 0], 0)), ("put", with([0, 0], [0, 2], 0))];
    for (node, outcome) in faults.into_iter().chain([("append", with([0, 0], [0, 0], 2))]) {
        assert_mentions(&outcome.unwrap_err().to_string(), &["an index is outside", node]);
    }
}

#[test]
fn an_input_that_decides_a_shape_must_be_frozen() {
    let with = |options| Program::parse(&model("deciding"))?.compile(&options);
    let sized = || CompileOptions::new().dimension("batch", 2);
    assert_mentions(&with(sized()).unwrap_err().to_string(), &["`Reshape`", "fold", "--freeze target"]);
    let executable = with(sized().freeze("target", Tensor::from_slice(&[2], &[3_i64, -1]).unwrap())).unwrap();
    assert_eq!(executable.signature().outputs()[0].shape().dims(), [3, 4]);
}

#[test]
fn every_fault_is_listed_with_its_node() {
    let error = compile(&model("unsupported")).unwrap_err();
    let nodes: Vec<_> = error.messages().iter().map(|message| message.source().unwrap()).collect();
    assert_eq!(nodes, ["find", "fused", "listed", "noise", "odd"]);
    assert_mentions(&error.to_string(), &["depends on the data", "com.microsoft", "sequences", "random", "`slope`"]);
}

#[test]
fn a_function_that_calls_itself_meets_the_limit_on_nesting() {
    assert_mentions(&refusal(model("endless")), &["nesting"]);
}

#[test]
fn a_truncated_model_says_so() {
    let whole = model("recurrent");
    assert_mentions(&refusal(&whole[..whole.len() / 2]), &["cut short"]);
}

fn load(path: &Path) -> Result<Executable, Error> {
    Program::read(path)?.compile(&CompileOptions::new())
}

#[test]
fn large_weights_survive_being_read_apart_from_their_file() {
    let program = Program::read(fixture("models/heavy.onnx")).unwrap();
    assert!(program.to_bytes().unwrap() == model("heavy"));
    let executable = program.compile(&CompileOptions::new().dimension("n", 3)).unwrap();
    let found = run(&executable, &[Tensor::from_slice(&[3], &[1_i64, 500, 1099]).unwrap()]).unwrap();
    assert_eq!(found[0].elements::<f32>().unwrap(), [3.0, 1500.0, 3297.0]);

    let cut = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("onnx-cut-{}.onnx", std::process::id()));
    std::fs::write(&cut, &model("heavy")[..6000]).unwrap();
    assert_mentions(&load(&cut).unwrap_err().to_string(), &["cut short"]);
    std::fs::remove_file(cut).unwrap();
}

#[test]
fn quantised_operands_reach_the_kernels_as_bytes() {
    // The products that are left in floats have scales that vary within a sum, or are depthwise.
    for (name, op, in_bytes) in [("quantised_products", "= dot", 17), ("quantised_windows", "= convolution", 7)] {
        let text = Program::parse(&model(name)).unwrap().to_string();
        let is_bytes = |value: &str| ["i8[", "u8["].iter().any(|bytes| text.contains(&format!("{value}: {bytes}")));
        let products = text.lines().filter(|line| line.contains(op));
        let count = products.filter(|line| line.rsplit(' ').next().is_some_and(is_bytes)).count();
        assert_eq!(count, in_bytes, "the products of {name} that take bytes: {text}");
    }
}

#[test]
fn weights_are_read_from_the_models_folder_and_nowhere_else() {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("onnx-weights-{}", std::process::id()));
    let folder = root.join("snapshot");
    std::fs::create_dir_all(&folder).unwrap();
    let [external, escaping] = ["external", "escaping"].map(|name| {
        let path = folder.join(format!("{name}.onnx"));
        std::fs::copy(fixture(&format!("models/{name}.onnx")), &path).unwrap();
        path
    });
    let (weights, bytes) = (folder.join("weights.bin"), [9.0_f32, 1.0, 2.0, 3.0].map(f32::to_le_bytes).concat());
    let fault = |path: &Path| load(path).unwrap_err().to_string();
    let check_sum = || {
        let sum = run(&load(&external).unwrap(), &[Tensor::from_slice(&[3], &[10.0_f32; 3]).unwrap()]).unwrap();
        assert_eq!(sum[0].elements::<f32>().unwrap(), [11.0, 12.0, 13.0]);
    };

    std::fs::write(root.join("weights.bin"), &bytes).unwrap();
    assert_mentions(&fault(&escaping), &["outside the model's folder"]);
    assert_mentions(&fault(&external), &["cannot read", "weights.bin"]);
    assert_mentions(&refusal(model("external")), &["by its path"]);
    std::fs::write(&weights, "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert_mentions(&fault(&external), &["git lfs pull"]);
    std::fs::write(&weights, &bytes[..15]).unwrap();
    assert_mentions(&fault(&external), &["cut short"]);
    std::fs::write(&weights, &bytes).unwrap();
    check_sum();

    // In a download cache, the model and its weights are both links into another folder.
    #[cfg(unix)]
    {
        for (link, blob) in [(&external, "a"), (&weights, "b")] {
            std::fs::rename(link, root.join(blob)).unwrap();
            std::os::unix::fs::symlink(Path::new("..").join(blob), link).unwrap();
        }
        std::fs::remove_file(root.join("weights.bin")).unwrap();
        check_sum();
    }
    std::fs::remove_dir_all(root).unwrap();
}
