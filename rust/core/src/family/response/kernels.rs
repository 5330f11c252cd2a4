//! Each log density in its natural predictor `x` and its log dispersion `s`.

use super::derivatives::{Derivatives, slot};
use super::jet::Jet;
use super::{Distribution, Link, Response, Rows, spread};
use crate::family::negative_binomial::{LOG_DISPERSIONS, NegativeBinomial};
use crate::family::poisson::limited;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::simd::{self, Lane};
use crate::numeric::special::{
    Series, log_complement, log_gamma, log_logistic, log_normal_cdf, reflected, softplus,
};

/// Stands for an infinite threshold.
const FAR: f64 = 1e100;

pub fn natural(response: &Response, values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
    let dispersion = || spread(rows.dispersion, 0.0);
    match response.family {
        Distribution::Gaussian => {
            gaussian(values, predictor, &dispersion(), terms);
            censor([response.left, response.right], values, predictor, &dispersion(), terms, |limit| limit);
        }
        Distribution::Lognormal => {
            let logs = Lane::from_fn(|i| simd::ln(values[i]));
            gaussian(&logs, predictor, &dispersion(), terms);
            terms.lanes[0].update(|i, density| density - logs[i]);
            censor([response.left, response.right], values, predictor, &dispersion(), terms, f64::ln);
        }
        Distribution::Binomial | Distribution::Nominal | Distribution::Ordinal => {
            binomial(values, &spread(rows.trials, 1.0), predictor, terms);
        }
        Distribution::Poisson => poisson(values, predictor, terms),
        Distribution::NegativeBinomial => negative_binomial(values, predictor, rows.dispersion, terms),
        Distribution::Gamma => gamma(values, predictor, &dispersion(), terms),
        Distribution::Beta => beta(values, predictor, &dispersion(), terms),
    }
}

/// `e⁻ˢ`.
#[inline(always)]
fn decay(s: f64) -> Series {
    let value = simd::exp(if s < -700.0 { 700.0 } else { -s });
    [value, -value, value, -value]
}

/// `ℓ = −s − ½ (y − x)² e⁻²ˢ − ½ ln 2π`.
fn gaussian(values: &Lane, predictor: &Lane, dispersion: &Lane, terms: &mut Derivatives) {
    terms.fill::<10, true>(
        #[inline(always)]
        |i, _| {
            let (residual, s) = (values[i] - predictor[i], dispersion[i]);
            let precision = decay(2.0 * s)[0];
            let mut jet = Jet::product(
                [-0.5 * residual * residual, residual, -1.0, 0.0],
                [precision, -2.0 * precision, 4.0 * precision, -8.0 * precision],
            );
            jet.0[0] -= s + 0.5 * LN_2PI;
            jet.0[2] -= 1.0;
            jet.0
        },
    );
}

/// Overwrites the rows at or beyond a limit by `ln Φ(±(scaled(limit) − x) e⁻ˢ)`.
fn censor(
    limits: [Option<f64>; 2],
    values: &Lane,
    predictor: &Lane,
    dispersion: &Lane,
    terms: &mut Derivatives,
    scaled: fn(f64) -> f64,
) {
    for (limit, sign) in limits.into_iter().zip([1.0, -1.0]) {
        let Some(limit) = limit else { continue };
        for i in (0..terms.n_rows).filter(|&i| sign * values[i] <= sign * limit) {
            let distance = [sign * (scaled(limit) - predictor[i]), -sign, 0.0, 0.0];
            terms.set_jet(i, Jet::product(distance, decay(dispersion[i])).apply(log_normal_cdf));
        }
    }
}

/// `ℓ = yx − n ln(1 + eˣ)`, counting the less likely result so that nothing cancels.
fn binomial(values: &Lane, trials: &Lane, predictor: &Lane, terms: &mut Derivatives) {
    terms.fill::<10, false>(
        #[inline(always)]
        |i, _| {
            let (x, n) = (predictor[i], trials[i]);
            let (surprises, sign) = if x > 0.0 { (n - values[i], -1.0) } else { (values[i], 1.0) };
            let [log, first, second, third] = softplus(-x.abs());
            let value = -surprises * x.abs() - n * log;
            Jet::of_x([value, sign * (surprises - n * first), -n * second, -sign * n * third]).0
        },
    );
}

