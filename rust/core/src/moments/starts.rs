//! Starting values that follow the signs and units of the data.
//!
//! Each factor gets a stand-in: principal-axis loadings on its indicators give its scale, and
//! instrumental-variable estimates its covariances with everything else. Paths and residual
//! (co)variances are then read off the covariance matrix of the variables and the stand-ins.

use rand::RngExt;

use super::{Block, Cell, Kind, Model, Moments, Structure, composites};
use crate::numeric::{Cholesky, Matrix, add_scaled, dot, random};

/// The starts to try in turn. Attempt 0 is the informed one; attempt 1 sets regressions and
/// covariances to 0. After those, even attempts build each factor round one of its indicators, and
/// odd ones scatter the loadings and raise the variances.
pub fn starts(model: &Model, samples: &[Moments], attempt: usize) -> Vec<f64> {
    let (mut params, mut uses) = (vec![0.0; model.n_free], vec![0.0; model.n_free]);
    let mut stream = random::stream(0, attempt);
    for (block, sample) in model.blocks.iter().zip(samples) {
        let proxies =
            Proxies::new(block, sample, (attempt > 0 && attempt.is_multiple_of(2)).then_some(attempt / 2));
        let mut guesses = proxies.values(block, attempt == 0);
        if attempt != 1 {
            turn_towards(block, sample, &params, &mut guesses);
        }
        for (cell, guess) in block.cells.iter().zip(guesses) {
            let Some(param) = cell.free else { continue };
            let guess = match cell.kind {
                _ if attempt < 2 || attempt.is_multiple_of(2) => guess,
                Kind::Loading => guess * stream.random_range(-1.0..1.7),
                Kind::Regression => {
                    stream.random_range(-0.3..0.3) * proxies.sd(cell.row) / proxies.sd(cell.col)
                }
                _ if cell.is_variance() => {
                    guess * stream.random_range(0.5..1.5) * (attempt.min(11) / 2).pow(2) as f64
                }
                _ => guess,
            };
            (params[param], uses[param]) = (params[param] + guess, uses[param] + 1.0);
        }
    }
    params.iter_mut().zip(uses).for_each(|(param, uses)| *param /= f64::max(uses, 1.0));
    let given = |params: &mut [f64]| {
        model
            .cells()
            .filter_map(|cell| cell.free.zip(cell.value))
            .for_each(|(param, start)| params[param] = start);
        model.constraints.clamp(params);
    };
    given(&mut params);
    fit_means(model, samples, &mut params);
    given(&mut params);
    params
}

/// Mirrors each factor without a marker whose guesses oppose the `earlier` groups' for the loadings
/// that they share, as when its first item is reversed in one group. Their average would be near 0.
fn turn_towards(block: &Block, sample: &Moments, earlier: &[f64], guesses: &mut [f64]) {
    let (mut agreement, mut marked) = (vec![0.0; block.n_variables], vec![false; block.n_variables]);
    for (cell, guess) in block.cells.iter().zip(&*guesses).filter(|(cell, _)| cell.kind == Kind::Loading) {
        marked[cell.col] |= cell.value.is_some_and(|value| value != 0.0);
        let spread = if cell.row < block.n_observed() { sample.cov[(cell.row, cell.row)] } else { 1.0 };
        agreement[cell.col] += cell.free.map_or(0.0, |param| earlier[param] * guess / spread);
    }
    let turns = |variable: usize| agreement[variable] < 0.0 && !marked[variable];
    for (cell, guess) in block.cells.iter().zip(guesses) {
        if (cell.is_path() || cell.kind == Kind::Covariance) && turns(cell.row) != turns(cell.col) {
            *guess = -*guess;
        }
    }
}

/// The covariance matrix of the observed variables and of a stand-in for each latent one.
struct Proxies {
    cov: Matrix,
    /// The start of each cell that is a loading or a weight.
    loadings: Vec<f64>,
    /// The cells with a path into each variable.
    incoming: Vec<Vec<usize>>,
}

