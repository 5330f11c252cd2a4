//! A factor mixture with gaps and a covariate: its derivatives, and its classes in another order.

use super::Structural;
use crate::estimate::multistart::Multistart;
use crate::inference::Design;
use crate::marginal::checks::check_mixture;
use crate::marginal::coordinates::{Coordinates, Root};
use crate::marginal::{Data, Units};
use crate::moments::{Block, Cell, Kind, Model};
use crate::numeric::{Columns, random};
use crate::params::Constraints;
use crate::testing::random_normal;

/// Variables 0 to 2 measure the factor 4, which depends on the covariate 3. The first class gives the
/// factor its origin and its scale. The residuals of 0 and 1 covary, and differ by class.
fn block(class: usize) -> Block {
    let free = |kind, row, col, param| Cell { kind, row, col, free: Some(param), value: None };
    let fixed = |kind, row, col, value| Cell { kind, row, col, free: None, value: Some(value) };
    let mut cells = vec![free(Kind::Regression, 4, 3, 6), free(Kind::Covariance, 2, 2, 7)];
    cells.extend((0..3).flat_map(|j| [free(Kind::Loading, j, 4, j), free(Kind::Intercept, j, j, 3 + j)]));
    cells.extend(
        [(0, 0), (1, 0), (1, 1)]
            .iter()
            .zip(8 + 3 * class..)
            .map(|(at, j)| free(Kind::Covariance, at.0, at.1, j)),
    );
    cells.extend([fixed(Kind::Covariance, 3, 3, 1.3), fixed(Kind::Intercept, 3, 3, 0.2)]);
    cells.extend(match class {
        0 => [fixed(Kind::Covariance, 4, 4, 1.0), fixed(Kind::Intercept, 4, 4, 0.0)],
        _ => [free(Kind::Covariance, 4, 4, 14), free(Kind::Intercept, 4, 4, 15)],
    });
    Block {
        names: vec![String::new(); 4],
        n_variables: 5,
        covariates: vec![3],
        fixed_x: true,
        n_auxiliary: 0,
        cells,
    }
}

#[test]
fn derivatives_are_right_and_the_order_is_free() {
    let (blocks, constraints) = (vec![block(0), block(1)], Constraints::default());
    let root = |first: usize| Root { params: Vec::from_iter(first..first + 3), units: vec![1.2, 0.8] };
    let scales = Vec::from_iter((0..16).map(|j| if (8..14).contains(&j) { 1.0 } else { 0.7 }));
    let model = Structural {
        model: Model { blocks, n_free: 16, constraints, defined: Vec::new(), exploratory: None },
        coordinates: Coordinates { scales, roots: vec![root(8), root(11)] },
        spreads: vec![1.0; 4],
        exchangeable: true,
    };
    let (mut values, covariates) = (random_normal(90, 4, 1), random_normal(90, 1, 2));
    values.col_mut(0)[10..30].fill(f64::NAN);
    values.col_mut(2)[25..70].iter_mut().step_by(7).for_each(|value| *value = f64::NAN);
    values.col_mut(1)[12..18].fill(f64::NAN);
    let data = Data {
        values: Columns::new(values.as_slice(), 90, 4),
        covariates: Columns::new(covariates.as_slice(), 90, 1),
        ..Data::empty(90)
    };
    let units = Units::collapsed(&model, 2, data, &Design::default());
    let params = Vec::from_iter(random_normal(18, 1, 3).into_vec().iter().map(|noise| 0.8 + 0.15 * noise));
    check_mixture(&units.mixture(), &params);
    assert!(units.mixture().start(&mut random::stream(5, 0)).iter().all(|param| param.is_finite()));
}
