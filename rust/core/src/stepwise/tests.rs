use super::*;
use crate::inference::Scores;
use crate::numeric::dot;
use crate::testing::{assert_close, check_derivatives, finite_differences, random_normal};

const N: usize = 400;
const FAMILIES: [Option<Distal>; 4] =
    [None, Some(Distal::Gaussian), Some(Distal::Binomial), Some(Distal::Poisson)];

/// Three normal classes of unit variance. The parameters are two logits and three means.
struct Normals {
    values: Vec<f64>,
    params: Vec<f64>,
    inverse: Matrix,
}

impl Normals {
    fn fit(values: &[f64], weights: &[f64]) -> Self {
        let mut model = Self {
            values: values.to_vec(),
            params: vec![0.0, 0.0, -2.5, 0.0, 2.5],
            inverse: Matrix::default(),
        };
        for _ in 0..8 {
            let gradient = |params: &[f64]| {
                let at =
                    Self { values: values.to_vec(), params: params.to_vec(), inverse: Matrix::default() };
                at.scores(0..N).t_apply(weights)
            };
            model.inverse = finite_differences(&model.params, gradient).scaled(-1.0).inverse().unwrap();
            let step = model.inverse.apply(&gradient(&model.params));
            crate::numeric::add_scaled(&mut model.params, 1.0, &step);
        }
        model
    }

    fn prior(&self, class: usize) -> f64 {
        let odds = [1.0, self.params[0].exp(), self.params[1].exp()];
        odds[class] / odds.iter().sum::<f64>()
    }
}

impl Scores for Normals {
    fn n_units(&self) -> usize {
        N
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let posterior = self.posterior();
        (0..3).fold(Matrix::zeros(units.len(), 5), |sum, class| {
            let slopes = self.class_scores(class, units.clone(), true);
            sum.plus(1.0, &structural::weighted(&slopes, &posterior.col(class)[units.clone()]))
        })
    }
}

impl Maximum for Normals {
    fn inverse(&self) -> &Matrix {
        &self.inverse
    }
}

impl FirstStep for Normals {
    fn posterior(&self) -> Matrix {
        let densities = self.log_densities();
        let joint = |i, class| self.prior(class) * densities[(i, class)].exp();
        Matrix::from_fn(N, 3, |i, class| joint(i, class) / (0..3).map(|other| joint(i, other)).sum::<f64>())
    }

    fn log_densities(&self) -> Matrix {
        Matrix::from_fn(N, 3, |i, class| -0.5 * (self.values[i] - self.params[2 + class]).powi(2))
    }

    fn class_scores(&self, class: usize, units: Range<usize>, with_prior: bool) -> Matrix {
        Matrix::from_fn(units.len(), 5, |i, j| match j {
            0 | 1 => f64::from(with_prior) * (f64::from(class == j + 1) - self.prior(j + 1)),
            _ => f64::from(class + 2 == j) * (self.values[units.start + i] - self.params[j]),
        })
    }
}

struct Sample {
    indicator: Vec<f64>,
    covariates: Vec<f64>,
    outcome: Vec<f64>,
    used: Vec<bool>,
    weights: Vec<f64>,
}

impl Sample {
    fn new(family: Option<Distal>) -> Self {
        let noise = random_normal(N, 4, 5);
        let shifted = |j: usize, gap: f64| {
            (0..N).map(|i| noise[(i, j)] + gap * ((i % 3) as f64 - 1.0)).collect::<Vec<_>>()
        };
        let observe = |value: f64| match family {
            Some(Distal::Binomial) => f64::from(value > 0.0),
            Some(Distal::Poisson) => value.exp().round(),
            _ => value,
        };
        Self {
            indicator: shifted(0, 2.5),
            covariates: [shifted(1, 0.3), shifted(2, 0.0)].concat(),
            outcome: shifted(3, 0.4).into_iter().map(observe).collect(),
            used: (0..N).map(|i| i % 7 != 0).collect(),
            weights: (0..N).map(|i| 0.5 + (i % 5) as f64 / 4.0).collect(),
        }
    }

    fn analysis(&self, method: Method, family: Option<Distal>) -> Analysis<'_> {
        let outcome = family.map(|family| (family, &self.outcome[..]));
        Analysis { method, covariates: Columns::new(&self.covariates, N, 2), outcome, used: &self.used }
    }
}

fn check_model<F: Family>(family: Option<Distal>) {
    let sample = Sample::new(family);
    let first = Normals::fit(&sample.indicator, &sample.weights);
    let (assignment, analysis) = (
        Assignment::new(first.posterior(), first.log_densities(), &sample.weights),
        sample.analysis(Method::Ml, family),
    );
    for link in [Link::LogDensities(first.log_densities()), Link::Weights(assignment.bch_weights().unwrap())]
    {
        let model = Structural::<F>::new(&analysis, link, &sample.weights);
        check_derivatives(&model, random_normal(model.n_params(), 1, 3).scaled(0.4).as_slice());
    }
}

#[test]
fn derivatives_match_finite_differences() {
    check_model::<Gaussian>(None);
    check_model::<Gaussian>(Some(Distal::Gaussian));
    check_model::<Binomial>(Some(Distal::Binomial));
    check_model::<Poisson>(Some(Distal::Poisson));
}

/// The infinitesimal jackknife: moving the weights and redoing every step moves the estimates by
/// the units' influence values.
#[test]
fn influence_is_the_derivative_of_all_steps_in_the_weights() {
    let (direction, control) = (random_normal(N, 1, 9).into_vec(), Control::default());
    for (family, method) in
        FAMILIES.iter().flat_map(|&family| [Method::Ml, Method::Bch, Method::TwoStep].map(|m| (family, m)))
    {
        let sample = Sample::new(family);
        let run = |step: f64| {
            let weights: Vec<f64> =
                sample.weights.iter().zip(&direction).map(|(w, d)| w + step * d).collect();
            let first = Normals::fit(&sample.indicator, &weights);
            let assignment = Assignment::new(first.posterior(), first.log_densities(), &weights);
            solve_any(Some(&first), &assignment, &sample.analysis(method, family), &control).unwrap()
        };
        let ((estimate, influence), above, below) = (run(0.0), run(1e-3).0, run(-1e-3).0);
        assert!(estimate.converged && estimate.diverging.cols() == 0);
        let numerical: Vec<f64> =
            above.params.iter().zip(below.params).map(|(a, b)| (a - b) / 2e-3).collect();
        let exact: Vec<f64> = (0..influence.cols()).map(|j| dot(influence.col(j), &direction)).collect();
        assert_close(&exact, &numerical, 1e-4);
    }
}
