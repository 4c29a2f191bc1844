//! What is too large is refused with a message, by a process that has little memory and time.
#![cfg(target_os = "linux")]

use std::io::{Cursor, Write};
use std::process::{Command, Output};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::Folder;

impl Folder {
    /// As [`Self::refuses`], in 256 MiB of address space. The timeout only keeps a failure from hanging the tests.
    #[track_caller]
    fn refuses_in_little_memory(&self, arguments: &str, expected: &[&str]) {
        let script = format!("ulimit -v 262144 && exec timeout 600 \"$0\" {arguments}");
        let mut shell = Command::new("sh");
        shell.current_dir(self.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_thunkrt")]);
        // No worker's stack fits, so the failure does not depend on which allocation happens to come last.
        shell.env("RUST_MIN_STACK", "1000000000");
        let Output { status, stderr, .. } = shell.output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        assert_eq!(status.code(), Some(1), "{arguments}: {message}");
        assert!(expected.iter().all(|part| message.contains(part)), "{arguments}: {message}");
    }

    /// Writes `big.mlir`, whose body makes `%y` of `%x`.
    fn write_program(&self, from: &str, body: &str, to: &str) {
        let [from, to] = [from, to].map(|type_| format!("tensor<{type_}>"));
        let body = body.replace("FROM", &from).replace("TO", &to);
        self.write("big.mlir", format!("func.func @main(%x: {from}) -> {to} {{\n{body}\nreturn %y : {to}\n}}"));
    }

    fn write_broadcast(&self, to: &str) {
        self.write_program("f32", "%y = stablehlo.broadcast_in_dim %x, dims = [] : (FROM) -> TO", to);
    }
}

fn npy_header(shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n");
    [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat()
}

#[test]
fn a_program_past_a_limit_says_how_to_raise_it() {
    let folder = Folder::new();
    folder.write_broadcast("1000000x1000000xf32");
    folder
        .refuses_in_little_memory("inspect big.mlir", &["big.mlir:2:1", "tensor-bytes=16GiB", "--limit tensor-bytes="]);
    folder.refuses_in_little_memory("inspect big.mlir --limit tensor-bytes=4TiB", &["arena-bytes=64GiB"]);
    folder.run("compile big.mlir --limit tensor-bytes=4TiB --limit arena-bytes=4TiB -o big.thunkrt");
    folder.refuses_in_little_memory("bench big.thunkrt -t 1", &["tensor-bytes=16GiB"]);
    let raised =
        folder.command("inspect big.thunkrt").env("THUNKRT_LIMITS", "tensor-bytes=4TiB,arena-bytes=4TiB").output();
    assert!(raised.unwrap().status.success());
    folder.refuses("inspect layer.mlir --limit depth=3", &["--limit", "no limit `depth`"]);

    folder.write_broadcast(&format!("{}f32", "1x".repeat(33)));
    folder.refuses_in_little_memory("inspect big.mlir", &["rank=32"]);
    let calls = |len, times| {
        let call = |n: usize| format!("call @f{}() : () -> ()\n", n + 1).repeat(if n < len { times } else { 0 });
        let functions: String = (0..=len).map(|n| format!("func.func @f{n}() {{ {} return }}\n", call(n))).collect();
        folder.write("big.mlir", functions.replace("@f0(", "@main("));
    };
    calls(101, 1);
    folder.refuses_in_little_memory("inspect big.mlir", &["nesting=100"]);
    calls(90, 2);
    folder.refuses_in_little_memory("inspect big.mlir", &["operations=4194304"]);
}

#[test]
fn running_out_of_memory_or_threads_is_an_error() {
    let folder = Folder::new();
    folder.write_broadcast("1000000000xf32");
    folder.refuses_in_little_memory("bench big.mlir -t 1", &["out of memory"]);
    folder.refuses_in_little_memory("run layer.mlir -i ordered.npz -t 2", &["cannot start a worker"]);

    let fft = "%y = stablehlo.fft %x, type = FFT, length = [50000017] : (FROM) -> TO";
    folder.write_program("50000017xcomplex<f32>", fft, "50000017xcomplex<f32>");
    folder.refuses_in_little_memory("inspect big.mlir", &["out of memory"]);

    // Folding stores the left operand, which a run would too.
    let folded = "%0 = stablehlo.iota dim = 0 : tensor<10000x10000xf32>
        %1 = stablehlo.iota dim = 0 : TO
        %y = stablehlo.dot %0, %1 : (tensor<10000x10000xf32>, TO) -> TO";
    folder.write_program("f32", folded, "10000x2xf32");
    folder.refuses_in_little_memory("inspect big.mlir", &["big.mlir", "out of memory"]);

    // A file with a hole takes no room on disk.
    folder.write("big.npy", npy_header("(1000000000,)"));
    let file = std::fs::File::options().append(true).open(folder.path("big.npy")).unwrap();
    file.set_len(file.metadata().unwrap().len() + 1_000_000_000).unwrap();
    folder.refuses_in_little_memory("run layer.mlir -i big.npy", &["big.npy", "out of memory"]);
    folder.refuses_in_little_memory("inspect big.npy", &["big.npy", "out of memory"]);
}

#[test]
fn data_files_are_held_to_the_limits() {
    let folder = Folder::new();
    folder.write("big.npy", npy_header("(4294967296, 0x100000000, 4)"));
    folder.refuses_in_little_memory("run layer.mlir -i big.npy", &["too large"]);
    folder.write("big.npy", [npy_header(&format!("({})", "1,".repeat(33))), vec![0]].concat());
    folder.refuses_in_little_memory("run layer.mlir -i big.npy", &["big.npy", "rank=32"]);
    let header = r#"{"w":{"dtype":"U8","shape":[2048],"data_offsets":[0,2048]}}"#;
    folder.write("big.safetensors", [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 2048]].concat());
    folder.refuses("run layer.mlir -i big.safetensors --limit tensor-bytes=1KiB", &["w: ", "tensor-bytes=1KiB"]);

    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["arr_0.npy", "arr_1.npy"] {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(&[npy_header("(600000,)"), vec![0; 600_000]].concat()).unwrap();
    }
    let mut bomb = archive.finish().unwrap().into_inner();
    folder.write("bomb.npz", &bomb);
    folder.refuses("run layer.mlir -i bomb.npz --limit decompressed-bytes=1MiB", &["decompressed-bytes=1MiB"]);
    // The directory may claim any size.
    let entries: Vec<_> = (0..bomb.len()).filter(|&start| bomb[start..].starts_with(b"PK\x01\x02")).collect();
    for (claimed, expected) in [(4_000_000_000_u32, "decompressed-bytes=4GiB"), (1_000_000_000, "cannot fit")] {
        entries.iter().for_each(|entry| bomb[entry + 24..][..4].copy_from_slice(&claimed.to_le_bytes()));
        folder.write("bomb.npz", &bomb);
        folder.refuses_in_little_memory("run layer.mlir -i bomb.npz", &[expected]);
    }
}
