//! Streams audio through a recurrent ONNX model, a block at a time, as an audio callback would. The model is a noise
//! gate that `gate.py` makes, and the stream is a tone between two stretches of hiss.
//!
//!     cargo run --release --example stream_audio

use std::f32::consts::TAU;

use thunkrt::{CompileOptions, Error, Input, Output, Pool, Program, Runner};

const RATE: usize = 48_000;
const CHANNELS: usize = 2;

/// The samples of each channel in a tenth of a second.
const STRETCH: usize = RATE / 10;

struct Gate {
    runner: Runner,
    audio: Input<f32>,
    gated: Output<f32>,
}

impl Gate {
    /// Does all that is slow or allocates, so call it before the stream starts.
    fn new(block: usize) -> Result<Self, Error> {
        let options = CompileOptions::new()
            .dimension("samples", block)
            .dimension("channels", CHANNELS)
            .feed_back("next_level", "level");
        let model = Program::parse(include_bytes!("gate.onnx"))?.compile(&options)?;
        Ok(Self { runner: model.runner(&Pool::inline())?, audio: model.input("audio")?, gated: model.output("gated")? })
    }

    /// The audio callback. It works on the host's interleaved buffers, and neither allocates nor locks.
    fn process(&mut self, input: &[f32], output: &mut [f32]) -> Result<(), Error> {
        Ok(self.runner.bind().input(self.audio, input)?.output(self.gated, output)?.run()?)
    }
}

/// Four stretches of hiss. The second has a tone in its first channel.
fn recording() -> Vec<f32> {
    let mut seed = 1_u32;
    let sample = |position: usize| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let (time, channel) = (position / CHANNELS, position % CHANNELS);
        let loudness = if time / STRETCH == 1 && channel == 0 { 0.5 } else { 0.0 };
        loudness * (TAU * 440.0 * time as f32 / RATE as f32).sin() + 0.02 * (seed as f32 / u32::MAX as f32 - 0.5)
    };
    (0..4 * STRETCH * CHANNELS).map(sample).collect()
}

fn stream(input: &[f32], block: usize) -> Result<Vec<f32>, Error> {
    let (mut gate, mut output) = (Gate::new(block)?, vec![0.0; input.len()]);
    for (input, output) in input.chunks_exact(block * CHANNELS).zip(output.chunks_exact_mut(block * CHANNELS)) {
        gate.process(input, output)?;
    }
    Ok(output)
}

/// The level of one channel in each stretch, in decibels.
fn levels(audio: &[f32], channel: usize) -> Vec<f32> {
    let level = |stretch: &[f32]| {
        let energy: f32 = stretch[channel..].iter().step_by(CHANNELS).map(|sample| sample * sample).sum();
        10.0 * (energy / STRETCH as f32).log10()
    };
    audio.chunks(STRETCH * CHANNELS).map(level).collect()
}

fn main() -> Result<(), Error> {
    let input = recording();
    let output = stream(&input, 64)?;
    for channel in 0..CHANNELS {
        println!("channel {channel}: {:.0?} dB in, {:.0?} dB out", levels(&input, channel), levels(&output, channel));
    }
    Ok(())
}

#[test]
fn the_tone_passes_and_the_hiss_does_not() {
    let input = recording();
    let output = stream(&input, 64).unwrap();
    let gain = |channel, stretch: usize| levels(&output, channel)[stretch] - levels(&input, channel)[stretch];
    assert!(gain(0, 1).abs() < 0.1);
    assert!([gain(0, 0), gain(0, 3), gain(1, 1)].iter().all(|&gain| gain < -50.0));
}

/// That holds only if the level is carried from block to block.
#[test]
fn the_size_of_a_block_makes_no_difference() {
    let input = recording();
    let [small, large] = [16, 480].map(|block| stream(&input, block).unwrap());
    assert!(small.iter().zip(&large).all(|(a, b)| (a - b).abs() < 1e-4));
}
