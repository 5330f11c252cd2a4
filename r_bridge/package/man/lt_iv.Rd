% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_iv}
\alias{lt_iv}
\title{Fit a linear regression with endogenous regressors, by instrumental variables}
\description{
Fit a linear regression with endogenous regressors, by instrumental variables.
}
\usage{
lt_iv(formula, data, ..., method = NULL, weights = NULL, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL)
}
\arguments{
\item{formula}{(string) \verb{"y ~ x + w | z + w"}: the regressors, a bar, and all exogenous variables. A regressor that is not repeated after the bar is endogenous. \verb{"y ~ x + w | . - x + z"} says the same.}
\item{data}{(data frame) Rows that lack any of these variables are left out and counted.}
\item{...}{Standard errors and the sampling design, as in \code{\link{lt_lca}}. \verb{se} may also be "HC0" or "HC1". The tests of the instruments are robust whenever the standard errors are. Options may also be written with dots for underscores, as in lavaan.}
\item{method}{(one of "2sls", "liml", default "2sls") Two-stage least squares, or limited-information maximum likelihood, which is less biased with many or weak instruments.}
\item{weights}{(string, optional) A column that divides the residual variance. Survey weights go in \verb{sampling_weights}.}
\item{n_starts}{(integer, optional) The exact number of starts.}
\item{max_iter}{(integer, optional) The most iterations of one start.}
\item{seed}{(integer, default 0) The seed of the starts and of the bootstrap.}
\item{na_values}{(list or named list, optional) The codes of missing values, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the starts and all draws.}
\item{progress}{(logical, optional) Whether to show a progress bar; by default once a fit has taken 2 s.}
\item{information}{(string, optional) The information matrix, such as \verb{"observed"}.}
\item{se}{(one of "standard", "robust", "bootstrap", "none", optional) By default \verb{"robust"}, the sandwich, with sampling weights, clusters or strata.}
\item{bootstrap}{(integer, default 1000) The number of draws for \verb{se = "bootstrap"}.}
\item{sampling_weights}{(string, optional) The columns that describe the sampling design.}
\item{frequency}{(string, optional) The columns that describe the sampling design.}
\item{cluster}{(string, optional) The columns that describe the sampling design.}
\item{strata}{(string, optional) The columns that describe the sampling design.}
\item{estimator}{(string, optional) Another name for \verb{method}.}
\item{priors}{(named list, optional) With "bayes": a distribution for each named parameter or kind, as in \verb{list("y~x" = "normal(0, 1)")}.}
\item{draws}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{chains}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{warmup}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{target_accept}{(number, optional) With "bayes": the sampler's acceptance rate. By default 0.8, and higher after divergences.}
}
\value{
IvFit. Estimates, with \verb{diagnostics} and \verb{anderson_rubin}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
