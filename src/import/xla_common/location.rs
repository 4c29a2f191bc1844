//! MLIR's locations, which give the names of arguments, the lines of the user's source, and the scopes and functions round them.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnostic::Place;

pub(in crate::import) type LocationId = u32;

#[derive(Clone, Default)]
pub(in crate::import) enum Location<'a> {
    #[default]
    Unknown,
    File {
        file: Cow<'a, str>,
        line: u64,
        column: u64,
    },
    Named(Cow<'a, str>, Option<LocationId>),
    /// The frames of a call, innermost first, or locations that were fused.
    Several(Vec<LocationId>),
}

#[derive(Default)]
pub(in crate::import) struct Locations<'a>(Vec<Location<'a>>);

impl<'a> Locations<'a> {
    pub fn add(&mut self, location: Location<'a>) -> LocationId {
        self.0.push(location);
        self.0.len() as LocationId - 1
    }

    pub fn replace(&mut self, id: LocationId, location: Location<'a>) {
        self.0[id as usize] = location;
    }

    pub fn name(&self, id: LocationId) -> Option<&str> {
        match self.0.get(id as usize)? {
            Location::Named(name, _) => Some(name),
            _ => None,
        }
    }
}

/// Tracebacks are followed this far, which also ends a cycle.
const MAX_FRAMES: usize = 256;

#[derive(Clone)]
struct SourceLine {
    text: Arc<str>,
    in_library: bool,
}

/// Finds the line of source that a location stands for, once for each location.
pub(in crate::import) struct Sources<'p> {
    locations: &'p [Location<'p>],
    /// For each location that has been looked at, its line if it has one.
    known: Vec<Option<Option<SourceLine>>>,
    stacks: FxHashMap<LocationId, Option<Arc<str>>>,
}

impl<'p> Sources<'p> {
    pub fn new(locations: &'p Locations<'p>) -> Self {
        Self { locations: &locations.0, known: vec![None; locations.0.len()], stacks: FxHashMap::default() }
    }

    /// The innermost frame in the user's own code, or else the innermost frame.
    pub fn get(&mut self, id: LocationId) -> Option<Arc<str>> {
        self.find(id, 0).map(|source| source.text)
    }

    /// JAX names an operation by its scopes and its primitive, as in `jit(main)/step/solve/mul`, round a traceback whose
    /// frames have the names of their functions. The stack is the scopes, and then the functions within the last of those.
    pub fn stack(&mut self, id: LocationId) -> Option<Arc<str>> {
        let locations = self.locations;
        let stack = self.stacks.entry(id).or_insert_with(|| {
            let (mut names, mut functions, mut pending) = (Vec::new(), Vec::new(), vec![id]);
            for _ in 0..MAX_FRAMES {
                match pending.pop().and_then(|id| locations.get(id as usize)) {
                    Some(Location::Named(name, child)) => {
                        let inner = child.and_then(|id| locations.get(id as usize));
                        if matches!(inner, Some(Location::File { .. })) && !name.contains('/') {
                            functions.extend(name.rsplit(".<locals>.").next());
                            continue;
                        }
                        names.extend(
                            name.rsplit_once('/').into_iter().flat_map(|(path, _)| path.split('/')).filter_map(scope),
                        );
                        pending.extend(child);
                    }
                    Some(Location::Several(frames)) => pending.extend(frames.iter().take(MAX_FRAMES).rev()),
                    None if pending.is_empty() => break,
                    _ => {}
                }
            }
            functions.dedup();
            let inside =
                functions.iter().position(|function| names.last() == Some(function)).unwrap_or(functions.len());
            Place::stack_of(names.iter().chain(functions[..inside].iter().rev()).copied())
        });
        stack.clone()
    }

    fn find(&mut self, id: LocationId, depth: usize) -> Option<SourceLine> {
        if let Some(known) = self.known.get(id as usize)? {
            return known.clone();
        }
        self.known[id as usize] = Some(None);
        let found = match &self.locations[id as usize] {
            Location::File { file, line, column } => Some(SourceLine {
                text: format!("{file}:{line}:{column}").into(),
                in_library: file.contains("site-packages") || file.contains("dist-packages"),
            }),
            Location::Named(_, Some(child)) if depth < MAX_FRAMES => self.find(*child, depth + 1),
            Location::Several(frames) if depth < MAX_FRAMES => {
                frames.iter().filter_map(|&frame| self.find(frame, depth + 1)).min_by_key(|source| source.in_library)
            }
            _ => None,
        };
        self.known[id as usize] = Some(found.clone());
        found
    }
}

/// A part of an operation's name, unless JAX's control flow put it there. `jit(f)` and `vmap(f)` are just `f`.
fn scope(mut part: &str) -> Option<&str> {
    while let Some(inner) = ["jit(", "vmap("].into_iter().find_map(|start| part.strip_prefix(start)?.strip_suffix(')'))
    {
        part = inner;
    }
    let is_structure = matches!(part, "" | "while" | "body" | "cond" | "closed_call") || part.starts_with("branch_");
    (!is_structure).then_some(part)
}
