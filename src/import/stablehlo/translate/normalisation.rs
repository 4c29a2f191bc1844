//! The three batch normalisations.

use super::node::OpNode;
use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::ir::expand::normalisation::{batch_norm_gradients, batch_norm_inference, batch_norm_training};
use crate::ir::{Emitter, Values};

pub(super) fn batch_norm(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Values> {
    let (feature, epsilon) = (node.natural("feature_index")?, node.required("epsilon", Attribute::float)?);
    match node.operation.kind {
        "batch_norm_inference" => batch_norm_inference(emitter, node.operands()?, feature, epsilon),
        "batch_norm_training" => batch_norm_training(emitter, node.operands()?, feature, epsilon),
        _ => batch_norm_gradients(emitter, node.operands()?, feature, epsilon),
    }
}
