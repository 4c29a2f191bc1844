//! Changes the binary forms, and keeps their lengths and checksums true.

use super::{Random, Scramble};

const BYTECODE_MAGIC: &[u8] = b"ML\xEFR";
const SAVED_HEADER: usize = 32;
const SAVED_ALIGNMENT: usize = 64;

fn u32_at(file: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*file.get(offset..)?.first_chunk()?) as usize)
}

/// One of MLIR's integers, and its length.
fn read_prefixed(bytes: &[u8]) -> Option<(usize, usize)> {
    let len = Some(bytes.first()?.trailing_zeros() as usize + 1).filter(|&len| len <= 4)?;
    Some((bytes.get(..len)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)) >> len, len))
}

fn prefixed(value: u64) -> Vec<u8> {
    match (1..=8).find(|len| value >> (7 * len) == 0) {
        Some(len) => ((value << 1 | 1) << (len - 1)).to_le_bytes()[..len].to_vec(),
        None => [&[0][..], &value.to_le_bytes()].concat(),
    }
}

pub fn mutate_bytecode(file: &mut Vec<u8>, random: &mut Random, scramble: Scramble<'_>) -> Option<()> {
    // Where each section's length is, and its contents.
    let mut sections = Vec::new();
    let mut position = file.get(5..)?.iter().position(|&byte| byte == 0)? + 6;
    while let Some((len, size)) = file.get(position + 1..).and_then(read_prefixed) {
        let contents = position + 1 + size..position + 1 + size + len;
        // Attributes and types, and operations, are what leads furthest.
        let weight = if matches!(file[position], 2 | 4) { 4 } else { 1 };
        sections.extend(std::iter::repeat_n((position + 1, contents.clone()), weight));
        position = contents.end;
    }
    let (header, contents) = random.try_pick(&sections)?;
    let mut section = file.get(contents.clone())?.to_vec();
    let position = random.below(section.len());
    match random.below(8) {
        0 | 1 => scramble(&mut section, random),
        // The elements of a list of dimensions.
        2 | 3 => {
            let words = section.windows(8).enumerate().filter(|(_, word)| word[1..] == [0; 7]);
            let position = random.try_pick(&words.map(|(position, _)| position).collect::<Vec<_>>())?;
            let new = random.number_near(section[position].into());
            section[position..][..8].copy_from_slice(&new.to_le_bytes());
        }
        _ => {
            let (old, len) = read_prefixed(&section[position..])?;
            // Signed numbers go in steps of two.
            let new = [random.number_near(old as i64), random.number_near(old as i64 / 2) << 1][random.below(2)];
            section.splice(position..position + len, prefixed(new as u64));
        }
    }
    file.splice(header..contents.end, [prefixed(section.len() as u64), section].concat());
    Some(())
}

pub fn mutate_exported(file: &mut [u8], random: &mut Random, scramble: Scramble<'_>) -> Option<()> {
    let start = file.windows(4).position(|window| window == BYTECODE_MAGIC)?;
    let module = start..start + u32_at(file, start.checked_sub(4)?)?;
    let mut bytecode = file.get(module.clone())?.to_vec();
    if random.below(2) == 0 {
        mutate_bytecode(&mut bytecode, random, scramble)?;
        // Nothing may move, but the module may shrink.
        file[module].get_mut(..bytecode.len())?.copy_from_slice(&bytecode);
        file[start - 4..start].copy_from_slice(&(bytecode.len() as u32).to_le_bytes());
    } else {
        let outside = random.below(file.len() - module.len());
        let position = if outside < start { outside } else { outside + module.len() };
        let size = 1 << random.below(3);
        let field = file.get_mut(position - position % size..)?.get_mut(..size)?;
        field.copy_from_slice(&random.number_near(field[0].into()).to_le_bytes()[..size]);
    }
    Some(())
}

/// One of postcard's integers.
fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 128 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

pub fn mutate_saved(file: &mut Vec<u8>, random: &mut Random, scramble: Scramble<'_>) -> Option<()> {
    let end = SAVED_HEADER + u32_at(file, 24)?;
    let mut description = file.get(SAVED_HEADER..end)?.to_vec();
    let constants = file.get(end.next_multiple_of(SAVED_ALIGNMENT)..)?.to_vec();
    if random.below(8) == 0 {
        scramble(&mut description, random);
    } else {
        let numbers: Vec<_> = description.split_inclusive(|&byte| byte < 128).collect();
        let chosen = random.below(numbers.len());
        let old = numbers.get(chosen)?.iter().rev().fold(0, |value: i64, &byte| value << 7 | i64::from(byte & 127));
        // Signed numbers go in steps of two.
        let new = varint([random.number_near(old), random.number_near(old / 2) << 1][random.below(2)] as u64);
        // A size stands in several places, which have to agree.
        let reach = random.pick(&[0, 0, 0, 8, 40, usize::MAX]);
        let changes = |index: usize| numbers[index] == numbers[chosen] && index.abs_diff(chosen) <= reach;
        description =
            (0..numbers.len()).flat_map(|index| if changes(index) { &new } else { numbers[index] }).copied().collect();
    }
    file.truncate(SAVED_HEADER);
    file[24..28].copy_from_slice(&(description.len() as u32).to_le_bytes());
    file.extend(description);
    file.resize(file.len().next_multiple_of(SAVED_ALIGNMENT), 0);
    file.extend(constants);
    Some(())
}

/// Makes the header of a saved executable agree with its description, so that only the verifier can refuse it.
pub fn mend_checksums(file: &mut [u8]) {
    let len = file.len() as u64;
    let Some((header, rest)) = file.split_first_chunk_mut::<SAVED_HEADER>() else { return };
    let description = u32_at(header, 24).and_then(|len| rest.get(..len)).unwrap_or_default();
    header[16..24].copy_from_slice(&len.to_le_bytes());
    header[28..].copy_from_slice(&crc32fast::hash(description).to_le_bytes());
    header[12..16].fill(0);
    let checksum = crc32fast::hash(header);
    header[12..16].copy_from_slice(&checksum.to_le_bytes());
}
