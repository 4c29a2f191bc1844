//! A product as equal pieces that all run one primitive.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use thunkrt::thunk::{Reads, ThunkContext};
use thunkrt::{Error, RunError};

use super::api::{Api, MOST_RANK};
use super::primitive::{After, Caller, Choice, Layout, Memory, Operands, Primitive, role};
use crate::fusion::{Session, check_memory};
use crate::product::{Axis, Form, Operand, Product};

/// Each piece has scratch space of its own.
const MOST_PIECES: usize = 16;
/// A call takes about a microsecond before it computes anything.
const LEAST_PIECE: Duration = Duration::from_micros(25);
/// Each piece of a matrix product reads all the weights.
const LEAST_ROWS: usize = 64;

/// How a buffer of the thunk is shown to a primitive.
struct Port {
    role: i32,
    /// Its number among the reads. The output has none.
    read: Option<usize>,
    layout: Layout,
    /// The bytes of one piece's part. If `is_cut` there is such a part for each piece.
    bytes: usize,
    is_cut: bool,
    alignment: usize,
}

enum Weights {
    /// They are one of the ports.
    InPlace,
    Packed(Memory),
    /// They change, and are packed by each run.
    Repacked {
        port: Port,
        reorder: Arc<Primitive>,
        packed: Layout,
    },
}

/// What every runner shares.
pub(super) struct Prepared {
    primitive: Arc<Primitive>,
    ports: Vec<Port>,
    weights: Weights,
    pieces: usize,
    cost: Duration,
}

/// How many pieces to make along the output's first axis. It depends on the product alone, and so do the bits.
fn count_pieces(product: &Product<'_>, cut: &[&Operand<'_>]) -> usize {
    let len = product.output.axes[0].len;
    if !cut.iter().all(|operand| operand.axes[0].stride * len == operand.buffer.shape().len()) {
        return 1;
    }
    let least = if matches!(product.form, Form::Dot) && product.output.axes.len() == 2 { LEAST_ROWS } else { 1 };
    let most = (product.cost.div_duration_f64(LEAST_PIECE) as usize).min(len / least).min(MOST_PIECES);
    (1..=most).rfind(|&pieces| len.is_multiple_of(pieces)).unwrap_or(1)
}

/// oneDNN recognises a layout by all its strides, so an axis of one element gets the stride that it would have in this
/// order, the slowest first. An axis whose elements repeat becomes such an axis.
fn with_all_strides(mut axes: Vec<Axis>, order: impl DoubleEndedIterator<Item = usize>) -> Vec<Axis> {
    let mut extent = 1;
    for at in order.rev() {
        if axes[at].stride == 0 || axes[at].len == 1 {
            axes[at] = Axis { len: 1, stride: extent };
        }
        extent = extent.max(axes[at].len * axes[at].stride);
    }
    axes
}

impl Prepared {
    pub(super) fn new(api: &Arc<Api>, product: &Product<'_>) -> Result<Option<Self>, Error> {
        let Product { input, weights, output, bias, .. } = product;
        let (rank, by_channel) = (output.axes.len(), bias.as_ref().is_some_and(|bias| product.is_by_channel(bias)));
        let (windows, groups) = match product.form {
            Form::Dot if rank <= MOST_RANK => (None, 1),
            Form::Convolution { windows, groups } if (1..=3).contains(&windows.len()) => (Some(windows), groups),
            _ => return Ok(None),
        };
        if bias.as_ref().is_some_and(|bias| !by_channel && bias.axes != output.axes) {
            return Ok(None);
        }

        let cuts_weights = windows.is_none() && rank > 2;
        let cut = [Some(input), Some(output), cuts_weights.then_some(weights), bias.as_ref().filter(|_| !by_channel)];
        let pieces = count_pieces(product, &cut.into_iter().flatten().collect::<Vec<_>>());
        let axes_of = |operand: &Operand<'_>, is_cut: bool| {
            let mut axes = operand.axes.clone();
            axes[0].len /= if is_cut { pieces } else { 1 };
            with_all_strides(axes, product.channels_last())
        };
        let port = |role, read, operand: &Operand<'_>, is_cut: bool, axes: &[Axis]| {
            let bytes = operand.buffer.shape().byte_len() / if is_cut { pieces } else { 1 };
            let layout = Layout::new(api, operand.element(), axes, false)?;
            Ok::<_, Error>(Port { role, read, layout, bytes, is_cut, alignment: operand.element().size() })
        };
        let source = port(role::SOURCE, Some(0), input, true, &axes_of(input, true))?;
        let target = port(role::TARGET, None, output, true, &axes_of(output, true))?;

        let mut weight_axes = axes_of(weights, cuts_weights);
        if groups > 1 {
            let Axis { len, stride } = weight_axes[0];
            let each = len / groups;
            weight_axes.splice(..1, [Axis { len: groups, stride: stride * each }, Axis { len: each, stride }]);
        }
        let plain = port(role::WEIGHTS, Some(1), weights, cuts_weights, &weight_axes)?;
        // A matrix product packs weights that change as it goes, but a convolution is fast only in its own layout.
        let packs = windows.is_some() || (weights.constant.is_some() && !cuts_weights);
        let free = Layout::new(api, weights.element(), &weight_axes, true)?;

        // oneDNN adds its own kind of bias before the epilogue, so before any scale.
        let is_own_bias = by_channel && product.scale.is_none();
        let bias = bias.as_ref().map(|bias| {
            let axes = axes_of(bias, !by_channel);
            match (is_own_bias, windows) {
                (true, Some(_)) => port(role::BIAS, Some(2), bias, false, &axes[1..2]),
                (true, None) => port(role::BIAS, Some(2), bias, false, &axes),
                (false, _) => port(role::addend(product.scale.iter().len()), Some(2), bias, !by_channel, &axes),
            }
        });
        let bias = bias.transpose()?;
        let bias_layout = |wanted: bool| bias.as_ref().filter(|_| wanted).map(|bias| &bias.layout);
        let after = [
            product.scale.map(After::Scale),
            bias_layout(!is_own_bias).map(After::Add),
            product.relu.then_some(After::Relu),
        ];
        let operands = Operands {
            input: &source.layout,
            weights: if packs { &free } else { &plain.layout },
            bias: bias_layout(is_own_bias),
            output: &target.layout,
        };
        let choice = Choice::product(&operands, windows, &after.into_iter().flatten().collect::<Vec<_>>())?;
        if choice.is_reference()? {
            return Ok(None);
        }

        let mut ports: Vec<_> = [source, target].into_iter().chain(bias).collect();
        let weights = if packs {
            Weights::new(plain, choice.weights()?, weights.constant)?
        } else {
            ports.push(plain);
            Weights::InPlace
        };
        Ok(Some(Self { primitive: choice.build()?, ports, weights, pieces, cost: product.cost }))
    }
}

