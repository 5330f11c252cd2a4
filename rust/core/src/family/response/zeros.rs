//! Excess zeros: a second predictor `ζ` around any density `f`.

use super::derivatives::{Derivatives, Order, slot};
use super::jet::Jet;
use super::{Response, Rows};
use crate::numeric::simd::Lane;
use crate::numeric::special::{log_complement, softplus};

/// With `S(x) = ln(1 + eˣ)`, a zero has `ℓ = S(ln f(0) − ζ) + ζ − S(ζ)`, and any other count `ln f(y) − S(ζ)`.
pub fn inflate(values: &Lane, zero: &Lane, terms: &mut Derivatives) {
    if terms.active[0] {
        terms.fill::<20, true>(
            #[inline(always)]
            |i, jet| inflated(values[i], zero[i], jet),
        );
    } else {
        terms.fill::<20, false>(
            #[inline(always)]
            |i, jet| inflated(values[i], zero[i], jet),
        );
    }
}

#[inline(always)]
fn inflated(value: f64, zero: f64, density: Jet) -> [f64; 20] {
    let (norm, mixed) = (softplus(zero), softplus(density.value() - zero));
    let [log, first, second, third] = if value <= 0.0 {
        [mixed[0] + zero, mixed[1], mixed[2], mixed[3]]
    } else {
        [density.value(), 1.0, 0.0, 0.0]
    };
    let [f, x, y, xx, xy, yy, xxx, xxy, xyy, yyy] = density.chain([log - norm[0], first, second, third]).0;
    let [z, xz, yz, xxz, xyz, yyz, ..] = density.chain([1.0 - first - norm[1], -second, -third, 0.0]).0;
    let [zz, xzz, yzz, ..] = density.chain([second - norm[2], third, 0.0, 0.0]).0;
    [f, x, y, xx, xy, yy, xxx, xxy, xyy, yyy, z, xz, yz, xxz, xyz, yyz, zz, xzz, yzz, -third - norm[3]]
}

/// `ln f(y) − ln(1 − f(0))` for a positive outcome, and 0 for a zero.
pub fn positive_part(
    response: &Response,
    values: &Lane,
    natural: &Lane,
    rows: &Rows,
    terms: &mut Derivatives,
) {
    let mut at_zero = [Lane::ZERO; 10];
    if response.family.is_discrete() {
        response.natural(&Lane::ZERO, natural, rows, terms);
        terms.fill::<10, true>(
            #[inline(always)]
            |_, jet| jet.chain(log_complement(jet.value())).0,
        );
        at_zero.copy_from_slice(&terms.lanes[..10]);
    }
    // Any value in every support will do for the rows that are dropped below.
    let positive = Lane::from_fn(|i| if values[i] > 0.0 { values[i] } else { 0.5 });
    response.natural(&positive, natural, rows, terms);
    terms.fill::<10, true>(
        #[inline(always)]
        |i, jet| Jet::from_fn(|k| if values[i] > 0.0 { jet.0[k] - at_zero[k][i] } else { 0.0 }).0,
    );
}

/// Adds the logit of being positive, which shares no argument with the positive part.
pub fn add_hurdle(values: &Lane, zero: &Lane, terms: &mut Derivatives) {
    if terms.order > Order::Value {
        terms.lanes[10..].fill(Lane::ZERO);
    }
    let lanes = &mut terms.lanes;
    crate::numeric::simd::dispatch(
        #[inline(always)]
        || {
            for i in 0..values.len() {
                let sign = if values[i] > 0.0 { -1.0 } else { 1.0 };
                let [log, first, second, third] = softplus(sign * zero[i]);
                lanes[0][i] -= log;
                lanes[slot(0, 0, 1)][i] = -sign * first;
                lanes[slot(0, 0, 2)][i] = -second;
                lanes[slot(0, 0, 3)][i] = -sign * third;
            }
        },
    );
}
