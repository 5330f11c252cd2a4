//! The exact gradient of the approximation, in which the mode and its curvature move too, and a
//! rough information matrix.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use super::integral::{Integral, products};
use super::modes::{Conditional, Mode};
use crate::mixed::layout::{Tally, Working, add_product};
use crate::numeric::{Matrix, add_scaled, dot};
use crate::params::transform::triangle;

impl Conditional<'_> {
    /// Adds the gradient and then `ℓ`.
    ///
    /// Write `mₖ` for a row's loadings on argument `k`, and subscripts for derivatives of its log density.
    /// Through `H`, that argument has the slope `tₖ = ½ Σ mₗᵀΩmₘ ℓₖₗₘ`. The effects of the mode then
    /// come from one solve, `v = H⁻¹(E[∇h] + Σ mₖtₖ)`:
    ///
    /// ```text
    /// ∂ℓ/∂ηₖ = aₖ = E[ℓₖ] + tₖ + Σ ℓₖₗ mₗᵀv     ∂ℓ/∂mₖ = aₖû + E[(u − û)ℓₖ] + ℓₖv + Σ ℓₖₗ Ωmₗ
    /// ```
    pub fn tally(&self, mode: &Mode, integral: Integral, tally: &mut Tally) {
        let Integral { heights, mut slopes, mut pulls, drift, spread } = integral;
        let (Self { model, piece, loadings, .. }, terms) = (self, &mode.point.terms);
        let (layout, random, n_rows) = (&piece.layout, &model.random, piece.rows.len());
        let spreads = Vec::from_iter(random.iter().map(|&k| layout.spread(&spread, &loadings[k])));
        let mut bends = Vec::from_iter(slopes.iter().map(|slopes| vec![0.0; slopes.len()]));
        for (a, b) in triangle(random.len()) {
            let mut variance = products(n_rows, spreads[a].iter().zip(&loadings[random[b]]));
            variance.iter_mut().for_each(|value| *value *= if a == b { 0.5 } else { 1.0 });
            model
                .used
                .iter()
                .for_each(|&k| add_product(&mut bends[k], &variance, terms.of([k, random[a], random[b]])));
        }
        let shift = self.solve(&mode.factor, drift, |k| &bends[k]);
        slopes.iter_mut().zip(&bends).for_each(|(slopes, bends)| add_scaled(slopes, 1.0, bends));
        for &l in random {
            let mut moved = vec![0.0; n_rows];
            layout.expand(&loadings[l], 1.0, &shift, &mut moved);
            model.used.iter().for_each(|&k| add_product(&mut slopes[k], &moved, terms.of([k, l])));
        }
        for slot in 0..self.design.cols() {
            let (effects, shift) = (layout.gather(slot, &mode.point.effects), layout.gather(slot, &shift));
            for &k in random.iter().filter(|&&k| !loadings[k][slot].is_empty()) {
                let pull = &mut pulls[k][slot];
                pull.resize(n_rows, 0.0);
                add_product(pull, &slopes[k], &effects);
                add_product(pull, terms.of([k]), &shift);
                random
                    .iter()
                    .zip(&spreads)
                    .for_each(|(&l, spread)| add_product(pull, terms.of([k, l]), &spread[slot]));
            }
        }

        model
            .fixed
            .columns(&piece.rows)
            .into_iter()
            .for_each(|(param, k, column)| tally.add_dot(param, column, &slopes[k]));
        if model.between.cols() > 0 {
            let stretch = products(n_rows, loadings[0].iter().zip(&pulls[0]));
            model.between(piece).for_each(|(param, column)| tally.add_dot(param, column, &stretch));
        }
        for (param, (effect, slot)) in (model.first_effect()..).zip(model.effects.entries()) {
            tally.add_dot(param, self.design.col(effect), &pulls[model.effects.arguments[effect]][slot]);
        }
        let units = Vec::from_iter(0..layout.n_units as u32);
        tally.add(model.n_params(), &units, heights.iter().zip(&piece.constants).map(|(a, b)| a + b));
        tally.add(
            model.n_params(),
            &layout.column_units,
            mode.factor.pivots().iter().map(|pivot| -0.5 * pivot.ln()),
        );
    }

    /// `mₖᵀH⁻¹mₗ` for each row, with a column for each pair of random arguments.
    pub fn covariances(&self, mode: &Mode) -> Matrix {
        let (layout, inverse) = (&self.piece.layout, mode.factor.selected_inverse());
        let each = self.model.random.iter().flat_map(|&k| {
            let spread = layout.spread(&inverse, &self.loadings[k]);
            self.model
                .random
                .iter()
                .map(move |&l| products(layout.n_rows(), spread.iter().zip(&self.loadings[l])))
        });
        Matrix::from_columns(layout.n_rows(), &Vec::from_iter(each))
    }

    /// For each argument and parameter, how the one moves with the other in each row; empty for 0.
    /// `Λ` has the working variates of the average information.
    fn directions(&self, mode: &Mode) -> Vec<Vec<Vec<f64>>> {
        let (Self { model, piece, design, .. }, point) = (self, &mode.point);
        let mut directions = vec![vec![Vec::new(); model.n_params()]; self.fixed.len()];
        model
            .fixed
            .columns(&piece.rows)
            .into_iter()
            .for_each(|(param, k, column)| directions[k][param] = column.to_vec());
        for (param, column) in model.between(piece) {
            let random = point.arguments[0].iter().zip(&self.fixed[0]).map(|(whole, fixed)| whole - fixed);
            directions[0][param] =
                random.zip(column).map(|(effect, value)| SQRT_2 * effect * value).collect();
        }
        let mut totals = vec![0.0; piece.layout.size()];
        for &k in &model.random {
            let own = |slot: usize| {
                if model.effects.arguments[slot] == k { design.col(slot).to_vec() } else { Vec::new() }
            };
            piece.layout.project(
                &Vec::from_iter((0..design.cols()).map(own)),
                point.terms.of([k]),
                &mut totals,
            );
        }
        for &k in &model.random {
            let at = Working { design, loadings: &self.loadings[k], modes: &point.effects, totals: &totals };
            for (param, moved) in (model.first_effect()..).zip(piece.layout.working(model.effects, k, &at)) {
                directions[k][param] = moved.iter().map(|value| FRAC_1_SQRT_2 * value).collect();
            }
        }
        directions
    }

    /// `JᵀWJ − JᵀWM H⁻¹ MᵀWJ`, in the lower triangle, where `J` holds the directions.
    pub fn scoring(&self, mode: &Mode) -> Matrix {
        let (Self { model, .. }, layout, directions) = (self, &self.piece.layout, self.directions(mode));
        let (size, weights) = (model.n_params(), layout.weights(&layout.row_units));
        let (mut total, mut projected) = (Matrix::zeros(size, size), Matrix::zeros(layout.size(), size));
        for (param, &k) in (0..size).flat_map(|param| model.used.iter().map(move |k| (param, k))) {
            let mut turned = vec![0.0; layout.n_rows()];
            model
                .used
                .iter()
                .for_each(|&l| add_product(&mut turned, mode.point.terms.of([k, l]), &directions[l][param]));
            layout.project(&self.loadings[k], &turned, projected.col_mut(param));
            turned.iter_mut().zip(weights.iter().flatten()).for_each(|(value, weight)| *value *= weight);
            for other in (param..size).filter(|&other| !directions[k][other].is_empty()) {
                total[(other, param)] -= dot(&turned, &directions[k][other]);
            }
        }
        let mut solved = projected.transpose();
        mode.factor.solve(&mut solved);
        for (column, weight) in layout.weights(&layout.column_units).into_iter().flatten().enumerate() {
            solved.col_mut(column).iter_mut().for_each(|value| *value *= weight);
        }
        total.plus(-1.0, &solved.dot(&projected))
    }
}
