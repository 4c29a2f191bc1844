//! The options of the commands that run a program, and the pool that they describe.

use anyhow::Result;
use thunkrt::{Pool, Spin};

use crate::units;

#[derive(clap::Args)]
pub struct Threads {
    /// How many threads work, the caller included [default: every core that the process may use]
    #[arg(short, long, value_name = "N", value_parser = units::parse_count::<usize>)]
    threads: Option<usize>,

    /// Pin each thread to a core of its own
    #[arg(long)]
    pin: bool,

    /// How long an idle worker spins before it sleeps: none, always, or a time such as 200us
    #[arg(long, value_name = "TIME", value_parser = parse_spin)]
    spin: Option<Spin>,
}

fn parse_spin(text: &str) -> Result<Spin, String> {
    match text {
        "none" => Ok(Spin::None),
        "always" => Ok(Spin::Always),
        time => units::parse_time(time).map(Spin::For).map_err(|problem| format!("{problem}; or `none` or `always`")),
    }
}

impl Threads {
    /// Starts the pool. With `--pin` it also pins this thread, which takes part in every run.
    pub fn pool(&self) -> Result<Pool> {
        let builder = Pool::builder().pin(self.pin).spin(self.spin.unwrap_or_default());
        let pool = self.threads.into_iter().fold(builder, |builder, threads| builder.threads(threads)).build()?;
        if self.pin {
            pool.pin_caller()?;
        }
        Ok(pool)
    }
}
