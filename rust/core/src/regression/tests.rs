use serde_json::json;

use super::*;
use crate::likelihood::checks::check_likelihood;
use crate::numeric::Columns;
use crate::testing::random_normal;

#[test]
fn every_kind_of_argument_has_its_derivatives() {
    const N: usize = 600;
    let design = random_normal(N, 3, 1).scaled(0.3);
    let counts = Vec::from_iter((0..N).map(|i| (i * 7 % 4) as f64));
    let weights = Vec::from_iter((0..N).map(|i| 0.1 + (i % 3) as f64 / 9.0));
    let mut data = Arrays::default();
    for name in ["mean", "dispersion", "zero"] {
        data.floats.insert(name, Columns::new(design.as_slice(), N, 3).first(2));
    }
    for (name, column) in [("outcome", &counts[..]), ("mean_offset", design.col(2)), ("weights", &weights)] {
        data.floats.insert(name, Columns::new(column, N, 1));
    }
    let power = json!({"origin": 5.0, "reference": 1.2});
    for (response, n_levels, power, n_params) in [
        (json!({"family": "gaussian", "left": 0.0, "right": 3.0}), 0, power, 5),
        (json!({"family": "poisson", "zeros": "inflated"}), 0, Value::Null, 4),
        (json!({"family": "negative_binomial", "zeros": "hurdle"}), 0, Value::Null, 6),
        (json!({"family": "ordinal", "link": "probit"}), 4, Value::Null, 5),
        (json!({"family": "nominal"}), 4, Value::Null, 6),
    ] {
        let model = json!({"response": response, "n_levels": n_levels, "scale": 2.0, "power": power});
        let model: Regression = serde_json::from_value(model).unwrap();
        let params = &[0.3, -0.6, -0.4, 0.2, 0.7, 0.1][..n_params];
        check_likelihood(&*model.bind(&data, Some(&weights)).unwrap(), params, Some(&weights));
    }
}
