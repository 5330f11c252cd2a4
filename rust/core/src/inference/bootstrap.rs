//! The nonparametric bootstrap, for any model that accepts unit weights.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Binomial;

use super::design::Primaries;
use super::{Design, Scores, Sight};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::numeric::Matrix;
use crate::numeric::random::{self, Stream};
use crate::parallel;
use crate::sharing::Site;

/// Runs `draw` on each numbered stream of `seed`. The result has one column of `width` statistics
/// per draw, and a column of NaN where `draw` failed.
///
/// The draws may run on other machines. A worker that only passes them gets NaN for all, so a later
/// call in the same job must not depend on them.
pub fn replicate(
    seed: u64,
    draws: Range<usize>,
    width: usize,
    control: &Control,
    draw: impl Fn(&mut Stream) -> Result<Vec<f64>> + Sync,
) -> Result<Matrix> {
    let task = |index: &[f64]| {
        control.check()?;
        let result = draw(&mut random::stream(seed, index[0] as usize));
        control.advance();
        match result {
            Err(Error::Model(_) | Error::Data(_)) => Ok(vec![f64::NAN; width]),
            result => result,
        }
    };
    let site = Site::enter(&control.sharing, &task)?;
    if site.concluded().is_some() {
        return Ok(Matrix::from_vec(width, draws.len(), vec![f64::NAN; width * draws.len()]));
    }
    Ok(Matrix::from_columns(width, &site.map(draws.map(|index| vec![index as f64]).collect())?))
}

/// Fails a draw that identifies less than the whole sample, as one without any
/// case of a rare predictor has. Its refit would converge, with that slope still at the estimate.
pub fn check_informed(whole: Option<&Sight>, draw: impl FnOnce() -> Option<Sight>) -> Result<()> {
    match whole.is_some_and(|whole| draw().is_some_and(|draw| draw.is_less_than(whole))) {
        true => Err(Error::Model("a draw does not identify the model.".into())),
        false => Ok(()),
    }
}

/// Draws clusters, or units, with replacement within each stratum or group.
pub struct Resampler<'a> {
    design: Design<'a>,
    n_units: usize,
    primaries: Primaries,
    members: Vec<Vec<usize>>,
}

impl<'a> Resampler<'a> {
    pub fn new(design: Design<'a>, n_units: usize) -> Self {
        let primaries = design.primaries(n_units);
        let mut members = vec![Vec::new(); primaries.stratum_size.len()];
        primaries.stratum.iter().enumerate().for_each(|(primary, &stratum)| members[stratum].push(primary));
        Self { design, n_units, primaries, members }
    }

    /// The weight of each unit in one resample, sampling and frequency weights included.
    ///
    /// A stratum may have as few as two clusters, where drawing `n` of `n` halves the variance.
    /// Strata therefore draw `n − 1` and scale them up (Rao, Wu and Yue, 1992).
    pub fn weights(&self, stream: &mut Stream) -> Vec<f64> {
        let design = self.design;
        let counted = design.frequency.is_some() && design.cluster.is_none();
        let mut drawn = vec![0.0; self.primaries.count.len()];
        for (members, &size) in self.members.iter().zip(&self.primaries.stratum_size) {
            let total = if design.strata.is_some() { size - 1.0 } else { size };
            if counted {
                // A multinomial draw as a chain of binomials: its cost does not grow with the counts.
                let (mut left, mut mass) = (total.round() as u64, size);
                for &member in members {
                    let count = self.primaries.count[member];
                    let taken = Binomial::new(left, (count / mass).min(1.0))
                        .map_or(0, |binomial| stream.sample(binomial));
                    drawn[member] = taken as f64 * size / total;
                    (left, mass) = (left - taken, mass - count);
                }
            } else {
                for _ in 0..total as usize {
                    drawn[members[stream.random_range(0..members.len())]] += size / total;
                }
            }
        }
        let factor = |weights: Option<&[f64]>, unit: usize| weights.map_or(1.0, |weights| weights[unit]);
        let frequency = design.frequency.filter(|_| !counted);
        (0..self.n_units)
            .map(|unit| drawn[design.primary(unit)] * factor(design.sampling, unit) * factor(frequency, unit))
            .collect()
    }
}

/// The acceleration `Σ L³ / (6 (Σ L²)^(3/2))` of a BCa interval (Efron, 1987) for each column of
/// `directions`, where `L = scores · direction` is a unit's influence on that statistic.
pub fn acceleration(scores: &dyn Scores, design: &Design, directions: &Matrix) -> Vec<f64> {
    let influence = design.contributions(scores);
    let counts = design.primaries(scores.n_units()).count;
    parallel::map(directions.cols(), |j| {
        let values = influence.apply(directions.col(j));
        // Each contribution already carries the root of its count.
        let skew: f64 = values.iter().zip(&counts).map(|(value, count)| value.powi(3) / count.sqrt()).sum();
        let spread: f64 = values.iter().map(|value| value * value).sum();
        if spread > 0.0 { skew / (6.0 * spread.powf(1.5)) } else { 0.0 }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::dot;
    use crate::testing::{assert_close, random_normal};

    #[test]
    fn the_variance_of_a_total_is_that_of_the_design() {
        let mut values = random_normal(60, 1, 1).into_vec();
        let frequency: Vec<f64> = (0..60).map(|i| 1.0 + (i % 3) as f64).collect();
        let mean = dot(&values, &frequency) / 120.0;
        values.iter_mut().for_each(|value| *value -= mean);
        let (cluster, strata): (Vec<u32>, Vec<u32>) = (0..60).map(|i| (i / 3, i / 6)).unzip();
        let counted = Design { frequency: Some(&frequency), ..Design::default() };
        let stratified = Design { strata: Some(&strata), ..counted };
        for design in [counted, stratified, Design { cluster: Some(&cluster), ..stratified }] {
            let resampler = Resampler::new(design, 60);
            let total = |stream: &mut Stream| Ok(vec![dot(&resampler.weights(stream), &values)]);
            let draws = replicate(7, 0..20_000, 1, &Control::default(), total).unwrap();
            let expected = design.meat(&Matrix::from_vec(60, 1, values.clone()));
            assert_close(&[draws.inner(&draws) / 20_000.0], expected.as_slice(), 0.04);
        }
    }

    #[test]
    fn a_draw_does_not_depend_on_the_range_that_holds_it() {
        let run =
            |draws| replicate(3, draws, 1, &Control::default(), |stream| Ok(vec![stream.random()])).unwrap();
        assert_eq!(run(0..10).as_slice()[4..], *run(4..10).as_slice());
    }
}
