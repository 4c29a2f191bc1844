//! An audio engine as a graph of closures: blocks of varying size, voices mixed on a bus, an echo with feedback, a
//! neural effect that is inserted while the engine plays, and a bypass.
//!
//!     cargo run --release --example audio_graph

use std::error::Error;
use std::sync::mpsc;
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, Output, TaskGraph};
use thunkrt::{Executable, Live, Pool, RunError, RunOptions};

type Failure = Box<dyn Error + Send + Sync>;

const RATE: f32 = 48_000.0;
const MAX_BLOCK: usize = 256;
const ECHO_SAMPLES: usize = 1000;
const FEEDBACK: f32 = 0.6;

/// A waveshaper with one hidden layer: `tanh(x[:, None] * w) @ v`.
const SHAPER: &str = "
module @shaper {
  func.func public @main(%x: tensor<256xf32>) -> tensor<256xf32> {
    %w = stablehlo.constant dense<[0.5, 1.5, 4.0, 9.0]> : tensor<4xf32>
    %v = stablehlo.constant dense<[0.4, 0.2, 0.1, 0.05]> : tensor<4xf32>
    %0 = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<256xf32>) -> tensor<256x4xf32>
    %1 = stablehlo.broadcast_in_dim %w, dims = [1] : (tensor<4xf32>) -> tensor<256x4xf32>
    %2 = stablehlo.multiply %0, %1 : tensor<256x4xf32>
    %3 = stablehlo.tanh %2 : tensor<256x4xf32>
    %4 = stablehlo.dot_general %3, %v, contracting_dims = [1] x [0] : (tensor<256x4xf32>, tensor<4xf32>) -> tensor<256xf32>
    return %4 : tensor<256xf32>
  }
}";

/// What the callback tells the tasks about one block.
struct Block {
    frames: usize,
    keys_down: bool,
}

type Engine = GraphRunner<'static, Block>;

/// Builds the engine on the control thread. Buffers and kept tasks of the same name carry over from the one before.
fn engine(pool: &Pool, with_shaper: bool) -> Result<(Engine, Output<f32>), Failure> {
    let mut graph = TaskGraph::<Block>::new();
    let speaker = graph.output::<f32>("speaker", MAX_BLOCK);
    let bus = graph.buffer("bus", [0.0_f32; MAX_BLOCK]);

    let mut voices = Vec::new();
    for hertz in [220.0, 277.2, 329.6] {
        let name = format!("voice at {hertz} Hz");
        let (voice, mut phase) = (graph.buffer(&name, [0.0_f32; MAX_BLOCK]), 0.0_f32);
        graph.kept_task(&name, voice.write(), move |voice, task| {
            let level = if task.context().keys_down { 0.2 } else { 0.0 };
            for sample in &mut voice[..task.context().frames] {
                phase = (phase + hertz / RATE).fract();
                *sample = level * (phase * std::f32::consts::TAU).sin();
            }
        });
        voices.push(voice.read());
    }
    graph.task("mix", (voices, bus.write()), |(voices, bus), task| {
        let bus = &mut bus[..task.context().frames];
        bus.fill(0.0);
        voices.for_each(|voice| bus.iter_mut().zip(voice).for_each(|(sum, sample)| *sum += sample));
    });

    if with_shaper {
        let mut shaper = Executable::from_bytes(SHAPER.as_bytes())?.runner(pool)?;
        graph.task("shaper", bus.write(), move |bus, task| {
            shaper.input_mut::<f32>(0).map_err(RunError::from_error)?.copy_from_slice(bus);
            shaper.run_within(task.as_parent())?;
            bus.copy_from_slice(shaper.output::<f32>(0).map_err(RunError::from_error)?);
            Ok(())
        });
    }

    // The return reads the delay line before the send writes it, so it hears earlier runs: that closes the loop.
    let (line, head) = (graph.buffer("echo line", [0.0_f32; ECHO_SAMPLES]), graph.buffer("echo head", [0_usize]));
    graph.task(
        "echo return",
        (line.read(), head.read(), bus.read(), speaker.write()),
        |(line, head, bus, speaker), _| {
            for (frame, sample) in speaker.iter_mut().enumerate() {
                *sample = bus[frame] + FEEDBACK * line[(head[0] + frame) % ECHO_SAMPLES];
            }
        },
    );
    graph.task("echo send", (speaker.read(), line.write(), head.write()), |(speaker, line, head), _| {
        for &sample in speaker {
            line[head[0]] = sample;
            head[0] = (head[0] + 1) % ECHO_SAMPLES;
        }
    });

    let mut runner = graph.build(pool)?;
    runner.set_options(RunOptions::default().timeout(Duration::from_millis(1)).report_deadline_only(true));
    Ok((runner, speaker))
}

