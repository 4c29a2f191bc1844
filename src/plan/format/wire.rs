//! How values become bytes, and the macros that declare a format's types.
//!
//! Numbers and strings are as the `postcard` crate writes them. A list is its length and then its items, an optional
//! value is a 0, or a 1 and the value, a record is its fields in order, and a choice is its code and then its fields.

use smallvec::SmallVec;

use crate::diagnostic::limits::MAX_PLAN_DEPTH;

/// The bytes are not a description of the format that the header names.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Malformed;

/// A type that has an encoding. Every value takes at least one byte.
pub(super) trait Wire: Sized {
    fn write(&self, writer: &mut Writer);
    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed>;
}

/// The number that stands for one alternative of a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Code {
    pub name: &'static str,
    pub number: u32,
    /// The format that introduced it.
    pub format: u32,
}

pub(super) struct Writer {
    pub bytes: Vec<u8>,
    pub format: u32,
    /// The oldest format that has everything that the writer was given.
    needed: u32,
    /// Every code of each choice that was met, with whether that code was written.
    #[cfg(test)]
    pub codes: std::collections::BTreeMap<Code, bool>,
}

impl Writer {
    /// Encodes a value in the oldest format that can hold it, so that as many releases as possible can read it.
    pub(super) fn encode(value: &impl Wire) -> Self {
        let mut format = 1;
        loop {
            let mut writer = Self {
                bytes: Vec::new(),
                format,
                needed: format,
                #[cfg(test)]
                codes: Default::default(),
            };
            value.write(&mut writer);
            if writer.needed == format {
                return writer;
            }
            format = writer.needed;
        }
    }

    /// Writes the code that has this number, among all those of a choice.
    pub(super) fn code(&mut self, codes: &[Code], number: u32) {
        for code in codes {
            if code.number == number {
                self.needed = self.needed.max(code.format);
            }
            #[cfg(test)]
            {
                *self.codes.entry(*code).or_default() |= code.number == number;
            }
        }
        number.write(self);
    }

    /// Writes a field that only files of `format` or later have.
    pub(super) fn later_field<T: Wire>(&mut self, value: &Option<T>, format: u32) {
        if self.format >= format {
            value.write(self);
        } else if value.is_some() {
            self.needed = self.needed.max(format);
        }
    }

    fn list<T: Wire>(&mut self, items: &[T]) {
        items.len().write(self);
        for item in items {
            item.write(self);
        }
    }
}

pub(super) struct Reader<'a> {
    rest: &'a [u8],
    format: u32,
    /// How many [`Nested`] values enclose the one that is being read.
    depth: usize,
}

impl Reader<'_> {
    /// Decodes a value that takes all of `bytes`.
    pub(super) fn decode<T: Wire>(bytes: &[u8], format: u32) -> Result<T, Malformed> {
        let mut reader = Reader { rest: bytes, format, depth: 0 };
        let value = T::read(&mut reader)?;
        if reader.rest.is_empty() { Ok(value) } else { Err(Malformed) }
    }

    /// Reads the number of one of these codes, which the file's format must have.
    pub(super) fn code(&mut self, codes: &[Code]) -> Result<u32, Malformed> {
        let number = u32::read(self)?;
        let is_known = codes.iter().any(|code| code.number == number && code.format <= self.format);
        if is_known { Ok(number) } else { Err(Malformed) }
    }

    /// Reads a field that only files of `format` or later have.
    pub(super) fn later_field<T: Wire>(&mut self, format: u32) -> Result<Option<T>, Malformed> {
        if self.format >= format { Wire::read(self) } else { Ok(None) }
    }

    /// The list grows as its items arrive, so a false length cannot claim memory.
    fn list<T: Wire, List: Default + Extend<T>>(&mut self) -> Result<List, Malformed> {
        let mut list = List::default();
        for _ in 0..usize::read(self)? {
            list.extend([T::read(self)?]);
        }
        Ok(list)
    }
}

macro_rules! by_postcard {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn write(&self, writer: &mut Writer) {
                postcard::to_io(self, &mut writer.bytes).expect("a vector takes any bytes");
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
                let value;
                (value, reader.rest) = postcard::take_from_bytes(reader.rest).map_err(|_| Malformed)?;
                Ok(value)
            }
        }
    )*};
}

by_postcard!(bool, u8, u32, u64, usize, i64, String, [u8; 16]);

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, writer: &mut Writer) {
        writer.list(self);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.list::<T, Self>()
    }
}

impl<T: Wire> Wire for SmallVec<[T; 4]> {
    fn write(&self, writer: &mut Writer) {
        writer.list(self);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.list::<T, Self>()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, writer: &mut Writer) {
        self.is_some().write(writer);
        if let Some(value) = self {
            value.write(writer);
        }
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        if bool::read(reader)? { T::read(reader).map(Some) } else { Ok(None) }
    }
}

