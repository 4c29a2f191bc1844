//! Numbers tasks so that every edge runs forwards, since explicit edges may point either way.

#![forbid(unsafe_code)]

use crate::graph::EdgeLists;

const UNSEEN: u32 = u32::MAX;
const ON_PATH: u32 = u32::MAX - 1;

/// Gives each node's position in an order that puts its predecessors first, and otherwise keeps the order of ids.
/// If there is none, gives a cycle, in the direction of its edges.
pub(super) fn positions(predecessors: &EdgeLists) -> Result<Vec<u32>, Vec<u32>> {
    let mut positions = vec![UNSEEN; predecessors.len()];
    let mut placed = 0;
    let mut path = Vec::new();
    for root in 0..predecessors.len() as u32 {
        if positions[root as usize] == UNSEEN {
            positions[root as usize] = ON_PATH;
            path.push((root, predecessors.of(root).iter()));
        }
        while let Some((node, edges)) = path.last_mut() {
            let Some(earlier) = edges.next().map(|edge| edge.node()) else {
                positions[*node as usize] = placed;
                placed += 1;
                path.pop();
                continue;
            };
            match positions[earlier as usize] {
                UNSEEN => {
                    positions[earlier as usize] = ON_PATH;
                    path.push((earlier, predecessors.of(earlier).iter()));
                }
                ON_PATH => {
                    let rest = path.iter().rev().map(|(node, _)| *node).take_while(|&node| node != earlier);
                    return Err(std::iter::once(earlier).chain(rest).collect());
                }
                _ => {}
            }
        }
    }
    Ok(positions)
}
