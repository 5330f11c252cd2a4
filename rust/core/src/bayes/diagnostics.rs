//! Rank-normalized split R-hat and effective sample sizes (Vehtari, Gelman, Simpson, Carpenter and
//! Bürkner, 2021).

use crate::control::Control;
use crate::error::Result;
use crate::numeric::distributions::normal_quantile;
use crate::numeric::{Matrix, dot};
use crate::parallel;

/// A chain that is still correlated at this lag has too few effective draws whatever follows.
const MOST_LAGS: usize = 4000;

/// For each column of draws, chain after chain: R-hat, and the bulk and the tail effective sample size.
/// They are NaN for a column that is constant or not finite.
pub fn diagnose(draws: &Matrix, n_chains: usize, control: &Control) -> Result<Matrix> {
    let length = draws.rows() / n_chains;
    let (half, count) = (length / 2, (2 * n_chains * (length / 2)) as f64);
    // Tied ranks are averaged, so ranks come in halves.
    let scores = Vec::from_iter(
        (0..=2 * count as usize).map(|twice| normal_quantile((0.5 * twice as f64 - 0.375) / (count + 0.25))),
    );
    let columns = parallel::map(draws.cols(), |j| {
        control.check()?;
        let all = draws.col(j);
        if all.iter().any(|draw| !draw.is_finite()) || all.iter().all(|&draw| draw == all[0]) {
            return Ok(vec![f64::NAN; 3]);
        }
        let halves = all.chunks(length).flat_map(|chain| [&chain[..half], &chain[length - half..]]);
        let (split, mut sorted) = (halves.collect::<Vec<_>>().concat(), all.to_vec());
        sorted.sort_by(f64::total_cmp);
        let mapped = |map: &dyn Fn(f64) -> f64| Vec::from_iter(split.iter().map(|&draw| map(draw)));
        let (bulk, median) = (normalized(&split, &scores), quantile(&sorted, 0.5));
        let folded = normalized(&mapped(&|draw| (draw - median).abs()), &scores);
        let tail = |share: f64| {
            let limit = quantile(&sorted, share);
            effective_size(&mapped(&|draw| f64::from(draw <= limit)), half)
        };
        Ok(vec![
            rhat(&bulk, half).max(rhat(&folded, half)),
            effective_size(&bulk, half),
            tail(0.05).min(tail(0.95)),
        ])
    });
    Ok(Matrix::from_columns(3, &columns.into_iter().collect::<Result<Vec<_>>>()?).transpose())
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    sorted[place as usize] + place.fract() * (sorted[place.ceil() as usize] - sorted[place as usize])
}

/// The normal scores of the ranks.
fn normalized(draws: &[f64], scores: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(draws.iter().copied().zip(0..));
    order.sort_unstable_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
    let (mut result, mut below) = (vec![0.0; draws.len()], 0);
    for tied in order.chunk_by(|a, b| a.0 == b.0) {
        tied.iter().for_each(|&(_, j)| result[j] = scores[2 * below + tied.len() + 1]);
        below += tied.len();
    }
    result
}

pub(super) fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1).max(1) as f64)
}

/// The mean variance within chains of this length, and the estimate of the whole variance.
fn variances(draws: &[f64], length: usize) -> (f64, f64) {
    let (means, variances): (Vec<f64>, Vec<f64>) = draws.chunks(length).map(mean_and_variance).unzip();
    let within = mean_and_variance(&variances).0;
    (within, within * (1.0 - 1.0 / length as f64) + mean_and_variance(&means).1)
}

fn rhat(draws: &[f64], length: usize) -> f64 {
    let (within, whole) = variances(draws, length);
    (whole / within).sqrt()
}

/// By Geyer's (1992) initial monotone sequence of sums of pairs of autocorrelations.
pub(super) fn effective_size(draws: &[f64], length: usize) -> f64 {
    let ((within, whole), count) = (variances(draws, length), draws.len() as f64);
    let centre = |chain: &[f64]| {
        let mean = mean_and_variance(chain).0;
        Vec::from_iter(chain.iter().map(|draw| draw - mean))
    };
    let chains = Vec::from_iter(draws.chunks(length).map(centre));
    let correlation = |lag: usize| {
        let covariance =
            chains.iter().map(|chain| dot(&chain[lag..], &chain[..length - lag])).sum::<f64>() / count;
        if lag == 0 { 1.0 } else { 1.0 - (within - covariance) / whole }
    };
    let (mut time, mut previous) = (-1.0, f64::INFINITY);
    for lag in (0..length.min(MOST_LAGS).saturating_sub(3)).step_by(2) {
        let (even, odd) = (correlation(lag), correlation(lag + 1));
        if even + odd <= 0.0 {
            time += even.max(0.0);
            break;
        }
        previous = previous.min(even + odd);
        time += 2.0 * previous;
    }
    if whole > 0.0 { count / time.max(1.0 / count.log10()) } else { f64::NAN }
}
