//! Runs the core on a thread pool, while the calling thread watches for Ctrl-C without the GIL.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use latentia_core::control::Control;
use latentia_core::error::{Error, Result};
use latentia_core::parallel;
use latentia_core::sharing::{Assignment, Numbers, Role};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arrays::Array;
use crate::export::Export;

pyo3::import_exception!(latentia.errors, ModelError);
pyo3::import_exception!(latentia.errors, DataError);

/// The attributes of `latentia.options.Runtime`.
#[derive(FromPyObject)]
pub struct Runtime {
    /// 0 for one per core.
    n_jobs: usize,
    /// Called now and then with the number of finished starts or draws.
    report: Option<Py<PyAny>>,
    /// Handing a tiny job to the pool would take longer than the job.
    is_brief: bool,
    /// Has an assignment done by workers, and returns the outputs.
    dispatch: Option<Py<PyAny>>,
    /// On a worker: the fields of its assignment.
    assignment: Option<(Vec<Numbers>, Vec<Numbers>)>,
}

/// A compiled model from its JSON form.
pub fn parse<T: serde::de::DeserializeOwned>(spec: &str) -> PyResult<T> {
    serde_json::from_str(spec)
        .map_err(|error| PyValueError::new_err(format!("invalid compiled model: {error}")))
}

/// A child of `fork` has none of its parent's threads, so pools are kept by process id.
/// The lock is only taken with the GIL held, which rules out a fork while it is locked.
fn pool(_: Python<'_>, n_jobs: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &'static ThreadPool>> = Mutex::new(BTreeMap::new());
    let (mut pools, key) = (POOLS.lock().expect("no panic holds the lock"), (std::process::id(), n_jobs));
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(n_jobs)
        .build()
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}

/// What a running job tells the calling thread.
enum Message {
    Ended(std::thread::Result<Result<Output>>),
    Shared(Assignment, Sender<Vec<Numbers>>),
}

/// On Ctrl-C this returns at once, and the job stops by itself at its next check.
pub fn run<T: Export + Send + 'static>(
    py: Python<'_>,
    runtime: Runtime,
    job: impl FnOnce(&Control) -> Result<T> + Send + 'static,
) -> PyResult<Py<PyAny>> {
    let job: Job = Box::new(move |control| {
        let result = parallel::marked(false, || job(control))?;
        Ok(Box::new(move |py| result.export(py)))
    });
    run_boxed(py, runtime, job)
}

type Output = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;
type Job = Box<dyn FnOnce(&Control) -> Result<Output> + Send>;

fn run_boxed(py: Python<'_>, runtime: Runtime, job: Job) -> PyResult<Py<PyAny>> {
    if let Some((earlier, inputs)) = runtime.assignment {
        return work(py, Assignment { earlier, inputs }, job);
    }
    if runtime.is_brief && runtime.dispatch.is_none() {
        return py.detach(|| job(&Control::default())).map_err(raise)?(py);
    }
    let (sender, mut receiver) = channel();
    let role = if runtime.dispatch.is_some() { caller(sender.clone()) } else { Role::Alone };
    let control = Arc::new(Control::shared(role));
    let shared = Arc::clone(&control);
    pool(py, runtime.n_jobs)?.spawn(move || {
        drop(sender.send(Message::Ended(catch_unwind(AssertUnwindSafe(|| job(&shared))))));
    });
    loop {
        let receiver = &mut receiver;
        let received = py.detach(move || receiver.recv_timeout(Duration::from_millis(50)));
        match received {
            Ok(Message::Ended(Ok(result))) => return result.map_err(raise)?(py),
            Ok(Message::Ended(Err(panic))) => resume_unwind(panic),
            Ok(Message::Shared(Assignment { earlier, inputs }, reply)) => {
                let dispatch = runtime.dispatch.as_ref().expect("only a caller shares tasks");
                let outputs = dispatch.call1(py, (earlier, inputs)).and_then(|outputs| {
                    let outputs: Vec<Array<f64>> = outputs.extract(py)?;
                    Ok(outputs.iter().map(|output| output.as_slice().to_vec()).collect())
                });
                drop(reply.send(outputs.inspect_err(|_| control.interrupt())?));
            }
            Err(RecvTimeoutError::Disconnected) => unreachable!("a job always sends its result"),
            Err(RecvTimeoutError::Timeout) => {
                let report =
                    || runtime.report.as_ref().map(|report| report.call1(py, (control.done(),))).transpose();
                py.check_signals().and_then(|()| report()).inspect_err(|_| control.interrupt())?;
            }
        }
    }
}

/// The job waits while the calling thread has its tasks done.
fn caller(sender: Sender<Message>) -> Role {
    Role::Caller(Box::new(move |assignment| {
        let (reply, outputs) = channel();
        drop(sender.send(Message::Shared(assignment, reply)));
        outputs.recv().map_err(|_| Error::Interrupted)
    }))
}

/// The outputs of a worker's tasks, and how many of them count as progress. It uses the calling
/// thread alone, since an executor has a thread or a process for each core.
fn work(py: Python<'_>, assignment: Assignment, job: Job) -> PyResult<Py<PyAny>> {
    let control = Control::shared(Role::Worker(assignment));
    let ended = py.detach(|| job(&control).map(drop));
    let missed = Error::Model("a worker's run of the job differs from the caller's.".into());
    let outputs = control.sharing.take_outputs().ok_or_else(|| raise(ended.err().unwrap_or(missed)))?;
    (outputs, control.done()).export(py)
}

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Model(message) => ModelError::new_err(message),
        Error::Data(message) => DataError::new_err(message),
    }
}
