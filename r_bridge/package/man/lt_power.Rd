% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_power}
\alias{lt_power}
\title{Find the power, bias and coverage of every parameter at each sample size, by simulation}
\description{
Find the power, bias and coverage of every parameter at each sample size, by simulation.
}
\usage{
lt_power(population, n, ..., model = NULL, replications = 1000, alpha = 0.05, seed = 0,
  kind = NULL, standardized = FALSE, thresholds = NULL, missing_rate = NULL,
  missing_by = NULL, groups = NULL, n_jobs = NULL, executor = NULL, progress = NULL)
}
\arguments{
\item{population}{(string or Fit) Syntax with values, as for \code{\link{lt_simulate}}; or any fit that can simulate, whose estimates are the truth.}
\item{n}{(integer or numeric vector) The sample sizes, over all groups. They count subjects or clusters if the population fit has them.}
\item{...}{Options of the analysis, such as \verb{estimator = "MLR"}, \verb{std_lv = TRUE} or \verb{se = "bootstrap"}. Options may also be written with dots for underscores, as in lavaan.}
\item{model}{(string or function, optional) The analysis: syntax, or a function from a frame to a fit. By default, the population's syntax with its values set free, or the call that made the population fit.}
\item{replications}{(integer, default 1000) The number of samples of each size.}
\item{alpha}{(number, default 0.05) The level of the two-sided tests. Intervals have the coverage 1 − alpha.}
\item{seed}{(integer, default 0) The same seed gives the same result.}
\item{kind}{(one of "sem", "cfa", "growth", default "sem") The function that fits syntax.}
\item{standardized}{(logical, default FALSE) Read the population's values as \verb{std_all}.}
\item{thresholds}{(list or named list, optional) Cut points that make items ordinal, as for \code{\link{lt_simulate}}.}
\item{missing_rate}{(number or named list, optional) The share of missing values, as for \code{\link{lt_simulate}}.}
\item{missing_by}{(string or named list, optional) The variable that gaps depend on, as for \code{\link{lt_simulate}}.}
\item{groups}{(list or named list, optional) The relative sizes of the groups, as for \code{\link{lt_simulate}}.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the replications.}
\item{progress}{(logical, optional) Show a progress bar; by default once the study has run for 2 s.}
}
\value{
Power. With the tables \verb{to_frame()} and \verb{convergence}, and \verb{plot()}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
