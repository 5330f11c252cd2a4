//! The classic latent class model: categorical items that are independent within a class.

use serde::Deserialize;

use super::categorical::Categorical;
use super::{Data, Model, Outcomes, Simulate, Units};
use crate::error::Result;
use crate::estimate::multistart::Multistart;
use crate::family::{MISSING, Patterns};
use crate::inference::Design;
use crate::numeric::Columns;
use crate::numeric::random::{self, Stream, pick};

/// In a table with more cells, only the estimate itself is checked for identification.
const MOST_CELLS: usize = 2048;

/// The items are the columns of `Data::codes`.
#[derive(Debug, Clone, Deserialize)]
pub struct LatentClass {
    /// The number of levels of each item.
    pub levels: Vec<usize>,
    /// The items in the order in which starts are drawn.
    pub order: Vec<usize>,
}

impl Model for LatentClass {
    type Component<'a> = Categorical;

    fn component(
        &self,
        data: Data<'_>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Categorical {
        let of = |rows: &[usize]| Categorical::new(data.codes, &self.levels, rows, n_classes);
        let component = distinct.map_or_else(|| of(&Vec::from_iter(0..data.n_units())), of);
        match weights {
            Some(weights) => component.starting_from(weights, &self.order),
            None => component,
        }
    }

    fn patterns(&self, data: Data<'_>) -> Option<Patterns> {
        Some(Patterns::new(data.codes, &self.levels))
    }

    fn structural_deficiency(&self, n_classes: usize) -> Result<(usize, Vec<usize>)> {
        table_deficiency(self, &self.levels, n_classes)
    }
}

/// What no data could identify: the rank that the full table lacks at a random point (Goodman, 1974).
/// An estimate on the boundary can hide it.
pub(super) fn table_deficiency(
    model: &impl Model,
    levels: &[usize],
    n_classes: usize,
) -> Result<(usize, Vec<usize>)> {
    let cells = levels.iter().fold(1usize, |cells, &count| cells.saturating_mul(count));
    if cells > MOST_CELLS {
        return Ok((0, Vec::new()));
    }
    let (mut codes, mut place) = (Vec::new(), 1);
    for &count in levels {
        codes.extend((0..cells).map(|cell| (cell / place % count) as u8));
        place *= count;
    }
    let data = Data { codes: Columns::new(&codes, cells, levels.len()), ..Data::empty(cells) };
    let table = Units::new(model, n_classes, data, &Design::default());
    let (mixture, mut found) = (table.mixture(), (usize::MAX, Vec::new()));
    // One point may be nearly singular by chance.
    for attempt in 0..3 {
        if found.0 > 0 {
            found = found.min(mixture.deficiency_at(&mixture.start(&mut random::stream(0, attempt)))?);
        }
    }
    Ok(found)
}

impl Simulate for LatentClass {
    fn simulate(
        &self,
        _: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let width = params.len() / n_classes;
        for &item in &self.order {
            let start: usize = self.levels[..item].iter().sum();
            let codes = &mut outcomes.codes[item * classes.len()..];
            for (code, class) in codes.iter_mut().zip(classes).filter(|(code, _)| **code != MISSING) {
                *code =
                    pick(params[class * width + start..][..self.levels[item]].iter().copied(), stream) as u8;
            }
        }
    }
}
