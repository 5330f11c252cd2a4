//! The same integral and gradient for the commonest model: single trials, the logit link and a random
//! intercept `λu`.
//!
//! A node multiplies the odds of all rows of a cluster by one factor, and `Σ ln(1 + odds)` is the log of
//! a product, so a row needs no `exp` or `ln` at a node. Clusters of like size run side by side.

use crate::numeric::simd::{self, Vector};

const SIDE: usize = 16;
type Wide = Vector<SIDE>;

/// With no greater odds, the product over a run of rows is finite.
const MOST_ODDS: f64 = 1e18;
const RUN: usize = 16;
const MAX_ITER: usize = 60;

pub struct Logistic {
    batches: Vec<Batch>,
}

struct Batch {
    clusters: Vec<usize>,
    /// The first row of each cluster, then the second, and so on. Past its end stands a row with odds of 0.
    rows: Vec<[u32; SIDE]>,
    successes: Wide,
}

/// What goes in and comes out, for all clusters of a piece.
pub struct Pass<'a> {
    /// Each row's `exp(η)` without the effect, and then a 0.
    pub odds: &'a [f64],
    pub loading: f64,
    /// Each with `ln w + ½ x²`.
    pub nodes: &'a [(Vec<f64>, f64)],
    pub tolerance: f64,
    pub modes: Vec<f64>,
    /// For each of `odds`, `∂ℓ/∂η − y`.
    pub slopes: Vec<f64>,
    /// For each cluster, `∂ℓ/∂λ` and `ℓ − Σ yη`.
    pub pulls: Vec<f64>,
    pub heights: Vec<f64>,
}

#[derive(Default)]
struct Work {
    odds: Vec<Wide>,
    /// For each node and row, the probability of a failure.
    failures: Vec<Wide>,
    /// For each node: its log term and then its share, and `Σ (y − p)`.
    shares: Vec<Wide>,
    excesses: Vec<Wide>,
}

/// A value for each cluster `i`.
macro_rules! wide {
    ($i:ident => $value:expr) => {{
        let mut result = Wide::ZERO;
        for $i in 0..SIDE {
            result.0[$i] = $value;
        }
        result
    }};
}

impl Logistic {
    /// None for so few clusters that most lanes would be idle.
    pub fn new(bounds: &[usize], values: &[f64]) -> Option<Self> {
        let (mut order, rows) = (Vec::from_iter(0..bounds.len() - 1), |c: usize| bounds[c]..bounds[c + 1]);
        order.sort_by_key(|&cluster| std::cmp::Reverse(rows(cluster).len()));
        let batch = |clusters: &[usize]| {
            let row = |j: usize, i: usize| {
                clusters.get(i).and_then(|&c| rows(c).nth(j)).unwrap_or(values.len()) as u32
            };
            Batch {
                clusters: clusters.to_vec(),
                rows: (0..rows(clusters[0]).len()).map(|j| std::array::from_fn(|i| row(j, i))).collect(),
                successes: Wide::from_fn(|i| clusters.get(i).map_or(0.0, |&c| values[rows(c)].iter().sum())),
            }
        };
        (order.len() >= SIDE / 2).then(|| Self { batches: order.chunks(SIDE).map(batch).collect() })
    }

    /// None if the odds are too great for this method.
    pub fn run(&self, pass: &mut Pass) -> Option<()> {
        simd::dispatch(
            #[inline(always)]
            move || {
                let mut work = Work::default();
                for batch in &self.batches {
                    batch.run(pass, &mut work)?;
                }
                Some(())
            },
        )
    }
}

impl Batch {
    /// The mode, with `Σ p` and `Σ p(1 − p)` there. A step that moves `η` by at most 1 cannot diverge.
    #[inline(always)]
    fn mode(&self, pass: &Pass, odds: &[Wide]) -> Option<[Wide; 3]> {
        let (loading, longest) = (pass.loading, pass.loading.abs().recip());
        let mut mode = Wide::from_fn(|i| self.clusters.get(i).map_or(0.0, |&cluster| pass.modes[cluster]));
        for _ in 0..MAX_ITER {
            let (factor, mut expected, mut spread) =
                (wide!(i => simd::exp(loading * mode[i])), Wide::ZERO, Wide::ZERO);
            for odds in odds {
                let failure = wide!(i => 1.0 / (1.0 + odds[i] * factor[i]));
                expected = wide!(i => expected[i] + (1.0 - failure[i]));
                spread = wide!(i => spread[i] + (1.0 - failure[i]) * failure[i]);
            }
            let step = wide!(i => (loading * (self.successes[i] - expected[i]) - mode[i]) / (1.0 + loading * loading * spread[i]));
            if step.iter().all(|step| step.abs() < pass.tolerance) {
                return Some([mode, expected, spread]);
            }
            mode = wide!(i => mode[i] + step[i].min(longest).max(-longest));
        }
        None
    }

