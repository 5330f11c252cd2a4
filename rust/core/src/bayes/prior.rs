//! The joint prior, in blocks that each map some coordinates to some values.

use rand::RngExt;
use rand_distr::{Gamma, StandardNormal};
use serde::Deserialize;

use super::correlation::{Correlations, Entry};
use super::distribution::Scalar;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix, add_scaled};
use crate::params::transform::triangle;
use crate::params::{Expression, Transform};

/// A prior that allows fewer than one draw in this many is refused.
pub const MOST_TRIES: usize = 10_000;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Scalar(usize, Scalar),
    /// A value without bounds, whose coordinate is its sum with a function of earlier blocks' values.
    Shifted(usize, Scalar, Expression),
    /// Independent values without bounds, given that they rise. The coordinates are the first value
    /// and the logarithms of the steps.
    Ordered(Vec<(usize, Scalar)>),
    /// Probabilities with a sum of 1, and their concentrations. With one value fewer, the first
    /// probability is left out. The coordinates are the logits against the first.
    Dirichlet(Vec<usize>, Vec<f64>),
    /// The differences of exchangeable normal effects from a first one, each with this standard
    /// deviation. They correlate 0.5, so that it does not matter which effect is the first.
    Contrasts(Vec<usize>, f64),
    Correlations(Correlations),
}

#[derive(Debug, Clone, Deserialize)]
pub struct Prior {
    pub n_values: usize,
    pub blocks: Vec<Block>,
    /// Lower triangles, column by column, that the blocks alone do not keep positive definite.
    pub definite: Vec<Vec<Entry>>,
    /// Whether the model itself refuses some values, as those of an autoregression that is not stationary.
    #[serde(default)]
    pub is_limited: bool,
}

fn shares(logits: &[f64]) -> Vec<f64> {
    let later = Transform::Simplex { size: logits.len() }.values(logits);
    let first = 1.0 / (1.0 + logits.iter().map(|logit| logit.exp()).sum::<f64>());
    [&[first][..], &later].concat()
}

impl Block {
    fn n_coordinates(&self) -> usize {
        match self {
            Self::Scalar(..) | Self::Shifted(..) => 1,
            Self::Ordered(members) => members.len(),
            Self::Dirichlet(_, concentrations) => concentrations.len() - 1,
            Self::Contrasts(positions, _) => positions.len(),
            Self::Correlations(block) => block.covariances.len(),
        }
    }

    fn fill(&self, at: &[f64], values: &mut [f64]) {
        match self {
            Self::Scalar(position, scalar) => values[*position] = scalar.value(at[0])[0],
            Self::Shifted(position, _, shift) => values[*position] = at[0] - shift.value(values),
            Self::Ordered(members) => {
                values[members[0].0] = at[0];
                (1..at.len()).for_each(|k| values[members[k].0] = values[members[k - 1].0] + at[k].exp());
            }
            Self::Dirichlet(positions, _) => {
                positions
                    .iter()
                    .rev()
                    .zip(shares(at).iter().rev())
                    .for_each(|(&j, &share)| values[j] = share);
            }
            Self::Contrasts(positions, _) => positions.iter().zip(at).for_each(|(&j, &at)| values[j] = at),
            Self::Correlations(block) => block.fill(at, values),
        }
    }

    /// As [`Prior::pull`].
    fn pull(&self, at: &[f64], values: &[f64], slopes: &mut [f64], gradient: &mut [f64]) -> Feasible<f64> {
        Ok(match self {
            Self::Scalar(position, scalar) => {
                let ([value, stretch, bend], incoming) = (scalar.value(at[0]), slopes[*position]);
                let (log, slope) = scalar.log_density(value);
                gradient[0] = (incoming + slope) * stretch + bend;
                log + stretch.abs().ln()
            }
            Self::Shifted(position, scalar, shift) => {
                let (log, slope) = scalar.log_density(values[*position]);
                gradient[0] = slopes[*position] + slope;
                add_scaled(slopes, -gradient[0], &shift.evaluate(values).1);
                log
            }
            Self::Ordered(members) => {
                let (mut log, mut later) = (at[1..].iter().sum::<f64>(), 0.0);
                for (k, (position, scalar)) in members.iter().enumerate().rev() {
                    let (own, slope) = scalar.log_density(values[*position]);
                    (log, later) = (log + own, later + slope + slopes[*position]);
                    gradient[k] = if k == 0 { later } else { later * at[k].exp() + 1.0 };
                }
                log + if self.is_sorted() { libm::lgamma(at.len() as f64 + 1.0) } else { 0.0 }
            }
            Self::Dirichlet(positions, alphas) => {
                let (shares, skipped) = (shares(at), alphas.len() - positions.len());
                let incoming = |k: usize| k.checked_sub(skipped).map_or(0.0, |k| slopes[positions[k]]);
                let total: f64 = alphas.iter().sum();
                let mean: f64 = shares.iter().enumerate().map(|(k, share)| share * incoming(k)).sum();
                for k in 1..shares.len() {
                    gradient[k - 1] = shares[k] * (incoming(k) - mean - total) + alphas[k];
                }
                let terms = alphas
                    .iter()
                    .zip(&shares)
                    .map(|(&alpha, share)| alpha * share.ln() - libm::lgamma(alpha));
                libm::lgamma(total) + terms.sum::<f64>()
            }
            Self::Contrasts(positions, sd) => {
                let (size, precision) = (at.len() as f64, 2.0 / (sd * sd));
                let (mean, mut log) = (at.iter().sum::<f64>() / (size + 1.0), 0.0);
                for (k, &position) in positions.iter().enumerate() {
                    gradient[k] = slopes[position] - precision * (at[k] - mean);
                    log -= 0.5 * precision * (at[k] - mean) * at[k];
                }
                log + 0.5 * (size * (precision.ln() - LN_2PI) - size.ln_1p())
            }
            Self::Correlations(block) => block.pull(at, values, slopes, gradient)?,
        })
    }

