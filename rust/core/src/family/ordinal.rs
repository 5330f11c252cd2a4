//! Ordered levels, coded from 0, with `P(y ≤ k) = F(τₖ − η)`.

use rand::RngExt;

use super::response::{At, Derivatives, Jet, Law, Link, Rows, slot, spread};
use super::tilted::Logit;
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;
use crate::numeric::special::{log_complement, log_logistic, reflected};

/// Stands for an infinite threshold.
const FAR: f64 = 1e100;

pub struct Ordinal;

/// Under the logit, the difference of two cumulative probabilities, as a product in which nothing cancels:
///
/// ```text
/// P(y) = p_y exp(η) / (D_y D_{y−1})      D_c = Σ_{d≤c} p_d + exp(η) Σ_{d>c} p_d
/// ```
impl Logit for Ordinal {
    const N_SUMS: usize = 2;

    fn n_equations(_: usize) -> usize {
        1
    }

    fn equation(_: usize) -> usize {
        0
    }

    #[inline(always)]
    fn in_numerator(_: usize, _: &Lane) -> Lane {
        Lane::from_fn(|_| 1.0)
    }

    #[inline(always)]
    fn in_sum(sum: usize, level: usize, answers: &Lane) -> Lane {
        Lane::from_fn(|i| f64::from((level + sum) as f64 > answers[i]))
    }
}

impl Law for Ordinal {
    const LINK: Link = Link::Logit;
    const HAS_DISPERSION: bool = false;
    const IS_DISCRETE: bool = true;

    fn evaluate(_: &Lane, _: &Lane, _: &Rows, _: &mut Derivatives) {
        unreachable!("its arguments are thresholds, so `Response::evaluate` calls `log_densities`")
    }

    fn moments(at: &At) -> [f64; 2] {
        let above = (0..at.point.thresholds.len()).map(|k| (k as f64, 1.0 - Self::cdf(at, k as f64)));
        let [mean, square] = above.fold([0.0; 2], |[a, b], (k, p)| [a + p, b + (2.0 * k + 1.0) * p]);
        [mean, square - mean * mean]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        at.point.thresholds.get(value as usize).map_or(1.0, |cut| at.link.mean(cut - at.point.predictor))
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        let share = stream.random::<f64>();
        at.point.thresholds.iter().filter(|&cut| at.link.mean(cut - at.point.predictor) <= share).count()
            as f64
    }
}

/// `ℓ = ln(F(a) − F(b))`, where `a` and `b` are the thresholds above and below, less the predictor.
///
/// For the logit it is `ln F(a) + ln F(−b) + ln(1 − eᵇ⁻ᵃ)`.
pub(super) fn log_densities(link: Link, rows: &Rows, terms: &mut Derivatives) {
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
