//! Bad programs get messages that give the place, the cause and a way out.

use thunkrt::Program;

use crate::{read, refusal};

#[track_caller]
pub fn assert_says(program: impl AsRef<[u8]>, parts: &[&str]) {
    let message = refusal(program);
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}

/// A function of `%x`, a `tensor<2x3xf32>`, whose body starts on line 2.
pub fn with_body(body: &str) -> String {
    format!("func.func @main(%x: tensor<2x3xf32>) {{\n{body}\nreturn\n}}\n")
}

#[test]
fn a_syntax_error_gives_its_file_line_and_column() {
    let program = with_body("  %y = stablehlo.add %x, %x ; tensor<2x3xf32>");
    let message = Program::parse_named("model.mlir", program.as_bytes()).unwrap_err().to_string();
    assert!(message.starts_with("model.mlir:2:29: expected `:`, found `;`"), "{message}");
    assert_says(with_body("%y = stablehlo.abs %z : tensor<2x3xf32>"), &["2:20", "`%z` is not defined"]);
    assert_says(with_body("%x = stablehlo.abs %x : tensor<2x3xf32>"), &["2:1", "`%x` is defined twice"]);
    assert_says("HloModule m\nENTRY e {\n  a = f32[] negate(b)\n}", &["3:20", "`b` is not defined"]);
}

#[test]
fn lines_are_counted_whatever_ends_them() {
    let program = with_body("// A comment.\n%y = stablehlo.abs %z : tensor<2x3xf32>");
    ["\n", "\r\n", "\r"].into_iter().for_each(|end| assert_says(program.replace('\n', end), &["3:20", "`%z`"]));
}

