//! The normal likelihood of clusters with any gaps (after McDonald, 1993).
//!
//! Row `i` has the precision `Wᵢ` of its observed within variables, and `A = Σ Wᵢ`. With `R` the
//! inverse of `A` on the variables that are at both levels, a cluster shows its between part with
//! the covariance `V = Σ_B + R`. For residuals `rᵢ` and, of the between-only variables, `r`:
//!
//! ```text
//! P = V⁻¹     K = R P     C = R − R P R     a = Σ Wᵢ rᵢ
//! b = Kᵀa + P r           eᵢ = Wᵢ (rᵢ − C a + K r)
//! −2ℓ = Σ ln|Σᵢ| − ln|R| + ln|V| + Σ eᵢᵀΣ_W eᵢ + bᵀΣ_B b + constant
//! −2 ∂ℓ/∂Σ_W = Σ (Wᵢ − Wᵢ C Wᵢ − eᵢeᵢᵀ)      −2 ∂ℓ/∂Σ_B = P − bbᵀ
//! ```
//!
//! `Σ_B` is never inverted, so it may be singular or indefinite. Nor is any `Wᵢ` formed: it is
//! `W − W Dᵢ W`, where `Dᵢ` is the conditional covariance of the row's missing values.

use std::ops::Range;

use super::clusters::{Layout, Shape};
use crate::error::Feasible;
use crate::moments::Slope;
use crate::numeric::Gap;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Matrix, add_scaled};
use crate::parallel;

/// The moments of both levels, ready for the data.
pub struct Point {
    /// `W = Σ_W⁻¹`.
    pub precision: Matrix,
    log_det: f64,
    between: Matrix,
    /// The centre less the mean, of each within variable and each between-only variable.
    shifts: [Vec<f64>; 2],
}

impl Point {
    pub fn new(layout: &Layout, covs: [&Matrix; 2], means: [&[f64]; 2]) -> Feasible<Self> {
        let factor = Cholesky::new(covs[0].clone())?;
        let mut shifts = [layout.centre[..layout.n_within].to_vec(), vec![0.0; layout.n_between()]];
        for (variable, (&column, mean)) in layout.columns.iter().zip(means[1]).enumerate() {
            let level = usize::from(column >= layout.n_within);
            shifts[level][[column, variable][level]] = layout.centre[column] - mean;
        }
        add_scaled(&mut shifts[0], -1.0, means[0]);
        Ok(Self { precision: factor.inverse(), log_det: factor.log_det(), between: covs[1].clone(), shifts })
    }
}

/// What the clusters of one shape say about their between parts.
pub struct Posterior<'a> {
    shape: &'a Shape,
    point: &'a Point,
    gaps: Vec<Gap>,
    /// The missing block of each slot's `Dᵢ`, and `Σ Dᵢ` if there are gaps.
    unknown: Vec<Matrix>,
    all_unknown: Option<Matrix>,
    /// `P`, with zeros for the variables that are not seen.
    pub precision: Matrix,
    /// `K`, within × between.
    pub gain: Matrix,
    /// `C`, within × within.
    pub cov: Matrix,
    /// `−2ℓ` of one cluster without residuals.
    constant: f64,
}