impl<T: Wire> Wire for Box<T> {
    fn write(&self, writer: &mut Writer) {
        T::write(self, writer);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        T::read(reader).map(Box::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, writer: &mut Writer) {
        self.0.write(writer);
        self.1.write(writer);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok((A::read(reader)?, B::read(reader)?))
    }
}

/// A field through which a type holds itself. Reading counts the levels, and fails before the stack can overflow.
pub(super) struct Nested<T>(pub T);

impl<T: Wire> Wire for Nested<T> {
    fn write(&self, writer: &mut Writer) {
        self.0.write(writer);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        if reader.depth > MAX_PLAN_DEPTH {
            return Err(Malformed);
        }
        reader.depth += 1;
        let value = T::read(reader).map(Self);
        reader.depth -= 1;
        value
    }
}

/// Declares structs that are written field by field. A field that format `N` adds is declared as
/// `name since N: Option<T>`, and is `None` in older files.
macro_rules! records {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident { $($(#[$doc:meta])* $field:ident $(since $format:literal)?: $type:ty),* $(,)? }
    )*) => {$(
        $(#[$attribute])*
        pub(super) struct $name { $($(#[$doc])* pub $field: $type),* }

        impl Wire for $name {
            fn write(&self, writer: &mut Writer) {
                $(records!(@write writer, &self.$field $(, $format)?);)*
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
                Ok(Self { $($field: records!(@read reader $(, $format)?)),* })
            }
        }
    )*};
    (@write $writer:ident, $value:expr) => { Wire::write($value, $writer) };
    (@write $writer:ident, $value:expr, $format:literal) => { $writer.later_field($value, $format) };
    (@read $reader:ident) => { Wire::read($reader)? };
    (@read $reader:ident, $format:literal) => { $reader.later_field($format)? };
}

/// Declares enums that are written as a code and then the variant's fields. A variant that format `N` adds is
/// declared as `code since N => Name { .. }`.
macro_rules! choices {
    ($(
        $(#[$attribute:meta])*
        enum $name:ident {$(
            $number:literal $(since $format:literal)? => $variant:ident $({ $($field:ident $(since $later:literal)?: $type:ty),* $(,)? })?
        ),* $(,)?}
    )*) => {$(
        $(#[$attribute])*
        pub(super) enum $name { $($variant $({ $($field: $type),* })?),* }

        codes! { enum $name { $($number $(since $format)? => $variant $({ $($field $(since $later)?),* })?),* } }
    )*};
}

/// Gives a code to each variant of enums that are declared elsewhere. A variant without a code does not compile, and
/// nor does a code that is given twice.
///
/// The compiler cannot see every variant of another crate's `#[non_exhaustive]` enum. Such an enum is followed by
/// `covers ALL`, which names a list of them to count.
macro_rules! codes {
    ($(
        enum $name:ident $(covers $all:path)? {$(
            $number:literal $(since $format:literal)? => $variant:ident $({ $($field:ident $(since $later:literal)?),* })?
        ),* $(,)?}
    )*) => {$(
        const _: () = {
            const CODES: &[Code] = &[$(Code {
                name: concat!(stringify!($name), "::", stringify!($variant)),
                number: $number,
                format: codes!(@format $($format)?),
            }),*];
            $(assert!(CODES.len() == $all.len(), concat!("a variant of ", stringify!($name), " has no code"));)?

            #[deny(unreachable_patterns)]
            impl Wire for $name {
                fn write(&self, writer: &mut Writer) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            writer.code(CODES, $number);
                            $($(records!(@write writer, $field $(, $later)?);)*)?
                        })*
                        $(_ => unreachable!(concat!("every variant in ", stringify!($all), " has a code")),)?
                    }
                }

                fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
                    // Each variant is read in a function of its own, which keeps the frames of a recursion small.
                    let read: fn(&mut Reader<'_>) -> Result<Self, Malformed> = match reader.code(CODES)? {
                        $($number => |_reader| Ok(Self::$variant $({ $($field: records!(@read _reader $(, $later)?)),* })?),)*
                        _ => return Err(Malformed),
                    };
                    read(reader)
                }
            }
        };
    )*};
    (@format) => { 1 };
    (@format $format:literal) => { $format };
}

pub(super) use {choices, codes, records};

#[cfg(test)]
mod tests {
    use super::*;

    records! {
        #[derive(Debug, PartialEq)]
        struct Loop { test: Test, counter since 3: Option<u32>, last: bool }
    }

    choices! {
        #[derive(Debug, PartialEq)]
        enum Test { 0 => Trips { count: u64 }, 7 since 2 => Forever }
    }

    #[test]
    fn a_value_is_written_in_the_oldest_format_that_has_its_codes_and_fields() {
        let cases: [(_, _, _, &[u8]); 3] = [
            (Test::Trips { count: 300 }, None, 1, &[0, 172, 2, 1]),
            (Test::Forever, None, 2, &[7, 1]),
            (Test::Forever, Some(5), 3, &[7, 1, 5, 1]),
        ];
        for (test, counter, format, bytes) in cases {
            let value = Loop { test, counter, last: true };
            let written = Writer::encode(&value);
            assert_eq!((written.format, &written.bytes[..]), (format, bytes));
            assert_eq!(Reader::decode(bytes, format), Ok(value));
        }
    }

    #[test]
    fn a_code_of_a_later_format_or_of_none_is_refused() {
        assert_eq!(Reader::decode::<Test>(&[7], 1), Err(Malformed));
        assert_eq!(Reader::decode::<Test>(&[1], 3), Err(Malformed));
    }

    #[test]
    fn a_list_that_claims_more_items_than_it_has_is_refused() {
        assert_eq!(Reader::decode::<Vec<u64>>(&[255, 255, 255, 255, 15, 1, 2], 1), Err(Malformed));
    }
}
