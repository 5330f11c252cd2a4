//! Factors of a correlation matrix, with the loadings concentrated out (Jöreskog, 1967).
//!
//! Given the uniquenesses `Ψ`, each fit function is a sum `Σ f(γ)` over the eigenvalues that the
//! factors leave, and an eigenvalue with the vector `x` has `∂γ/∂ψᵢ = xᵢ²`:
//!
//! ```text
//! ML:                Ψx = γRx, xᵀRx = 1      f = ln γ + 1/γ − 1     λ = Rx √(1 − γ)
//! minimum residual:  (Ψ − R)x = γx           f = γ²/2               λ = x √(−γ)
//! ```
//!
//! Nothing divides by `ψ`, so a uniqueness can rest at exactly 0.

use rand::RngExt;
use serde::Deserialize;

use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::estimate::{Curvature, Minimum, Objective, Settings, minimize};
use crate::numeric::{Cholesky, Matrix, add_scaled, random};
use crate::parallel;
use crate::params::Constraints;

/// Further starts, when a uniqueness is 0 or the first factor left out is not much weaker than the last.
const STARTS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extraction {
    Likelihood,
    /// Also the limit of iterated principal axes.
    MinimumResidual,
    Components,
}

pub struct Factors {
    pub loadings: Matrix,
    /// Its parameters are the uniquenesses.
    pub minimum: Minimum,
    /// How many of the factors have any variance.
    pub rank: usize,
    /// Whether there was no sign of other minima.
    pub clear: bool,
}

impl Extraction {
    /// `count` is the number of rows.
    pub fn run(
        self,
        correlations: &Matrix,
        n_factors: usize,
        count: f64,
        settings: Settings,
        control: &Control,
    ) -> Result<Factors> {
        let (size, root) = (correlations.rows(), Cholesky::new(correlations.clone()));
        let whitener = if self == Self::Likelihood {
            Some(root.as_ref().map_err(|cause| *cause)?.whitener())
        } else {
            None
        };
        let objective = Concentrated { correlations, whitener, n_factors, count };
        let bounds = Constraints { lower: (0..size).map(|i| (i, 0.0)).collect(), ..Constraints::default() };
        let from = |start: &[f64], settings: Settings| -> Result<Factors> {
            let mut spectrum = objective.workspace();
            let minimum = minimize(&objective, &bounds, start, settings, &mut spectrum, control)?;
            Ok(objective.factors(minimum, &spectrum))
        };
        if self == Self::Components {
            let mut found = from(&vec![0.0; size], Settings { max_iter: 0, ..settings })?;
            let explained = found.loadings.dot_t(&found.loadings).diagonal();
            found.minimum.params = explained.iter().map(|share| (1.0 - share).max(0.0)).collect();
            found.minimum.converged = true;
            return Ok(found);
        }
        let most = root
            .map_or(vec![1.0; size], |root| root.inverse().diagonal().iter().map(|v| v.recip()).collect());
        let share = 1.0 - 0.5 * n_factors as f64 / size as f64;
        let mut best = from(&most.iter().map(|most| share * most).collect::<Vec<_>>(), settings)?;
        if best.clear {
            return Ok(best);
        }
        let others = parallel::map(STARTS, |start| {
            let mut stream = random::stream(0, start);
            from(&most.iter().map(|most| most * stream.random_range(0.05..1.0)).collect::<Vec<_>>(), settings)
        });
        control.check()?;
        for other in others.into_iter().flatten().filter(|other| other.minimum.converged) {
            let margin = if best.minimum.converged { 1e-7 } else { -1e-7 };
            if other.minimum.value < best.minimum.value - margin {
                best = other;
            }
        }
        Ok(Factors { clear: false, ..best })
    }
}

/// `n/2 · Σ f(γ)` as a function of the uniquenesses.
pub(super) struct Concentrated<'a> {
    pub correlations: &'a Matrix,
    /// Of the correlations, under ML.
    pub whitener: Option<Matrix>,
    pub n_factors: usize,
    pub count: f64,
}

#[derive(Default)]
pub(super) struct Spectrum {
    /// Ascending, so that those of the factors come first.
    values: Vec<f64>,
    vectors: Matrix,
    rank: usize,
}

