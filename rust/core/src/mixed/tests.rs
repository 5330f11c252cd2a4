use serde_json::{Value, json};

use super::*;
use crate::likelihood::checks::check_likelihood;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Columns, add_scaled, dot};
use crate::regression::optional;
use crate::testing::{assert_close, finite_differences, random_normal};

const N: usize = 24;
const WEIGHTS: [f64; 3] = [0.5, 2.0, 1.0];

/// Three units. The second factor is nested in the first, and the third is crossed with both.
struct Sample {
    floats: Vec<(&'static str, Matrix)>,
    levels: Vec<u32>,
    is_nested: bool,
}

impl Sample {
    fn new(factors: &[usize], n_slots: usize, outcome: impl Fn(f64) -> f64) -> Self {
        let level = |factor: usize, row: u32| [row / 8, row / 4 + u32::from(row > 0), row % 5][factor];
        let noise = |cols: usize, seed: u64| random_normal(N, cols, seed).scaled(0.6);
        let values = Matrix::from_fn(N, 1, |i, _| outcome(noise(1, 1)[(i, 0)]));
        let floats = vec![
            ("outcome", values),
            ("mean", noise(2, 2)),
            ("zero", noise(1, 7)),
            ("random", noise(n_slots, 3)),
            ("dispersion", noise(1, 4)),
            ("between", noise(1, 5)),
            ("mean_offset", noise(1, 6)),
            ("dispersion_offset", noise(1, 8)),
            ("weights", Matrix::from_fn(N, 1, |i, _| 1.0 + (i % 4) as f64 / 3.0)),
            ("series", Matrix::from_fn(N, 2, |i, j| [i / 4, [0, 1, 3, 4][i % 4]][j] as f64)),
        ];
        let levels =
            factors.iter().flat_map(|&factor| (0..N as u32).map(move |row| level(factor, row))).collect();
        Self { floats, levels, is_nested: !factors.contains(&2) }
    }

    fn arrays(&self) -> Arrays<'_> {
        let mut data = Arrays::default();
        data.floats.extend(
            self.floats.iter().map(|(name, table)| (*name, Columns::new(table.as_slice(), N, table.cols()))),
        );
        data.labels.insert("levels", Columns::new(&self.levels, N, self.levels.len() / N));
        data.labels.extend(self.is_nested.then(|| ("bounds", Columns::new(&[0, 8, 16, 24], 4, 1))));
        data
    }
}

fn model(response: &Value, effects: &Value, engine: Value) -> Mixed {
    let n_levels = if ["ordinal", "nominal"].contains(&response["family"].as_str().unwrap()) { 3 } else { 0 };
    let (regression, mut effects) =
        (json!({"response": response, "n_levels": n_levels, "scale": 1.0}), effects.clone());
    effects["basis"] = json!([]);
    serde_json::from_value(json!({"regression": regression, "effects": effects, "engine": engine})).unwrap()
}

fn normal(effects: &Value, reml: bool, residual: Value) -> Mixed {
    let spec =
        json!({"unit": 0.9, "reml": reml.then_some(0.0), "residual": residual, "satterthwaite": false});
    model(&json!({"family": "gaussian"}), effects, json!({"normal": spec}))
}

fn two_factors() -> Value {
    json!({"factors": [0, 0, 1, 1], "arguments": [0, 0, 0, 0], "blocks": [2, 1, 1]})
}

fn some_params(size: usize) -> Vec<f64> {
    (0..size).map(|j| [0.3, -0.2, 0.7, 0.4, 0.5][j % 5] + 0.02 * j as f64).collect()
}

/// Leaves out the information of a normal model, which is not the Hessian.
struct FirstOrder<'a>(Box<dyn Likelihood + 'a>);

impl Likelihood for FirstOrder<'_> {
    fn n_units(&self) -> usize {
        self.0.n_units()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> crate::error::Feasible<f64> {
        self.0.evaluate(params, gradient)
    }

    fn log_densities(&self, params: &[f64]) -> crate::error::Feasible<Vec<f64>> {
        self.0.log_densities(params)
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> crate::error::Feasible<crate::likelihood::UnitScores<'a>> {
        self.0.scores(params)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.0.start(index, stream)
    }
}

