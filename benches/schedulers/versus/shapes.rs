//! The graphs that every peer runs.

use crate::support::Random;

pub struct Shape {
    pub name: &'static str,
    /// Each node's predecessors, which all have lower ids.
    pub predecessors: Vec<Vec<usize>>,
}

impl Shape {
    fn new(name: &'static str, nodes: usize, predecessors: impl FnMut(usize) -> Vec<usize>) -> Self {
        Self { name, predecessors: (0..nodes).map(predecessors).collect() }
    }

    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.predecessors.iter().enumerate().flat_map(|(to, all)| all.iter().map(move |&from| (from, to)))
    }

    /// Shows that a harness in another language built the same graph.
    pub fn hash(&self) -> u64 {
        self.edges()
            .fold(0, |hash: u64, (from, to)| hash.wrapping_mul(1_000_003).wrapping_add((from << 16 | to) as u64))
    }
}

pub fn all() -> Vec<Shape> {
    let mut random = Random(42);
    let from_layer_above = |node: usize| {
        let mut chosen = Vec::new();
        for _ in 0..if node < 32 { 0 } else { 1 + random.below(3) } {
            let from = (node / 32 - 1) * 32 + random.below(32);
            if !chosen.contains(&from) {
                chosen.push(from);
            }
        }
        chosen
    };
    vec![
        Shape::new("single", 1, |_| vec![]),
        Shape::new("chain", 1024, |node| node.checked_sub(1).into_iter().collect()),
        Shape::new("independent", 1024, |_| vec![]),
        Shape::new("forkjoin", 66, |node| match node {
            0 => vec![],
            65 => (1..65).collect(),
            _ => vec![0],
        }),
        Shape::new("tree", 1023, |node| node.checked_sub(512).map_or(vec![], |pair| vec![2 * pair, 2 * pair + 1])),
        Shape::new("wavefront", 1024, |node| {
            node.checked_sub(32).into_iter().chain((node % 32 > 0).then(|| node - 1)).collect()
        }),
        Shape::new("layered", 1024, from_layer_above),
    ]
}
