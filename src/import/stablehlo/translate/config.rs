//! The configuration of a custom call.

use super::node::OpNode;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Attributes};

/// The attributes that a custom call passes to its target.
pub(super) struct CallConfig<'p>(Attributes<'p>);

impl<'p> CallConfig<'p> {
    pub fn of(node: &OpNode<'p>) -> Result<Self> {
        let mut fields = Attributes::default();
        for name in ["mhlo.backend_config", "backend_config", "mhlo.attributes"] {
            let dictionary = node.optional(name, |config| match config {
                Attribute::Dictionary(_) | Attribute::String(_) => Some(config.fields()),
                _ => None,
            })?;
            fields.extend(dictionary.unwrap_or_default().iter().cloned());
        }
        Ok(Self(fields))
    }

    pub fn fields(&self) -> &Attributes<'p> {
        &self.0
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        let value = self.0.get(name).and_then(Attribute::integer);
        let advice = "the HLO text of JAX 0.6 leaves it out, so save StableHLO instead";
        value.ok_or_else(|| Diagnostic::new(format!("its backend configuration lacks `{name}`: {advice}")))
    }

    /// One of LAPACK's flags, which are letters.
    pub fn letter(&self, name: &str, allowed: &str) -> Result<char> {
        let code = self.integer(name)?;
        let letter = allowed.chars().find(|&letter| letter as i64 == code);
        letter.ok_or_else(|| {
            Diagnostic::new(format!("`{name}` is {code}, which is not the code of a letter in \"{allowed}\""))
        })
    }
}
