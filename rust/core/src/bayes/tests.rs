//! Every kind of prior, on a likelihood that says little.

use super::correlation::{Correlations, Entry, Shape};
use super::distribution::Distribution::*;
use super::distribution::Scalar;
use super::links::Link;
use super::nuts::Sampling;
use super::prior::Block;
use super::{Job, Plan, Posterior, Prior, Target, Task};
use crate::control::Control;
use crate::error::Feasible;
use crate::numeric::Matrix;
use crate::params::Transform;
use crate::params::expression::{Binary, Expression, Step};
use crate::testing::{assert_close, finite_differences};

/// `ℓ = −½ weight Σ sin²(θ + j)`.
struct Wavy(f64);

impl Target for Wavy {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let angle = |j: usize| params[j] + j as f64;
        (0..params.len()).for_each(|j| gradient[j] = -self.0 * angle(j).sin() * angle(j).cos());
        Ok((0..params.len()).map(|j| -0.5 * self.0 * angle(j).sin().powi(2)).sum())
    }

    fn information(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(Matrix::identity(params.len()).scaled(self.0))
    }

    fn counts(&self) -> Vec<f64> {
        Vec::new()
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Vec::new())
    }

    fn report(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(params.to_vec())
    }
}

fn plan() -> Plan {
    let positive = |position, law, power| Block::Scalar(position, Scalar::new(law, power, Some(0.0), None));
    let open = |law| Scalar::new(law, 1.0, None, None);
    let correlations =
        |variances, covariances, shape| Block::Correlations(Correlations { variances, covariances, shape });
    let product = vec![Step::Param(1), Step::Param(7), Step::Binary(Binary::Multiply, 0, 1)];
    let blocks = vec![
        Block::Scalar(0, Scalar::new(Correlation(2.5), 1.0, Some(-1.0), Some(1.0))),
        Block::Scalar(1, Scalar::new(StudentT(9.0, 0.5, 1.0), 1.0, None, Some(1.0))),
        positive(2, Gamma(5.0, 2.0), -1.0),
        positive(3, Normal(1.0, 0.5), 0.5),
        positive(4, InvGamma(6.0, 3.0), 1.0),
        positive(26, StudentT(30.0, 0.0, 2.0), 0.5),
        Block::Scalar(5, Scalar::new(Beta(2.0, 3.0), 1.0, Some(0.0), Some(1.0))),
        Block::Scalar(6, Scalar::new(Uniform(-1.0, 3.0), 1.0, Some(0.0), Some(3.0))),
        positive(7, Lognormal(0.2, 0.4), 1.0),
        Block::Ordered((8..11).map(|j| (j, open(Normal(0.0, 1.0)))).collect()),
        Block::Dirichlet(vec![11, 12, 13], vec![2.0, 3.0, 4.0]),
        Block::Dirichlet(vec![14, 15], vec![2.0, 3.0, 4.0]),
        Block::Contrasts(vec![16, 17], 1.5),
        correlations(
            vec![Entry::Value(2), Entry::Fixed(2.0), Entry::Value(4)],
            vec![18, 19, 20],
            Shape::Lkj(2.0),
        ),
        positive(21, Flat, 1.0),
        positive(23, Flat, 1.0),
        correlations(vec![Entry::Value(21), Entry::Value(23)], vec![22], Shape::InvWishart(12.0, 5.0)),
        Block::Ordered(vec![(24, open(Normal(0.0, 1.0))), (25, open(Normal(0.5, 1.0)))]),
        Block::Shifted(27, open(Normal(1.0, 2.0)), Expression(product)),
    ];
    let matrix = vec![vec![2.0, -1.0], vec![0.5, 3.0]];
    let links = vec![
        Link(vec![0, 1], Transform::Linear { matrix: matrix.clone(), shift: vec![1.0, -1.0] }),
        Link(vec![7], Transform::Scaled { scales: vec![3.0], shift: vec![0.1] }),
        Link(vec![7], Transform::Positive { scale: 2.0, power: 2.0 }),
        Link(vec![14, 15], Transform::Simplex { size: 2 }),
        Link(vec![21, 22, 23], Transform::Covariance { matrix }),
    ];
    let sampling = Sampling { chains: 2, draws: 3000, warmup: 300, target_accept: 0.85 };
    let prior = Prior { n_values: 28, blocks, definite: Vec::new(), is_limited: false };
    Plan { prior, links, reflections: Vec::new(), relabels: false, sampling, estimate: vec![0.3; 28] }
}

#[test]
fn the_gradient_matches_finite_differences_and_the_maps_invert() {
    let (plan, control) = (plan(), Control::default());
    let posterior = Posterior::new(&Wavy(3.0), &plan.prior, &plan.links, &control).unwrap();
    let at = Vec::from_iter((0..27).map(|j| 0.7 * f64::from(j + 1).cos()));
    let mut gradient = vec![0.0; 27];
    posterior.terms(&at, &mut gradient).unwrap();
    let numerical = finite_differences(&at, |at| vec![posterior.heights(at).iter().sum()]);
    assert_close(&gradient, numerical.as_slice(), 1e-6);
    let params = posterior.params(&posterior.prior.values(&at)).unwrap();
    assert_close(&posterior.prior.coordinates(&posterior.values(&params)).unwrap(), &at, 1e-10);
}

#[test]
fn without_data_the_chains_equal_direct_draws_and_the_prior_integrates_to_one() {
    let (plan, control) = (plan(), Control::default());
    let run = |task, draws: &Matrix| {
        Job { plan: &plan, task, draws, seed: 1, control: &control }.run(&Wavy(0.0)).unwrap()
    };
    let chains = run(Task::Sample, &Matrix::default())["params"].clone();
    let direct = run(Task::Prior(3000), &Matrix::default())["params"].transpose();
    let sampled = chains.transpose();
    for j in 0..28 {
        let [(mean, _), (expected, spread)] =
            [&sampled, &direct].map(|all| super::diagnostics::mean_and_variance(all.col(j)));
        assert!((mean - expected).abs() < 0.1 * spread.sqrt(), "value {j}");
        // Quantiles, since the sample variance of a heavy-tailed value is too noisy to compare.
        let mut sorted = direct.col(j).to_vec();
        sorted.sort_by(f64::total_cmp);
        for share in [0.02_f64, 0.16, 0.5, 0.84, 0.98] {
            let below = sampled.col(j).iter().filter(|&&value| value < sorted[(3000.0 * share) as usize]);
            let error = (share * (1.0 - share) * 2.0 / 3000.0).sqrt();
            assert!((below.count() as f64 / 6000.0 - share).abs() < 4.0 * error, "value {j} at {share}");
        }
    }
    let found = run(Task::Bridge, &chains)["log_marginal"].clone();
    assert!(found[(1, 0)] < 0.05 && found[(0, 0)].abs() < 3.5 * found[(1, 0)], "{found:?}");
}
