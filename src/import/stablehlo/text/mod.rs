//! MLIR's text: values, regions, locations and the generic form of an operation.

mod aliases;
pub(in crate::import) mod attribute;
mod pretty;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::attribute::{Aliases, attribute, fields, parse_type};
pub(in crate::import) use self::pretty::{slice_attributes, slice_range};
use crate::diagnostic::{Diagnostic, Place};
use crate::import::Result;
use crate::import::xla_common::cursor::{CURLY, Cursor, ROUND, is_word, lossy};
use crate::import::xla_common::location::{Location, LocationId};
use crate::import::xla_common::syntax::{Operation, Region, SyntaxTree, Type, ValueId};

pub(super) fn parse(text: &str) -> Result<SyntaxTree<'_>> {
    let mut parser = TextParser {
        cursor: Cursor::new(text),
        program: SyntaxTree::default(),
        aliases: Aliases::default(),
        location_aliases: FxHashMap::default(),
        values: FxHashMap::default(),
        shadowed: Vec::new(),
        scope: 0,
    };
    while !parser.cursor.at_end() && !parser.cursor.at("{-#") {
        if parser.cursor.eat("#") {
            parser.alias()?;
        } else {
            let operation = parser.operation()?;
            parser.program.operations.push(operation);
        }
    }
    Ok(parser.program)
}

struct TextParser<'a> {
    cursor: Cursor<'a>,
    program: SyntaxTree<'a>,
    aliases: Aliases<'a>,
    /// A location can be used before it is defined.
    location_aliases: FxHashMap<&'a str, LocationId>,
    values: FxHashMap<&'a str, Range<ValueId>>,
    /// The names that the open regions define, with what they meant before.
    shadowed: Vec<(&'a str, Option<Range<ValueId>>)>,
    /// The first value of the innermost open region.
    scope: ValueId,
}

/// A parameter of a region that has not been opened yet.
#[derive(Clone)]
struct PendingParameter<'a> {
    name: &'a str,
    type_: Type,
    location: Option<LocationId>,
}

impl<'a> TextParser<'a> {
    fn alias(&mut self) -> Result<()> {
        let name = self.cursor.word();
        self.cursor.expect("=")?;
        if self.cursor.eat_word("loc") {
            self.cursor.expect("(")?;
            let (id, location) = (self.location_alias(name), self.location_body()?);
            self.program.locations.replace(id, location);
            return self.cursor.expect(")");
        }
        let value = attribute(&mut self.cursor, &self.aliases)?;
        self.aliases.define(name, value).map_err(|fault| self.cursor.error(fault.message))
    }

    fn location_alias(&mut self, name: &'a str) -> LocationId {
        *self.location_aliases.entry(name).or_insert_with(|| self.program.locations.add(Location::Unknown))
    }

    fn trailing_location(&mut self) -> Result<Option<LocationId>> {
        if !self.cursor.eat_word("loc") {
            return Ok(None);
        }
        self.cursor.expect("(")?;
        let location = self.location()?;
        self.cursor.expect(")")?;
        Ok(Some(location))
    }

    fn location(&mut self) -> Result<LocationId> {
        if self.cursor.eat("#") {
            let name = self.cursor.word();
            return Ok(self.location_alias(name));
        }
        self.cursor.descend()?;
        let location = self.location_body()?;
        self.cursor.ascend();
        Ok(self.program.locations.add(location))
    }

