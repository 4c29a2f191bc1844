//! A program that cannot be imported until its shapes are fixed, or an input is frozen.

use std::fmt;
use std::sync::Arc;

use super::program::{Program, ProgramBody};
use crate::diagnostic::Diagnostic;
use crate::import::{self, DeclaredPort, Interface};
use crate::runtime::loading;
use crate::runtime::{CompileOptions, Signature};
use crate::stack::Deep;
use crate::tensor::{Dims, Shape};
use crate::{Error, ErrorKind};

/// The file, kept until the options are known.
pub(in crate::runtime) struct OpenProgram {
    source: Vec<u8>,
    pub interface: Interface,
    pub signature: Signature,
    /// Those with which the file was read.
    options: import::Options,
}

impl OpenProgram {
    pub(super) fn new(source: Vec<u8>, interface: Interface, options: import::Options) -> Result<Self, Diagnostic> {
        let described = |ports: &[DeclaredPort]| {
            let describe = |port: &DeclaredPort| {
                let dims: Dims = port.dims.iter().flatten().map(|dimension| dimension.fixed().unwrap_or(0)).collect();
                Ok((port.name.clone(), Shape::new(port.element, &dims)?))
            };
            ports.iter().map(describe).collect::<Result<Vec<_>, Diagnostic>>()
        };
        let mut signature = Signature::new(described(&interface.inputs)?, described(&interface.outputs)?);
        let ports = signature.inputs.iter_mut().chain(&mut signature.outputs);
        for (port, declared) in ports.zip(interface.inputs.iter().chain(&interface.outputs)) {
            if declared.is_open() {
                port.open = Some(declared.dims.clone());
            }
        }
        Ok(Self { source, interface, signature, options })
    }

    /// The bytes of the file.
    pub(in crate::runtime) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.source.clone();
        for (&offset, tensor) in &self.options.lifted {
            bytes[offset..][..tensor.bytes().len()].copy_from_slice(tensor.bytes());
        }
        bytes
    }
}

impl Program {
    /// Imports an open program with the sizes and the frozen inputs of `options`. Any other is left as it is.
    pub(in crate::runtime) fn close(self, options: &CompileOptions) -> Result<Self, Error> {
        let ProgramBody::Open(open) = &*self.body else { return Ok(self) };
        let options = import::Options {
            limits: self.limits,
            shapes: options.input_shapes(&open.signature)?,
            dimensions: options.dimensions.clone(),
            frozen: options.frozen_inputs(&open.signature)?,
            ..open.options.clone()
        };
        // These faults lie in the options, and those of importing in the program.
        let fixed = open.interface.fix(&options).map_err(|faults| {
            let error = Error::program(self.file.clone(), faults);
            if error.kind() == ErrorKind::Memory { error } else { Error::argument(error.to_string()) }
        })?;
        let module = loading(|| import::import(&open.source, &options))
            .map_err(|faults| Error::program(self.file.clone(), faults))?;
        Ok(Self { body: Deep::new(ProgramBody::Module(module)), dimensions: fixed.dimensions, ..self })
    }

    pub(super) fn from_open(file: Option<Arc<str>>, open: OpenProgram) -> Self {
        Self::new(file, ProgramBody::Open(Arc::new(open)))
    }
}

impl fmt::Display for OpenProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |ports: &[DeclaredPort]| ports.iter().map(DeclaredPort::to_string).collect::<Vec<_>>().join(", ");
        let Interface { name, inputs, outputs } = &self.interface;
        writeln!(f, "{name}({}) -> ({})", list(inputs), list(outputs))
    }
}
