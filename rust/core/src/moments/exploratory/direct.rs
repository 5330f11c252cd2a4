//! A factor analysis of one covariance matrix, without an information matrix of all parameters.
//!
//! Under ML, with `K = ΛΦ`, `W = Σ⁻¹`, `B = WK(KᵀWK)⁻¹`, `Q = I − ½KBᵀ` and `M = W − WKBᵀ`, a change
//! `dS` in the sample moves the estimates, for fixed `Φ`, by
//!
//! ```text
//! dψ = (M ∘ M)⁻¹ diag(M dS M)      dΛ = Q (dS − dΨ) B
//! ```
//!
//! `M dS M` and `dS B` are uncorrelated under normality, which gives the covariance matrix in closed
//! form (Lawley and Maxwell, 1971). It is then projected along the rotations onto their conditions.

use super::{Exploratory, Extraction, Set};
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::moments::continuous::Fit;
use crate::moments::estimates::{BlockEstimates, Estimates, Table};
use crate::moments::options::{Errors, Options};
use crate::moments::prepared::Prepared;
use crate::moments::statistic::Test;
use crate::moments::{Block, Cell, Model};
use crate::numeric::{Cholesky, Matrix};

/// `None` if the model needs the general engine, which can also name what is not identified.
pub fn fit(model: &Model, prepared: &Prepared, options: &Options, control: &Control) -> Result<Option<Fit>> {
    let Some(Exploratory { sets, extraction: Some(extraction) }) = &model.exploratory else {
        return Ok(None);
    };
    let (set, block, sample) = (&sets[0], &model.blocks[0], &prepared.samples[0]);
    let factors = set.extract(*extraction, sample, options.settings, control)?;
    let is_likelihood = *extraction == Extraction::Likelihood;
    if factors.rank < set.size() {
        let message =
            format!("these correlations hold only {} factors: a further one has no variance.", factors.rank);
        return if is_likelihood { Ok(None) } else { Err(Error::Model(message)) };
    }
    let mut params = vec![0.0; model.n_free];
    set.place(&factors, model, sample, &mut params);
    for cell in block.cells.iter().filter(|cell| cell.is_intercept()) {
        cell.free.iter().for_each(|&param| params[param] = sample.mean[cell.row]);
    }
    set.rotate(model, &mut params, None, control)?;
    let Table { values, mut rams, .. } = Table::new(model, &params)?;
    let (ram, held) = (rams.remove(0), model.constraints.held(&params));
    let covariance = if is_likelihood {
        let cov = ram.cov.select(&set.items, &set.items);
        match covariance(set, model, &params, &cov, sample.count, options.se == Errors::Standard) {
            Ok(covariance) => covariance,
            Err(_) => return Ok(None),
        }
    } else {
        None
    };
    let covariance =
        covariance.unwrap_or_else(|| Matrix::from_fn(model.n_free, model.n_free, |_, _| f64::NAN));
    let error =
        |param: usize| if held.contains(&param) { f64::NAN } else { covariance[(param, param)].sqrt() };
    let (size, n_equalities) = (set.items.len(), set.rotation.pairs(set.size()).count());
    let misfit = if is_likelihood { factors.minimum.value } else { f64::NAN };
    let log_det = Cholesky::new(sample.cov.clone().rescaled(&sample.cov.unit_scales()))?.log_det();
    let saturated_loglik = is_likelihood.then(|| prepared.saturated_loglik(model)).transpose()?;
    let df = (block.n_moments() + n_equalities) as i64 - model.n_free as i64;
    Ok(Some(Fit {
        estimates: Estimates {
            se: block.cells.iter().map(|cell| cell.free.map_or(0.0, error)).collect(),
            blocks: vec![BlockEstimates {
                cov: ram.cov,
                mean: [sample.mean.clone(), vec![0.0; set.size()]].concat(),
                indefinite: Vec::new(),
                explosive: false,
            }],
            unidentified: Vec::new(),
            binding: Vec::new(),
            iterations: factors.minimum.iterations,
            converged: factors.minimum.converged,
            params,
            values,
            covariance,
            held,
            n_equalities,
        },
        test: Test::new([misfit].into_iter(), 1.0, df),
        baseline: Test::new([-0.5 * sample.count * log_det].into_iter(), 1.0, (size * (size - 1) / 2) as i64),
        samples: prepared.samples.clone(),
        coverage: prepared.coverage.clone(),
        saturated: prepared.saturated,
        loglik: saturated_loglik.map(|saturated| saturated - misfit),
        saturated_loglik,
        sensitivity: None,
        draws: None,
    }))
}

