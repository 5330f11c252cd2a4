//! Reference distributions, so that a fit need not import SciPy.

use latentia_core::numeric::distributions as core;
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::export::Export;

macro_rules! scalar_functions {
    ($($name:ident($($argument:ident),*)),*) => {
        $(#[pyfunction]
        fn $name($($argument: f64),*) -> f64 {
            core::$name($($argument),*)
        })*

        pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_function(wrap_pyfunction!($name, module)?)?;)*
            module.add_function(wrap_pyfunction!(normal_quantiles, module)?)?;
            module.add_function(wrap_pyfunction!(normal_cdf, module)?)
        }
    };
}

scalar_functions!(
    normal_quantile(probability),
    t_quantile(probability, df),
    chisq_sf(x, df),
    f_sf(x, df1, df2),
    f_quantile(probability, df1, df2),
    noncentral_chisq_cdf(x, df, noncentrality),
    noncentrality(x, df, probability)
);

#[pyfunction]
fn normal_cdf(py: Python<'_>, values: Array<f64>) -> PyResult<Py<PyAny>> {
    values.as_slice().iter().map(|&x| core::normal_cdf(x)).collect::<Vec<_>>().export(py)
}

#[pyfunction]
fn normal_quantiles(py: Python<'_>, probabilities: Array<f64>) -> PyResult<Py<PyAny>> {
    probabilities.as_slice().iter().map(|&p| core::normal_quantile(p)).collect::<Vec<_>>().export(py)
}
