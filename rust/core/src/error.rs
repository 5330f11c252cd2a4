//! The ways in which a computation can end without a result.

/// Why a job could not finish. The Python layer adds the user's names where it can.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    /// The model cannot be fitted as specified.
    #[error("{0}")]
    Model(String),
    /// The data cannot support the computation.
    #[error("{0}")]
    Data(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// A parameter vector at which a model is undefined. Optimizers step back from it.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Infeasible {
    #[error("a covariance matrix is not positive definite")]
    NotPositiveDefinite,
    #[error("the feedback loops among the regressions have no solution")]
    SingularPaths,
    #[error("the fit function or a constraint is not finite")]
    NotFinite,
    #[error("a class has no members")]
    EmptyClass,
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Error::Model(format!("invalid question: {cause}"))
    }
}

pub type Feasible<T> = std::result::Result<T, Infeasible>;

impl From<Infeasible> for Error {
    fn from(cause: Infeasible) -> Self {
        Error::Model(format!("the model cannot be evaluated: {cause}. Check its fixed and starting values."))
    }
}
