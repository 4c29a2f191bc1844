//! The check that CI runs. Virtual times are the same on every host, so it may assert them.

use std::time::Duration;

use thunkrt::RunOptions;

use crate::machine::Machine;
use crate::measure::{Case, Figures};
use crate::{Fallible, choose};

/// The least share of the ideal scheduler's speed that each graph must reach on 16 cores, and on 64.
const FLOORS: [(&str, [f64; 2]); 7] = [
    ("independent/10us", [0.9, 0.8]),
    ("forkjoin/10us", [0.8, 0.45]),
    ("tree/10us", [0.85, 0.75]),
    ("layered/10us", [0.85, 0.7]),
    ("loop/1us", [0.85, 0.3]),
    ("repeat/10us", [0.85, 0.5]),
    ("mix/steady", [0.72, 0.65]),
];

fn simulate(graph: &str, cores: usize, period: Duration, prices: Option<&str>) -> Fallible<Figures> {
    let mut machine = Machine::new();
    if let Some(prices) = prices {
        machine.set_prices(prices)?;
    }
    let workload = choose(vec![graph.into()])?.remove(0);
    Ok(machine.measure(Case { workload, cores, period, runs: 5, options: RunOptions::default() })?.0)
}

pub fn run() -> Fallible<()> {
    let mut failures = 0;
    let mut expect = |holds: bool, claim: String| {
        println!("{} {claim}", if holds { "ok    " } else { "FAILED" });
        failures += usize::from(!holds);
    };
    let hot = |graph, cores, prices| simulate(graph, cores, Duration::ZERO, prices);

    let usual = hot("layered/1us", 8, None)?;
    let near = hot("layered/1us", 8, Some("read_miss=20,write_miss=20"))?;
    expect(hot("layered/1us", 8, None)? == usual, "a simulation repeats exactly".into());
    expect(near.microseconds < 0.9 * usual.microseconds, "cheaper cache lines make a run faster".into());

    let chain = hot("chain/10us", 2, None)?.speed_up;
    expect((0.99..=1.0).contains(&chain), format!("a chain takes the time of its work: speed-up {chain:.4}"));

    // With such an oversleep no alarm comes in time, so the worker sleeps until it is called.
    let cold = |prices| simulate("independent/1us", 2, Duration::from_millis(2), Some(prices));
    let [quick, slow] = [cold("wake_latency=1000,oversleep=1e8")?, cold("wake_latency=201000,oversleep=1e8")?];
    let delay = slow.microseconds - quick.microseconds;
    expect((90.0..110.0).contains(&delay), format!("one of two cores waking 200 µs later costs half: {delay:.0} µs"));

    for (graph, floors) in FLOORS {
        let figures = [hot(graph, 16, None)?, hot(graph, 64, None)?];
        for ((cores, Figures { of_ideal, .. }), floor) in [16, 64].into_iter().zip(figures).zip(floors) {
            let claim = format!("{graph} on {cores} cores reaches {floor} of the ideal: {of_ideal:.2}");
            expect((floor..=1.01).contains(&of_ideal), claim);
        }
        expect(
            figures[1].microseconds <= figures[0].microseconds,
            format!("{graph} is no slower on 64 cores than on 16"),
        );
    }
    if failures > 0 { Err(format!("{failures} checks failed").into()) } else { Ok(()) }
}
