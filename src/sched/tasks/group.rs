//! Groups: tasks that are ordered as one, and that a condition can switch off or repeat.

#![forbid(unsafe_code)]

use crossbeam_utils::CachePadded;

use super::body::{Closure, role};
use super::draft::{Label, TaskKind};
use super::{Decision, Task, TaskGraph, TaskId, Views};
use crate::sync::{AtomicUsize, Relaxed};

impl<'env, C: Sync + 'env> TaskGraph<'env, C> {
    /// Makes one task of all those that `members` adds: the group starts when everything that any of them waits for has
    /// finished, and finishes when they all have. Among themselves they run side by side as usual.
    ///
    /// The group's id can be given an edge, or be skipped, in place of each of theirs.
    pub fn group(&mut self, name: &str, members: impl FnOnce(&mut Self)) -> TaskId {
        let body = Closure::<C, _, _, role::If>::new((), |(): (), _: &Task<'_, C>| true);
        let group = self.draft.add(Label::new(name, TaskKind::Group), Box::new(body));
        self.fill(group, members)
    }

    /// Adds a [`group`](Self::group) that runs only if `condition` says so, which is asked in each run.
    ///
    /// The condition is a task like any other, with views of its `uses`, so an earlier task can switch the group off by
    /// writing a buffer. A group that is off counts as finished, and the buffers of its tasks keep their contents.
    ///
    /// ```
    /// use thunkrt::{Pool, tasks::TaskGraph};
    ///
    /// let mut graph = TaskGraph::<f32>::new();
    /// let level = graph.buffer("level", [0.0_f32]);
    /// graph.task("measure", level.write(), |level, task| level[0] = *task.context());
    /// graph.group_if("too loud", level.read(), |level, _| level[0] > 1.0, |graph| {
    ///     graph.task("limit", level.write(), |level, _| level[0] = 1.0);
    /// });
    /// let mut runner = graph.build(&Pool::new()?)?;
    /// for (given, left) in [(3.0, 1.0), (0.5, 0.5)] {
    ///     runner.run(&given)?;
    ///     assert_eq!(runner.buffer(level)?, [left]);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn group_if<V: Views, R: Decision, F>(
        &mut self,
        name: &str,
        uses: V,
        condition: F,
        members: impl FnOnce(&mut Self),
    ) -> TaskId
    where
        F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send + 'env,
    {
        let body = Closure::<C, V, F, role::If>::new(uses, condition);
        let group = self.draft.add(Label::new(name, TaskKind::ConditionalGroup), Box::new(body));
        self.fill(group, members)
    }

    /// Adds a [`group`](Self::group) that runs again and again for as long as `condition` says so.
    ///
    /// The condition is asked before each trip, when every task of the trip before has finished. It and the group's
    /// tasks can count the trips with [`Task::trip`]. A cancel or a deadline ends a group that would never stop.
    ///
    /// ```
    /// use thunkrt::{Pool, tasks::TaskGraph};
    ///
    /// let mut graph = TaskGraph::<()>::new();
    /// let squares = graph.buffer("squares", [0; 4]);
    /// graph.group_while("each", (), |(), task| task.trip() < 4, |graph| {
    ///     graph.task("square", squares.write(), |squares, task| squares[task.trip()] = task.trip().pow(2));
    /// });
    /// let mut runner = graph.build(&Pool::new()?)?;
    /// runner.run(&())?;
    /// assert_eq!(runner.buffer(squares)?, [0, 1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn group_while<V: Views, R: Decision, F>(
        &mut self,
        name: &str,
        uses: V,
        condition: F,
        members: impl FnOnce(&mut Self),
    ) -> TaskId
    where
        F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send + 'env,
    {
        let body = Closure::<C, V, F, role::While>::new(uses, condition);
        let group = self.draft.add(Label::new(name, TaskKind::RepeatingGroup), Box::new(body));
        self.fill(group, members)
    }

    fn fill(&mut self, group: TaskId, members: impl FnOnce(&mut Self)) -> TaskId {
        let around = self.draft.open_group.replace(group.index);
        members(self);
        // The closure may have put another graph in this one's place.
        if self.draft.handles.id == group.graph {
            self.draft.open_group = around;
        }
        group
    }
}

/// How many trips each repeating group has finished since it last started.
///
/// The accesses are relaxed. Only the holder of a group's node writes its count, and the edges into and out of the
/// group's graph order that with its members (P2).
#[derive(Default)]
pub(super) struct Trips {
    counts: Vec<CachePadded<AtomicUsize>>,
    /// For each node, the count of the innermost repeating group that it is or is in.
    count_of: Vec<Option<u32>>,
}

impl Trips {
    /// Takes, for each node, the earlier node of the group that it is in and whether it is a repeating group itself.
    pub(super) fn new(nodes: impl Iterator<Item = (Option<u32>, bool)>) -> Self {
        let mut trips = Self::default();
        for (group, repeats) in nodes {
            if repeats {
                trips.count_of.push(Some(trips.counts.len() as u32));
                trips.counts.push(CachePadded::default());
            } else {
                trips.count_of.push(group.and_then(|group| trips.count_of[group as usize]));
            }
        }
        trips
    }

    #[inline]
    fn count(&self, node: u32) -> Option<&AtomicUsize> {
        self.count_of[node as usize].map(|index| &*self.counts[index as usize])
    }

    #[inline]
    pub(super) fn get(&self, node: u32) -> usize {
        self.count(node).map_or(0, |count| count.load(Relaxed))
    }

    /// For a repeating group that is about to ask its condition, either at its start or after a trip.
    #[inline]
    pub(super) fn advance(&self, node: u32, is_start: bool) {
        let count = self.count(node).expect("a repeating group has a count");
        count.store(if is_start { 0 } else { count.load(Relaxed).wrapping_add(1) }, Relaxed);
    }
}
