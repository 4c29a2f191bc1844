//! Rules about the source tree and the manual that no compiler checks.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Each module of the library may use only those before it.
const LAYERS: [&str; 14] = [
    "stack",
    "sync",
    "graph",
    "sched",
    "tensor",
    "diagnostic",
    "ops",
    "plan",
    "codegen",
    "thunk",
    "ir",
    "import",
    "compiler",
    "runtime",
];

/// Earlier layers that a layer knows nothing of, as the architecture page says.
const STRANGERS: [(&str, &[&str]); 8] = [
    ("graph", &["sync"]),
    ("tensor", &["sync", "graph", "sched"]),
    ("ops", &["sync", "graph", "sched"]),
    ("plan", &["sync", "graph", "sched"]),
    ("codegen", &["sync", "graph", "sched"]),
    ("ir", &["sync", "sched", "plan", "codegen", "thunk"]),
    ("import", &["sync", "sched", "plan", "codegen", "thunk"]),
    ("compiler", &["sync", "sched", "codegen", "thunk"]),
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { files(&path, extension) } else { vec![path] };
    paths.flat_map(within).filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// A file's code on one line, without its comments and its unit tests.
fn code_of(source: &str) -> String {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join(" ")
}

/// The first name of the path that `text` starts with, or of each path in the braces that it starts with.
fn first_names(text: &str) -> Vec<&str> {
    let name_at = |start: usize| {
        let rest = text[start..].trim_start();
        rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|name| !name.is_empty())
    };
    if !text.starts_with('{') {
        return name_at(0).into_iter().collect();
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (position, character) in text.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            break;
        }
        if depth == 1 && matches!(character, '{' | ',') {
            names.extend(name_at(position + 1));
        }
    }
    names
}

/// What the code of a module that is `depth` levels deep names in the crate's root, by `crate::` or by `super::`.
fn names_from_root(code: &str, depth: usize) -> Vec<&str> {
    let upwards = "super::".repeat(depth);
    code.split("crate::").skip(1).chain(code.split(&upwards[..]).skip(1)).flat_map(first_names).collect()
}

/// For each item that the crate's root exports, the module that it comes from.
fn exports() -> HashMap<String, String> {
    let code = code_of(&fs::read_to_string(root().join("src/lib.rs")).unwrap());
    let mut homes = HashMap::new();
    for export in code.split("pub use ").skip(1) {
        let (module, items) = export.split_once("::").unwrap();
        homes.extend(first_names(items).into_iter().map(|item| (item.to_owned(), module.to_owned())));
    }
    homes
}

fn may_use(layer: &str, used: &str) -> bool {
    let rank = |name: &str| LAYERS.iter().position(|&known| known == name).unwrap();
    let is_stranger = STRANGERS.iter().any(|(who, strangers)| *who == layer && strangers.contains(&used));
    rank(used) <= rank(layer) && !is_stranger
}

#[test]
fn the_layer_test_sees_every_way_to_name_another_layer() {
    let code =
        code_of("use crate::{Error, ir::{A, B}, ops};\n// crate::no\nuse super::{a, b};\nsuper::super::plan::f();");
    assert_eq!(names_from_root(&code, 2), ["Error", "ir", "ops", "plan"]);
    assert_eq!([&exports()["Error"], &exports()["Program"]], ["diagnostic", "runtime"]);
    assert!(may_use("thunk", "plan") && !may_use("sched", "tensor") && !may_use("ir", "plan"));
}

#[test]
fn each_layer_uses_only_earlier_ones() {
    let (source, exports, mut faults) = (root().join("src"), exports(), Vec::new());
    for path in files(&source, "rs") {
        let inside = path.strip_prefix(&source).unwrap().with_extension("");
        let module: Vec<_> = inside.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        // The root is above every layer. Tests, the manual's among them, use the library as a whole.
        if ["lib", "manual"].contains(&module[0]) || module.contains(&"tests") {
            continue;
        }
        assert!(LAYERS.contains(&module[0]), "src/{} is not among the layers", module[0]);
        let code = code_of(&fs::read_to_string(&path).unwrap());
        for name in names_from_root(&code, module.len()) {
            let used = exports.get(name).map_or(name, String::as_str);
            // Any other name was reached by `super::` from a module within the file.
            if LAYERS.contains(&used) && !may_use(module[0], used) {
                faults.push(format!("{} uses crate::{name}", inside.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_architecture_page_lists_the_layers_in_their_order() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `src/"));
    assert_eq!(rows.flat_map(first_names).collect::<Vec<_>>(), LAYERS);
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
