//! What hidden Markov and latent transition models need besides the functions of all class models.

use latentia_core::marginal::Spec;
use latentia_core::marginal::chain::Questions;
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::job::{self, Runtime};
use crate::mixture::Responses;

#[pyfunction]
fn chain_answer(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    question: &str,
    params: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (spec, question): (Spec, _) = (job::parse(spec)?, job::parse(&format!("{question:?}"))?);
    job::run(py, runtime, move |control| {
        let questions = Questions { spec: &spec, data: responses.data(), design: design.design(), control };
        questions.answer(question, &params.to_matrix())
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(chain_answer, module)?)
}
