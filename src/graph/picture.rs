//! Pictures of graphs: what there is to draw, who draws it, and a renderer for Graphviz.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use super::{EdgeKind, ExecutionGraph, GraphError, Operation};
use crate::stack::{Deep, with_room};

/// A graph with the labels of its operations, and their nested graphs.
#[derive(Clone, Debug)]
pub struct Picture {
    name: String,
    graph: ExecutionGraph,
    nodes: Deep<Vec<PictureNode>>,
}

/// One operation of a [`Picture`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PictureNode {
    /// Its label.
    pub name: String,
    /// Its kind.
    pub kind: String,
    /// How long it takes, if that is known.
    pub cost: Option<Duration>,
    /// Its nested graphs.
    pub nested: Vec<Picture>,
}

impl Picture {
    /// Describes a list of operations.
    ///
    /// # Errors
    ///
    /// If there are too many operations or edges.
    pub fn new<O: Operation>(name: &str, operations: &[O]) -> Result<Self, GraphError> {
        let describe = |operation: &O| {
            let mut nested = Vec::new();
            operation.nested(&mut |name, operations| nested.push(Self::new(name, operations)));
            let (name, kind) = (operation.name().to_owned(), operation.kind().to_owned());
            Ok(PictureNode {
                name,
                kind,
                cost: operation.cost(),
                nested: nested.into_iter().collect::<Result<_, _>>()?,
            })
        };
        let nodes = with_room(|| operations.iter().map(describe).collect::<Result<_, _>>())?;
        Ok(Self::from_parts(name, ExecutionGraph::new(operations)?, nodes))
    }

    pub(crate) fn from_parts(name: &str, graph: ExecutionGraph, nodes: Vec<PictureNode>) -> Self {
        Self { name: name.to_owned(), graph, nodes: Deep::new(nodes) }
    }

    /// Its title.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its edges.
    pub fn graph(&self) -> &ExecutionGraph {
        &self.graph
    }

    /// Its operations, by node id.
    pub fn nodes(&self) -> &[PictureNode] {
        &self.nodes
    }

    /// The nodes of the costliest path. One of unknown cost counts as its nested graphs' paths, and a nanosecond more.
    pub fn critical_path(&self) -> Vec<u32> {
        let ahead = with_room(|| self.longest_paths());
        let costliest = |nodes: &mut dyn Iterator<Item = u32>| nodes.min_by_key(|&node| !ahead[node as usize]);
        let next = |&node: &u32| costliest(&mut self.graph.successors(node).iter().map(|edge| edge.node()));
        std::iter::successors(costliest(&mut self.graph.sources().iter().copied()), next).collect()
    }

    fn longest_paths(&self) -> Vec<u128> {
        let mut ahead = vec![0; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let nested =
                || node.nested.iter().filter_map(|nested| nested.longest_paths().into_iter().max()).sum::<u128>();
            let after = self.graph.successors(id as u32).iter().map(|edge| ahead[edge.node() as usize]).max();
            ahead[id] = node.cost.map_or_else(|| nested() + 1, |cost| cost.as_nanos()) + after.unwrap_or(0);
        }
        ahead
    }

    /// Draws it with the renderer last given to [`set_renderer`], or else as [`Graphviz`].
    pub fn render(&self) -> String {
        let renderer = RENDERER.read().unwrap_or_else(PoisonError::into_inner).clone();
        with_room(|| renderer.as_deref().unwrap_or(&Graphviz).render(self))
    }

    fn collect_kinds<'a>(&'a self, kinds: &mut BTreeSet<&'a str>) {
        for node in self.nodes() {
            kinds.insert(&node.kind);
            node.nested.iter().for_each(|nested| nested.collect_kinds(kinds));
        }
    }
}

/// Turns pictures into text of some format.
pub trait Renderer: Send + Sync {
    /// Draws a picture, with its nested graphs.
    fn render(&self, picture: &Picture) -> String;
}

static RENDERER: RwLock<Option<Arc<dyn Renderer>>> = RwLock::new(None);

