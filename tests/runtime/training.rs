//! A data-parallel training step written with `jax.shard_map`, against JAX's results.

use thunkrt::{Executable, Runner};

fn fixture(devices: usize, file: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/training_step_{devices}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Takes one step on every local device and compares it with JAX's, then trains on and returns the last loss.
pub fn train(devices: usize, make_runner: impl FnOnce(&Executable) -> Runner) -> f32 {
    let executable = Executable::from_bytes(&fixture(devices, "program.mlir")).unwrap();
    assert_eq!(executable.device_count(), devices);
    let (mut runner, outputs) = (make_runner(&executable), executable.signature().outputs().len());
    let mut inputs = &fixture(devices, "inputs.bin")[..];
    for index in 0..executable.signature().inputs().len() {
        std::io::Read::read_exact(&mut inputs, runner.input_bytes_mut(index).unwrap()).unwrap();
    }
    // The first result is the loss, and the others are the new weights.
    (1..outputs).for_each(|output| runner.feed_back(output, output - 1).unwrap());
    runner.run().unwrap();

    let expected: Vec<_> =
        fixture(devices, "results.bin").as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    for device in 0..runner.devices().len() {
        let actual: Vec<f32> =
            (0..outputs).flat_map(|output| runner.output_on(device, output).unwrap()).copied().collect();
        assert_eq!(actual.len(), expected.len());
        assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{actual:?} is not {expected:?}");
    }
    (0..20).for_each(|_| runner.run().unwrap());
    let loss = runner.output::<f32>(0).unwrap()[0];
    assert!(loss < 0.9 * expected[0], "the loss went from {} to {loss}", expected[0]);
    loss
}

#[test]
fn it_matches_jax_on_two_and_four_devices_with_the_same_bits_on_any_pool() {
    for devices in [2, 4] {
        let losses = [1, 3].map(|threads| train(devices, |step| step.runner(&crate::support::pool(threads)).unwrap()));
        assert_eq!(losses[0].to_bits(), losses[1].to_bits());
    }
}
