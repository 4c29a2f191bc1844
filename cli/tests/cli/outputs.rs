//! What a command writes loses nothing, and is what its name says.

use std::fs;

use crate::Folder;

#[test]
fn a_failed_command_leaves_files_as_they_were() {
    let folder = Folder::new();
    folder.write("out.safetensors", "precious");
    let count = || fs::read_dir(folder.path("")).unwrap().count();
    let before = count();
    folder.refuses("run types.mlir -i types.npz -o out.safetensors", &["cannot write out.safetensors"]);
    folder.refuses("compile x.npy -o out.safetensors", &["x.npy"]);
    folder.refuses("run layer.mlir -i ordered.npz -o nowhere/out.npz", &["nowhere does not exist"]);
    assert_eq!((folder.read("out.safetensors"), count()), (b"precious".to_vec(), before));
}

#[test]
fn no_output_replaces_an_input_under_any_of_its_names() {
    let folder = Folder::new();
    fs::create_dir(folder.path("inner")).unwrap();
    for (input, original) in [("program", "layer.mlir"), ("weights", "weights.safetensors"), ("keyed", "x.npy")] {
        folder.write(input, folder.read(original));
    }
    for input in ["program", "weights", "keyed"] {
        let before = folder.read(input);
        let mut names = vec![input.to_owned(), format!("inner/../{input}"), format!("{input}-hard")];
        fs::hard_link(folder.path(input), folder.path(&names[2])).unwrap();
        #[cfg(unix)]
        {
            names.push(format!("inner/{input}-soft"));
            std::os::unix::fs::symlink(format!("../{input}"), folder.path(&names[3])).unwrap();
        }
        for name in &names {
            for command in ["run -o", "run --trace", "bench --trace", "compile -o", "graph -o"] {
                let arguments = format!("{command} {name} program -i weights -i x=keyed");
                folder.refuses(&arguments, &[&format!("{name} would overwrite the input {input}")]);
            }
        }
        assert_eq!(folder.read(input), before);
    }
}

#[test]
fn two_outputs_cannot_share_a_file() {
    let folder = Folder::new();
    let refuses = |outputs: &str| folder.refuses(&format!("run layer.mlir -i ordered.npz {outputs}"), &["one file"]);
    refuses("-o out --trace ./out");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("out", folder.path("link")).unwrap();
        refuses("-o link --trace out");
        folder.run("run layer.mlir -i ordered.npz -o /dev/null --trace /dev/null");
    }
    assert!(!folder.path("out").exists());
    folder.write("out", "old");
    refuses("-o out --trace ./out");
}

#[test]
fn a_file_is_not_named_as_another_format() {
    let folder = Folder::new();
    for name in ["y.csv", "y.JSON", "y.txt", "y.npz.gz", "y.mat"] {
        folder.refuses(&format!("run layer.mlir -i ordered.npz -o {name}"), &[name, ".npz"]);
        assert!(!folder.path(name).exists());
    }
    folder.refuses("graph layer.mlir -o graph.svg", &["graph.svg", ".dot"]);
    folder.refuses("bench layer.mlir --trace trace.npz", &["trace.npz", "JSON"]);
    for name in ["y", "y.zip", "y.tmp", "y.0"] {
        folder.run(&format!("run layer.mlir -i ordered.npz -o {name}"));
        assert!(folder.read(name).starts_with(b"PK"));
    }
}

#[test]
fn a_read_only_file_is_kept() {
    let folder = Folder::new();
    folder.write("kept", "precious");
    let mut permissions = fs::metadata(folder.path("kept")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path("kept"), permissions).unwrap();
    folder.refuses("graph layer.mlir -o kept", &["read-only"]);
    assert_eq!(folder.read("kept"), b"precious");
}

#[cfg(unix)]
#[test]
fn a_file_that_standard_output_appends_to_keeps_its_start() {
    let folder = Folder::new();
    folder.write("log", "earlier\n");
    let log = fs::File::options().append(true).open(folder.path("log")).unwrap();
    assert!(folder.command("graph layer.mlir -o /dev/stdout").stdout(log).status().unwrap().success());
    assert_eq!(folder.read("log"), format!("earlier\n{}", folder.run("graph layer.mlir")).as_bytes());
}
