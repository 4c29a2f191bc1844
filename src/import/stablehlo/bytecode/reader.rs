//! The primitive encodings of MLIR's bytecode.

use crate::diagnostic::Diagnostic;
use crate::import::Result;

#[cold]
pub(super) fn damaged(what: &str) -> Diagnostic {
    Diagnostic::new(format!("the bytecode is damaged: {what}"))
}

#[derive(Clone, Copy, Default)]
pub(super) struct ByteReader<'a>(pub &'a [u8]);

impl<'a> ByteReader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| damaged("a part of it ends too soon"))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes(1)?[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow.
    pub fn unsigned(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros() as usize;
        let rest = self.bytes(more)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(if more == 8 { rest } else { (rest << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn index(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.unsigned()?).unwrap_or(usize::MAX))
    }

    /// A number whose lowest bit is a flag.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        self.index().map(|both| (both >> 1, both & 1 == 1))
    }

    /// The length of a list. One that exceeds the bytes left is refused, so a false length cannot exhaust memory.
    pub fn count(&mut self) -> Result<usize> {
        Some(self.index()?).filter(|&count| count <= self.0.len()).ok_or_else(|| damaged("a list is too long"))
    }

    pub fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<C> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Result<&'a [u8]> {
        self.count().and_then(|len| self.bytes(len))
    }

    pub fn terminated(&mut self) -> Result<&'a [u8]> {
        let len = self.0.iter().position(|&byte| byte == 0).unwrap_or(self.0.len());
        Ok(&self.bytes(len + 1)?[..len])
    }

    /// A section's id and contents.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        const PADDING: u8 = 0xCB;
        let (id, len) = (self.byte()?, self.index()?);
        if id & 0x80 != 0 {
            self.unsigned()?;
            while self.0.first() == Some(&PADDING) {
                self.byte()?;
            }
        }
        Ok((id & 0x7F, Self(self.bytes(len)?)))
    }
}
