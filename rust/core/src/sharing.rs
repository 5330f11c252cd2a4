//! Loops of a job whose tasks can run on other machines.
//!
//! A job runs once where it was called, and again on each worker. Both meet the same [`Site`]s in the
//! same order. The caller sends a site's tasks away. A worker passes the sites before its own, does
//! its tasks there, and stops. So a model needs no code for this, and no state is ever sent.

use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::parallel;

/// What tasks take and give.
pub type Numbers = Vec<f64>;

/// Some tasks of one site.
pub struct Assignment {
    /// What was concluded at each earlier site.
    pub earlier: Vec<Numbers>,
    pub inputs: Vec<Numbers>,
}

/// Gets the outputs of an assignment from workers.
pub type Dispatch = Box<dyn Fn(Assignment) -> Result<Vec<Numbers>> + Send + Sync>;

#[derive(Default)]
pub enum Role {
    #[default]
    Alone,
    Caller(Dispatch),
    Worker(Assignment),
}

#[derive(Default)]
pub struct Sharing {
    role: Role,
    /// One for each site so far.
    conclusions: Mutex<Vec<Numbers>>,
    outputs: Mutex<Option<Vec<Numbers>>>,
}

impl Sharing {
    pub fn new(role: Role) -> Self {
        Self { role, ..Self::default() }
    }

    /// What a worker computed, once its job has stopped.
    pub fn take_outputs(&self) -> Option<Vec<Numbers>> {
        self.outputs.lock().expect("no panic holds the lock").take()
    }
}

type Task<'a> = dyn Fn(&[f64]) -> Result<Numbers> + Sync + 'a;

/// A place in a job that runs independent tasks. One within a parallel loop is never shared.
pub struct Site<'a> {
    sharing: &'a Sharing,
    task: &'a Task<'a>,
    number: Option<usize>,
}

impl<'a> Site<'a> {
    /// On a worker whose site this is, does the assigned tasks and interrupts the job.
    pub fn enter(sharing: &'a Sharing, task: &'a Task<'a>) -> Result<Self> {
        let number = (!matches!(sharing.role, Role::Alone) && parallel::is_outermost()).then(|| {
            let mut conclusions = sharing.conclusions.lock().expect("no panic holds the lock");
            conclusions.push(Vec::new());
            conclusions.len() - 1
        });
        let site = Self { sharing, task, number };
        match &sharing.role {
            Role::Worker(own) if number == Some(own.earlier.len()) => {
                let outputs = site.run_here(&own.inputs)?;
                *sharing.outputs.lock().expect("no panic holds the lock") = Some(outputs);
                Err(Error::Interrupted)
            }
            _ => Ok(site),
        }
    }

    /// On a worker that only passes this site, what the caller concluded here.
    pub fn concluded(&self) -> Option<&[f64]> {
        match &self.sharing.role {
            Role::Worker(own) => own.earlier.get(self.number?).map(Vec::as_slice),
            _ => None,
        }
    }

    /// Notes what a worker needs to go on from this site without its tasks.
    pub fn conclude(&self, conclusion: impl FnOnce() -> Numbers) {
        if let Some(number) = self.number {
            self.sharing.conclusions.lock().expect("no panic holds the lock")[number] = conclusion();
        }
    }

    /// The task's output for each input, in order.
    pub fn map(&self, inputs: Vec<Numbers>) -> Result<Vec<Numbers>> {
        match (&self.sharing.role, self.number) {
            (Role::Caller(dispatch), Some(number)) if inputs.len() > 1 => {
                let earlier =
                    self.sharing.conclusions.lock().expect("no panic holds the lock")[..number].to_vec();
                dispatch(Assignment { earlier, inputs })
            }
            _ => self.run_here(&inputs),
        }
    }

    fn run_here(&self, inputs: &[Numbers]) -> Result<Vec<Numbers>> {
        parallel::map(inputs.len(), |index| (self.task)(&inputs[index])).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::Control;

    /// The second site depends on the first, and each task has a site of its own within it.
    fn job(control: &Control) -> Result<Vec<Numbers>> {
        let square = |x: &[f64]| Ok(vec![x[0] * x[0]]);
        let first = Site::enter(&control.sharing, &square)?;
        let total = match first.concluded() {
            Some(total) => total[0],
            None => first.map(vec![vec![1.0], vec![2.0]])?.concat().iter().sum(),
        };
        first.conclude(|| vec![total]);
        let nested = |x: &[f64]| {
            Ok(Site::enter(&control.sharing, &square)?.map(vec![x.to_vec(), vec![total]])?.concat())
        };
        Site::enter(&control.sharing, &nested)?.map(vec![vec![3.0], vec![4.0]])
    }

    #[test]
    fn workers_give_what_one_machine_gives() {
        let dispatch = |assignment| {
            let worker = Control::shared(Role::Worker(assignment));
            assert_eq!(job(&worker), Err(Error::Interrupted));
            Ok(worker.sharing.take_outputs().unwrap())
        };
        let expected = Ok(vec![vec![9.0, 25.0], vec![16.0, 25.0]]);
        assert_eq!(job(&Control::default()), expected);
        assert_eq!(job(&Control::shared(Role::Caller(Box::new(dispatch)))), expected);
    }
}