impl Proxies {
    fn new(block: &Block, sample: &Moments, turn: Option<usize>) -> Self {
        let (size, observed) = (block.n_variables, (0..block.n_observed()).collect::<Vec<_>>());
        let (mut incoming, mut measures) = (vec![Vec::new(); size], vec![Vec::new(); size]);
        for (index, cell) in
            block.cells.iter().enumerate().filter(|(_, cell)| cell.is_path() && cell.fixed() != Some(0.0))
        {
            incoming[cell.row].push(index);
            if cell.kind == Kind::Loading {
                measures[cell.col].push(index);
            }
        }
        let mut proxies =
            Self { cov: Matrix::zeros(size, size), loadings: vec![0.0; block.cells.len()], incoming };
        proxies.cov.add_at(&observed, &observed, &sample.cov);
        let composites = composites::variables(block);
        composites.iter().for_each(|&composite| proxies.add_composite(block, composite, sample));
        // A higher-order factor waits for its indicators.
        let mut waiting: Vec<usize> =
            (observed.len()..size).filter(|factor| !composites.contains(factor)).collect();
        while !waiting.is_empty() {
            let known = |index: &usize| proxies.cov[(block.cells[*index].row, block.cells[*index].row)] > 0.0;
            let factor = waiting
                .remove(waiting.iter().position(|&factor| measures[factor].iter().all(known)).unwrap_or(0));
            let cells: Vec<usize> = measures[factor].iter().copied().filter(known).collect();
            proxies.add_factor(block, factor, &cells, turn);
        }
        proxies
    }

    fn sd(&self, variable: usize) -> f64 {
        self.cov[(variable, variable)].sqrt()
    }

