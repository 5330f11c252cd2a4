//! Bayesian estimation, for each engine.

use latentia_core::bayes::{Job, Marginal, Plan, Task, diagnostics};
use latentia_core::marginal::{self, Spec};
use latentia_core::moments::estimates::BlockEstimates;
use latentia_core::moments::options::Options;
use latentia_core::moments::{self, Model, twolevel};
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::job::{Runtime, parse, run};
use crate::likelihood::Posed;
use crate::mixture::Responses;
use crate::sem::Sample;
use crate::twolevel::nested;

/// A compiled model with its data.
#[derive(FromPyObject)]
enum Engine {
    Likelihood(Posed),
    /// The model, its options, its sample, and whether it has two levels.
    Moments(String, String, Sample, bool),
    Mixture(String, Responses, DesignArrays),
}

/// `request` is the JSON of a plan, a task and a seed.
#[pyfunction]
fn bayes_run(
    py: Python<'_>,
    engine: Engine,
    request: &str,
    draws: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let ((plan, task, seed), draws): ((Plan, Task, u64), _) = (parse(request)?, draws.to_matrix());
    match engine {
        Engine::Likelihood(posed) => posed.run(py, runtime, move |problem| {
            let weights = problem.design.weights();
            let mut likelihood = problem.at(&plan.estimate, weights.as_deref())?;
            likelihood.expect_many_calls();
            let job = Job { plan: &plan, task, draws: &draws, seed, control: problem.control };
            job.run(&Marginal { problem: &problem, likelihood: &*likelihood })
        }),
        Engine::Moments(model, options, sample, has_levels) => {
            let (model, options): (Model, Options) = (parse(&model)?, parse(&options)?);
            run(py, runtime, move |control| {
                let job = Job { plan: &plan, task, draws: &draws, seed, control };
                if has_levels {
                    twolevel::target::run(&model, &nested(&sample), &options.places, &job)
                } else {
                    moments::target::run(&model, &sample.source(), &options, &job)
                }
            })
        }
        Engine::Mixture(spec, responses, design) => {
            let spec: Spec = parse(&spec)?;
            run(py, runtime, move |control| {
                let job = Job { plan: &plan, task, draws: &draws, seed, control };
                spec.run(marginal::target::Sample {
                    data: responses.data(),
                    design: design.design(),
                    job: &job,
                })
            })
        }
    }
}

#[pyfunction]
fn bayes_diagnostics(
    py: Python<'_>,
    draws: Array<f64>,
    n_chains: usize,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    run(py, runtime, move |control| diagnostics::diagnose(&draws.to_matrix(), n_chains, control))
}

#[pyfunction]
fn mixture_supports(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = parse(spec)?;
    run(py, runtime, move |_| Ok(spec.run(marginal::target::Supports(responses.data()))))
}

/// `Likelihood::facts` at each column of `draws`.
#[pyfunction]
fn likelihood_facts(
    py: Python<'_>,
    problem: Posed,
    draws: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    problem.run(py, runtime, move |problem| {
        let (weights, draws) = (problem.design.weights(), draws.columns());
        let facts = |draw| problem.at(draws.col(draw), weights.as_deref())?.facts(draws.col(draw));
        latentia_core::parallel::map(draws.cols(), facts).into_iter().collect::<Result<Vec<_>, _>>()
    })
}

/// The implied moments of each block at these values of the table.
#[pyfunction]
fn sem_implied(py: Python<'_>, model: &str, values: Vec<f64>, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let model: Model = parse(model)?;
    run(py, runtime, move |_| Ok(BlockEstimates::of(&model, &values)?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(bayes_run, module)?)?;
    module.add_function(wrap_pyfunction!(bayes_diagnostics, module)?)?;
    module.add_function(wrap_pyfunction!(mixture_supports, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood_facts, module)?)?;
    module.add_function(wrap_pyfunction!(sem_implied, module)?)
}
