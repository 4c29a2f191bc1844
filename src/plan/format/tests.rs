use std::collections::BTreeMap;

use super::*;
use crate::diagnostic::limits::MOST_NESTING;
use crate::ops::{Attribute, External};
use crate::plan::*;

/// Written when the format was new. It is never written again: every later release has to read it.
fn file_of_format(format: u32) -> Vec<u8> {
    std::fs::read(format!("{}/tests/saved/format-{format}.thunkrt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn load(file: &[u8]) -> Result<(Plan, Vec<Diagnostic>), Diagnostic> {
    read(&mut &*file, file.len() as u64, &Limits::new().with(crate::Limit::Nesting, u64::MAX))
}

fn save(plan: &Plan, warnings: &[Diagnostic]) -> Vec<u8> {
    let mut file = Vec::new();
    write(plan, warnings, &mut file).unwrap();
    file
}

fn refusal(file: &[u8]) -> String {
    load(file).unwrap_err().message
}

/// Changes the header or the description, and mends the checksums.
fn forged(change: impl FnOnce(&mut Header, &mut [u8])) -> Vec<u8> {
    let mut file = file_of_format(1);
    let (front, rest) = file.split_at_mut(size_of::<Header>());
    let mut header: Header = bytemuck::pod_read_unaligned(front);
    let description = &mut rest[..header.description_len as usize];
    change(&mut header, description);
    header.description_checksum = crc32fast::hash(description);
    header.checksum = header.expected_checksum();
    front.copy_from_slice(bytemuck::bytes_of(&header));
    file
}

#[test]
fn the_file_of_each_format_is_saved_again_byte_for_byte() {
    for format in 1..=NEWEST_FORMAT {
        let file = file_of_format(format);
        let (plan, warnings) = load(&file).unwrap();
        assert!(save(&plan, &warnings) == file, "format {format}");
    }
}

/// So a code cannot change its meaning unseen, and a new one fails here until it has a format and a file.
#[test]
fn the_file_of_each_format_holds_every_code_that_the_format_introduced() {
    let mut is_held = BTreeMap::new();
    let further = |name| std::fs::read(format!("{}/tests/saved/format-3-{name}.thunkrt", env!("CARGO_MANIFEST_DIR")));
    let files = (1..=NEWEST_FORMAT).map(|format| (format, file_of_format(format)));
    for (format, file) in files.chain(["calls", "linalg", "small-types"].map(|name| (3, further(name).unwrap()))) {
        let (plan, warnings) = load(&file).unwrap();
        for (code, is_written) in Writer::encode(&convert::describe(&plan, &warnings).0).codes {
            *is_held.entry(code).or_insert(false) |= is_written && code.format == format;
        }
    }
    let missing: Vec<_> = is_held.iter().filter(|(_, is_held)| !**is_held).map(|(code, _)| code).collect();
    assert!(missing.is_empty(), "{missing:?}");

    // The types of optional fields are met only if a file has those fields.
    let (plan, warnings) = load(&file_of_format(1)).unwrap();
    let printed = format!("{plan:?}");
    assert!(["scale: Some", "bias: Some", "activation: Some"].iter().all(|field| printed.contains(field)));
    assert!(!warnings.is_empty());
}

#[test]
fn a_truncated_damaged_or_newer_file_says_so() {
    let intact = file_of_format(1);
    for position in (1..intact.len()).filter(|position| *position < 40 || position % 97 == 0) {
        assert!(refusal(&intact[..position]).contains("truncated"), "at {position}");
    }
    for position in (0..intact.len()).filter(|position| *position < 40 || position % 211 == 0) {
        let mut file = intact.clone();
        file[position] ^= 4;
        assert!(refusal(&file).contains("damaged"), "at {position}");
    }
    assert!(refusal(&[&intact[..], b"\n"].concat()).contains("follow its end"));
    assert!(refusal(&forged(|header, _| header.format = NEWEST_FORMAT + 1)).contains("newer"));
    assert!(refusal(&forged(|header, _| header.description_len = u32::MAX)).contains("longer than the file"));
}

#[test]
fn the_deepest_program_is_read_and_deeper_nesting_is_refused_while_it_is_read() {
    let repeat = |work, _| {
        let body = vec![Step { work, origin: Origin::default() }];
        Work::While(Box::new(While { test: LoopTest::Counted { trips: 1, counter: None }, body }))
    };
    let loops = |depth| (0..depth).fold(Work::Fail { message: String::new() }, repeat);
    let arrays = |depth| {
        let value = (0..depth).fold(Attribute::Bool(true), |inner, _| Attribute::Array(vec![inner]));
        let op =
            External::CustomCall { target: String::new(), attributes: vec![(String::new(), value)], convention: None };
        Work::External { op, operands: Vec::new(), results: Vec::new(), ordered: false }
    };
    let file_with = |work| {
        let (mut plan, _) = load(&file_of_format(1)).unwrap();
        plan.steps[0].work = work;
        save(&plan, &[])
    };
    for work in [loops(MOST_NESTING), arrays(MOST_NESTING)] {
        load(&file_with(work)).unwrap();
    }
    for work in [loops(250), arrays(250)] {
        assert!(refusal(&file_with(work)).contains("description is malformed"));
    }
}
