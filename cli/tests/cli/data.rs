//! Reading, binding and writing arrays.

use std::fs::File;
use std::io::Read;

use crate::{Folder, LAYER};

/// Each array of an archive: its type, its shape and its bytes in row-major order.
fn arrays(folder: &Folder, name: &str) -> Vec<(String, Vec<u64>, Vec<u8>)> {
    let mut archive = zip::ZipArchive::new(File::open(folder.path(name)).unwrap()).unwrap();
    let array = |number| {
        let (mut entry, mut bytes) = (archive.by_name(&format!("arr_{number}.npy")).unwrap(), Vec::new());
        let header = npyz::NpyHeader::from_reader(&mut entry).unwrap();
        assert_eq!(header.order(), npyz::Order::C);
        entry.read_to_end(&mut bytes).unwrap();
        (header.dtype().descr().replace("<V", "|V"), header.shape().to_vec(), bytes)
    };
    (0..zip::ZipArchive::new(File::open(folder.path(name)).unwrap()).unwrap().len()).map(array).collect()
}

#[test]
fn arguments_bind_by_position_or_by_name_from_any_format() {
    let folder = Folder::new();
    folder.write("no extension", folder.read("ordered.npz"));
    assert_eq!(folder.command("run layer.mlir -i").arg("no extension").output().unwrap().stdout, LAYER.as_bytes());
    for inputs in ["ordered.npz", "awkward.npz", "named.npz", "x.npy -i weights.safetensors"] {
        assert_eq!(folder.run(&format!("run layer.mlir -i {inputs}")), LAYER);
    }
    for key in ["x", "2"] {
        assert_eq!(folder.run(&format!("run layer.mlir -i weights.safetensors -i {key}=x.npy")), LAYER);
    }
}

#[test]
fn every_type_is_written_as_numpy_wrote_it() {
    let folder = Folder::new();
    assert_eq!(folder.run("run types.mlir -i types.npz -o out.npz"), "");
    assert_eq!(arrays(&folder, "out.npz"), arrays(&folder, "types.npz"));
    let printed = folder.run("run types.mlir -i out.npz");
    assert!(
        ["[[false,  true,  true],", "[3+0j, 4+0j, 5+0j]]", "i32[]\n-7\n"].iter().all(|part| printed.contains(part))
    );
    folder.refuses("run types.mlir -i types.npz -o out.npy", &["17 results"]);
    folder.refuses("run types.mlir -i types.npz -o out.safetensors", &["result 14, complex128[2,3]"]);

    folder.write("same.mlir", "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> { return %x : tensor<3xf32> }");
    for file in ["y.npy", "y.safetensors"] {
        folder.run(&format!("run layer.mlir -i ordered.npz -o {file}"));
        assert_eq!(folder.run(&format!("run same.mlir -i {file}")), LAYER.replace(" (y)", ""));
    }
}

#[test]
fn opaque_bytes_take_the_small_type_of_their_argument() {
    let folder = Folder::new();
    let says = |command: &str, parts: [&str; 3]| {
        let printed = folder.run(command).replace(' ', "");
        assert!(parts.iter().all(|part| printed.contains(part)), "{printed}");
    };
    says("run small.mlir -i small.npz", ["i4[2]\n[2,-6]", "f8e4m3fn[2]\n[3,-6]", "f8e5m2[2]\n[3,-6]"]);
    folder.run("run small.mlir -i small.npz -o twice.npz");
    says("run small.mlir -i twice.npz", ["i4[2]\n[4,4]", "f8e4m3fn[2]\n[6,-12]", "f8e5m2[2]\n[6,-12]"]);
    says("run small.mlir -i [-1,3] -i [1.1,0] -i [inf,1]", ["[-2,6]", "[2.25,0]", "[inf,2]"]);
    folder.refuses("run small.mlir -i [8,0] -i [0,0] -i [0,0]", &["does not fit in i4"]);
    folder.refuses("run small.mlir -i [0,0] -i [500,0] -i [0,0]", &["does not fit in f8e4m3fn"]);
    folder.refuses("run layer.mlir -i small.npz", &["expected f32", "V1"]);
}

#[test]
fn linear_algebra_gives_the_results_of_jax() {
    let folder = Folder::new();
    folder.run("run linalg.mlirbc -i linalg.npz -o out.npz");
    let (found, expected) = (arrays(&folder, "out.npz"), arrays(&folder, "linalg.expected.npz"));
    assert_eq!(found.len(), expected.len());
    for (number, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_eq!((&found.0, &found.1), (&expected.0, &expected.1));
        let [a, b] =
            [found, expected].map(|array| array.2.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
        let close =
            if found.0.contains('i') { found == expected } else { a.zip(b).all(|(a, b)| (a - b).abs() < 1e-10) };
        assert!(close, "result {number}");
    }
}

#[test]
fn arguments_that_do_not_fit_are_named() {
    let folder = Folder::new();
    let refuses = |inputs: &str, expected| folder.refuses(&format!("run layer.mlir{inputs}"), expected);
    refuses("", &["--inputs has no value for argument 0 (params['w']: f32[2,3])"]);
    refuses(" -i x.npy", &["expected 3", "found 1", "keep_unused=True"]);
    refuses(" -i weights.safetensors", &["no value for argument 2 (x: f32[2])"]);
    refuses(" -i x.npy -i x.npy -i x.npy", &["x.npy", "argument 0", "f32[2,3]", "f32[2]"]);
    refuses(" -i named.npz -i x=x.npy", &["argument 2 is given twice"]);
    refuses(" -i named.npz -i x.npy", &["x.npy has no argument left"]);
    refuses(" -i z=x.npy", &["z=x.npy", "params['b']"]);
    refuses(" -i x=named.npz", &["expected one array, found 3"]);
    folder
        .refuses("run types.mlir -i named.npz", &["no argument matches x in named.npz", "does not name its arguments"]);
}

#[test]
fn files_that_cannot_be_read_say_why() {
    let folder = Folder::new();
    let refuses = |contents: &[u8], expected| {
        folder.write("bad", contents);
        folder.refuses("run layer.mlir -i bad", &["cannot read bad", expected]);
    };
    folder.refuses("run layer.mlir -i missing.npz", &["cannot read missing.npz"]);
    refuses(b"", "empty");
    refuses(b"1.0, 2.0\n3.0, 4.0\n", "not a .npy, .npz or .safetensors file");
    refuses(&folder.read("text.npy"), "<U1");
    refuses(&folder.read("pickled.npy"), "pickled");
    refuses(&folder.read("x.npy").repeat(2), "follow the array");
    for name in ["x.npy", "ordered.npz", "weights.safetensors"] {
        let whole = folder.read(name);
        [20, whole.len() - 3].into_iter().for_each(|len| refuses(&whole[..len], "truncated"));
    }
    let mut flipped = folder.read("ordered.npz");
    let six = flipped.windows(4).position(|bytes| bytes == 6_f32.to_le_bytes()).unwrap();
    flipped[six] ^= 1;
    refuses(&flipped, "arr_0 is damaged");
    let claiming = |shape: &str| {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n");
        [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat()
    };
    refuses(&claiming("(1000000000000,)"), "truncated");
    refuses(&claiming("(1000000000, 1000000000)"), "too large");
    refuses(&claiming(&"(".repeat(4000)), "damaged");
}
