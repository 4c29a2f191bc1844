//! What each phase makes of a program. A test is one `.mlir` file, in the folder of the phase that it is about.
//!
//! After its program, a file has a line `// after PHASE` for each phase to check, and then the lines expected, as
//! comments. `THUNKRT_BLESS=1 cargo test --test passes` writes those lines afresh: read the difference before committing it.
#![cfg(feature = "compiler")]

use std::fs;
use std::path::{Path, PathBuf};

use thunkrt::compile::PhaseCompiler;
use thunkrt::{CompileOptions, Program};

const HEADING: &str = "// after ";

fn test_files() -> Vec<PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes")).filter(|path| path.is_dir());
    folders.flat_map(|folder| entries(&folder)).collect()
}

/// A test file, with what the phases print now in place of the lines that it expects.
fn refreshed(file: &str) -> Result<String, String> {
    let source = file[..file.find(&format!("\n{HEADING}")).ok_or("it names no phase to check")?].trim_end();
    let mut program = Program::parse(source.as_bytes()).map_err(|error| error.to_string())?;
    let (compiler, mut text) = (PhaseCompiler::standard(), format!("{source}\n"));
    let mut phases = compiler.phase_names();
    for wanted in file.lines().filter_map(|line| line.strip_prefix(HEADING)) {
        let last =
            phases.iter().position(|&phase| phase == wanted).ok_or(format!("no phase `{wanted}` is left to run"))?;
        let next: Vec<&str> = phases.drain(..=last).collect();
        program = compiler.run(program, &next, &CompileOptions::new()).map_err(|error| error.to_string())?;
        text += &format!("\n{HEADING}{wanted}\n");
        for line in program.to_string().lines().filter(|line| !line.is_empty()) {
            text += &format!("//   {line}\n");
        }
    }
    Ok(text)
}

#[test]
fn each_phase_prints_the_lines_that_its_files_expect() {
    let mut faults = Vec::new();
    for path in test_files() {
        let file = fs::read_to_string(&path).unwrap();
        match refreshed(&file) {
            Ok(text) if text.lines().eq(file.lines()) => {}
            Ok(text) if std::env::var_os("THUNKRT_BLESS").is_some() => fs::write(&path, text).unwrap(),
            Ok(text) => {
                let line = 1 + text.lines().zip(file.lines()).take_while(|(found, expected)| found == expected).count();
                faults.push(format!("{}:{line}: from here on it differs from\n{text}", path.display()));
            }
            Err(error) => faults.push(format!("{}: {error}", path.display())),
        }
    }
    assert!(faults.is_empty(), "{}\nTHUNKRT_BLESS=1 accepts what the phases print now.", faults.join("\n"));
}

#[test]
fn every_phase_has_a_file() {
    let files = test_files();
    for phase in PhaseCompiler::standard().phase_names() {
        assert!(files.iter().any(|path| path.parent().unwrap().ends_with(phase)), "tests/passes/{phase} is empty");
    }
}
