use std::f64::consts::TAU;

use super::*;
use crate::likelihood::checks::check_likelihood;
use crate::numeric::{Cholesky, Columns, Matrix, dot, random};
use crate::testing::{assert_close, random_normal};

const N_STEPS: usize = 160;

fn model(n_items: usize, markers: &[usize], order: usize, is_local_level: bool) -> DynamicFactor {
    let components = (0..markers.len()).map(|j| random_normal(n_items, 1, j as u64).into_vec()).collect();
    let (drawn, scales, markers) = (Vec::from_iter(0..n_items), vec![1.0; n_items], markers.to_vec());
    DynamicFactor { n_items, markers, order, intercepts: true, is_local_level, components, drawn, scales }
}

/// Gaps at both ends and in the middle, with room between them to become steady.
fn bound(model: &DynamicFactor) -> Bound<'_> {
    let mut values = random_normal(N_STEPS, model.n_items, 7);
    [0, 3, 120, 121, N_STEPS - 1].into_iter().for_each(|step| values[(step, 0)] = f64::NAN);
    (0..model.n_items).for_each(|item| values[(5, item)] = f64::NAN);
    Bound {
        model,
        series: Series::new(Columns::new(values.as_slice(), N_STEPS, model.n_items), model.is_local_level),
    }
}

#[test]
fn the_gradient_matches_finite_differences() {
    for model in [
        model(4, &[2, 0], 2, false),
        model(1, &[0], 1, false),
        model(4, &[1, 3], 3, false),
        model(3, &[1], 0, false),
        model(1, &[0], 1, true),
    ] {
        for index in 0..2 {
            let bound = bound(&model);
            check_likelihood(&bound, &bound.start(index, &mut random::stream(1, index)), None);
        }
    }
}

#[test]
fn the_filter_and_smoother_equal_the_joint_normal_distribution() {
    let model = model(3, &[2, 0], 2, false);
    let Bound { series, .. } = &bound(&model);
    let system = model.system(&starts::start(&model, series, 2, &mut random::stream(1, 0)));
    let mut lagged = vec![system.stationary().unwrap()];
    (1..N_STEPS).for_each(|lag| lagged.push(system.transition.dot(&lagged[lag - 1])));
    let among =
        |(s, a): (usize, usize), (t, b)| if s >= t { lagged[s - t][(a, b)] } else { lagged[t - s][(b, a)] };
    let with_item =
        |factor, (t, item)| (0..2).map(|b| among(factor, (t, b)) * system.loadings[(item, b)]).sum::<f64>();
    let cells =
        Vec::from_iter((0..3 * N_STEPS).map(|cell| (cell / 3, cell % 3)).filter(|&at| series.seen[at] > 0.0));
    let covariance = Matrix::from_fn(cells.len(), cells.len(), |i, j| {
        let (step, item) = cells[i];
        let common: f64 = (0..2).map(|a| system.loadings[(item, a)] * with_item((step, a), cells[j])).sum();
        common + f64::from(i == j) * system.residuals[item]
    });
    let factor = Cholesky::new(covariance).unwrap();
    let white = factor.whiten(&Vec::from_iter(cells.iter().map(|&at| series.values[at])));
    let filtered = series.filter(&system).unwrap();
    assert!(filtered.runs.len() < N_STEPS - 50, "the steady state is used");
    let exact = -0.5 * (cells.len() as f64 * TAU.ln() + factor.log_det() + dot(&white, &white));
    assert_close(&[filtered.loglik], &[exact], 1e-12);
    let mut variances = vec![0.0; N_STEPS];
    let means =
        filtered.smooth(&system, &mut |steps, covariance| variances[steps].fill(covariance[3])).factors;
    for step in [0, 5, 60, 121, N_STEPS - 1] {
        let known = factor.whiten(&Vec::from_iter(cells.iter().map(|&at| with_item((step, 1), at))));
        let exact = [dot(&known, &white), lagged[0][(1, 1)] - dot(&known, &known)];
        assert_close(&[means[(step, 1)], variances[step]], &exact, 1e-10);
    }
}
