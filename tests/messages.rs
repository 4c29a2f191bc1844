//! What the compiler tells a user about the usual slips in a closure graph. Doctests can check only that they fail.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// The compiler's errors for statements that have a `graph` and its `buffer`.
fn errors(statements: &str) -> Vec<String> {
    let test = std::env::current_exe().unwrap();
    let folder = test.parent().unwrap();
    let is_library = |name: &str| name.starts_with("libthunkrt-") && name.ends_with(".rlib");
    let files = folder.read_dir().unwrap().map(Result::unwrap);
    // There is one for each set of features, and any will do that was built from today's source.
    let library = files
        .filter(|file| is_library(&file.file_name().to_string_lossy()))
        .max_by_key(|file| file.metadata().unwrap().modified().unwrap())
        .unwrap();
    let mut compiler = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=short"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR"), "-L"])
        .arg(folder)
        .arg(format!("--extern=thunkrt={}", library.path().display()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let parameters = "graph: &mut thunkrt::tasks::TaskGraph<'_>, buffer: thunkrt::tasks::Buffer<f32>";
    write!(compiler.stdin.take().unwrap(), "pub fn slip({parameters}) {{ {statements} }}").unwrap();
    let output = String::from_utf8(compiler.wait_with_output().unwrap().stderr).unwrap();
    output.lines().filter_map(|line| Some(line.split_once("error[")?.1.to_owned())).collect()
}

#[test]
fn the_first_error_says_what_to_do() {
    assert_eq!(errors("graph.task(\"\", buffer.read(), |_, _| ());"), [""; 0]);
    let forgot = "does not say how the task uses it: call `.read()` or `.write()` on each buffer here";
    let slips = [
        ("graph.task(\"\", buffer, |view, _| drop(view[0]));", forgot),
        ("graph.task(\"\", &buffer, |view, _| drop(view[0]));", forgot),
        ("graph.task(\"\", (buffer, buffer.write()), |(from, to), _| to[0] = from[0]);", forgot),
        ("graph.task(\"\", vec![buffer], |views, _| drop(views.count()));", forgot),
        ("graph.deferred_task(\"\", buffer, |handle, _| handle.complete());", forgot),
        ("graph.group_if(\"\", buffer, |view, _| view[0] > 0.0, |_| ());", forgot),
        ("graph.task(\"\", buffer.read(), |view, _| view[0]);", "a task cannot return `f32`"),
        ("graph.group_while(\"\", (), |(), _| (), |_| ());", "a group's condition cannot return `()`"),
        ("graph.input::<u8>(\"\", 1).write();", "an input cannot be written"),
    ];
    for (slip, advice) in slips {
        let errors = errors(slip);
        assert!(errors.first().is_some_and(|first| first.contains(advice)), "{slip}\n{errors:#?}");
    }
}