/// Chooses the renderer of [`Picture::render`] for the whole process. Calls in progress finish with the old one.
pub fn set_renderer(renderer: impl Renderer + 'static) {
    *RENDERER.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(renderer));
}

/// Renders Graphviz's DOT language: a colour for each kind, a cluster for each nested graph, dashed scheduling edges,
/// and the critical path in red.
#[derive(Clone, Copy, Debug, Default)]
pub struct Graphviz;

impl Renderer for Graphviz {
    fn render(&self, picture: &Picture) -> String {
        with_room(|| {
            let mut kinds = BTreeSet::new();
            picture.collect_kinds(&mut kinds);
            let mut writer = DotWriter { text: String::new(), kinds: kinds.into_iter().collect() };
            writer.document(picture).expect("writing to a string cannot fail");
            writer.text
        })
    }
}

struct DotWriter<'a> {
    text: String,
    kinds: Vec<&'a str>,
}

impl DotWriter<'_> {
    const CRITICAL: &'static str = r##", color="#c62828", penwidth=2.5"##;

    fn document(&mut self, picture: &Picture) -> fmt::Result {
        self.text.push_str("digraph {\ncompound=true; labelloc=t; fontname=Helvetica;\n");
        self.text.push_str("node [shape=box, style=\"filled,rounded\", fontname=Helvetica];\n");
        self.graph(picture, "n", true)?;
        self.text.write_str("}\n")
    }

    /// Writes a graph whose nodes' ids start with `prefix`. Its critical path is marked if its parent is on one.
    fn graph(&mut self, picture: &Picture, prefix: &str, on_path: bool) -> fmt::Result {
        writeln!(self.text, "label=\"{}\";", Quoted(&picture.name))?;
        let path = if on_path { picture.critical_path() } else { Vec::new() };
        for (id, node) in (0..).zip(picture.nodes()) {
            let position = path.binary_search(&id).ok();
            self.node(node, &format!("{prefix}{id}"), position.is_some())?;
            for edge in picture.graph.successors(id) {
                let style = if edge.kind() == EdgeKind::Scheduling { "dashed" } else { "solid" };
                let critical = position.is_some_and(|position| path.get(position + 1) == Some(&edge.node()));
                let marks = if critical { Self::CRITICAL } else { "" };
                writeln!(self.text, "{prefix}{id} -> {prefix}{} [style={style}{marks}];", edge.node())?;
            }
        }
        Ok(())
    }

    fn node(&mut self, node: &PictureNode, id: &str, critical: bool) -> fmt::Result {
        let cost = node.cost.map(|cost| format!("{cost:.1?}")).unwrap_or_default();
        let details = [&*node.kind, &cost].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        let label = format!("{}\n{details}", node.name);
        let hue =
            (self.kinds.partition_point(|kind| *kind < &*node.kind) as f32 / self.kinds.len() as f32 + 0.58) % 1.0;
        let marks = if critical { Self::CRITICAL } else { "" };
        writeln!(self.text, "{id} [label=\"{}\", fillcolor=\"{hue:.3} 0.22 1\"{marks}];", Quoted(label.trim()))?;
        for (index, nested) in node.nested.iter().enumerate() {
            let prefix = format!("{id}_{index}_");
            writeln!(self.text, "subgraph cluster_{prefix} {{\nstyle=rounded; color=gray50;")?;
            self.graph(nested, &prefix, critical)?;
            if nested.nodes.is_empty() {
                writeln!(self.text, "{prefix}0 [shape=point, style=invis];")?;
            }
            writeln!(
                self.text,
                "}}\n{id} -> {prefix}0 [lhead=cluster_{prefix}, style=dotted, arrowhead=none, minlen=2];"
            )?;
        }
        Ok(())
    }
}

/// Text inside a quoted DOT string, where Graphviz would otherwise expand escapes and HTML entities.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(formatter, "\\{character}"),
            '&' => formatter.write_str("&amp;"),
            '\n' => formatter.write_str("\\n"),
            _ => formatter.write_char(if character.is_control() { char::REPLACEMENT_CHARACTER } else { character }),
        })
    }
}
