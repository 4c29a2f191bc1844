//! MLIR's locations, which give the names of arguments and the lines of the user's source.

use std::borrow::Cow;
use std::sync::Arc;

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
}

impl<'p> Sources<'p> {
    pub fn new(locations: &'p Locations<'p>) -> Self {
        Self { locations: &locations.0, known: vec![None; locations.0.len()] }
    }

    /// The innermost frame in the user's own code, or else the innermost frame.
    pub fn get(&mut self, id: LocationId) -> Option<Arc<str>> {
        self.find(id, 0).map(|source| source.text)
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
