//! The same mixture with its classes in another order.
//!
//! The first class may give the factors their origin and their scale. Another in its place then
//! changes those in all classes.

use rand::RngExt;

use super::Structural;
use crate::moments::starts::fit_means;
use crate::moments::{Cell, Implied, Kind, Moments};
use crate::numeric::random;

impl Structural {
    /// Whether every order of the classes is the same model. Two orders that generate all others
    /// must keep the moments and the constraints at an arbitrary point.
    pub fn is_symmetric(&self) -> bool {
        let (structures, mut stream) = (self.structures(), random::stream(0, 0));
        let params = Vec::from_iter((0..self.model.n_free).map(|_| stream.random_range(0.3..0.9)));
        let Ok(before) = self.implied(&structures, &params) else { return false };
        let keeps = |order: Vec<usize>| {
            let moved = self.reordered(&params, &order);
            let Ok(after) = self.implied(&structures, &moved) else { return false };
            let is_same = |(new, &old): (&Implied, &usize)| {
                let (old, scales) = (&before[old], before[old].cov.unit_scales());
                let means = (0..scales.len()).map(|j| (new.mean[j] - old.mean[j]) * scales[j]);
                let covariances = new.cov.clone().plus(-1.0, &old.cov).rescaled(&scales).into_vec();
                means.chain(covariances).all(|difference| difference.abs() < 1e-7)
            };
            let mut slacks = self.slacks(&params).into_iter().zip(self.slacks(&moved));
            after.iter().zip(&order).all(is_same) && slacks.all(|(a, b)| (a - b).abs() <= 1e-9 * a.abs())
        };
        let count = structures.len();
        let swapped = (0..count).map(|class| if class < 2 { 1 - class } else { class });
        count == 1 || keeps(swapped.collect()) && keeps((1..count).chain([0]).collect())
    }

    /// How far each constraint is from binding, in ascending order.
    fn slacks(&self, params: &[f64]) -> Vec<f64> {
        let (values, constraints) = (self.coordinates.values(params), &self.model.constraints);
        let bounds = constraints.bounds().map(|(param, bound, sign)| sign * (values[param] - bound));
        let mut slacks =
            Vec::from_iter(bounds.chain(constraints.general().map(|rule| rule.0.value(&values))));
        slacks.sort_by(f64::total_cmp);
        slacks
    }

    /// The parameters with class `order[k]` in place `k`.
    pub(super) fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let (blocks, scales) = (&self.model.blocks, &self.coordinates.scales);
        // The entries of a larger root are moved as they are: no factor in one has a fixed variance.
        let lone = |param: usize| {
            self.coordinates.roots.iter().find(|root| root.params == [param]).map(|root| root.units[0])
        };
        let of_param = |param: usize| {
            lone(param).map_or(params[param] * scales[param], |unit| (params[param] * unit).powi(2))
        };
        let value = |cell: &Cell| cell.free.map_or(cell.value.unwrap_or(0.0), of_param);
        let mut units = vec![1.0; blocks[0].n_variables];
        for (first, new) in blocks[0].cells.iter().zip(&blocks[order[0]].cells) {
            if first.is_variance() && first.free.is_none() && new.free.is_some() && value(new) > 0.0 {
                units[first.row] = (value(new) / value(first)).sqrt();
            }
        }
        let mut moved = params.to_vec();
        for (block, &old) in blocks.iter().zip(order) {
            for (cell, source) in block.cells.iter().zip(&blocks[old].cells) {
                let Some(param) = cell.free else { continue };
                let factor = match cell.kind {
                    _ if cell.is_path() => units[cell.col],
                    Kind::Covariance => units[cell.col].recip(),
                    _ => 1.0,
                };
                let value = value(source) * factor / units[cell.row];
                moved[param] = lone(param).map_or(value / scales[param], |unit| value.sqrt() / unit);
            }
        }
        let has_origin = (blocks[0].cells.iter().zip(&blocks[order[0]].cells))
            .any(|(first, new)| first.is_intercept() && first.free.is_none() && new.free.is_some());
        if let (true, Ok(implied)) = (has_origin, self.implied(&self.structures(), params)) {
            let sample = |&old: &usize| Moments {
                count: 1.0,
                mean: implied[old].mean.clone(),
                cov: implied[old].cov.clone(),
            };
            let mut values = self.coordinates.values(&moved);
            fit_means(&self.model, &Vec::from_iter(order.iter().map(sample)), &mut values);
            for param in self.model.cells().filter(|cell| cell.is_intercept()).filter_map(|cell| cell.free) {
                moved[param] = values[param] / scales[param];
            }
        }
        moved
    }
}
