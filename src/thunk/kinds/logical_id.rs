//! Replica id and partition id.

#![forbid(unsafe_code)]

use super::control::BOOKKEEPING;
use crate::Error;
use crate::sched::{RunError, Step};
use crate::tensor::ElementType;
use crate::thunk::{Buffer, Declaration, Thunk, ThunkContext, ThunkKind};

/// Writes the device's row in the device assignment.
///
/// # Errors
///
/// If the result is not one `u32` or `i32`.
pub fn replica_id(result: &Buffer) -> Result<impl Thunk + use<>, Error> {
    LogicalId::new(ThunkKind::ReplicaId, result)
}

/// Writes the device's column in the device assignment.
///
/// # Errors
///
/// If the result is not one `u32` or `i32`.
pub fn partition_id(result: &Buffer) -> Result<impl Thunk + use<>, Error> {
    LogicalId::new(ThunkKind::PartitionId, result)
}

struct LogicalId {
    kind: ThunkKind,
    result: Buffer,
}

impl LogicalId {
    fn new(kind: ThunkKind, result: &Buffer) -> Result<Self, Error> {
        result.expect_scalar(&format!("the result of {kind}"), &[ElementType::U32, ElementType::I32])?;
        Ok(Self { kind, result: result.clone() })
    }
}

impl Thunk for LogicalId {
    type State = ();

    fn kind(&self) -> ThunkKind {
        self.kind
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.write(&self.result).cost(BOOKKEEPING);
    }

    fn execute(&self, (): &mut (), mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let device = context.device();
        let id = if self.kind == ThunkKind::ReplicaId { device.replica() } else { device.partition() };
        context.buffers().1.bytes(0)?.copy_from_slice(&(id as u32).to_ne_bytes());
        Ok(Step::Done)
    }
}