/// `ℓ = yx − eˣ`.
fn poisson(values: &Lane, predictor: &Lane, terms: &mut Derivatives) {
    terms.fill::<10, false>(
        #[inline(always)]
        |i, _| {
            let (x, mean) = limited(predictor[i]);
            Jet::of_x([values[i] * x - mean, values[i] - mean, -mean, -mean]).0
        },
    );
}

/// `ℓ = Σ_{j<y} ln(1 + eˢj) + yx − (y + e⁻ˢ) ln(1 + eˣ⁺ˢ)`.
fn negative_binomial(values: &Lane, predictor: &Lane, dispersion: &[f64], terms: &mut Derivatives) {
    let (mut sums, counts) = ([Lane::ZERO; 4], &values[..terms.n_rows]);
    let mut logs = spread(dispersion, 0.0);
    logs.update(|_, s| s.clamp(LOG_DISPERSIONS[0], LOG_DISPERSIONS[1]));
    let most = counts.iter().fold(0.0, |most, &count| count.max(most));
    let shared = NegativeBinomial::up_to(logs[0], most);
    for (i, &count) in counts.iter().enumerate().filter(|pair| *pair.1 > 1.0) {
        let rising = match logs[i] == logs[0] {
            true => shared.rising(count),
            false => NegativeBinomial::up_to(logs[i], count).rising(count),
        };
        (0..4).for_each(|k| sums[k][i] = rising[k]);
    }
    terms.fill::<10, true>(
        #[inline(always)]
        |i, _| {
            let (y, x, size) = (values[i], predictor[i], decay(logs[i])[0]);
            let [log, first, second, third] = softplus(x + logs[i]);
            let (a, b, c) = ((y + size) * first, (y + size) * second, (y + size) * third);
            [
                sums[0][i] + y * x - (y + size) * log,
                y - a,
                sums[1][i] + size * log - a,
                -b,
                size * first - b,
                sums[2][i] + size * (2.0 * first - log) - b,
                -c,
                size * second - c,
                size * (2.0 * second - first) - c,
                sums[3][i] + size * (log - 3.0 * (first - second)) - c,
            ]
        },
    );
}

/// `ℓ = k ln k − ln Γ(k) + k (ln y − x − y e⁻ˣ) − ln y`, with the shape `k = e⁻ˢ`.
fn gamma(values: &Lane, predictor: &Lane, dispersion: &Lane, terms: &mut Derivatives) {
    let mut norm = Jet::default();
    for i in 0..terms.n_rows {
        let (s, shape) = (dispersion[i], decay(dispersion[i]));
        if i == 0 || s != dispersion[i - 1] {
            let product = [-s * shape[0], (s - 1.0) * shape[0], (2.0 - s) * shape[0], (s - 3.0) * shape[0]];
            norm = Jet::of_y(product) - Jet::of_y(shape).apply(log_gamma);
        }
        let (log, ratio) = (simd::ln(values[i]), values[i] * decay(predictor[i])[0]);
        let mut jet = norm + Jet::product([log - predictor[i] - ratio, ratio - 1.0, -ratio, ratio], shape);
        jet.0[0] -= log;
        terms.set_jet(i, jet);
    }
}

