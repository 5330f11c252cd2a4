//! Starting values, from weighted sums of the items taken as the factors.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::DynamicFactor;
use super::filter::Series;
use super::system::System;
use crate::error::Feasible;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix, dot, orthogonalize};

/// The first start has the principal components with their own autoregression. Later ones have other
/// weights, and every second one has factors that last for a random time.
pub fn start(model: &DynamicFactor, series: &Series, index: usize, stream: &mut Stream) -> Vec<f64> {
    if model.is_local_level {
        // The item is in units of its changes, whose variance is `q + 2ψ`.
        let share: f64 = if index == 0 { 0.3 } else { stream.random_range(0.02f64..1.0).powi(3) };
        return vec![share.ln(), (0.5 * (1.001 - share)).ln()];
    }
    let mut weights = Matrix::from_columns(model.n_items, &model.components);
    for (factor, &item) in (0..weights.cols()).flat_map(|j| model.drawn.iter().map(move |item| (j, item))) {
        let noise: f64 = stream.sample(StandardNormal);
        weights[(item, factor)] += f64::from(index > 0) * noise.powi(3) / (model.n_items as f64).sqrt();
    }
    let persistence =
        (index % 2 == 1 && model.order > 0).then(|| 1.0 - 1.5 * stream.random::<f64>().powi(3) - 0.02);
    let mut system =
        model.system(&vec![0.0; model.n_items * (weights.cols() + 2) + model.state_size().pow(2)]);
    if regress(model, series, &weights, persistence, &mut system).is_err() {
        model.markers.iter().enumerate().for_each(|(factor, &item)| system.loadings[(item, factor)] = 0.5);
    }
    system.residuals.iter_mut().for_each(|variance| *variance = variance.ln());
    model.entries(&system)
}

/// Fills in `system`, which comes with no loadings and no lags.
fn regress(
    model: &DynamicFactor,
    series: &Series,
    weights: &Matrix,
    persistence: Option<f64>,
    system: &mut System,
) -> Feasible<()> {
    let (n_factors, sums) = (weights.cols(), series.values.dot(weights));
    let whitener = Cholesky::new(sums.gram().scaled(1.0 / series.len() as f64))?.whitener();
    let factors = sums.dot_t(&whitener);
    let (lags, innovations) = match persistence {
        Some(slope) => (
            Matrix::identity(n_factors).scaled(slope),
            Matrix::identity(n_factors).scaled(1.0 - slope * slope),
        ),
        None => yule_walker(&factors, model.order)?,
    };
    // A sum of items takes up some of their residuals.
    let products = series.values.t_dot(&factors);
    let loadings =
        Matrix::from_fn(model.n_items, n_factors, |i, j| 0.85 * products[(i, j)] / series.counts[i]);
    let common = loadings.dot_t(&loadings).diagonal();
    // With `f = Rg`, the `g` have unit innovations, and the markers' loadings are a triangle.
    let root = Cholesky::new(innovations)?.lower();
    let (scaled, mut axes) = (loadings.dot(&root).transpose(), Vec::new());
    for &item in &model.markers {
        let rest = orthogonalize(&axes, scaled.col(item)).1;
        axes.push(Vec::from_iter(rest.iter().map(|value| value / dot(&rest, &rest).sqrt())));
    }
    let change = root.dot(&Matrix::from_columns(n_factors, &axes));
    let inverse = change.inverse().ok_or(crate::error::Infeasible::NotFinite)?;
    system.loadings = loadings.dot(&change);
    system.residuals = common.iter().map(|common| (1.0 - common).max(0.1)).collect();
    for first in (0..lags.cols()).step_by(n_factors) {
        let (rows, cols) = (Vec::from_iter(0..n_factors), Vec::from_iter(first..first + n_factors));
        system.transition.add_at(&rows, &cols, &inverse.dot(&lags.select(&rows, &cols)).dot(&change));
    }
    Ok(())
}

/// `[A₁ … Aₚ]`, which is always stationary, and the covariance of the innovations. `factors` are whitened.
fn yule_walker(factors: &Matrix, order: usize) -> Feasible<(Matrix, Matrix)> {
    let (n_steps, size) = (factors.rows(), factors.cols());
    let at_lag = |lag: usize| {
        let (lag, scale) = (lag.min(n_steps), 1.0 / n_steps as f64);
        Matrix::from_fn(size, size, |i, j| {
            scale * dot(&factors.col(i)[lag..], &factors.col(j)[..n_steps - lag])
        })
    };
    let lagged = Vec::from_iter((0..=order).map(at_lag));
    let among = Matrix::from_fn(size * order, size * order, |i, j| {
        let (low, high) = (i.min(j), i.max(j));
        lagged[high / size - low / size][(low % size, high % size)]
    });
    let ahead = Matrix::from_fn(size, size * order, |i, j| lagged[1 + j / size][(i, j % size)]);
    let lags = ahead.dot(&Cholesky::new(among)?.inverse());
    let innovations = Matrix::identity(size).plus(-1.0, &lags.dot_t(&ahead));
    Ok((lags, innovations))
}
