//! One custom call of a program with its handler, as all the runners share it.

use std::ffi::c_int;
use std::sync::Arc;

use super::context::{Context, Lasting};
use super::frame::{Arena, Description, Frame, data_type};
use super::staging::Staging;
use super::tasks::Load;
use super::{Stage, UserData, abi, attributes};
use crate::ops::Passing;
use crate::thunk::{Buffer, CallSite};
use crate::{Error, ErrorKind};

/// Where the memory of a frame's argument or result is.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Token,
    /// The thunk's buffer with this number, counting the operands first.
    Buffer(usize),
    /// The runner's own copy for this [`Staging`].
    Staged(usize),
}

pub(super) struct Site {
    pub target: Arc<str>,
    pub functions: abi::Bundle,
    pub operands: Vec<Buffer>,
    pub results: Vec<Buffer>,
    /// For each of a frame's arguments and results.
    pub sources: Vec<Source>,
    pub stagings: Vec<Staging>,
    /// What the handler's tasks took when it last ran.
    pub forecast: Load,
    pub lasting: Arc<Lasting>,
    descriptions: [Vec<Description>; 2],
    attributes: abi::Attributes,
    /// It comes after `lasting`, because a state may refer to the attributes until it is destroyed.
    _arena: Arena,
}

// SAFETY: the only pointers are those of the attributes, which the arena owns and nothing writes.
unsafe impl Send for Site {}
// SAFETY: as above.
unsafe impl Sync for Site {}

impl Site {
    /// Checks the handler's version, and instantiates it.
    pub(super) fn new(functions: abi::Bundle, call: &CallSite<'_>, user_data: &[UserData]) -> Result<Self, Error> {
        let unrecorded =
            "the executable was saved without the layouts and types that XLA's handlers need: compile it again";
        let convention = call.convention.ok_or_else(|| Error::argument(unrecorded))?;
        let (minor_version, mut arena) = (minor_version(&functions)?, Arena::default());
        let mut site = Self {
            target: call.target.into(),
            functions,
            operands: call.operands.to_vec(),
            results: call.results.to_vec(),
            sources: Vec::new(),
            stagings: Vec::new(),
            forecast: Load::default(),
            lasting: Lasting::new(minor_version, user_data),
            descriptions: [
                describe(&convention.operands, call.operands)?,
                describe(&convention.results, call.results)?,
            ],
            attributes: attributes::dictionary(&mut arena, call.attributes)?,
            _arena: arena,
        };
        site.place(call, [&convention.operands, &convention.results])?;
        if let Some(function) = functions[Stage::Instantiate as usize] {
            let has_buffers = minor_version >= abi::STAGED_STATE;
            let mut frame = if has_buffers { site.frame() } else { Frame::new(&[], &[], site.attributes) };
            // SAFETY: the site owns the attributes, and this stage is given no addresses.
            unsafe { frame.call_and_wait(function, Stage::Instantiate, &Context::new(site.lasting.clone(), 0, 1)) }
                .map_err(|error| Error::argument(format!("its handler could not be instantiated: {error}")))?;
        }
        Ok(site)
    }

    pub(super) fn frame(&self) -> Frame {
        Frame::new(&self.descriptions[0], &self.descriptions[1], self.attributes)
    }

    /// Decides where each argument and result is. An operand that a result aliases has that result's memory, as in XLA,
    /// so a handler may work in place through either.
    fn place(&mut self, call: &CallSite<'_>, passings: [&[Passing]; 2]) -> Result<(), Error> {
        let [operands, results] =
            passings.map(|side| side.iter().filter(|&passing| *passing != Passing::Token).collect::<Vec<_>>());
        let mut result_sources = Vec::new();
        for (result, (passing, buffer)) in results.iter().zip(call.results).enumerate() {
            let is_read = call.aliases.iter().any(|alias| alias.result == result);
            result_sources.push(self.source(operands.len() + result, buffer, passing, [is_read, true])?);
        }
        let mut operand_sources = Vec::new();
        for (operand, (&passing, buffer)) in operands.iter().zip(call.operands).enumerate() {
            let alias = call.aliases.iter().find(|alias| alias.operand == operand && results[alias.result] == passing);
            operand_sources.push(match alias {
                Some(alias) => result_sources[alias.result],
                None => self.source(operand, buffer, passing, [true, false])?,
            });
        }
        let mut tensors = operand_sources.into_iter().chain(result_sources);
        let source = |passing: &Passing| if *passing == Passing::Token { None } else { tensors.next() };
        self.sources = passings.into_iter().flatten().map(source).map(|found| found.unwrap_or(Source::Token)).collect();
        Ok(())
    }

    /// `uses` says whether the handler reads the buffer, and whether it writes it.
    fn source(&mut self, number: usize, buffer: &Buffer, passing: &Passing, uses: [bool; 2]) -> Result<Source, Error> {
        let wanted = if let Passing::Permuted(order) = passing { &buffer.with_layout(order)? } else { buffer };
        let Some(staging) = Staging::new(number, buffer, wanted, uses)? else { return Ok(Source::Buffer(number)) };
        self.stagings.push(staging);
        Ok(Source::Staged(self.stagings.len() - 1))
    }
}

/// The one version that all of a handler's functions were compiled for.
fn minor_version(functions: &abi::Bundle) -> Result<c_int, Error> {
    let mut found = None;
    for (stage, function) in Stage::ALL.into_iter().zip(functions) {
        let Some(function) = *function else { continue };
        let (major, minor) = Frame::version_of(function, stage).map_err(|error| Error::argument(error.to_string()))?;
        if major != abi::MAJOR_VERSION || !abi::MINOR_VERSIONS.contains(&minor) {
            let (ours, oldest, newest) = (abi::MAJOR_VERSION, abi::MINOR_VERSIONS.start(), abi::MINOR_VERSIONS.end());
            let message = format!(
                "its handler was compiled for version {major}.{minor} of XLA's foreign function interface, and thunkrt \
                 has {ours}.{oldest} to {ours}.{newest}"
            );
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        if found.replace(minor).is_some_and(|other| other != minor) {
            return Err(Error::argument("the stages of its handler were compiled for different versions of XLA"));
        }
    }
    found.ok_or_else(|| Error::argument("its handler has no function"))
}

/// Dimensions are always the logical ones, whatever the layout.
fn describe(passings: &[Passing], buffers: &[Buffer]) -> Result<Vec<Description>, Error> {
    let damaged = || Error::argument("it describes other operands or results than it has");
    let (mut shapes, mut descriptions) = (buffers.iter().map(Buffer::shape), Vec::new());
    for passing in passings {
        if *passing == Passing::Token {
            descriptions.push(Description { data_type: abi::TOKEN, dims: Vec::new() });
            continue;
        }
        let shape = shapes.next().ok_or_else(damaged)?;
        let dims = shape.dims().iter().map(|&dim| dim as i64).collect();
        descriptions.push(Description { data_type: data_type(shape.element_type())?, dims });
    }
    if shapes.next().is_some() { Err(damaged()) } else { Ok(descriptions) }
}
