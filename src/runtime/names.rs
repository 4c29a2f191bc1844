//! Finds ports by name. A name is a path into a tree of arguments or results, as [`Key::Name`] describes.

#![forbid(unsafe_code)]

use super::{Key, Port};
use crate::{Error, ErrorKind};

/// An error lists no more ports than this.
const LISTED_PORTS: usize = 40;

/// A port that is in a tree of arguments or results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf<'a> {
    index: usize,
    path: Vec<&'a str>,
}

impl<'a> Leaf<'a> {
    /// The position in the signature.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The keys, fields and positions that lead to it from the tree: `dense` and `w` for `params['dense'].w` in `params`.
    pub fn path(&self) -> &[&'a str] {
        &self.path
    }
}

/// JAX writes `params['dense'].w` where a checkpoint has `params.dense.w` or `params/dense/w`.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split(['[', ']', '\'', '"', '.', '/']).filter(|part| !part.is_empty())
}

/// What a wanted name leaves out at the start of a port's.
#[derive(Clone, Copy)]
enum Omitted {
    Nothing,
    /// The name of a Python parameter, or `result`.
    Root,
    /// Also the positions in tuples that follow it.
    RootAndPositions,
}

/// A port whose name continues a wanted one.
#[derive(Clone, Copy)]
struct Match<'a> {
    index: usize,
    name: &'a str,
    /// How many of the name's parts come before the wanted ones, and how many up to the last of them.
    start: usize,
    end: usize,
}

impl<'a> Match<'a> {
    fn new(index: usize, name: &'a str, wanted: &str, omitted: Omitted) -> Option<Self> {
        let start = match omitted {
            Omitted::Nothing => 0,
            Omitted::Root => 1,
            Omitted::RootAndPositions => {
                1 + parts(name).skip(1).take_while(|part| part.parse::<usize>().is_ok()).count()
            }
        };
        let (mut rest, mut end) = (parts(name).skip(start), start);
        for part in parts(wanted) {
            rest.next().filter(|&found| found == part)?;
            end += 1;
        }
        (end > start).then_some(Self { index, name, start, end })
    }

    fn path(self) -> impl Iterator<Item = &'a str> {
        parts(self.name).skip(self.end)
    }

    fn is_in_tree_of(self, other: Self) -> bool {
        let both_inside = self.path().next().is_some() && other.path().next().is_some();
        both_inside && parts(self.name).take(self.start).eq(parts(other.name).take(other.start))
    }
}

/// Calls `visit` with each port that a key means, which is one at least. Only an error allocates.
fn visit<'a>(side: &str, ports: &'a [Port], key: Key<'_>, mut visit: impl FnMut(Match<'a>)) -> Result<(), Error> {
    let not_found = |problem| Error::new(ErrorKind::NotFound, format!("{problem}: the program has {}", list(ports)));
    let named = || ports.iter().enumerate().filter_map(|(index, port)| Some((index, port.name()?)));
    let index = match key {
        Key::Index(index) => index,
        Key::Name(wanted) => {
            let mut exact = named().filter(|&(_, name)| name == wanted);
            match (exact.next(), exact.next(), wanted.parse()) {
                (Some(_), Some(_), _) => {
                    return Err(not_found(format!("several {side}s are named `{wanted}`, so use a position")));
                }
                (Some((index, _)), None, _) | (None, _, Ok(index)) => index,
                (None, _, Err(_)) => {
                    for omitted in [Omitted::Nothing, Omitted::Root, Omitted::RootAndPositions] {
                        let mut found = named().filter_map(|(index, name)| Match::new(index, name, wanted, omitted));
                        let Some(first) = found.next() else { continue };
                        visit(first);
                        for other in found {
                            if !other.is_in_tree_of(first) {
                                let (first, other) = (first.name, other.name);
                                return Err(Error::argument(format!("`{wanted}` could mean {first} or {other}")));
                            }
                            visit(other);
                        }
                        return Ok(());
                    }
                    let reason = match named().next() {
                        Some(_) => "",
                        None => ", as this export has no names (jax.export keeps them)",
                    };
                    return Err(not_found(format!("there is no {side} named `{wanted}`{reason}")));
                }
            }
        }
    };
    if index >= ports.len() {
        return Err(not_found(format!("there is no {side} {index}")));
    }
    visit(Match { index, name: "", start: 0, end: 0 });
    Ok(())
}