/// The inverse of the expected information, if `wanted`. Fails if the uniquenesses are not
/// identified or, if `wanted`, the rotation.
fn covariance(
    set: &Set,
    model: &Model,
    params: &[f64],
    cov: &Matrix,
    count: f64,
    wanted: bool,
) -> Feasible<Option<Matrix>> {
    let (block, size) = (&model.blocks[0], cov.rows());
    let precision = Cholesky::new(cov.clone())?.inverse();
    let structure = set.loadings(params).dot(&set.covariance(0, params));
    let pulled = precision.dot(&structure);
    let inner = Cholesky::new(structure.t_dot(&pulled))?.inverse();
    let weights = pulled.dot(&inner);
    let residual = precision.plus(-1.0, &pulled.dot_t(&weights));
    let free =
        cells(block, |cell| cell.is_variance()).filter(|&(_, param)| params[param] > 0.0).collect::<Vec<_>>();
    let information = Matrix::from_fn(free.len(), free.len(), |a, b| {
        0.5 * count * residual[(free[a].0, free[b].0)].powi(2)
    });
    let root = Cholesky::with_margin(information, 1e-9)?.whitener();
    if !wanted {
        return Ok(None);
    }
    let half = Matrix::identity(size).plus(-0.5, &structure.dot_t(&weights));
    let loadings = || (0..size).flat_map(|i| (0..set.size()).map(move |r| (i, r, set.outgoing[i][r])));
    let mut slopes = Matrix::zeros(params.len(), free.len());
    for (a, &(item, param)) in free.iter().enumerate() {
        slopes[(param, a)] = 1.0;
        loadings().for_each(|(i, r, param)| slopes[(param, a)] = -half[(i, item)] * weights[(item, r)]);
    }
    let (spread, mut result) = (slopes.dot_t(&root), Matrix::zeros(params.len(), params.len()));
    result.add_lower(1.0, spread.view(), spread.view());
    let (among, across) = (half.dot(cov).dot_t(&half), half.dot(&structure).dot(&inner));
    let mut result = result.mirrored();
    for r in 0..set.size() {
        for (j, s, second) in loadings() {
            for (i, list) in set.outgoing.iter().enumerate() {
                result[(list[r], second)] +=
                    (inner[(r, s)] * among[(i, j)] + across[(i, s)] * across[(j, r)]) / count;
            }
        }
    }
    let means: Vec<_> = cells(block, |cell| cell.is_intercept()).collect();
    for &(j, second) in &means {
        means.iter().for_each(|&(i, first)| result[(first, second)] = cov[(i, j)] / count);
    }
    project(result, &set.orbit(params), &set.normals(model, params)?).map(Some)
}

/// The variable and parameter of each free cell of one kind.
fn cells(block: &Block, keep: fn(&Cell) -> bool) -> impl Iterator<Item = (usize, usize)> {
    block.cells.iter().filter(move |cell| keep(cell)).filter_map(|cell| Some((cell.row, cell.free?)))
}

/// `P V Pᵀ` with `P = I − G (NᵀG)⁻¹ Nᵀ`, for the directions `G` and the normals `N`.
fn project(mut covariance: Matrix, orbit: &[Vec<f64>], normals: &[Vec<f64>]) -> Feasible<Matrix> {
    if orbit.is_empty() {
        return Ok(covariance);
    }
    let [orbit, normals] = [orbit, normals].map(|columns| Matrix::from_columns(covariance.rows(), columns));
    let crossed = normals.t_dot(&orbit);
    let regular = |inverse: &Matrix| inverse.inner(inverse) * crossed.inner(&crossed) < 1e16;
    let shift = orbit.dot(&crossed.inverse().filter(regular).ok_or(Infeasible::NotFinite)?);
    let pulled = covariance.dot(&normals);
    let rest = shift.dot(&normals.t_dot(&pulled)).scaled(0.5).plus(-1.0, &pulled);
    covariance.add_lower(1.0, shift.view(), rest.view());
    covariance.add_lower(1.0, rest.view(), shift.view());
    Ok(covariance.mirrored())
}
