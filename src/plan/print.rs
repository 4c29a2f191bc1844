//! A plan as text, for people. Nothing reads it back.

use std::fmt::{self, Display, Formatter};

use super::{Access, BufferId, Expr, LoopTest, Nest, Plan, Step, StoreMode, View, Work};
use crate::ops::LibraryOp;
use crate::tensor::AllocationKind;

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "plan {}", self.name)?;
        for (number, allocation) in self.allocations.iter().enumerate() {
            let kind = match allocation.kind() {
                AllocationKind::Parameter => "parameter",
                AllocationKind::Result => "result",
                AllocationKind::Constant(_) => "constant",
                AllocationKind::Temporary => "temporary",
            };
            writeln!(f, "allocation {number}: {kind}, {} bytes", allocation.size())?;
        }
        for (number, slice) in self.buffers.iter().enumerate().filter(|(_, slice)| slice.size() > 0) {
            let (start, end) = (slice.offset(), slice.offset() + slice.size());
            writeln!(f, "b{number} = allocation {} [{start}, {end})", slice.allocation())?;
        }
        sequence(f, &self.steps, 0)
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}:{}", self.buffer.0, self.shape)?;
        if self.offset != 0 || !self.is_dense() {
            write!(f, "@{}+{:?}", self.offset, self.strides)?;
        }
        Ok(())
    }
}

fn sequence(f: &mut Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
    for Step { work, origin } in steps {
        write!(f, "{:indent$}", "")?;
        match work {
            Work::Nest { nest, .. } => write!(f, "nest {:?}, {} ordered", nest.extents, nest.ordered)?,
            Work::While(repeat) => match repeat.test {
                LoopTest::Counted { trips, .. } => write!(f, "repeat {trips}")?,
                LoopTest::Condition { .. } => f.write_str("while")?,
            },
            Work::Copy { .. } => f.write_str("copy")?,
            Work::Dot(_) => f.write_str("dot")?,
            Work::Convolution(_) => f.write_str("convolution")?,
            Work::Sort(_) => f.write_str("sort")?,
            Work::Library(call) => match &call.op {
                LibraryOp::Fft { kind, .. } => write!(f, "fft {kind:?}")?,
                LibraryOp::Linalg(op) => write!(f, "{op:?}")?,
                op => f.write_str(op.name())?,
            },
            Work::Rows(rows) => write!(f, "{} rows", rows.count)?,
            Work::Save(_) => f.write_str("save")?,
            Work::Region(_) => f.write_str("region")?,
            Work::Conditional { .. } => f.write_str("conditional")?,
            Work::Fail { message } => write!(f, "fail {message:?}")?,
            Work::External { op, .. } => write!(f, "{op:?}")?,
        }
        for (view, writes) in work.views() {
            write!(f, " {}{view}", if writes { "-> " } else { "" })?;
        }
        writeln!(f, "  // {}, line {}", origin.op, origin.place.line)?;
        for (nest, buffers) in work.nests() {
            body(f, nest, buffers, indent + 2)?;
        }
        for nested in work.sequences() {
            writeln!(f, "{:indent$}{{", "")?;
            sequence(f, nested, indent + 2)?;
            writeln!(f, "{:indent$}}}", "")?;
        }
    }
    Ok(())
}

fn body(f: &mut Formatter<'_>, nest: &Nest, buffers: &[BufferId], indent: usize) -> fmt::Result {
    let element = |Access { slot, position, indirect }: &Access| {
        let terms = indirect.iter().map(|term| format!(" + clamp(n{}, {}) * {}", term.index.0, term.max, term.stride));
        format!("b{}[{} + {:?}{}]", buffers[*slot].0, position.offset, position.strides, terms.collect::<String>())
    };
    for (id, node) in nest.nodes.iter().enumerate() {
        write!(f, "{:indent$}n{id}: {} = ", "", node.element)?;
        match &node.expr {
            Expr::Constant(scalar) => write!(f, "{scalar:?}")?,
            Expr::Index(position) => write!(f, "index {} + {:?}", position.offset, position.strides)?,
            Expr::Load(access) => f.write_str(&element(access))?,
            Expr::Unary(op, _) => write!(f, "{op:?}")?,
            Expr::Binary(op, ..) => write!(f, "{op:?}")?,
            Expr::Compare(comparison, ..) => write!(f, "{:?}", comparison.relation)?,
            Expr::Select(..) => f.write_str("Select")?,
            Expr::Fma(..) => f.write_str("Fma")?,
            Expr::MultiplyAdd(signs, ..) => write!(f, "Multiply{signs:?}")?,
            Expr::Convert(_) => f.write_str("Convert")?,
            Expr::Bitcast(_) => f.write_str("Bitcast")?,
            Expr::ReducePrecision { exponent_bits, mantissa_bits, .. } => {
                write!(f, "Round e{exponent_bits}m{mantissa_bits}")?
            }
        }
        let mut operands = String::new();
        if !matches!(node.expr, Expr::Load(_)) {
            node.expr.for_each_operand(|operand| operands += &format!(" n{}", operand.0));
        }
        writeln!(f, "{operands}")?;
    }
    for store in &nest.stores {
        write!(f, "{:indent$}{} = n{}", "", element(&store.target), store.value.0)?;
        match &store.mode {
            StoreMode::Assign => writeln!(f)?,
            mode => writeln!(f, " {mode:?}")?,
        }
    }
    Ok(())
}
