//! The public controls that every kind of runner has.

/// Defines, inside a runner's `impl`, the methods that it passes on to the [`RunState`](super::RunState) in the given
/// field.
macro_rules! run_controls {
    ($($state:ident).+) => {
        /// How runs are scheduled.
        pub fn options(&self) -> &$crate::sched::RunOptions {
            self.$($state).+.options()
        }

        /// Sets how later runs are scheduled, and their timeout. This takes time in proportion to the graph, and may
        /// allocate. A run whose parts wait for each other, as in a collective, never keeps going after a failure.
        pub fn set_options(&mut self, options: $crate::sched::RunOptions) {
            self.$($state).+.set_options(options);
        }

        /// Gives the next run a deadline. If the options have a timeout too, the earlier counts. A run that is refused,
        /// even while its slices are being bound, uses the deadline up.
        pub fn set_deadline(&mut self, deadline: $crate::sync::Instant) {
            self.$($state).+.set_deadline(deadline);
        }

        /// By how much the last run missed its deadline, if it did.
        pub fn overrun(&self) -> Option<std::time::Duration> {
            self.$($state).+.overrun()
        }

        /// Counts the following runs in `monitor`, or with `None` in no monitor. That costs each run two readings of the
        /// clock.
        pub fn set_monitor(&mut self, monitor: Option<$crate::sched::Monitor>) {
            self.$($state).+.set_monitor(monitor);
        }

        /// A handle that cancels this runner's runs from any thread.
        pub fn canceller(&mut self) -> $crate::sched::Canceller {
            self.$($state).+.canceller()
        }

        /// Records the following runs into rings that are allocated now, keeping each thread's latest
        /// `events_per_thread` events.
        pub fn start_trace(&mut self, events_per_thread: usize) {
            self.$($state).+.start_trace(events_per_thread);
        }
    };
}

pub(crate) use run_controls;