    /// Whether it is ordered and its members have one prior, so that sorted draws are its draws.
    fn is_sorted(&self) -> bool {
        matches!(self, Self::Ordered(members) if members.iter().all(|member| member.1 == members[0].1))
    }

    fn coordinates(&self, values: &[f64]) -> Feasible<Vec<f64>> {
        Ok(match self {
            Self::Scalar(position, scalar) => vec![scalar.coordinate(values[*position])],
            Self::Shifted(position, _, shift) => vec![values[*position] + shift.value(values)],
            Self::Ordered(members) => {
                let steps = members.windows(2).map(|pair| (values[pair[1].0] - values[pair[0].0]).ln());
                [values[members[0].0]].into_iter().chain(steps).collect()
            }
            Self::Dirichlet(positions, alphas) => {
                let shares = Vec::from_iter(positions.iter().map(|&j| values[j]));
                let first =
                    if shares.len() < alphas.len() { 1.0 - shares.iter().sum::<f64>() } else { shares[0] };
                shares[shares.len() + 1 - alphas.len()..].iter().map(|share| (share / first).ln()).collect()
            }
            Self::Contrasts(positions, _) => positions.iter().map(|&j| values[j]).collect(),
            Self::Correlations(block) => block.coordinates(values)?,
        })
    }

    fn draw(&self, values: &mut [f64], stream: &mut Stream) {
        match self {
            Self::Scalar(position, scalar) | Self::Shifted(position, scalar, _) => {
                values[*position] = scalar.draw(stream)
            }
            Self::Ordered(members) => {
                let mut draws = Vec::from_iter(members.iter().map(|member| member.1.draw(stream)));
                if self.is_sorted() {
                    draws.sort_by(f64::total_cmp);
                }
                members.iter().zip(draws).for_each(|(member, draw)| values[member.0] = draw);
            }
            Self::Dirichlet(_, alphas) => {
                let mut log = |&alpha: &f64| {
                    Gamma::new(alpha, 1.0).map_or(0.0, |law| stream.sample(law).max(1e-300).ln())
                };
                let first = log(&alphas[0]);
                self.fill(&Vec::from_iter(alphas[1..].iter().map(|alpha| log(alpha) - first)), values);
            }
            Self::Contrasts(positions, sd) => {
                let mut effect = || sd * 0.5_f64.sqrt() * stream.sample::<f64, _>(StandardNormal);
                let first = effect();
                positions.iter().for_each(|&j| values[j] = effect() - first);
            }
            Self::Correlations(block) => block.draw(values, stream),
        }
    }
}

impl Prior {
    pub fn normalized(mut self) -> Result<Self> {
        for block in &mut self.blocks {
            match block {
                Block::Scalar(_, scalar) | Block::Shifted(_, scalar, _) => scalar.normalize()?,
                Block::Ordered(members) => members.iter_mut().try_for_each(|member| member.1.normalize())?,
                _ => {}
            }
        }
        Ok(self)
    }

    /// Each block with its coordinates.
    fn runs(&self) -> impl Iterator<Item = (&Block, std::ops::Range<usize>)> {
        self.blocks.iter().scan(0, |end, block| {
            *end += block.n_coordinates();
            Some((block, *end - block.n_coordinates()..*end))
        })
    }

    /// The coordinates whose sign makes no difference. The prior has a mass of 1 where all are positive.
    pub fn folded(&self) -> impl Iterator<Item = usize> {
        let is_folded = |block: &Block| matches!(block, Block::Scalar(_, scalar) if scalar.fold().is_some());
        self.runs().filter(move |(block, _)| is_folded(block)).map(|(_, run)| run.start)
    }