impl Concentrated<'_> {
    /// `f` and `f′`.
    fn terms(&self, value: f64) -> (f64, f64) {
        match self.whitener {
            Some(_) => (value.ln() + value.recip() - 1.0, (value - 1.0) / (value * value)),
            None => (0.5 * value * value, value),
        }
    }

    /// The square of the multiplier in `λ`.
    fn strength(&self, value: f64) -> f64 {
        f64::from(self.whitener.is_some()) - value
    }

    fn factors(&self, minimum: Minimum, Spectrum { values, vectors, rank }: &Spectrum) -> Factors {
        // A factor without variance gets a little, so that it can serve as a start.
        let mut loadings = Matrix::from_fn(values.len(), self.n_factors, |i, r| {
            vectors[(i, r)] * if r < *rank { self.strength(values[r]).sqrt() } else { 0.01 }
        });
        if self.whitener.is_some() {
            loadings = self.correlations.dot(&loadings);
        }
        let signal =
            |r: usize| self.strength(values[r]) / if self.whitener.is_some() { values[r] } else { 1.0 };
        let apart =
            self.n_factors == values.len() || signal(self.n_factors) < 0.25 * signal(self.n_factors - 1);
        let clear = apart && minimum.converged && minimum.params.iter().all(|&value| value > 0.0);
        Factors { loadings, minimum, rank: *rank, clear }
    }
}

impl Objective for Concentrated<'_> {
    type Workspace = Spectrum;

    fn workspace(&self) -> Spectrum {
        Spectrum::default()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], work: &mut Spectrum) -> Feasible<f64> {
        let (values, vectors) = match &self.whitener {
            Some(whitener) => {
                let (values, vectors) = whitener.transpose().weighted_gram(params).eigen()?;
                (values, whitener.t_dot(&vectors))
            }
            None => Matrix::from_diagonal(params).plus(-1.0, self.correlations).eigen()?,
        };
        let rank = values[..self.n_factors].iter().filter(|&&value| self.strength(value) > 1e-10).count();
        let mut total = 0.0;
        gradient.fill(0.0);
        for (k, &value) in values.iter().enumerate().skip(rank) {
            let (term, slope) = self.terms(value);
            total += 0.5 * self.count * term;
            gradient
                .iter_mut()
                .zip(vectors.col(k))
                .for_each(|(sum, x)| *sum += 0.5 * self.count * slope * x * x);
        }
        *work = Spectrum { values, vectors, rank };
        if total.is_finite() { Ok(total) } else { Err(Infeasible::NotFinite) }
    }

    /// The Hessian sums `xₖxₖᵀ ∘ xₗxₗᵀ` times the divided difference of `f′` over all pairs of eigenvalues.
    fn curvature(
        &self,
        kind: Curvature,
        _: &[f64],
        Spectrum { values, vectors, rank }: &mut Spectrum,
    ) -> Matrix {
        let (size, rows) = (values.len(), vectors.transpose());
        let left_out = |weight: &dyn Fn(f64) -> f64| {
            let weights =
                values.iter().enumerate().map(|(k, &value)| if k < *rank { 0.0 } else { weight(value) });
            rows.weighted_gram(&weights.collect::<Vec<_>>())
        };
        let times = |a: &Matrix, b: &Matrix| Matrix::from_fn(size, size, |i, j| a[(i, j)] * b[(i, j)]);
        let first = left_out(&|value| if self.whitener.is_some() { value.recip() } else { 1.0 });
        let mut result = times(&first, &first);
        if kind == Curvature::Observed {
            if self.whitener.is_some() {
                result = result.scaled(-1.0).plus(2.0, &times(&first, &left_out(&|value| value.powi(-2))));
            }
            for (r, kept) in values[..*rank].iter().enumerate() {
                let mixed = left_out(&|value| self.terms(value).1 / (value - kept)).rescaled(vectors.col(r));
                add_scaled(result.as_mut_slice(), 2.0, mixed.as_slice());
            }
        }
        result.scaled(0.5 * self.count)
    }
}