    /// Fills in the nodes' part of `work`, and returns the log of the sum of their terms.
    #[inline(always)]
    fn visit(&self, pass: &Pass, mode: &Wide, axis: &Wide, work: &mut Work) -> Wide {
        let (size, mut top) = (work.odds.len(), Vector([f64::NEG_INFINITY; SIDE]));
        work.failures.resize(size * pass.nodes.len(), Wide::ZERO);
        work.shares.clear();
        work.excesses.clear();
        for ((node, log_weight), failures) in pass.nodes.iter().zip(work.failures.chunks_exact_mut(size)) {
            let (x, loading) = (node[0], pass.loading);
            let effect = wide!(i => mode[i] + axis[i] * x);
            let factor = wide!(i => simd::exp(loading * effect[i]));
            let mut term =
                wide!(i => log_weight + (loading * self.successes[i] - 0.5 * effect[i]) * effect[i]);
            let mut excess = self.successes;
            for (odds, failures) in work.odds.chunks(RUN).zip(failures.chunks_mut(RUN)) {
                let mut product = Vector([1.0; SIDE]);
                for (odds, failure) in odds.iter().zip(failures) {
                    let total = wide!(i => 1.0 + odds[i] * factor[i]);
                    let share = wide!(i => 1.0 / total[i]);
                    (product, excess) =
                        (wide!(i => product[i] * total[i]), wide!(i => excess[i] - (1.0 - share[i])));
                    *failure = share;
                }
                term = wide!(i => term[i] - simd::ln(product[i]));
            }
            top = wide!(i => if term[i] > top[i] { term[i] } else { top[i] });
            work.shares.push(term);
            work.excesses.push(excess);
        }
        let mut total = Wide::ZERO;
        for share in &mut work.shares {
            *share = wide!(i => simd::exp(share[i] - top[i]));
            total = wide!(i => total[i] + share[i]);
        }
        let scale = wide!(i => 1.0 / total[i]);
        for share in &mut work.shares {
            *share = wide!(i => share[i] * scale[i]);
        }
        wide!(i => top[i] + simd::ln(total[i]))
    }

    /// The formulas are those of `integral.rs` and `slopes.rs`.
    #[inline(always)]
    fn run(&self, pass: &mut Pass, work: &mut Work) -> Option<()> {
        work.odds.clear();
        let (loading, mut most) = (pass.loading, Wide::ZERO);
        for rows in &self.rows {
            let odds = wide!(i => pass.odds[rows[i] as usize]);
            most = wide!(i => if odds[i] > most[i] { odds[i] } else { most[i] });
            work.odds.push(odds);
        }
        let [mode, expected, spread] = self.mode(pass, &work.odds)?;
        let curvature = wide!(i => 1.0 + loading * loading * spread[i]);
        let (axis, reach) =
            (wide!(i => curvature[i].sqrt().recip()), pass.nodes[0].0[0].abs() * loading.abs());
        let furthest = wide!(i => most[i] * simd::exp((loading * mode[i] + reach * axis[i]).min(700.0)));
        if reach * axis.iter().fold(0.0, |a, &b| b.max(a)) > 300.0
            || !furthest.iter().all(|&odds| odds < MOST_ODDS)
        {
            return None;
        }
        let height = self.visit(pass, &mode, &axis, work);

        let [mut drift, mut turn, mut pull] = [Wide::ZERO; 3];
        for (((node, _), share), excess) in pass.nodes.iter().zip(&work.shares).zip(&work.excesses) {
            let x = node[0];
            let effect = wide!(i => mode[i] + axis[i] * x);
            let slope = wide!(i => share[i] * (loading * excess[i] - effect[i]));
            (drift, turn) = (wide!(i => drift[i] + slope[i]), wide!(i => turn[i] + x * slope[i]));
            pull = wide!(i => pull[i] + share[i] * effect[i] * excess[i]);
        }
        let variance = wide!(i => (1.0 + axis[i] * turn[i]) / curvature[i]);
        let (factor, mut bend) = (wide!(i => simd::exp(loading * mode[i])), Wide::ZERO);
        let scale = wide!(i => -0.5 * loading * loading * variance[i]);
        // From here on, the odds are the probabilities at the mode.
        for odds in &mut work.odds {
            let p = wide!(i => 1.0 - 1.0 / (1.0 + odds[i] * factor[i]));
            bend = wide!(i => bend[i] + scale[i] * p[i] * (1.0 - p[i]) * (1.0 - 2.0 * p[i]));
            *odds = p;
        }
        let shift = wide!(i => (drift[i] + loading * bend[i]) / curvature[i]);
        for (j, (p, rows)) in work.odds.iter().zip(&self.rows).enumerate() {
            let mut slope =
                wide!(i => p[i] * (1.0 - p[i]) * (scale[i] * (1.0 - 2.0 * p[i]) - loading * shift[i]) - 1.0);
            for (node, share) in work.shares.iter().enumerate() {
                let failure = &work.failures[node * self.rows.len() + j];
                slope = wide!(i => slope[i] + share[i] * failure[i]);
            }
            (0..SIDE).for_each(|i| pass.slopes[rows[i] as usize] = slope[i]);
        }
        let moved = wide!(i => mode[i] * bend[i] + (self.successes[i] - expected[i]) * shift[i]);
        let pull = wide!(i => pull[i] + moved[i] - loading * spread[i] * (mode[i] * shift[i] + variance[i]));
        let height = wide!(i => height[i] - 0.5 * simd::ln(curvature[i]));
        for (i, &cluster) in self.clusters.iter().enumerate() {
            (pass.modes[cluster], pass.pulls[cluster], pass.heights[cluster]) = (mode[i], pull[i], height[i]);
        }
        Some(())
    }
}
