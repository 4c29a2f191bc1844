//! The tasks of the block that is being lowered, and the order in which they will run.

use crate::compiler::lower::task::{Job, Task, Transfer};
use crate::plan::Origin;

/// When a task runs. It counts up as lowering moves back through the program, so a greater time is earlier.
pub(in crate::compiler::lower) type Time = usize;

#[derive(Default)]
pub(super) struct Timeline {
    tasks: Vec<Task>,
    now: Time,
    /// The greatest time that has been given out.
    earliest: Time,
    /// Given to each new task.
    pub origin: Origin,
}

/// What is put aside of an enclosing block while a nested one is lowered.
pub(super) struct Enclosing {
    tasks: Vec<Task>,
    now: Time,
    origin: Origin,
}

impl Timeline {
    /// The time of the task that is being made.
    pub(super) fn now(&self) -> Time {
        self.now
    }

    /// Moves on to a task that runs before all those made so far.
    pub(super) fn step_back(&mut self) {
        self.earliest += 1;
        self.now = self.earliest;
    }

    pub(super) fn return_to(&mut self, time: Time) {
        self.now = time;
    }

    pub(super) fn add(&mut self, job: Job, transfers: Vec<Transfer>, has_effects: bool) {
        self.tasks.push(Task { job, transfers, time: self.now, origin: self.origin.clone(), has_effects });
    }

    /// Starts a block, at the copies that end it.
    pub(super) fn open_block(&mut self) -> Enclosing {
        let enclosing =
            Enclosing { tasks: std::mem::take(&mut self.tasks), now: self.now, origin: self.origin.clone() };
        self.step_back();
        self.origin.op = "copy".to_owned();
        enclosing
    }

    /// Returns the block's tasks, in the order in which they run.
    pub(super) fn close_block(&mut self, enclosing: Enclosing) -> Vec<Task> {
        let mut tasks = std::mem::replace(&mut self.tasks, enclosing.tasks);
        tasks.sort_by_key(|task| std::cmp::Reverse(task.time));
        (self.now, self.origin) = (enclosing.now, enclosing.origin);
        tasks
    }
}
