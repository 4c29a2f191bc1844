//! The words, numbers and punctuation that the text forms share.

use std::borrow::Cow;

use super::{MAX_DEPTH, too_deep};
use crate::diagnostic::{Diagnostic, Place};
use crate::import::Result;

/// A position in a text. Between calls it rests on the start of a token, past any space and comments.
#[derive(Clone)]
pub(in crate::import) struct Cursor<'a> {
    text: &'a str,
    position: usize,
    line: u32,
    line_start: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, position: 0, line: 1, line_start: 0, depth: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn bytes(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.bytes().first().copied().unwrap_or(0)
    }

    /// Whether `byte` comes directly before the cursor.
    pub fn follows(&self, byte: u8) -> bool {
        self.text.as_bytes()[..self.position].last() == Some(&byte)
    }

    pub fn at_end(&self) -> bool {
        self.position == self.text.len()
    }

    /// Passes `len` bytes that hold no line break, and the space and comments after them.
    pub fn advance(&mut self, len: usize) {
        self.position += len;
        loop {
            match self.bytes() {
                [b' ' | b'\t', ..] => self.position += 1,
                [b'\n' | b'\r', ..] => self.pass_byte(),
                [b'/', b'/', ..] => self.position += self.rest().find(['\n', '\r']).unwrap_or(self.rest().len()),
                [b'/', b'*', ..] => {
                    let len = self.rest().find("*/").map_or(self.rest().len(), |end| end + 2);
                    for _ in 0..len {
                        self.pass_byte();
                    }
                }
                _ => return,
            }
        }
    }

    fn pass_byte(&mut self) {
        if matches!(self.bytes(), [b'\n' | b'\r', ..]) && !self.at("\r\n") {
            (self.line, self.line_start) = (self.line.saturating_add(1), self.position + 1);
        }
        self.position += 1;
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn column(&self) -> u32 {
        u32::try_from(self.position - self.line_start + 1).unwrap_or(u32::MAX)
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&Place { line: self.line, column: self.column(), ..Place::default() }, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        if self.at_end() {
            return self.error(format!("expected {what}, but the file ends here: it may be truncated"));
        }
        let is_invisible = |c: char| c.is_control() || c.is_whitespace();
        let token: String = self.rest().chars().take_while(|c| !c.is_ascii_whitespace()).take(24).collect();
        self.error(format!("expected {what}, found `{}`", token.replace(is_invisible, "\u{FFFD}")))
    }

    #[inline]
    pub fn at(&self, punctuation: &str) -> bool {
        self.bytes().starts_with(punctuation.as_bytes())
    }

    #[inline]
    pub fn eat(&mut self, punctuation: &str) -> bool {
        let found = self.at(punctuation);
        if found {
            self.advance(punctuation.len());
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{punctuation}`"))) }
    }

    /// Takes the ASCII bytes that `belongs` accepts, which may be none.
    #[inline]
    pub fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let len = self.bytes().iter().take_while(|&&byte| byte.is_ascii() && belongs(byte)).count();
        let taken = &self.rest()[..len];
        self.advance(len);
        taken
    }

    /// Takes an identifier, or nothing.
    pub fn word(&mut self) -> &'a str {
        self.take_while(is_word)
    }

    pub fn at_word(&self, word: &str) -> bool {
        self.at(word) && !self.bytes().get(word.len()).copied().is_some_and(is_word)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.at_word(word) && self.eat(word)
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Takes what could be a number, `true`, `inf` or `nan`. To MLIR a minus sign is a token of its own.
    pub fn number(&mut self) -> Cow<'a, str> {
        let belongs = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
        match self.take_while(belongs) {
            "-" => Cow::Owned(format!("-{}", self.take_while(belongs))),
            text => Cow::Borrowed(text),
        }
    }

    pub fn integer(&mut self) -> Result<i64> {
        let start = self.clone();
        let sign = if self.eat("-") { -1 } else { 1 };
        let magnitude = self.take_while(|byte| byte.is_ascii_digit()).parse::<u64>().ok();
        let value = magnitude.and_then(|magnitude| i64::try_from(sign * i128::from(magnitude)).ok());
        value.ok_or_else(|| start.expected("an integer of at most 64 bits"))
    }

    /// Takes a string, and leaves its escapes as they are.
    pub fn raw_string(&mut self) -> Result<&'a str> {
        // MLIR text that stands in a string of HLO text has its own quotes escaped.
        if let Some((inside, _)) = self.rest().strip_prefix("\\\"").and_then(|text| text.split_once("\\\"")) {
            self.advance(inside.len() + 4);
            return Ok(inside);
        }
        let Some(text) = self.rest().strip_prefix('"') else { return Err(self.expected("a string")) };
        let mut len = 0;
        loop {
            let unclosed = || self.error("this string is never closed: the file may be truncated");
            len += text[len..].find('"').ok_or_else(unclosed)?;
            if text[..len].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0 {
                self.advance(len + 2);
                return Ok(&text[..len]);
            }
            len += 1;
        }
    }

    /// Takes a string. A numeric escape has two digits where `radix` is 16, and three where it is 8.
    pub fn string(&mut self, radix: u32) -> Result<Cow<'a, [u8]>> {
        let raw = self.raw_string()?;
        if !raw.contains('\\') {
            return Ok(Cow::Borrowed(raw.as_bytes()));
        }
        let digits = if radix == 16 { 2 } else { 3 };
        let (mut bytes, mut position) = (Vec::with_capacity(raw.len()), 0);
        while let Some(&byte) = raw.as_bytes().get(position) {
            let code = || u8::from_str_radix(raw.get(position + 1..position + 1 + digits)?, radix).ok();
            let (byte, len) = match (byte, raw.as_bytes().get(position + 1)) {
                (b'\\', Some(b'n')) => (b'\n', 2),
                (b'\\', Some(b't')) => (b'\t', 2),
                (b'\\', Some(b'r')) => (b'\r', 2),
                (b'\\', Some(&next)) => code().map_or((next, 2), |code| (code, 1 + digits)),
                _ => (byte, 1),
            };
            bytes.push(byte);
            position += len;
        }
        Ok(Cow::Owned(bytes))
    }

    /// Passes the bracket that the cursor is on, and everything up to its partner.
    pub fn skip_group(&mut self) -> Result<()> {
        let (start, mut depth) = (self.clone(), 0usize);
        loop {
            match self.bytes() {
                [] => return Err(start.error("this bracket is never closed: the file may be truncated")),
                [b'"', ..] => {
                    self.raw_string()?;
                    continue;
                }
                [b'/', b'/', ..] => {
                    self.advance(0);
                    continue;
                }
                [b'-', b'>', ..] | [b'<' | b'>', b'=', b'[' | b' ', ..] => self.position += 1,
                [b'(' | b'[' | b'{' | b'<', ..] => depth += 1,
                [b')' | b']' | b'}' | b'>', ..] if depth <= 1 => {
                    self.advance(1);
                    return Ok(());
                }
                [b')' | b']' | b'}' | b'>', ..] => depth -= 1,
                _ => {}
            }
            self.pass_byte();
        }
    }

    /// Passes a group as [`Self::skip_group`] does, and returns its text.
    pub fn group(&mut self) -> Result<&'a str> {
        let text = self.rest();
        self.skip_group()?;
        Ok(text[..text.len() - self.rest().len()].trim_end())
    }

    /// Steps through a list that ends with `close`: says whether another item follows, and passes its comma.
    #[inline]
    pub fn next_item(&mut self, first: &mut bool, close: &str) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if std::mem::take(first) || self.eat(",") { Ok(true) } else { Err(self.expected(&format!("`,` or `{close}`"))) }
    }

    /// Reads a list between brackets. A comma may follow the last item.
    pub fn list<T, C: Default + Extend<T>>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<C> {
        self.expect(open)?;
        self.descend()?;
        let (mut items, mut first) = (C::default(), true);
        while self.next_item(&mut first, close)? && !self.eat(close) {
            items.extend([item(self)?]);
        }
        self.ascend();
        Ok(items)
    }

    /// Counts a level of recursion, so that no text can overflow the stack.
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(too_deep("the text nests")));
        }
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}

pub(in crate::import) const ROUND: [&str; 2] = ["(", ")"];
pub(in crate::import) const SQUARE: [&str; 2] = ["[", "]"];
pub(in crate::import) const CURLY: [&str; 2] = ["{", "}"];
pub(in crate::import) const ANGLE: [&str; 2] = ["<", ">"];

pub(in crate::import) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

pub(in crate::import) fn lossy(bytes: Cow<'_, [u8]>) -> Cow<'_, str> {
    match bytes {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
    }
}
