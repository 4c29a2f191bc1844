//! The C header of an object file.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;

use crate::runtime::{Port, Signature};

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn write(name: &str, signature: &Signature) -> String {
    let (version, prefix) = (env!("CARGO_PKG_VERSION"), name.to_ascii_uppercase());
    let inputs = positions(&format!("{prefix}_INPUT"), signature.inputs());
    let outputs = positions(&format!("{prefix}_OUTPUT"), signature.outputs());
    format!(
        r#"/* Written by thunkrt {version}, whose runtime the object needs. */

#ifndef {prefix}_OBJECT_H
#define {prefix}_OBJECT_H

#include <thunkrt.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Pass its address to thunkrt_executable_from_object. */
extern const thunkrt_object {name}_object;

#ifdef __cplusplus
}}
#endif
{inputs}{outputs}
#endif
"#
    )
}

/// A constant for the position of each port. It has the words of the port's name, or its number if those do not set it apart.
fn positions(prefix: &str, ports: &[Port]) -> String {
    let (mut text, mut taken) = (String::from("\n"), BTreeSet::new());
    for (number, port) in ports.iter().enumerate() {
        let words =
            port.name().unwrap_or("").split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut suffix = words.collect::<Vec<_>>().join("_").to_ascii_uppercase();
        if !is_identifier(&suffix) || !taken.insert(suffix.clone()) {
            suffix = number.to_string();
        }
        let note = if port.is_frozen() { ", frozen" } else { "" };
        text += &format!("#define {prefix}_{suffix} {number} /* {}{note} */\n", port.shape());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::{ElementType, Shape};

    #[test]
    fn every_port_gets_a_constant_of_its_own_whatever_its_name() {
        let names = [Some("params['w']"), Some("params.w"), None, Some("0"), Some("*/ é #x\n")];
        let ports = names.map(|name| (name.map(str::to_owned), Shape::scalar(ElementType::F32)));
        let text = positions("P", Signature::new(ports, []).inputs());
        let defined: Vec<_> = text.trim().lines().map(|line| line.split(" /* f32[] */").next().unwrap()).collect();
        assert_eq!(
            defined,
            ["#define P_PARAMS_W 0", "#define P_1 1", "#define P_2 2", "#define P_3 3", "#define P_X 4"]
        );
    }
}