#[test]
fn the_linear_model_is_the_dense_normal_density() {
    for factors in [[0, 1], [1, 2]] {
        let (sample, params) = (Sample::new(&factors, 4, |value| value), some_params(8));
        let (data, model) = (sample.arrays(), normal(&two_factors(), false, Value::Null));
        let (random, root) = (data.floats("random").unwrap(), model.effects.root(&params[2..]));
        let (effects, offsets) = (root.dot_t(&root), optional(&data, "dispersion_offset").unwrap());
        let covariance = Matrix::from_fn(N, N, |i, j| {
            let shared = |&at: &usize| sample.levels[at % 4 / 2 * N + i] == sample.levels[at % 4 / 2 * N + j];
            let term = |at: usize| random.col(at % 4)[i] * effects.as_slice()[at] * random.col(at / 4)[j];
            (0..16).filter(shared).map(term).sum::<f64>()
                + f64::from(i == j) * (2.0 * (params[2] + offsets[i])).exp()
        });
        let (factor, mut rest) =
            (Cholesky::new(covariance).unwrap(), optional(&data, "outcome").unwrap().to_vec());
        add_scaled(&mut rest, -1.0, optional(&data, "mean_offset").unwrap());
        (0..2).for_each(|j| add_scaled(&mut rest, -params[j], data.floats("mean").unwrap().col(j)));
        let expected = -0.5 * (N as f64 * LN_2PI + factor.log_det() + dot(&rest, &factor.solve(&rest)));
        assert_close(
            &[model.bind(&data, None).unwrap().evaluate(&params, &mut [0.0; 8]).unwrap()],
            &[expected],
            1e-11,
        );
    }
}

#[test]
fn the_lanes_of_the_sampler_agree_with_the_sparse_factor() {
    let effects = json!({"factors": [0, 0, 0], "arguments": [0, 0, 0], "blocks": [2, 1]});
    let (sample, params) = (Sample::new(&[0], 3, |value| value), some_params(7));
    let (data, model) = (sample.arrays(), normal(&effects, false, Value::Null));
    let mut likelihood = model.bind(&data, Some(&WEIGHTS)).unwrap();
    let all = |likelihood: &dyn Likelihood| {
        let mut found = vec![0.0; 7];
        let loglik = likelihood.evaluate(&params, &mut found).unwrap();
        [found, vec![loglik], likelihood.log_densities(&params).unwrap()].concat()
    };
    let expected = all(&*likelihood);
    likelihood.expect_many_calls();
    assert_close(&all(&*likelihood), &expected, 1e-11);
}

#[test]
fn normal_models_have_their_gradients() {
    let forms = [(Value::Null, 1), (json!("independent"), 1), (json!({"ar1": {"start": 0.3}}), 2)];
    for (residual, size) in forms.into_iter().chain([(json!({"unstructured": {"n_visits": 5}}), 15)]) {
        let (sample, params) = (Sample::new(&[0, 1], 4, |value| value), some_params(7 + size));
        let model = normal(&two_factors(), false, residual.clone());
        check_likelihood(
            &FirstOrder(model.bind(&sample.arrays(), Some(&WEIGHTS)).unwrap()),
            &params,
            Some(&WEIGHTS),
        );
        let model = normal(&two_factors(), true, residual);
        let (restricted, mut gradient) =
            (model.bind(&sample.arrays(), Some(&WEIGHTS)).unwrap(), params.clone());
        let numerical =
            finite_differences(&params, |params| vec![restricted.evaluate(params, &mut gradient).unwrap()]);
        restricted.evaluate(&params, &mut gradient).unwrap();
        assert_close(&gradient, numerical.as_slice(), 1e-5);
        assert_close(&restricted.scores(&params).unwrap()(0..3).t_apply(&WEIGHTS), &gradient, 1e-8);
    }
}

#[test]
fn generalized_models_have_their_gradients() {
    let cases = [
        (json!({"family": "negative_binomial", "zeros": "inflated"}), [0, 1, 2]),
        (json!({"family": "gamma", "zeros": "hurdle"}), [0, 0, 2]),
        (json!({"family": "ordinal"}), [0; 3]),
        (json!({"family": "nominal"}), [0, 1, 1]),
    ];
    for (response, arguments) in cases {
        for (factors, n_quad) in [(&[0][..], 3), (&[0], 2), (&[0, 1], 1), (&[1, 2], 1)] {
            let sample = Sample::new(factors, 3, |value| (2.0 * value + 1.0).round().clamp(0.0, 2.0));
            let blocks = if factors.len() == 1 { vec![3] } else { vec![2, 1] };
            let effects =
                json!({"factors": [0, 0, factors.len() - 1], "arguments": arguments, "blocks": blocks});
            let model = model(&response, &effects, json!({"general": {"n_quad": n_quad}}));
            let (mut params, weights) =
                (some_params(5 + model.effects.n_params()), sample.is_nested.then_some(&WEIGHTS[..]));
            params.swap(2, 3);
            check_likelihood(&*model.bind(&sample.arrays(), weights).unwrap(), &params, weights);
        }
    }
}