    fn location_body(&mut self) -> Result<Location<'a>> {
        let mut frames = Vec::new();
        if self.cursor.at("\"") {
            return self.quoted_location();
        } else if self.cursor.at("#") {
            frames.push(self.location()?);
        } else if self.cursor.eat_word("callsite") {
            // A traceback is `callsite(a at callsite(b at ...))`. It may be long, so a loop reads it, and not
            // recursion.
            let mut open = 0;
            while open == 0 || self.cursor.eat_word("callsite") {
                self.cursor.expect("(")?;
                frames.push(self.location()?);
                self.cursor.expect_word("at")?;
                open += 1;
            }
            frames.push(self.location()?);
            for _ in 0..open {
                self.cursor.expect(")")?;
            }
        } else if self.cursor.eat_word("fused") {
            if self.cursor.at("<") {
                self.cursor.skip_group()?;
            }
            self.cursor.expect("[")?;
            let mut first = true;
            while self.cursor.next_item(&mut first, "]")? {
                frames.push(self.location()?);
            }
        } else if !self.cursor.eat_word("unknown") {
            return Err(self.cursor.expected("a location"));
        }
        Ok(Location::Several(frames))
    }

    fn quoted_location(&mut self) -> Result<Location<'a>> {
        let text = lossy(self.cursor.string(16)?);
        if self.cursor.eat(":") {
            let line = self.cursor.integer()? as u64;
            let column = if self.cursor.eat(":") { self.cursor.integer()? as u64 } else { 0 };
            if self.cursor.eat_word("to") {
                while !self.cursor.take_while(|byte| byte.is_ascii_digit() || byte == b':').is_empty() {}
            }
            return Ok(Location::File { file: text, line, column });
        }
        if !self.cursor.eat("(") {
            return Ok(Location::Named(text, None));
        }
        let child = self.location()?;
        self.cursor.expect(")")?;
        Ok(Location::Named(text, Some(child)))
    }

    fn value_name(&mut self) -> Result<&'a str> {
        if !self.cursor.eat("%") {
            return Err(self.cursor.expected("a value such as `%0`"));
        }
        Ok(self.cursor.take_while(|byte| is_word(byte) || byte == b'-'))
    }

    fn operand(&mut self) -> Result<ValueId> {
        let start = self.cursor.clone();
        let name = self.value_name()?;
        let index = if self.cursor.eat("#") { self.cursor.integer()? as usize } else { 0 };
        match self.values.get(name) {
            Some(values) => {
                values.clone().nth(index).ok_or_else(|| start.error(format!("`%{name}` has no result {index}")))
            }
            None => Err(start.error(format!("`%{name}` is not defined"))),
        }
    }

    /// Reads operands in round brackets.
    fn operands(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        self.cursor.expect("(")?;
        let mut first = true;
        while self.cursor.next_item(&mut first, ")")? {
            operation.operands.push(self.operand()?);
        }
        Ok(())
    }

    fn define(&mut self, name: &'a str, values: Range<ValueId>) -> Result<()> {
        let before = self.values.insert(name, values);
        if before.as_ref().is_some_and(|before| before.start >= self.scope) {
            return Err(Diagnostic::new(format!("`%{name}` is defined twice")));
        }
        self.shadowed.push((name, before));
        Ok(())
    }

    /// Reads `%name: type`, and leaves the location, since attributes may come before it.
    fn declaration(&mut self) -> Result<PendingParameter<'a>> {
        let name = self.value_name()?;
        self.cursor.expect(":")?;
        Ok(PendingParameter { name, type_: parse_type(&mut self.cursor)?, location: None })
    }

    fn declarations(&mut self) -> Result<Vec<PendingParameter<'a>>> {
        self.cursor.expect("(")?;
        let (mut declarations, mut first) = (Vec::new(), true);
        while self.cursor.next_item(&mut first, ")")? {
            let declaration = self.declaration()?;
            declarations.push(PendingParameter { location: self.trailing_location()?, ..declaration });
        }
        Ok(declarations)
    }

    fn region(&mut self, mut parameters: Vec<PendingParameter<'a>>) -> Result<Rc<Region<'a>>> {
        self.cursor.expect("{")?;
        self.cursor.descend()?;
        let (outer_scope, outer_names) = (self.scope, self.shadowed.len());
        self.scope = self.program.types.len() as ValueId;
        if self.cursor.eat("^") {
            self.cursor.word();
            if self.cursor.at("(") {
                parameters = self.declarations()?;
            }
            self.cursor.expect(":")?;
        }
        let mut region = Region::default();
        for PendingParameter { name, type_, location } in parameters {
            let value = self.program.new_values([type_]);
            region.parameters.push((value.start, location));
            self.define(name, value).map_err(|error| self.cursor.error(error.message))?;
        }
        while !self.cursor.eat("}") {
            region.operations.push(self.operation()?);
        }
        for (name, before) in self.shadowed.drain(outer_names..).rev() {
            match before {
                Some(values) => self.values.insert(name, values),
                None => self.values.remove(name),
            };
        }
        self.scope = outer_scope;
        self.cursor.ascend();
        Ok(Rc::new(region))
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        let place = Place { line: self.cursor.line(), column: self.cursor.column(), ..Place::default() };
        let names = self.result_names()?;
        let count = names.iter().map(|(_, count)| *count as usize).sum();
        let generic = self.cursor.at("\"");
        let name = if generic { self.cursor.raw_string()? } else { self.cursor.word() };
        if name.is_empty() {
            return Err(self.cursor.expected("an operation"));
        }
        let mut operation = Operation { line: place.line, column: place.column, ..Operation::named(name) };
        let read = if generic { self.generic(&mut operation) } else { self.pretty(&mut operation, count) };
        read.and_then(|()| self.name_results(&operation, &names, count)).map_err(|error| error.or_at(&place))?;
        operation.location = self.trailing_location()?;
        Ok(operation)
    }

    fn result_names(&mut self) -> Result<SmallVec<[(&'a str, u32); 2]>> {
        let mut names = SmallVec::new();
        if self.cursor.at("%") {
            let mut first = true;
            while self.cursor.next_item(&mut first, "=")? {
                let name = self.value_name()?;
                let count = if self.cursor.eat(":") { self.cursor.integer()? } else { 1 };
                names.push((name, u32::try_from(count).unwrap_or(u32::MAX)));
            }
        }
        Ok(names)
    }

    fn name_results(&mut self, operation: &Operation<'a>, names: &[(&'a str, u32)], count: usize) -> Result<()> {
        let (name, results) = (operation.name, operation.results.len());
        if count != 0 && count != results {
            return Err(Diagnostic::new(format!("`{name}` has {results} results, but {count} are named")));
        }
        let mut next = operation.results.start;
        for &(name, count) in names {
            self.define(name, next..next + count)?;
            next += count;
        }
        Ok(())
    }

    fn generic(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        self.operands(operation)?;
        if self.cursor.eat("<") {
            self.attributes(operation)?;
            self.cursor.expect(">")?;
        }
        if self.cursor.eat("(") {
            let mut first = true;
            while self.cursor.next_item(&mut first, ")")? {
                operation.regions.push(self.region(Vec::new())?);
            }
        }
        self.attributes(operation)?;
        self.cursor.expect(":")?;
        self.function_type(operation)
    }

    /// Reads a dictionary of attributes, if there is one.
    fn attributes(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.cursor.at("{") {
            for (name, value) in fields(&mut self.cursor, CURLY, &self.aliases)? {
                operation.set(name, value);
            }
        }
        Ok(())
    }

    /// Reads `(operand types) -> result types`.
    fn function_type(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let types: SmallVec<[Type; 3]> = self.cursor.list(ROUND, parse_type)?;
        self.check_operands(operation, &types)?;
        self.cursor.expect("->")?;
        self.results(operation)
    }

    fn results(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        operation.results = match self.cursor.at("(") {
            true => self.program.new_values(self.cursor.list::<_, Vec<_>>(ROUND, parse_type)?),
            false => self.program.new_values([parse_type(&mut self.cursor)?]),
        };
        Ok(())
    }

    fn check_operands(&self, operation: &Operation<'a>, types: &[Type]) -> Result<()> {
        let (name, count) = (operation.name, operation.operands.len());
        if types.len() != count {
            return Err(Diagnostic::new(format!("`{name}` has {count} operands, but {} types for them", types.len())));
        }
        for (position, (&operand, stated)) in operation.operands.iter().zip(types).enumerate() {
            let actual = &self.program.types[operand as usize];
            if actual != stated {
                return Err(Diagnostic::new(format!("operand {position} of `{name}` is {actual}, not {stated}")));
            }
        }
        Ok(())
    }
}
