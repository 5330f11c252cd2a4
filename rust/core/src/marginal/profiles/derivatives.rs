//! The derivatives of one class's log density in its own coordinates.
//!
//! Let `Wₒ` be the inverse of the observed block of `Σ`, padded with zeros, `u = Wₒ(y − μ)`, and
//! `Σₜ` the derivative of `Σ` in coordinate `t`.
//!
//! ```text
//! ∂μ = u      ∂t = ½ tr(B Σₜ)      B = uuᵀ − Wₒ
//! ∂μ∂μ = −Wₒ      ∂μ∂t = −Wₒ Σₜ u      ∂t∂s = tr(Σₜ Wₒ Σₛ (½Wₒ − uuᵀ)) + ½ tr(B Σₜₛ)
//! ```

use super::slopes::Slopes;
use super::structure::Structure;
use crate::marginal::normal::Spread;
use crate::numeric::{Gap, Matrix, add_scaled, dot};

/// Some rows, seen from one class.
pub(super) enum Residuals {
    /// `u`, and the diagonal of `Wₒ`, with a row for each row of the data.
    Diagonal { pulls: Matrix, precisions: Matrix, variances: Vec<f64> },
    /// `gaps` has each incomplete row, with the `C` for which `Wₒ = W − CCᵀ`.
    Full { pulls: Matrix, precision: Matrix, gaps: Vec<(usize, Matrix)>, slopes: Box<Slopes> },
}

impl Residuals {
    /// `centred` is `y − μ`, with NaN for missing values.
    pub fn new(structure: &Structure, params: &[f64], class: usize, mut centred: Matrix) -> Self {
        let class = structure.class(params, class);
        let density = structure.density(&class).expect("the parameters have been prepared");
        for (j, mean) in class.mean.iter().enumerate() {
            centred.col_mut(j).iter_mut().for_each(|value| *value -= mean);
        }
        match density.spread {
            Spread::Diagonal { variances, .. } => {
                let seen =
                    |i, j, value: f64| if centred[(i, j)].is_nan() { 0.0 } else { value / variances[j] };
                let pulls =
                    Matrix::from_fn(centred.rows(), centred.cols(), |i, j| seen(i, j, centred[(i, j)]));
                let precisions = Matrix::from_fn(centred.rows(), centred.cols(), |i, j| seen(i, j, 1.0));
                Self::Diagonal { pulls, precisions, variances }
            }
            Spread::Full { precision, .. } => {
                let mut gaps = Vec::new();
                Gap::complete_rows(&mut centred, &precision, |row, gap| {
                    gaps.push((row, gap.whiten(&precision)))
                });
                let slopes = Box::new(Slopes::new(structure, &class));
                Self::Full { pulls: centred.dot(&precision), precision, gaps, slopes }
            }
        }
    }

    /// Rows × coordinates.
    #[inline(always)]
    pub fn scores(&self) -> Matrix {
        let (Self::Diagonal { pulls, .. } | Self::Full { pulls, .. }) = self;
        let (count, size) = (pulls.rows(), pulls.cols());
        match self {
            Self::Diagonal { precisions, variances, .. } => Matrix::from_fn(count, 2 * size, |i, j| {
                let Some(j) = j.checked_sub(size) else { return pulls[(i, j)] };
                0.5 * variances[j] * (pulls[(i, j)].powi(2) - precisions[(i, j)])
            }),
            Self::Full { precision, gaps, slopes, .. } => {
                let less = slopes.gradient(precision);
                let mut values = Vec::with_capacity(count * (size + less.len()));
                values.extend_from_slice(pulls.as_slice());
                slopes.append_gradients(pulls, &less, &mut values);
                // Each column of a `C` adds to its row's `B` as `u` does.
                let owners: Vec<usize> =
                    gaps.iter().flat_map(|(row, gap)| (0..gap.cols()).map(|_| *row)).collect();
                let columns = gaps.iter().flat_map(|(_, gap)| gap.as_slice()).copied().collect();
                let (extra, mut added) =
                    (Matrix::from_vec(size, owners.len(), columns).transpose(), Vec::new());
                slopes.append_gradients(&extra, &vec![0.0; less.len()], &mut added);
                for (j, added) in added.chunks(owners.len().max(1)).enumerate() {
                    owners
                        .iter()
                        .zip(added)
                        .for_each(|(row, value)| values[(size + j) * count + row] += value);
                }
                Matrix::from_vec(count, size + less.len(), values)
            }
        }
    }

