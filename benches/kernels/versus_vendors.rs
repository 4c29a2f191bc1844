//! Races our products and convolutions against oneDNN and XNNPACK, each as a `Library` in a program of one thunk.
//!
//! `ONEDNN_LIB` and `XNNPACK_LIB` name their files, unless the system's loader finds them. It prints a table of our time
//! on one thread, and of each peer's time over ours. Arguments select cases by any part of their names.

#[path = "../../vendors/src/tests/case.rs"]
mod case;

use std::time::{Duration, Instant};

use thunkrt::tensor::ElementType;
use thunkrt::thunk::{Products, Window};
use thunkrt::{Error, Pool, Runner};
use thunkrt_vendors::{OneDnn, Xnnpack};

use crate::case::Case;

const ROUNDS: usize = 21;
const SAMPLE: Duration = Duration::from_micros(1500);

fn cases() -> Vec<(String, Case)> {
    let dot = |form: &str, size @ [m, n, k]: [usize; 3]| (format!("{form}, {m} × {n} × {k}"), Case::dot(size));
    let skinny = [[1, 768, 768], [8, 768, 768], [64, 384, 128], [64, 128, 512], [128, 1536, 384], [131, 257, 193]];
    let layers = [[32; 3], [256; 3], [1024; 3]].into_iter().chain(skinny).map(|size| dot("Layer", size));
    let mut cases: Vec<_> = layers.map(|(name, case)| (name, case.layer())).collect();
    for size in [[64; 3], [256; 3], [1024; 3], [8, 768, 768]] {
        let (name, case) = dot("Nothing constant", size);
        cases.push((name, Case { constant: None, ..case }));
    }
    let (name, case) = dot("Layer of bf16", [256; 3]);
    cases.push((name, Case { element: ElementType::BF16, ..case.layer() }));
    let convolutions = [
        ("Convolution", [96, 96, 3], [3, 3, 32], 1, 1),
        ("Convolution", [96, 96, 3], [3, 3, 64], 2, 1),
        ("Convolution", [28, 28, 1], [5, 5, 32], 1, 1),
        ("Convolution", [49, 10, 1], [10, 4, 64], 2, 1),
        ("Convolution", [28, 28, 64], [3, 3, 64], 1, 1),
        ("Convolution", [7, 7, 256], [3, 3, 256], 1, 1),
        ("Convolution", [28, 28, 64], [1, 1, 128], 1, 1),
        ("Convolution", [25, 5, 64], [1, 1, 64], 1, 1),
        ("Depthwise", [28, 28, 64], [3, 3, 64], 1, 64),
        ("Depthwise", [25, 5, 64], [3, 3, 64], 1, 64),
        ("Depthwise", [56, 56, 96], [3, 3, 96], 2, 96),
        ("Depthwise", [14, 14, 240], [5, 5, 240], 1, 240),
    ];
    for (form, [height, width, features], kernel @ [rows, columns, filters], stride, groups) in convolutions {
        let windows = [rows, columns]
            .map(|size| Window::default().stride(stride).padding((size as i64 - 1) / 2, size as i64 / 2));
        let step = if stride > 1 { format!(", stride {stride}") } else { String::new() };
        let name = format!("{form}, {height} × {width} × {features} by {rows} × {columns} × {filters}{step}");
        cases.push((name, Case::convolution(&[1, height, width, features], &kernel, &windows, groups).layer()));
    }
    cases
}

/// The seconds that a run takes, after one that warms the caches.
fn time(runner: &mut Runner, repeats: u32) -> Result<f64, Error> {
    runner.run()?;
    let start = Instant::now();
    (0..repeats).try_for_each(|_| runner.run().map(drop))?;
    Ok(start.elapsed().as_secs_f64() / f64::from(repeats))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    *values.collect::<Vec<_>>().select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
}

fn main() -> Result<(), Error> {
    let filters: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let file = |variable, default: &str| std::env::var_os(variable).unwrap_or_else(|| default.into());
    // SAFETY: whoever runs the benchmark vouches for the files.
    let (onednn, xnnpack) = unsafe {
        (OneDnn::load(file("ONEDNN_LIB", OneDnn::FILE))?, Xnnpack::load(file("XNNPACK_LIB", Xnnpack::FILE))?)
    };
    let pool = Pool::inline();
    println!("| Product | thunkrt | {onednn:?} | {xnnpack:?} |\n| --- | ---: | ---: | ---: |");
    for (name, case) in cases() {
        if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter)) {
            continue;
        }
        let mut ours = case.runner(&Products, &pool)?.expect("our own library takes every case");
        let repeats = (SAMPLE.as_secs_f64() / time(&mut ours, 1)?).max(1.0) as u32;
        let mut peers = [case.runner(&onednn, &pool)?, case.runner(&xnnpack, &pool)?];
        let (mut own_times, mut ratios) = (Vec::new(), [Vec::new(), Vec::new()]);
        for _ in 0..ROUNDS {
            let own = time(&mut ours, repeats)?;
            own_times.push(own);
            for (peer, ratios) in peers.iter_mut().zip(&mut ratios) {
                let Some(peer) = peer else { continue };
                ratios.push(time(peer, repeats)? / own);
                assert!(peer.output::<f32>(0)? == ours.output::<f32>(0)?, "a peer differs on {name}");
            }
        }
        let [onednn, xnnpack] =
            ratios.map(|all| if all.is_empty() { "–".into() } else { format!("{:.2}", median(all.into_iter())) });
        println!("| {name} | {:.1} µs | {onednn} | {xnnpack} |", median(own_times.into_iter()) * 1e6);
    }
    Ok(())
}