/// The one port that a key means. `side` is what messages call the ports.
#[inline]
pub(super) fn find(side: &str, ports: &[Port], key: Key<'_>) -> Result<usize, Error> {
    match key {
        Key::Index(index) if index < ports.len() => Ok(index),
        _ => search(side, ports, key),
    }
}

fn search(side: &str, ports: &[Port], key: Key<'_>) -> Result<usize, Error> {
    let mut first = None;
    visit(side, ports, key, |found| first = first.or(Some(found)))?;
    let first = first.expect("a key means a port, or is an error");
    match key {
        Key::Name(wanted) if first.path().next().is_some() => Err(Error::new(
            ErrorKind::NotFound,
            format!("`{wanted}` is a tree of {side}s: name one of them, such as {}", first.name),
        )),
        _ => Ok(first.index),
    }
}

/// Every port that a key means, in order.
pub(super) fn tree<'a>(side: &str, ports: &'a [Port], key: Key<'_>) -> Result<Vec<Leaf<'a>>, Error> {
    let mut leaves = Vec::new();
    visit(side, ports, key, |found| leaves.push(Leaf { index: found.index, path: found.path().collect() }))?;
    Ok(leaves)
}

pub(super) fn list(ports: &[Port]) -> String {
    let mut items: Vec<_> = ports.iter().take(LISTED_PORTS).map(Port::to_string).collect();
    if ports.len() > LISTED_PORTS {
        items.push(format!("and {} more", ports.len() - LISTED_PORTS));
    }
    format!("({})", items.join(", "))
}

#[cfg(test)]
mod tests {
    use crate::Signature;
    use crate::tensor::{ElementType, Shape};

    fn signature(inputs: &[&str], outputs: &[&str]) -> Signature {
        let port = |name: &&str| (Some((*name).to_owned()), Shape::scalar(ElementType::F32));
        Signature::new(inputs.iter().map(port), outputs.iter().map(port))
    }

    #[test]
    fn a_port_answers_to_the_forms_of_its_path() {
        let inputs = ["params['dense'].w", "params['dense'].b", "other['dense'].b", "w", "x.1", "0"];
        let signature = signature(&inputs, &["result[0]['action']", "result[1]"]);
        for (name, index) in [("params.dense.w", 0), ("dense/w", 0), ("other.dense.b", 2), ("w", 3), ("1", 1), ("0", 5)]
        {
            assert_eq!(signature.input_index(name).unwrap(), index, "{name}");
        }
        assert_eq!(["action", "0.action", "result.1"].map(|name| signature.output_index(name).unwrap()), [0, 0, 1]);
        let error = |name| signature.input_index(name).unwrap_err().to_string();
        assert_eq!(error("dense.b"), "`dense.b` could mean params['dense'].b or other['dense'].b");
        assert_eq!(error("other"), "`other` is a tree of arguments: name one of them, such as other['dense'].b");
        for name in ["b", "param", "", "[]"] {
            assert!(error(name).starts_with("there is no argument named"), "{name}");
        }
    }

    #[test]
    fn a_tree_has_the_leaves_under_its_name() {
        let signature = signature(&["p['a'][0]", "x", "p['a'][1]", "p['ab']", "q['c'].u", "r['c'].v"], &[]);
        let leaves = |name| {
            let tree = signature.input_tree(name).unwrap();
            tree.iter().map(|leaf| format!("{}:{}", leaf.index(), leaf.path().join("."))).collect::<Vec<_>>()
        };
        assert_eq!(leaves("p"), ["0:a.0", "2:a.1", "3:ab"]);
        assert_eq!(leaves("a"), ["0:0", "2:1"]);
        assert_eq!(leaves("x"), ["1:"]);
        assert!(signature.input_tree("c").unwrap_err().to_string().contains("could mean"));
    }

    #[test]
    fn trees_are_fed_back_by_their_paths() {
        let outputs = ["result[0].unread", "result[0].q", "result[0].v", "result[1].q"];
        let signature = signature(&["data.v", "data.q", "x"], &outputs);
        assert_eq!(signature.feeds("result[0]", "data").unwrap(), [(2, 0), (1, 1)]);
        assert_eq!(signature.feeds(3, "x").unwrap(), [(3, 2)]);
        let error = |output, input| signature.feeds(output, input).unwrap_err().to_string();
        assert_eq!(
            error("result[1]", "data"),
            "argument 0 (data.v) has no counterpart in the tree of result 3 (result[1].q)"
        );
        assert!(error("result[0]", "x").contains("no counterpart"));
    }
}
