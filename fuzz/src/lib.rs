//! Joins the mutators and the trial of the seeded tests to libFuzzer.

#[path = "../../tests/import/fuzzing/mod.rs"]
mod fuzzing;
#[cfg(unix)]
mod guarded;

pub use fuzzing::{Form, Reached};
use fuzzing::{Random, mend_checksums, trial};

/// Defines the target for one [`Form`].
#[macro_export]
macro_rules! target {
    ($form:ident) => {
        libfuzzer_sys::fuzz_target!(|file: &[u8]| {
            $crate::test($crate::Form::$form, file);
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], len: usize, max_len: usize, seed: u32| {
            $crate::mutate($crate::Form::$form, data, len, max_len, seed)
        });
    };
}

pub fn test(form: Form, file: &[u8]) -> Reached {
    let mut file = file.to_vec();
    if form == Form::Saved {
        mend_checksums(&mut file);
    }
    trial(&file)
}

/// Changes the first `len` bytes of `data`, and returns their new number.
pub fn mutate(form: Form, data: &mut [u8], len: usize, max_len: usize, seed: u32) -> usize {
    let (mut file, random) = (data[..len].to_vec(), &mut Random(seed.into()));
    form.mutate(&mut file, random, &mut |bytes, _| {
        let (len, room) = (bytes.len(), bytes.len() + 64);
        bytes.resize(room, 0);
        let len = libfuzzer_sys::fuzzer_mutate(bytes, len, room);
        bytes.truncate(len);
    });
    let len = file.len().min(max_len);
    data[..len].copy_from_slice(&file[..len]);
    len
}
