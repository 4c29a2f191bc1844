//! The text of a module, for people to read.

use std::fmt::{self, Display, Formatter};

use super::{Block, Function, Instruction, Module, Op, Value};
use crate::ops::{Devices, External, LibraryOp};

/// A larger constant is shown by its first elements.
const SHOWN_ELEMENTS: usize = 16;

impl Op {
    /// A short name, such as `add` or `dynamic_slice`.
    pub(crate) fn name(&self) -> String {
        let debug = match self {
            Self::Constant(_) => return "constant".into(),
            Self::Unary(op) => format!("{op:?}"),
            Self::Binary(op) => format!("{op:?}"),
            Self::Library(op) => return op.name().replace('-', "_"),
            Self::External { op, .. } => match &**op {
                External::Collective(collective) => format!("{:?}", collective.kind),
                other => format!("{other:?}"),
            },
            other => format!("{other:?}"),
        };
        let mut name = String::new();
        for letter in debug.chars().take_while(char::is_ascii_alphanumeric) {
            if letter.is_ascii_uppercase() && !name.is_empty() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        match self {
            Self::Unary(_) | Self::Binary(_) => Ok(()),
            Self::Constant(tensor) if tensor.shape().rank() == 0 => write!(f, " {:?}", tensor.scalar_at(0)),
            Self::Constant(tensor) => {
                let len = tensor.shape().len();
                let shown: Vec<_> = (0..len.min(SHOWN_ELEMENTS)).map(|position| tensor.scalar_at(position)).collect();
                write!(f, " {shown:?}{}", if len > SHOWN_ELEMENTS { "..." } else { "" })
            }
            Self::Compare(comparison) => {
                write!(f, " {:?}{}", comparison.relation, if comparison.total_order { " in total order" } else { "" })
            }
            Self::Call(function) => write!(f, " @{}", function.0),
            Self::Library(LibraryOp::Linalg(op)) => write!(f, " ({op:?})"),
            Self::Library(op) => attributes(f, op),
            _ => attributes(f, self),
        }
    }
}

/// Writes what follows the name of a variant, if anything does.
fn attributes(f: &mut Formatter<'_>, variant: &dyn fmt::Debug) -> fmt::Result {
    let debug = format!("{variant:?}");
    debug.find(['(', '{']).map_or(Ok(()), |start| write!(f, " {}", &debug[start..]))
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "module {}, entry @{}", self.name, self.main.0)?;
        if self.devices != Devices::default() {
            write!(f, ", {} replicas, {} partitions", self.devices.replicas, self.devices.partitions)?;
        }
        writeln!(f)?;
        for (position, parameter) in self.parameters.iter().enumerate() {
            if let Some(name) = &parameter.name {
                writeln!(f, "argument {position} is named {name}")?;
            }
            if let Some(to) = parameter.donation {
                writeln!(f, "argument {position} is donated: {to:?}")?;
            }
        }
        for (position, name) in self.result_names.iter().enumerate() {
            if let Some(name) = name {
                writeln!(f, "result {position} is named {name}")?;
            }
        }
        self.functions.iter().enumerate().try_for_each(|(id, function)| write!(f, "\n@{id} {function}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        Printer { function: self, f }.block(&self.body, 0)
    }
}

struct Printer<'a, 'f> {
    function: &'a Function,
    f: &'a mut Formatter<'f>,
}

impl Printer<'_, '_> {
    fn values(&mut self, values: &[Value], with_shapes: bool) -> fmt::Result {
        for (position, value) in values.iter().enumerate() {
            write!(self.f, "{}%{}", if position == 0 { "" } else { ", " }, value.0)?;
            if let Some(shape) = self.function.values.get(value.index()).filter(|_| with_shapes) {
                write!(self.f, ": {shape}")?;
            }
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, indent: usize) -> fmt::Result {
        self.f.write_str("(")?;
        self.values(&block.parameters, true)?;
        self.f.write_str(") {\n")?;
        block.instructions.iter().try_for_each(|instruction| self.instruction(instruction, indent + 2))?;
        write!(self.f, "{:indent$}  return ", "")?;
        self.values(&block.results, false)?;
        writeln!(self.f, "\n{:indent$}}}", "")
    }

    fn instruction(&mut self, instruction: &Instruction, indent: usize) -> fmt::Result {
        write!(self.f, "{:indent$}", "")?;
        self.values(&instruction.results, true)?;
        write!(self.f, "{}{}", if instruction.results.is_empty() { "" } else { " = " }, instruction.op)?;
        self.f.write_str(if instruction.operands.is_empty() { "" } else { " " })?;
        self.values(&instruction.operands, false)?;
        writeln!(self.f)?;
        instruction.regions.iter().try_for_each(|region| {
            write!(self.f, "{:indent$}  ", "")?;
            self.block(region, indent + 2)
        })
    }
}