    pub fn values(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.n_values];
        self.runs().for_each(|(block, run)| block.fill(&coordinates[run], &mut values));
        values
    }

    /// The mean of draws of the values, one a column. A shifted value has the mean of its coordinate, since
    /// its own would lie off the ridge of the posterior.
    pub fn centre(&self, draws: &Matrix) -> Vec<f64> {
        let count = draws.cols() as f64;
        let mut centre = draws.apply(&vec![count.recip(); draws.cols()]);
        for block in &self.blocks {
            if let Block::Shifted(position, _, shift) = block {
                let total: f64 = (0..draws.cols()).map(|draw| shift.value(draws.col(draw))).sum();
                centre[*position] += total / count - shift.value(&centre);
            }
        }
        centre
    }

    /// Whether the values are in order and their matrices positive definite.
    pub fn allows(&self, values: &[f64]) -> bool {
        let is_definite = |entries: &Vec<Entry>| {
            let size = (2 * entries.len()).isqrt();
            let mut matrix = Matrix::zeros(size, size);
            triangle(size).zip(entries).for_each(|(at, entry)| matrix[at] = entry.of(values));
            Cholesky::new(matrix.mirrored()).is_ok()
        };
        let rises = |block: &Block| match block {
            Block::Ordered(members) => members.is_sorted_by(|a, b| values[a.0] < values[b.0]),
            _ => true,
        };
        self.definite.iter().all(is_definite) && self.blocks.iter().all(rises)
    }

    /// Returns the log density of the coordinates, before the cut to what is allowed. `slopes` are
    /// those of another function of the values; `gradient` gets those of its sum with the log density.
    pub fn pull(
        &self,
        at: &[f64],
        values: &[f64],
        mut slopes: Vec<f64>,
        gradient: &mut [f64],
    ) -> Feasible<f64> {
        let (mut end, mut log) = (at.len(), 0.0);
        for block in self.blocks.iter().rev() {
            let run = end - block.n_coordinates()..end;
            end = run.start;
            log += block.pull(&at[run.clone()], values, &mut slopes, &mut gradient[run])?;
        }
        Ok(log)
    }

    /// The inverse of [`Self::values`].
    pub fn coordinates(&self, values: &[f64]) -> Feasible<Vec<f64>> {
        let all =
            self.blocks.iter().map(|block| block.coordinates(values)).collect::<Feasible<Vec<_>>>()?.concat();
        if all.iter().all(|at| at.is_finite()) && self.allows(values) {
            Ok(all)
        } else {
            Err(Infeasible::NotFinite)
        }
    }

    /// Coordinates near `values`, which may be on a bound or beyond it. With `uncorrelated`, or where a
    /// matrix is not positive definite, its covariances are 0.
    pub fn near(&self, values: &[f64], uncorrelated: bool) -> Vec<f64> {
        let (mut values, mut all) = (values.to_vec(), Vec::new());
        for entries in self.definite.iter().filter(|_| uncorrelated) {
            for ((i, j), entry) in triangle((2 * entries.len()).isqrt()).zip(entries) {
                if let (true, Entry::Value(position)) = (i != j, entry) {
                    values[*position] = 0.0;
                }
            }
        }
        for block in &self.blocks {
            match block {
                Block::Scalar(position, scalar) => values[*position] = scalar.inside(values[*position]),
                Block::Dirichlet(positions, alphas) => {
                    positions.iter().for_each(|&j| values[j] = 0.99 * values[j] + 0.01 / alphas.len() as f64);
                }
                _ => {}
            }
            let own = block.coordinates(&values).unwrap_or_default();
            let limit = if matches!(block, Block::Correlations(_)) {
                3.0 * f64::from(!uncorrelated)
            } else {
                f64::MAX
            };
            let usable =
                |k: usize| own.get(k).filter(|at| at.is_finite()).map_or(0.0, |at| at.clamp(-limit, limit));
            all.extend((0..block.n_coordinates()).map(usable));
        }
        all
    }

    /// About the curvature of the log density in each coordinate.
    pub fn precisions(&self, at: &[f64]) -> Vec<f64> {
        let mut all = Vec::new();
        for (block, run) in self.runs() {
            match block {
                Block::Scalar(_, scalar) | Block::Shifted(_, scalar, _) => {
                    all.push(scalar.precision(at[run.start]))
                }
                Block::Ordered(members) => all.extend(
                    run.clone().map(|k| if k > run.start { 1.0 } else { members[0].1.precision(at[k]) }),
                ),
                Block::Dirichlet(_, alphas) => all.extend(alphas[1..].iter().map(|alpha| 0.5 * alpha)),
                Block::Contrasts(_, sd) => all.extend(run.map(|_| sd.powi(-2))),
                Block::Correlations(block) => all.extend(block.precisions()),
            }
        }
        all
    }

    /// Whether some draws of the blocks are not allowed.
    pub fn is_cut(&self) -> bool {
        let is_cut = |block: &Block| matches!(block, Block::Ordered(_)) && !block.is_sorted();
        self.is_limited || !self.definite.is_empty() || self.blocks.iter().any(is_cut)
    }

    /// Values from the blocks, which may not be allowed.
    pub fn attempt(&self, stream: &mut Stream) -> Vec<f64> {
        let mut values = vec![0.0; self.n_values];
        self.blocks.iter().for_each(|block| block.draw(&mut values, stream));
        values
    }

    pub fn draw(&self, stream: &mut Stream) -> Result<Vec<f64>> {
        let message = "the priors almost never give positive definite covariance matrices and ordered \
                       thresholds. Narrow the priors of the covariances.";
        let allowed = (0..MOST_TRIES).map(|_| self.attempt(stream)).find(|values| self.allows(values));
        allowed.ok_or_else(|| Error::Model(message.into()))
    }
}
