//! Arguments as people have them: in NumPy's default types, beside labels, or typed on the command line.

use crate::{Folder, LAYER};

/// Writes `same.mlir`, which returns its argument `v`.
fn write_identity(folder: &Folder, type_: &str) {
    let type_ = format!("tensor<{type_}>");
    folder.write("same.mlir", format!("func.func @main(%v: {type_} loc(\"v\")) -> {type_} {{ return %v : {type_} }}"));
}

/// What is printed for `v`, without spaces and line breaks.
#[track_caller]
fn printed(folder: &Folder, type_: &str, input: &str) -> String {
    write_identity(folder, type_);
    let output = folder.command("run same.mlir -i").arg(input).output().unwrap();
    assert!(output.status.success(), "{input}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split_once('\n').unwrap().1.replace([' ', '\n'], "")
}

/// Writes `wide.npy`.
fn save(folder: &Folder, type_: &str, value: &str) {
    write_identity(folder, type_);
    folder.run(&format!("run same.mlir -i v={value} -o wide.npy"));
}

#[test]
fn wide_arrays_are_narrowed_as_jax_narrows_them() {
    let folder = Folder::new();
    assert_eq!(folder.run("run layer.mlir -i weights.safetensors -i double.npy"), LAYER);
    for (wide, narrow, value, expected) in [
        ("3xf64", "3xf32", "[0.1,16777217,-1e300]", "[0.1,16777216,-inf]"),
        ("2xi64", "2xi32", "[-2147483648,2147483647]", "[-2147483648,2147483647]"),
        ("ui64", "ui32", "4294967295", "4294967295"),
        ("complex<f64>", "complex<f32>", "0.1-2j", "0.1-2j"),
        ("0xf64", "0xf32", "[]", "[]"),
    ] {
        save(&folder, wide, value);
        assert_eq!(printed(&folder, narrow, "wide.npy"), printed(&folder, narrow, &format!("v={expected}")));
    }
}

#[test]
fn an_array_that_cannot_be_narrowed_is_refused_with_its_place() {
    let folder = Folder::new();
    for (wide, narrow, value, expected) in [
        ("2x2xi64", "2x2xi32", "[[0,1],[-2147483649,3]]", "element [1, 0] is -2147483649, which does not fit in i32"),
        ("ui64", "ui32", "4294967296", "its value is 4294967296, which does not fit in u32"),
        ("f64", "i32", "2.5", "expected i32[], found f64[]"),
    ] {
        save(&folder, wide, value);
        write_identity(&folder, narrow);
        folder.refuses("run same.mlir -i wide.npy", &["wide.npy", "argument 0 (", expected]);
    }
}

#[test]
fn a_typed_value_takes_the_type_of_its_argument() {
    let folder = Folder::new();
    for (type_, input, expected) in [
        ("f32", "v=2.5", "2.5"),
        ("f32", "v=-3", "-3"),
        ("f32", "-0.5", "-0.5"),
        ("bf16", "0=1.5", "1.5"),
        ("1x1xf16", "v=-inf", "[[-inf]]"),
        ("i8", "v=-128", "-128"),
        ("i32", "v=1e3", "1000"),
        ("ui64", "v=18446744073709551615", "18446744073709551615"),
        ("3xi1", "v=[True,false,1]", "[true,false,true]"),
        ("2xcomplex<f32>", "v=[1-2j, 3]", "[1-2j,3+0j]"),
        ("3xf64", "v=1,-2,0.25", "[1,-2,0.25]"),
        ("1x3xf32", "v=[1. 2. 3.]", "[[1,2,3]]"),
        ("2x2xi32", "v=((1, 2), (3, 4),)", "[[1,2],[3,4]]"),
    ] {
        assert_eq!(printed(&folder, type_, input), expected);
    }
    assert_eq!(folder.run("run layer.mlir -i weights.safetensors -i x=[10,1] --freeze x"), LAYER);
    folder.write("7", folder.read("x.npy"));
    assert_eq!(printed(&folder, "2xf32", "v=7"), "[10,1]");
}

#[test]
fn a_typed_value_that_does_not_fit_is_refused() {
    let folder = Folder::new();
    for (type_, value, expected) in [
        ("2xui8", "[1,256]", "element [1] is 256, which does not fit in u8"),
        ("ui32", "-1", "does not fit in u32"),
        ("i32", "2.5", "not a whole number"),
        ("i64", "9007199254740993.0", "written out in digits"),
        ("f16", "70000", "does not fit in f16"),
        ("f64", "1e999", "does not fit in f64"),
        ("i1", "2", "not true or false"),
        ("f32", "true", "not a real number"),
        ("f32", "2,5", "expected f32[], found a list of shape [2]"),
        ("3xf32", "0", "found one value"),
        ("2x3xf32", "[[1,2],[3,4],[5,6]]", "found a list of shape [3, 2]"),
        ("2x2xf32", "[[1,2,3],[4]]", "rows differ"),
        ("2xf32", "[1,,2]", "a value is missing"),
        ("2xf32", "[1,2", "brackets"),
    ] {
        write_identity(&folder, type_);
        folder.refuses(&format!("run same.mlir -i v={value}"), &["argument 0 (v: ", expected]);
    }
    folder.refuses("run same.mlir -i v=", &["expected a file or a value"]);
    folder.refuses("run same.mlir -i v=1.npy", &["cannot read 1.npy"]);
}

#[test]
fn text_and_objects_in_an_archive_matter_only_where_an_argument_needs_them() {
    let folder = Folder::new();
    for inputs in ["labelled.npz", "labelled_in_order.npz"] {
        let output = folder.command(&format!("run layer.mlir -i {inputs}")).output().unwrap();
        assert_eq!((&*output.stdout, &*output.stderr), (LAYER.as_bytes(), &b""[..]));
    }
    write_identity(&folder, "f32");
    folder.refuses("run same.mlir -i labelled.npz", &["v in labelled.npz", "argument 0 (v: f32[])", "<U3"]);
    assert!(folder.run("run same.mlir -i labelled.npz -i v=2").ends_with("\n2\n"));
}
