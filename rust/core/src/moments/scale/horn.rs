//! Parallel analysis: the eigenvalues of unrelated items (Horn, 1965; Buja and Eyuboglu, 1992).

use faer::Side;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{ChiSquared, StandardNormal};
use serde::Deserialize;

use super::associations::{Associations, Method};
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::inference::bootstrap::replicate;
use crate::moments::Rows;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Columns, Matrix, dot};

/// What replaces the diagonal when factors are counted.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Communalities {
    OneFactor,
    Smc,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Plan {
    pub method: Method,
    pub communalities: Communalities,
    /// Whether to draw normal values, and not to shuffle each item's answers.
    pub normal: bool,
    /// The data may have no rows if normal values are drawn.
    pub n_rows: usize,
    pub n_draws: usize,
    pub seed: u64,
}

/// The eigenvalues of the components, then those of the factors, each in falling order.
pub fn eigenvalues(correlations: &Matrix, communalities: Communalities) -> Feasible<Vec<f64>> {
    let falling = |matrix: &Matrix| {
        let values = matrix.is_finite().then(|| matrix.view().self_adjoint_eigenvalues(Side::Lower).ok());
        values.flatten().map(|values| values.into_iter().rev()).ok_or(Infeasible::NotFinite)
    };
    let (components, mut reduced) = (Vec::from_iter(falling(correlations)?), correlations.clone());
    let diagonal: Vec<f64> = match communalities {
        Communalities::OneFactor => {
            one_factor(correlations, components[0])?.iter().map(|loading| loading * loading).collect()
        }
        Communalities::Smc => {
            let precision = Cholesky::with_margin(correlations.clone(), 1e-10)?.inverse();
            precision.diagonal().iter().map(|value| 1.0 - value.recip()).collect()
        }
    };
    diagonal.into_iter().enumerate().for_each(|(j, value)| reduced[(j, j)] = value);
    Ok(components.into_iter().chain(falling(&reduced)?).collect())
}

/// The loadings of the component with the `largest` eigenvalue, by inverse iteration.
fn first_component(correlations: &Matrix, largest: f64) -> Feasible<Vec<f64>> {
    let shifted =
        Matrix::identity(correlations.rows()).scaled(largest * (1.0 + 1e-9)).plus(-1.0, correlations);
    // No pattern of items is orthogonal to this start.
    let start = Vec::from_iter((0..shifted.rows()).map(|j| 2.0 + (1.0 + j as f64).sin()));
    let factor = Cholesky::new(shifted)?;
    let vector = factor.solve(&factor.solve(&factor.solve(&start)));
    let scale = (largest / dot(&vector, &vector)).sqrt();
    Ok(vector.iter().map(|value| value * scale).collect())
}

/// Minimum-residual loadings, one at a time from the first component (Harman and Jones, 1966):
/// `λⱼ = Σₖ rⱼₖλₖ / Σₖ λₖ²` over the other items, within ±1.
fn one_factor(correlations: &Matrix, largest: f64) -> Feasible<Vec<f64>> {
    let mut loadings = first_component(correlations, largest)?;
    for _ in 0..1000 {
        let (mut change, mut squares) = (0.0_f64, dot(&loadings, &loadings));
        for j in 0..loadings.len() {
            let old = loadings[j];
            let others = squares - old * old;
            let pull = dot(correlations.col(j), &loadings) - old;
            loadings[j] = if others > 1e-12 { (pull / others).clamp(-1.0, 1.0) } else { 0.0 };
            (squares, change) = (others + loadings[j].powi(2), change.max((loadings[j] - old).abs()));
        }
        if change < 1e-8 {
            break;
        }
    }
    Ok(loadings)
}

/// The items' answers apart from their gaps, which stay where they are in every draw.
pub struct Answers<'a> {
    method: &'a Method,
    n_rows: usize,
    /// Standardized for Pearson's correlations.
    observed: Vec<Vec<f64>>,
    gaps: Vec<Vec<usize>>,
    /// The rows that have both items.
    counts: Matrix,
}