/// `ℓ = ln Γ(a + b) − ln Γ(a) − ln Γ(b) + (a − 1) ln y + (b − 1) ln(1 − y)`, with `a = μe⁻ˢ`, `b = e⁻ˢ − a`.
fn beta(values: &Lane, predictor: &Lane, dispersion: &Lane, terms: &mut Derivatives) {
    let logistic = |x: f64| {
        let [_, mean, first, second] = softplus(x);
        [mean, first, second, first * (1.0 - 6.0 * first)]
    };
    let mut norm = Jet::default();
    for i in 0..terms.n_rows {
        let precision = decay(dispersion[i]);
        if i == 0 || dispersion[i] != dispersion[i - 1] {
            norm = Jet::of_y(precision).apply(log_gamma);
        }
        let side = |mean: Series, log: f64| {
            let shape = Jet::product(mean, precision);
            shape * log - shape.apply(log_gamma) - Jet::of_x([log, 0.0, 0.0, 0.0])
        };
        let upper = side(logistic(predictor[i]), values[i].ln());
        terms.set_jet(i, norm + upper + side(reflected(logistic(-predictor[i])), (-values[i]).ln_1p()));
    }
}

/// `ℓ = ln(F(a) − F(b))`, where `a` and `b` are the thresholds above and below, less the predictor.
///
/// For the logit it is `ln F(a) + ln F(−b) + ln(1 − eᵇ⁻ᵃ)`.
pub fn ordinal(link: Link, rows: &Rows, terms: &mut Derivatives) {
    terms.active = [true; 2];
    let (values, predictor) = (spread(rows.values, 0.0), spread(rows.predictor, 0.0));
    let threshold = |index: usize, otherwise: f64| rows.thresholds.get(index).copied().unwrap_or(otherwise);
    let below = Lane::from_fn(|i| threshold((values[i] as usize).wrapping_sub(1), -FAR));
    let above = Lane::from_fn(|i| threshold(values[i] as usize, FAR));
    if link != Link::Logit {
        for i in 0..terms.n_rows {
            terms.set_jet(i, interval(link, below[i] - predictor[i], above[i] - predictor[i]));
        }
        return terms.fill::<20, true>(
            #[inline(always)]
            |_, jet| with_predictor(jet),
        );
    }
    terms.fill::<20, true>(
        #[inline(always)]
        |i, _| {
            let lower = reflected(log_logistic(predictor[i] - below[i]));
            let mut all = with_predictor(Jet::of_x(lower) + Jet::of_y(log_logistic(above[i] - predictor[i])));
            let gap = log_complement(below[i] - above[i]);
            all[0] += gap[0];
            all[slot(0, 1, 0)] += gap[1];
            all[slot(0, 0, 1)] -= gap[1];
            all[slot(0, 2, 0)] += gap[2];
            all[slot(0, 1, 1)] -= gap[2];
            all[slot(0, 0, 2)] += gap[2];
            all[slot(0, 3, 0)] += gap[3];
            all[slot(0, 2, 1)] -= gap[3];
            all[slot(0, 1, 2)] += gap[3];
            all[slot(0, 0, 3)] -= gap[3];
            all
        },
    );
}

/// `ln(F(y) − F(x))`, from the nearer tail.
fn interval(link: Link, lower: f64, upper: f64) -> Jet {
    let (larger, smaller) = if lower + upper > 0.0 {
        (Jet::of_x(link.log_rest(lower)), (upper < 0.5 * FAR).then(|| Jet::of_y(link.log_rest(upper))))
    } else {
        (Jet::of_y(link.log_mean(upper)), (lower > -0.5 * FAR).then(|| Jet::of_x(link.log_mean(lower))))
    };
    smaller.map_or(larger, |smaller| larger + (smaller - larger).apply(log_complement))
}

/// From a function of `(below − η, above − η)` to one of `(η, below, above)`.
#[inline(always)]
fn with_predictor(Jet([f, x, y, xx, xy, yy, xxx, xxy, xyy, yyy]): Jet) -> [f64; 20] {
    let (px, py, pxx, pxy, pyy) = (-xx - xy, -xy - yy, -xxx - xxy, -xxy - xyy, -xyy - yyy);
    let (ppx, ppy) = (-pxx - pxy, -pxy - pyy);
    [f, -x - y, x, -px - py, px, xx, -ppx - ppy, ppx, pxx, xxx, y, py, xy, ppy, pxy, xxy, yy, pyy, xyy, yyy]
}
