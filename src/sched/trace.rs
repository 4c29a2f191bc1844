//! What a traced run has recorded, and its export.

#![forbid(unsafe_code)]

use std::io;
use std::sync::Arc;
use std::time::Duration;

/// What a [`TraceEvent`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TraceEventKind {
    /// One call of a task, or of any other node.
    Task,
    /// A thread's help with another's parallel loop. The node is the loop's owner.
    Loop,
    /// A thread took a batch that another had offered. The node is the batch's first.
    Steal,
    /// A thread slept, and then went on with the run.
    Park,
}

/// One thing that one thread did.
#[derive(Clone, Debug)]
pub struct TraceEvent {
    pub(super) kind: TraceEventKind,
    pub(super) name: Option<Arc<str>>,
    pub(super) thread: usize,
    pub(super) run: u64,
    pub(super) start: Duration,
    pub(super) end: Duration,
}

impl TraceEvent {
    /// What happened.
    pub fn kind(&self) -> TraceEventKind {
        self.kind
    }

    /// The name of the task or other node, if the event has one and no hot swap has followed it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The thread's participant index. The caller's is 0.
    pub fn thread(&self) -> usize {
        self.thread
    }

    /// The id of the run.
    pub fn run_id(&self) -> u64 {
        self.run
    }

    /// When it began, from the start of tracing.
    pub fn start(&self) -> Duration {
        self.start
    }

    /// When it ended.
    pub fn end(&self) -> Duration {
        self.end
    }
}

/// The events of a runner's latest runs.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub(super) events: Vec<TraceEvent>,
    pub(super) lost: u64,
}

impl Trace {
    /// The events, by their start.
    pub fn events(&self) -> &[TraceEvent] {
        &self.events
    }

    /// How many events were overwritten by later ones, or found no room.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// Writes the trace in Chrome's JSON format, which Perfetto opens.
    ///
    /// # Errors
    ///
    /// If writing fails.
    pub fn write_json(&self, mut output: impl io::Write) -> io::Result<()> {
        write!(output, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        write!(output, r#"{{"ph":"M","pid":1,"name":"process_name","args":{{"name":"thunkrt"}}}}"#)?;
        for thread in 0..self.events.iter().map(|event| event.thread + 1).max().unwrap_or(0) {
            let name = if thread == 0 { "caller".to_owned() } else { format!("worker {thread}") };
            let id = thread + 1;
            write!(
                output,
                ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{id},\"name\":\"thread_name\",\"args\":{{\"name\":\"{name}\"}}}}"
            )?;
        }
        for event in &self.events {
            let (category, phase) = match event.kind {
                TraceEventKind::Task => ("task", r#""X""#),
                TraceEventKind::Loop => ("loop", r#""X""#),
                TraceEventKind::Steal => ("steal", r#""i","s":"t""#),
                TraceEventKind::Park => ("park", r#""X""#),
            };
            write!(output, ",\n{{\"ph\":{phase},\"cat\":\"{category}\",\"name\":\"")?;
            let name = event.name().filter(|_| event.kind != TraceEventKind::Steal);
            for character in name.unwrap_or(category).chars() {
                match character {
                    '"' | '\\' | ..' ' => write!(output, "\\u{:04x}", u32::from(character))?,
                    _ => write!(output, "{character}")?,
                }
            }
            let [start, length] = [event.start, event.end - event.start].map(|time| time.as_nanos() as f64 / 1e3);
            let (id, run) = (event.thread + 1, event.run);
            write!(output, r#"","pid":1,"tid":{id},"ts":{start:.3},"dur":{length:.3},"args":{{"run":{run}}}}}"#)?;
        }
        writeln!(output, "]}}")
    }
}
