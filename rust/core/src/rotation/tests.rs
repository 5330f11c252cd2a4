use super::{Criterion, Method, Rotation};
use crate::control::Control;
use crate::numeric::Matrix;
use crate::testing::{assert_close, finite_differences, random_covariance, random_normal};

fn criteria() -> Vec<Criterion> {
    vec![
        Criterion::CrawfordFerguson(0.2),
        Criterion::Oblimin(-0.3),
        Criterion::Geomin(0.01),
        Criterion::Target((0..21).map(|at| (at % 2 == 0).then_some(0.1)).collect()),
        Criterion::Bifactor(Box::new(Criterion::Geomin(0.01))),
    ]
}

fn rotation(criterion: &Criterion, orthogonal: bool) -> Rotation {
    Rotation { method: Method::Minimize(criterion.clone()), orthogonal, n_starts: None, seed: 0 }
}

/// What [`Rotation::conditions`] differentiates.
fn conditions(rotation: &Rotation, loadings: &Matrix, correlations: &Matrix) -> Vec<f64> {
    let Method::Minimize(criterion) = &rotation.method else { unreachable!() };
    let product = loadings.t_dot(&criterion.evaluate(loadings).1).dot(&correlations.inverse().unwrap());
    rotation
        .pairs(3)
        .map(|(r, s)| product[(r, s)] - f64::from(rotation.orthogonal) * product[(s, r)])
        .collect()
}

#[test]
fn criteria_have_their_gradients() {
    let loadings = random_normal(7, 3, 1).scaled(0.5);
    for criterion in criteria() {
        let value = |values: &[f64]| vec![criterion.evaluate(&Matrix::from_vec(7, 3, values.to_vec())).0];
        let numerical = finite_differences(loadings.as_slice(), value);
        assert_close(criterion.evaluate(&loadings).1.as_slice(), numerical.as_slice(), 1e-6);
    }
}

#[test]
fn solutions_meet_their_conditions() {
    let loadings = random_normal(7, 3, 2).scaled(0.5);
    for rotation in
        criteria().iter().flat_map(|criterion| [false, true].map(|kind| rotation(criterion, kind)))
    {
        let axes = rotation.axes(&loadings, &Matrix::identity(3), &Control::default()).unwrap();
        let found = conditions(&rotation, &loadings.dot_t(&axes.inverse().unwrap()), &axes.gram());
        assert_close(&found, &vec![0.0; found.len()], 1e-8);
        assert_close(&axes.gram().diagonal(), &[1.0; 3], 1e-12);
    }
}

#[test]
fn conditions_have_their_gradients() {
    let (loadings, correlations) = (random_normal(7, 3, 3).scaled(0.5), random_covariance(3, 4));
    for rotation in criteria().iter().map(|criterion| rotation(criterion, false)) {
        let numerical =
            finite_differences(&[loadings.as_slice(), &[correlations[(2, 0)]]].concat(), |values| {
                let mut moved = correlations.clone();
                (moved[(2, 0)], moved[(0, 2)]) = (values[21], values[21]);
                conditions(&rotation, &Matrix::from_vec(7, 3, values[..21].to_vec()), &moved)
            });
        for (k, found) in rotation.conditions(&loadings, &correlations).unwrap().unwrap().iter().enumerate() {
            let analytic = [found.loadings.as_slice(), &[found.correlations[(2, 0)]]].concat();
            assert_close(&analytic, numerical.transpose().col(k), 1e-5);
        }
    }
}
