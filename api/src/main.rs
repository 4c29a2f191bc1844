//! Prints the public items in a file of rustdoc's JSON, one a line. `api/snapshot` runs it.

use std::collections::HashSet;
use std::error::Error;

/// Automatic traits that are unstable, or that follow from private fields and are no part of the promise.
const UNLISTED_TRAITS: [&str; 4] = ["Freeze", "StructuralPartialEq", "Unpin", "UnwindSafe"];

/// Says nothing that the name after it does not.
const STANDARD_PATHS: [&str; 18] = [
    "alloc::boxed::",
    "alloc::string::",
    "alloc::sync::",
    "alloc::vec::",
    "core::clone::",
    "core::cmp::",
    "core::convert::",
    "core::default::",
    "core::fmt::",
    "core::hash::",
    "core::iter::traits::collect::",
    "core::iter::traits::iterator::",
    "core::marker::",
    "core::ops::function::",
    "core::ops::range::",
    "core::option::",
    "core::result::",
    "core::time::",
];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: thunkrt-api RUSTDOC.json")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;

    let is_impl = |text: &str| text.starts_with("impl") || text.starts_with("unsafe impl");
    let trait_impls = api.items().filter(|item| is_impl(&item.to_string()) && item.to_string().contains(" for "));
    let trait_impls: HashSet<_> = trait_impls.map(|item| item.id()).collect();
    for item in api.items() {
        let text = STANDARD_PATHS.iter().fold(item.to_string(), |text, path| text.replace(path, ""));
        let unlisted = match item.parent_id() {
            // The trait has fixed the signatures of its methods.
            Some(parent) if trait_impls.contains(&parent) => text.contains("fn ") && !text.starts_with("pub type"),
            _ if trait_impls.contains(&item.id()) => {
                UNLISTED_TRAITS.iter().any(|name| text.contains(&format!("{name} for ")))
            }
            _ => false,
        };
        if !unlisted {
            println!("{text}");
        }
    }
    Ok(())
}
