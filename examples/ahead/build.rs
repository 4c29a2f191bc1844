//! Compiles the policy for the target, and has the linker take the object.

use std::path::PathBuf;
use std::{env, fs};

use thunkrt::Executable;

const PROGRAM: &str = "../policy.mlir";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let object = Executable::load(PROGRAM)?.to_object("policy", &env::var("TARGET")?)?;
    let path = PathBuf::from(env::var("OUT_DIR")?).join("policy.o");
    fs::write(&path, object.bytes())?;
    println!("cargo::rustc-link-arg={}", path.display());
    println!("cargo::rerun-if-changed={PROGRAM}");
    Ok(())
}