#[test]
fn everything_unsupported_is_listed_at_once_with_advice() {
    let program = with_body(
        r#"%a = stablehlo.constant dense_resource<__elided__> : tensor<9xf32>
        %b = stablehlo.convert %x : (tensor<2x3xf32>) -> tensor<2x3xi3>
        %c = stablehlo.uniform_quantize %x : (tensor<2x3xf32>) -> tensor<2x3x!quant.uniform<i8:f32, 0.5:-1>>
        %d = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<?xf32>
        %e = "other.frobnicate"(%x) : (tensor<2x3xf32>) -> tensor<f32>
        %f = stablehlo.custom_call @my_kernel(%e) : (tensor<f32>) -> tensor<f32>
        %g = stablehlo.custom_call @lapack_spotrf(%x) : (tensor<2x3xf32>) -> tensor<f32>
        %i = stablehlo.custom_call @blas_daxpy(%x) : (tensor<2x3xf32>) -> tensor<f32>
        %j = stablehlo.custom_call @hip_torque(%x) : (tensor<2x3xf32>) -> tensor<f32>
        %h = stablehlo.custom_call @cusolver_getrf_ffi(%x) : (tensor<2x3xf32>) -> tensor<f32>"#,
    );
    let expected = [
        ["left out", "jax.export"],
        ["`i3`", "convert to"],
        ["quantised", "int8"],
        ["dynamic shapes", "fixed sizes"],
        ["other.frobnicate", "custom call"],
        ["my_kernel", "register a handler"],
        ["obsolete LAPACK", "export again"],
        ["blas_daxpy", "register a handler"],
        ["hip_torque", "register a handler"],
        ["GPU", "platforms="],
    ];
    let error = Program::parse(program.as_bytes()).unwrap_err();
    assert_eq!(error.messages().len(), expected.len(), "{error}");
    for (line, (message, parts)) in (2..).zip(error.messages().iter().zip(expected)) {
        let text = message.to_string();
        assert!(text.contains(&format!("{line}:")) && parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_type_that_fills_a_program_is_reported_in_a_few_places() {
    let body: String = (0..50).map(|n| format!("%{n} = stablehlo.iota dim = 0 : tensor<4xf80>\n")).collect();
    let error = Program::parse(with_body(&body).as_bytes()).unwrap_err();
    assert_eq!(error.messages().len(), 5);
    assert!(error.to_string().contains("45 more places"), "{error}");
}

#[test]
fn hlo_that_elides_its_constants_says_how_to_keep_them() {
    assert_says(
        "HloModule m\nENTRY e {\n  ROOT c = f32[99]{0} constant({...})\n}",
        &["3:8", "left out", "as_text(\"hlo\")"],
    );
    assert_says("HloModule m\nENTRY e {\n  ROOT p = f32[<=4]{0} parameter(0)\n}", &["dynamic shapes"]);
}

#[test]
fn ops_that_do_not_fit_their_operands_are_refused() {
    let cases = [
        ("stablehlo.reshape %x : (T) -> tensor<7xf32>", "number of elements"),
        ("stablehlo.transpose %x, dims = [0, 0] : (T) -> tensor<2x2xf32>", "not a permutation"),
        ("stablehlo.slice %x [0:2, 1:4] : (T) -> T", "1:4:1 is not a range"),
        ("stablehlo.broadcast_in_dim %x, dims = [0, 1] : (T) -> tensor<4x3xf32>", "size 1"),
        ("stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (T, T) -> T", "sizes [3] and [2]"),
        ("stablehlo.concatenate %x, %x, dim = 0 : (T, T) -> T", "should be f32[4,3]"),
        ("stablehlo.and %x, %x : T", "not defined on f32"),
        ("stablehlo.abs %x : (tensor<6xf32>) -> tensor<6xf32>", "is f32[2,3], not f32[6]"),
        ("stablehlo.cholesky %x : T", "should be (f32[2,2])"),
        ("stablehlo.constant dense<[1, 2]> : tensor<3xi32>", "fewer elements"),
        ("stablehlo.constant dense<300> : tensor<ui8>", "a value of type u8"),
        ("stablehlo.constant dense<\"0x0000\"> : tensor<3xi32>", "2 bytes"),
        ("stablehlo.iota dim = 0 : tensor<4294967296x4294967296xf32>", "too large"),
        ("call @missing() : () -> T", "`missing` is not defined"),
    ];
    for (op, cause) in cases {
        assert_says(with_body(&format!("%y = {}", op.replace('T', "tensor<2x3xf32>"))), &["2:", cause]);
    }
}

#[test]
fn files_that_are_not_programs_say_so() {
    assert_says("", &["empty"]);
    assert_says(b"\x93NUMPY\x01\x00v\x00{'descr'", &["not a program"]);
    assert_says("module {}", &["no function named `main`"]);
}

#[test]
fn newer_files_say_so() {
    let replaced = |name: &str, old: &[u8], new: &[u8]| {
        let mut bytes = read(name);
        let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes[start..start + new.len()].copy_from_slice(new);
        bytes
    };
    assert_says(replaced("tour/program.mlirbc", b"StableHLO_v1", b"StableHLO_v2"), &["newer", "StableHLO 2."]);
    assert_says(replaced("tour/program.exported", b"ML\xEFR", b"ML\xEFR\x0F"), &["newer", "version 7"]);
}

/// Release 0.1.0 wrote the file, with `thunkrt compile identity.mlir --phases inline -o`.
#[test]
fn a_partial_program_in_an_earlier_encoding_is_refused_by_its_version() {
    let partial = include_bytes!("../saved/inlined-by-0.1.0.partial");
    assert_says(partial, &["the partial program is from thunkrt 0.1.0, and", "compile it again"]);
}

#[test]
fn files_of_other_tools_are_named_for_what_they_are() {
    let files: [(&[u8], &str); 5] = [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"PK\x03\x04\0\0\x08\x08\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0e\0\0\0model/data.pkl", "torch.onnx.export"),
        (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "torch.onnx.export"),
        (b"\x1c\0\0\0TFL3\x14\0\x20\0", "TensorFlow Lite"),
        (b"\x10\0\0\0\0\0\0\0{\"w\":{}}", "safetensors"),
    ];
    for (file, expected) in files {
        assert!(refusal(file).contains(expected), "{}", refusal(file));
    }
}

#[cfg(not(feature = "onnx"))]
#[test]
fn an_onnx_model_names_the_feature_that_it_needs() {
    assert!(
        refusal(include_bytes!("../../examples/gate.onnx"))
            .contains("ONNX model, and reading it needs the `onnx` feature")
    );
}
