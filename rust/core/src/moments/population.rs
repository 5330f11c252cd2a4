//! Rows drawn from normal populations, with products, ordinal items and gaps.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix, add_scaled};

/// One group. A row is `mean + Σ zₖ rootₖ`; then products are added, items are cut, and gaps are made.
#[derive(Debug, Clone, Deserialize)]
pub struct Population {
    mean: Vec<f64>,
    /// The columns of a root of the covariance matrix.
    root: Vec<Vec<f64>>,
    products: Vec<Product>,
    /// For each variable. One that has any takes the values 1, 2, ...
    thresholds: Vec<Vec<f64>>,
    gaps: Vec<Gap>,
}

#[derive(Debug, Clone, Deserialize)]
struct Product {
    factors: Vec<usize>,
    /// Its total effect on each variable.
    effects: Vec<f64>,
}

/// `variable` is missing where `offset + slope · cause + z > 0`.
#[derive(Debug, Clone, Deserialize)]
struct Gap {
    variable: usize,
    cause: usize,
    slope: f64,
    offset: f64,
}

impl Population {
    pub fn width(&self) -> usize {
        self.mean.len()
    }

    /// Overwrites `row`. `shift` is added to the normal part.
    pub fn draw(&self, stream: &mut Stream, shift: impl Iterator<Item = f64>, row: &mut [f64]) {
        row.copy_from_slice(&self.mean);
        row.iter_mut().zip(shift).for_each(|(value, shift)| *value += shift);
        self.root.iter().for_each(|column| add_scaled(row, stream.sample(StandardNormal), column));
        for Product { factors, effects } in &self.products {
            add_scaled(row, factors.iter().map(|&factor| row[factor]).product(), effects);
        }
        for (value, cuts) in row.iter_mut().zip(&self.thresholds).filter(|(_, cuts)| !cuts.is_empty()) {
            *value = 1.0 + cuts.iter().filter(|&&cut| *value > cut).count() as f64;
        }
        for &Gap { variable, cause, slope, offset } in &self.gaps {
            let pull = if slope == 0.0 { 0.0 } else { slope * row[cause] };
            if offset + pull + stream.sample::<f64, _>(StandardNormal) > 0.0 {
                row[variable] = f64::NAN;
            }
        }
    }
}

/// `sizes[g]` rows of each group in turn. `shifts` has a row for each of them, or no columns.
pub fn simulate(groups: &[Population], sizes: &[usize], shifts: Columns<'_>, stream: &mut Stream) -> Matrix {
    let mut row = vec![0.0; groups[0].width()];
    let mut values = Matrix::zeros(sizes.iter().sum(), row.len());
    let members = groups.iter().zip(sizes).flat_map(|(group, &size)| std::iter::repeat_n(group, size));
    for (i, group) in members.enumerate() {
        group.draw(stream, (0..shifts.cols()).map(|j| shifts.col(j)[i]), &mut row);
        row.iter().enumerate().for_each(|(j, &value)| values[(i, j)] = value);
    }
    values
}