impl<'a> Posterior<'a> {
    pub fn new(layout: &Layout, shape: &'a Shape, point: &'a Point) -> Feasible<Self> {
        let (size, within) = (layout.n_within, &point.precision);
        let (mut gaps, mut unknown, mut all_unknown, mut constant) = (Vec::new(), Vec::new(), None, 0.0);
        for slot in &shape.slots {
            let (missing, mut gap) = (&slot.missing, Gap::default());
            let mut block = Matrix::zeros(missing.len(), missing.len());
            gap.set(missing, within)?;
            let place = |variable: usize| missing.partition_point(|&other| other < variable);
            gap.covariances(|i, j, value| {
                (block[(place(i), place(j))], block[(place(j), place(i))]) = (value, value);
            });
            if !missing.is_empty() {
                let sum = all_unknown.get_or_insert_with(|| Matrix::zeros(size, size));
                sum.add_at(missing, missing, &block.clone().scaled(slot.size));
            }
            constant += slot.size * (point.log_det + gap.log_det() + (size - missing.len()) as f64 * LN_2PI);
            gaps.push(gap);
            unknown.push(block);
        }
        let mut total = within.clone().scaled(shape.size());
        if let Some(sum) = &all_unknown {
            total = total.plus(-1.0, &within.sandwich(sum));
        }

        let seen = &shape.seen;
        let (rows, places): (Vec<usize>, Vec<usize>) = seen
            .iter()
            .map(|&variable| layout.columns[variable])
            .zip(0..)
            .filter(|pair| pair.0 < size)
            .unzip();
        let inner = Cholesky::new(total.select(&rows, &rows))?;
        let (noise, mut shown) = (inner.inverse(), point.between.select(seen, seen));
        shown.add_at(&places, &places, &noise);
        let outer = Cholesky::new(shown)?;
        constant += inner.log_det() + outer.log_det() + (seen.len() - rows.len()) as f64 * LN_2PI;

        let (inverse, n_between) = (outer.inverse(), layout.n_between());
        let pulled = noise.dot(&inverse.select(&places, &Vec::from_iter(0..seen.len())));
        let explained = pulled.select(&Vec::from_iter(0..rows.len()), &places).dot(&noise);
        let [mut precision, mut gain, mut cov] =
            [(n_between, n_between), (size, n_between), (size, size)].map(|(a, b)| Matrix::zeros(a, b));
        precision.add_at(seen, seen, &inverse);
        gain.add_at(&rows, seen, &pulled);
        cov.add_at(&rows, &rows, &noise.plus(-1.0, &explained));
        Ok(Self { shape, point, gaps, unknown, all_unknown, precision, gain, cov, constant })
    }

    /// `Wᵢ` of a slot.
    pub fn slot_precision(&self, slot: usize) -> Matrix {
        let (within, lost) = (&self.point.precision, self.gaps[slot].whiten(&self.point.precision));
        within.clone().plus(-1.0, &lost.dot_t(&lost))
    }

    /// Turns a residual `r` into the vector that `W` takes to `Wᵢ r`.
    fn complete(&mut self, slot: usize, residual: &mut [f64]) {
        let missing = &self.shape.slots[slot].missing;
        if !missing.is_empty() {
            missing.iter().for_each(|&variable| residual[variable] = 0.0);
            self.gaps[slot].fill(&self.point.precision, residual);
        }
    }

    /// `Σ_W eᵢ` averaged over each slot, with the slots of a member side by side; and each member's `b`.
    pub fn residuals(&mut self) -> (Matrix, Matrix) {
        let (Shape { slots, values, ones, .. }, Point { precision, shifts, .. }) = (self.shape, self.point);
        let size = precision.rows();
        let mut within = Matrix::zeros(size, slots.len() * ones.len());
        let mut sums = Matrix::zeros(size, ones.len());
        for (member, &one) in ones.iter().enumerate() {
            for (k, slot) in slots.iter().enumerate() {
                let residual = within.col_mut(member * slots.len() + k);
                residual.copy_from_slice(&values.col(member)[k * size..][..size]);
                add_scaled(residual, one, &shifts[0]);
                self.complete(k, residual);
                add_scaled(sums.col_mut(member), slot.size, residual);
            }
        }
        let own = Matrix::from_fn(shifts[1].len(), ones.len(), |j, member| {
            values[(slots.len() * size + j, member)] + ones[member] * shifts[1][j]
        });
        let sums = precision.dot(&sums);
        let parts = self.cov.dot(&sums).plus(-1.0, &self.gain.dot(&own));
        for column in 0..within.cols() {
            add_scaled(within.col_mut(column), -1.0, parts.col(column / slots.len()));
            self.complete(column % slots.len(), within.col_mut(column));
        }
        (within, self.gain.t_dot(&sums).plus(1.0, &self.precision.dot(&own)))
    }

    /// The slope of `−ℓ` in the between moments, from each member's `b`.
    pub fn between_slope(&self, pulls: &Matrix) -> Slope {
        Slope {
            cov: self.precision.clone().scaled(0.5 * self.shape.count).plus(-0.5, &pulls.dot_t(pulls)),
            mean: pulls.apply(&self.shape.ones).iter().map(|value| -value).collect(),
        }
    }

