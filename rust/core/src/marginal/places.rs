//! Which parameter stands behind each coordinate of each class.

use serde::Deserialize;

use crate::error::Feasible;
use crate::likelihood::positive;
use crate::numeric::{Cholesky, Matrix, add_scaled};

/// The longest M-step in one class's own parameters, or in the shared ones. They have a scale near 1,
/// and Newton's step overshoots where a mean is near its limit.
pub const LONGEST_STEP: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Free(usize),
    Fixed(f64),
}

/// Classes × coordinates. Classes, and coordinates of one class, may share a parameter.
#[derive(Debug, Clone, Deserialize)]
pub struct Places(pub Vec<Vec<Place>>);

impl Places {
    pub fn n_classes(&self) -> usize {
        self.0.len()
    }

    pub fn n_params(&self) -> usize {
        (0..self.n_classes())
            .flat_map(|class| self.free(class))
            .map(|(_, param)| param + 1)
            .max()
            .unwrap_or(0)
    }

    /// Each free coordinate of a class, with its parameter.
    pub fn free(&self, class: usize) -> impl Iterator<Item = (usize, usize)> {
        let free = |(own, place): (usize, &Place)| {
            if let Place::Free(param) = *place { Some((own, param)) } else { None }
        };
        self.0[class].iter().enumerate().filter_map(free)
    }

    /// The distinct parameters behind the coordinates that are `chosen`.
    pub fn params(&self, chosen: impl Fn(usize) -> bool) -> Vec<usize> {
        let all = (0..self.n_classes()).flat_map(|class| self.free(class));
        let mut params = Vec::from_iter(all.filter(|&(own, _)| chosen(own)).map(|(_, param)| param));
        params.sort_unstable();
        params.dedup();
        params
    }

    pub fn varies(&self, own: usize) -> bool {
        self.0.iter().any(|class| class[own] != self.0[0][own])
    }

    /// The coordinates of a class.
    pub fn own(&self, params: &[f64], class: usize) -> Vec<f64> {
        let value = |place: &Place| match *place {
            Place::Free(param) => params[param],
            Place::Fixed(value) => value,
        };
        self.0[class].iter().map(value).collect()
    }

    pub fn classes(&self, params: &[f64]) -> Vec<Vec<f64>> {
        (0..self.n_classes()).map(|class| self.own(params, class)).collect()
    }

    /// The reverse of [`Self::classes`]. What is shared comes from the last class.
    pub fn gathered(&self, classes: &[Vec<f64>]) -> Vec<f64> {
        let mut params = vec![0.0; self.n_params()];
        for (class, values) in classes.iter().enumerate() {
            self.free(class).for_each(|(own, param)| params[param] = values[own]);
        }
        params
    }

    /// The parameters with class `order[k]` in place `k`, if all classes are laid out alike.
    pub fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        self.gathered(&Vec::from_iter(order.iter().map(|&class| self.own(params, class))))
    }

    pub fn add_gradient(&self, class: usize, own: &[f64], total: &mut [f64]) {
        self.free(class).for_each(|(j, param)| total[param] += own[j]);
    }

    pub fn add_matrix(&self, class: usize, own: &Matrix, total: &mut Matrix) {
        for (j, second) in self.free(class) {
            self.free(class).for_each(|(i, first)| total[(first, second)] += own[(i, j)]);
        }
    }

    /// Adds a class's scores, units × coordinates, each row with its weight.
    pub fn add_scores(&self, class: usize, own: &Matrix, weights: &[f64], total: &mut Matrix) {
        for (j, param) in self.free(class) {
            for ((score, own), weight) in total.col_mut(param).iter_mut().zip(own.col(j)).zip(weights) {
                *score += weight * own;
            }
        }
    }

    /// Shortens a step where it moves one class, or all together, too far.
    pub fn limit(&self, step: &mut [f64]) {
        let (shared, mut owners) = (self.n_classes(), vec![None; step.len()]);
        for class in 0..shared {
            for (_, param) in self.free(class) {
                owners[param] =
                    Some(if owners[param].is_none_or(|owner| owner == class) { class } else { shared });
            }
        }
        let mut squares = vec![0.0; shared + 1];
        owners.iter().zip(&*step).for_each(|(owner, step)| squares[owner.unwrap_or(shared)] += step * step);
        for (owner, step) in owners.iter().zip(step) {
            *step *= LONGEST_STEP / squares[owner.unwrap_or(shared)].sqrt().max(LONGEST_STEP);
        }
    }
}

/// A weighted gradient, and minus the Hessian or a stand-in for it.
#[derive(Debug, Clone, Default)]
pub struct Local {
    pub gradient: Vec<f64>,
    pub information: Matrix,
}

impl Local {
    /// With less information on a parameter of unit scale, the means that it moves are all at their limits.
    const SEPARATED: f64 = 1e-6;

    /// In the parameters, from each class's own.
    pub fn total(places: &Places, classes: impl Iterator<Item = Self>) -> Self {
        let size = places.n_params();
        let mut total = Self { gradient: vec![0.0; size], information: Matrix::zeros(size, size) };
        for (class, own) in classes.enumerate() {
            places.add_gradient(class, &own.gradient, &mut total.gradient);
            places.add_matrix(class, &own.information, &mut total.information);
        }
        total
    }

    /// Newton's step in the `chosen` coordinates, and 0 in the others.
    pub fn step(&self, chosen: &[usize]) -> Feasible<Vec<f64>> {
        let mut information = positive(self.information.select(chosen, chosen));
        // Under separation the information vanishes in some direction.
        (0..chosen.len()).for_each(|j| information[(j, j)] += 1e-10 * (1.0 + information[(j, j)]));
        let slopes = Vec::from_iter(chosen.iter().map(|&j| self.gradient[j]));
        Ok(self.spread(chosen, &Cholesky::new(information)?.solve(&slopes)))
    }

    /// The directions among the `chosen` that diverge, as in a class whose counts are all 0.
    pub fn separations(&self, chosen: &[usize]) -> Feasible<Vec<Vec<f64>>> {
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let (values, vectors) = self.information.select(chosen, chosen).eigen()?;
        let count = values.partition_point(|&value| value < Self::SEPARATED);
        Ok((0..count).map(|k| self.spread(chosen, vectors.col(k))).collect())
    }

    fn spread(&self, chosen: &[usize], values: &[f64]) -> Vec<f64> {
        let mut whole = vec![0.0; self.gradient.len()];
        chosen.iter().zip(values).for_each(|(&j, &value)| whole[j] = value);
        whole
    }
}

/// `params + share · step`, for the largest share among 1, ½, ¼ and so on that `is_feasible`.
pub fn advanced(params: &[f64], step: &[f64], is_feasible: impl Fn(&mut [f64]) -> bool) -> Vec<f64> {
    let attempt = |halvings: i32| {
        let mut next = params.to_vec();
        add_scaled(&mut next, 0.5_f64.powi(halvings), step);
        is_feasible(&mut next).then_some(next)
    };
    (0..12).find_map(attempt).unwrap_or_else(|| params.to_vec())
}
