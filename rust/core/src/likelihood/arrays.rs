//! Data on their way to a model, and answers on their way back.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::numeric::{Columns, Matrix};

/// Tables by name. The model says which it needs, and what their rows are.
#[derive(Debug, Clone, Default)]
pub struct Arrays<'a> {
    pub floats: BTreeMap<&'a str, Columns<'a>>,
    pub codes: BTreeMap<&'a str, Columns<'a, u8>>,
    pub labels: BTreeMap<&'a str, Columns<'a, u32>>,
}

/// Results by name.
pub type Answer = BTreeMap<&'static str, Matrix>;

fn named<'a, T: Copy>(tables: &BTreeMap<&str, Columns<'a, T>>, name: &str) -> Result<Columns<'a, T>> {
    tables.get(name).copied().ok_or_else(|| Error::Data(format!("this needs the fitted rows ({name}).")))
}

impl<'a> Arrays<'a> {
    pub fn floats(&self, name: &str) -> Result<Columns<'a>> {
        named(&self.floats, name)
    }

    pub fn codes(&self, name: &str) -> Result<Columns<'a, u8>> {
        named(&self.codes, name)
    }

    pub fn labels(&self, name: &str) -> Result<Columns<'a, u32>> {
        named(&self.labels, name)
    }
}
