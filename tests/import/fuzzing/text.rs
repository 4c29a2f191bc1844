//! Changes a program's text by words and lines.

use std::ops::Range;

use super::{Form, Random};

const MLIR_TYPES: &str = "i1 i8 i16 i32 i64 ui8 ui16 ui32 ui64 f16 bf16 f32 f64 complex<f32> complex<f64>";
const HLO_TYPES: &str = "pred s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128";

/// The words of a list can stand in for each other. HLO writes `-` for `_`.
const FAMILIES: &[&str] = &[
    "add subtract multiply divide remainder maximum minimum power atan2 and or xor shift_left shift_right_logical \
     shift_right_arithmetic",
    "abs negate sign not popcnt count_leading_zeros floor ceil round_nearest_even round_nearest_afz sqrt rsqrt cbrt \
     exponential exponential_minus_one log log_plus_one logistic sine cosine tan tanh real imag",
    "convert bitcast_convert reshape",
    "EQ NE LT LE GT GE",
    "FLOAT TOTALORDER SIGNED UNSIGNED",
    "true false",
    "FFT IFFT RFFT IRFFT",
    "NO_TRANSPOSE TRANSPOSE ADJOINT",
    "DEFAULT THREE_FRY PHILOX",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Word,
    /// Such as `%3`.
    Value,
    Other,
}

struct Text<'a> {
    bytes: &'a [u8],
    tokens: Vec<(Kind, Range<usize>)>,
}

impl<'a> Text<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let (mut tokens, mut start) = (Vec::<(Kind, Range<usize>)>::new(), 0);
        while let Some(first) = bytes.get(start) {
            let run = |belongs: fn(&u8) -> bool| 1 + bytes[start + 1..].iter().take_while(|byte| belongs(byte)).count();
            let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let (kind, len) = match first {
                b'x' if matches!(tokens.last(), Some((Kind::Number, _))) => (Kind::Other, 1),
                b'0'..=b'9' => (Kind::Number, run(u8::is_ascii_digit)),
                b'%' => (Kind::Value, run(in_word)),
                _ if first.is_ascii_alphabetic() => (Kind::Word, run(in_word)),
                _ => (Kind::Other, 1),
            };
            tokens.push((kind, start..start + len));
            start += len;
        }
        Self { bytes, tokens }
    }

    fn all(&self, wanted: impl Fn(Kind, &[u8]) -> bool) -> Vec<Range<usize>> {
        let found = self.tokens.iter().filter(|(kind, range)| wanted(*kind, &self.bytes[range.clone()]));
        found.map(|(_, range)| range.clone()).collect()
    }

    fn any(&self, kind: Kind, random: &mut Random) -> Option<Range<usize>> {
        random.try_pick(&self.all(|found, _| found == kind))
    }

    /// Replaces a token, or every copy of it, or the copies on its line.
    fn replaced(&self, token: Range<usize>, new: &[u8], random: &mut Random) -> Vec<u8> {
        let scope = [token.clone(), self.line(token.start), 0..usize::MAX, 0..usize::MAX][random.below(4)].clone();
        let copies = self.all(|_, text| *text == self.bytes[token.clone()]);
        self.spliced(copies.into_iter().filter(|copy| scope.contains(&copy.start)), new)
    }

    fn spliced(&self, ranges: impl IntoIterator<Item = Range<usize>>, new: &[u8]) -> Vec<u8> {
        let (mut bytes, mut kept) = (Vec::new(), 0);
        for range in ranges {
            bytes.extend(self.bytes[kept..range.start].iter().chain(new));
            kept = range.end;
        }
        [&bytes, &self.bytes[kept..]].concat()
    }

    fn line(&self, position: usize) -> Range<usize> {
        let start = self.bytes[..position].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let len = self.bytes[position..].iter().position(|&byte| byte == b'\n');
        start..len.map_or(self.bytes.len(), |len| position + len + 1)
    }

    /// Swaps a word for another of its list.
    fn swapped(&self, lists: &[&str], hyphens: bool, random: &mut Random) -> Option<Vec<u8>> {
        let list_of = |text: &[u8]| lists.iter().find(|list| list.split(' ').any(|word| word.as_bytes() == text));
        let token = random.try_pick(&self.all(|kind, text| kind == Kind::Word && list_of(text).is_some()))?;
        let new = random.try_pick(&list_of(&self.bytes[token.clone()])?.split(' ').collect::<Vec<_>>())?;
        Some(self.replaced(token, new.replace('_', if hyphens { "-" } else { "_" }).as_bytes(), random))
    }

    /// Changes a size wherever its type has it, which often leaves the program consistent.
    fn resized(&self, random: &mut Random) -> Option<Vec<u8>> {
        let token = self.any(Kind::Number, random)?;
        let (old, new) = (&self.bytes[token.start.saturating_sub(1)..], self.number(&token, random));
        let old = old.get(..token.len() + 2)?;
        let copies = self.all(|_, text| *text == self.bytes[token.clone()]).into_iter();
        Some(self.spliced(copies.filter(|copy| self.bytes[copy.start.saturating_sub(1)..].starts_with(old)), &new))
    }

    fn number(&self, token: &Range<usize>, random: &mut Random) -> Vec<u8> {
        let old = String::from_utf8_lossy(&self.bytes[token.clone()]).parse().unwrap_or(0);
        random.number_near(old).to_string().into_bytes()
    }
}

pub fn mutate(file: &mut Vec<u8>, form: Form, random: &mut Random) -> Option<()> {
    let (text, is_hlo) = (Text::new(file), form == Form::Hlo);
    let line = text.line(random.below(file.len()));
    *file = match random.below(16) {
        0..=3 => {
            let token = text.any(Kind::Number, random)?;
            text.replaced(token.clone(), &text.number(&token, random), random)
        }
        4 | 5 => text.resized(random)?,
        6 | 7 => text.swapped(&[if is_hlo { HLO_TYPES } else { MLIR_TYPES }], false, random)?,
        8 => text.swapped(FAMILIES, is_hlo, random)?,
        9 | 10 => {
            let kind = random.pick(&[Kind::Value, Kind::Value, Kind::Word, Kind::Number]);
            text.spliced([text.any(kind, random)?], &file[text.any(kind, random)?])
        }
        // An item of a list or a dimension goes, or is repeated.
        11 => {
            let token = text.any(Kind::Number, random)?;
            let separators = file[token.end..].iter().take_while(|byte| b"x, ".contains(byte)).count();
            let item = token.start..token.end + separators;
            text.spliced([item.clone()], &file[item].repeat(2 * random.below(2)))
        }
        12 => text.spliced([line], b""),
        13 => text.spliced(std::iter::once(line.start..line.start), &file[text.line(random.below(file.len()))]),
        _ => return None,
    };
    Some(())
}