    fn add_composite(&mut self, block: &Block, composite: usize, sample: &Moments) {
        let own = block
            .cells
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, cell)| cell.kind == Kind::Weight && cell.row == composite);
        let (indices, cells): (Vec<usize>, Vec<Cell>) = own.unzip();
        let mut weights = vec![0.0; block.n_variables];
        for (k, weight) in composites::starting_weights(&cells, &sample.cov).into_iter().enumerate() {
            (self.loadings[indices[k]], weights[cells[k].col]) = (weight, weight);
        }
        let mut column = self.cov.apply(&weights);
        column[composite] = dot(&column, &weights);
        for (other, value) in column.into_iter().enumerate() {
            (self.cov[(other, composite)], self.cov[(composite, other)]) = (value, value);
        }
    }

    /// `turn` counts the attempts that are built round one indicator.
    fn add_factor(&mut self, block: &Block, factor: usize, cells: &[usize], turn: Option<usize>) {
        let indicators: Vec<usize> = cells.iter().map(|&index| block.cells[index].row).collect();
        let among = self.cov.select(&indicators, &indicators);
        let scales = among.unit_scales();
        let correlations = among.rescaled(&scales);
        let standardized = match turn {
            Some(turn) if !cells.is_empty() => anchored(&correlations, turn),
            _ => principal_axis(correlations),
        };
        // An indicator of several factors shares its common variance among them.
        let n_factors = |variable: usize| {
            self.incoming[variable].iter().filter(|&&index| block.cells[index].kind == Kind::Loading).count()
        };
        let reach: Vec<f64> = (0..cells.len())
            .map(|i| standardized[i] / scales[i] / (n_factors(indicators[i]) as f64).sqrt())
            .collect();
        let marker = (0..cells.len()).find_map(|i| {
            block.cells[cells[i]].value.filter(|&value| value != 0.0).map(|value| reach[i] / value)
        });
        let variance =
            block.cells.iter().find(|cell| cell.is_variance() && cell.row == factor).and_then(Cell::fixed);
        let signed_sd = marker.unwrap_or_else(|| variance.filter(|&value| value > 0.0).unwrap_or(1.0).sqrt());

        let mut column = vec![0.0; block.n_variables];
        for (i, &indicator) in indicators.iter().enumerate() {
            add_scaled(
                &mut column,
                signed_sd * standardized[i] * scales[i] / dot(&standardized, &standardized),
                self.cov.col(indicator),
            );
        }
        for (i, (&indicator, &index)) in indicators.iter().zip(cells).enumerate() {
            (self.loadings[index], column[indicator]) = (reach[i] / signed_sd, reach[i] * signed_sd);
        }
        column[factor] = signed_sd * signed_sd;
        for (other, value) in column.into_iter().enumerate() {
            let most = if other == factor { value } else { 0.9 * signed_sd.abs() * self.sd(other) };
            let value = value.max(-most).min(most);
            (self.cov[(other, factor)], self.cov[(factor, other)]) = (value, value);
        }
    }

    /// A guess for each cell but the intercepts.
    fn values(&self, block: &Block, informed: bool) -> Vec<f64> {
        let mut values = self.loadings.clone();
        let mut residual = self.cov.diagonal();
        let looping = self.on_loops(block);
        // For a variable on a loop, its residual as a weighted sum of all variables.
        let mut disturbances = vec![None::<Vec<f64>>; block.n_variables];
        for (variable, incoming) in self.incoming.iter().enumerate() {
            let (loadings, slopes): (Vec<usize>, Vec<usize>) =
                incoming.iter().partition(|&&index| block.cells[index].kind == Kind::Loading);
            let mut explained: f64 =
                loadings.iter().map(|&index| (values[index] * self.sd(block.cells[index].col)).powi(2)).sum();
            if informed && loadings.is_empty() && !slopes.is_empty() {
                let predictors: Vec<usize> = slopes.iter().map(|&index| block.cells[index].col).collect();
                if let Some(solved) = self.regress(variable, &predictors, looping[variable]) {
                    let mut weights = vec![0.0; block.n_variables];
                    weights[variable] = 1.0;
                    for ((&index, &predictor), slope) in slopes.iter().zip(&predictors).zip(solved) {
                        (values[index], weights[predictor]) = (slope, -slope);
                    }
                    explained = residual[variable] - dot(&weights, &self.cov.apply(&weights));
                    disturbances[variable] = looping[variable].then_some(weights);
                }
            }
            residual[variable] = (residual[variable] - explained).max(0.1 * residual[variable]);
        }
        let owners = composites::owners(block);
        let plain = |variable: usize| self.incoming[variable].is_empty();
        for (cell, value) in
            block.cells.iter().zip(&mut values).filter(|(cell, _)| cell.kind == Kind::Covariance)
        {
            if cell.row == cell.col {
                *value = residual[cell.row];
            } else if owners[cell.row].is_some() {
                *value = self.cov[(cell.row, cell.col)];
            } else if let (Some(first), Some(second)) = (&disturbances[cell.row], &disturbances[cell.col]) {
                *value = 0.999 * dot(first, &self.cov.apply(second));
            } else if informed && plain(cell.row) && plain(cell.col) && !self.share_indicators(block, cell) {
                *value = 0.9 * self.cov[(cell.row, cell.col)];
            }
        }
        values
    }

    /// Least squares or, on a loop, two-stage least squares with the variables that have no causes
    /// as instruments. `None` if the slopes are not determined.
    fn regress(&self, outcome: usize, predictors: &[usize], on_loop: bool) -> Option<Vec<f64>> {
        let (mut among, mut with) =
            (self.cov.select(predictors, predictors), self.cov.select(predictors, &[outcome]));
        if on_loop {
            let instruments: Vec<usize> =
                (0..self.incoming.len()).filter(|&variable| self.incoming[variable].is_empty()).collect();
            let whitener = Cholesky::new(self.cov.select(&instruments, &instruments)).ok()?.whitener();
            let predicted = whitener.dot(&self.cov.select(&instruments, predictors));
            (among, with) = (
                predicted.gram(),
                predicted.t_dot(&whitener.dot(&self.cov.select(&instruments, &[outcome]))),
            );
        } else {
            (0..predictors.len()).for_each(|i| among[(i, i)] *= 1.01);
        }
        Some(Cholesky::with_margin(among, 1e-8).ok()?.solve(with.as_slice()))
    }

    /// The covariance of two stand-ins that share most of their indicators says nothing.
    fn share_indicators(&self, block: &Block, pair: &Cell) -> bool {
        let fed_by = |incoming: &[usize], source: usize| {
            incoming.iter().any(|&index| block.cells[index].col == source)
        };
        let both = self.incoming.iter().filter(|incoming| {
            incoming.len() > 1 && fed_by(incoming, pair.row) && fed_by(incoming, pair.col)
        });
        pair.row.min(pair.col) >= block.n_observed() && both.count() > 1
    }

    /// The variables on or between feedback loops: those left
    /// when variables without causes, or without effects, are removed again and again.
    fn on_loops(&self, block: &Block) -> Vec<bool> {
        let mut left = vec![true; block.n_variables];
        loop {
            let (mut caused, mut causing) = (vec![false; left.len()], vec![false; left.len()]);
            for cell in self
                .incoming
                .iter()
                .flatten()
                .map(|&index| block.cells[index])
                .filter(|cell| left[cell.row] && left[cell.col])
            {
                (caused[cell.row], causing[cell.col]) = (true, true);
            }
            let next: Vec<bool> =
                caused.iter().zip(causing).map(|(caused, causing)| *caused && causing).collect();
            if std::mem::replace(&mut left, next) == left {
                return left;
            }
        }
    }
}

