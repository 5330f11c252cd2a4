//! The mode of `h(u) = Σ ℓ(η + Mu) − ½ uᵀu`, by Newton's method with a step length for each unit.

use super::density::Terms;
use super::{General, Piece};
use crate::error::{Feasible, Infeasible};
use crate::mixed::layout::{add_multiple, add_product};
use crate::numeric::Matrix;
use crate::numeric::sparse::Factor;

const LONGEST_STEP: f64 = 5.0;
const MAX_ITER: usize = 200;

/// A piece at some parameters.
pub struct Conditional<'a> {
    pub model: &'a General<'a>,
    pub piece: &'a Piece<'a>,
    pub thresholds: &'a [f64],
    /// For each argument, its fixed part and its loadings.
    pub fixed: Vec<Vec<f64>>,
    pub loadings: Vec<Vec<Vec<f64>>>,
    /// `Z`, times each row's factor for the spread between clusters.
    pub design: Matrix,
}

/// The same at some `u`.
pub struct Point<'a> {
    pub effects: Vec<f64>,
    pub arguments: Vec<Vec<f64>>,
    pub terms: Terms<'a>,
    /// `h`, for each unit.
    pub heights: Vec<f64>,
}

/// The mode, with the factor of `H = −∂²h`.
pub struct Mode<'a> {
    pub point: Point<'a>,

    pub factor: Factor<'a>,
}

impl<'a> Conditional<'a> {
    pub fn new(model: &'a General<'a>, piece: &'a Piece<'a>, params: &'a [f64]) -> Self {
        let (effects, rows) = (model.effects, piece.rows.clone());
        let mut fixed = vec![Vec::new(); model.fixed.n_arguments()];
        model.used.iter().for_each(|&k| fixed[k] = model.fixed.offset(k, &rows));
        for (param, argument, column) in model.fixed.columns(&rows) {
            add_multiple(&mut fixed[argument], params[param], column);
        }
        let mut design = piece.design.clone();
        if model.between.cols() > 0 {
            let mut scales = vec![0.0; rows.len()];
            model.between(piece).for_each(|(param, column)| add_multiple(&mut scales, params[param], column));
            scales.iter_mut().for_each(|scale| *scale = scale.exp());
            for slot in (0..effects.n_slots()).filter(|&slot| effects.arguments[slot] == 0) {
                design.col_mut(slot).iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
            }
        }
        let root = effects.root(params);
        let loadings = (0..fixed.len()).map(|argument| effects.loadings(&root, &design, argument)).collect();
        Self { model, piece, thresholds: &params[model.fixed.thresholds()], fixed, loadings, design }
    }

