//! The likelihood of a model on a map. Steps and differences are taken in `u = ln((ρ − lower)/(1 − ρ))`,
//! since an estimate of `ρ` may be within 1e-5 of its end and still be a regular maximum.

use super::Spatial;
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::estimate::Minimum;
use crate::likelihood::{Likelihood, Search, UnitScores, climb, observed_information};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

/// The part of [`Likelihood`] that the models on a map differ in.
pub trait Areal: Send + Sync {
    /// Without the model's `constant`.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64>;

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64>;

    fn n_starts(&self) -> usize {
        1
    }

    fn information(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// Later calls will be near `params`.
    fn anchor(&mut self, _params: &[f64]) {}

    fn arrange(&self, _params: &mut [f64]) {}

    /// The values, and their derivatives: values × parameters.
    fn derived(&self, params: &[f64]) -> Feasible<(Vec<f64>, Matrix)> {
        Ok((Vec::new(), Matrix::zeros(0, params.len())))
    }
}

/// Between `ρ` and `u`, given the lower end.
#[derive(Clone, Copy)]
pub struct Stretch(pub f64);

impl Stretch {
    pub fn free(self, rho: f64) -> f64 {
        ((rho - self.0) / (1.0 - rho)).ln()
    }

    pub fn rho(self, free: f64) -> f64 {
        1.0 - (1.0 - self.0) / (1.0 + free.exp())
    }

    /// `dρ/du` and `d²ρ/du²`.
    pub fn slopes(self, rho: f64) -> [f64; 2] {
        let pace = (rho - self.0) * (1.0 - rho) / (1.0 - self.0);
        [pace, pace * (1.0 + self.0 - 2.0 * rho) / (1.0 - self.0)]
    }
}

/// The methods of a [`Likelihood`] without independent units.
macro_rules! without_units {
    () => {
        fn n_units(&self) -> usize {
            0
        }

        fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
            Err(Infeasible::NotFinite)
        }

        fn scores<'b>(&'b self, _: &'b [f64]) -> Feasible<UnitScores<'b>> {
            Err(Infeasible::NotFinite)
        }
    };
}
pub(super) use without_units;

pub struct OnMap<'a> {
    pub model: &'a Spatial,
    pub inner: Box<dyn Areal + 'a>,
}

impl OnMap<'_> {
    /// `params` with `u` for `ρ`.
    fn to_free(&self, params: &[f64]) -> Vec<f64> {
        let (mut free, &Spatial { lower, place, .. }) = (params.to_vec(), self.model);
        free[place] = Stretch(lower).free(params[place]);
        free
    }

    fn to_params(&self, free: &[f64]) -> Vec<f64> {
        let (mut params, &Spatial { lower, place, .. }) = (free.to_vec(), self.model);
        params[place] = Stretch(lower).rho(free[place]);
        params
    }

    /// `dρ/du` among ones, and what `−∂²ℓ/∂u²` has besides `−∂²ℓ/∂ρ² (dρ/du)²`.
    fn chain(&self, params: &[f64]) -> Option<(Vec<f64>, f64)> {
        let (mut gradient, mut paces, place) =
            (vec![0.0; params.len()], vec![1.0; params.len()], self.model.place);
        self.inner.evaluate(params, &mut gradient).ok()?;
        let [pace, turn] = Stretch(self.model.lower).slopes(params[place]);
        paces[place] = pace;
        Some((paces, -gradient[place] * turn))
    }
}

impl Likelihood for OnMap<'_> {
    without_units!();

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        Ok(self.inner.evaluate(params, gradient)? + self.model.constant)
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        self.inner.information(params).or_else(|| {
            let mut information = observed_information(&Stretched(self), &self.to_free(params)).ok()?;
            let (paces, extra) = self.chain(params)?;
            information[(self.model.place, self.model.place)] -= extra;
            Some(information.rescaled(&Vec::from_iter(paces.iter().map(|pace| pace.recip()))))
        })
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.inner.start(index, stream)
    }

    fn n_starts(&self) -> usize {
        self.inner.n_starts()
    }

    fn settle(&mut self, params: &[f64], _: &Control) -> Result<bool> {
        self.inner.anchor(params);
        Ok(false)
    }

    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        let (place, stretch) = (self.model.place, Stretch(self.model.lower));
        let (mut start, mut constraints) = (start.to_vec(), search.constraints.clone());
        constraints.clamp(&mut start);
        for bound in
            constraints.lower.iter_mut().chain(&mut constraints.upper).filter(|bound| bound.0 == place)
        {
            bound.1 = stretch.free(bound.1);
        }
        let within = Search { constraints: &constraints, ..*search };
        let mut minimum = climb(&Stretched(self), &self.to_free(&start), &within)?;
        let free = minimum.params[place];
        let held =
            search.constraints.bounds().find(|bound| bound.0 == place && stretch.free(bound.1) == free);
        minimum.params[place] = held.map_or(stretch.rho(free), |bound| bound.1);
        minimum.gradient[place] /= stretch.slopes(minimum.params[place])[0];
        Ok(minimum)
    }

    fn arrange(&self, params: &mut [f64]) {
        self.inner.arrange(params);
    }

    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.inner.derived(params)?.0)
    }

    fn derived_slopes(&self, params: &[f64]) -> Option<Matrix> {
        Some(self.inner.derived(params).ok()?.1)
    }
}

/// The same likelihood in `u`.
struct Stretched<'a, 'm>(&'a OnMap<'m>);

impl Likelihood for Stretched<'_, '_> {
    without_units!();

    fn evaluate(&self, free: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (params, &Spatial { lower, place, .. }) = (self.0.to_params(free), self.0.model);
        let loglik = self.0.evaluate(&params, gradient)?;
        gradient[place] *= Stretch(lower).slopes(params[place])[0];
        Ok(loglik)
    }

    fn information(&self, free: &[f64]) -> Option<Matrix> {
        let (params, place) = (self.0.to_params(free), self.0.model.place);
        let (information, (paces, extra)) = (self.0.inner.information(&params)?, self.0.chain(&params)?);
        let mut information = information.rescaled(&paces);
        information[(place, place)] += extra;
        Some(information)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.0.to_free(&self.0.start(index, stream))
    }
}
