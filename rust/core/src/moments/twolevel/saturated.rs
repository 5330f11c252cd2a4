//! The unrestricted model: free moments at both levels, with `Σ_B` positive semi-definite.
//!
//! The maximum often has a singular `Σ_B`, where EM crawls. Written as
//!
//! ```text
//! Σ_W = F (I + X) Fᵀ      Σ_B = T L Lᵀ Tᵀ
//! ```
//!
//! with `L` lower triangular, it is an ordinary maximum. `F` and `T` are chosen so that `X = 0` and
//! `L` is diagonal at the start, and the information nearly diagonal. Quasi-Newton steps then need
//! no matrix of moments × moments.

use super::likelihood::{Point, evaluate};
use super::summary::Summary;
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::quasi_newton::descend;
use crate::moments::structure::stack;
use crate::moments::{Moments, Slope};
use crate::numeric::{Cholesky, Matrix, add_scaled};

/// The chart is drawn afresh after each round of steps.
const ROUNDS: usize = 25;
const STEPS: usize = 40;

pub struct Saturated {
    /// A variable at both levels has its mean in the second.
    pub levels: [Moments; 2],
    /// `−ℓ`.
    pub value: f64,
    pub converged: bool,
    /// Whether `Σ_B` is singular.
    pub on_boundary: bool,
}

/// Starts from [`Summary::crude_moments`].
pub fn saturate(summary: &Summary, crude: &[Moments; 2], control: &Control) -> Result<Saturated> {
    let mut levels = crude.clone();
    // The crude between moments include the noise; taking all of it off could leave nothing.
    levels[1].cov = levels[1].cov.clone().plus(-0.999, &summary.noise(&levels[0].cov));
    let mut result = Saturated { levels, value: f64::NAN, converged: false, on_boundary: false };
    for round in 0..ROUNDS {
        // A column of `L` that starts at 0 would stay there.
        let chart = Chart::new(summary, result.levels.clone(), if round == 0 { 0.02 } else { 1e-12 });
        let chart = if round > 0 && chart.is_err() { break } else { chart? };
        let function = |params: &[f64]| chart.evaluate(params).map(|(value, gradient, _)| (value, gradient));
        let end = descend(function, chart.start(), &chart.curvatures()?, STEPS, control)?;
        let stalled = end.value >= result.value;
        result.levels = chart.levels(&end.params).0;
        (result.value, result.converged) = (end.value, end.converged);
        if end.converged || stalled {
            break;
        }
    }
    let chart = Chart::new(summary, result.levels.clone(), 0.0);
    result.on_boundary = chart.is_ok_and(|chart| chart.shares.iter().any(|&share| share < 1e-6));
    Ok(result)
}

/// The parameters are, for each level, the steps of the means and the lower triangle of `X` or `L`.
struct Chart<'a> {
    summary: &'a Summary,
    centre: [Moments; 2],
    /// `F` and `T`.
    bases: [Matrix; 2],
    /// The direction of each step of the means.
    mean_bases: [Matrix; 2],
    /// The between share of the variance of a typical cluster's mean along each column of `T`, largest first.
    shares: Vec<f64>,
}

impl<'a> Chart<'a> {
    fn new(summary: &'a Summary, centre: [Moments; 2], least_share: f64) -> Feasible<Self> {
        let (size, between) = (summary.layout.n_within, &centre[1].cov);
        let total = Cholesky::new(summary.noise(&centre[0].cov).plus(1.0, between))?;
        let (shares, axes) = total.whitener().transpose().sandwich(between).eigen()?;
        let (all, reversed) = (Vec::from_iter(0..shares.len()), Vec::from_iter((0..shares.len()).rev()));
        let upper = total.lower().dot(&axes.select(&all, &reversed));
        let own = Vec::from_iter((0..size).filter(|&j| !summary.layout.is_shared(0, j)));
        let (mut own_basis, factor) =
            (Matrix::zeros(size, size), Cholesky::new(centre[0].cov.select(&own, &own))?);
        own_basis.add_at(&own, &own, &factor.lower());
        Ok(Self {
            summary,
            bases: [Cholesky::new(centre[0].cov.clone())?.lower(), upper.clone()],
            mean_bases: [own_basis, upper],
            shares: shares.iter().rev().map(|share| share.max(least_share)).collect(),
            centre,
        })
    }

