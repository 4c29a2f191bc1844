//! Rules about the source tree and the manual that no compiler checks.

use std::fs;
use std::path::{Path, PathBuf};

/// Each module of the library may use only those before it.
const LAYERS: [&str; 11] =
    ["sync", "graph", "sched", "tensor", "plan", "codegen", "thunk", "ir", "import", "compiler", "runtime"];

/// Earlier layers that a layer knows nothing of, as the architecture page says.
const STRANGERS: [(&str, &[&str]); 7] = [
    ("graph", &["sync"]),
    ("tensor", &["sync", "graph", "sched"]),
    ("plan", &["sync", "graph", "sched"]),
    ("codegen", &["sync", "graph", "sched"]),
    ("ir", &["sync", "sched", "codegen", "thunk"]),
    ("import", &["sync", "sched", "codegen", "thunk"]),
    ("compiler", &["sync", "sched", "thunk"]),
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { files(&path, extension) } else { vec![path] };
    paths.flat_map(within).filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// The first name of each path that starts with `crate::`, outside comments and unit tests.
fn names_from_root(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name = |path: &str| path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(first_name).collect(),
        None => vec![first_name(rest)],
    };
    code.split("crate::").skip(1).flat_map(names).filter(|name: &String| !name.is_empty()).collect()
}

/// Errors and limits are told in a plan's diagnostics, and a plan is held to limits, so the three are one layer.
fn layer_of(name: &str) -> &str {
    match name {
        "error" | "Error" | "ErrorKind" | "Message" | "limits" | "Limit" | "Limits" => "plan",
        module => module,
    }
}

/// Whether `module` may name this module, or this item that the crate's root exports.
fn may_use(module: &str, name: &str) -> bool {
    // An error can hold a run's or a pool's, and loom's models reach one switch of `sync` through the pool.
    if [("error", "sched"), ("sync", "Pool")].contains(&(module, name)) {
        return true;
    }
    let (layer, used) = (layer_of(module), layer_of(name));
    let rank = |layer: &str| LAYERS.iter().position(|&known| known == layer);
    let is_stranger = STRANGERS.iter().any(|(who, strangers)| *who == layer && strangers.contains(&used));
    let own = rank(layer).unwrap_or_else(|| panic!("src/{module} is not among the layers"));
    // Only the last layer may take the root's other exports, which would hide where they come from.
    !is_stranger && rank(used).unwrap_or(LAYERS.len() - 1) <= own
}

#[test]
fn each_layer_uses_only_earlier_ones() {
    assert_eq!(
        names_from_root("use crate::{Error, ir};\n// crate::no\nlet x = crate::plan::f();"),
        ["Error", "ir", "plan"]
    );
    assert!(may_use("thunk", "Error") && !may_use("sched", "tensor") && !may_use("ir", "Program"));

    let (source, mut faults) = (root().join("src"), Vec::new());
    for path in files(&source, "rs") {
        let inside = path.strip_prefix(&source).unwrap().with_extension("");
        let parts: Vec<_> = inside.iter().map(|part| part.to_str().unwrap()).collect();
        if !["lib", "manual"].contains(&parts[0]) && !parts.contains(&"tests") {
            let names = names_from_root(&fs::read_to_string(&path).unwrap());
            let wrong = names.iter().filter(|name| !may_use(parts[0], name));
            faults.extend(wrong.map(|name| format!("{} uses crate::{name}", inside.display())));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn pages() -> Vec<(PathBuf, String)> {
    let paths = files(&root().join("docs"), "md").into_iter().chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_page_is_in_the_index_and_its_rust_is_tested() {
    let [index, tested] =
        ["docs/README.md", "src/manual.rs"].map(|path| fs::read_to_string(root().join(path)).unwrap());
    for (path, text) in pages() {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || index.contains(&format!("({name})")), "docs/README.md does not list {name}");
        assert!(!text.contains("```rust") || tested.contains(&format!("/{name}\"")), "src/manual.rs lacks {name}");
        assert!(!text.contains("```rust,ignore"), "{name} has an example that is not compiled");
    }
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect::<String>()
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{} links to {link}", page.display());
        }
    }
}
