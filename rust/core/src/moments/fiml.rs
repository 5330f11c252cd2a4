//! Full-information maximum likelihood for normal rows with gaps.
//!
//! `Σ` is inverted once. A row whose missing block is `m` then needs only the factor of `Wₘₘ`:
//!
//! ```text
//! ln|Σₒₒ| = ln|Σ| + ln|Wₘₘ|      ŷₘ = −Wₘₘ⁻¹ Wₘₒ yₒ      C = Var(yₘ | yₒ) = Wₘₘ⁻¹
//! ```
//!
//! with `y` measured from `μ`. The gradient is that of complete data whose cross-products are
//! `Σ (ŷŷᵀ + C)`, and the observed information is theirs less the variance of the score given
//! what was observed (Louis, 1982).

mod batch;
mod factors;

use std::ops::Range;

use self::batch::Directions;
use self::factors::Factors;
use super::normal::{expected_information, observed_information, slope};
use super::patterns::Patterns;
use super::{Discrepancy, Evaluation, Implied, Information, Moments, Rows, Structure};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::simd::WIDTH;
use crate::numeric::{Cholesky, Gap, Matrix, add_scaled};
use crate::parallel;

/// Patterns per parallel task.
const GRAIN: usize = 256;
/// A pattern with more missing values has its information from tables, which cost the same for any number.
const FEW: usize = 4;

pub struct FullInformation<'a> {
    pub patterns: Patterns<'a>,
    /// The log-likelihood from which the discrepancy is measured.
    pub origin: f64,
}

/// The expected complete-data statistics around `μ`, and the log-likelihood of what was observed.
pub struct Completed {
    pub loglik: f64,
    pub mean: Vec<f64>,
    pub scatter: Matrix,
    pub precision: Matrix,
}

/// Collects weighted rows and adds up their outer products, a batch at a time.
struct Outer {
    pending: Vec<f64>,
    total: Matrix,
}

impl Outer {
    fn new(size: usize) -> Self {
        Self { pending: Vec::new(), total: Matrix::zeros(size, size) }
    }

    fn push(&mut self, row: impl Iterator<Item = f64>) {
        self.pending.extend(row);
        if self.pending.len() >= 256 * self.total.rows() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let size = self.total.rows();
        let rows =
            faer::MatRef::from_column_major_slice(&self.pending, size, self.pending.len() / size.max(1));
        self.total.add_lower(1.0, rows, rows);
        self.pending.clear();
    }

    fn finish(mut self) -> Matrix {
        self.flush();
        self.total.mirrored()
    }
}

impl<'a> FullInformation<'a> {
    pub fn new(rows: &Rows<'a>) -> Feasible<Self> {
        Ok(Self { patterns: Patterns::new(rows)?, origin: 0.0 })
    }

    /// The E-step.
    pub fn complete(&self, mean: &[f64], cov: &Matrix) -> Feasible<Completed> {
        let (size, count, factor) =
            (mean.len(), self.patterns.count, Cholesky::with_margin(cov.clone(), 1e-13)?);
        let precision = factor.inverse();
        let task = |range: Range<usize>| -> Feasible<(f64, Matrix, Matrix, Matrix)> {
            let (mut constant, mut sums) = (0.0, Matrix::zeros(size, 1));
            let (mut products, mut unseen, mut gap) =
                (Outer::new(size), Matrix::zeros(size, size), Gap::default());
            let (mut patterns, mut factors) =
                (Vec::from_iter(&self.patterns.list[range]), Factors::default());
            patterns.sort_by_key(|pattern| pattern.missing.len());
            for batch in patterns.chunks(WIDTH) {
                let log_dets = factors.set(batch, &precision)?;
                for (lane, pattern) in batch.iter().enumerate() {
                    factors.take(lane, pattern, &mut gap, &mut unseen);
                    constant +=
                        pattern.count * (log_dets[lane] + (size - pattern.missing.len()) as f64 * LN_2PI);
                    self.patterns.for_each(pattern, mean, |row, weight| {
                        gap.fill(&precision, row);
                        add_scaled(sums.col_mut(0), weight, row);
                        let root = weight.sqrt();
                        products.push(row.iter().map(|value| value * root));
                    });
                }
            }
            Ok((constant, sums, products.finish(), unseen))
        };
        let merge = |a: Feasible<(f64, Matrix, Matrix, Matrix)>,
                     b: Feasible<(f64, Matrix, Matrix, Matrix)>| {
            let (a, b) = (a?, b?);
            Ok((a.0 + b.0, a.1.plus(1.0, &b.1), a.2.plus(1.0, &b.2), a.3.plus(1.0, &b.3)))
        };
        let (constant, sums, products, unseen) =
            parallel::reduce(0..self.patterns.list.len(), GRAIN, &task, &merge)?;
        Ok(Completed {
            loglik: -0.5 * (constant + count * factor.log_det() + precision.inner(&products)),
            mean: sums.scaled(1.0 / count).into_vec(),
            scatter: products.plus(1.0, &unseen.mirrored()).scaled(1.0 / count),
            precision,
        })
    }

