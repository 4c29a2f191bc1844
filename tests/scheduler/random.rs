//! Random graphs, with failures, panics and cancels, against running in order.

use std::sync::Arc;

use thunkrt::{Pool, Spin};

use crate::model::Model;
use crate::support::{Foreign, Random, block_on};

/// Returns how often a task that one worker made ready was run by another.
fn check(seed: u64, pool: &Pool, foreign: &Foreign) -> usize {
    let (model, mut random) = (Model::new(seed), Random(!seed >> 1));
    let (mut runner, mut steals) = (model.build(pool, foreign), 0);
    for _ in 0..6 {
        let trial = model.trial(&mut runner, &mut random);
        let result;
        if random.below(4) == 0 {
            (runner, result) = block_on(runner.start(Arc::clone(&trial)));
        } else {
            result = runner.run(&trial);
        }
        model.check(&runner, &trial, &result, None);
        steals += model.steals(&trial);
    }
    steals
}

/// `THUNKRT_SEEDS` sets the number of graphs for each pool size.
pub fn seeds() -> u64 {
    std::env::var("THUNKRT_SEEDS").map_or(12, |seeds| seeds.parse().unwrap())
}

#[test]
fn random_graphs_match_running_in_order() {
    let (foreign, mut steals) = (Foreign::start(), 0);
    for threads in 1..=16 {
        let spin = if threads % 2 == 0 { Spin::default() } else { Spin::None };
        let pool = Pool::builder().threads(threads).spin(spin).build().unwrap();
        steals += (0..seeds()).map(|seed| check(seed * 16 + threads as u64, &pool, &foreign)).sum::<usize>();
    }
    assert!(steals > 0, "no worker ever took work from another");
}
