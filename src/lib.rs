//! A lock-free task-graph scheduler and tensor runtime for code with a deadline.
