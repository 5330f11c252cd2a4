//! What a class of a mixture regression expects of its outcomes, and draws of them.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{OFFSET, OUTCOME, Regression, TRIALS};
use crate::error::Feasible;
use crate::family::response::{Distribution, Point};
use crate::marginal::{Data, Outcomes, Simulate};
use crate::numeric::differences::jacobian;
use crate::numeric::distributions::normal_pdf;
use crate::numeric::random::{Stream, pick};
use crate::numeric::{Columns, Matrix, dot};
use crate::params::transform::lower;

fn row_of(design: Columns, row: usize) -> Vec<f64> {
    (0..design.cols()).map(|j| design.col(j)[row]).collect()
}

impl Regression {
    /// The arguments of a row without its random effects, and the coefficients of `u` in its predictor.
    fn point<'a>(&self, values: Columns, own: &'a [f64], row: usize) -> (Point<'a>, Vec<f64>) {
        let (runs, [mean, zero, random]) =
            (self.runs(), self.designs(values).map(|design| row_of(design, row)));
        let point = Point {
            predictor: values.col(OFFSET)[row] + dot(&mean, &own[..self.n_mean]),
            dispersion: own[runs.dispersion].iter().sum(),
            zero: dot(&zero, &own[runs.zero]),
            trials: values.col(TRIALS)[row],
            thresholds: &own[runs.thresholds],
        };
        (point, lower(self.n_random, &own[runs.root]).t_apply(&random))
    }

    /// The probability of each level of a nominal outcome.
    fn shares(&self, values: Columns, own: &[f64], row: usize) -> Vec<f64> {
        let terms = row_of(self.designs(values)[0], row);
        let logits = own[self.runs().mean].chunks(self.n_mean).map(|slopes| dot(&terms, slopes));
        let odds = Vec::from_iter([0.0].into_iter().chain(logits).map(|logit| logit.min(600.0).exp()));
        odds.iter().map(|own| own / odds.iter().sum::<f64>()).collect()
    }

    /// Each row's expected outcome in the class with the coordinates `own`, averaged over any random
    /// effects, and its derivatives in them. For a nominal outcome it is the probability of the row's level.
    pub fn means(&self, values: Columns, own: &[f64]) -> Feasible<(Vec<f64>, Matrix)> {
        let reach = if self.n_random > 0 { 40 } else { 0 };
        let nodes = Vec::from_iter((-reach..=reach).map(|step| 0.25 * f64::from(step)));
        let weights = Vec::from_iter(nodes.iter().map(|&node| normal_pdf(node)));
        let mean = |own: &[f64], row: usize| {
            if self.response.family == Distribution::Nominal {
                return self.shares(values, own, row)[values.col(OUTCOME)[row] as usize];
            }
            let (point, loadings) = self.point(values, own, row);
            let spread = dot(&loadings, &loadings).sqrt();
            let at = |node: &f64| {
                self.response.mean(&Point { predictor: point.predictor + spread * node, ..point })
            };
            dot(&weights, &Vec::from_iter(nodes.iter().map(at))) / weights.iter().sum::<f64>()
        };
        let all = |own: &[f64]| Ok((0..values.rows()).map(|row| mean(own, row)).collect());
        Ok((all(own)?, jacobian(own, &all)?))
    }
}

impl Simulate for Regression {
    fn simulate(
        &self,
        data: Data<'_>,
        _: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let (known, values) = (self.places.classes(params), data.values);
        for (unit, own) in classes.iter().map(|&class| &known[class]).enumerate() {
            let noise = Vec::from_iter((0..self.n_random).map(|_| stream.sample::<f64, _>(StandardNormal)));
            for row in data.rows(unit..unit + 1) {
                outcomes.values[OUTCOME * values.rows() + row] = if self.response.family
                    == Distribution::Nominal
                {
                    pick(self.shares(values, own, row).into_iter(), stream) as f64
                } else {
                    let (point, loadings) = self.point(values, own, row);
                    self.response
                        .draw(&Point { predictor: point.predictor + dot(&loadings, &noise), ..point }, stream)
                };
            }
        }
    }
}
