//! What one runner inherits from another in a hot swap.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::runtime::{Executable, Port, Runner};
use crate::sched::{Succession, SwapError, Swappable};
use crate::thunk::ThunkKind;

/// Which inputs of a runner are donated or fed back. Its publisher has a clone, and so learns of a feed that is made
/// while the runner is in use. No other memory is reached through the flags, so they are relaxed.
#[derive(Clone)]
pub(super) struct StateInputs(Arc<[AtomicBool]>);

impl StateInputs {
    pub(super) fn new(are_state: impl Iterator<Item = bool>) -> Self {
        Self(are_state.map(AtomicBool::new).collect())
    }

    pub(super) fn insert(&self, input: usize) {
        self.0[input].store(true, Relaxed);
    }

    fn contains(&self, input: usize) -> bool {
        self.0[input].load(Relaxed)
    }
}

/// A runner's program, and which of its inputs are state. It is public only as an associated type.
pub struct Descriptor {
    executable: Executable,
    state: StateInputs,
    devices: usize,
}

/// Pairs of a new node and an old one, whose cost it starts from. It is public only as an associated type.
pub struct Migration {
    /// The nodes of the old runner for which the pairs were made.
    old_nodes: usize,
    nodes: Vec<(u32, u32)>,
}

impl Descriptor {
    /// The nodes that run each sort of thunk, in program order on each device. Source places are no part of the key,
    /// since they move whenever the text does.
    fn nodes_by_key(&self) -> FxHashMap<(ThunkKind, &str, Option<Duration>), Vec<u32>> {
        let (flattened, mut nodes) = (&self.executable.0.flattened, FxHashMap::<_, Vec<_>>::default());
        for device in 0..self.devices {
            for &(position, _) in &flattened.order {
                let (thunk, node) = (&flattened.thunks[position], flattened.node(self.devices, device, position));
                nodes.entry((thunk.kind(), thunk.info().op(), thunk.cost())).or_default().push(node as u32);
            }
        }
        nodes
    }

    fn node_count(&self) -> usize {
        self.executable.0.flattened.node(self.devices, self.devices, 0)
    }
}

/// The new program must have inputs and outputs of the same names and shapes, with the same ones frozen, so handles
/// stay valid. It takes over every fed-back or donated input, the cancellers, the random-number counters, and the
/// measured costs of the thunks that both programs have. It also takes the other inputs, the options, the deadline, the
/// feeds and the trace, each unless it was given its own.
impl Swappable for Runner {}

impl Succession for Runner {
    type Outline = Descriptor;
    type Migration = Migration;

    fn prepare_to_swap(&mut self) {
        self.state.prepare_to_swap();
        self.ports.make_large_inputs_movable(&self.table);
    }

    fn outline(&self) -> Descriptor {
        let state = self.state_inputs.clone();
        Descriptor { executable: self.executable().clone(), state, devices: self.devices().len() }
    }

    fn migration_from(&self, old: &Descriptor) -> Result<Migration, SwapError> {
        let (ours, theirs) = (self.signature(), old.executable.signature());
        compare("argument", &ours.inputs, &theirs.inputs)?;
        compare("result", &ours.outputs, &theirs.outputs)?;
        let is_lost = |&input: &usize| old.state.contains(input) && !self.state_inputs.contains(input);
        if let Some(index) = (0..ours.inputs.len()).find(is_lost) {
            return Err(SwapError::new(format!(
                "argument {index} ({}) carries state in the running program, but the new runner does not feed it back",
                ours.inputs[index]
            )));
        }
        let (new, old_nodes, mut nodes) = (self.outline(), old.nodes_by_key(), Vec::new());
        for (key, ours) in new.nodes_by_key() {
            // If the counts differ, there is no telling which thunk is which.
            let theirs = old_nodes.get(&key).filter(|theirs| theirs.len() == ours.len());
            nodes.extend(ours.into_iter().zip(theirs.into_iter().flatten().copied()));
        }
        Ok(Migration { old_nodes: old.node_count(), nodes })
    }

    fn take_over(&mut self, old: &mut Self, migration: &Migration) {
        // Someone may have put another runner in the planned one's place, through `Live::current`.
        if migration.old_nodes == old.table.len() {
            self.state.inherit_costs(&old.state, migration.nodes.iter().copied());
        }
        self.ports.take_state(&self.table, &mut old.ports, &old.table);
        self.table.devices.iter().zip(&old.table.devices).for_each(|(new, old)| new.inherit(old));
        self.inherit_settings(old);
    }

    fn supersede(&mut self, withdrawn: &mut Self) {
        self.inherit_settings(withdrawn);
    }
}

impl Runner {
    /// Takes over all that the user gave to `old` and not to this runner.
    fn inherit_settings(&mut self, old: &mut Self) {
        self.ports.take_inputs(&self.table, &mut old.ports, &old.table);
        self.state.inherit_controls(&mut old.state);
        if old.table.timers.are_on() && !self.table.timers.are_on() {
            self.set_profiling(true);
        }
        let [ours, theirs] =
            [self, old].map(|runner| Arc::get_mut(&mut runner.table).expect("only a run shares the table"));
        for (ours, theirs) in ours.devices.iter_mut().zip(&mut theirs.devices) {
            ours.inherit_feeds(theirs);
        }
    }
}

fn compare(side: &str, new: &[Port], old: &[Port]) -> Result<(), SwapError> {
    if new.len() != old.len() {
        let (new, old) = (new.len(), old.len());
        return Err(SwapError::new(format!("the new program has {new} {side}s, but the running one has {old}")));
    }
    let describe = |port: &Port| format!("{port}{}", if port.is_frozen() { ", frozen" } else { "" });
    match new.iter().map(describe).zip(old.iter().map(describe)).enumerate().find(|(_, (new, old))| new != old) {
        Some((index, (new, old))) => {
            Err(SwapError::new(format!("{side} {index} is ({new}) in the new program, but ({old}) in the running one")))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use crate::thunk::{self, Attributes, Handlers, Step, ThunkSequence};
    use crate::{Executable, Live, Pool, Runner};

    /// Independent custom calls with these names, whose costs nobody has estimated.
    fn calls(names: &[&str], pool: &Pool) -> Runner {
        let (mut handlers, mut thunks) = (Handlers::new(), ThunkSequence::new());
        handlers.add("nothing", |_, _| Ok(Step::Done));
        for &name in names {
            thunks.push(name, thunk::custom_call(&handlers, "nothing", Attributes::new(), &[], &[]).unwrap());
        }
        Executable::builder("calls").build(thunks).unwrap().runner(pool).unwrap()
    }

    #[test]
    fn measured_costs_follow_the_thunks_that_can_be_matched() {
        let pool = Pool::builder().threads(2).build().unwrap();
        let (mut live, mut publisher) = Live::new(calls(&["twin", "kept", "twin", "fewer", "fewer"], &pool));
        (0..3).for_each(|_| live.current().run().unwrap());
        let costs = |runner: &Runner| [0, 1, 2, 3, 4].map(|node| runner.state.cost(node));
        let old = costs(live.current());
        assert!(old.iter().all(Option::is_some));
        publisher.publish(calls(&["new", "fewer", "twin", "twin", "kept"], &pool)).unwrap();
        assert_eq!(costs(live.current()), [None, None, old[0], old[2], old[1]]);
    }
}
