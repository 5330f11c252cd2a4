//! The driver on a normal sample, whose every answer is known.

use serde_json::Value;

use super::checks::check_likelihood;
use super::driver::Problem;
use super::{Answer, Arrays, Likelihood, Model, UnitScores};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::multistart::Starts;
use crate::inference::{Design, Variance};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix, dot};
use crate::params::{Constraints, Transform, Transforms};
use crate::testing::{assert_close, random_normal};

struct Normal;

/// The parameters are the mean and the log standard deviation.
struct Sample<'a>(&'a [f64], Vec<f64>);

impl Model for Normal {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        let values = data.floats("y")?.col(0);
        Ok(Box::new(Sample(values, weights.map_or(vec![1.0; values.len()], <[f64]>::to_vec))))
    }

    fn answer(&self, _: Value, _: &Arrays, _: &[f64], _: &Control) -> Result<Answer> {
        Ok(Answer::new())
    }
}

impl Likelihood for Sample<'_> {
    fn n_units(&self) -> usize {
        self.0.len()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        gradient.copy_from_slice(&self.scores(params)?(0..self.0.len()).t_apply(&self.1));
        Ok(dot(&self.log_densities(params)?, &self.1))
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let density = |y: &f64| -0.5 * (LN_2PI + ((y - params[0]) / params[1].exp()).powi(2)) - params[1];
        Ok(self.0.iter().map(density).collect())
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(Box::new(move |units| {
            Matrix::from_fn(units.len(), 2, |i, j| {
                let z = (self.0[units.start + i] - params[0]) / params[1].exp();
                [z / params[1].exp(), z * z - 1.0][j]
            })
        }))
    }

    fn start(&self, index: usize, _: &mut Stream) -> Vec<f64> {
        vec![3.0 - index as f64, 1.0]
    }

    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(vec![2.0 * params[0]])
    }
}

#[test]
fn a_normal_sample_gets_its_textbook_estimates_and_errors() {
    let (y, n) = (random_normal(400, 1, 3).into_vec(), 400.0);
    let data = Arrays { floats: [("y", Columns::new(&y, 400, 1))].into(), ..Arrays::default() };
    check_likelihood(&*Normal.bind(&data, None).unwrap(), &[0.3, -0.2], None);
    let problem = Problem {
        model: &Normal,
        transforms: &Transforms(vec![
            Transform::Scaled { scales: vec![1.0], shift: vec![0.0] },
            Transform::Positive { scale: 1.0, power: 2.0 },
        ]),
        defined: &[],
        constraints: &Constraints::default(),
        starts: Starts { n_starts: Some(3), max_iter: 100, seed: 0 },
        variance: Some(Variance::Observed),
        data: &data,
        design: Design::default(),
        control: &Control::default(),
    };
    let mean = y.iter().sum::<f64>() / n;
    let moment = |power| y.iter().map(|y| (y - mean).powi(power)).sum::<f64>() / n;
    let variances = |variance| {
        let fit = Problem { variance: Some(variance), ..problem }.fit().unwrap();
        assert!(fit.converged && fit.record.n_best == 3);
        assert_close(&fit.values, &[mean, moment(2), 2.0 * mean], 1e-6);
        fit.jacobian
            .dot(&fit.uncertainty.unwrap().covariance.unwrap())
            .dot_t(&fit.jacobian)
            .scaled(n)
            .diagonal()
    };
    assert_close(
        &variances(Variance::Observed),
        &[moment(2), 2.0 * moment(2).powi(2), 4.0 * moment(2)],
        1e-5,
    );
    assert_close(&variances(Variance::Sandwich)[1..2], &[moment(4) - moment(2).powi(2)], 1e-5);
    let draws = problem.resample(&problem.fit().unwrap().params, 0..1000).unwrap().transpose();
    let spread = draws.col(2).iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / 1000.0;
    assert_close(&[n * spread], &[moment(2)], 0.15);
}
