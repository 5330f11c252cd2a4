//! Predictions and simulated subjects.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::Deserialize;

use super::hazard::{Grid, Point};
use super::likelihood::{Subjects, Work};
use super::measures::{square, sum, vector};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::likelihood::{Answer, Arrays, Likelihood};
use crate::numeric::{Matrix, dot, random};
use crate::parallel;

/// For a subject to reach its entry.
const MOST_TRIES: usize = 10_000;

/// The first two give the number of nodes in each dimension.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// `shares` of the classes for each subject, the `effects`' means and then variances, and for each measure
    /// the mean and the variance of `m(t)` as `fitted`.
    Posterior(usize),
    /// `logs`: each subject's log density, at each column of the array `draws`.
    Densities(usize),
    /// From this seed: `outcome`, and as `ends` how many of a subject's points it survives, with a fraction.
    Simulate(u64),
}

pub fn answer(
    mut subjects: Subjects,
    question: Question,
    data: &Arrays,
    params: &[f64],
    control: &Control,
) -> Result<Answer> {
    if let Question::Posterior(count) | Question::Densities(count) = question {
        subjects.grid = Grid::new(count, subjects.grid.nodes.len());
    }
    match question {
        Question::Posterior(_) => subjects.predict(params, control),
        Question::Densities(_) => {
            let draws = data.floats("draws")?;
            let logs = parallel::map(draws.cols(), |draw| {
                control.check()?;
                Ok(subjects.log_densities(draws.col(draw))?)
            });
            Ok([(
                "logs",
                Matrix::from_columns(subjects.n_units(), &logs.into_iter().collect::<Result<Vec<_>>>()?),
            )]
            .into())
        }
        Question::Simulate(seed) => subjects.simulate(params, seed, control),
    }
}

impl Subjects<'_> {
    fn predict(&self, params: &[f64], control: &Control) -> Result<Answer> {
        let (q, n, classes, mut work) =
            (self.random.cols(), self.n_units(), &self.model.classes, Work::default());
        let (mut shares, mut effects) = (Matrix::zeros(n, classes.len()), Matrix::zeros(n, 2 * q));
        let mut fitted = Matrix::zeros(self.outcome.len(), 2);
        for subject in 0..n {
            control.check()?;
            self.subject(params, subject, 0.0, &mut [], &mut work);
            for (k, class) in classes.iter().enumerate() {
                let (share, nodes) = (work.shares[k], &self.grid.nodes);
                let normal = self.within(class, params, (subject, false), &mut work.history, &mut []).1;
                let weights = &work.history.shares;
                let centre = vector(nodes.len(), |d| dot(weights, &nodes[d]));
                let spread = square(q, |d, e| match nodes.len() {
                    0 => f64::from(d == e),
                    _ => {
                        sum(weights.len(), |n| weights[n] * nodes[d][n] * nodes[e][n]) - centre[d] * centre[e]
                    }
                });
                // The first two moments of `start + zᵀb`.
                let moments = |start: f64, z: &dyn Fn(usize) -> f64| {
                    let along = vector(q, |d| sum(q, |j| z(j) * normal.factor[j][d]));
                    let mean = start + sum(q, |j| z(j) * normal.mean[j] + along[j] * centre[j]);
                    [mean, mean * mean + sum(q, |d| along[d] * dot(&spread[d], &along))]
                        .map(|moment| share * moment)
                };
                shares[(subject, k)] = share;
                for j in 0..q {
                    let [mean, square] = moments(0.0, &|i| f64::from(i == j));
                    effects[(subject, j)] += mean;
                    effects[(subject, q + j)] += square;
                }
                for row in self.rows(subject) {
                    let [mean, square] =
                        moments(self.outcome[row] - self.residual(class, params, row), &|j| {
                            self.random.col(j)[row]
                        });
                    fitted[(row, 0)] += mean;
                    fitted[(row, 1)] += square;
                }
            }
        }
        for moments in [&mut effects, &mut fitted] {
            let half = moments.as_slice().len() / 2;
            let (means, squares) = moments.as_mut_slice().split_at_mut(half);
            squares
                .iter_mut()
                .zip(means)
                .for_each(|(square, mean)| *square = (*square - *mean * *mean).max(0.0));
        }
        Ok([("shares", shares), ("effects", effects), ("fitted", fitted)].into())
    }

    /// A subject's span must be cut into cells, and in place of its event it has the number before its entry.
    fn simulate(&self, params: &[f64], seed: u64, control: &Control) -> Result<Answer> {
        let (q, classes, mut points) = (self.random.cols(), &self.model.classes, Vec::<Point>::new());
        let (mut outcome, mut ends) =
            (Matrix::zeros(self.outcome.len(), 1), Matrix::zeros(self.n_units(), 1));
        for subject in 0..self.n_units() {
            control.check()?;
            let mut stream = random::stream(seed, subject);
            let odds = Vec::from_iter(classes.iter().map(|class| self.logit(class, params, subject).exp()));
            let total: f64 = odds.iter().sum();
            let entered = (0..MOST_TRIES).any(|_| {
                let class = &classes[random::pick(odds.iter().map(|odds| odds / total), &mut stream)];
                let (root, z) = (
                    self.measures(class, params, 0..0).effects.factor,
                    vector(q, |_| stream.sample(StandardNormal)),
                );
                let (effects, mut left) = (root.map(|row| dot(&row, &z)), stream.sample::<f64, _>(Exp1));
                self.fill_points(class, params, subject, self.span(subject, false), &mut points);
                ends[(subject, 0)] = 0.0;
                for point in &points[1..] {
                    let hazard = (point.log + dot(&point.loadings, &effects)).exp();
                    ends[(subject, 0)] += (left / hazard).clamp(0.0, 1.0);
                    left -= hazard;
                }
                for row in self.rows(subject) {
                    let mean = self.outcome[row] - self.residual(class, params, row)
                        + sum(q, |j| self.random.col(j)[row] * effects[j]);
                    outcome[(row, 0)] =
                        mean + params[class.log_sd].exp() * stream.sample::<f64, _>(StandardNormal);
                }
                ends[(subject, 0)] > self.events[subject]
            });
            if !entered {
                return Err(Error::Model(
                    "at these parameters, almost no subject survives until its entry.".into(),
                ));
            }
        }
        Ok([("outcome", outcome), ("ends", ends)].into())
    }
}