impl<'a> Answers<'a> {
    pub fn new(method: &'a Method, data: Columns) -> Self {
        let (n_rows, size) = (data.rows(), data.cols());
        let answers = |j: usize| {
            let mut values: Vec<f64> = data.col(j).iter().copied().filter(|value| !value.is_nan()).collect();
            if !matches!(method, Method::Polychoric(_)) {
                let mean = values.iter().sum::<f64>() / values.len() as f64;
                values.iter_mut().for_each(|value| *value -= mean);
                let scale = (values.len() as f64 / dot(&values, &values)).sqrt();
                values.iter_mut().for_each(|value| *value *= scale);
            }
            values
        };
        let gaps: Vec<Vec<usize>> =
            (0..size).map(|j| (0..n_rows).filter(|&row| data.col(j)[row].is_nan()).collect()).collect();
        let counts = Matrix::from_fn(size, size, |j, k| {
            let lost = gaps[k].iter().filter(|&&row| !data.col(j)[row].is_nan()).count();
            (n_rows - gaps[j].len() - lost) as f64
        });
        Self { method, n_rows, observed: (0..size).map(answers).collect(), gaps, counts }
    }

    /// The correlations, pair by pair, once `change` has been applied to each item's answers.
    pub fn correlations(&self, mut change: impl FnMut(&mut [f64]), control: &Control) -> Result<Matrix> {
        let is_ordinal = matches!(self.method, Method::Polychoric(_));
        let (mut values, mut answers) = (Vec::with_capacity(self.n_rows * self.gaps.len()), Vec::new());
        for (observed, gaps) in self.observed.iter().zip(&self.gaps) {
            answers.clone_from(observed);
            change(&mut answers);
            let mut taken = 0;
            for (before, &row) in gaps.iter().enumerate() {
                values.extend_from_slice(&answers[taken..row - before]);
                values.push(if is_ordinal { f64::NAN } else { 0.0 });
                taken = row - before;
            }
            values.extend_from_slice(&answers[taken..]);
        }
        if !is_ordinal {
            return Ok(self.pearson(&Matrix::from_vec(self.n_rows, self.gaps.len(), values)));
        }
        let data = Columns::new(&values, self.n_rows, self.gaps.len());
        let rows = Rows { data, range: 0..self.n_rows, weights: None };
        Ok(Associations::new(self.method, &rows, control)?.moments.cov)
    }

    /// `values` has 0 in the gaps. An item's sums within a pair are its totals less the other's gaps.
    fn pearson(&self, values: &Matrix) -> Matrix {
        let (size, products) = (values.cols(), values.gram());
        let totals: Vec<f64> = (0..size).map(|j| values.col(j).iter().sum()).collect();
        let within = |j: usize, k: usize| {
            let lost = self.gaps[k].iter().map(|&row| values.col(j)[row]);
            let (sum, squares) =
                lost.fold((totals[j], products[(j, j)]), |(sum, squares), x| (sum - x, squares - x * x));
            let spread = squares - sum * sum / self.counts[(j, k)];
            (sum, if spread > 1e-12 * products[(j, j)] { spread } else { f64::NAN })
        };
        let correlation = |j: usize, k: usize| {
            let (first, second) = (within(j, k), within(k, j));
            (products[(j, k)] - first.0 * second.0 / self.counts[(j, k)]) / (first.1 * second.1).sqrt()
        };
        Matrix::from_fn(size, size, |j, k| if j > k { correlation(j, k) } else { 1.0 }).mirrored()
    }
}

/// The correlations of `n_rows` complete normal rows, by Bartlett's decomposition of their scatter.
fn normal_correlations(n_rows: usize, size: usize, stream: &mut Stream) -> Matrix {
    let root = Matrix::from_fn(size.min(n_rows - 1), size, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => stream.sample(StandardNormal),
        std::cmp::Ordering::Equal => ChiSquared::new((n_rows - 1 - i) as f64)
            .map_or(f64::NAN, |law| stream.sample::<f64, _>(law).sqrt()),
        std::cmp::Ordering::Greater => 0.0,
    });
    let scatter = root.gram();
    let scales = scatter.unit_scales();
    scatter.rescaled(&scales)
}

/// A column of [`eigenvalues`] for each draw; NaN where a draw has none.
pub fn simulate(plan: &Plan, data: Columns, control: &Control) -> Result<Matrix> {
    let direct = plan.normal && matches!(plan.method, Method::Complete);
    let answers = (!direct).then(|| Answers::new(&plan.method, data));
    replicate(plan.seed, 0..plan.n_draws, 2 * data.cols(), control, |stream| {
        let correlations = match &answers {
            None => normal_correlations(plan.n_rows, data.cols(), stream),
            Some(answers) if plan.normal => {
                answers.correlations(|values| values.fill_with(|| stream.sample(StandardNormal)), control)?
            }
            Some(answers) => answers.correlations(|values| values.shuffle(stream), control)?,
        };
        Ok(eigenvalues(&correlations, plan.communalities)?)
    })
}
