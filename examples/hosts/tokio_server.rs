//! Serves concurrent requests under tokio with a few prepared runners. Each request's graph fetches a weight
//! asynchronously while it computes, and a request that takes too long is cancelled without losing its runner.
//!
//!     cargo run -p thunkrt-host-examples --example tokio_server

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use thunkrt::tasks::{Buffer, BuildError, GraphRunner, TaskGraph};
use thunkrt::{Pool, RunError, RunErrorKind};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc};

const RUNNERS: usize = 3;

struct Request {
    terms: u64,
    /// How long the store takes to answer, and how long the client will wait.
    lookup: Duration,
    patience: Duration,
}

struct Handler {
    runner: GraphRunner<'static, Request>,
    answer: Buffer<u64>,
}

impl Handler {
    fn new(pool: &Pool, tokio: Handle) -> Result<Self, BuildError> {
        let mut graph = TaskGraph::<Request>::new();
        let [weight, sum, answer] = ["weight", "sum", "answer"].map(|name| graph.buffer(name, [0_u64]));
        graph.deferred_task("fetch", weight.write(), move |mut handle, task| {
            let lookup = task.context().lookup;
            tokio.spawn(async move {
                tokio::time::sleep(lookup).await;
                // If the request has been cancelled, the handle is revoked and neither call does anything.
                handle.access(|weight| weight[0] = 2);
                handle.complete();
            });
        });
        graph.task("sum", sum.write(), |sum, task| sum[0] = (1..=task.context().terms).sum());
        graph.task("weigh", (weight.read(), sum.read(), answer.write()), |(weight, sum, answer), _| {
            answer[0] = weight[0] * sum[0];
        });
        Ok(Self { runner: graph.build(pool)?, answer })
    }
}

/// The handlers that no request is using.
struct Server {
    idle: Mutex<mpsc::UnboundedReceiver<Handler>>,
    give_back: mpsc::UnboundedSender<Handler>,
}

impl Server {
    async fn serve(&self, request: Request) -> Result<u64, RunError> {
        let Handler { mut runner, answer } = self.idle.lock().await.recv().await.expect("the server holds a sender");
        let (canceller, patience) = (runner.canceller(), request.patience);
        let mut run = runner.start(request);
        let (runner, result) = match tokio::time::timeout(patience, &mut run).await {
            Ok(finished) => finished,
            Err(_) => {
                // Dropping the future would cancel the run too, but drop the runner with it.
                canceller.cancel();
                run.await
            }
        };
        // The run may have ended just before the cancel.
        canceller.reset();
        let response = result.and_then(|()| Ok(runner.buffer(answer)?[0]));
        drop(self.give_back.send(Handler { runner, answer }));
        response
    }
}

/// Sends 20 requests at once, of which every fifth meets a store that never answers in time.
fn simulate(threads: usize) -> Result<Vec<Result<u64, RunErrorKind>>, Box<dyn Error>> {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build()?;
    let pool = Pool::builder().threads(threads).build()?;
    let (give_back, idle) = mpsc::unbounded_channel();
    for _ in 0..RUNNERS {
        give_back.send(Handler::new(&pool, tokio.handle().clone())?)?;
    }
    let server = Arc::new(Server { idle: Mutex::new(idle), give_back });
    let (soon, never) = (Duration::from_millis(2), Duration::from_secs(3600));
    let send = |terms| {
        let (server, (lookup, patience)) =
            (Arc::clone(&server), if terms % 5 == 0 { (never, soon) } else { (soon, never) });
        tokio
            .spawn(async move { server.serve(Request { terms, lookup, patience }).await.map_err(|error| error.kind()) })
    };
    let requests: Vec<_> = (1..=20).map(send).collect();
    Ok(requests.into_iter().map(|request| tokio.block_on(request)).collect::<Result<_, _>>()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    for (terms, response) in (1..).zip(simulate(2)?) {
        println!("request {terms}: {response:?}");
    }
    Ok(())
}

#[test]
fn each_request_is_answered_or_cancelled() {
    let expected =
        |terms: u64| if terms.is_multiple_of(5) { Err(RunErrorKind::Cancelled) } else { Ok(terms * (terms + 1)) };
    for threads in [1, 3] {
        assert_eq!(simulate(threads).unwrap(), (1..=20).map(expected).collect::<Vec<_>>());
    }
}
