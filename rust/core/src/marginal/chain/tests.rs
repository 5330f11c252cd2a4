use rand::RngExt;
use serde_json::{Value, json};

use super::recursion::Wanted;
use super::*;
use crate::family::MISSING;
use crate::marginal::checks::check_mixture;
use crate::marginal::{Component, Membership, Mixture};
use crate::numeric::{Columns, random};
use crate::testing::{assert_close, random_normal};

const N_UNITS: usize = 21;

fn items(levels: &[usize], items: Vec<Value>, varying_slopes: bool) -> Value {
    json!({"levels": levels, "order": Vec::from_iter(0..items.len()), "items": items,
        "varying_dispersions": true, "varying_slopes": varying_slopes})
}

fn item(family: &str, predictors: Range<usize>) -> Value {
    json!({"family": family, "columns": [0], "predictors": predictors, "scale": 1.0})
}

/// Three states, a nominal and any Gaussian item, a random intercept, and a covariate on every move.
fn model(n_waves: Option<usize>, n_nodes: usize, n_numeric: usize) -> Chain {
    let (mover, n_sets) = (items(&[3], vec![item("nominal", 0..1)], true), n_waves.unwrap_or(1));
    let own = [item("nominal", n_numeric..n_numeric + 1), item("gaussian", 1..2)];
    let spec = json!({
        "n_states": 3, "n_waves": n_waves, "initial": mover, "n_numeric": n_numeric, "n_item_sets": n_sets,
        "transitions": vec![json!([mover, n_sets..n_sets + 1]); (n_sets - 1).max(1)],
        "items": items(&[2], own[..=n_numeric].to_vec(), false),
        "n_nodes": n_nodes, "loadings": &[6, 10][..=n_numeric],
    });
    serde_json::from_value(spec).unwrap()
}

/// Calls `test` with wide data of three waves, and with long data whose series have gaps.
fn with_each(test: impl Fn(&Paths, &[f64])) {
    let mut stream = random::stream(3, 0);
    for (n_waves, n_nodes, n_numeric) in [(Some(3), 3, 1), (None, 3, 1), (Some(3), 32, 0), (None, 16, 1)] {
        let mut bounds = vec![0];
        (0..N_UNITS).for_each(|unit| bounds.push(bounds[unit] + 1 + (unit as u32 + 2) % 3));
        let (n_rows, width) = n_waves.map_or((bounds[N_UNITS] as usize, 1), |count| (N_UNITS, count));
        let codes =
            Vec::from_iter((0..n_rows * width).map(|_| [0, 1, 1, MISSING][stream.random_range(0..4)]));
        let mut values = random_normal(n_rows, width + 1, 1).into_vec();
        values[..n_rows * width].iter_mut().step_by(5).for_each(|value| *value = f64::NAN);
        if n_waves.is_none() {
            values.extend(
                bounds
                    .windows(2)
                    .flat_map(|ends| [0.0, 1.0, 3.0].into_iter().take((ends[1] - ends[0]) as usize)),
            );
        }
        let (covariates, model) =
            (random_normal(N_UNITS, 1, 2).into_vec(), model(n_waves, n_nodes, n_numeric));
        let data = Data {
            codes: Columns::new(&codes, n_rows, width),
            values: Columns::new(&values, n_rows, values.len() / n_rows),
            bounds: n_waves.is_none().then_some(&bounds[..]),
            covariates: Columns::new(&covariates, N_UNITS, 1),
            groups: None,
        };
        let weights = Vec::from_iter((0..N_UNITS).map(|_| stream.random_range(0.5..2.0)));
        let paths = model.component(data, 1, None, Some(&weights));
        let mut params = paths.start(&mut stream);
        params.iter_mut().for_each(|value| *value += stream.random_range(0.05..0.4));
        for simplex in paths.simplices() {
            let total: f64 = params[simplex.clone()].iter().sum();
            params[simplex].iter_mut().for_each(|share| *share /= total);
        }
        test(&paths, &params);
    }
}