    /// The unrestricted moments by EM, and whether EM converged. Their log-likelihood becomes the origin.
    pub fn saturate(&mut self, control: &Control) -> Result<(Moments, bool)> {
        self.saturate_within(20_000, control)
    }

    /// The same after at most `max_iter` steps.
    pub fn saturate_within(&mut self, max_iter: usize, control: &Control) -> Result<(Moments, bool)> {
        let mut moments = self.patterns.marginal_moments();
        let (mut last_loglik, mut last_gain) = (f64::NEG_INFINITY, f64::INFINITY);
        for _ in 0..max_iter {
            control.check()?;
            // Without enough complete pairs the likelihood has no maximum, and Σ turns singular.
            let Ok(completed) = self.complete(&moments.mean, &moments.cov) else { break };
            self.origin = completed.loglik;
            add_scaled(&mut moments.mean, 1.0, &completed.mean);
            moments.cov = completed.scatter;
            moments.cov.add_outer(-1.0, &completed.mean, &completed.mean);
            // Gains shrink geometrically, so those still to come sum to about gain / (1 − rate).
            let gain = completed.loglik - last_loglik;
            if gain < 1e-8 * (1.0 - gain / last_gain).clamp(1e-3, 1.0) {
                return Ok((moments, gain > -1e-6 - 1e-12 * completed.loglik.abs()));
            }
            (last_loglik, last_gain) = (completed.loglik, gain);
        }
        Ok((moments, false))
    }

    /// The variance of the complete-data score, given what was observed.
    ///
    /// With `z = L⁻¹(WB)ₘ`, where `Wₘₘ = LLᵀ`, and standard normal `ε`, a direction's score varies
    /// as `εᵀ[w (z_u bᵥ + zᵥ b_u) + z_j] + w (εᵀz_u)(εᵀzᵥ)`, where `b = BᵀWŷ`.
    fn missing_information(&self, structure: &Structure, implied: &Implied, precision: &Matrix) -> Matrix {
        let (weighted, directions) = (implied.basis.t_dot(precision), &structure.directions);
        let batched = Directions::new(structure, implied, precision);
        let task = |range: Range<usize>| {
            let (mut total, mut gap) = (Outer::new(directions.len()), Gap::default());
            let (many, few): (Vec<_>, Vec<_>) =
                self.patterns.list[range].iter().partition(|pattern| pattern.missing.len() > FEW);
            total.total = batched.missing(&self.patterns, many);
            for pattern in few.into_iter().filter(|pattern| !pattern.missing.is_empty()) {
                gap.set(&pattern.missing, precision).expect("the evaluation has factored this block");
                let unseen = gap.whiten(&weighted);
                for a in 0..unseen.cols() {
                    for b in 0..=a {
                        let (first, second) = (unseen.col(a), unseen.col(b));
                        let root = (pattern.count * if a == b { 0.5 } else { 1.0 }).sqrt();
                        total.push(directions.iter().map(|d| {
                            root * d.weight * (first[d.u] * second[d.v] + first[d.v] * second[d.u])
                        }));
                    }
                }
                self.patterns.for_each(pattern, &implied.mean, |row, weight| {
                    gap.fill(precision, row);
                    let (seen, root) = (weighted.apply(row), weight.sqrt());
                    for z in (0..unseen.cols()).map(|a| unseen.col(a)) {
                        let of_mean = |mean: Option<usize>| mean.map_or(0.0, |mean| z[mean]);
                        total.push(directions.iter().map(|d| {
                            root * (d.weight * (z[d.u] * seen[d.v] + z[d.v] * seen[d.u]) + of_mean(d.mean))
                        }));
                    }
                });
            }
            total.finish()
        };
        parallel::reduce(0..self.patterns.list.len(), GRAIN, &task, &|a: Matrix, b: Matrix| a.plus(1.0, &b))
    }

    /// The sum over patterns of the expected information of their observed variables.
    fn expected(&self, structure: &Structure, implied: &Implied, precision: &Matrix) -> Matrix {
        let directions = Directions::new(structure, implied, precision);
        let task = |range: Range<usize>| directions.expected(self.patterns.list[range].iter().collect());
        let sum = |a: Matrix, b: Matrix| a.plus(1.0, &b);
        parallel::reduce(0..self.patterns.list.len(), GRAIN, &task, &sum).mirrored()
    }
}

impl Discrepancy for FullInformation<'_> {
    fn evaluate(&self, implied: &Implied) -> Feasible<Evaluation> {
        let Completed { loglik, mean, scatter, precision } = self.complete(&implied.mean, &implied.cov)?;
        let slope = slope(&precision, &scatter.plus(-1.0, &implied.cov), &mean, self.patterns.count);
        Ok(Evaluation { value: self.origin - loglik, slope, precision })
    }

    fn information(
        &self,
        kind: Information,
        structure: &Structure,
        implied: &Implied,
        at: &Evaluation,
    ) -> Matrix {
        match kind {
            Information::Scoring => {
                expected_information(structure, implied, &at.precision, self.patterns.count)
            }
            Information::Expected => self.expected(structure, implied, &at.precision),
            Information::Observed => observed_information(structure, implied, at, self.patterns.count)
                .plus(-1.0, &self.missing_information(structure, implied, &at.precision)),
        }
    }
}
