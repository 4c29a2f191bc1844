//! A 1 kHz control loop on a policy exported from JAX. It reports missed deadlines, and another thread replaces the
//! policy halfway through.
//!
//!     cargo run --release --example controller

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use thunkrt::{Executable, Live, Pool, RunErrorKind, Runner};

const PERIOD: Duration = Duration::from_millis(1);
const TICKS: u32 = 1_000;

/// The policy to swap in. It has the same signature, and brakes each joint in proportion to its speed.
const BRAKE: &str = r#"
func.func @main(%observation: tensor<12xf32> loc("observation")) -> (tensor<4xf32> {jax.result_info = "result"}) {
  %speeds = stablehlo.slice %observation [4:8] : (tensor<12xf32>) -> tensor<4xf32>
  %gain = stablehlo.constant dense<-20.0> : tensor<4xf32>
  %torques = stablehlo.multiply %speeds, %gain : tensor<4xf32>
  return %torques : tensor<4xf32>
}"#;

/// Four joints of unit inertia. The state is their angles, their speeds and their last torques.
#[derive(Default)]
struct Robot([f32; 12]);

impl Robot {
    fn step(&mut self, torques: [f32; 4]) {
        for (joint, torque) in torques.into_iter().enumerate() {
            self.0[8 + joint] = torque;
            self.0[4 + joint] += torque * PERIOD.as_secs_f32();
            self.0[joint] += self.0[4 + joint] * PERIOD.as_secs_f32();
        }
    }

    fn top_speed(&self) -> f32 {
        self.0[4..8].iter().fold(0.0, |top, speed| speed.abs().max(top))
    }
}

/// Runs the loop, in which nothing allocates, locks or prints. Returns how many deadlines were missed.
fn control(policy: &mut Live<Runner>, robot: &mut Robot, ticks: u32) -> Result<u32, thunkrt::Error> {
    // Handles serve every program with the same signature.
    let executable = policy.current().executable();
    let (observation, action) = (executable.input::<f32>("observation")?, executable.output::<f32>("result")?);
    let (start, mut torques, mut missed) = (Instant::now(), [0.0; 4], 0);
    for tick in 1..=ticks {
        let (runner, deadline) = (policy.current(), start + tick * PERIOD);
        runner.input_mut(observation)?.copy_from_slice(&robot.0);
        runner.set_deadline(deadline);
        match runner.run() {
            Ok(()) => {
                torques.copy_from_slice(runner.output(action)?);
                missed += u32::from(runner.overrun().is_some());
            }
            // The motors keep their last command.
            Err(error) if error.kind() == RunErrorKind::DeadlineMissed => missed += 1,
            Err(error) => return Err(error.into()),
        }
        robot.step(torques);
        thread::sleep(deadline.saturating_duration_since(Instant::now()));
    }
    Ok(missed)
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let pool = Pool::inline();
    let walk = Executable::load(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/policy.mlir"))?;
    let (mut policy, mut publisher) = Live::new(walk.runner(&pool)?);
    let mut robot = Robot::default();

    let mut missed = control(&mut policy, &mut robot, TICKS / 2)?;
    println!("the exported policy has the fastest joint at {:.5} rad/s", robot.top_speed());

    // The new policy is compiled, prepared and published while the loop runs, and the old one is dropped here too.
    thread::scope(|scope| {
        let operator = scope.spawn(|| -> Result<(), Box<dyn Error + Send + Sync>> {
            Ok(publisher.publish(Executable::from_bytes(BRAKE.as_bytes())?.runner(&pool)?)?)
        });
        missed += control(&mut policy, &mut robot, TICKS / 2)?;
        operator.join().map_err(|_| "the operator's thread panicked")?
    })?;
    publisher.collect();
    println!("after {} swap the fastest joint is at {:.5} rad/s", policy.swaps(), robot.top_speed());
    println!("{missed} of {TICKS} deadlines were missed");
    Ok(())
}
