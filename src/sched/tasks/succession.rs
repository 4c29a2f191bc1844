//! What one graph of closures inherits from another in a hot swap.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::hash::Hash;

use super::GraphRunner;
use super::binding::Tasks;
use super::buffer::{BufferEntry, Description};
use super::draft::Label;
use crate::sched::{Succession, SwapError, Swappable};

/// A graph's names and types. It is public only as an associated type.
pub struct Descriptor {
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
    closures: Vec<(usize, usize)>,
    tasks: Vec<(usize, usize)>,
}

/// The index of each key, or nothing for a key that occurs twice. Items without a key are left out.
fn index_by<'a, T, K: Hash + Eq>(items: &'a [T], key: impl Fn(&'a T) -> Option<K>) -> HashMap<K, Option<usize>> {
    let mut indices = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(key) = key(item) {
            indices.entry(key).and_modify(|index| *index = None).or_insert(Some(index));
        }
    }
    indices
}

/// Pairs the tasks whose name occurs once in each graph.
fn pair_tasks(new: &[Label], old: &[Label]) -> Vec<(usize, usize)> {
    let [new, old] = [new, old].map(|tasks| index_by(tasks, |task| Some(&task.name)));
    new.into_iter().filter_map(|(name, index)| index.zip(*old.get(name)?)).collect()
}

/// Pairs the items that hold state, by a name and a type. `what` is their plural, for the error if that is ambiguous.
fn pair_state<'a, T, K: Hash + Eq>(
    what: &str,
    (new, old): (&'a [T], &'a [T]),
    key: impl Fn(&'a T) -> Option<(&'a str, K)>,
) -> Result<Vec<(usize, usize)>, SwapError> {
    let (in_new, in_old) = (index_by(new, &key), index_by(old, &key));
    let mut pairs = Vec::new();
    for key in new.iter().filter_map(&key) {
        let twice = |graph: &str| {
            SwapError::new(format!("the {graph} graph has two {what} named `{}`, whose state would be lost", key.0))
        };
        let ours = in_new[&key].ok_or_else(|| twice("new"))?;
        if let Some(theirs) = in_old.get(&key) {
            pairs.push((ours, theirs.ok_or_else(|| twice("running"))?));
        }
    }
    Ok(pairs)
}

fn signature(lent: &[Description]) -> String {
    let describe =
        |port: &Description| format!("{} `{}` of at most {} {}", port.role(), port.name, port.capacity, port.element.1);
    format!("({})", lent.iter().map(describe).collect::<Vec<_>>().join(", "))
}

/// The new graph must have the same inputs and outputs, in the same order, and the first graph's handles to them stay
/// valid. It inherits each buffer of the same name, type and length, each kept task's closure, each task's cost and
/// skip, and the cancellers. It also inherits the options, the deadline, the monitor and the trace, unless it has its own.
///
/// It is refused if two buffers, or two kept tasks, cannot be told apart, since their state would be lost.
impl<C: Sync + 'static> Swappable for GraphRunner<'static, C> {}

impl<C: Sync + 'static> Succession for GraphRunner<'static, C> {
    type Outline = Descriptor;
    type Migration = Migration;

    fn prepare_to_swap(&mut self) {
        self.core.state.prepare_to_swap();
    }

    fn outline(&self) -> Descriptor {
        let tasks = self.core.tasks();
        let describe = |entries: &[BufferEntry]| entries.iter().map(|entry| (*entry.description).clone()).collect();
        let (lent, owned) = (describe(&tasks.table.lent), describe(&tasks.table.owned));
        Descriptor { graph: self.core.handles.id, lent, owned, tasks: tasks.labels.to_vec() }
    }

    fn migration_from(&self, old: &Descriptor) -> Result<Migration, SwapError> {
        let new = self.outline();
        if new.lent != old.lent {
            let (new, old) = (signature(&new.lent), signature(&old.lent));
            return Err(SwapError::new(format!("the new graph has {new}, but the running one has {old}")));
        }
        Ok(Migration {
            graphs: (new.graph, old.graph),
            buffers: pair_state("buffers", (&new.owned, &old.owned), |buffer| {
                Some((&*buffer.name, (buffer.element.0, buffer.capacity)))
            })?,
            closures: pair_state("kept tasks", (&new.tasks, &old.tasks), |task| Some((&*task.name, task.kept?)))?,
            tasks: pair_tasks(&new.tasks, &old.tasks),
        })
    }

    fn take_over(&mut self, old: &mut Self, migration: &Migration) {
        self.core.state.inherit_controls(&mut old.core.state);
        // Someone may have put another runner in the planned one's place, through `Live::current`.
        if migration.graphs != (self.core.handles.id, old.core.handles.id) {
            return;
        }
        let (ours, theirs) = (self.core.tasks_mut(), old.core.tasks_mut());
        for &(new, old) in &migration.buffers {
            ours.table.owned[new].swap_contents(&mut theirs.table.owned[old]);
        }
        for &(new, old) in &migration.closures {
            ours.swap_closure(new, theirs, old);
        }
        inherit_skips(ours, theirs, &migration.tasks);
        self.core.first_id = old.core.first_id;
        let nodes = migration.tasks.iter().map(|&(new, old)| (new as u32, old as u32));
        self.core.state.inherit_costs(&old.core.state, nodes);
    }

    fn supersede(&mut self, withdrawn: &mut Self) {
        self.core.state.inherit_controls(&mut withdrawn.core.state);
        let (ours, theirs) = (self.core.tasks_mut(), withdrawn.core.tasks());
        let pairs = pair_tasks(&ours.labels, &theirs.labels);
        inherit_skips(ours, theirs, &pairs);
    }
}

fn inherit_skips(ours: &mut Tasks<'_>, theirs: &Tasks<'_>, pairs: &[(usize, usize)]) {
    for &(new, old) in pairs {
        if theirs.is_skipped[old] {
            ours.skip(new);
        }
    }
}
