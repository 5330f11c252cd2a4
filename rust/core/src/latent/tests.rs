use serde_json::{Value, json};

use super::{Engine, Latent};
use crate::control::Control;
use crate::likelihood::checks::check_likelihood;
use crate::likelihood::{Arrays, Likelihood, Model};
use crate::numeric::Columns;
use crate::testing::{assert_close, random_normal};

const N: usize = 30;

/// Numbers the parameters as the cells are written.
#[derive(Default)]
struct Builder {
    start: Vec<f64>,
    items: Vec<Value>,
}

impl Builder {
    fn free(&mut self, value: f64) -> Value {
        self.start.push(value);
        json!({"scaled": [self.start.len() - 1, 1.0, 0.0]})
    }

    fn variance(&mut self, log: f64) -> Value {
        self.start.push(log);
        json!({"formula": [{"param": self.start.len() - 1}, {"unary": ["exp", 0]}]})
    }

    /// Its column is its position among the items, after two for other variables if it has no levels.
    fn item(&mut self, kind: Value, levels: usize, inputs: &[usize], own: &[f64]) {
        let n_slopes = inputs.len() * if kind["family"]["family"] == "nominal" { levels - 1 } else { 1 };
        let values = Vec::from_iter((0..n_slopes).map(|j| 0.9 - 0.25 * j as f64).chain(own.iter().copied()));
        let cells = Vec::from_iter(values.into_iter().map(|value| self.free(value)));
        let column = self.items.len() + if levels == 0 { 2 } else { 0 };
        self.items.push(
            json!({"kind": kind, "column": column, "levels": levels, "inputs": inputs, "cells": cells}),
        );
    }

    fn every_item_type(&mut self, inputs: [&[usize]; 5]) {
        self.item(json!({"family": {"family": "ordinal"}}), 4, inputs[0], &[-1.0, 0.1, 0.9]);
        self.item(json!({"guessing": "logit"}), 2, inputs[1], &[0.3, 0.15]);
        self.item(json!("adjacent"), 3, inputs[2], &[0.2, -0.4]);
        self.item(json!({"family": {"family": "nominal"}}), 3, &[&[0], inputs[3]].concat(), &[]);
        self.item(json!({"family": {"family": "ordinal", "link": "probit"}}), 2, inputs[4], &[0.3]);
    }

    fn finish(self, variables: Value, paths: Value, covariances: Value) -> Latent {
        let group =
            json!({"variables": variables, "paths": paths, "covariances": covariances, "items": self.items});
        serde_json::from_value(json!({"groups": [group, group], "start": self.start})).unwrap()
    }
}

/// Checks the derivatives on rows drawn from the model, and returns the log densities and moments.
fn check(model: &Latent) -> (Vec<f64>, Vec<f64>) {
    let (group, control) = (&model.groups[0], Control::default());
    let (mut codes, mut values) =
        (vec![0; N * group.items.len()], random_normal(N, 3 + group.items.len(), 1).into_vec());
    let labels = Vec::from_iter((0..N as u32).map(|row| row % 2));
    fn arrays<'a>(codes: &'a [u8], values: &'a [f64], labels: &'a [u32]) -> Arrays<'a> {
        Arrays {
            codes: [("codes", Columns::new(codes, N, codes.len() / N))].into(),
            floats: [("values", Columns::new(values, N, values.len() / N))].into(),
            labels: [("groups", Columns::new(labels, N, 1))].into(),
        }
    }
    let draws = model
        .answer(json!({"simulate": 3}), &arrays(&codes, &values, &labels), &model.start, &control)
        .unwrap();
    for (j, item) in group.items.iter().enumerate() {
        for (row, &drawn) in draws["draws"].col(group.variables.len() + j).iter().enumerate() {
            let is_gap = (row + 2 * j) % 7 == 0;
            match item.levels {
                0 => values[item.column * N + row] = if is_gap { f64::NAN } else { drawn },
                _ => codes[item.column * N + row] = if is_gap { 255 } else { drawn as u8 },
            }
        }
    }
    (0..N).step_by(4).for_each(|row| values[N + row] = f64::NAN);
    let (data, weights) =
        (arrays(&codes, &values, &labels), Vec::from_iter((0..N).map(|row| (row % 4) as f64 / 2.0)));
    let mut engine = Engine::new(model, &data, Some(&weights)).unwrap();
    while engine.settle(&model.start, &control).unwrap() {}
    if engine
        .settled
        .as_ref()
        .is_some_and(|settled| settled.1.is_grid() || settled.1.adaptive_dimensions() < 3)
    {
        check_likelihood(&engine, &model.start, Some(&weights));
    }
    (engine.log_densities(&model.start).unwrap(), engine.moments(&model.start, &control).unwrap().into_vec())
}

fn check_both_kernels(model: Latent, tolerance: f64) {
    let (grid, adaptive) = (check(&model), check(&Latent { is_adaptive: true, ..model }));
    assert_close(&grid.0, &adaptive.0, tolerance);
    assert_close(&grid.1, &adaptive.1, 10.0 * tolerance);
}

#[test]
fn one_factor_with_every_item_type() {
    let mut model = Builder::default();
    model.every_item_type([&[1]; 5]);
    let (mean, variance) = (model.free(0.2), model.variance(0.3));
    check_both_kernels(
        model.finish(json!(["one", "latent"]), json!([[1, 0, mean]]), json!([[1, 1, variance]])),
        1e-5,
    );
}

#[test]
fn two_factors_in_simple_structure() {
    let mut model = Builder::default();
    model.every_item_type([&[1], &[1], &[2], &[2], &[2]]);
    let paths = json!([[1, 0, model.free(0.2)], [2, 1, model.free(0.5)]]);
    let covariances = json!([[1, 1, model.variance(0.1)], [2, 2, model.variance(-0.3)]]);
    check_both_kernels(model.finish(json!(["one", "latent", "latent"]), paths, covariances), 1e-4);
}

#[test]
fn a_bifactor_model_equals_the_lattice() {
    let mut model = Builder::default();
    model.every_item_type([&[1, 2], &[1, 2], &[1, 3], &[1, 4], &[1, 5]]);
    let covariances = Vec::from_iter((1..6).map(|j| json!([j, j, model.variance(-0.1)])));
    let (variables, paths) =
        (json!(["one", "latent", "latent", "latent", "latent", "latent"]), json!([[3, 0, model.free(0.3)]]));
    check_both_kernels(model.finish(variables, paths, json!(covariances)), 0.02);
}

#[test]
fn normal_variables_covariates_a_product_and_counts() {
    let mut model = Builder::default();
    model.item(json!({"family": {"family": "negative_binomial"}}), 0, &[0, 3], &[-0.5]);
    model.item(json!({"family": {"family": "gaussian", "left": 0.5}}), 0, &[0, 1, 2], &[0.1]);
    let variables = json!(["one", {"given": 0}, {"normal": 1}, "latent", "latent", {"product": [1, 3]}]);
    let paths = [(3, 1), (4, 3), (4, 5), (2, 4), (2, 0)].map(|(to, from)| json!([to, from, model.free(0.4)]));
    let mut covariances = [2, 3, 4].map(|j| json!([j, j, model.variance(-0.4)])).to_vec();
    covariances.push(json!([2, 4, model.free(0.1)]));
    check(&model.finish(variables, json!(paths), json!(covariances)));
}
