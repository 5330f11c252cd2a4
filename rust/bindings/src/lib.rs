//! The `latentia._core` module: arrays in, arrays out. It holds no statistics.

mod alignment;
mod arrays;
mod bayes;
mod chain;
mod distributions;
mod export;
mod job;
mod likelihood;
mod mixture;
mod ordinal;
mod profiles;
mod scale;
mod sem;
mod simulation;
mod structural;
mod study;
mod toolbox;
mod twolevel;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(arrays::matrix_product, module)?)?;
    alignment::register(module)?;
    bayes::register(module)?;
    chain::register(module)?;
    distributions::register(module)?;
    likelihood::register(module)?;
    mixture::register(module)?;
    profiles::register(module)?;
    ordinal::register(module)?;
    scale::register(module)?;
    sem::register(module)?;
    simulation::register(module)?;
    structural::register(module)?;
    study::register(module)?;
    twolevel::register(module)?;
    toolbox::register(module)?;
    Ok(())
}
