//! The `thunkrt` binary, run as a user would run it.

mod commands;
mod data;
mod limits;
mod native_code;
mod outputs;
mod ports;
mod profile;
mod values;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// What `layer.mlir` prints for the arguments in the data files.
const LAYER: &str = "result 0 (y): f32[3]\n[14.5,   25,   35]\n";

/// A scratch copy of `tests/data`, where commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data")).unwrap().map(Result::unwrap)
        {
            if entry.path().is_file() {
                fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
            }
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_thunkrt"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    /// What a command that succeeds prints.
    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(arguments)).unwrap()
    }

    /// Checks that a command fails, without a panic, and says all of these things.
    #[track_caller]
    fn refuses(&self, arguments: &str, expected: &[&str]) {
        let Output { status, stderr, .. } = self.command(arguments).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "{arguments}: {status}: {message}");
        assert!(expected.iter().all(|part| message.contains(part)), "{arguments}: {message}");
    }
}