    /// `Σ_W (Σ Wᵢ C Wᵢ) Σ_W + Σ Dᵢ` for one cluster.
    fn uncertainty(&self) -> Matrix {
        let mut result = self.cov.clone().scaled(self.shape.size());
        let Some(sum) = &self.all_unknown else { return result };
        let weighted = self.point.precision.dot(&self.cov);
        let (cross, twice) = (sum.dot(&weighted), weighted.dot(&self.point.precision));
        for (slot, block) in self.shape.slots.iter().zip(&self.unknown) {
            let missing = &slot.missing;
            for (j, &column) in missing.iter().enumerate() {
                for &inner in missing {
                    let reach: f64 =
                        missing.iter().zip(block.col(j)).map(|(&k, d)| twice[(k, inner)] * d).sum();
                    let through = block.col(missing.partition_point(|&other| other < inner));
                    missing
                        .iter()
                        .zip(through)
                        .for_each(|(&i, d)| result[(i, column)] += slot.size * d * reach);
                }
            }
        }
        result.plus(1.0, sum).plus(-1.0, &cross).plus(-1.0, &cross.transpose())
    }

    fn sums(mut self) -> Sums {
        let (shape, (mut within, pulls)) = (self.shape, self.residuals());
        let mut residuals = vec![0.0; within.rows()];
        for column in 0..within.cols() {
            let (size, one) =
                (shape.slots[column % shape.slots.len()].size, shape.ones[column / shape.slots.len()]);
            add_scaled(&mut residuals, size * one, within.col(column));
            within.col_mut(column).iter_mut().for_each(|value| *value *= size.sqrt());
        }
        let (size, mut columns) = (within.rows(), within.into_vec());
        for (k, slot) in shape.slots.iter().enumerate() {
            let start = columns.len();
            columns.extend(slot.spread.as_slice());
            columns[start..].chunks_exact_mut(size).for_each(|column| self.complete(k, column));
        }
        let columns = Matrix::from_vec(size, columns.len() / size, columns);
        let scatter = columns.dot_t(&columns);
        let squares = self.point.precision.inner(&scatter) + self.point.between.dot(&pulls).inner(&pulls);
        Sums {
            value: 0.5 * (shape.count * self.constant + squares),
            rows: shape.count * shape.size(),
            scatter: scatter.plus(shape.count, &self.uncertainty()),
            residuals,
            between: self.between_slope(&pulls),
        }
    }
}

/// `−ℓ`, the expected sum and scatter of the rows' within parts, and the between slope.
struct Sums {
    value: f64,
    rows: f64,
    residuals: Vec<f64>,
    scatter: Matrix,
    between: Slope,
}

impl Sums {
    fn plus(mut self, other: Self) -> Self {
        add_scaled(&mut self.residuals, 1.0, &other.residuals);
        add_scaled(&mut self.between.mean, 1.0, &other.between.mean);
        self.between.cov = self.between.cov.plus(1.0, &other.between.cov);
        let scatter = self.scatter.plus(1.0, &other.scatter);
        Self { value: self.value + other.value, rows: self.rows + other.rows, scatter, ..self }
    }
}

/// Adds up `task` over `shapes`, of which there is at least one.
pub fn over_shapes<T: Send>(
    shapes: &[Shape],
    task: impl Fn(&Shape) -> Feasible<T> + Sync,
    plus: impl Fn(T, T) -> T + Sync,
) -> Feasible<T> {
    let merge = |first: Feasible<T>, second: Feasible<T>| Ok(plus(first?, second?));
    let run =
        |range: Range<usize>| shapes[range].iter().map(&task).reduce(merge).expect("there are clusters");
    parallel::reduce(0..shapes.len(), 8, &run, &merge)
}

/// `−ℓ` and its slope in the moments of each level.
pub fn evaluate(layout: &Layout, shapes: &[Shape], point: &Point) -> Feasible<(f64, [Slope; 2])> {
    let sums = over_shapes(shapes, |shape| Ok(Posterior::new(layout, shape, point)?.sums()), Sums::plus)?;
    let precision = &point.precision;
    let within = Slope {
        cov: precision
            .clone()
            .scaled(0.5 * sums.rows)
            .plus(-0.5, &precision.sandwich(&sums.scatter))
            .mirrored(),
        mean: precision.apply(&sums.residuals).iter().map(|value| -value).collect(),
    };
    Ok((sums.value, [within, sums.between]))
}
