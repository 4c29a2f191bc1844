//! Changes one field of an ONNX model, and keeps the lengths of the messages around it true.

use super::{Random, Scramble};

#[derive(Clone)]
enum Payload {
    Number(u64),
    Fixed(Vec<u8>),
    Delimited(Vec<u8>),
}

fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..len)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7F)))
}

fn write_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// The keys and payloads of a message. Text and raw data seldom pass for one.
fn fields(mut bytes: &[u8]) -> Option<Vec<(u64, Payload)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = read_number(&mut bytes)?;
        let payload = match key & 7 {
            0 => Payload::Number(read_number(&mut bytes)?),
            1 => Payload::Fixed(bytes.split_off(..8)?.to_vec()),
            2 => {
                let len = read_number(&mut bytes)? as usize;
                Payload::Delimited(bytes.split_off(..len)?.to_vec())
            }
            5 => Payload::Fixed(bytes.split_off(..4)?.to_vec()),
            _ => return None,
        };
        fields.push((key, payload));
    }
    Some(fields).filter(|fields| !fields.is_empty())
}

pub fn mutate(message: &mut Vec<u8>, random: &mut Random, scramble: Scramble<'_>) -> Option<()> {
    let mut fields = fields(message)?;
    // The larger of two is taken, since most of what matters lies deep in the graph.
    let size = |at: &usize| if let Payload::Delimited(bytes) = &fields[*at].1 { bytes.len().max(16) } else { 16 };
    let at = (0..2).map(|_| random.below(fields.len())).max_by_key(size)?;
    let other = fields[random.below(fields.len())].clone();
    match (random.below(24), &mut fields[at].1) {
        (0, _) => drop(fields.remove(at)),
        (1, _) => fields.insert(at, other),
        (2, _) => fields[at] = other,
        (_, Payload::Number(number)) => *number = random.number_near(*number as i64) as u64,
        (_, Payload::Fixed(bytes)) => {
            let float = [0.0, -1.0, 1e-30, 1e30, f32::INFINITY, f32::NAN][random.below(6)];
            bytes[..4].copy_from_slice(&float.to_le_bytes());
        }
        (_, Payload::Delimited(bytes)) => {
            if mutate(bytes, random, scramble).is_none() && !bytes.is_empty() {
                scramble(bytes, random);
            }
        }
    }
    message.clear();
    for (key, payload) in fields {
        write_number(message, key);
        match payload {
            Payload::Number(number) => write_number(message, number),
            Payload::Fixed(bytes) => message.extend(bytes),
            Payload::Delimited(bytes) => {
                write_number(message, bytes.len() as u64);
                message.extend(bytes);
            }
        }
    }
    Some(())
}