    fn start(&self) -> Vec<f64> {
        let (size, roots) =
            (self.summary.layout.n_within, Vec::from_iter(self.shares.iter().map(|share| share.sqrt())));
        [
            stack(&vec![0.0; size], &Matrix::identity(size)),
            stack(&vec![0.0; roots.len()], &Matrix::from_diagonal(&roots)),
        ]
        .concat()
    }

    /// The moments, and `L`.
    fn levels(&self, mut params: &[f64]) -> ([Moments; 2], Matrix) {
        let (mut levels, mut lower) = (self.centre.clone(), Matrix::default());
        for (level, moments) in levels.iter_mut().enumerate() {
            let (size, basis) = (moments.mean.len(), &self.bases[level]);
            let mut take = |count: usize| params.split_off(..count).expect("the chart has these parameters");
            add_scaled(&mut moments.mean, 1.0, &self.mean_bases[level].apply(take(size)));
            lower = Matrix::zeros(size, size);
            (0..size).for_each(|j| lower.col_mut(j)[j..].copy_from_slice(take(size - j)));
            let middle = if level == 0 { lower.clone().mirrored() } else { lower.dot_t(&lower) };
            moments.cov = basis.dot(&middle).dot_t(basis).mirrored();
        }
        (levels, lower)
    }

    /// `−ℓ`, its gradient, and its slope in `LLᵀ`.
    fn evaluate(&self, params: &[f64]) -> Feasible<(f64, Vec<f64>, Matrix)> {
        let (Summary { layout, shapes, .. }, ([within, between], lower)) =
            (self.summary, self.levels(params));
        let point = Point::new(layout, [&within.cov, &between.cov], [&within.mean, &between.mean])?;
        let (value, slopes) = evaluate(layout, shapes, &point)?;
        let [mut within, between] = [0, 1].map(|level| Slope {
            cov: self.bases[level].sandwich(&slopes[level].cov).scaled(2.0),
            mean: self.mean_bases[level].t_apply(&slopes[level].mean),
        });
        (0..layout.n_within).for_each(|j| within.cov[(j, j)] *= 0.5);
        let gradient =
            [stack(&within.mean, &within.cov), stack(&between.mean, &between.cov.dot(&lower))].concat();
        Ok((value, gradient, between.cov.scaled(0.5)))
    }

    /// Roughly the second derivative in each parameter.
    fn curvatures(&self) -> Feasible<Vec<f64>> {
        let ([rows, clusters], size, shares) =
            (self.summary.counts(), self.summary.layout.n_within, &self.shares);
        let slope = self.evaluate(&self.start())?.2;
        // The precision of each stand-in's mean along each axis.
        let stand_ins = &self.summary.stand_ins;
        let precisions = Matrix::from_fn(stand_ins.len(), shares.len(), |k, j| {
            (shares[j] + (1.0 - shares[j]).max(0.0) * rows / clusters / stand_ins[k].size()).recip()
        });
        let counts = Vec::from_iter(stand_ins.iter().map(|shape| shape.count));
        let pairs = precisions.sandwich(&Matrix::from_diagonal(&counts));
        let between = Matrix::from_fn(shares.len(), shares.len(), |i, j| {
            let bend = 2.0 * slope[(i, i)].abs() + 0.1 * pairs[(i, i)].sqrt();
            pairs[(i, j)] * shares[j] * if i == j { 2.0 } else { 1.0 } + bend
        });
        let within =
            Matrix::from_fn(size, size, |i, j| (rows - 0.5 * clusters) * if i == j { 0.5 } else { 1.0 });
        Ok([stack(&vec![rows; size], &within), stack(&precisions.t_apply(&counts), &between)].concat())
    }
}
