//! Rules for integrals in one dimension: `∫ f ≈ Σₖ wₖ f(xₖ)`.

use super::Matrix;

/// Nodes in increasing order, symmetric about the centre, with weights that sum to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub nodes: Vec<f64>,
    pub weights: Vec<f64>,
    /// Finite even where a weight underflows.
    pub log_weights: Vec<f64>,
}

impl Rule {
    /// Gauss–Hermite, for the mean of `f(z)` over a standard normal `z`. It is exact for polynomials
    /// of degree below `2 · count`.
    pub fn hermite(count: usize) -> Self {
        Self::gauss(count, |k| (k as f64).sqrt())
    }

    /// Gauss–Legendre, for the mean of `f` over `[0, 1]`.
    pub fn legendre(count: usize) -> Self {
        let mut rule = Self::gauss(count, |k| k as f64 / ((4 * k * k - 1) as f64).sqrt());
        rule.nodes.iter_mut().for_each(|node| *node = 0.5 * (*node + 1.0));
        rule
    }

    /// An even grid over `±reach`, for the mean over a standard normal. For a peak of width `σ`
    /// anywhere inside it, the relative error is about `2 exp(−2π²σ² / spacing²)`.
    pub fn even(count: usize, reach: f64) -> Self {
        let last = count.saturating_sub(1) as f64;
        let nodes = Vec::from_iter((0..count).map(|k| reach * (2.0 * k as f64 - last) / last.max(1.0)));
        let log_weights = nodes.iter().map(|node| -0.5 * node * node).collect();
        Self::normalized(nodes, log_weights)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// For orthonormal polynomials with `x pₖ = bₖ₊₁ pₖ₊₁ + bₖ pₖ₋₁`, the nodes are the eigenvalues of
    /// the tridiagonal matrix of `b` (Golub and Welsch, 1969), and `1 / w = Σₖ pₖ(x)²`.
    fn gauss(count: usize, coupling: fn(usize) -> f64) -> Self {
        let entry = |i: usize, j: usize| if i.abs_diff(j) == 1 { coupling(i.max(j)) } else { 0.0 };
        let mut roots = match count {
            0 | 1 => vec![0.0; count],
            _ => Matrix::from_fn(count, count, entry).eigen().expect("the matrix is finite").0,
        };
        roots.sort_by(f64::total_cmp);
        let nodes = Vec::from_iter((0..count).map(|k| 0.5 * (roots[k] - roots[count - 1 - k])));
        let log_weight = |&node: &f64| {
            let (mut before, mut value, mut sum, mut log_scale) = (0.0, 1.0, 1.0, 0.0);
            for k in 1..count {
                let back = if k > 1 { coupling(k - 1) * before } else { 0.0 };
                (before, value) = (value, (node * value - back) / coupling(k));
                sum += value * value;
                if sum > 1e200 {
                    (before, value, sum) = (before * 1e-100, value * 1e-100, sum * 1e-200);
                    log_scale += 1e200_f64.ln();
                }
            }
            -f64::ln(sum) - log_scale
        };
        let log_weights = nodes.iter().map(log_weight).collect();
        Self::normalized(nodes, log_weights)
    }

    fn normalized(nodes: Vec<f64>, mut log_weights: Vec<f64>) -> Self {
        let total = log_weights.iter().map(|log| log.exp()).sum::<f64>().ln();
        log_weights.iter_mut().for_each(|log| *log -= total);
        Self { nodes, weights: log_weights.iter().map(|log| log.exp()).collect(), log_weights }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    fn moments(rule: &Rule, powers: [i32; 3]) -> [f64; 3] {
        powers.map(|power| rule.nodes.iter().zip(&rule.weights).map(|(x, w)| w * x.powi(power)).sum())
    }

    #[test]
    fn rules_give_the_moments_of_their_distributions() {
        for rule in [Rule::hermite(4), Rule::hermite(25), Rule::hermite(300), Rule::even(41, 9.0)] {
            assert_close(&moments(&rule, [2, 3, 6]), &[1.0, 0.0, 15.0], 1e-10);
            assert!(rule.log_weights.iter().all(|log| log.is_finite()));
        }
        assert_close(&moments(&Rule::legendre(4), [1, 4, 7]), &[0.5, 0.2, 0.125], 1e-13);
        assert_eq!((Rule::hermite(1).nodes, Rule::legendre(1).weights), (vec![0.0], vec![1.0]));
    }
}
