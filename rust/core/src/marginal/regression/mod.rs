//! Mixtures of generalized linear models. A unit is one row, or all the rows of a subject.
//!
//! ```text
//! fₖ(yᵢ) = Πᵣ f(yᵣ | ηᵣₖ, sₖ)      ηᵣₖ = offsetᵣ + xᵣᵀβₖ + zᵣᵀγ
//! ```
//!
//! The parameters are each class's `β`, then `γ`, then the log dispersions `s`.

mod component;
mod steps;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use serde::Deserialize;

use self::component::Linear;
use super::{Data, Model, Outcomes, Simulate};
use crate::family::Family;
use crate::numeric::random::Stream;

/// The first columns of `Data::values`. Those of `x` and then of `z` follow, whitened together.
const OUTCOME: usize = 0;
const TRIALS: usize = 1;
const OFFSET: usize = 2;
const TERMS: usize = 3;

#[derive(Debug, Clone, Deserialize)]
#[serde(bound = "")]
pub struct Regression<F> {
    #[serde(flatten)]
    shape: Shape,
    #[serde(skip)]
    family: PhantomData<F>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct Shape {
    /// The columns of `x` and of `z`, any intercept included.
    n_varying: usize,
    n_common: usize,
    dispersion_varies: bool,
    /// The bound at which a negative binomial class counts as Poisson. A variance has none.
    least_log_dispersion: Option<f64>,
    /// What a continuous outcome was divided by, and otherwise 1.
    scale: f64,
}

impl<F: Family> Model for Regression<F> {
    type Component<'a>
        = Linear<'a, F>
    where
        F: 'a;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Linear<'a, F> {
        let component = Linear::new(data, self.shape, n_classes);
        match weights {
            Some(weights) => component.starting_from(weights),
            None => component,
        }
    }
}

impl<F: Family> Simulate for Regression<F> {
    fn simulate(
        &self,
        data: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let component = Linear::<F>::new(data, self.shape, n_classes);
        let known = component.classes(params);
        for (unit, class) in classes.iter().map(|&class| &known[class]).enumerate() {
            for row in component.rows(unit..unit + 1) {
                let terms =
                    (TERMS..).zip(&class.coefficients).map(|(j, slope)| slope * data.values.col(j)[row]);
                let predictor = data.values.col(OFFSET)[row] + terms.sum::<f64>();
                outcomes.values[OUTCOME * data.values.rows() + row] =
                    class.family.draw(predictor, data.values.col(TRIALS)[row], stream);
            }
        }
    }
}