impl Weights {
    fn new(port: Port, packed: Layout, constant: Option<&[u8]>) -> Result<Self, Error> {
        let reorder = Choice::reorder(&port.layout, &packed)?.build()?;
        let Some(constant) = constant else { return Ok(Self::Repacked { port, reorder, packed }) };
        let mut packer = Packer::new(&port, &reorder, &packed)?;
        packer.pack(constant)?;
        Ok(Self::Packed(packer.packed))
    }
}

struct Packer {
    caller: Caller,
    plain: Memory,
    packed: Memory,
    bytes: usize,
    alignment: usize,
}

impl Packer {
    fn new(port: &Port, reorder: &Arc<Primitive>, packed: &Layout) -> Result<Self, Error> {
        let (plain, packed) = (port.layout.memory(false)?, packed.memory(true)?);
        Ok(Self { caller: Caller::new(reorder)?, plain, packed, bytes: port.bytes, alignment: port.alignment })
    }

    fn pack(&mut self, weights: &[u8]) -> Result<(), Error> {
        check_memory(weights, self.bytes, self.alignment)?;
        self.plain.point_at(weights.as_ptr())?;
        // SAFETY: the layouts are the reorder's, the weights fill theirs, and the packed memory is borrowed mutably.
        unsafe { self.caller.call([(role::SOURCE, &self.plain), (role::TARGET, &self.packed)]) }
    }
}

/// A caller, and a memory for each port.
struct Piece(Caller, Vec<Memory>);

pub(super) struct Running {
    prepared: Arc<Prepared>,
    packer: Option<Packer>,
    /// Only the thread that runs a piece takes its lock, so none ever waits.
    pieces: Vec<Mutex<Piece>>,
}

impl Running {
    pub(super) fn new(prepared: &Arc<Prepared>) -> Result<Self, Error> {
        let packer = match &prepared.weights {
            Weights::Repacked { port, reorder, packed } => Some(Packer::new(port, reorder, packed)?),
            _ => None,
        };
        let piece = |_| {
            let memories = prepared.ports.iter().map(|port| port.layout.memory(false)).collect::<Result<_, _>>()?;
            Ok(Mutex::new(Piece(Caller::new(&prepared.primitive)?, memories)))
        };
        let pieces = (0..prepared.pieces).map(piece).collect::<Result<_, Error>>()?;
        Ok(Self { prepared: prepared.clone(), packer, pieces })
    }
}

impl Session for Running {
    fn run(&mut self, mut context: ThunkContext<'_>) -> Result<(), RunError> {
        let Self { prepared, packer, pieces } = self;
        if let Some(packer) = packer {
            packer.pack(context.buffers().0.bytes(1)?).map_err(RunError::from_error)?;
        }
        let packed = match &prepared.weights {
            Weights::Packed(packed) => Some(packed),
            _ => packer.as_ref().map(|packer| &packer.packed),
        };
        context.parallel_for(pieces.len(), prepared.cost, |piece, reads, mut writes| {
            let Piece(caller, memories) = &mut *pieces[piece].lock().unwrap_or_else(PoisonError::into_inner);
            let output = writes.bytes(0)?;
            for (port, memory) in prepared.ports.iter().zip(&mut *memories) {
                let address = match port.read {
                    Some(read) => port.part(reads, read, piece, pieces.len())?.as_ptr(),
                    None => check_memory(output, port.bytes, port.alignment).map(|()| output.as_mut_ptr())?,
                };
                memory.point_at(address).map_err(RunError::from_error)?;
            }
            let roles = prepared.ports.iter().map(|port| port.role).zip(&*memories);
            // SAFETY: each memory has its port's layout and has just been given that many bytes. The output is this
            // piece's own share, and the packed weights are not written while the loop runs.
            unsafe { caller.call(roles.chain(packed.map(|packed| (role::WEIGHTS, packed)))) }
                .map_err(RunError::from_error)
        })
    }
}

impl Port {
    fn part<'a>(&self, reads: Reads<'a>, read: usize, piece: usize, pieces: usize) -> Result<&'a [u8], RunError> {
        let (whole, (piece, pieces)) = (reads.bytes(read)?, if self.is_cut { (piece, pieces) } else { (0, 1) });
        check_memory(whole, self.bytes * pieces, self.alignment)?;
        Ok(&whole[piece * self.bytes..][..self.bytes])
    }
}
