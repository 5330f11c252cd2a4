//! The packed, vectorized mixture against a plain one, and its derivatives against differences.

use rand::RngExt;

use super::categorical::Categorical;
use super::chart::{Chart, ZERO};
use super::derivatives::{Charted, Point};
use super::{Membership, Mixture};
use crate::estimate::EmStep;
use crate::estimate::multistart::Multistart;
use crate::family::{MISSING, Patterns};
use crate::inference::Scores;
use crate::numeric::{Columns, Matrix, random};
use crate::testing::{assert_close, check_derivatives, finite_differences, random_normal};

const LEVELS: [usize; 5] = [2, 3, 2, 4, 2];

struct Sample {
    codes: Vec<u8>,
    covariates: Matrix,
    weights: Vec<f64>,
}

impl Sample {
    /// Every other item has missing answers.
    fn new(n_rows: usize, n_covariates: usize) -> Self {
        let mut stream = random::stream(1, 0);
        let code = |i: usize| match stream.random_range(0..LEVELS[i / n_rows] + i / n_rows % 2) {
            code if code == LEVELS[i / n_rows] => MISSING,
            code => code as u8,
        };
        let codes = (0..n_rows * LEVELS.len()).map(code).collect();
        let weights = (0..n_rows).map(|i| 0.5 + (i % 3) as f64).collect();
        Self { codes, covariates: random_normal(n_rows, n_covariates, 2), weights }
    }

    fn codes(&self) -> Columns<'_, u8> {
        Columns::new(&self.codes, self.weights.len(), LEVELS.len())
    }

    /// Calls `check` with a mixture and random parameters.
    fn with(&self, n_classes: usize, check: impl Fn(&Mixture<Categorical>, Vec<f64>)) {
        let rows = Vec::from_iter(0..self.weights.len());
        let component = Categorical::new(self.codes(), &LEVELS, &rows, n_classes);
        let covariates = Columns::new(self.covariates.as_slice(), rows.len(), self.covariates.cols());
        let mixture =
            Mixture::new(Membership { covariates, n_classes, groups: None }, &component, &self.weights);
        let (mut params, n_logits) =
            (mixture.start(&mut random::stream(3, 0)), mixture.membership.n_params());
        params[..n_logits].copy_from_slice(random_normal(n_logits, 1, 4).as_slice());
        check(&mixture, params);
    }

    /// Each row's log-likelihood, straight from the definition.
    fn plain(&self, n_classes: usize, params: &[f64]) -> Vec<f64> {
        let (n_terms, width) = (self.covariates.cols() + 1, LEVELS.iter().sum::<usize>());
        let (logits, shares) = params.split_at((n_classes - 1) * n_terms);
        let row = |i: usize| {
            let term = |j: usize| if j == 0 { 1.0 } else { self.covariates[(i, j - 1)] };
            let logit = |k: usize| (0..n_terms).map(|j| logits[(k - 1) * n_terms + j] * term(j)).sum::<f64>();
            let odds = |k: usize| if k == 0 { 1.0 } else { logit(k).exp() };
            let share = |k: usize, j: usize| match self.codes().col(j)[i] {
                MISSING => 1.0,
                code => shares[k * width + LEVELS[..j].iter().sum::<usize>() + code as usize],
            };
            let joint = |k: usize| odds(k) * (0..LEVELS.len()).map(|j| share(k, j)).product::<f64>();
            ((0..n_classes).map(joint).sum::<f64>() / (0..n_classes).map(odds).sum::<f64>()).ln()
        };
        (0..self.weights.len()).map(row).collect()
    }
}

#[test]
fn likelihood_and_scores_match_the_plain_ones() {
    for (n_rows, n_covariates, n_classes) in [(7, 0, 1), (130, 2, 3), (2000, 0, 4), (70, 1, 10)] {
        let sample = Sample::new(n_rows, n_covariates);
        sample.with(n_classes, |mixture, params| {
            assert_close(
                &mixture.classification(&params).unwrap().1,
                &sample.plain(n_classes, &params),
                1e-13,
            );
            let chart = Chart::around(&params, &mixture.simplices);
            let plain = |free: &[f64]| sample.plain(n_classes, &chart.params(free).unwrap());
            let scores = Point::new(mixture, &chart, &params).unwrap().scores(0..n_rows);
            assert_close(scores.as_slice(), finite_differences(&chart.free(&params), plain).as_slice(), 1e-4);
        });
    }
}

#[test]
fn gradient_and_hessian_match_finite_differences() {
    for (n_rows, n_covariates, n_classes) in [(50, 0, 1), (130, 2, 3), (2600, 0, 2), (70, 1, 10)] {
        Sample::new(n_rows, n_covariates).with(n_classes, |mixture, mut params| {
            // Away from the bounds, where differences are accurate.
            for simplex in &mixture.simplices {
                params[simplex.clone()]
                    .iter_mut()
                    .for_each(|share| *share = 0.5 * (*share + 1.0 / simplex.len() as f64));
            }
            let chart = Chart::around(&params, &mixture.simplices);
            check_derivatives(&Charted { mixture, chart: &chart }, &chart.free(&params));
        });
    }
}

#[test]
fn the_slope_at_a_probability_of_zero_is_exact() {
    Sample::new(200, 1).with(3, |mixture, mut params| {
        let first = mixture.simplices[0].start;
        params[first..first + 2].copy_from_slice(&[ZERO, 1.0]);
        let (loglik, slopes) = mixture.gradient(&params).unwrap();
        params[first] = 1e-8;
        assert_close(&[slopes[first]], &[(mixture.gradient(&params).unwrap().0 - loglik) / 1e-8], 1e-4);
    });
}

#[test]
fn em_climbs_and_reordering_changes_nothing() {
    for n_covariates in [0, 2] {
        let sample = Sample::new(20_000, n_covariates);
        sample.with(3, |mixture, mut params| {
            let expected = crate::numeric::dot(&sample.plain(3, &params), &sample.weights);
            let mut last = mixture.step(&mixture.reordered(&params, &[2, 0, 1])).unwrap().0;
            assert_close(&[last], &[expected], 1e-13);
            for _ in 0..10 {
                params = mixture.step(&params).unwrap().1;
                let loglik = mixture.step(&params).unwrap().0;
                assert!(loglik > last);
                last = loglik;
            }
        });
    }
}

#[test]
fn long_rows_collapse_only_if_they_are_equal() {
    // 200 items overflow a row's number several times. Rows 1 and 3 differ from the rest in one item.
    let mut codes = vec![0; 4 * 200];
    (codes[1], codes[4 * 199 + 3]) = (1, MISSING);
    let patterns = Patterns::new(Columns::new(&codes, 4, 200), &[3; 200]);
    assert_eq!((patterns.of_row, patterns.first_row), (vec![0, 1, 0, 2], vec![0, 1, 3]));
}