/// Standardized loadings on a factor that is nearly one indicator; successive turns spread over them.
/// A weak first indicator may belong on either side of 0, so every other turn changes its side.
fn anchored(correlations: &Matrix, turn: usize) -> Vec<f64> {
    let anchor = ((turn as f64 * 0.618).fract() * correlations.rows() as f64) as usize;
    let mut loadings: Vec<f64> =
        correlations.col(anchor).iter().map(|value| value.abs().clamp(0.05, 0.8).copysign(*value)).collect();
    if loadings[0].abs() < 0.3 && turn.is_multiple_of(2) {
        loadings[0] = -loadings[0];
    }
    let sign = loadings[0].signum();
    loadings.iter().map(|loading| loading * sign).collect()
}

/// Standardized loadings on one factor, the first of them positive, and none near 0 or 1.
fn principal_axis(mut correlations: Matrix) -> Vec<f64> {
    let size = correlations.rows();
    let strength = |j: &usize| dot(correlations.col(*j), correlations.col(*j));
    let Some(best) = (0..size).max_by(|a, b| strength(a).total_cmp(&strength(b))) else { return Vec::new() };
    let mut loadings: Vec<f64> =
        correlations.col(best).iter().map(|value| 0.8_f64.copysign(*value)).collect();
    for _ in 0..12 {
        (0..size).for_each(|i| correlations[(i, i)] = loadings[i] * loadings[i]);
        let (pulled, length) = (correlations.apply(&loadings), dot(&loadings, &loadings));
        for (loading, pulled) in loadings.iter_mut().zip(pulled) {
            let next = 0.25 * *loading + 0.75 * pulled / length;
            *loading = next.abs().clamp(0.02, 0.95).copysign(next);
        }
    }
    let sign = loadings[0].signum();
    loadings.iter().map(|loading| loading * sign).collect()
}

/// Given the paths, the means are linear in the intercepts: solves for those by least squares.
pub fn fit_means(model: &Model, samples: &[Moments], params: &mut [f64]) {
    let mut open = Vec::new();
    for (block, sample) in model.blocks.iter().zip(samples) {
        for (cell, param) in
            block.cells.iter().filter(|cell| cell.is_intercept()).filter_map(|cell| Some((cell, cell.free?)))
        {
            match sample.mean.get(cell.row) {
                Some(&mean) if cell.kind == Kind::Mean => params[param] = mean,
                _ => open.push(param),
            }
        }
    }
    open.sort_unstable();
    open.dedup();
    // A second and third pass remove what the ridge leaves of a very large mean.
    for _ in 0..if open.is_empty() { 0 } else { 3 } {
        let (mut normal, mut right) = (Matrix::zeros(open.len(), open.len()), vec![0.0; open.len()]);
        for (block, sample) in model.blocks.iter().zip(samples) {
            let (structure, scales) = (Structure::new(block.clone()), sample.cov.unit_scales());
            let Ok(implied) = structure.implied(params) else { return };
            let movers = structure.directions.iter().filter(|direction| direction.cell.is_intercept());
            let (positions, columns): (Vec<usize>, Vec<usize>) = movers
                .filter_map(|direction| open.binary_search(&direction.param).ok().zip(direction.mean))
                .unzip();
            let design = Matrix::from_fn(implied.mean.len(), columns.len(), |i, j| {
                implied.basis[(i, columns[j])] * scales[i]
            });
            let gaps: Vec<f64> =
                (0..implied.mean.len()).map(|i| (sample.mean[i] - implied.mean[i]) * scales[i]).collect();
            normal.add_at(&positions, &positions, &design.gram());
            positions
                .iter()
                .zip(design.t_apply(&gaps))
                .for_each(|(&position, value)| right[position] += value);
        }
        (0..open.len()).for_each(|i| {
            normal[(i, i)] = if normal[(i, i)] > 0.0 { normal[(i, i)] * (1.0 + 1e-8) } else { 1.0 }
        });
        let Ok(factor) = Cholesky::new(normal) else { return };
        open.iter().zip(factor.solve(&right)).for_each(|(&param, step)| params[param] += step);
    }
}
