//! What one graph of closures inherits from another in a hot swap.

use std::collections::HashMap;
use std::hash::Hash;

use super::GraphRunner;
use super::buffer::{Description, Entry};
use super::runner::Label;
use crate::graph::Access;
use crate::sched::{Succession, SwapError, Swappable};

/// A graph's names and types. It is public only as an associated type.
pub struct Outline {
    graph: u64,
    lent: Vec<Description>,
    owned: Vec<Description>,
    tasks: Vec<Label>,
}

/// Pairs of a new index and an old one. It is public only as an associated type.
pub struct Migration {
    /// The new graph and the old, for which alone the types have been checked.
    graphs: (u64, u64),
    buffers: Vec<(usize, usize)>,
    tasks: Vec<(usize, usize)>,
}

/// Pairs the items whose key occurs once in each list.
fn pair_by<'a, T, K: Hash + Eq>(new: &'a [T], old: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<(usize, usize)> {
    let unique = |items: &'a [T]| {
        let mut indices = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            indices.entry(key(item)).and_modify(|index| *index = None).or_insert(Some(index));
        }
        indices
    };
    let old = unique(old);
    unique(new).into_iter().filter_map(|(key, index)| index.zip(*old.get(&key)?)).collect()
}

fn signature(lent: &[Description]) -> String {
    let describe = |port: &Description| {
        let kind = if port.lent == Some(Access::Read) { "input" } else { "output" };
        format!("{kind} `{}` of at most {} {}", port.name, port.capacity, port.element.1)
    };
    format!("({})", lent.iter().map(describe).collect::<Vec<_>>().join(", "))
}

/// The new graph must have the same inputs and outputs, in the same order, and the first graph's handles to them stay
/// valid. It inherits each buffer of the same name, type and length, each kept task's closure, and each task's cost.
impl<C: Sync + 'static> Swappable for GraphRunner<'static, C> {}

impl<C: Sync + 'static> Succession for GraphRunner<'static, C> {
    type Outline = Outline;
    type Migration = Migration;

    fn outline(&self) -> Outline {
        let tasks = &self.core.tasks;
        let describe = |entries: &[Entry]| entries.iter().map(|entry| entry.description.clone()).collect();
        let (lent, owned) = (describe(&tasks.table.lent), describe(&tasks.table.owned));
        Outline { graph: self.core.id, lent, owned, tasks: tasks.labels.to_vec() }
    }

    fn migration_from(&self, old: &Outline) -> Result<Migration, SwapError> {
        let new = self.outline();
        if new.lent != old.lent {
            let (new, old) = (signature(&new.lent), signature(&old.lent));
            return Err(SwapError::new(format!("the new graph has {new}, but the running one has {old}")));
        }
        Ok(Migration {
            graphs: (new.graph, old.graph),
            buffers: pair_by(&new.owned, &old.owned, |buffer| (&buffer.name, buffer.element.0, buffer.capacity)),
            tasks: pair_by(&new.tasks, &old.tasks, |task| &task.name),
        })
    }

    fn take_over(&mut self, old: &mut Self, migration: &Migration) {
        // Someone may have put another runner in the planned one's place, through `Live::current`.
        if migration.graphs != (self.core.id, old.core.id) {
            return;
        }
        let (ours, theirs) = (&self.core.tasks, &old.core.tasks);
        for &(new, old) in &migration.buffers {
            let (new, old) = (&ours.table.owned[new].memory, &theirs.table.owned[old].memory);
            // SAFETY: neither graph is running, and both buffers own the same number of elements of one type.
            unsafe { new.update(|new| old.update(|old| std::mem::swap(new, old))) };
        }
        for &(new, old) in &migration.tasks {
            if ours.labels[new].kept.is_some() && ours.labels[new].kept == theirs.labels[old].kept {
                // SAFETY: neither graph is running, and the closures have one type.
                unsafe {
                    let (new, old) = (ours.bodies[new].as_ref().closure(), theirs.bodies[old].as_ref().closure());
                    std::ptr::swap_nonoverlapping(new.cast::<u8>(), old.cast(), new.len());
                }
            }
        }
        self.core.lineage = old.core.lineage;
        self.core.state.inherit(&old.core.state, migration.tasks.iter().map(|&(new, old)| (new as u32, old as u32)));
    }
}