    /// `Σᵢ wᵢ ∂² ln f(yᵢ)`.
    pub fn hessian(&self, weights: &[f64], pairs: &[(usize, usize)]) -> Matrix {
        match self {
            Self::Diagonal { pulls, precisions, variances } => {
                let size = variances.len();
                let mut hessian = Matrix::zeros(2 * size, 2 * size);
                for (j, variance) in variances.iter().enumerate() {
                    let squares: f64 =
                        pulls.col(j).iter().zip(weights).map(|(pull, weight)| weight * pull * pull).sum();
                    hessian[(j, j)] = -dot(precisions.col(j), weights);
                    hessian[(size + j, j)] = -dot(pulls.col(j), weights);
                    hessian[(size + j, size + j)] = -0.5 * variance * squares;
                }
                hessian.mirrored()
            }
            Self::Full { pulls, precision, gaps, slopes } => {
                Products::new(pulls, precision, gaps, weights, pairs).hessian(slopes, pairs)
            }
        }
    }
}

/// Weighted sums over rows of products with `Wₒ`. The complete rows, which share it, go in together.
struct Products {
    /// A row for each pair of `Wₒ`. The columns are the pairs of `½Wₒ − uuᵀ`, then `u`, then 1.
    sums: Matrix,
    /// `Σᵢ wᵢ Bᵢ`.
    excess: Matrix,
}

impl Products {
    fn new(
        pulls: &Matrix,
        precision: &Matrix,
        gaps: &[(usize, Matrix)],
        weights: &[f64],
        pairs: &[(usize, usize)],
    ) -> Self {
        let size = pulls.cols();
        let (mut left, mut right, mut excess) = (Vec::new(), Vec::new(), Matrix::zeros(size, size));
        let mut add = |observed: &Matrix, squares: Matrix, sums: Vec<f64>, count: f64| {
            left.extend(pairs.iter().map(|&pair| observed[pair]));
            right.extend(pairs.iter().map(|&pair| 0.5 * count * observed[pair] - squares[pair]));
            right.extend(sums.into_iter().chain([count]));
            add_scaled(excess.as_mut_slice(), 1.0, squares.plus(-count, observed).as_slice());
        };
        let mut complete = weights.to_vec();
        for (row, gap) in gaps {
            let (mut observed, mut squares) = (precision.clone(), Matrix::zeros(size, size));
            (0..gap.cols()).for_each(|j| observed.add_outer(-1.0, gap.col(j), gap.col(j)));
            let (pull, weight) = (Vec::from_iter((0..size).map(|j| pulls[(*row, j)])), weights[*row]);
            squares.add_outer(weight, &pull, &pull);
            add(&observed, squares, pull.iter().map(|pull| weight * pull).collect(), weight);
            complete[*row] = 0.0;
        }
        let weighted = Matrix::from_fn(pulls.rows(), size, |i, j| complete[i] * pulls[(i, j)]);
        add(precision, weighted.t_dot(pulls), pulls.t_apply(&complete), complete.iter().sum());
        let left = Matrix::from_vec(pairs.len(), gaps.len() + 1, left);
        Self { sums: left.dot_t(&Matrix::from_vec(pairs.len() + size + 1, gaps.len() + 1, right)), excess }
    }

    /// First in the mean and the pairs of `Σ`, then by the chain rule in the class's coordinates.
    fn hessian(&self, slopes: &Slopes, pairs: &[(usize, usize)]) -> Matrix {
        let (size, count) = (self.excess.rows(), pairs.len());
        let mut places = vec![0; size * size];
        for (place, &(a, b)) in pairs.iter().enumerate() {
            (places[a * size + b], places[b * size + a]) = (place, place);
        }
        let (place, half) = (|a, b| places[a * size + b], |a, b| if a == b { 0.5 } else { 1.0 });
        let among_pairs = Matrix::from_fn(count, count, |x, y| {
            let ((a, b), (c, d)) = (pairs[x], pairs[y]);
            let sum = |a, b, c, d| self.sums[(place(a, c), place(b, d))];
            half(a, b) * half(c, d) * (sum(a, b, c, d) + sum(a, b, d, c) + sum(b, a, c, d) + sum(b, a, d, c))
        });
        let with_mean = Matrix::from_fn(count, size, |x, c| {
            let (a, b) = pairs[x];
            -half(a, b) * (self.sums[(place(c, a), count + b)] + self.sums[(place(c, b), count + a)])
        });
        let jacobian = slopes.jacobian(pairs);
        let corner = jacobian.sandwich(&among_pairs).plus(1.0, &slopes.hessian(&self.excess));
        let side = jacobian.t_dot(&with_mean);
        Matrix::from_fn(size + count, size + count, |i, j| match (i.max(j), i.min(j)) {
            (i, j) if j >= size => corner[(i - size, j - size)],
            (i, j) if i >= size => side[(i - size, j)],
            (i, j) => -self.sums[(place(i, j), count + size)],
        })
    }
}
