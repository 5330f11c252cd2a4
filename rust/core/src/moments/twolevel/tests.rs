use super::clusters::{Layout, Nested, Shape};
use super::likelihood::{Point, evaluate};
use super::saturated::saturate;
use super::summary::Summary;
use super::term::{ClusterScores, objective};
use crate::control::Control;
use crate::inference::Scores;
use crate::moments::{Block, Cell, Information, Kind, Model};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Columns, Matrix, dot};
use crate::testing::{assert_close, check_derivatives, finite_differences, random_normal};

/// `a`, `b` and `c` are at both levels, `x` within and `z` between; each level has a factor.
fn model() -> (Model, Vec<f64>) {
    let mut params = Vec::new();
    let mut block = |names: [&str; 4], cells: &[(Kind, usize, usize, f64)]| {
        let mut all = vec![Cell { kind: Kind::Loading, row: 1, col: 4, free: None, value: Some(1.0) }];
        let variances = (0..5).map(|j| (Kind::Covariance, j, j, 0.5 + 0.1 * j as f64));
        for (kind, row, col, value) in cells.iter().copied().chain(variances) {
            all.push(Cell { kind, row, col, free: Some(params.len()), value: None });
            params.push(value);
        }
        Block {
            names: names.map(String::from).to_vec(),
            n_variables: 5,
            covariates: Vec::new(),
            fixed_x: false,
            n_auxiliary: 0,
            cells: all,
        }
    };
    let (loading, path, mean) = (Kind::Loading, Kind::Regression, Kind::Intercept);
    let within = [(loading, 0, 4, 0.8), (loading, 2, 4, 1.2), (path, 4, 3, 0.4), (mean, 3, 3, 0.3)];
    let between = [
        (loading, 2, 4, 0.7),
        (path, 4, 0, -0.5),
        (Kind::Covariance, 3, 1, 0.1),
        (mean, 0, 0, 0.2),
        (mean, 2, 2, -0.4),
    ];
    let mut blocks = vec![block(["a", "b", "c", "x"], &within), block(["z", "c", "a", "b"], &between)];
    // One loading is equal across the levels.
    blocks[1].cells.push(Cell { kind: loading, row: 3, col: 4, free: Some(0), value: None });
    (
        Model {
            blocks,
            n_free: params.len(),
            constraints: Default::default(),
            defined: Vec::new(),
            exploratory: None,
        },
        params,
    )
}

/// Clusters of 1 to 3 rows, enough of each size to be pooled, with values below `cut` missing.
fn data(cut: f64) -> (Matrix, Vec<u32>) {
    let cluster: Vec<u32> = (0..90).flat_map(|code| vec![code; 1 + code as usize % 3]).collect();
    let (rows, shared) = (random_normal(cluster.len(), 5, 1), random_normal(90, 5, 2));
    let value = |i: usize, j: usize| {
        let (own, common) = (rows[(i, j)], shared[(cluster[i] as usize, j)]);
        Some(if j == 4 { common } else { own + 0.2 * common })
            .filter(|value| *value > cut)
            .unwrap_or(f64::NAN)
    };
    (Matrix::from_fn(cluster.len(), 5, value), cluster)
}

fn reduce(model: &Model, data: &Matrix, cluster: &[u32]) -> (Vec<Shape>, Summary) {
    let nested =
        Nested { data: Columns::new(data.as_slice(), data.rows(), 5), offsets: &[0, data.rows()], cluster };
    let layout = Layout::new(&model.blocks).centred_on(&nested, 0);
    let clusters =
        Vec::from_iter(nested.members(0).iter().map(|rows| Shape::of_cluster(&nested.data, &layout, rows)));
    let summary = Summary::new(layout, clusters.iter()).unwrap();
    (clusters, summary)
}