/// What a host would call on its real-time thread. Returns whether the block was late.
fn callback(live: &mut Live<Engine>, speaker: Output<f32>, out: &mut [f32], scene: &Scene) -> Result<bool, RunError> {
    let engine = live.current();
    if let (true, Some(shaper)) = (scene.bypass, engine.find_task("shaper")) {
        engine.skip(shaper)?;
    }
    let block = Block { frames: out.len(), keys_down: scene.keys_down };
    engine.bind().output(speaker, out)?.run(&block)?;
    Ok(engine.overrun().is_some())
}

struct Scene {
    name: &'static str,
    keys_down: bool,
    bypass: bool,
}

const SCENES: [Scene; 4] = [
    Scene { name: "a chord", keys_down: true, bypass: false },
    Scene { name: "its echo", keys_down: false, bypass: false },
    Scene { name: "the chord, bypassed", keys_down: true, bypass: true },
    Scene { name: "the chord", keys_down: true, bypass: false },
];

/// Plays the scenes, and returns the samples of each. With `edit`, the shaper is inserted after the first.
fn perform(edit: bool) -> Result<Vec<Vec<f32>>, Failure> {
    let pool = Pool::builder().threads(2).build()?;
    let (first, speaker) = engine(&pool, false)?;
    let (mut live, mut publisher) = Live::new(first);
    let ((announce, scene_over), (resume, edited)) = (mpsc::channel(), mpsc::channel());
    let audio = std::thread::spawn(move || -> Result<_, Failure> {
        let mut recording = vec![vec![0.0; 2400]; SCENES.len()];
        let (mut sizes, mut late) = ([256, 64, 1, 199, 128].into_iter().cycle(), 0);
        for (scene, samples) in SCENES.iter().zip(&mut recording) {
            let mut rest = &mut samples[..];
            while let Some(block) =
                sizes.next().and_then(|size| rest.split_off_mut(..size.min(rest.len()))).filter(|b| !b.is_empty())
            {
                late += usize::from(callback(&mut live, speaker, block, scene)?);
            }
            // A real engine would play on. This one waits, so that the edit lands on the same sample every time.
            announce.send(())?;
            edited.recv()?;
        }
        println!("{} live edits, {late} late blocks", live.swaps());
        Ok(recording)
    });
    for (scene, ()) in scene_over.iter().enumerate() {
        if edit && scene == 0 {
            publisher.publish(engine(&pool, true)?.0)?;
        }
        resume.send(())?;
    }
    audio.join().map_err(|_| "the audio thread panicked")?
}

fn loudness(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32).sqrt()
}

fn main() -> Result<(), Failure> {
    for (scene, samples) in SCENES.iter().zip(perform(true)?) {
        println!("{:<20} RMS {:.3}", scene.name, loudness(&samples));
    }
    Ok(())
}

#[test]
fn inserting_an_effect_cuts_neither_the_echo_s_tail_nor_the_voices_phase() {
    let [plain, edited] = [false, true].map(|edit| perform(edit).unwrap());
    assert!(loudness(&edited[1]) > 0.01);
    assert_eq!(edited[1][ECHO_SAMPLES + 7], FEEDBACK * edited[1][7]);
    assert_eq!(plain[..3], edited[..3]);
    let difference: Vec<_> = plain[3].iter().zip(&edited[3]).map(|(dry, wet)| dry - wet).collect();
    assert!(loudness(&difference) > 0.01);
}
