//! Pictures and traces.

use std::time::Duration;

use thunkrt::graph::{Graphviz, Operation, Picture, Renderer, Uses, set_renderer};
use thunkrt::tasks::TaskGraph;
use thunkrt::{Pool, Spin, TraceEventKind};

use crate::support::{Meeting, build, eager};

#[test]
fn a_closure_graph_s_picture_marks_the_critical_path_and_keeps_names_as_text() {
    let mut graph = TaskGraph::<()>::new();
    let tasks = [("fork", 1), ("short", 2), (r#"<b>"long"</b> \N &amp;"#, 9), ("join", 1)].map(|(name, micros)| {
        let task = graph.task(name, (), |(), _| ());
        graph.cost_hint(task, Duration::from_micros(micros));
        task
    });
    [(0, 2), (1, 3), (2, 3)].into_iter().for_each(|(from, to)| graph.edge(tasks[from], tasks[to]));
    graph.scheduling_edge(tasks[0], tasks[1]);
    let picture = graph.build(&Pool::inline()).unwrap().picture("diamond");
    assert_eq!(picture.critical_path(), [0, 2, 3]);
    let dot = Graphviz.render(&picture);
    for expected in
        ["n0 -> n1 [style=dashed];", "n0 -> n2 [style=solid, color=", r#"<b>\"long\"</b> \\N &amp;amp;\ntask, 9.0µs"#]
    {
        assert!(dot.contains(expected), "{expected} is not in {dot}");
    }
}

struct Nesting(usize);

impl Operation for Nesting {
    fn uses(&self, _: &mut Uses) {}

    fn kind(&self) -> &str {
        if self.0 > 0 { "while" } else { "kernel" }
    }

    fn nested(&self, visit: &mut dyn FnMut(&str, &[&dyn Operation])) {
        if self.0 > 0 {
            visit("condition", &[]);
            visit("body", &[&Nesting(0), &Nesting(self.0 - 1)]);
        }
    }
}

#[test]
fn nested_lists_are_clusters_and_the_renderer_can_be_replaced() {
    struct Count;

    impl Renderer for Count {
        fn render(&self, picture: &Picture) -> String {
            format!("{}: {}", picture.name(), picture.nodes().len())
        }
    }

    let picture = Picture::new("loops", &[Nesting(2)]).unwrap();
    let dot = picture.render();
    assert_eq!(dot.matches("subgraph cluster_").count(), 4);
    let colours: std::collections::HashSet<_> = dot.split("fillcolor=").skip(1).map(|rest| &rest[..6]).collect();
    assert_eq!(colours.len(), 2);
    set_renderer(Count);
    assert_eq!(picture.render(), "loops: 1");
}

#[test]
fn a_trace_has_each_task_on_its_thread_with_steals_parks_and_help_with_loops() {
    let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
    let threads = graph.buffer("threads", [0; 2]);
    for (index, name) in ["left", "\"right\"\n"].into_iter().enumerate() {
        graph.task(name, threads.write().range(index..index + 1), |thread, task| {
            both.attend();
            thread[0] = task.participant();
        });
    }
    graph.task("loop", threads.read(), |_, task| task.parallel_for(2, Duration::from_millis(1), |_, _| both.attend()));
    let mut runner = build(graph, &Pool::builder().threads(2).spin(Spin::None).build().unwrap(), eager());
    runner.run(&()).unwrap();
    let trace = loop {
        runner.start_trace(1000);
        runner.run(&()).unwrap();
        let trace = runner.finish_trace();
        if trace.events().iter().any(|event| event.kind() == TraceEventKind::Park) {
            break trace;
        }
    };
    let of_kind = |kind| trace.events().iter().filter(|event| event.kind() == kind).collect::<Vec<_>>();
    let [first, second, last] = of_kind(TraceEventKind::Task)[..] else { panic!("{trace:?}") };
    for event in [first, second] {
        assert_eq!(event.thread(), runner.buffer(threads).unwrap()[usize::from(event.name() != Some("left"))]);
        assert!(event.start() <= event.end() && event.end() <= last.start() && event.run_id() == last.run_id());
    }
    let [help] = of_kind(TraceEventKind::Loop)[..] else { panic!("{trace:?}") };
    assert_eq!((help.name(), help.thread()), (Some("loop"), 1 - last.thread()));
    assert_eq!(of_kind(TraceEventKind::Steal).iter().map(|event| event.thread()).collect::<Vec<_>>(), [1]);
    let mut json = Vec::new();
    trace.write_json(&mut json).unwrap();
    assert!(String::from_utf8(json).unwrap().contains(r#""name":"\u0022right\u0022\u000a""#));
    runner.run(&()).unwrap();
    assert!(runner.finish_trace().events().is_empty());
}

#[test]
fn a_full_ring_keeps_the_latest_events() {
    let mut graph = TaskGraph::new();
    for name in ["a", "b", "c"] {
        graph.task(name, (), |(), _| ());
    }
    let mut runner = graph.build(&Pool::inline()).unwrap();
    runner.start_trace(2);
    runner.run(&()).unwrap();
    let trace = runner.finish_trace();
    assert_eq!(
        (trace.events().iter().filter_map(|event| event.name()).collect::<String>(), trace.lost()),
        ("bc".into(), 1)
    );
}