/// The mean and covariance matrix of one cluster's observed values, and those values.
fn plain(
    summary: &Summary,
    model: &Model,
    params: &[f64],
    data: &Matrix,
    rows: &[usize],
) -> (Vec<f64>, Matrix, Vec<f64>) {
    let (_, states) = objective(model, std::slice::from_ref(summary)).at(params).unwrap();
    let [within, between] = &states[0].1.implied;
    let mut cells =
        Vec::from_iter(rows.iter().flat_map(|&row| (0..4).map(move |j| (row, j))).chain([(rows[0], 4)]));
    cells.retain(|&cell| !data[cell].is_nan());
    let upper = |j: usize| summary.layout.columns.iter().position(|&column| column == j);
    let mean = cells
        .iter()
        .map(|&(_, j)| within.mean.get(j).unwrap_or(&0.0) + upper(j).map_or(0.0, |j| between.mean[j]));
    let cov = Matrix::from_fn(cells.len(), cells.len(), |a, b| {
        let ((i, j), (k, l)) = (cells[a], cells[b]);
        let own = if i == k && j.max(l) < 4 { within.cov[(j, l)] } else { 0.0 };
        own + upper(j).zip(upper(l)).map_or(0.0, |pair| between.cov[pair])
    });
    (mean.collect(), cov, cells.iter().map(|&cell| data[cell]).collect())
}

#[test]
fn value_scores_and_information_are_those_of_the_joint_normal() {
    for cut in [f64::MIN, -0.7] {
        let ((model, params), (data, cluster)) = (model(), data(cut));
        let (clusters, summary) = reduce(&model, &data, &cluster);
        let function = objective(&model, std::slice::from_ref(&summary));
        check_derivatives(&function, &params);
        let (_, states) = function.at(&params).unwrap();
        let scores =
            ClusterScores { objective: &function, states: &states, clusters: &[clusters] }.scores(0..90);
        let (mut total, mut expected) = (0.0, Matrix::zeros(params.len(), params.len()));
        for code in 0..90 {
            let rows = Vec::from_iter((0..cluster.len()).filter(|&row| cluster[row] as usize == code));
            let at = |params: &[f64]| plain(&summary, &model, params, &data, &rows);
            let loglik = |params: &[f64]| {
                let (mean, cov, values) = at(params);
                let factor = Cholesky::new(cov).unwrap();
                let white =
                    factor.whiten(&Vec::from_iter(values.iter().zip(mean).map(|(value, mean)| value - mean)));
                vec![-0.5 * (factor.log_det() + dot(&white, &white) + values.len() as f64 * LN_2PI)]
            };
            total += loglik(&params)[0];
            assert_close(
                scores.scores(code..code + 1).as_slice(),
                finite_differences(&params, loglik).as_slice(),
                1e-6,
            );
            let whitener = Cholesky::new(at(&params).1).unwrap().whitener();
            let whitened = |params: &[f64]| {
                let (mean, cov, _) = at(params);
                [whitener.apply(&mean), whitener.transpose().sandwich(&cov).scaled(0.5_f64.sqrt()).into_vec()]
                    .concat()
            };
            expected = expected.plus(1.0, &finite_differences(&params, whitened).gram());
        }
        assert_close(&[-states[0].0], &[total], 1e-12);
        assert_close(
            function.information(Information::Expected, &states).as_slice(),
            expected.as_slice(),
            1e-6,
        );
    }
}

#[test]
fn the_unrestricted_maximum_meets_the_conditions_of_its_boundary() {
    for cut in [f64::MIN, -1.0] {
        let (data, cluster) = data(cut);
        let (_, summary) = reduce(&model().0, &data, &cluster);
        let found = saturate(&summary, &summary.crude_moments(), &Control::default()).unwrap();
        assert!(found.converged && found.on_boundary);
        let [within, between] = &found.levels;
        let point =
            Point::new(&summary.layout, [&within.cov, &between.cov], [&within.mean, &between.mean]).unwrap();
        let (_, [lower, upper]) = evaluate(&summary.layout, &summary.shapes, &point).unwrap();
        let vanishing =
            [lower.cov.into_vec(), lower.mean, upper.mean, upper.cov.dot(&between.cov).into_vec()].concat();
        assert_close(&vanishing, &vec![0.0; vanishing.len()], 1e-3);
        assert!(upper.cov.eigen().unwrap().0[0] > -1e-3 && between.cov.eigen().unwrap().0[0] > -1e-12);
    }
}
