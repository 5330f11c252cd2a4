//! The data of a model, read in place.

use super::Latent;
use super::item::Item;
use crate::error::{Error, Result};
use crate::family::MISSING;
use crate::likelihood::Arrays;
use crate::numeric::Columns;

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub codes: Columns<'a, u8>,
    pub values: Columns<'a>,
    groups: Option<&'a [u32]>,
}

impl<'a> Rows<'a> {
    pub fn new(model: &Latent, data: &Arrays<'a>) -> Result<Self> {
        let groups = (model.groups.len() > 1).then(|| data.labels("groups")).transpose()?;
        let rows = Self {
            codes: data.codes("codes")?,
            values: data.floats("values")?,
            groups: groups.map(|table| table.as_slice()),
        };
        let is_known = |&group: &u32| (group as usize) < model.groups.len();
        if rows.values.rows() != rows.len()
            || rows.groups.is_some_and(|groups| groups.len() != rows.len() || !groups.iter().all(is_known))
        {
            return Err(Error::Data("the codes, values and groups of the rows do not match.".into()));
        }
        Ok(rows)
    }

    pub fn len(&self) -> usize {
        self.codes.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn group(&self, row: usize) -> usize {
        self.groups.map_or(0, |groups| groups[row] as usize)
    }

    /// `None` if it is missing.
    #[inline]
    pub fn outcome(&self, item: &Item, row: usize) -> Option<f64> {
        if item.levels > 0 {
            Some(self.codes.col(item.column)[row]).filter(|&code| code != MISSING).map(f64::from)
        } else {
            Some(self.values.col(item.column)[row]).filter(|value| !value.is_nan())
        }
    }
}