    fn point(&self, effects: Vec<f64>, order: usize) -> Point<'a> {
        let (layout, mut arguments) = (&self.piece.layout, self.fixed.clone());
        for &k in &self.model.random {
            layout.expand(&self.loadings[k], 1.0, &effects, &mut arguments[k]);
        }
        let mut terms = Terms::new(&self.model.names[order], layout.n_rows());
        self.piece.density.evaluate(&arguments, self.thresholds, &mut terms);
        let mut heights = Vec::from_iter(self.piece.unit_sums(terms.of([])));
        effects.iter().zip(&layout.column_units).for_each(|(u, &unit)| heights[unit as usize] -= 0.5 * u * u);
        Point { effects, arguments, terms, heights }
    }

    /// The values of `H`. A `cautious` one is positive definite even where the density is not concave.
    pub fn curvature(&self, terms: &Terms, cautious: bool) -> Vec<f64> {
        let (layout, random) = (&self.piece.layout, &self.model.random);
        let mut values = layout.identity();
        for &k in random {
            let mut weighted = vec![Vec::new(); self.design.cols()];
            for &l in random.iter().filter(|&&l| l == k || !cautious) {
                let weights =
                    Vec::from_iter(terms.of([k, l]).iter().map(|w| if cautious { w.abs() } else { -w }));
                for (total, loadings) in
                    weighted.iter_mut().zip(&self.loadings[l]).filter(|pair| !pair.1.is_empty())
                {
                    total.resize(layout.n_rows(), 0.0);
                    add_product(total, &weights, loadings);
                }
            }
            layout.add_cross(&self.loadings[k], &weighted, &mut values);
        }
        values
    }

    /// `H⁻¹(base + Σₖ Mₖᵀ slopesₖ)`.
    pub fn solve<'b>(
        &self,
        factor: &Factor,
        base: Vec<f64>,
        slopes: impl Fn(usize) -> &'b [f64],
    ) -> Vec<f64> {
        let mut total = Matrix::from_vec(1, base.len(), base);
        for &k in &self.model.random {
            self.piece.layout.project(&self.loadings[k], slopes(k), total.as_mut_slice());
        }
        factor.solve(&mut total);
        total.into_vec()
    }

    /// From `start`, which may be empty, with derivatives up to `order`. `tolerance` is on the next step.
    pub fn mode(&self, start: &[f64], order: usize, tolerance: f64) -> Feasible<Mode<'a>> {
        let layout = &self.piece.layout;
        // Third derivatives in several arguments are dear, and wait for what may be the last point.
        let early = if self.model.used.len() == 1 { order } else { 2 };
        let is_finite = |point: &Point| point.heights.iter().all(|height| height.is_finite());
        let warm = (!start.is_empty()).then(|| self.point(start.to_vec(), early)).filter(is_finite);
        let cold = || Some(self.point(vec![0.0; layout.size()], 2)).filter(is_finite);
        let (mut point, mut previous) = (warm.or_else(cold).ok_or(Infeasible::NotFinite)?, f64::INFINITY);
        for _ in 0..MAX_ITER {
            let exact = layout.pattern.factor(self.curvature(&point.terms, false));
            let is_exact = exact.is_ok();
            let factor = exact.or_else(|_| layout.pattern.factor(self.curvature(&point.terms, true)))?;
            let step =
                self.solve(&factor, point.effects.iter().map(|u| -u).collect(), |k| point.terms.of([k]));
            let size = step.iter().fold(0.0, |size, entry| entry.abs().max(size));
            // Rounding ends the progress sooner where the rows are very informative.
            if is_exact && (size < tolerance || (size < 1e-7 && size > 0.5 * previous)) {
                if point.terms.order() < order {
                    point = self.point(point.effects, order);
                }
                return Ok(Mode { point, factor });
            }
            (point, previous) = (
                self.advance(&point, &step, if size * size < 10.0 * tolerance { order } else { early })?,
                size,
            );
        }
        Err(Infeasible::NotFinite)
    }

    /// Shortens each unit's step until its `h` does not fall.
    fn advance(&self, from: &Point, step: &[f64], order: usize) -> Feasible<Point<'a>> {
        let (units, mut lengths) = (&self.piece.layout.column_units, vec![1.0_f64; from.heights.len()]);
        for (entry, &unit) in step.iter().zip(units).filter(|(entry, _)| entry.abs() > LONGEST_STEP) {
            lengths[unit as usize] = lengths[unit as usize].min(LONGEST_STEP / entry.abs());
        }
        for _ in 0..30 {
            let moved = from
                .effects
                .iter()
                .zip(step)
                .zip(units)
                .map(|((u, step), &unit)| u + lengths[unit as usize] * step);
            let (point, mut is_better) = (self.point(moved.collect(), order), true);
            for ((length, new), old) in lengths.iter_mut().zip(&point.heights).zip(&from.heights) {
                if !(new.is_finite() && *new >= old - 1e-8 * (1.0 + old.abs())) {
                    (*length, is_better) = (0.3 * *length, false);
                }
            }
            if is_better {
                return Ok(point);
            }
        }
        Err(Infeasible::NotFinite)
    }
}
