//! A module as bytes, for a compilation that stops midway. Only the same version of the library reads them back.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Module, verify};
use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::tensor::{Shape, Tensor};

impl Module {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("every part of a module has a known length")
    }

    /// Reads a module and verifies it. The bytes need not be trusted.
    pub(crate) fn from_bytes(bytes: &[u8], limits: &Limits) -> Result<Self, Vec<Diagnostic>> {
        let module = match postcard::take_from_bytes(bytes) {
            Ok((module, [])) => module,
            Err(postcard::Error::DeserializeUnexpectedEnd) => {
                return Err(vec![Diagnostic::new("the program is truncated")]);
            }
            _ => return Err(vec![Diagnostic::new("the program is damaged")]),
        };
        verify(&module, limits).map(|()| module)
    }
}

pub(super) mod constant {
    use super::*;

    struct Raw<'a>(&'a [u8]);

    impl Serialize for Raw<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_bytes(self.0)
        }
    }

    pub(in crate::ir) fn serialize<S: Serializer>(tensor: &Arc<Tensor>, serializer: S) -> Result<S::Ok, S::Error> {
        (tensor.shape(), Raw(tensor.bytes())).serialize(serializer)
    }

    pub(in crate::ir) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Tensor>, D::Error> {
        let (shape, bytes) = <(Shape, &[u8])>::deserialize(deserializer)?;
        Tensor::from_bytes(shape, bytes).map(Arc::new).map_err(D::Error::custom)
    }
}