#[test]
fn derivatives_match_finite_differences_under_any_weights() {
    with_each(|paths, params| {
        for weights in [paths.unit_weights(), vec![2.0; N_UNITS]] {
            check_mixture(&Mixture::new(Membership::of(paths.data, 1), paths, &weights), params);
        }
    });
}

#[test]
fn the_recursions_equal_a_sum_over_all_paths() {
    with_each(|paths, params| {
        let (table, pass) =
            (paths.table(params, paths.parts.len()).unwrap(), paths.run(params, Wanted::Smoothed).unwrap());
        for unit in 0..N_UNITS {
            let steps = paths.steps(unit);
            let mut joint = vec![0.0; 3 * steps.len()];
            for (node, path) in (0..paths.model.n_nodes)
                .flat_map(|node| (0..3usize.pow(steps.len() as u32)).map(move |path| (node, path)))
            {
                let state = |step: usize| path / 3usize.pow(step as u32) % 3;
                let factors = steps.clone().enumerate().map(|(step, place)| {
                    let (from, to) = (step.checked_sub(1).map_or(0, state), state(step));
                    let slot = paths.answers[place] as usize + node;
                    table.values[paths.entry(place, from, to)]
                        * table.values[(slot, to)]
                        * table.peaks[slot].exp()
                });
                let density = paths.rule.weights[node] * factors.product::<f64>();
                (0..steps.len()).for_each(|step| joint[3 * step + state(step)] += density);
            }
            let total: f64 = joint[..3].iter().sum();
            joint.iter_mut().for_each(|share| *share /= total);
            assert_close(&[pass.logliks[unit]], &[total.ln()], 1e-12);
            assert_close(&pass.smoothed[3 * steps.start..3 * steps.end], &joint, 1e-12);
        }
    });
}

#[test]
fn series_that_begin_alike_get_the_counts_of_the_scaled_recursions() {
    let (mut stream, model, n_units) = (random::stream(4, 0), model(Some(3), 32, 0), 200);
    let codes = Vec::from_iter((0..3 * n_units).map(|_| [0, 1, 1, MISSING][stream.random_range(0..4)]));
    let values = Vec::from_iter((0..5 * n_units).map(|_| f64::from(stream.random_range(0..2u8))));
    let data = Data {
        codes: Columns::new(&codes, n_units, 3),
        values: Columns::new(&values[n_units..], n_units, 4),
        covariates: Columns::new(&values[..n_units], n_units, 1),
        ..Data::empty(n_units)
    };
    let weights = Vec::from_iter((0..n_units).map(|_| stream.random_range(0.5..2.0)));
    let paths = model.component(data, 1, None, Some(&weights));
    let table = paths.table(&paths.start(&mut stream), paths.parts.len()).unwrap();
    let shared = paths.tree.as_ref().unwrap().pass(&paths, &table, Some(&weights)).unwrap();
    let scaled = paths.scaled_pass(&table, Wanted::Counts(&weights));
    assert_close(&shared.logliks, &scaled.logliks, 1e-12);
    for state in 0..3 {
        // No part reads the counts of the blank slots.
        assert_close(&shared.counts.col(state)[32..], &scaled.counts.col(state)[32..], 1e-12);
    }
}

#[test]
fn labels_change_no_likelihood_and_are_found_again() {
    with_each(|paths, params| {
        let orders = [vec![2, 0, 1], vec![1, 0, 2], vec![1, 2, 0]];
        let moved = paths.relabelled(params, &orders[..paths.model.n_item_sets]);
        let logliks = |params: &[f64]| paths.run(params, Wanted::Logliks).unwrap().logliks;
        assert_close(&logliks(&moved), &logliks(params), 1e-12);
        assert_close(&paths.arranged(&moved, Some(params)), params, 1e-12);
        let sizes = paths.sizes(&paths.arranged(&moved, None)).unwrap();
        assert!(sizes[sizes.len() - 3..].is_sorted_by(|a, b| a >= b));
    });
}
