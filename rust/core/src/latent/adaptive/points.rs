//! Points `z` and weights for `∫ f(z) dz`, where `f` is close to a standard normal density.

use rand::RngExt;

use crate::numeric::distributions::LN_2PI;
use crate::numeric::quadrature::Rule;
use crate::numeric::random::{self, Stream};
use crate::numeric::simd::{self, BLOCK, Lane};

/// With more dimensions the points are a randomly shifted lattice.
pub const MOST_EXACT: usize = 4;
/// Gauss–Hermite nodes on each axis, by the number of dimensions and the level.
const HERMITE: [&[usize]; MOST_EXACT] = [
    &[11, 24, 40, 64, 128, 256],
    &[6, 8, 11, 16, 24, 36, 54, 80],
    &[4, 6, 8, 11, 15, 20, 27, 36],
    &[4, 6, 8, 10, 13, 16, 20],
];
/// The lattice has `FEWEST · 2^level` points.
const FEWEST: usize = 2 * BLOCK;
const LATTICE_LEVELS: usize = 11;
/// `z = TAILS · logit(v) + BODY · (v − ½)` makes a uniform `v` nearly normal, with the heavier tails
/// that importance sampling needs.
const TAILS: f64 = 0.5;
const BODY: f64 = 0.6;

pub struct Points {
    dimensions: usize,
    pub count: usize,
    /// For each strip: a lane for each axis, then the log weights. A lattice has only the unshifted
    /// uniform points, and half of the strips: each is used again with its signs turned.
    lanes: Vec<Lane>,
}

impl Points {
    pub fn n_levels(dimensions: usize) -> usize {
        dimensions
            .checked_sub(1)
            .map_or(1, |index| HERMITE.get(index).map_or(LATTICE_LEVELS, |counts| counts.len()))
    }

    /// About how many points there are at a level.
    pub fn size(dimensions: usize, level: usize) -> usize {
        let level = level.min(Self::n_levels(dimensions) - 1);
        match dimensions {
            0 => 1,
            1..=MOST_EXACT => HERMITE[dimensions - 1][level].pow(dimensions as u32),
            _ => FEWEST << level,
        }
    }

    pub fn new(dimensions: usize, level: usize) -> Self {
        let level = level.min(Self::n_levels(dimensions) - 1);
        let points = match dimensions {
            0 => vec![vec![0.0]],
            1..=MOST_EXACT => product(dimensions, HERMITE[dimensions - 1][level]),
            _ => lattice(dimensions, (FEWEST << level) / 2),
        };
        let lane = |strip: &[Vec<f64>], axis: usize| {
            Lane::from_fn(|i| {
                strip.get(i).map_or(if axis == dimensions { -1e200 } else { 0.0 }, |point| point[axis])
            })
        };
        let lanes = points
            .chunks(BLOCK)
            .flat_map(|strip| (0..=dimensions).map(move |axis| lane(strip, axis)))
            .collect();
        Self { dimensions, count: points.len() * (1 + usize::from(dimensions > MOST_EXACT)), lanes }
    }

    pub fn n_strips(&self) -> usize {
        self.count.div_ceil(BLOCK)
    }

    /// A row's own shift of a lattice.
    pub fn shift(&self, seed: u64, row: usize) -> Vec<f64> {
        if self.dimensions <= MOST_EXACT {
            return Vec::new();
        }
        let mut stream = random::stream(seed, row);
        (0..self.dimensions).map(|_| stream.random()).collect()
    }

    /// Writes a strip's axes and log weights, and returns its length. Take the strips in order.
    #[inline(always)]
    pub fn fill(&self, strip: usize, shift: &[f64], lanes: &mut [Lane]) -> usize {
        let size = self.dimensions + 1;
        if shift.is_empty() {
            lanes.copy_from_slice(&self.lanes[strip * size..][..size]);
        } else if strip % 2 == 1 {
            for lane in &mut lanes[..self.dimensions] {
                lane.update(|_, value| -value);
            }
        } else {
            let mut volume = Lane::from_fn(|_| 1.0 / self.count as f64);
            for (axis, shift) in shift.iter().enumerate() {
                let (plain, lane) = (&self.lanes[strip / 2 * size + axis], &mut lanes[axis]);
                for i in 0..BLOCK {
                    let sum = plain[i] + shift;
                    let uniform = (if sum >= 1.0 { sum - 1.0 } else { sum }) * (1.0 - 2e-12) + 1e-12;
                    let inverse = 1.0 / (uniform * (1.0 - uniform));
                    lane[i] = TAILS * simd::ln(uniform * uniform * inverse) + BODY * (uniform - 0.5);
                    volume[i] *= TAILS * inverse + BODY;
                }
            }
            for i in 0..BLOCK {
                lanes[self.dimensions][i] = simd::ln(volume[i]);
            }
        }
        (self.count - strip * BLOCK).min(BLOCK)
    }
}

/// The product rule, less the corners that weigh nothing. Each point ends in its log weight.
fn product(dimensions: usize, count: usize) -> Vec<Vec<f64>> {
    let (rule, mut points) = (Rule::hermite(count), vec![(Vec::new(), 0.0)]);
    let least = if dimensions == 1 { f64::MIN } else { -16.0 - 1.5 * count as f64 };
    for _ in 0..dimensions {
        let grown = points.iter().flat_map(|(point, log): &(Vec<f64>, f64)| {
            rule.nodes
                .iter()
                .zip(&rule.log_weights)
                .map(move |(node, own)| ([&point[..], &[*node]].concat(), log + own))
        });
        points = grown.filter(|point| point.1 > least).collect();
    }
    let finished = |(mut point, log): (Vec<f64>, f64)| {
        point.push(log + 0.5 * point.iter().map(|value| value * value + LN_2PI).sum::<f64>());
        point
    };
    points.into_iter().map(finished).collect()
}

/// A rank-one lattice of `count` points, a power of 2. Each component is the best of some candidates by
/// the worst-case error in a weighted Korobov space (Sloan and Reztsov, 2002).
fn lattice(dimensions: usize, count: usize) -> Vec<Vec<f64>> {
    const WEIGHT: f64 = 2.0;
    let fraction = |point: usize, step: usize| (point * step % count) as f64 / count as f64;
    let kernel = Vec::from_iter(
        (0..count).map(|k| 1.0 + WEIGHT * (fraction(k, 1) * (fraction(k, 1) - 1.0) + 1.0 / 6.0)),
    );
    let (mut products, mut steps, mut stream): (_, _, Stream) =
        (vec![1.0; count], Vec::new(), random::stream(0, count));
    for _ in 0..dimensions {
        let error = |step: usize| {
            products
                .iter()
                .enumerate()
                .map(|(k, product)| product * kernel[(k * step) & (count - 1)])
                .sum::<f64>()
        };
        let candidates = (0..64).map(|_| stream.random_range(0..count) | 1).map(|step| (error(step), step));
        let step = candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1, |best| best.1);
        products.iter_mut().enumerate().for_each(|(k, product)| *product *= kernel[k * step % count]);
        steps.push(step);
    }
    (0..count).map(|k| steps.iter().map(|&step| fraction(k, step)).chain([0.0]).collect()).collect()
}
